//! What the [scheduler](super::scheduler) is built from. The model checker compiles the scheduler
//! against its own version of this file.

pub(super) use std::sync::Arc;
pub(super) use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, fence};
use std::time::{Duration, Instant};

pub(super) use crossbeam_utils::CachePadded;
pub(super) use parking_lot::Mutex;
use parking_lot_core::{DEFAULT_PARK_TOKEN, DEFAULT_UNPARK_TOKEN};

use super::pool;
use super::settings::{WaitPolicy, settings};

/// Sleeps until [`unpark_all`], unless `word` has changed. It may return early.
pub(super) fn park(word: &AtomicU32, expected: u32) {
    let is_unchanged = || word.load(std::sync::atomic::Ordering::Relaxed) == expected;
    // SAFETY: the key is the address of our own word, and no closure panics or parks.
    unsafe {
        parking_lot_core::park(
            word.as_ptr().addr(),
            is_unchanged,
            || {},
            |_, _| {},
            DEFAULT_PARK_TOKEN,
            None,
        );
    }
}

pub(super) fn unpark_all(word: &AtomicU32) {
    // SAFETY: the key is the address of our own word.
    unsafe { parking_lot_core::unpark_all(word.as_ptr().addr(), DEFAULT_UNPARK_TOKEN) };
}

/// Decides how long a waiting thread stays awake.
#[derive(Default)]
pub(super) struct Patience {
    polls: u32,
    since: Option<Instant>,
}

impl Patience {
    /// Polls between two offers of the core to other threads.
    const BURST: u32 = 256;

    /// Lets a moment pass, or says that it is time to sleep.
    pub(super) fn pause(&mut self) -> bool {
        let is_crowded = pool::is_crowded();
        let limit = match settings().wait_policy {
            WaitPolicy::Passive => return false,
            _ if is_crowded => Duration::from_micros(100),
            WaitPolicy::Brief => Duration::from_millis(1),
            WaitPolicy::Active => Duration::from_millis(200),
        };
        self.polls += 1;
        if !is_crowded && !self.polls.is_multiple_of(Self::BURST) {
            std::hint::spin_loop();
            return true;
        }
        if self.since.get_or_insert_with(Instant::now).elapsed() > limit {
            return false;
        }
        std::thread::yield_now();
        true
    }
}
