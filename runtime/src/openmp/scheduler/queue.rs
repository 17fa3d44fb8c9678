//! A queue of tasks that are ready to run.
//!
//! It has a lock, because OpenMP lets a waiting thread run only certain tasks: a thief must look
//! before it takes, which a lock-free deque does not allow.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use super::Effort;
use crate::openmp::primitives::{AtomicUsize, Mutex};

#[derive(Clone, Copy)]
pub(super) enum End {
    Front,
    Back,
}

pub(super) struct Queue<T> {
    tasks: Mutex<VecDeque<T>>,
    /// Lets a thread pass over an empty queue without taking its lock.
    len: AtomicUsize,
}

impl<T> Queue<T> {
    pub(super) fn new() -> Self {
        Self {
            tasks: Mutex::new(VecDeque::new()),
            len: AtomicUsize::new(0),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    fn edit<R>(&self, edit: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
        let mut tasks = self.tasks.lock();
        let result = edit(&mut tasks);
        self.len.store(tasks.len(), Relaxed);
        result
    }

    pub(super) fn push(&self, task: T) {
        self.edit(|tasks| tasks.push_back(task));
    }

    /// Puts `task` behind all others of its priority or above.
    pub(super) fn insert_by(&self, task: T, priority: impl Fn(&T) -> u32) {
        self.edit(|tasks| {
            let index = tasks.partition_point(|other| priority(other) >= priority(&task));
            tasks.insert(index, task);
        });
    }

    /// Moves the older half to `thief`, as far as `may_run` allows. Says whether it has tried, for
    /// a search may have missed the tasks while they were on their way.
    pub(super) fn give_half_to(&self, thief: &Self, may_run: impl Fn(&T) -> bool) -> bool {
        const MOST: usize = 32;
        if self.len() < 2 {
            return false;
        }
        let loot: Vec<T> = self.edit(|tasks| {
            let half = tasks.iter().take(MOST.min(tasks.len() / 2));
            let count = half.take_while(|task| may_run(task)).count();
            tasks.drain(..count).collect()
        });
        thief.edit(|tasks| tasks.extend(loot));
        true
    }

    /// The task nearest to `end` that `may_run` allows. A glance sees only the nearest few.
    pub(super) fn take(&self, end: End, effort: Effort, may_run: impl Fn(&T) -> bool) -> Option<T> {
        if self.len() == 0 {
            return None;
        }
        self.edit(|tasks| {
            let reach = match effort {
                Effort::Glance => tasks.len().min(4),
                Effort::Search => tasks.len(),
            };
            let index_of = |distance| match end {
                End::Front => distance,
                End::Back => tasks.len() - 1 - distance,
            };
            let mut indices = (0..reach).map(index_of);
            let index = indices.find(|&index| may_run(&tasks[index]))?;
            tasks.remove(index)
        })
    }
}
