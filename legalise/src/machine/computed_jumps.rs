//! Turns computed jumps into switches, by giving each label a number for its address.

use hashbrown::{HashMap, HashSet};
use ompir_ir::{
    Block, Body, CastOp, ConstKind, Error, ErrorKind, Func, Inst, Module, Op, PrintOnlyOp, Type,
};

use crate::cursor::Cursor;

/// The numbers of one function's labels, from 1.
type Labels = HashMap<Block, i128>;

/// Removes `blockaddress` and `indirectbr`, which passes do not know, from a verified module whose
/// code no other module jumps into.
///
/// # Errors
///
/// If the module has them, and also something else that can only be printed.
pub fn lower_computed_jumps(module: &mut Module) -> Result<(), Error> {
    if module.check_transformable().is_ok() {
        return Ok(());
    }
    let (mut labels, mut numbers) = (HashMap::<Func, Labels>::new(), HashMap::new());
    for constant in module.constants() {
        if let &ConstKind::BlockAddress(func, block) = module.const_kind(constant) {
            let number =
                module.const_int(Type::I64, number_of(labels.entry(func).or_default(), block));
            let ty = module.const_type(constant);
            numbers.insert(
                constant,
                module.const_expr(Op::Cast(CastOp::IntToPtr), ty, &[number]),
            );
        }
    }
    let mut is_changed = !numbers.is_empty();
    module.replace_constants(&numbers);
    for func in module.defined_functions() {
        module.edit_body(func, |body, module| {
            for jump in
                body.insts_where(|inst| body.op(inst) == Op::PrintOnly(PrintOnlyOp::IndirectBr))
            {
                to_switch(body, module, jump, labels.entry(func).or_default());
                is_changed = true;
            }
        });
    }
    if !is_changed {
        return Ok(());
    }
    module.clear_print_only();
    // The mark held only its first reason. The verifier finds any other.
    module.verify().map_err(|error| {
        let message = "`callbr`, an `ifunc`, an operand bundle or Windows' exception handling is not supported";
        Error::new(ErrorKind::Unsupported, message).at(error.origin())
    })
}

fn number_of(labels: &mut Labels, block: Block) -> i128 {
    let next = labels.len() as i128 + 1;
    *labels.entry(block).or_insert(next)
}

fn to_switch(body: &mut Body, module: &Module, jump: Inst, labels: &mut Labels) {
    let (mut targets, mut seen) = (body.block_operands(jump).to_vec(), HashSet::new());
    targets.retain(|&target| seen.insert(target));
    // Any other address is undefined, so the first target serves as the default.
    let Some((_, others)) = targets.split_first() else {
        return body.rewrite(jump, Op::Unreachable, &[], &[]);
    };
    let address = body.operand(jump, 0);
    let c = Cursor::before(body, module, jump);
    let mut operands = vec![c.cast(CastOp::PtrToInt, address, Type::I64)];
    operands.extend(
        others
            .iter()
            .map(|&target| c.constant(Type::I64, number_of(labels, target) as u64)),
    );
    body.rewrite(jump, Op::Switch, &operands, &targets);
}
