//! The counts behind a team's barriers and its join.
//!
//! A thread that has left the region counts as present at every later barrier. So a team whose
//! threads part ways, by cancellation or by failure, still comes to its end.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::openmp::primitives::{AtomicU32, AtomicU64, CachePadded};

const ONE_WAITING: u64 = 1;
const ONE_LEFT: u64 = 1 << 32;

/// Changes whenever a barrier opens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Phase(u32);

impl Phase {
    /// That of the barrier which began this phase.
    pub(super) fn verdict(self) -> bool {
        self.0 & 1 == 1
    }
}

pub(super) struct Barrier {
    size: u64,
    /// How many threads wait, and how many have left.
    counts: CachePadded<AtomicU64>,
    phase: CachePadded<AtomicU32>,
}

impl Barrier {
    pub(super) fn new(size: u32) -> Self {
        Self {
            size: size.into(),
            counts: CachePadded::new(AtomicU64::new(0)),
            phase: CachePadded::new(AtomicU32::new(0)),
        }
    }

    pub(super) fn reset(&self) {
        self.counts.store(0, Relaxed);
    }

    pub(super) fn phase(&self) -> Phase {
        Phase(self.phase.load(Acquire))
    }

    pub(super) fn have_all_left(&self) -> bool {
        self.counts.load(Acquire) == self.size * ONE_LEFT
    }

    /// Says whether the caller was the last.
    pub(super) fn arrive(&self, verdict: impl FnOnce() -> bool) -> bool {
        self.count(ONE_WAITING, verdict)
    }

    /// Says whether the caller was the last.
    pub(super) fn leave(&self, verdict: impl FnOnce() -> bool) -> bool {
        self.count(ONE_LEFT, verdict)
    }

    fn count(&self, one: u64, verdict: impl FnOnce() -> bool) -> bool {
        let counts = self.counts.fetch_add(one, AcqRel) + one;
        let (waiting, left) = (counts % ONE_LEFT, counts / ONE_LEFT);
        let is_last = waiting + left == self.size;
        if is_last && waiting > 0 {
            // No other thread can count until the phase changes.
            self.counts.store(left * ONE_LEFT, Relaxed);
            let next = (self.phase.load(Relaxed) | 1).wrapping_add(1);
            self.phase.store(next | u32::from(verdict()), Release);
        }
        is_last
    }
}
