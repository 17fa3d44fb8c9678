//! Full unrolling of innermost loops whose trip count is constant.
//!
//! The count is found by running the latch's test on constants, so any progression will do, and
//! what that folds is not charged to the copies. Unrolling pays most where it makes the indices
//! of a stack slot constant, since the slot can then be promoted.

use hashbrown::HashMap;
use ompir_ir::{Block, Body, Const, Effects, Func, Inst, MetadataOperand, Module, Op, Value};
use smallvec::SmallVec;

use super::repair::{Repair, place_of};
use super::{Nest, Shape, can_copy, copy, only, property};
use crate::address::Address;
use crate::{cost, flow, fold, simplify};

/// The size that a loop may grow to: plainly, if that frees a stack slot, and if the user asks.
const PLAIN_SIZE: u32 = 300;
const SLOT_SIZE: u32 = 2000;
const REQUESTED_SIZE: u32 = 16_000;

/// Each round unrolls one level of a nest.
const MAX_ROUNDS: usize = 4;

pub(crate) fn run(body: &mut Body, module: &Module, func: Func) {
    // Many loops that each grow a little must not make a function of many times the size.
    let mut allowance = REQUESTED_SIZE + 2 * body.all_insts().count() as u32;
    for _ in 0..MAX_ROUNDS {
        let Some(nest) = Nest::new(body, module) else {
            return;
        };
        let mut repair = Repair::default();
        let mut is_changed = false;
        for id in nest.loops.iter().filter(|&id| nest.loops.is_innermost(id)) {
            if let Some(shape) = nest.shape(body, id)
                && let Some((trips, size)) =
                    trip_count(body, module, &nest, shape).filter(|&(_, size)| size <= allowance)
            {
                allowance -= size;
                is_changed |= unroll(body, module, &nest, shape, trips, &mut repair).is_some();
            }
        }
        if !is_changed {
            return;
        }
        repair.finish(body, module);
        flow::tidy(body, module, func);
        simplify::run(body, module, func);
        flow::tidy(body, module, func);
    }
}

fn size_limit(body: &Body, module: &Module, nest: &Nest, shape: Shape) -> Option<u32> {
    let has = |name| property(body, module, shape, name);
    let count = has("llvm.loop.unroll.count").and_then(|arguments| match arguments.first()?.1 {
        MetadataOperand::Const(count) => module.as_unsigned(count),
        _ => None,
    });
    if has("llvm.loop.unroll.disable").is_some() || count == Some(1) {
        return None;
    }
    let indexes_slot = |inst| {
        matches!(body.op(inst), Op::Gep(_))
            && body.operands(inst)[1..]
                .iter()
                .any(|&index| !nest.is_invariant(body, shape.id, index))
            && {
                let slot = Address::of(body, module, inst.into()).slot(body);
                slot.and_then(|slot| crate::address::slot_size(body, module, slot))
                    .is_some_and(|bytes| bytes <= 512)
            }
    };
    Some(match () {
        () if has("llvm.loop.unroll.full")
            .or(has("llvm.loop.unroll.enable"))
            .is_some()
            || count.is_some() =>
        {
            REQUESTED_SIZE
        }
        () if nest.insts(body, shape.id).any(indexes_slot) => SLOT_SIZE,
        () => PLAIN_SIZE,
    })
}

/// How often the latch runs at most, and the size of that many copies, if that is acceptable.
fn trip_count(body: &Body, module: &Module, nest: &Nest, shape: Shape) -> Option<(u32, u32)> {
    let (branch, exit) = nest.latch_exit(body, shape)?;
    let mut values: HashMap<Inst, Const> = body
        .phis(shape.header)
        .filter_map(|phi| Some((phi, body.phi_value(phi, shape.preheader)?.as_const()?)))
        .collect();
    let value_of = |values: &HashMap<Inst, Const>, value: Value| {
        value
            .as_const()
            .or_else(|| values.get(&value.as_inst()?).copied())
    };
    let mut limit = None;
    let mut size = 0;
    for trips in 1.. {
        for inst in nest
            .insts(body, shape.id)
            .filter(|&inst| body.op(inst) != Op::Phi && inst != branch)
        {
            let operands = body
                .operands(inst)
                .iter()
                .map(|&operand| value_of(&values, operand))
                .collect::<Option<SmallVec<[Const; 4]>>>();
            match operands.and_then(|operands| {
                fold::evaluate(module, body.op(inst), body.ty(inst), &operands)
            }) {
                Some(constant) => _ = values.insert(inst, constant),
                None => {
                    values.remove(&inst);
                    let is_offset = matches!(body.op(inst), Op::Gep(_))
                        && body.operands(inst)[1..]
                            .iter()
                            .all(|&index| value_of(&values, index).is_some());
                    size += if is_offset {
                        0
                    } else {
                        cost::of(body, module, inst)
                    };
                }
            }
        }
        let is_last = flow::destination(
            body,
            module,
            branch,
            value_of(&values, body.operand(branch, 0))?.into(),
        )? == exit;
        let limit = *limit.get_or_insert_with(|| {
            is_unrollable(body, module, nest, shape)
                .then(|| size_limit(body, module, nest, shape))
                .flatten()
                .unwrap_or(0)
        });
        let copied = trips * nest.insts(body, shape.id).count() as u32;
        if limit == 0 || trips > 1 && (size > limit || copied > 4 * limit) {
            return None;
        }
        if is_last {
            return Some((trips, size));
        }
        let next: SmallVec<[_; 4]> = body
            .phis(shape.header)
            .map(|phi| {
                (
                    phi,
                    body.phi_value(phi, shape.latch)
                        .and_then(|value| value_of(&values, value)),
                )
            })
            .collect();
        for (phi, value) in next {
            match value {
                Some(constant) => values.insert(phi, constant),
                None => values.remove(&phi),
            };
        }
    }
    None
}

/// Lanes that leave early would meet the others at another point than before, so a loop with a
/// convergent operation must have just the one exit.
fn is_unrollable(body: &Body, module: &Module, nest: &Nest, shape: Shape) -> bool {
    let has_one_exit = only(nest.loops.exit_edges(&nest.cfg, shape.id)).is_some();
    let is_allowed = |inst| {
        can_copy(body, module, inst)
            && (has_one_exit || !body.effects(module, inst).contains(Effects::CONVERGENT))
    };
    let is_ordered =
        |&block: &Block| block == shape.header || !flow::is_cycle_header(&nest.cfg, block);
    nest.loops.blocks(shape.id).iter().all(is_ordered) && nest.insts(body, shape.id).all(is_allowed)
}

/// Puts `trips` copies of the loop in its place, and leaves the original unreachable.
fn unroll(
    body: &mut Body,
    module: &Module,
    nest: &Nest,
    shape: Shape,
    trips: u32,
    repair: &mut Repair,
) -> Option<()> {
    let blocks = nest.loops.blocks(shape.id);
    let is_inside = |block| nest.loops.contains(shape.id, block);
    let (branch, exit) = nest.latch_exit(body, shape)?;
    // What is needed after the loop is stored where it is computed, and the copies store it too.
    for inst in nest.insts(body, shape.id).collect::<Vec<_>>() {
        if body
            .uses(inst)
            .any(|found| place_of(body, found).is_some_and(|block| !is_inside(block)))
        {
            let variable = repair.variable(body, inst);
            Repair::redirect(body, inst, variable, is_inside);
            Repair::set(
                body,
                variable,
                inst.into(),
                body.last_inst(body.block_of(inst)?)?,
            );
        }
    }
    let exit_entries: Vec<(Block, Inst, Value)> = nest
        .loops
        .exit_edges(&nest.cfg, shape.id)
        .flat_map(|(from, to)| {
            let body = &*body;
            body.phis(to)
                .filter_map(move |phi| Some((from, phi, body.phi_value(phi, from)?)))
        })
        .collect();
    let phis = body.phi_list(shape.header);
    let mut values = HashMap::<Value, Value>::new();
    let mut copies = HashMap::<Block, Block>::new();
    let (mut jump, mut source) = (body.last_inst(shape.preheader)?, shape.preheader);
    for trip in 1..=trips {
        let map =
            |values: &HashMap<Value, Value>, value| values.get(&value).copied().unwrap_or(value);
        let entering: SmallVec<[Value; 8]> = phis
            .iter()
            .filter_map(|&phi| body.phi_value(phi, source))
            .map(|value| map(&values, value))
            .collect();
        values.extend(phis.iter().map(|&phi| phi.into()).zip(entering));
        for &block in blocks {
            let new = body.create_block(body.block_name(block));
            body.insert_block_before(new, shape.header);
            copies.insert(block, new);
        }
        flow::make_jump(body, module, jump, copies[&shape.header]);
        for &block in blocks {
            let mut cursor = if block == shape.header {
                body.first_non_phi(block)
            } else {
                body.first_inst(block)
            };
            while let Some(inst) = cursor {
                cursor = body.next_inst(inst);
                let new = copy(body, module, inst);
                body.map_operands(new, |operand| map(&values, operand));
                body.block_operands_mut(new)
                    .iter_mut()
                    .for_each(|target| *target = copies.get(target).copied().unwrap_or(*target));
                body.append_inst(new, copies[&block]);
                values.insert(inst.into(), new.into());
            }
        }
        for &(from, phi, value) in exit_entries
            .iter()
            .filter(|entry| entry.0 != shape.latch || trip == trips)
        {
            body.push_entry(phi, map(&values, value), copies[&from]);
        }
        (jump, source) = (values[&Value::from(branch)].as_inst()?, shape.latch);
        body.details_mut(jump).metadata = ompir_ir::Attachments::EMPTY;
    }
    flow::make_jump(body, module, jump, exit);
    Some(())
}
