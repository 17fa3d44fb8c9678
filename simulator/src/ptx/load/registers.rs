//! Renumbers a function's registers, so that those which are never live together share a place.
//!
//! PTX names a new register for nearly every value, which is too many for each thread of a full
//! device to have. A register that may be read before it is written is live from the function's
//! start, so it is still found undefined.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::ptx::instruction::{Instruction, Op, Operand, SINK, Slot};
use crate::ptx::module::Function;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Read,
    Written,
}

/// Where one register is mentioned.
#[derive(Clone, Default)]
struct Mentions {
    reads: Vec<usize>,
    /// The writes that no guard can skip, in order.
    overwrites: Vec<usize>,
    /// The first and the last instruction at which it needs a place.
    span: Option<(usize, usize)>,
}

impl Mentions {
    fn include(&mut self, position: usize) {
        let (first, last) = self.span.unwrap_or((position, position));
        self.span = Some((first.min(position), last.max(position)));
    }
}

/// `code` is the function's body, which starts at instruction `start` of the module.
pub(super) fn pack(function: &mut Function, code: &mut [Instruction], start: usize) {
    let mut registers = vec![Mentions::default(); function.registers as usize];
    for (position, instruction) in code.iter_mut().enumerate() {
        let is_guarded = instruction.guard.is_some();
        for_each_register(instruction, |&mut register, role| {
            let mentions = &mut registers[register as usize];
            mentions.include(position);
            match role {
                Role::Read => mentions.reads.push(position),
                Role::Written if is_guarded => {}
                Role::Written => mentions.overwrites.push(position),
            }
        });
    }
    for &mut register in interface(function) {
        registers[register as usize].include(0);
        registers[register as usize].include(code.len() - 1);
    }
    extend_spans(&mut registers, code, start);

    let (places, count) = assign_places(&registers);
    let renumber = |register: &mut u32| *register = places[*register as usize];
    for instruction in code {
        for_each_register(instruction, |register, _| renumber(register));
    }
    interface(function).for_each(renumber);
    function.registers = count;
}

/// Follows each register back from its reads, through straight runs of code, to its writes.
fn extend_spans(registers: &mut [Mentions], code: &[Instruction], start: usize) {
    let mut jumps_to = vec![Vec::new(); code.len()];
    for (position, instruction) in code.iter().enumerate() {
        let targets = match &instruction.op {
            Op::Branch(target) => std::slice::from_ref(target),
            Op::BranchIndexed(targets) => targets,
            _ => &[],
        };
        for &target in targets {
            jumps_to[target as usize - start].push(position);
        }
    }
    let falls_into = |position: usize| {
        let previous = position.checked_sub(1)?;
        let leaves = matches!(
            code[previous].op,
            Op::Branch(_) | Op::BranchIndexed(_) | Op::Return | Op::Exit
        );
        (!leaves || code[previous].guard.is_some()).then_some(previous)
    };
    let heads: Vec<_> = (0..code.len())
        .scan(0, |head, position| {
            if !jumps_to[position].is_empty() || falls_into(position).is_none() {
                *head = position;
            }
            Some(*head)
        })
        .collect();

    let mut last_live_at_head = vec![usize::MAX; code.len()];
    for (register, mentions) in registers.iter_mut().enumerate() {
        // Each entry is a run of code, at whose end the register is live.
        let reads = mentions.reads.iter();
        let mut runs: Vec<_> = reads.map(|&read| heads[read]..read).collect();
        while let Some(run) = runs.pop() {
            let first = mentions.overwrites.partition_point(|&at| at < run.start);
            let is_written = mentions
                .overwrites
                .get(first)
                .is_some_and(|&at| at < run.end);
            if is_written || last_live_at_head[run.start] == register {
                continue;
            }
            last_live_at_head[run.start] = register;
            mentions.include(run.start);
            let jumps = jumps_to[run.start].iter().copied();
            for predecessor in jumps.chain(falls_into(run.start)) {
                mentions.include(predecessor);
                runs.push(heads[predecessor]..predecessor + 1);
            }
        }
    }
}

/// A linear scan. Gives each register's place, and how many places there are.
fn assign_places(registers: &[Mentions]) -> (Vec<u32>, u32) {
    let others = registers.iter().enumerate().skip(SINK as usize + 1);
    let mut spans: Vec<_> = others
        .filter_map(|(register, mentions)| Some((mentions.span?, register)))
        .collect();
    spans.sort_unstable();
    let (mut places, mut count) = (vec![SINK; registers.len()], SINK + 1);
    let mut taken_until = BinaryHeap::new();
    for ((first, last), register) in spans {
        places[register] = match taken_until.peek() {
            Some(&Reverse((until, place))) if until < first => {
                taken_until.pop();
                place
            }
            _ => {
                count += 1;
                count - 1
            }
        };
        taken_until.push(Reverse((last, places[register])));
    }
    (places, count)
}

fn for_each_register(instruction: &mut Instruction, mut visit: impl FnMut(&mut u32, Role)) {
    let operands = instruction.guard.iter_mut().chain(&mut instruction.sources);
    for register in operands.filter_map(register_of) {
        visit(register, Role::Read);
    }
    for register in &mut instruction.destinations {
        visit(register, Role::Written);
    }
    if let Op::Call(call) = &mut instruction.op {
        let callee = register_of(&mut call.callee);
        for register in registers_in(&mut call.arguments).chain(callee) {
            visit(register, Role::Read);
        }
        registers_in(&mut call.results).for_each(|register| visit(register, Role::Written));
    }
}

/// The registers that are parameters or results.
fn interface(function: &mut Function) -> impl Iterator<Item = &mut u32> {
    registers_in(&mut function.parameters).chain(registers_in(&mut function.results))
}

fn registers_in(slots: &mut [Slot]) -> impl Iterator<Item = &mut u32> {
    slots.iter_mut().filter_map(|slot| match slot {
        Slot::Value(operand) => register_of(operand),
        Slot::Memory { .. } => None,
    })
}

fn register_of(operand: &mut Operand) -> Option<&mut u32> {
    match operand {
        Operand::Register(register) | Operand::Not(register) => Some(register),
        Operand::Immediate(_) | Operand::Frame(_) | Operand::Special(_) => None,
    }
}
