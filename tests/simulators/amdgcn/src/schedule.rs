//! Runs the waves of a block, in the turns that the scheduler gives them.

use ompir_simulator::{Fault, Schedulable, Turn};

use crate::dispatch::Dispatch;
use crate::execute::Machine;
use crate::instruction::{Control, Op, Transfer};
use crate::storage::Lds;
use crate::wave::{Status, Wave};

/// The polls that a wave makes in vain before it gives way.
const PATIENCE: u32 = 4;

/// The longest loop that is recognised as spinning.
const LONGEST_SPIN: u32 = 1 << 12;

pub(crate) struct Block {
    id: [u32; 3],
    waves: Vec<Wave>,
    lds: Lds,
    /// For each wave, its polls since it last changed memory or gave way.
    futile_polls: Vec<u32>,
}

impl Block {
    pub(crate) fn new(id: [u32; 3], waves: Vec<Wave>, lds: Lds) -> Self {
        Self {
            id,
            futile_polls: vec![0; waves.len()],
            waves,
            lds,
        }
    }

    fn running(&self) -> u32 {
        let running = self.waves.iter().filter(|w| w.status == Status::Running);
        running.fold(0, |mask, wave| mask | 1 << wave.number)
    }

    /// Runs one instruction, and tells whether the wave can go straight on.
    #[inline]
    fn step(&mut self, machine: &mut Machine, number: usize) -> Result<bool, Fault> {
        if let Err(fault) = machine.step(&mut self.waves[number], &mut self.lds) {
            // A race is the likelier cause.
            let fault = self.lds.first_race().err().unwrap_or(fault);
            return Err(fault.at(format_args!("wave {number} of block {:?}", self.id)));
        }
        if self.waves[number].status == Status::Running {
            return Ok(true);
        }
        self.settle().map(|()| false)
    }

    /// Opens the barrier if no wave can run, and reports races if none is left.
    fn settle(&mut self) -> Result<(), Fault> {
        if self.running() != 0 {
            return Ok(());
        }
        self.lds.barrier();
        for wave in &mut self.waves {
            if wave.status == Status::AtBarrier {
                wave.status = Status::Running;
            }
        }
        if self.running() != 0 {
            return Ok(());
        }
        self.lds
            .first_race()
            .map_err(|fault| fault.at(format_args!("block {:?}", self.id)))
    }
}

/// A launch in progress.
pub(crate) struct Grid<'a> {
    pub dispatch: Dispatch<'a>,
    pub machine: Machine<'a>,
}

impl Schedulable for Grid<'_> {
    type Block = Block;

    fn start(&mut self, index: u64, _: Option<Block>) -> Result<Block, Fault> {
        self.dispatch.block(index)
    }

    fn runnable(block: &Block) -> u32 {
        block.running()
    }

    fn run(&mut self, block: &mut Block, number: usize, length: u32) -> Result<Turn, Fault> {
        let code = self.machine.code;
        for _ in 0..length {
            let (next, changes) = (block.waves[number].next, self.machine.changes);
            if !block.step(&mut self.machine, number)? {
                break;
            }
            let (op, polls) = (&code.instructions[next].op, &mut block.futile_polls[number]);
            if self.machine.changes != changes {
                *polls = 0;
                if is_atomic(op) {
                    return Ok(Turn::Claimed);
                }
            } else if is_poll(op) {
                *polls = (*polls + 1) % PATIENCE;
                if *polls == 0 {
                    return Ok(Turn::Polled);
                }
            }
        }
        Ok(Turn::Worked)
    }

    fn spins(&mut self, block: &mut Block, number: usize) -> Result<bool, Fault> {
        let wave = &block.waves[number];
        let (next, registers) = (wave.next, wave.registers.clone());
        for _ in 0..LONGEST_SPIN {
            if !block.step(&mut self.machine, number)? {
                break;
            }
            let wave = &block.waves[number];
            if wave.next == next && wave.registers == registers {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn locate(&self, mut fault: Fault, block: &Block, number: usize) -> Fault {
        let code = self.machine.code;
        if let Some(instruction) = code.instructions.get(block.waves[number].next) {
            fault = fault.at(code.locate(instruction));
        }
        fault.at(format_args!("wave {number} of block {:?}", block.id))
    }

    fn executed(&self) -> u64 {
        self.machine.statistics.executed
    }

    fn changes(&self) -> u64 {
        self.machine.changes
    }
}

fn is_atomic(op: &Op) -> bool {
    matches!(op, Op::Memory(access) if matches!(access.transfers[0].1, Transfer::Atomic { .. }))
}

fn is_poll(op: &Op) -> bool {
    match op {
        Op::Memory(access) => match access.transfers[0].1 {
            Transfer::Load { .. } => access.coherent,
            Transfer::Store { .. } => false,
            Transfer::Atomic { .. } => true,
        },
        _ => matches!(op, Op::Control(Control::Sleep)),
    }
}
