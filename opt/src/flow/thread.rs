//! Jump threading without duplication: an edge skips a block that would only test a phi whose
//! value on that edge is a constant.

use cranelift_entity::EntitySet;
use ompir_ir::{Block, Body, Cfg, Effects, Inst, Module, Op, Value};

use super::edges::{MAX_PREDECESSORS, destination, is_cycle_header, is_local_to, value_on_edge};
use crate::fold;

pub(super) fn run(body: &mut Body, module: &Module, cfg: &Cfg) -> bool {
    // Blocks whose predecessors no longer match `cfg`.
    let mut stale = EntitySet::new();
    let mut lanes_interact = None;
    for &block in cfg.reverse_postorder() {
        let sources = cfg.predecessors(block);
        let Some((branch, test)) = only_tests_phis(body, block) else {
            continue;
        };
        if sources.len() > MAX_PREDECESSORS || stale.contains(block) || is_cycle_header(cfg, block)
        {
            continue;
        }
        for &source in sources {
            let condition = condition_on_edge(body, module, branch, test, source, block);
            let Some(target) =
                condition.and_then(|condition| destination(body, module, branch, condition))
            else {
                continue;
            };
            let Some(jump) = body
                .last_inst(source)
                .filter(|&jump| matches!(body.op(jump), Op::Br | Op::CondBr))
            else {
                continue;
            };
            let is_taken = body.block_operands(jump).contains(&target)
                || !body.block_operands(jump).contains(&block);
            if is_taken
                || cfg.predecessors(target).len() > MAX_PREDECESSORS
                || is_cycle_header(cfg, target)
            {
                continue;
            }
            // Skipping a join can take code out of its loop, and so change when lanes run it.
            if *lanes_interact.get_or_insert_with(|| {
                body.all_insts()
                    .any(|inst| involves_other_lanes(body, module, inst))
            }) {
                return false;
            }
            for phi in body.phi_list(target) {
                if let Some(value) = body.phi_value(phi, block) {
                    let is_test = value.as_inst().is_some_and(|inst| Some(inst) == test);
                    let value = condition
                        .filter(|_| is_test)
                        .unwrap_or_else(|| value_on_edge(body, value, source, block));
                    body.push_entry(phi, value, source);
                }
            }
            body.replace_block_operand(jump, block, target);
            body.forget_predecessor(block, source);
            stale.insert(target);
        }
    }
    !stale.is_empty()
}

fn involves_other_lanes(body: &Body, module: &Module, inst: Inst) -> bool {
    module.may_be_for_gpu()
        && body
            .op(inst)
            .access()
            .is_some_and(|access| !access.is_plain())
        || body.effects(module, inst).contains(Effects::CONVERGENT)
}

/// The branch of `block` and the comparison that it tests, if the block holds nothing else but
/// phis and its values are not needed further on.
fn only_tests_phis(body: &Body, block: Block) -> Option<(Inst, Option<Inst>)> {
    let branch = body
        .last_inst(block)
        .filter(|&last| matches!(body.op(last), Op::CondBr | Op::Switch))?;
    let before = body.previous_inst(branch)?;
    let test = matches!(body.op(before), Op::ICmp(_))
        .then_some(before)
        .filter(|&test| body.operand(branch, 0) == test.into());
    let last_phi = test.map_or(Some(before), |test| body.previous_inst(test))?;
    (body.op(last_phi) == Op::Phi && body.insts(block).all(|inst| is_local_to(body, inst, block)))
        .then_some((branch, test))
}

fn condition_on_edge(
    body: &Body,
    module: &Module,
    branch: Inst,
    test: Option<Inst>,
    source: Block,
    block: Block,
) -> Option<Value> {
    let on_edge = |inst, index| value_on_edge(body, body.operand(inst, index), source, block);
    let Some(test) = test else {
        return on_edge(branch, 0).as_const().map(Value::from);
    };
    let operands = [on_edge(test, 0), on_edge(test, 1)];
    fold::evaluate_values(module, body.op(test), body.ty(test), &operands)
}
