//! Finds races on global memory.
//!
//! Two accesses to a byte race if one changes it, one is weak, and the causality order has neither
//! before the other. As in shared memory, storing the value that is there already does not race
//! with a load, or with the store that put it there. Only a word's last store and two later
//! accesses are kept, so a race can be missed on one interleaving, but none is invented.

use std::rc::Rc;

use hashbrown::HashMap;

use super::causality::{Agent, Epoch};
use crate::Access;

const WORDS_PER_LINE: u64 = 16;

#[derive(Clone)]
pub(super) struct Event {
    pub(super) epoch: Rc<Epoch>,
    pub(super) pc: u32,
    pub(super) access: Access,
    size: u8,
    /// A bit for each byte of the word that it touches.
    bytes: u8,
}

impl Event {
    fn is_weak(&self) -> bool {
        !matches!(self.access, Access::AtomicRead | Access::AtomicWrite)
    }

    fn races_with(&self, later: &Self, agent: &Agent) -> bool {
        // An atomic operation on a byte works on the word around it, and leaves the others alone.
        let is_around = |wide: &Self, narrow: &Self| !wide.is_weak() && wide.size > narrow.size;
        self.bytes & later.bytes != 0
            && (self.is_weak() || later.is_weak())
            && !is_around(self, later)
            && !is_around(later, self)
            && !agent.follows(&self.epoch)
    }
}

#[derive(Default)]
struct Log {
    store: Option<Event>,
    /// Whether its value has been stored again, so that a load may be ordered after either.
    is_repeated: bool,
    /// Accesses that left the word as it was, the latest first.
    since: [Option<Event>; 2],
}

#[derive(Default)]
pub(super) struct GlobalRaces {
    lines: HashMap<u64, Box<[Log; WORDS_PER_LINE as usize]>>,
}

impl GlobalRaces {
    /// Records an aligned access by the instruction at `pc`, or gives the one that it races with.
    pub(super) fn access(
        &mut self,
        agent: &mut Agent,
        pc: u32,
        address: u64,
        size: usize,
        access: Access,
    ) -> Result<(), Event> {
        let event = Event {
            epoch: agent.epoch(),
            pc,
            access,
            size: size as u8,
            bytes: ((1 << size.min(4)) - 1) << (address % 4),
        };
        let check = |earlier: &Option<Event>| match earlier {
            Some(earlier) if earlier.races_with(&event, agent) => Err(earlier.clone()),
            _ => Ok(()),
        };
        let line = self.lines.entry(address / 4 / WORDS_PER_LINE).or_default();
        for log in &mut line[(address / 4 % WORDS_PER_LINE) as usize..][..size.div_ceil(4)] {
            match access {
                Access::Write | Access::AtomicWrite => {
                    check(&log.store)?;
                    log.since.iter().try_for_each(check)?;
                    *log = Log {
                        store: Some(event.clone()),
                        ..Log::default()
                    };
                    continue;
                }
                Access::SilentWrite => log.is_repeated = true,
                Access::Read | Access::AtomicRead if log.is_repeated => {}
                Access::Read | Access::AtomicRead => check(&log.store)?,
            }
            let is_anothers = |latest: &Event| latest.epoch.thread() != event.epoch.thread();
            if log.since[0].as_ref().is_some_and(is_anothers) {
                log.since.swap(0, 1);
            }
            log.since[0] = Some(event.clone());
        }
        Ok(())
    }
}
