//! Decides which blocks are resident and which warp runs next, and finds deadlocks.
//!
//! A few resident blocks interleave at random. A full device goes in rounds, in an order that
//! keeps as much as possible in use at once:
//!
//! - A warp that has claimed something rests until the others have caught up. So all hold their
//!   part of a heap before the first gives it back.
//! - A warp that finds nothing to claim may go on looking while the others rest, and so can learn
//!   that nothing is left.
//! - After that it is taken to be waiting, and gets few turns while others have work. Otherwise
//!   each handing over of a lock would cost a turn of every warp on the device.

use std::collections::VecDeque;
use std::mem::take;
use std::ops::Range;

use crate::{Fault, FaultKind, Launch, Residency};

/// The blocks that are resident under [`Residency::Few`].
const FEW: u64 = 3;

/// Among few blocks, a warp runs for up to two to this power instructions at a time.
const LONGEST_TURN: u32 = 10;

/// The instructions that each warp of a full device runs in one round.
const ROUND: Range<u32> = 32..256;

/// The most rounds that a warp rests for after a claim.
const LONGEST_REST: u32 = 16;

/// The instructions that a warp may spend looking, for each resident thread and at most.
const SEARCH_PER_THREAD: u64 = 64;
const LONGEST_SEARCH: u64 = 1 << 20;

/// Waiting and fruitless searching each get one part in this many.
const IDLE_SHARE: u64 = 4;

/// After this many instructions without a change to memory, look for a deadlock.
const PATIENCE: u64 = 1 << 18;

/// What a chip can hold at once.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// Its multiprocessors or compute units. The other figures are for each of them.
    pub units: u32,
    /// Blocks.
    pub blocks: u32,
    /// Warps or waves.
    pub warps: u32,
    /// Bytes of shared memory.
    pub shared_bytes: u32,
}

impl Capacity {
    /// How many blocks fit, if each has so many warps and bytes of shared memory.
    pub fn blocks_of(&self, warps: u32, shared_bytes: u32) -> u64 {
        let by_shared = self.shared_bytes.checked_div(shared_bytes);
        let each = (self.blocks.min(self.warps / warps)).min(by_shared.unwrap_or(u32::MAX));
        u64::from(self.units) * u64::from(each.max(1))
    }
}

/// Why a warp's turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Its time was up, or it cannot go on.
    Worked,
    /// It changed memory with a read-modify-write, or allocated some.
    Claimed,
    /// It has polled memory or slept several times, and changed nothing.
    Polled,
}

/// A launch in progress, as the scheduler sees it.
pub trait Schedulable {
    /// The state of a resident block.
    type Block;

    /// Starts the block with this linear index. It may reuse the buffers of a `finished` one.
    fn start(&mut self, index: u64, finished: Option<Self::Block>) -> Result<Self::Block, Fault>;

    /// A bit for each warp that can run. There is none only when the block has finished.
    fn runnable(block: &Self::Block) -> u32;

    /// Runs a warp for at most `length` instructions.
    fn run(&mut self, block: &mut Self::Block, warp: usize, length: u32) -> Result<Turn, Fault>;

    /// Runs a warp for a while, and tells whether it came back to the very same state.
    fn spins(&mut self, block: &mut Self::Block, warp: usize) -> Result<bool, Fault>;

    /// Adds to a fault where a runnable warp is.
    fn locate(&self, fault: Fault, block: &Self::Block, warp: usize) -> Fault;

    /// The warp instructions executed so far.
    fn executed(&self) -> u64;

    /// A count that grows whenever memory changes.
    fn changes(&self) -> u64;
}

/// Runs every block of `launch`, on a chip that has room for `room` of them.
pub fn schedule(grid: &mut impl Schedulable, launch: &Launch, room: u64) -> Result<(), Fault> {
    let mut scheduler = Scheduler {
        grid,
        instruction_limit: launch.instruction_limit,
        random: fastrand::Rng::with_seed(launch.seed),
        unstarted: 0..launch.block_count(),
        slots: Vec::new(),
        ready: Vec::new(),
        changes: 0,
        quiet_since: 0,
    };
    let resident = match launch.residency {
        Residency::Few => FEW,
        Residency::Full => room,
    };
    let resident = resident.min(launch.block_count());
    for slot in 0..resident as usize {
        scheduler.slots.push(None);
        scheduler.refill(slot)?;
    }
    match launch.residency {
        Residency::Few => scheduler.at_random(),
        Residency::Full => {
            let threads = resident * u64::from(launch.threads_per_block());
            scheduler.in_rounds(LONGEST_SEARCH.min(SEARCH_PER_THREAD * threads))
        }
    }
}

#[derive(Clone, Copy)]
struct Warp {
    slot: usize,
    number: usize,
}

struct Resident<B> {
    block: B,
    /// The warps that are in some queue.
    queued: u32,
}

struct Scheduler<'a, G: Schedulable> {
    grid: &'a mut G,
    instruction_limit: u64,
    random: fastrand::Rng,
    unstarted: Range<u64>,
    slots: Vec<Option<Resident<G::Block>>>,
    ready: Vec<Warp>,
    changes: u64,
    /// The instructions that had been executed when `changes` was last seen to grow.
    quiet_since: u64,
}

impl<G: Schedulable> Scheduler<'_, G> {
    fn at_random(&mut self) -> Result<(), Fault> {
        while !self.ready.is_empty() {
            let chosen = self.random.usize(..self.ready.len());
            let warp = self.ready.swap_remove(chosen);
            let longest = 1 << self.random.u32(..=LONGEST_TURN);
            let length = self.random.u32(1..=longest);
            if self.take_turn(warp, length)?.is_some() {
                self.ready.push(warp);
            }
        }
        Ok(())
    }

    fn in_rounds(&mut self, longest_search: u64) -> Result<(), Fault> {
        let (mut resting, mut waiting) = (Vec::new(), VecDeque::new());
        let (mut rest, mut turns_since_sweep, mut searched_in_vain) = (0, 0, 0);
        self.random.shuffle(&mut self.ready);
        loop {
            rest += 1;
            if self.ready.is_empty() || rest > LONGEST_REST {
                self.ready.append(&mut resting);
                rest = 0;
            }
            let mut round = take(&mut self.ready);
            let working = round.len();
            turns_since_sweep += working as u64;
            if round.is_empty() {
                let Some(first) = waiting.pop_front() else {
                    return Ok(());
                };
                round.push(first);
            } else if turns_since_sweep >= IDLE_SHARE * waiting.len() as u64 {
                round.extend(waiting.drain(..));
                turns_since_sweep = 0;
            }

            let length = self.random.u32(ROUND);
            for (position, warp) in round.into_iter().enumerate() {
                let mut turn = self.take_turn(warp, length)?;
                let start = self.grid.executed();
                if position < working && searched_in_vain <= start / IDLE_SHARE {
                    while turn == Some(Turn::Polled) {
                        if self.grid.executed() - start > longest_search {
                            searched_in_vain += longest_search;
                            break;
                        }
                        turn = self.take_turn(warp, ROUND.end)?;
                    }
                }
                match turn {
                    Some(Turn::Worked) => self.ready.push(warp),
                    Some(Turn::Claimed) => resting.push(warp),
                    Some(Turn::Polled) => waiting.push_back(warp),
                    None => {}
                }
            }
        }
    }

    /// Runs a warp that has been taken from its queue. Unless this gives `None`, it can go on and
    /// must be put in one again.
    fn take_turn(&mut self, warp: Warp, length: u32) -> Result<Option<Turn>, Fault> {
        let resident = self.slots[warp.slot].as_mut();
        let Resident { block, queued } = resident.expect("a block stays while a warp is queued");
        let bit = 1 << warp.number;
        let mut turn = None;
        if G::runnable(block) & bit != 0 {
            turn = Some(self.grid.run(block, warp.number, length)?);
        }
        if G::runnable(block) & bit == 0 {
            (*queued, turn) = (*queued & !bit, None);
        } else if self.grid.executed() > self.instruction_limit {
            let message = format!("more than {} instructions", self.instruction_limit);
            let fault = Fault::new(FaultKind::InstructionLimit, message);
            return Err(self.grid.locate(fault, block, warp.number));
        }
        if self.wake(warp.slot) == 0 {
            self.refill(warp.slot)?;
        }

        let (executed, changes) = (self.grid.executed(), self.grid.changes());
        if changes != self.changes {
            (self.changes, self.quiet_since) = (changes, executed);
        } else if executed - self.quiet_since > PATIENCE {
            self.check_progress()?;
            self.quiet_since = self.grid.executed();
        }
        Ok(turn)
    }

    /// Queues the warps of a block that have become runnable, and gives all that are queued.
    fn wake(&mut self, slot: usize) -> u32 {
        let Some(Resident { block, queued }) = &mut self.slots[slot] else {
            return 0;
        };
        let woken = G::runnable(block) & !*queued;
        self.ready
            .extend(set_bits(woken).map(|number| Warp { slot, number }));
        *queued |= woken;
        *queued
    }

    fn refill(&mut self, slot: usize) -> Result<(), Fault> {
        let finished = self.slots[slot].take().map(|resident| resident.block);
        if let Some(index) = self.unstarted.next() {
            let block = self.grid.start(index, finished)?;
            self.slots[slot] = Some(Resident { block, queued: 0 });
            self.wake(slot);
        }
        Ok(())
    }

    /// Faults if every warp that can run spins, with memory unchanged.
    fn check_progress(&mut self) -> Result<(), Fault> {
        let mut example = None;
        for slot in 0..self.slots.len() {
            let Some(Resident { block, .. }) = &mut self.slots[slot] else {
                continue;
            };
            let runnable = G::runnable(block);
            let mut is_stuck = runnable != 0;
            for number in set_bits(runnable) {
                is_stuck = is_stuck
                    && self.grid.spins(block, number)?
                    && G::runnable(block) == runnable
                    && self.grid.changes() == self.changes;
            }
            if !is_stuck {
                self.wake(slot);
                return Ok(());
            }
            example = Some((slot, runnable.trailing_zeros() as usize));
        }
        let Some((Some(resident), number)) = example.map(|(slot, n)| (&self.slots[slot], n)) else {
            return Ok(());
        };
        let fault = Fault::new(
            FaultKind::Deadlock,
            "every thread spins, or waits for one that does",
        );
        Err(self.grid.locate(fault, &resident.block, number))
    }
}

/// The numbers of a mask's set bits, lowest first.
pub fn set_bits(mut mask: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}
