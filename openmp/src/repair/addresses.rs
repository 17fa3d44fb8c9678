//! Giving a variable, within one function, an address that is only known at run time.

use hashbrown::HashMap;
use ompir_ir::{Builder, CastOp, Const, ConstKind, Editor, Global, Inst, Module, Op, Type, Value};

/// The variable whose generic address `constant` is, or is an offset or a conversion of.
pub(super) fn generic_base(module: &Module, constant: Const) -> Option<Global> {
    let is_generic = module.const_type(constant) == Type::PTR;
    match module.const_kind(constant) {
        ConstKind::Symbol(symbol) => symbol.as_global().filter(|_| is_generic),
        ConstKind::Expr(Op::Cast(CastOp::AddrSpaceCast), _, operands) if is_generic => {
            module.as_symbol(operands[0])?.as_global()
        }
        ConstKind::Expr(Op::Gep(_) | Op::Cast(CastOp::PtrToInt), _, operands) => {
            generic_base(module, operands[0])
        }
        _ => None,
    }
}

/// Has `insts` use `addresses` in place of the variables' own. What that takes is made at `b`.
pub(super) fn rebase(b: &mut Editor<'_>, insts: &[Inst], addresses: &HashMap<Global, Value>) {
    for &inst in insts {
        for (index, operand) in b.body.operand_list(inst).into_iter().enumerate() {
            if let Some(constant) = operand.as_const()
                && let Some(&base) =
                    generic_base(b.module, constant).and_then(|global| addresses.get(&global))
            {
                let address = compute(b, constant, base);
                b.body.set_operand(inst, index, address);
            }
        }
    }
}

/// What `constant` does to its [`generic_base`], done to `base`.
fn compute(b: &mut Editor<'_>, constant: Const, base: Value) -> Value {
    let module = b.module;
    match module.const_kind(constant) {
        ConstKind::Expr(op @ (Op::Gep(_) | Op::Cast(CastOp::PtrToInt)), _, operands) => {
            let mut values: Vec<Value> = operands.iter().map(|&operand| operand.into()).collect();
            values[0] = compute(b, operands[0], base);
            b.emit(*op, module.const_type(constant), &values, &[])
                .into()
        }
        _ => base,
    }
}
