//! How the threads of a team wait for each other, and run tasks meanwhile.
//!
//! A region goes like this. The primary thread calls [`Scheduler::start_region`]. Each thread does
//! its work, waits for the [`Family`] of its own tasks, and calls [`Scheduler::leave`]. The primary
//! thread then [joins](Scheduler::join), while the others [await the next
//! region](Scheduler::await_region). As each thread sees to its own descendants before a barrier,
//! no count of tasks is shared by the whole team.
//!
//! This module knows nothing of generated code, and the model checker runs it as it is.

mod barrier;
mod family;
mod queue;
mod signal;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use self::barrier::Barrier;
pub(crate) use self::family::Family;
use self::queue::{End, Queue};
pub(crate) use self::signal::{Effort, Signal};
use super::primitives::{AtomicBool, AtomicU32, CachePadded};

/// A thread of the team, as the scheduler sees it.
pub(crate) trait Runner<T> {
    fn number(&self) -> usize;
    fn run(&self, task: T);
}

pub(crate) struct Scheduler<T> {
    barrier: Barrier,
    /// How many regions have started.
    regions: CachePadded<AtomicU32>,
    /// One for each thread, which takes its newest task and steals the others' oldest.
    queues: Box<[CachePadded<Queue<T>>]>,
    /// The tasks that have a priority, with the highest first.
    urgent: CachePadded<Queue<T>>,
    /// Spares a region without tasks from polling the queues.
    has_tasks: AtomicBool,
    signal: Signal,
}

impl<T> Scheduler<T> {
    pub(crate) fn new(size: u32) -> Self {
        Self {
            barrier: Barrier::new(size),
            regions: CachePadded::new(AtomicU32::new(0)),
            queues: (0..size).map(|_| CachePadded::new(Queue::new())).collect(),
            urgent: CachePadded::new(Queue::new()),
            has_tasks: AtomicBool::new(false),
            signal: Signal::new(),
        }
    }

    /// Must follow any change that a thread of the team may be waiting for.
    pub(crate) fn wake(&self) {
        self.signal.wake();
    }

    /// Waits without running tasks.
    pub(crate) fn wait_until(&self, is_done: impl Fn() -> bool) {
        self.signal.wait(|_| is_done().then_some(()));
    }

    /// Runs the tasks that `may_run` allows, until `is_done`.
    pub(crate) fn work_until(
        &self,
        runner: &impl Runner<T>,
        is_done: impl Fn() -> bool,
        may_run: impl Fn(&T) -> bool,
    ) {
        let next_task = || {
            let mut polls = 0_u32;
            self.signal.wait(|effort| {
                if is_done() {
                    return Some(None);
                }
                // Each look at a queue takes its cache line from the thread that is filling it.
                let is_time = effort == Effort::Search || polls.is_multiple_of(32);
                polls += 1;
                is_time.then(|| self.take(runner.number(), effort, &may_run).map(Some))?
            })
        };
        while let Some(task) = next_task() {
            runner.run(task);
        }
    }

    pub(crate) fn backlog(&self, thread: usize) -> usize {
        self.queues[thread].len()
    }

    pub(crate) fn push(&self, thread: usize, task: T) {
        self.queues[thread].push(task);
        self.announce_task();
    }

    pub(crate) fn push_urgent(&self, task: T, priority: impl Fn(&T) -> u32) {
        self.urgent.insert_by(task, priority);
        self.announce_task();
    }

    fn announce_task(&self) {
        if !self.has_tasks.load(Relaxed) {
            self.has_tasks.store(true, Relaxed);
        }
        self.wake();
    }

    pub(crate) fn take(
        &self,
        thread: usize,
        effort: Effort,
        may_run: impl Fn(&T) -> bool,
    ) -> Option<T> {
        if !self.has_tasks.load(Relaxed) {
            return None;
        }
        let take = |queue: &Queue<T>, end| queue.take(end, effort, &may_run);
        let steal = |victim: &CachePadded<Queue<T>>| {
            let task = take(victim, End::Front)?;
            // Taking more now saves coming back for each.
            if victim.give_half_to(&self.queues[thread], &may_run) {
                self.wake();
            }
            Some(task)
        };
        let mut victims = self.queues[thread + 1..]
            .iter()
            .chain(&self.queues[..thread]);
        take(&self.urgent, End::Front)
            .or_else(|| take(&self.queues[thread], End::Back))
            .or_else(|| victims.find_map(steal))
    }

    /// Waits until each thread has come to a barrier or left the region. The last to do so calls
    /// its `verdict`, and all get that answer.
    pub(crate) fn barrier(&self, runner: &impl Runner<T>, verdict: impl FnOnce() -> bool) -> bool {
        let phase = self.barrier.phase();
        if self.barrier.arrive(verdict) {
            self.wake();
        } else {
            self.work_before(runner, || self.barrier.phase() != phase);
        }
        self.barrier.phase().verdict()
    }

    /// Runs any task until `is_over`, but none that was made after that.
    fn work_before(&self, runner: &impl Runner<T>, is_over: impl Fn() -> bool) {
        self.work_until(runner, &is_over, |_| !is_over());
    }

    /// All threads must have left the last region.
    pub(crate) fn start_region(&self) {
        self.barrier.reset();
        if self.has_tasks.load(Relaxed) {
            self.has_tasks.store(false, Relaxed);
        }
        self.regions.fetch_add(1, Release);
        self.wake();
    }

    /// How many regions have started.
    pub(crate) fn regions(&self) -> u32 {
        self.regions.load(Acquire)
    }

    /// From now on, this thread counts as present at each barrier of the region.
    pub(crate) fn leave(&self, verdict: impl FnOnce() -> bool) {
        if self.barrier.leave(verdict) {
            self.wake();
        }
    }

    /// Waits until all threads have left the region.
    pub(crate) fn join(&self, runner: &impl Runner<T>) {
        self.work_until(runner, || self.barrier.have_all_left(), |_| true);
    }

    /// Helps with the tasks of region `number`, until the next one starts.
    pub(crate) fn await_region(&self, runner: &impl Runner<T>, number: u32) {
        self.work_before(runner, || self.regions() != number);
    }
}
