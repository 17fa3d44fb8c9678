//! Flang copies a descriptor before each use, and states no alignment. A GPU would read it byte by byte.

use ompir_ir::{
    Align, Attribute, AttributePlace, Body, CastOp, Inst, Intrinsic, Module, Op, Type, TypeKind,
    Value,
};

/// The fields that every descriptor starts with.
const HEADER: [Type; 7] = [
    Type::PTR,
    Type::I64,
    Type::I32,
    Type::I8,
    Type::I8,
    Type::I8,
    Type::I8,
];

/// Gives both ends of each such copy a descriptor's alignment.
pub(super) fn align(module: &mut Module) {
    for func in module.defined_functions() {
        module.edit_body(func, |body, module| {
            for copy in body.insts_where(|inst| is_unaligned_copy(module, body, inst)) {
                let Op::Intrinsic(intrinsic, mut site) = body.op(copy) else {
                    continue;
                };
                for end in [0, 1].map(AttributePlace::Param) {
                    let aligned = Attribute::Align(Align::covering(8));
                    site.attributes = module.with_attribute(site.attributes, end, aligned);
                }
                body.set_op(copy, Op::Intrinsic(intrinsic, site));
            }
        });
    }
}

fn is_unaligned_copy(module: &Module, body: &Body, inst: Inst) -> bool {
    let Op::Intrinsic(Intrinsic::MemCpy, site) = body.op(inst) else {
        return false;
    };
    let ends = [0, 1].map(|end| body.operand(inst, end));
    (0..2).all(|end| module.param_align(site.attributes, end).is_none())
        && (ends
            .iter()
            .any(|&end| is_descriptor_slot(module, body, end))
            || ends
                .iter()
                .all(|&end| is_loaded_as_aligned(module, body, end)))
}

/// An outlined region loads the addresses that it uses, and there says how they are aligned.
fn is_loaded_as_aligned(module: &Module, body: &Body, pointer: Value) -> bool {
    let stated = || {
        let node = module.attachment(body.details(pointer.as_inst()?).metadata, "align")?;
        module.metadata_number(module.metadata(node).operands.first()?.1)
    };
    stated().is_some_and(|bytes| bytes >= 8)
}

/// Clang's structs have names, and flang's descriptors have none.
fn is_descriptor_slot(module: &Module, body: &Body, pointer: Value) -> bool {
    let slot = match body.operation(module, pointer) {
        Some((Op::Cast(CastOp::AddrSpaceCast), operands)) => operands[0],
        _ => pointer,
    };
    let Some(Op::Alloca(ty, align)) = slot.as_inst().map(|slot| body.op(slot)) else {
        return false;
    };
    align >= Align::covering(8)
        && matches!(module.type_kind(ty), TypeKind::Struct(parts) if parts.name.is_none() && parts.fields.starts_with(&HEADER))
}
