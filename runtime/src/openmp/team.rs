//! What the threads of a team share. It lasts for many regions.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::region::{Job, Region};
use super::scheduler::Scheduler;
use super::task::Explicit;
use super::workshare::Ring;

pub(super) struct Team {
    pub(super) size: u32,
    pub(super) scheduler: Scheduler<Explicit>,
    /// The latest region, or nothing once the workers are dismissed.
    notice: CachePadded<UnsafeCell<Option<(Job, Region)>>>,
    pub(super) is_cancelled: AtomicBool,
    /// Whether the current loop or `sections` is cancelled.
    pub(super) is_workshare_cancelled: AtomicBool,
    /// How many `single` constructs have found their thread.
    pub(super) singles: CachePadded<AtomicU64>,
    /// The list from which `copyprivate` copies.
    pub(super) broadcast: CachePadded<AtomicPtr<c_void>>,
    pub(super) ring: Ring,
    /// For each thread, the list of partial results that it offers to a reduction.
    pub(super) offers: Box<[CachePadded<AtomicPtr<c_void>>]>,
    this: Weak<Self>,
}

// SAFETY: `announce` and `notice` order the accesses to the notice. What a region points to outlives
// it, and of a parent `Member` other threads read only the fields that never change.
unsafe impl Sync for Team {}
// SAFETY: as above.
unsafe impl Send for Team {}

impl Team {
    pub(super) fn new(size: u32) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            size,
            scheduler: Scheduler::new(size),
            notice: CachePadded::default(),
            is_cancelled: AtomicBool::new(false),
            is_workshare_cancelled: AtomicBool::new(false),
            singles: CachePadded::default(),
            broadcast: CachePadded::default(),
            ring: Ring::new(size),
            offers: (0..size).map(|_| CachePadded::default()).collect(),
            this: this.clone(),
        })
    }

    pub(super) fn share(&self) -> Arc<Self> {
        self.this.upgrade().expect("a team is in an `Arc`")
    }

    /// Starts the workers on a region, or dismisses them.
    ///
    /// # Safety
    ///
    /// Only the primary thread may call this, and all threads must have left the last region.
    pub(super) unsafe fn announce(&self, notice: Option<(Job, Region)>) {
        // SAFETY: each worker read the last notice before it left.
        let posted = unsafe { &mut *self.notice.get() };
        // A region that repeats finds the notice still in the workers' caches.
        if *posted != notice {
            *posted = notice;
        }
        self.scheduler.start_region();
    }

    /// # Safety
    ///
    /// The caller must have seen a region start, and must not have left it.
    pub(super) unsafe fn notice(&self) -> Option<(Job, Region)> {
        // SAFETY: `announce` waits for the caller to leave.
        unsafe { *self.notice.get() }
    }

    /// Ends the cancellation of a loop or `sections`, and says whether the region is cancelled.
    /// The last thread at a barrier does this for all.
    pub(super) fn settle_cancellation(&self) -> bool {
        if self.is_workshare_cancelled.load(Relaxed) {
            self.is_workshare_cancelled.store(false, Relaxed);
        }
        self.is_cancelled.load(Relaxed)
    }
}
