//! Loops around the two operations that need one operand for the whole wave.

use ompir_ir::{
    Block, Body, Builder, CastOp, Editor, Inst, IntPredicate, Intrinsic, Module, Op, Signedness,
    Type, Value,
};

pub(super) fn make_operands_uniform(body: &mut Body, module: &Module) {
    let varies = |inst: &Inst| {
        matches!(body.op(*inst), Op::Call(..) | Op::Alloca(..))
            && body
                .operands(*inst)
                .first()
                .is_some_and(|first| first.as_inst().is_some())
    };
    let insts: Vec<Inst> = body.all_insts().filter(varies).collect();
    // Going backwards, each split moves only what lies before the previous one.
    for inst in insts.into_iter().rev() {
        match body.op(inst) {
            Op::Call(..) => call_each_callee(body, module, inst),
            _ => allocate_for_the_greediest(body, module, inst),
        }
    }
}

/// Splits the block before `inst`, and puts an empty one between the halves. Returns all three.
fn open_gap(body: &mut Body, inst: Inst) -> [Block; 3] {
    let before = body.block_of(inst).expect("the instruction is in the body");
    let after = body.split_block_before(inst, None);
    if let Some(branch) = body.terminator(before) {
        body.remove_inst(branch);
    }
    let gap = body.append_new_block(None);
    body.append_branch(before, gap);
    [before, gap, after]
}

/// The 32-bit `value` of the first of `lanes`.
fn first_of(editor: &mut Editor<'_>, lanes: Value, value: Value) -> Value {
    let nonzero = editor.int(Type::I1, 1);
    let lane = editor.intrinsic(Intrinsic::TrailingZeros, &[lanes, nonzero]);
    let lane = editor.cast(CastOp::Trunc, lane, Type::I32);
    editor.intrinsic(Intrinsic::Shuffle, &[lanes, value, lane])
}

/// Each trip makes the call for the lanes that share the first one's callee, and they leave.
fn call_each_callee(body: &mut Body, module: &Module, call: Inst) {
    let [_, header, after] = open_gap(body, call);
    let [calling, latch] = [(); 2].map(|()| body.append_new_block(None));
    let (callee, ty) = (body.operand(call, 0), body.ty(call));

    let mut editor = Editor::at_end(module, body, header);
    let address = editor.cast(CastOp::PtrToInt, callee, Type::I64);
    // An image is far smaller than 4 GiB, so the low word tells its functions apart.
    let low = editor.cast(CastOp::Trunc, address, Type::I32);
    let lanes = editor.intrinsic(Intrinsic::ActiveMask, &[]);
    let chosen = first_of(&mut editor, lanes, low);
    let is_chosen = editor.icmp(IntPredicate::Eq, low, chosen);
    editor.cond_br(is_chosen, calling, latch);
    Editor::at_end(module, body, latch).cond_br(is_chosen, after, header);

    let users: Vec<Inst> = body.users(call).collect();
    let results = if module.is_aggregate(ty) {
        users
    } else {
        vec![call]
    };
    body.unplace(call);
    body.append_inst(call, calling);
    for result in results.into_iter().filter(|_| ty != Type::VOID) {
        if result != call {
            body.unplace(result);
            body.append_inst(result, calling);
        }
        let phi = body.prepend_phi(latch, body.ty(result));
        body.replace_uses(result, phi);
        body.push_entry(phi, result, calling);
        body.push_entry(phi, module.const_undef(body.ty(result)), header);
    }
    body.append_branch(calling, latch);
}

/// There is one stack pointer, so every lane gets as much as the one that wants most.
fn allocate_for_the_greediest(body: &mut Body, module: &Module, alloca: Inst) {
    let count = body.operand(alloca, 0);
    let mut editor = Editor::before(module, body, alloca);
    let count = editor.convert(count, Type::I32, Signedness::Unsigned);
    let [before, header, after] = open_gap(body, alloca);
    let latch = body.append_new_block(None);

    let mut editor = Editor::at_end(module, body, header);
    let (none, everyone) = (editor.zero(Type::I32), editor.int(Type::I64, -1));
    let most = editor.phi(Type::I32, &[(before, none)]);
    let wants_more = editor.icmp(IntPredicate::Ugt, count, most);
    let lanes = editor.intrinsic(Intrinsic::Ballot, &[everyone, wants_more]);
    let nobody = editor.zero(Type::I64);
    let is_enough = editor.icmp(IntPredicate::Eq, lanes, nobody);
    editor.cond_br(is_enough, after, latch);

    let mut editor = Editor::at_end(module, body, latch);
    let more = first_of(&mut editor, lanes, count);
    editor.add_incoming(most, latch, more);
    editor.br(header);
    body.set_operand(alloca, 0, most);
}
