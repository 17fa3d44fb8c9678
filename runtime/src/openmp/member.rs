//! A thread's part in one region, and how the thread finds it.

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::icvs::Icvs;
use super::initial;
use super::lent::Lent;
use super::places::Placement;
use super::region::{Region, Request};
use super::task::Task;
use super::team::Team;
use super::workshare::Progress;

thread_local! {
    static CURRENT: Cell<Option<Lent<Member>>> = const { Cell::new(None) };
    static SERIAL_NUMBER: Cell<u64> = const { Cell::new(0) };
}

/// A number that no other thread has had.
pub(super) fn thread_id() -> u64 {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    if SERIAL_NUMBER.get() == 0 {
        SERIAL_NUMBER.set(THREADS.fetch_add(1, Relaxed) + 1);
    }
    SERIAL_NUMBER.get() - 1
}

/// What generated code holds as the thread's number. The runtime never reads it back.
pub(super) fn global_number() -> i32 {
    thread_id() as i32 & i32::MAX
}

/// Who calls the body of a region or a task.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Caller {
    Runtime,
    /// Generated code, between an opening and a closing call. After a failure it skips the latter.
    Code,
}

pub(super) struct Member {
    pub(super) team: Lent<Team>,
    pub(super) number: u32,
    pub(super) region: Region,
    pub(super) placement: Option<Placement>,
    pub(super) caller: Caller,
    pub(super) implicit: Task,
    /// The innermost explicit task that this thread is running.
    pub(super) explicit: Cell<Option<Lent<Task>>>,
    pub(super) request: Cell<Request>,
    pub(super) progress: RefCell<Progress>,
    pub(super) holds_reduction_lock: Cell<bool>,
    pub(super) has_halted: Cell<bool>,
}

impl Member {
    /// # Safety
    ///
    /// `team` must outlive the result.
    pub(super) unsafe fn new(team: &Team, number: u32, region: Region, caller: Caller) -> Self {
        Self {
            // SAFETY: the caller's promise.
            team: unsafe { Lent::new(team) },
            number,
            region,
            placement: (region.placement).map(|it| it.of_thread(region.bind, number, team.size)),
            caller,
            implicit: Task::implicit(region.icvs),
            explicit: Cell::new(None),
            request: Cell::default(),
            progress: RefCell::default(),
            holds_reduction_lock: Cell::new(false),
            has_halted: Cell::new(false),
        }
    }

    /// The calling thread's innermost. Use it only within the entry point that asked.
    #[inline]
    pub(super) fn current() -> Lent<Self> {
        CURRENT.get().unwrap_or_else(initial::adopt_thread)
    }

    pub(super) fn try_current() -> Option<Lent<Self>> {
        CURRENT.get()
    }

    pub(super) fn set_current(member: Option<Lent<Self>>) {
        CURRENT.set(member);
    }

    pub(super) fn lend(&self) -> Lent<Self> {
        // SAFETY: a member is lent only while its region lasts: to its thread, and to inner regions.
        unsafe { Lent::new(self) }
    }

    pub(super) fn task(&self) -> Lent<Task> {
        // SAFETY: the implicit task lives as long as the member does.
        (self.explicit.get()).unwrap_or(unsafe { Lent::new(&self.implicit) })
    }

    pub(super) fn icvs(&self) -> Icvs {
        self.task().icvs.get()
    }

    pub(super) fn change_icvs(&self, change: impl FnOnce(&mut Icvs)) {
        let mut icvs = self.icvs();
        change(&mut icvs);
        self.task().icvs.set(icvs);
    }

    /// This member, and then the primary thread's in each region around it.
    pub(super) fn ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |member| member.region.parent.as_deref())
    }

    pub(super) fn ancestor(&self, level: i32) -> Option<&Self> {
        self.ancestors()
            .find(|member| member.region.level as i32 == level)
    }

    /// Whether other threads of the team may have skipped to the end of the region.
    pub(super) fn may_be_deserted(&self) -> bool {
        self.region.run.is_abandoned() || self.team.is_cancelled.load(Relaxed)
    }

    /// Waits for another thread of the team, unless that may never come. Says which it was.
    pub(super) fn wait_until(&self, is_done: impl Fn() -> bool) -> bool {
        let scheduler = &self.team.scheduler;
        scheduler.wait_until(|| is_done() || self.may_be_deserted());
        is_done()
    }

    /// Waits for the team and its tasks, and says whether the region is cancelled.
    pub(super) fn barrier(&self) -> bool {
        self.finish_descendants(&self.task());
        let settle = || self.team.settle_cancellation();
        match self.team.size {
            1 => settle(),
            _ => self.team.scheduler.barrier(self, settle),
        }
    }
}
