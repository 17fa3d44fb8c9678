//! Finds races on one block's shared memory, with vector clocks.
//!
//! An agent is whatever runs in program order: a thread in PTX, a wave on AMD. Two accesses to a
//! byte race if different agents make them, one writes, one is not atomic, and no chain of
//! barriers and atomic operations orders them. Writing the value that is already there does not
//! race. Only a byte's last write and its last two readers are kept, so a race can be missed on
//! one interleaving, but none is invented.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use crate::{Fault, FaultKind};

/// How memory is accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A plain load.
    Read,
    /// A plain store that changes the bytes.
    Write,
    /// A plain store of the value that is already there.
    SilentWrite,
    /// An atomic or volatile load.
    AtomicRead,
    /// An atomic or volatile store, or a read-modify-write.
    AtomicWrite,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "a load",
            Self::Write | Self::SilentWrite => "a store",
            Self::AtomicRead => "an atomic load",
            Self::AtomicWrite => "an atomic store",
        })
    }
}

/// Which races are faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Races {
    /// All of them.
    All,
    /// Only those between two writes. When LLVM's OpenMP optimiser makes a kernel SPMD, every
    /// thread loads what only the main thread goes on to use and overwrite.
    BetweenWrites,
}

#[derive(Clone, Copy, Default)]
struct Event {
    time: u32,
    agent: u16,
    atomic: bool,
}

#[derive(Clone, Copy, Default)]
struct History {
    write: Event,
    /// The last store that left the byte as it was.
    silent_write: Event,
    reads: [Event; 2],
}

/// For each agent, the time up to which its accesses are known to have happened.
type Clock = Rc<[u32]>;

/// The access history of one block's shared memory.
pub struct RaceDetector {
    races: Races,
    bytes: Vec<History>,
    clocks: Vec<Clock>,
    released: HashMap<u64, Clock>,
    now: u32,
    /// Everything up to this time is ordered before everything after it.
    last_barrier: u32,
    /// Whether anything was accessed since then. If not, there is nothing to order.
    touched: bool,
}

impl RaceDetector {
    /// A detector for a block of this many agents.
    pub fn new(agents: usize, races: Races) -> Self {
        Self {
            races,
            bytes: Vec::new(),
            clocks: vec![vec![0; agents].into(); agents],
            released: HashMap::new(),
            now: 1,
            last_barrier: 0,
            touched: false,
        }
    }

    /// Records an access whose bounds have been checked, and faults if it races.
    pub fn access(
        &mut self,
        agent: usize,
        offset: u64,
        size: usize,
        access: Access,
    ) -> Result<(), Fault> {
        let range = offset as usize..offset as usize + size;
        if self.bytes.len() < range.end {
            self.bytes.resize(range.end, History::default());
        }
        self.touched = true;
        let atomic = matches!(access, Access::AtomicRead | Access::AtomicWrite);
        let event = Event {
            time: self.now,
            agent: agent as u16,
            atomic,
        };
        let (clock, last_barrier) = (&self.clocks[agent], self.last_barrier);
        let ordered = |earlier: Event| {
            earlier.time <= last_barrier
                || earlier.agent == event.agent
                || earlier.time <= clock[usize::from(earlier.agent)]
        };
        let check = |earlier: Event, what: &str| {
            if ordered(earlier) || earlier.atomic && atomic {
                return Ok(());
            }
            let other = earlier.agent;
            let message = format!(
                "{access} of {size} shared bytes at offset {offset} by thread or wave {agent} \
                 is not ordered after a {what} by {other}"
            );
            Err(Fault::new(FaultKind::Race, message))
        };
        for history in &mut self.bytes[range] {
            match access {
                Access::SilentWrite => history.silent_write = event,
                Access::Read | Access::AtomicRead if self.races == Races::BetweenWrites => {}
                Access::Read | Access::AtomicRead => {
                    // Where many agents store one value, any of those stores will do.
                    let repeated = history.silent_write.time >= history.write.time;
                    if !repeated {
                        check(history.write, "store")?;
                    }
                    if history.reads[0].agent != event.agent {
                        history.reads[1] = history.reads[0];
                    }
                    history.reads[0] = event;
                }
                Access::Write | Access::AtomicWrite => {
                    check(history.write, "store")?;
                    check(history.silent_write, "store")?;
                    check(history.reads[0], "load")?;
                    check(history.reads[1], "load")?;
                    *history = History {
                        write: event,
                        ..History::default()
                    };
                }
            }
        }
        Ok(())
    }

    /// Orders everything so far before everything to come: a barrier of the whole block.
    pub fn barrier(&mut self) {
        self.last_barrier = self.now;
        self.now += 1;
        self.touched = false;
    }

    /// A barrier among some of the agents.
    pub fn synchronise(&mut self, agents: impl Iterator<Item = usize> + Clone) {
        if !self.touched {
            return;
        }
        let mut joined = vec![0; self.clocks.len()];
        let mut previous: Option<&Clock> = None;
        for agent in agents.clone() {
            let clock = &self.clocks[agent];
            if !previous.is_some_and(|previous| Rc::ptr_eq(previous, clock)) {
                join(&mut joined, clock);
            }
            previous = Some(clock);
            joined[agent] = self.now;
        }
        let joined: Clock = joined.into();
        agents.for_each(|agent| self.clocks[agent] = joined.clone());
        self.now += 1;
    }

    /// An atomic write to `location`, any address that identifies it, in shared or global memory.
    pub fn release(&mut self, agent: usize, location: u64) {
        if !self.touched {
            return;
        }
        let clock = &self.clocks[agent];
        let released = Rc::make_mut(
            self.released
                .entry(location)
                .or_insert_with(|| clock.clone()),
        );
        join(released, clock);
        released[agent] = self.now;
        self.now += 1;
    }

    /// An atomic read of `location`: what was released there is now ordered before `agent`.
    pub fn acquire(&mut self, agent: usize, location: u64) {
        if let Some(released) = self.released.get(&location).filter(|_| self.touched) {
            join(Rc::make_mut(&mut self.clocks[agent]), released);
        }
    }
}

fn join(into: &mut [u32], from: &[u32]) {
    into.iter_mut()
        .zip(from)
        .for_each(|(into, &from)| *into = from.max(*into));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_then_read(between: impl FnOnce(&mut RaceDetector)) -> Result<(), Fault> {
        let mut races = RaceDetector::new(3, Races::All);
        races.access(0, 8, 4, Access::Write)?;
        between(&mut races);
        races.access(1, 10, 1, Access::Read)
    }

    #[test]
    fn only_synchronisation_between_the_two_agents_orders_them() {
        assert!(write_then_read(|_| ()).is_err());
        assert!(write_then_read(RaceDetector::barrier).is_ok());
        assert!(write_then_read(|races| races.synchronise(0..2)).is_ok());
        assert!(write_then_read(|races| races.synchronise(1..3)).is_err());
        let hand_over = |from, to| {
            write_then_read(|races| {
                races.release(0, from);
                races.acquire(1, to);
            })
        };
        assert!(hand_over(64, 64).is_ok());
        assert!(hand_over(64, 128).is_err());
    }

    #[test]
    fn reads_can_be_left_unchecked() {
        let mut races = RaceDetector::new(2, Races::BetweenWrites);
        races.access(0, 0, 4, Access::Read).unwrap();
        races.access(1, 0, 4, Access::Write).unwrap();
        races.access(0, 0, 4, Access::Read).unwrap();
        assert!(races.access(0, 0, 4, Access::Write).is_err());
    }

    #[test]
    fn a_write_races_with_an_earlier_reader() {
        let mut races = RaceDetector::new(2, Races::All);
        races.access(0, 0, 4, Access::Read).unwrap();
        races.access(1, 0, 4, Access::Read).unwrap();
        assert_eq!(
            races.access(1, 0, 4, Access::Write).unwrap_err().kind(),
            FaultKind::Race
        );
    }
}
