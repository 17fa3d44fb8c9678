//! Makes each `x86_fp80` value the `i80` of its encoding, and each operation on it a call.
//!
//! C passes these on the stack and returns them in the x87's registers, so calls stay refused.

use ompir_ir::{
    BinaryOp, Body, Builder, CastOp, ConstKind, Editor, Error, Flags, FloatType, Inst,
    IntPredicate, Intrinsic, Module, Op, PassBuilder, Signedness, Type, Value, parallel,
};

use crate::refuse;
use crate::support::{call, x87};

const REAL: Type = Type::float(FloatType::F80);
const BITS: Type = Type::int(80);
const SIGN: i128 = 1 << 79;

pub(crate) fn lower(module: &mut Module) -> Result<(), Error> {
    let edit = |body: &mut Body, module: &Module, func| {
        let is_affected = |&inst: &Inst| body.types_of(module, inst).any(|ty| ty == REAL);
        let affected: Vec<Inst> = body
            .params()
            .chain(body.all_insts())
            .filter(is_affected)
            .collect();
        if let Some(&inst) = affected
            .iter()
            .find(|&&inst| !is_covered(body, module, inst))
        {
            return Err(refuse::at(
                module,
                func,
                body,
                inst,
                "this use of `long double`",
            ));
        }
        if !affected.is_empty() {
            convert(body, module, &affected);
        }
        Ok(())
    };
    parallel::edit_all_bodies(module, edit)
        .into_iter()
        .collect()
}

/// Whether [`lower`] can do `inst`, which takes or gives a `long double`.
fn is_covered(body: &Body, module: &Module, inst: Inst) -> bool {
    let is_expression = |&operand| {
        body.value_type(module, operand) == REAL
            && matches!(module.kind_if_const(operand), Some(ConstKind::Expr(..)))
    };
    let mut others = body.types_of(module, inst).filter(|&ty| ty != REAL);
    let is_known = match body.op(inst) {
        Op::Cast(CastOp::Bitcast) => others.all(|ty| ty == BITS),
        Op::Cast(_) => others
            .all(|ty| matches!(ty, Type::F32 | Type::F64) || matches!(ty.as_int(), Some(..=64))),
        Op::Binary(op) => op != BinaryOp::FRem,
        Op::Intrinsic(intrinsic, _) => matches!(
            intrinsic,
            Intrinsic::FAbs | Intrinsic::CopySign | Intrinsic::FMulAdd
        ),
        Op::Load(_)
        | Op::Store(_)
        | Op::Phi
        | Op::Select
        | Op::Freeze
        | Op::FNeg
        | Op::FCmp(_)
        | Op::DebugRecord(..) => true,
        _ => false,
    };
    is_known && !body.operands(inst).iter().any(is_expression)
}

fn convert(body: &mut Body, module: &Module, affected: &[Inst]) {
    body.map_constants(|constant| match module.const_kind(constant) {
        _ if module.const_type(constant) != REAL => constant,
        &ConstKind::Float(bits) => module.const_int(BITS, bits.cast_signed()),
        _ => module.const_undef(BITS),
    });
    for &inst in affected {
        if body.ty(inst) == REAL {
            body.set_type(inst, BITS);
        }
    }
    for &inst in affected {
        let (op, ty, operands) = (body.op(inst), body.ty(inst), body.operand_list(inst));
        if let Op::Phi | Op::Select = op {
            body.set_flags(inst, Flags::empty());
            continue;
        }
        let mut b = Editor::before(module, body, inst);
        if let Some(result) = write(&mut b, op, ty, &operands) {
            b.replace(inst, result);
        }
    }
}

/// What replaces an operation, unless it only moves bits.
fn write(b: &mut Editor<'_>, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
    let (sign, rest) = (b.int(BITS, SIGN), b.int(BITS, SIGN - 1));
    let first = *operands.first()?;
    Some(match op {
        Op::Binary(BinaryOp::FAdd) => call(b, x87::add as _, ty, operands),
        Op::Binary(BinaryOp::FSub) => call(b, x87::subtract as _, ty, operands),
        Op::Binary(BinaryOp::FMul) => call(b, x87::multiply as _, ty, operands),
        Op::Binary(BinaryOp::FDiv) => call(b, x87::divide as _, ty, operands),
        Op::Intrinsic(Intrinsic::FMulAdd, _) => {
            let product = call(b, x87::multiply as _, ty, &operands[..2]);
            call(b, x87::add as _, ty, &[product, operands[2]])
        }
        Op::FNeg => b.xor(first, sign),
        Op::Intrinsic(Intrinsic::FAbs, _) => b.and(first, rest),
        Op::Intrinsic(Intrinsic::CopySign, _) => {
            let (magnitude, sign) = (b.and(first, rest), b.and(operands[1], sign));
            b.or(magnitude, sign)
        }
        Op::FCmp(predicate) => {
            let outcome = call(b, x87::compare as _, Type::I32, operands);
            let accepted = b.and(outcome, predicate as i32);
            b.icmp(IntPredicate::Ne, accepted, 0)
        }
        Op::Cast(CastOp::FpExt) => {
            let double = b.convert(first, Type::F64, Signedness::Signed);
            call(b, x87::from_double as _, ty, &[double])
        }
        Op::Cast(CastOp::FpTrunc) if ty == Type::F32 => call(b, x87::to_float as _, ty, operands),
        Op::Cast(CastOp::FpTrunc) => call(b, x87::to_double as _, ty, operands),
        Op::Cast(CastOp::SiToFp) => {
            let wide = b.resize(first, Type::I64, Signedness::Signed);
            call(b, x87::from_signed as _, ty, &[wide])
        }
        Op::Cast(CastOp::UiToFp) => {
            let wide = b.resize(first, Type::I64, Signedness::Unsigned);
            call(b, x87::from_unsigned as _, ty, &[wide])
        }
        Op::Cast(CastOp::FpToSi | CastOp::FpToUi) => {
            let wide = call(b, x87::to_integer as _, Type::I64, operands);
            b.resize(wide, ty, Signedness::Unsigned)
        }
        Op::Cast(CastOp::Bitcast) => first,
        _ => return None,
    })
}
