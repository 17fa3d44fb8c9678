//! Dead code elimination. An instruction is dead until something that matters needs it, so
//! cycles of phis go too.

use cranelift_entity::EntitySet;
use ompir_ir::{Body, Func, Inst, Module, Op};

pub(crate) fn run(body: &mut Body, module: &Module, _: Func) {
    let mut live = EntitySet::with_capacity(body.inst_capacity());
    let mut pending: Vec<Inst> = body
        .all_insts()
        .filter(|&inst| !body.effects(module, inst).is_removable())
        .collect();
    for &inst in &pending {
        live.insert(inst);
    }
    while let Some(inst) = pending.pop() {
        pending.extend(
            body.operands(inst)
                .iter()
                .filter_map(|operand| operand.as_inst())
                .filter(|&operand| live.insert(operand)),
        );
    }
    let is_dead =
        |&inst: &Inst| !live.contains(inst) && !matches!(body.op(inst), Op::DebugRecord(..));
    for inst in body.all_insts().filter(is_dead).collect::<Vec<_>>() {
        crate::edit::erase(body, module, inst);
    }
}
