//! Removal of loops that end and have no effect.

use ompir_ir::{AttributeFlag, Body, Flags, Func, Inst, Module, Op};

use super::{Nest, Shape, only, property};
use crate::edit;

pub(crate) fn run(body: &mut Body, module: &Module, func: Func) {
    let Some(nest) = Nest::new(body, module) else {
        return;
    };
    let mut is_changed = false;
    for id in nest
        .loops()
        .iter()
        .filter(|&id| nest.loops().is_innermost(id))
    {
        let Some((shape, (from, exit))) = nest
            .shape(body, id)
            .zip(only(nest.loops().exit_edges(&nest.cfg, id)))
        else {
            continue;
        };
        let is_idle = |inst: Inst| {
            let is_unseen = |user: Inst| {
                body.block_of(user)
                    .is_some_and(|block| nest.loops().contains(id, block))
                    || edit::is_debug_record(body, user)
            };
            (matches!(body.op(inst), Op::Br | Op::CondBr | Op::Switch)
                || body.effects(module, inst).is_removable())
                && body.users(inst).all(is_unseen)
        };
        let must_end = module.function_has(func, AttributeFlag::MustProgress)
            || property(body, module, shape, "llvm.loop.mustprogress").is_some();
        if nest.loops().is_reducible()
            && (must_end || counts(body, module, &nest, shape))
            && nest.insts(body, id).all(is_idle)
        {
            is_changed = true;
            if let Some(jump) = body.last_inst(shape.preheader) {
                let is_record = |&inst: &Inst| edit::is_debug_record(body, inst);
                for record in nest.insts(body, id).filter(is_record).collect::<Vec<_>>() {
                    edit::displace_record(body, module, record, jump);
                }
                body.replace_block_operand(jump, shape.header, exit);
            }
            for phi in body.phi_list(exit) {
                body.phi_value(phi, from)
                    .into_iter()
                    .for_each(|value| body.push_entry(phi, value, shape.preheader));
            }
        }
    }
    if is_changed {
        crate::flow::prune(body, module);
    }
}

/// Whether the latch tests a counter, which cannot go on for ever without overflowing.
fn counts(body: &Body, module: &Module, nest: &Nest, shape: Shape) -> bool {
    let Some((test, Op::ICmp(_))) = nest
        .latch_exit(body, shape)
        .and_then(|(branch, _)| body.definition(body.operand(branch, 0)))
    else {
        return false;
    };
    body.phis(shape.header)
        .filter_map(|phi| nest.counter(body, shape, phi))
        .any(|counter| {
            let moves = module.as_signed(counter.step).is_some_and(|step| step != 0);
            moves
                && body.flags(counter.next).intersects(Flags::NSW | Flags::NUW)
                && body.operands(test).contains(&counter.next.into())
        })
}
