//! The state of worksharing constructs, and `single`.
//!
//! All threads of a team meet the same constructs in the same order, so each finds the shared state
//! of a construct by counting.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::dispatch::Dispatch;
use super::doacross::Doacross;
use super::member::Member;
use super::team::Team;

/// How many loops with `nowait` a thread can be ahead of another.
const SLOTS: u64 = 8;

/// What the team shares for one loop.
#[derive(Default)]
pub(super) struct Slot {
    /// How many loops have been through this slot.
    round: AtomicU64,
    finished_threads: AtomicU32,
    /// The first chunk or iteration that no thread has taken.
    pub(super) next: AtomicU64,
    /// The iteration whose `ordered` region may run.
    pub(super) turn: AtomicU64,
    /// A bit for each iteration of a doacross loop.
    pub(super) posted: Mutex<Option<Arc<[AtomicU64]>>>,
}

impl Slot {
    fn clear(&self, round: u64) {
        self.finished_threads.store(0, Relaxed);
        self.next.store(0, Relaxed);
        self.turn.store(0, Relaxed);
        *self.posted.lock() = None;
        self.round.store(round, Release);
    }
}

/// A thread's right to use the slot of a loop.
pub(super) struct Ticket(u64);

pub(super) struct Ring(Box<[CachePadded<Slot>]>);

impl Ring {
    /// A team of one has nothing to share.
    pub(super) fn new(team_size: u32) -> Self {
        let slots = if team_size > 1 { SLOTS } else { 0 };
        Self((0..slots).map(|_| CachePadded::default()).collect())
    }

    pub(super) fn slot(&self, ticket: &Ticket) -> &Slot {
        &self.0[(ticket.0 % SLOTS) as usize]
    }
}

/// How far one thread has come through the constructs of a region.
#[derive(Default)]
pub(super) struct Progress {
    singles: u64,
    tickets: u64,
    pub(super) dispatch: Option<Dispatch>,
    pub(super) doacross: Option<Doacross>,
}

impl Progress {
    /// Clears what a team that has come this far has used.
    pub(super) fn reset(&self, team: &Team) {
        if self.singles > 0 {
            team.singles.store(0, Relaxed);
        }
        for slot in team.ring.0.iter().take(self.tickets.min(SLOTS) as usize) {
            slot.clear(0);
        }
    }
}

impl Member {
    /// Waits for the next loop's slot. There is none if the region is ending early.
    pub(super) fn enter_loop(&self, progress: &mut Progress) -> Option<Ticket> {
        let ticket = Ticket(progress.tickets);
        progress.tickets += 1;
        let slot = self.team.ring.slot(&ticket);
        self.wait_until(|| slot.round.load(Acquire) == ticket.0 / SLOTS)
            .then_some(ticket)
    }

    pub(super) fn leave_loop(&self, ticket: Ticket) {
        let slot = self.team.ring.slot(&ticket);
        if slot.finished_threads.fetch_add(1, AcqRel) + 1 == self.team.size {
            slot.clear(ticket.0 / SLOTS + 1);
            self.team.scheduler.wake();
        }
    }

    /// Whether this thread is the first to reach a `single` construct.
    pub(super) fn claim_single(&self) -> bool {
        let mut progress = self.progress.borrow_mut();
        let (mine, claimed) = (progress.singles, &self.team.singles);
        progress.singles += 1;
        claimed.load(Relaxed) == mine
            && (claimed.compare_exchange(mine, mine + 1, Relaxed, Relaxed)).is_ok()
    }

    /// `copyprivate`: one thread has a `list`, with which all the others call `copy`.
    pub(super) fn broadcast(&self, list: Option<*mut c_void>, copy: impl FnOnce(*mut c_void)) {
        if let Some(list) = list {
            self.team.broadcast.store(list, Relaxed);
        }
        self.barrier();
        if list.is_none() && !self.region.run.is_abandoned() {
            copy(self.team.broadcast.load(Relaxed));
        }
        self.barrier();
    }
}
