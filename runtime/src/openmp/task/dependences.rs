//! Dependences among sibling tasks.
//!
//! The tasks that name an address form a series of stages: a writer alone, or a run of readers, or
//! a run of `inoutset`. A task waits for one stage for each address, so the cost is linear.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::Explicit;
use crate::openmp::member::Member;

/// libomp's `kmp_depend_info`.
#[repr(C)]
pub(crate) struct Dependence {
    address: usize,
    length: usize,
    flags: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    Set,
    /// Also `mutexinoutset`, for which the order of creation is as good as any.
    Write,
}

/// All that one task names.
enum Claims {
    /// Each address is there once.
    Some(Vec<(usize, Access)>),
    AllMemory,
}

impl Claims {
    fn of<'a>(dependences: impl Iterator<Item = &'a Dependence>) -> Self {
        const IN: u8 = 0x1;
        const INOUTSET: u8 = 0x8;
        const ALL_MEMORY: u8 = 0x80;
        let mut claims = Vec::new();
        for dependence in dependences {
            match (dependence.address, dependence.flags) {
                (usize::MAX, _) | (_, ALL_MEMORY..) => return Self::AllMemory,
                (0, _) => {}
                (address, IN) => claims.push((address, Access::Read)),
                (address, INOUTSET) => claims.push((address, Access::Set)),
                (address, _) => claims.push((address, Access::Write)),
            }
        }
        claims.sort_unstable_by_key(|claim| claim.0);
        claims.dedup_by(|later, kept| {
            if later.0 == kept.0 && later.1 != kept.1 {
                kept.1 = Access::Write;
            }
            later.0 == kept.0
        });
        Self::Some(claims)
    }
}

/// Tasks that may run side by side, and those that must follow them all.
#[derive(Default)]
pub(super) struct Stage {
    tasks: AtomicUsize,
    /// A task is ready when the last reference to it is let go.
    successors: Mutex<Vec<Arc<Explicit>>>,
}

impl Stage {
    fn is_complete(&self) -> bool {
        self.tasks.load(Acquire) == 0
    }

    fn hold_back(&self, task: &Arc<Explicit>) {
        let mut successors = self.successors.lock();
        if !self.is_complete() {
            successors.push(task.clone());
        }
    }

    /// Says whether it was the last.
    pub(super) fn complete_task(&self, on_ready: impl FnMut(Explicit)) -> bool {
        let mut successors = self.successors.lock();
        let was_last = self.tasks.fetch_sub(1, AcqRel) == 1;
        let released = was_last.then(|| std::mem::take(&mut *successors));
        drop(successors);
        let released = released.into_iter().flatten();
        released.filter_map(Arc::into_inner).for_each(on_ready);
        was_last
    }
}

/// The last two stages for an address.
struct History {
    access: Access,
    latest: Arc<Stage>,
    previous: Option<Arc<Stage>>,
}

impl History {
    fn admits(&self, access: Access) -> bool {
        access == self.access && access != Access::Write
    }
}

#[derive(Default)]
pub(super) struct Table {
    histories: HashMap<usize, History>,
    /// The last task that named `omp_all_memory`, which comes before all histories.
    all_memory: Option<Arc<Stage>>,
}

impl Table {
    /// The stages that must be complete before a task with these claims can start.
    fn obstacles(&self, claims: &Claims) -> Vec<Arc<Stage>> {
        let is_open = |stage: &&Arc<Stage>| !stage.is_complete();
        let Claims::Some(claims) = claims else {
            let latest = self.histories.values().map(|history| &history.latest);
            return (latest.chain(&self.all_memory).filter(is_open).cloned()).collect();
        };
        let obstacle = |(address, access): &(usize, Access)| match self.histories.get(address) {
            Some(history) if history.admits(*access) => history.previous.as_ref(),
            Some(history) => Some(&history.latest),
            None => self.all_memory.as_ref(),
        };
        (claims.iter().filter_map(obstacle).filter(is_open).cloned()).collect()
    }

    /// Enters a task with these claims, and gives the stages that it is part of.
    fn enter(&mut self, claims: &Claims) -> Vec<Arc<Stage>> {
        let join = |stage: &Arc<Stage>| {
            stage.tasks.fetch_add(1, Relaxed);
            stage.clone()
        };
        let Claims::Some(claims) = claims else {
            self.histories.clear();
            return vec![join(self.all_memory.insert(Arc::default()))];
        };
        if self.histories.len() + claims.len() > self.histories.capacity() {
            self.histories.retain(|_, it| !it.latest.is_complete());
            self.histories.reserve(self.histories.len() + claims.len());
        }
        let enter = |&(address, access): &(usize, Access)| {
            let history = match self.histories.remove(&address) {
                Some(history) if history.admits(access) => history,
                before => History {
                    access,
                    latest: Arc::default(),
                    previous: before.map_or_else(|| self.all_memory.clone(), |it| Some(it.latest)),
                },
            };
            let stage = join(&history.latest);
            self.histories.insert(address, history);
            stage
        };
        claims.iter().map(enter).collect()
    }
}

impl Member {
    pub(crate) fn submit_after<'a>(
        &self,
        task: Explicit,
        dependences: impl Iterator<Item = &'a Dependence>,
    ) {
        let (parent, claims) = (self.task(), Claims::of(dependences));
        let mut table = parent.table.take().unwrap_or_default();
        let obstacles = table.obstacles(&claims);
        task.stages.set(table.enter(&claims));
        parent.table.set(Some(table));
        task.count();
        if obstacles.is_empty() {
            return self.submit(task);
        }
        if task.may_start_lazy_reduction() {
            self.work_until(|| obstacles.iter().all(|stage| stage.is_complete()));
        }
        let task = Arc::new(task);
        obstacles.iter().for_each(|stage| stage.hold_back(&task));
        if let Some(task) = Arc::into_inner(task) {
            self.submit(task);
        }
    }

    /// Waits for the children that a task with these dependences would wait for.
    pub(crate) fn wait_for<'a>(&self, dependences: impl Iterator<Item = &'a Dependence>) {
        let task = self.task();
        let Some(table) = task.table.take() else {
            return;
        };
        let obstacles = table.obstacles(&Claims::of(dependences));
        task.table.set(Some(table));
        for stage in obstacles {
            self.work_until(|| stage.is_complete());
        }
    }
}
