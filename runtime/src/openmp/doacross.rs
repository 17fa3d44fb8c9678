//! Loops whose iterations wait for certain earlier ones.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::fail;
use super::iterations::Iterations;
use super::member::Member;
use super::workshare::Ticket;

/// One thread's view of such a nest. A thread that is alone needs none.
pub(super) struct Doacross {
    dimensions: Vec<Iterations>,
    posted: Arc<[AtomicU64]>,
    ticket: Ticket,
}

impl Doacross {
    /// The word and the bit of the iteration with these indices, if the nest has it.
    fn bit(&self, index: impl Fn(usize) -> i64) -> Option<(&AtomicU64, u64)> {
        let mut number = 0;
        for (depth, dimension) in self.dimensions.iter().enumerate() {
            number = number * dimension.count + dimension.index_of(index(depth))?;
        }
        Some((&self.posted[(number / 64) as usize], 1 << (number % 64)))
    }
}

impl Member {
    pub(super) fn begin_doacross(&self, dimensions: Vec<Iterations>) {
        if self.team.size == 1 {
            return;
        }
        let mut counts = dimensions.iter().map(|dimension| dimension.count);
        let Some(total) = counts.try_fold(1, u64::checked_mul) else {
            return fail("a doacross nest has too many iterations");
        };
        let progress = &mut *self.progress.borrow_mut();
        progress.doacross = self.enter_loop(progress).map(|ticket| {
            let unset = || (0..total.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
            let mut posted = self.team.ring.slot(&ticket).posted.lock();
            Doacross {
                dimensions,
                posted: posted.get_or_insert_with(unset).clone(),
                ticket,
            }
        });
    }

    pub(super) fn await_iteration(&self, index: impl Fn(usize) -> i64) {
        let progress = self.progress.borrow();
        if let Some((word, bit)) = progress.doacross.as_ref().and_then(|it| it.bit(index)) {
            self.wait_until(|| word.load(Acquire) & bit != 0);
        }
    }

    pub(super) fn post_iteration(&self, index: impl Fn(usize) -> i64) {
        let progress = self.progress.borrow();
        if let Some((word, bit)) = progress.doacross.as_ref().and_then(|it| it.bit(index)) {
            word.fetch_or(bit, Release);
            self.team.scheduler.wake();
        }
    }

    pub(super) fn end_doacross(&self) {
        if let Some(doacross) = self.progress.borrow_mut().doacross.take() {
            self.leave_loop(doacross.ticket);
        }
    }
}
