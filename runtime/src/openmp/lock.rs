//! The locks of `critical`, of reductions and of `omp.h`.
//!
//! A lock is a word in the program's memory that names the [`Run`] which holds it. Failing code
//! releases nothing, so a thread that finds a lock held by a run that has failed takes it over.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use parking_lot::RwLock;

use super::initial::Run;
use super::member::Member;
use super::scheduler::{Effort, Signal};

const FREE: u64 = 0;

/// Locks share these by their addresses.
static SIGNALS: LazyLock<[Signal; 61]> = LazyLock::new(|| std::array::from_fn(|_| Signal::new()));
/// The runs that were abandoned and have ended.
static FAILED: RwLock<BTreeSet<u64>> = RwLock::new(BTreeSet::new());

pub(super) fn wake_all() {
    SIGNALS.iter().for_each(Signal::wake);
}

pub(super) fn release_all_of(run: &Run) {
    FAILED.write().insert(run.id);
    wake_all();
}

#[derive(Default)]
#[repr(transparent)]
pub(super) struct Lock(AtomicU64);

impl Lock {
    fn signal(&self) -> &'static Signal {
        &SIGNALS[self.0.as_ptr().addr() % SIGNALS.len()]
    }

    fn take_from(&self, holder: u64, run: &Run) -> bool {
        (self.0.compare_exchange(holder, run.id, Acquire, Relaxed)).is_ok()
    }

    pub(super) fn try_acquire(&self, run: &Run, effort: Effort) -> bool {
        let holder = self.0.load(Relaxed);
        let has_failed = || holder != run.id && FAILED.read().contains(&holder);
        (holder == FREE || effort == Effort::Search && has_failed()) && self.take_from(holder, run)
    }

    /// Gives up if `run` is abandoned.
    pub(super) fn acquire(&self, run: &Run) -> bool {
        let poll = |effort| match self.try_acquire(run, effort) {
            true => Some(true),
            false => run.is_abandoned().then_some(false),
        };
        self.take_from(FREE, run) || self.signal().wait(poll)
    }

    pub(super) fn release(&self) {
        // The lock may be destroyed as soon as it is free.
        let signal = self.signal();
        self.0.store(FREE, Release);
        signal.wake();
    }
}

/// A lock that the task which holds it can set again.
#[derive(Default)]
pub(super) struct NestLock {
    lock: Lock,
    /// The address of that task, or 0.
    owner: AtomicUsize,
    depth: AtomicU32,
}

impl NestLock {
    /// The new depth, or 0 if the task does not hold the lock and `acquire` fails.
    pub(super) fn set(&self, member: &Member, acquire: impl FnOnce(&Lock, &Run) -> bool) -> u32 {
        let (run, task) = (&member.region.run, member.task().address().addr().get());
        let is_held = self.lock.0.load(Relaxed) == run.id && self.owner.load(Relaxed) == task;
        let depth = match is_held {
            true => self.depth.load(Relaxed) + 1,
            false if acquire(&self.lock, run) => 1,
            false => return 0,
        };
        self.owner.store(task, Relaxed);
        self.depth.store(depth, Relaxed);
        depth
    }

    pub(super) fn unset(&self) {
        let depth = self.depth.load(Relaxed).saturating_sub(1);
        self.depth.store(depth, Relaxed);
        if depth == 0 {
            self.owner.store(0, Relaxed);
            self.lock.release();
        }
    }
}
