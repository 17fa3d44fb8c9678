//! Reductions at the end of a region or a worksharing construct.

use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::lock::Lock;
use super::member::Member;
use super::settings::settings;

/// Up to this size, a team does better if each thread updates the originals.
const SMALL_TEAM: u32 = 4;

/// What generated code must do with a thread's partial results.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
pub(super) enum Delivery {
    Nothing,
    /// Combine them with the originals, and then end the reduction.
    Plain,
    Atomic,
}

impl Member {
    /// `combine` adds another thread's list of partial results to `list`.
    pub(super) fn begin_reduction(
        &self,
        list: *mut c_void,
        combine: impl Fn(*mut c_void),
        has_atomics: bool,
        lock: &Lock,
    ) -> Delivery {
        let is_across_teams = self.region.level == 0 && self.region.group.league.is_some();
        if self.team.size == 1 && !is_across_teams {
            Delivery::Plain
        } else if self.team.size > SMALL_TEAM && !settings().has_cancellation {
            self.reduce_by_tree(list, combine)
        } else if has_atomics {
            Delivery::Atomic
        } else if lock.acquire(&self.region.run) {
            self.holds_reduction_lock.set(true);
            Delivery::Plain
        } else {
            Delivery::Nothing
        }
    }

    pub(super) fn end_reduction(&self, lock: &Lock) {
        if self.holds_reduction_lock.take() {
            lock.release();
        }
    }

    /// Gathers all results on thread 0, along a binomial tree. It needs every thread to come.
    fn reduce_by_tree(&self, list: *mut c_void, combine: impl Fn(*mut c_void)) -> Delivery {
        let (me, offers) = (self.number as usize, &self.team.offers);
        let distances = (0..me.trailing_zeros()).map(|bit| 1 << bit);
        for offer in distances.map_while(|distance: usize| offers.get(me + distance)) {
            self.wait_until(|| !offer.load(Acquire).is_null());
            if self.may_be_deserted() {
                return Delivery::Nothing;
            }
            combine(offer.load(Acquire));
            offer.store(std::ptr::null_mut(), Release);
            self.team.scheduler.wake();
        }
        if me == 0 {
            return Delivery::Plain;
        }
        offers[me].store(list, Release);
        self.team.scheduler.wake();
        self.wait_until(|| offers[me].load(Acquire).is_null());
        Delivery::Nothing
    }
}
