//! Constant addresses, and loads from variables that never change.

use ompir_ir::{CastOp, Const, ConstKind, Module, Op, Symbol, Type, TypeKind, sign_extend};

use crate::edit::bit_position;
use crate::indices::gep_offset;

/// Aggregates longer than this are not rebuilt member by member.
pub(super) const MAX_MEMBERS: u64 = 256;

/// The symbol that `address` points into, in whatever address space, and the offset.
pub(crate) fn split_address(module: &Module, mut address: Const) -> Option<(Symbol, i64)> {
    let mut offset = 0_i64;
    loop {
        match module.const_kind(address) {
            &ConstKind::Symbol(symbol) => {
                let bits = module.pointer_bits(module.symbol(symbol).space).min(64);
                return Some((symbol, sign_extend(offset as u128, bits) as i64));
            }
            ConstKind::Expr(Op::Cast(CastOp::AddrSpaceCast | CastOp::Bitcast), _, operands) => {
                address = operands[0]
            }
            ConstKind::Expr(Op::Gep(element), _, operands) => {
                offset = offset.wrapping_add(gep_offset(module, *element, operands)?);
                address = operands[0];
            }
            _ => return None,
        }
    }
}

/// The address `offset` bytes past `base`.
pub(crate) fn offset_address(module: &Module, mut base: Const, mut offset: i64) -> Const {
    while let ConstKind::Expr(Op::Gep(element), _, operands) = module.const_kind(base)
        && let Some(inner) = gep_offset(module, *element, operands)
    {
        (base, offset) = (operands[0], offset.wrapping_add(inner));
    }
    let ty = module.const_type(base);
    let index = module.const_int(
        module.pointer_int_type(ty.as_ptr().unwrap_or_default()),
        offset.into(),
    );
    if module.is_zero(index) || module.is_undefined(base) {
        base
    } else {
        module.const_expr(Op::Gep(Type::I8), ty, &[base, index])
    }
}

/// `address` as a pointer of type `ty`, if it is within a symbol.
pub(super) fn cast_address(module: &Module, address: Const, ty: Type) -> Option<Const> {
    let (symbol, offset) = split_address(module, address)?;
    let mut base = module.address_of(symbol);
    if module.const_type(base) != ty {
        // Casts go only to and from the generic space.
        if ty != Type::PTR && module.const_type(base) != Type::PTR {
            return None;
        }
        base = module.const_expr(Op::Cast(CastOp::AddrSpaceCast), ty, &[base]);
    }
    Some(offset_address(module, base, offset))
}

/// The `ty` at `address`, if that is in a variable that never changes.
pub(crate) fn load(module: &Module, address: Const, ty: Type) -> Option<Const> {
    let (symbol, offset) = split_address(module, address)?;
    let variable = &module[symbol.as_global()?];
    if !variable.is_constant
        || variable.is_externally_initialized
        || variable.symbol.linkage.is_interposable()
    {
        return None;
    }
    read(module, variable.initializer?, offset.try_into().ok()?, ty)
}

/// The bits of `value` as a `ty` of the same size.
pub(super) fn reinterpret(module: &Module, value: Const, ty: Type) -> Option<Const> {
    let has_whole_bytes = |ty| {
        module
            .bits_of(module.scalar_type(ty))
            .is_some_and(|bits| bits % 8 == 0)
    };
    (has_whole_bytes(ty) && has_whole_bytes(module.const_type(value)))
        .then(|| read(module, value, 0, ty))?
}

fn read(module: &Module, whole: Const, offset: u64, ty: Type) -> Option<Const> {
    let size = module.store_size_of(ty);
    let (part, part_offset) = innermost_part(module, whole, offset, size, Some(ty))?;
    match module.const_kind(part) {
        _ if module.const_type(part) == ty && part_offset == 0 => return Some(part),
        ConstKind::Undef | ConstKind::Poison => return Some(module.const_undef(ty)),
        _ if module.is_zero(part) => return Some(module.const_zero(ty)),
        _ => {}
    }
    if let Some((element, len)) = module.as_vector(ty) {
        let stride = module.size_of(element);
        let lanes = (0..u64::from(len))
            .map(|lane| read(module, part, part_offset + lane * stride, element));
        let is_dense = module.bits_of(element) == Some(stride * 8) && u64::from(len) <= MAX_MEMBERS;
        return is_dense
            .then(|| Some(module.const_aggregate(ty, lanes.collect::<Option<Vec<_>>>()?)))?;
    }
    if size > 16 || ty.is_ptr() || !ty.is_scalar() {
        return None;
    }
    let bits = (0..size).try_fold(0, |bits: u128, byte| {
        let value = u128::from(read_byte(module, part, part_offset + byte)?);
        Some(bits | value << bit_position(module, byte..byte + 1, 0..size))
    })?;
    Some(if ty.is_int() {
        module.const_int(ty, bits as i128)
    } else {
        module.const_float_bits(ty, bits)
    })
}

fn read_byte(module: &Module, whole: Const, offset: u64) -> Option<u8> {
    let (part, offset) = innermost_part(module, whole, offset, 1, None)?;
    match module.const_kind(part) {
        ConstKind::Int(bits) | ConstKind::Float(bits) => {
            let size = module.store_size_of(module.const_type(part));
            let position = bit_position(module, offset..offset + 1, 0..size);
            Some(bits.checked_shr(position.try_into().ok()?)? as u8)
        }
        ConstKind::Bytes(bytes) => bytes.get(offset as usize).copied(),
        ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => Some(0),
        _ => None,
    }
}

/// The smallest part of `whole` that holds these bytes, or else the first of type `wanted`, and
/// their offset in it.
fn innermost_part(
    module: &Module,
    mut whole: Const,
    mut offset: u64,
    size: u64,
    wanted: Option<Type>,
) -> Option<(Const, u64)> {
    let holds = |ty, offset: u64| {
        offset
            .checked_add(size)
            .is_some_and(|end| end <= module.store_size_of(ty))
    };
    if !holds(module.const_type(whole), offset) {
        return None;
    }
    while let ConstKind::Aggregate(members) = module.const_kind(whole) {
        let ty = module.const_type(whole);
        if wanted == Some(ty) {
            break;
        }
        let index = match module.type_kind(ty) {
            TypeKind::Struct(_) => last_field_at(module, ty, members.len() as u64, offset),
            TypeKind::Vector(element, _)
                if module.bits_of(element) != Some(module.size_of(element) * 8) =>
            {
                return None;
            }
            _ => offset.checked_div(module.size_of(module.member_type(ty, 0)?))?,
        };
        let (member, inner) = (
            *members.get(index as usize)?,
            offset - module.offset_of(ty, index)?,
        );
        if !holds(module.const_type(member), inner) {
            break;
        }
        (whole, offset) = (member, inner);
    }
    Some((whole, offset))
}

fn last_field_at(module: &Module, ty: Type, count: u64, offset: u64) -> u64 {
    let (mut low, mut high) = (0, count);
    while high - low > 1 {
        let middle = low.midpoint(high);
        if module.offset_of(ty, middle) <= Some(offset) {
            low = middle
        } else {
            high = middle
        }
    }
    low
}
