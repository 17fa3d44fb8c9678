//! Schedules the lanes of each warp of one block.
//!
//! The lanes of a warp that stand at the same instruction form a group. The group that is deepest
//! in calls and earliest in the text goes first, which makes diverged lanes meet again. Its lanes
//! run a few instructions each, one after another, so nothing can rely on lockstep. Lanes that
//! spin give way to the rest of their warp, as they do from sm_70 on.

use std::cmp::Reverse;

use crate::{Fault, FaultKind, Turn, set_bits as lanes};

use super::access::Shared;
use super::execute::Executor;
use super::thread::{Status, Thread};
use super::{Grid, collective};

/// The most instructions that a lane runs before the next lane does.
const LONGEST_RUN: u32 = 24;

/// The longest loop that is recognised as spinning.
const LONGEST_SPIN: u32 = 1 << 12;

/// The runs that poll in vain before their lanes give way.
const PATIENCE: u32 = 4;

/// The same for runs that poll and also change memory, as one does that looks under a lock. It is
/// prime, lest lanes give way at the same place in their loop each time, with the lock held.
const LONG_PATIENCE: u32 = 1021;

#[derive(Clone, Copy, Default)]
struct Warp {
    running: u32,
    /// Lanes that have given way.
    yielded: u32,
    futile_runs: u32,
    polling_runs: u32,
}

pub(super) struct Block {
    threads: Vec<Thread>,
    warps: Vec<Warp>,
    shared: Shared,
}

/// The mask of a warp's threads for which `test` holds.
pub(super) fn lanes_where(warp: &[Thread], test: impl Fn(&Thread) -> bool) -> u32 {
    warp.iter().enumerate().fold(0, |mask, (lane, thread)| {
        mask | u32::from(test(thread)) << lane
    })
}

impl Block {
    /// Starts block `index`, reusing the buffers of `threads`.
    pub(super) fn new(grid: &Grid, index: u64, mut threads: Vec<Thread>) -> Self {
        threads.resize_with(grid.launch.threads_per_block() as usize, Thread::default);
        threads
            .iter_mut()
            .zip(0..)
            .for_each(|(thread, number)| thread.start(grid, index, number));
        let warps = threads
            .chunks(32)
            .map(|warp| Warp {
                running: !0 >> (32 - warp.len()),
                ..Warp::default()
            })
            .collect();
        Self {
            shared: Shared::new(threads.len(), grid.launch.races),
            threads,
            warps,
        }
    }

    pub(super) fn into_threads(self) -> Vec<Thread> {
        self.threads
    }

    pub(super) fn runnable(&self) -> u32 {
        let warps = self.warps.iter().enumerate();
        warps.fold(0, |mask, (index, warp)| {
            mask | u32::from(warp.running != 0) << index
        })
    }

    pub(super) fn name_in(&self, fault: Fault) -> Fault {
        fault.at(format_args!("block {:?}", self.threads[0].block))
    }

    /// Adds to a fault where one of a warp's running lanes is.
    pub(super) fn locate(&self, fault: Fault, warp: usize, grid: &Grid) -> Fault {
        let thread = &self.threads[32 * warp + self.warps[warp].running.trailing_zeros() as usize];
        thread.locate(fault, thread.pc, grid)
    }

    /// Lets a warp run for at most `length` instructions.
    pub(super) fn take_turn(
        &mut self,
        index: usize,
        length: u32,
        grid: &mut Grid,
    ) -> Result<Turn, Fault> {
        let (end, claims) = (
            grid.report.statistics.executed + u64::from(length),
            grid.claims,
        );
        while self.warps[index].running != 0 && grid.report.statistics.executed < end {
            let left = (end - grid.report.statistics.executed) as u32;
            self.run(index, grid.random.u32(1..=LONGEST_RUN).min(left), grid)?;
            let warp = &self.warps[index];
            if grid.claims != claims {
                return Ok(Turn::Claimed);
            } else if warp.running != 0 && warp.running & !warp.yielded == 0 {
                return Ok(Turn::Polled);
            }
        }
        Ok(Turn::Worked)
    }

    /// Runs a warp for a while, and tells whether each lane that can run came back to a state
    /// that it had been in.
    pub(super) fn spins(&mut self, index: usize, grid: &mut Grid) -> Result<bool, Fault> {
        let end = grid.report.statistics.executed + u64::from(LONGEST_SPIN);
        let mut earlier: [Option<Thread>; 32] = Default::default();
        let (mut involved, mut returned) = (0, 0);
        while self.warps[index].running != 0 && grid.report.statistics.executed < end {
            involved |= self.warps[index].running;
            if involved == returned {
                return Ok(true);
            }
            for lane in lanes(self.run(index, LONGEST_SPIN, grid)? & !returned) {
                let thread = &self.threads[32 * index + lane];
                match &earlier[lane] {
                    Some(earlier) => returned |= u32::from(thread.is_as(earlier)) << lane,
                    None => earlier[lane] = Some(thread.clone()),
                }
            }
            self.warps[index].yielded |= returned;
        }
        Ok(false)
    }

    /// Runs one group of lanes for at most `length` instructions, and gives its mask.
    fn run(&mut self, index: usize, length: u32, grid: &mut Grid) -> Result<u32, Fault> {
        let warp = &mut self.warps[index];
        let threads = self
            .threads
            .chunks_mut(32)
            .nth(index)
            .expect("a warp has threads");
        if warp.running & !warp.yielded == 0 {
            warp.yielded = 0;
        }
        let mut group = leading_group(threads, warp.running & !warp.yielded);
        // Nothing obliges lanes to stay together. Seed 0 keeps them so, for counting instructions.
        if grid.launch.seed != 0 && grid.random.u8(..16) == 0 {
            group &= grid.random.u32(..) | 1 << group.trailing_zeros();
        }

        let (first, polls, changes) = (grid.random.u32(..32), grid.polls, grid.changes);
        let (mut executed, mut stopped) = (0, false);
        for lane in lanes(group.rotate_right(first)).map(|lane| (lane + first as usize) % 32) {
            let thread = &mut threads[lane];
            executed = Executor {
                thread,
                shared: &mut self.shared,
                grid,
                group,
            }
            .run(length)?;
            stopped |= thread.status != Status::Running;
        }
        grid.report.statistics.executed += u64::from(executed);

        if grid.changes != changes {
            warp.futile_runs = 0;
        } else if grid.polls != polls {
            warp.futile_runs += 1;
            if warp.futile_runs.is_multiple_of(PATIENCE) {
                warp.yielded |= group;
            }
        }
        if grid.polls != polls {
            warp.polling_runs = (warp.polling_runs + 1) % LONG_PATIENCE;
            if warp.polling_runs == 0 {
                warp.yielded |= group;
            }
        }
        if stopped {
            collective::complete_in_warp(threads, &mut self.shared, grid)?;
            warp.running = lanes_where(threads, |thread| thread.status == Status::Running);
            if warp.running == 0
                && collective::complete_barriers(&mut self.threads, &mut self.shared, grid)?
            {
                for (warp, threads) in self.warps.iter_mut().zip(self.threads.chunks(32)) {
                    warp.running = lanes_where(threads, |thread| thread.status == Status::Running);
                }
            }
            let is_waiting = |thread: &Thread| thread.status == Status::Waiting;
            if self.runnable() == 0 && self.threads.iter().any(is_waiting) {
                return Err(self.deadlock(grid));
            }
        }
        Ok(group)
    }

    fn deadlock(&self, grid: &Grid) -> Fault {
        let mut fault = Fault::new(
            FaultKind::Deadlock,
            "every thread that has not exited is waiting",
        );
        let mut seen = Vec::new();
        for thread in self
            .threads
            .iter()
            .filter(|thread| thread.status == Status::Waiting)
        {
            if !seen.contains(&thread.pc) {
                seen.push(thread.pc);
                fault = thread.locate(fault, thread.pc - 1, grid);
            }
        }
        fault
    }
}

fn leading_group(threads: &[Thread], candidates: u32) -> u32 {
    let (mut group, mut lead) = (0, (Reverse(0), u32::MAX));
    for lane in lanes(candidates) {
        let place = (Reverse(threads[lane].callers.len()), threads[lane].pc);
        if place < lead {
            (group, lead) = (0, place);
        }
        group |= u32::from(place == lead) << lane;
    }
    group
}
