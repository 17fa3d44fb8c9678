//! Expands calls to `llvm.*` functions that front ends emit and the table of intrinsics lacks.
//!
//! Nothing has checked their signatures. A call that does not fit stays, and the back end refuses it.

use ompir_ir::{
    Attribute, Body, CallSite, CastOp, ConstKind, FloatPredicate, Inst, Intrinsic, Module, Op,
    Type, TypeKind, Value,
};

use super::float;
use crate::cursor::Cursor;

#[derive(Clone, Copy)]
enum Meaning {
    /// It tells an optimiser something.
    Hint,
    /// It gives back its first argument.
    Identity,
    IsConstant,
    ObjectSize,
    /// An intrinsic, on as many of the arguments as that takes.
    Like(Intrinsic),
    /// Rounds with this intrinsic, and converts to an integer.
    ToInteger(Intrinsic),
    /// This intrinsic, with a negative zero less than a positive one.
    OrderedZeros(Intrinsic),
    Frexp,
    Modf,
}

/// What follows a name here is a dot and the types that it is overloaded on.
const MEANINGS: &[(&str, Meaning)] = &[
    ("experimental.noalias.scope.decl", Meaning::Hint),
    ("dbg", Meaning::Hint),
    ("donothing", Meaning::Hint),
    ("sideeffect", Meaning::Hint),
    ("prefetch", Meaning::Hint),
    ("invariant", Meaning::Hint),
    ("var.annotation", Meaning::Hint),
    ("fake.use", Meaning::Hint),
    ("launder.invariant.group", Meaning::Identity),
    ("strip.invariant.group", Meaning::Identity),
    ("expect.with.probability", Meaning::Identity),
    ("ptr.annotation", Meaning::Identity),
    ("annotation", Meaning::Identity),
    ("arithmetic.fence", Meaning::Identity),
    ("is.constant", Meaning::IsConstant),
    ("objectsize", Meaning::ObjectSize),
    ("debugtrap", Meaning::Like(Intrinsic::Trap)),
    ("ubsantrap", Meaning::Like(Intrinsic::Trap)),
    ("memcpy.inline", Meaning::Like(Intrinsic::MemCpy)),
    ("memset.inline", Meaning::Like(Intrinsic::MemSet)),
    ("lround", Meaning::ToInteger(Intrinsic::Round)),
    ("llround", Meaning::ToInteger(Intrinsic::Round)),
    ("lrint", Meaning::ToInteger(Intrinsic::RoundEven)),
    ("llrint", Meaning::ToInteger(Intrinsic::RoundEven)),
    ("minimumnum", Meaning::OrderedZeros(Intrinsic::MinNum)),
    ("maximumnum", Meaning::OrderedZeros(Intrinsic::MaxNum)),
    ("frexp", Meaning::Frexp),
    ("modf", Meaning::Modf),
];

pub(crate) fn expand_all(body: &mut Body, module: &Module) {
    for inst in body.all_insts().collect::<Vec<_>>() {
        if let Op::Call(_, site) = body.op(inst) {
            expand(body, module, inst, site);
        }
    }
}

pub(crate) fn expand(body: &mut Body, module: &Module, call: Inst, site: CallSite) {
    let Some(name) = module
        .direct_callee(body, call)
        .and_then(|callee| module.symbol_name(callee).strip_prefix("llvm."))
    else {
        return;
    };
    let is_called = |stem| {
        name.strip_prefix(stem)
            .is_some_and(|rest: &str| rest.is_empty() || rest.starts_with('.'))
    };
    let Some(&(_, meaning)) = MEANINGS.iter().find(|entry| is_called(entry.0)) else {
        return;
    };
    let (operands, ty) = (body.operand_list(call), body.ty(call));
    if let Some(result) = write(
        &Cursor::before(body, module, call),
        meaning,
        site,
        ty,
        &operands[1..],
    ) {
        body.replace_inst(call, result);
    }
}

fn write(
    c: &Cursor<'_>,
    meaning: Meaning,
    mut site: CallSite,
    ty: Type,
    arguments: &[Value],
) -> Option<Value> {
    let module = c.module;
    let types: Vec<Type> = c.types(arguments).collect();
    let is_real = |ty: Type| ty.as_float().is_some_and(|format| format.bits() <= 64);
    // The second member of the result, if that is a pair that starts with a `first`.
    let paired_with = |first| {
        module
            .member_type(ty, 1)
            .filter(|&second| is_real(first) && ty == module.struct_type([first, second]))
    };
    Some(match (meaning, &types[..]) {
        (
            Meaning::ToInteger(_) | Meaning::OrderedZeros(_) | Meaning::Frexp | Meaning::Modf,
            &[first, ..],
        ) if module.as_vector(first).is_some() => lane_by_lane(c, meaning, site, ty, arguments)?,
        (Meaning::Hint, _) => c.poison(ty),
        (Meaning::Identity, &[first, ..]) if first == ty => arguments[0],
        (Meaning::IsConstant, [_]) if ty == Type::I1 => {
            let kind = module.kind_if_const(arguments[0]);
            module
                .const_bool(matches!(
                    kind,
                    Some(ConstKind::Int(_) | ConstKind::Float(_) | ConstKind::Zero)
                ))
                .into()
        }
        (Meaning::IsConstant, _) => module.const_zero(ty).into(),
        // The size is unknown: as small or as large as can be, whichever the caller finds safe.
        (Meaning::ObjectSize, [_, _, ..]) if ty.is_int() => {
            c.constant(ty, -i32::from(module.is_zero(arguments[1])))
        }
        (Meaning::Like(intrinsic), _) => {
            let count = intrinsic.slots().1.len();
            site.attributes = module.retain_attributes(site.attributes, |_, attribute| {
                count > 0 && matches!(attribute, Attribute::Align(_))
            });
            intrinsic
                .accepts(module, ty, types.get(..count)?)
                .then(|| c.emit(Op::Intrinsic(intrinsic, site), ty, &arguments[..count]))?
        }
        (Meaning::ToInteger(rounding), &[from]) if is_real(from) && ty.is_int() => {
            c.cast(CastOp::FpToSi, c.intrinsic(rounding, arguments), ty)
        }
        (Meaning::OrderedZeros(choice), _) if is_real(ty) && types == [ty; 2] => {
            float::with_ordered_zeros(c, choice, arguments)
        }
        (Meaning::Frexp, &[from]) => {
            let exponent_type = paired_with(from).filter(|second| second.is_int())?;
            let (fraction, exponent) = frexp(c, c.cast(CastOp::FpExt, arguments[0], Type::F64));
            c.composite(
                ty,
                [
                    c.cast(CastOp::FpTrunc, fraction, from),
                    c.signed(exponent, exponent_type),
                ],
            )
        }
        (Meaning::Modf, &[from]) if paired_with(from) == Some(from) => {
            let (value, whole) = (arguments[0], c.intrinsic(Intrinsic::Trunc, arguments));
            let fraction = c.select(
                c.fcmp(FloatPredicate::Oeq, value, whole),
                0.0,
                c.fsub(value, whole),
            );
            c.composite(
                ty,
                [c.intrinsic(Intrinsic::CopySign, &[fraction, value]), whole],
            )
        }
        _ => return None,
    })
}

/// Like [`write`], for vectors. The result is one vector, or a struct of them.
fn lane_by_lane(
    c: &Cursor<'_>,
    meaning: Meaning,
    site: CallSite,
    ty: Type,
    arguments: &[Value],
) -> Option<Value> {
    let module = c.module;
    let vectors = match module.type_kind(ty) {
        TypeKind::Struct(parts) => parts.fields.to_vec(),
        _ => vec![ty],
    };
    let len_of = |ty| module.as_vector(ty).map(|(_, len)| len as usize);
    let len = len_of(c.ty(arguments[0]))?;
    let mut types = c.types(arguments).chain(vectors.iter().copied());
    if !types.all(|ty| len_of(ty) == Some(len)) {
        return None;
    }
    let lane_type = match len_of(ty) {
        Some(_) => module.scalar_type(ty),
        None => module.struct_type(vectors.iter().map(|&vector| module.scalar_type(vector))),
    };
    let arguments: Vec<Vec<Value>> = arguments
        .iter()
        .map(|&argument| c.members(argument))
        .collect();
    let lane = |index: usize| {
        let arguments: Vec<Value> = arguments.iter().map(|lanes| lanes[index]).collect();
        write(c, meaning, site, lane_type, &arguments)
    };
    let lanes: Vec<Value> = (0..len).map(lane).collect::<Option<_>>()?;
    if len_of(ty).is_some() {
        return Some(c.composite(ty, lanes));
    }
    let lanes: Vec<Vec<Value>> = lanes.into_iter().map(|lane| c.members(lane)).collect();
    let field =
        |(index, vector): (usize, Type)| c.composite(vector, lanes.iter().map(|lane| lane[index]));
    Some(c.composite(ty, vectors.into_iter().enumerate().map(field)))
}

/// The fraction, from a half up to one, and the `i32` exponent of a `double`.
fn frexp(c: &Cursor<'_>, value: Value) -> (Value, Value) {
    let magnitude = c.intrinsic(Intrinsic::FAbs, &[value]);
    let is_tiny = c.fcmp(FloatPredicate::Olt, magnitude, f64::MIN_POSITIVE);
    let bits = c.to_bits(c.select(is_tiny, c.fmul(value, (1_u64 << 54) as f64), value));
    let bias = c.select(is_tiny, 1022 + 54, c.constant(Type::I32, 1022));
    let exponent = c.sub(c.and(c.field(bits, 52, Type::I32), 0x7ff), bias);
    let fraction = c.bits_as(
        c.or(c.and(bits, !f64::INFINITY.to_bits()), 0.5_f64.to_bits()),
        Type::F64,
    );
    let is_special = c.or(
        c.fcmp(FloatPredicate::Oeq, value, 0.0),
        c.fcmp(FloatPredicate::Ueq, magnitude, f64::INFINITY),
    );
    (
        c.select(is_special, value, fraction),
        c.select(is_special, 0, exponent),
    )
}
