//! `taskgroup`.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::reduction::Reduction;
use super::{Explicit, Task};
use crate::openmp::member::Member;

#[derive(Default)]
pub(crate) struct Taskgroup {
    outer: Option<Arc<Self>>,
    /// Those that are not complete, except in inner groups.
    tasks: AtomicUsize,
    pub(crate) is_cancelled: AtomicBool,
    pub(super) reductions: OnceLock<Vec<Reduction>>,
    /// Whether it or an outer group has a lazy one.
    pub(super) is_in_lazy_reduction: AtomicBool,
}

impl Taskgroup {
    pub(super) fn and_outer(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |group| group.outer.as_deref())
    }

    pub(super) fn add_task(&self) {
        self.tasks.fetch_add(1, Relaxed);
    }

    /// Says whether it was the last.
    pub(super) fn complete_task(&self) -> bool {
        self.tasks.fetch_sub(1, Release) == 1
    }
}

impl Task {
    pub(crate) fn innermost_group(&self) -> Option<Arc<Taskgroup>> {
        (self.opened_group.borrow().as_ref().or(self.group.as_ref())).cloned()
    }
}

impl Member {
    pub(crate) fn begin_taskgroup(&self) {
        let task = self.task();
        let outer = task.innermost_group();
        let is_lazy = |it: &Arc<Taskgroup>| it.is_in_lazy_reduction.load(Relaxed);
        let group = Taskgroup {
            is_in_lazy_reduction: outer.as_ref().is_some_and(is_lazy).into(),
            outer,
            ..Taskgroup::default()
        };
        task.opened_group.replace(Some(Arc::new(group)));
    }

    pub(crate) fn end_taskgroup(&self) {
        let task = self.task();
        let group = task.opened_group.take().expect("no taskgroup is open");
        task.opened_group.replace(group.outer.clone());
        let is_done = || group.tasks.load(Acquire) == 0;
        let may_run = |other: &Explicit| {
            other
                .group
                .as_ref()
                .is_some_and(|it| Arc::ptr_eq(it, &group))
                || task.may_give_way_to(other)
        };
        self.team.scheduler.work_until(self, is_done, may_run);
        for reduction in group.reductions.get().into_iter().flatten() {
            reduction.finish(&self.region.run);
        }
    }
}
