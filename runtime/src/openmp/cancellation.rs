//! `cancel` and `cancellation point`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::member::Member;
use super::settings::settings;

#[derive(Clone, Copy)]
pub(super) enum Construct {
    Parallel,
    /// A loop, or `sections`.
    Workshare,
    Taskgroup,
}

impl Member {
    /// Says whether the construct is now cancelled.
    pub(super) fn cancel(&self, construct: Construct) -> bool {
        if !settings().has_cancellation {
            return false;
        }
        let set = |flag: &AtomicBool| flag.store(true, Relaxed);
        match construct {
            Construct::Parallel => {
                set(&self.team.is_cancelled);
                self.team.scheduler.wake();
            }
            Construct::Workshare => set(&self.team.is_workshare_cancelled),
            Construct::Taskgroup => match self.task().innermost_group() {
                Some(group) => set(&group.is_cancelled),
                None => return false,
            },
        }
        true
    }

    pub(super) fn is_cancelled(&self, construct: Construct) -> bool {
        match construct {
            Construct::Parallel => self.team.is_cancelled.load(Relaxed),
            Construct::Workshare => self.team.is_workshare_cancelled.load(Relaxed),
            Construct::Taskgroup => self.task().is_cancelled(&self.team),
        }
    }
}
