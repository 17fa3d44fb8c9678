//! Waiting for a condition: first by polling, then asleep.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::openmp::primitives::{AtomicU32, Patience, fence, park, unpark_all};

/// How hard one poll must look.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Effort {
    /// Another poll will follow.
    Glance,
    /// The thread sleeps if this finds nothing.
    Search,
}

/// An event count. While nobody sleeps, waking costs a fence and a load.
///
/// A sleeper announces itself and then polls; a waker changes the condition and then looks for
/// sleepers. With a fence in the middle of each, at least one of them sees the other.
pub(crate) struct Signal {
    /// Odd if a thread may be asleep.
    state: AtomicU32,
}

impl Signal {
    pub(crate) fn new() -> Self {
        Self {
            state: AtomicU32::new(0),
        }
    }

    /// Waits until `poll` gives something.
    pub(crate) fn wait<R>(&self, mut poll: impl FnMut(Effort) -> Option<R>) -> R {
        let mut patience = Patience::default();
        loop {
            if let Some(found) = poll(Effort::Glance) {
                return found;
            }
            if patience.pause() {
                continue;
            }
            let state = self.state.fetch_or(1, Relaxed) | 1;
            fence(SeqCst);
            if let Some(found) = poll(Effort::Search) {
                return found;
            }
            park(&self.state, state);
            patience = Patience::default();
        }
    }

    /// Has all waiting threads poll again.
    pub(crate) fn wake(&self) {
        fence(SeqCst);
        let state = self.state.load(Relaxed);
        if state & 1 == 0 {
            return;
        }
        // If this fails, another thread is waking the same sleepers.
        let next = state.wrapping_add(1);
        if (self.state.compare_exchange(state, next, Relaxed, Relaxed)).is_ok() {
            unpark_all(&self.state);
        }
    }
}
