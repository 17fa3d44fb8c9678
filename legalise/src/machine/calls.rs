//! Reduces signatures to scalars that back ends have.
//!
//! The convention depends on a function's type alone, so an indirect call agrees with its callee.
//! Values are taken apart and put together again at each boundary, in plain IR that the later
//! steps dissolve.

use hashbrown::HashMap;
use ompir_ir::{
    Access, Align, Attribute, AttributeFlag, AttributeList, AttributePlace, Body, CallSite, CastOp,
    ConstKind, Error, ErrorKind, Func, Inst, Module, Op, Signature, Type, TypeAttribute, TypeKind,
    Value,
};

use super::{aggregates, memory, wide};
use crate::cursor::Cursor;
use crate::legal::{Feature, Legal, Platform, is_legal_type, limb_type};
use crate::step::{Budget, edit_all, unsupported};

/// Lowers every call, and every function but a kernel, which no code calls.
pub(crate) fn lower(module: &mut Module, legal: &Legal<'_>) -> Result<(), Error> {
    let functions: Vec<Func> = module
        .functions()
        .filter(|&func| !is_llvm_function(module, func) && !module[func].is_kernel())
        .collect();
    edit_all(module, |body, module| lower_calls(body, module, legal))?;
    for func in functions {
        match lower_function(module, func, legal) {
            // Only a call would make a declaration matter, and calls have been checked.
            Err(error) if !module.is_declaration(func) => {
                return Err(error
                    .at(module[func].symbol.origin)
                    .in_function(module.symbol_name(func)));
            }
            _ => {}
        }
    }
    Ok(())
}

pub(crate) fn is_llvm_function(module: &Module, func: Func) -> bool {
    module.is_declaration(func) && module.symbol_name(func).starts_with("llvm.")
}

/// Whether the back end passes a value of type `ty` as it is.
pub(crate) fn is_passable(module: &Module, ty: Type, legal: &Legal<'_>) -> bool {
    fn is_composite_of_legal(module: &Module, ty: Type) -> bool {
        match module.type_kind(ty) {
            TypeKind::Array(element, 1..) | TypeKind::Vector(element, _) => {
                is_composite_of_legal(module, element)
            }
            TypeKind::Struct(parts) => {
                !parts.fields.is_empty()
                    && parts
                        .fields
                        .iter()
                        .all(|&field| is_composite_of_legal(module, field))
            }
            _ => is_legal_type(ty) || matches!(ty, Type::I128 | Type::BF16),
        }
    }
    is_legal_type(ty)
        || legal.has(Feature::CompositeSignatures)
            && aggregates::check_size(module, ty).is_ok()
            && is_composite_of_legal(module, ty)
}

/// Whether `ty` is a struct of as many legal scalars as a function may return.
fn is_flat(module: &Module, ty: Type, legal: &Legal<'_>) -> bool {
    matches!(module.type_kind(ty), TypeKind::Struct(parts)
        if (1..=legal.max_results).contains(&parts.fields.len())
            && parts.fields.iter().copied().all(is_legal_type))
}

/// Whether the back end copies `byval` arguments.
fn keeps_by_value(legal: &Legal<'_>) -> bool {
    legal.platform.follows_abi || legal.has(Feature::ByValue)
}

/// The legal scalars that a value of type `ty` travels in.
pub(super) fn piece_types(module: &Module, ty: Type, pieces: &mut Vec<Type>) {
    match (module.member_count(ty), ty.as_int()) {
        (Some(_), _) => module
            .member_types(ty)
            .for_each(|member| piece_types(module, member, pieces)),
        _ if is_legal_type(ty) => pieces.push(ty),
        (_, Some(bits)) => pieces.extend(std::iter::repeat_n(
            limb_type(bits),
            bits.div_ceil(64) as usize,
        )),
        _ if ty == Type::BF16 => pieces.push(Type::I16),
        _ => pieces.extend((ty != Type::VOID).then_some(ty)),
    }
}

pub(super) fn take_apart(c: &Cursor<'_>, value: Value, pieces: &mut Vec<Value>) {
    let ty = c.ty(value);
    match (c.module.member_count(ty), ty.as_int()) {
        (Some(_), _) => c
            .members(value)
            .into_iter()
            .for_each(|member| take_apart(c, member, pieces)),
        _ if is_legal_type(ty) => pieces.push(value),
        (_, Some(bits)) => pieces.extend(
            (0..bits)
                .step_by(64)
                .map(|start| c.field(value, start, limb_type(bits))),
        ),
        _ => pieces.push(if ty == Type::BF16 {
            c.to_bits(value)
        } else {
            value
        }),
    }
}

pub(super) fn put_together(
    c: &Cursor<'_>,
    ty: Type,
    pieces: &mut dyn Iterator<Item = Value>,
) -> Value {
    match (c.module.member_count(ty), ty.as_int()) {
        (Some(_), _) => {
            let types = c.module.member_types(ty);
            c.composite(ty, types.map(|member| put_together(c, member, pieces)))
        }
        (.., Some(bits)) if !is_legal_type(ty) => c.join(
            ty,
            &pieces.take(bits.div_ceil(64) as usize).collect::<Vec<_>>(),
        ),
        _ => pieces
            .next()
            .map_or(c.poison(ty), |piece| c.cast(CastOp::Bitcast, piece, ty)),
    }
}

/// How a function of some type is called.
struct Convention {
    /// The signature in legal scalars: a pointer for the result if it needs one, the pieces of
    /// the parameters, and a pointer to any variadic arguments.
    flat: Signature,
    returns_in_memory: bool,
    platform: Platform,
}

impl Convention {
    /// `None` if `signature` is legal as it is.
    fn of(
        module: &Module,
        signature: &Signature,
        legal: &Legal<'_>,
    ) -> Result<Option<Self>, Error> {
        let result = (signature.result != Type::VOID).then_some(signature.result);
        let types = || signature.params.iter().copied().chain(result);
        let is_passable = |ty| is_passable(module, ty, legal);
        let is_legal = if legal.platform.follows_abi {
            signature.params.iter().copied().all(is_passable)
                && result.is_none_or(|ty| is_passable(ty) || is_flat(module, ty, legal))
        } else {
            !signature.is_variadic && types().all(is_passable)
        };
        if is_legal {
            return Ok(None);
        }
        if legal.platform.follows_abi && signature.is_variadic {
            let message = "a variadic function that takes or gives anything but legal scalars is not supported";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        types().try_for_each(|ty| {
            aggregates::check_size(module, ty)
                .and_then(|()| wide::check_type(module.scalar_type(ty)))
        })?;
        let (mut results, mut params) = (Vec::new(), Vec::new());
        piece_types(module, signature.result, &mut results);
        let returns_in_memory = results.len() > legal.max_results;
        params.extend(returns_in_memory.then_some(Type::ptr(legal.platform.stack)));
        signature
            .params
            .iter()
            .for_each(|&param| piece_types(module, param, &mut params));
        params.extend(signature.is_variadic.then_some(Type::PTR));
        let result = match results[..] {
            [only] => only,
            [_, ..] if !returns_in_memory => module.struct_type(results),
            _ => Type::VOID,
        };
        Ok(Some(Self {
            flat: Signature::new(result, params),
            returns_in_memory,
            platform: legal.platform,
        }))
    }
}

/// Drops what `attributes` says of parameters if they have `moved`, and else only `byval`.
fn without_stale(module: &Module, attributes: AttributeList, moved: bool) -> AttributeList {
    let keep = |place, attribute| match attribute {
        _ if place == AttributePlace::Function => {
            !moved
                || !matches!(
                    attribute,
                    Attribute::Memory(_) | Attribute::Flag(AttributeFlag::Speculatable)
                )
        }
        Attribute::Typed(TypeAttribute::ByVal, _) => false,
        _ => !moved,
    };
    module.retain_attributes(attributes, keep)
}

fn lower_calls(body: &mut Body, module: &Module, legal: &Legal<'_>) -> Result<(), Error> {
    let (budget, platform) = (Budget::of(body), &legal.platform);
    let mut temporaries = HashMap::new();
    for inst in body.insts_where(|inst| matches!(body.op(inst), Op::Call(..) | Op::VaArg)) {
        let Op::Call(ty, mut site) = body.op(inst) else {
            let (list, ty) = (body.operand(inst, 0), body.ty(inst));
            if !platform.follows_abi {
                let value = next_variadic(&Cursor::before(body, module, inst), platform, list, ty);
                body.replace_inst(inst, value);
            } else if !is_legal_type(ty) {
                let what = format_args!("`va_arg` of {}", module.display_type(ty));
                return Err(unsupported(body, module, inst, what));
            }
            continue;
        };
        let callee = module.direct_callee(body, inst);
        let kind = module.kind_if_const(body.operand(inst, 0));
        let is_assembly = matches!(kind, Some(ConstKind::InlineAsm(_)));
        if is_assembly || callee.is_some_and(|callee| is_llvm_function(module, callee)) {
            continue;
        }
        let Some(signature) = module.as_signature(ty) else {
            continue;
        };
        let convention = Convention::of(module, signature, legal)
            .map_err(|error| body.error_at(module, inst, error.kind(), error.message()))?;
        if convention.is_none() && keeps_by_value(legal) {
            continue;
        }
        if let Some(callee) =
            callee.filter(|&callee| platform.follows_abi && module.is_declaration(callee))
        {
            let (name, ty) = (module.symbol_name(callee), module.display_type(ty));
            let what = format_args!("calling the external function @{name}, of type {ty},");
            return Err(unsupported(body, module, inst, what));
        }
        let declared = body.callee_attributes(module, inst);
        let copied = |index| {
            let of = |list| module.by_value(list, index);
            of(site.attributes).or_else(|| of(declared))
        };
        let (mut operands, first_new) = (body.operand_list(inst), body.inst_capacity());
        let c = Cursor::before(body, module, inst);
        for (index, argument) in operands[1..=signature.params.len()].iter_mut().enumerate() {
            if let Some((ty, align)) = copied(index) {
                let slot = c.slot(ty, align, platform.stack);
                memory::copy(
                    &c,
                    ty,
                    (slot, align),
                    (*argument, align.min(module.align_of(ty))),
                );
                *argument = c.cast(CastOp::AddrSpaceCast, slot, c.ty(*argument));
            }
        }
        let extras: Vec<_> = (signature.params.len()..operands.len() - 1)
            .map(|index| (operands[index + 1], copied(index)))
            .collect();
        site.attributes = without_stale(module, site.attributes, convention.is_some());
        match convention {
            Some(convention) => {
                let result = flat_call(&c, inst, site, signature, &convention, &operands, &extras);
                budget.check(body, module, inst)?;
                body.replace_inst(inst, result);
            }
            None => {
                body.set_op(inst, Op::Call(ty, site));
                body.set_operands(inst, &operands);
            }
        }
        reuse_slots(body, first_new, &mut temporaries);
    }
    Ok(())
}

/// A call's slots are dead once it returns, so those from `first_new` on give way to like ones of
/// earlier calls. `earlier` has those by their number among their like.
fn reuse_slots(body: &mut Body, first_new: usize, earlier: &mut HashMap<(Op, usize), Inst>) {
    let is_new_slot = |&inst: &Inst| {
        inst.as_u32() as usize >= first_new && matches!(body.op(inst), Op::Alloca(..))
    };
    let slots: Vec<Inst> = body.insts(body.entry()).take_while(is_new_slot).collect();
    let mut counts = HashMap::new();
    for slot in slots {
        let count = counts.entry(body.op(slot)).or_insert(0);
        *count += 1;
        let kept = *earlier.entry((body.op(slot), *count)).or_insert(slot);
        if kept != slot {
            body.replace_inst(slot, kept);
        }
    }
}

/// A variadic argument, with the type and alignment of what it points to if that is passed.
type Extra = (Value, Option<(Type, Align)>);

fn flat_call(
    c: &Cursor<'_>,
    call: Inst,
    site: CallSite,
    signature: &Signature,
    convention: &Convention,
    operands: &[Value],
    extras: &[Extra],
) -> Value {
    let (module, platform) = (c.module, &convention.platform);
    let result_access = Access::new(module.align_of(signature.result));
    let slot = convention
        .returns_in_memory
        .then(|| c.slot(signature.result, result_access.align, platform.stack));
    let mut pieces = vec![operands[0]];
    pieces.extend(slot);
    operands[1..=signature.params.len()]
        .iter()
        .for_each(|&argument| take_apart(c, argument, &mut pieces));
    pieces.extend(
        signature
            .is_variadic
            .then(|| pack_variadic(c, platform, extras)),
    );
    let flat = c.emit_like(
        call,
        Op::Call(module.function_type(convention.flat.clone()), site),
        convention.flat.result,
        &pieces,
    );
    if let Some(slot) = slot {
        return c.load(signature.result, slot, result_access);
    }
    pieces.clear();
    take_apart(c, flat, &mut pieces);
    put_together(c, signature.result, &mut pieces.into_iter())
}

fn pack_variadic(c: &Cursor<'_>, platform: &Platform, extras: &[Extra]) -> Value {
    let module = c.module;
    if extras.is_empty() {
        return module.const_zero(Type::PTR).into();
    }
    let (mut end, mut strictest) = (0, Align::covering(8));
    let place = |&(value, pointee): &Extra| {
        let ty = pointee.map_or(c.ty(value), |pointee| pointee.0);
        let align = platform.variadic_align.unwrap_or(module.align_of(ty));
        let offset = align.round_up(end);
        (end, strictest) = (
            offset.saturating_add(module.size_of(ty)),
            strictest.max(align),
        );
        (offset, align)
    };
    let places: Vec<(u64, Align)> = extras.iter().map(place).collect();
    let buffer = c.slot(module.array_type(Type::I8, end), strictest, platform.stack);
    for (&(value, pointee), (offset, align)) in extras.iter().zip(places) {
        match pointee {
            Some((ty, source_align)) => memory::copy(
                c,
                ty,
                (c.offset(buffer, offset), align),
                (value, source_align),
            ),
            None => c.store(value, c.offset(buffer, offset), Access::new(align)),
        }
    }
    c.cast(CastOp::AddrSpaceCast, buffer, Type::PTR)
}

/// A `va_list` is a pointer to the next argument.
fn next_variadic(c: &Cursor<'_>, platform: &Platform, list: Value, ty: Type) -> Value {
    let (align, access) = (
        platform.variadic_align.unwrap_or(c.module.align_of(ty)),
        Access::new(c.module.align_of(Type::PTR)),
    );
    let next = c.load(Type::PTR, list, access);
    let address = c.offset(next, c.and(c.neg(c.to_bits(next)), align.bytes() - 1));
    c.store(c.offset(address, c.module.size_of(ty)), list, access);
    c.load(ty, address, Access::new(align))
}

/// Expands `va_start`, `va_copy` and `va_end`. `buffer` holds the function's variadic arguments.
pub(crate) fn lower_list_calls(body: &mut Body, module: &Module, buffer: Option<Value>) {
    let access = Access::new(module.align_of(Type::PTR));
    let name = |inst| {
        module
            .direct_callee(body, inst)
            .and_then(|callee| Some((inst, module.symbol_name(callee).strip_prefix("llvm.va_")?)))
    };
    for (call, name) in body.all_insts().filter_map(name).collect::<Vec<_>>() {
        let operands = body.operand_list(call);
        let c = Cursor::before(body, module, call);
        let are_pointers = operands.iter().all(|&operand| c.ty(operand).is_ptr())
            && c.ty(call.into()) == Type::VOID;
        match (
            name.split('.').next().filter(|_| are_pointers),
            &operands[1..],
            buffer,
        ) {
            (Some("start"), &[list], Some(buffer)) => c.store(buffer, list, access),
            (Some("copy"), &[destination, source], _) => {
                c.store(c.load(Type::PTR, source, access), destination, access)
            }
            (Some("end"), ..) => {}
            _ => continue,
        }
        body.remove_inst(call);
    }
}

fn lower_function(module: &mut Module, func: Func, legal: &Legal<'_>) -> Result<(), Error> {
    let signature = module.signature(func).clone();
    let convention = Convention::of(module, &signature, legal)?;
    if convention.is_some() || !keeps_by_value(legal) {
        module[func].attributes =
            without_stale(module, module[func].attributes, convention.is_some());
    }
    if let Some(convention) = &convention {
        module[func].ty = module.function_type(convention.flat.clone());
    }
    module.edit_body(func, |body, module| {
        let Some(convention) = convention else {
            if !legal.platform.follows_abi {
                lower_list_calls(body, module, None);
            }
            return;
        };
        let stand_ins = change_params(body, module, &convention.flat.params);
        let mut params = body.params().map(Value::from);
        let slot = convention
            .returns_in_memory
            .then(|| params.next())
            .flatten();
        for stand_in in stand_ins {
            let ty = body.ty(stand_in);
            let value = put_together(&Cursor::before(body, module, stand_in), ty, &mut params);
            body.replace_inst(stand_in, value);
        }
        if !legal.platform.follows_abi {
            lower_list_calls(body, module, params.next());
        }
        for ret in body.insts_where(|inst| body.op(inst) == Op::Ret) {
            let Some(&value) = body.operands(ret).first() else {
                continue;
            };
            let c = Cursor::before(body, module, ret);
            let mut pieces = Vec::new();
            match slot {
                Some(slot) => c.store(value, slot, Access::new(module.align_of(signature.result))),
                None => take_apart(&c, value, &mut pieces),
            }
            if pieces.len() > 1 {
                pieces = vec![c.composite(convention.flat.result, pieces)];
            }
            body.set_operands(ret, &pieces);
        }
    });
    Ok(())
}

/// Gives `body` other parameters. The uses of each old one go to a stand-in at the start of the
/// function, which the caller replaces.
pub(super) fn change_params(body: &mut Body, module: &Module, params: &[Type]) -> Vec<Inst> {
    let old = std::mem::replace(body, Body::new(params));
    let (mut stand_ins, mut start) = (Vec::new(), None);
    body.copy_blocks(&old, |body, param| {
        let (ty, start) = (
            old.ty(param),
            *start.get_or_insert_with(|| first_after_slots(body)),
        );
        let stand_in = body.create_inst(Op::Freeze, ty, &[module.const_poison(ty).into()], &[]);
        body.insert_before(stand_in, start);
        stand_ins.push(stand_in);
        stand_in
    });
    stand_ins
}

pub(crate) fn first_after_slots(body: &Body) -> Inst {
    body.all_insts()
        .find(|&inst| !body.is_fixed_slot(inst))
        .expect("a block has a terminator")
}
