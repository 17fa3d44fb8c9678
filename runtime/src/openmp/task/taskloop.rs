//! `taskloop`: copies of one task, each with its own bounds.

use super::{Explicit, Record};
use crate::openmp::iterations::{Iterations, block, chunk};
use crate::openmp::member::Member;
use crate::openmp::scheduler::Runner;

/// What decides the number of tasks. Each amount is at least 1.
#[derive(Clone, Copy)]
pub(crate) enum Grain {
    Any,
    AtLeast(u64),
    Exactly(u64),
    Tasks(u64),
}

pub(crate) struct Taskloop {
    pub(crate) iterations: Iterations,
    pub(crate) grain: Grain,
    pub(crate) may_defer: bool,
}

impl Member {
    /// `adapt` gives a copy of the record its iterations, and is told whether they are the last.
    pub(crate) fn taskloop(
        &self,
        pattern: Explicit,
        taskloop: &Taskloop,
        adapt: impl Fn(*mut Record, Iterations, bool),
    ) {
        let total = taskloop.iterations.count;
        let tasks = total.min(match taskloop.grain {
            Grain::Any => 10 * u64::from(self.team.size),
            Grain::AtLeast(size) => (total / size).max(1),
            Grain::Exactly(size) => total.div_ceil(size),
            Grain::Tasks(count) => count,
        });
        for number in (0..tasks).take_while(|_| !self.region.run.is_abandoned()) {
            let range = match taskloop.grain {
                Grain::Exactly(size) => chunk(number, size, total),
                _ => block(number, tasks, total),
            };
            let task = pattern.duplicate(self.task().child(pattern.is_final));
            let is_last = number + 1 == tasks;
            adapt(task.record(), taskloop.iterations.part(range), is_last);
            match taskloop.may_defer {
                true => self.submit(task),
                false => self.run(task),
            }
        }
        // Its body never runs, but its private copies are destroyed.
        self.begin_task(&pattern);
        self.end_task(pattern);
    }
}
