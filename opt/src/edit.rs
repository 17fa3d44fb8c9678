//! Small edits that several passes make.

use std::ops::Range;

use ompir_ir::{
    Attachments, Attribute, AttributeList, AttributePlace, Body, Builder, DebugRecordKind, Editor,
    Flags, Inst, Metadata, Module, Op, PassBuilder, Type, Value,
};
use smallvec::SmallVec;

/// Removes `inst`. Whatever still uses it, dead code or a debug record, gets poison instead.
pub(crate) fn erase(body: &mut Body, module: &Module, inst: Inst) {
    if body.is_used(inst) {
        body.replace_uses(inst, module.const_poison(body.ty(inst)));
    }
    body.remove_inst(inst);
}

pub(crate) fn is_debug_record(body: &Body, inst: Inst) -> bool {
    matches!(body.op(inst), Op::DebugRecord(..))
}

/// Moves a debug `record`, whose block is about to go, before `anchor`. One that gave a value then
/// says that the value is unknown, lest a debugger show an older one. Any other is removed.
pub(crate) fn displace_record(body: &mut Body, module: &Module, record: Inst, anchor: Inst) {
    if !matches!(body.op(record), Op::DebugRecord(DebugRecordKind::Value, _)) {
        return body.remove_inst(record);
    }
    let unknown = |&value| module.const_poison(body.value_type(module, value)).into();
    let operands: SmallVec<[Value; 1]> = body.operands(record).iter().map(unknown).collect();
    body.set_operands(record, &operands);
    body.insert_before(record, anchor);
}

/// The metadata of `list` whose kind and node `keep` accepts.
pub(crate) fn retain_metadata(
    module: &Module,
    list: Attachments,
    keep: impl Fn(&str, Metadata) -> bool,
) -> Attachments {
    let entries = module.attachment_entries(list);
    let kept: SmallVec<[_; 4]> = entries
        .iter()
        .copied()
        .filter(|&(kind, node)| keep(module.text(kind), node))
        .collect();
    if kept.len() == entries.len() {
        list
    } else {
        module.attachments(&kept)
    }
}

/// Drops the metadata of `inst` whose kind `keep` does not accept.
pub(crate) fn keep_metadata(body: &mut Body, module: &Module, inst: Inst, keep: fn(&str) -> bool) {
    let details = body.details_mut(inst);
    details.metadata = retain_metadata(module, details.metadata, |kind, _| keep(kind));
}

/// Drops the promises that were made for the paths on which `inst` used to run.
pub(crate) fn prepare_to_speculate(body: &mut Body, module: &Module, inst: Inst) {
    keep_metadata(body, module, inst, |kind| matches!(kind, "dbg" | "fpmath"));
    let is_kept = |place, attribute: Attribute| {
        place == AttributePlace::Function || attribute.affects_passing()
    };
    let mut op = body.op(inst);
    if let Op::Intrinsic(_, site) | Op::Call(_, site) = &mut op {
        site.attributes = module.retain_attributes(site.attributes, is_kept);
        body.set_op(inst, op);
    }
}

/// The operation that gives the same result with the first two operands swapped.
#[inline]
pub(crate) fn swapped(op: Op) -> Option<Op> {
    use ompir_ir::Intrinsic::{FMulAdd, Fma, SMax, SMin, UMax, UMin};
    match op {
        Op::Binary(binary) if binary.is_commutative() => Some(op),
        Op::Intrinsic(SMin | SMax | UMin | UMax | Fma | FMulAdd, _) => Some(op),
        Op::ICmp(predicate) => Some(Op::ICmp(predicate.swapped())),
        Op::FCmp(predicate) => Some(Op::FCmp(predicate.swapped())),
        _ => None,
    }
}

/// Makes `kept` promise no more than `other`, whose uses it is about to take over.
pub(crate) fn weaken_to_match(body: &mut Body, module: &Module, kept: Inst, other: Inst) {
    body.set_flags(kept, body.flags(kept) & body.flags(other));
    let (ours, theirs) = (body.details(kept).metadata, body.details(other).metadata);
    if ours != theirs && ours != Attachments::EMPTY {
        let is_common =
            |kind: &str, node| kind == "dbg" || module.attachment(theirs, kind) == Some(node);
        body.details_mut(kept).metadata = retain_metadata(module, ours, is_common);
    }
    if let (Op::Intrinsic(intrinsic, mut site), Some(other_site)) =
        (body.op(kept), body.op(other).call_site())
        && site != other_site
    {
        site.attributes = AttributeList::EMPTY;
        body.set_op(kept, Op::Intrinsic(intrinsic, site));
    }
}

/// The address `offset` bytes past `base`, within the same object.
pub(crate) fn offset_pointer(editor: &mut Editor<'_>, base: Value, offset: u64) -> Value {
    let space = editor.type_of(base).as_ptr().unwrap_or_default();
    let offset = editor.int(editor.module.pointer_int_type(space), offset.into());
    editor.offset(base, offset, Flags::INBOUNDS)
}

/// The lowest bit that the bytes `part` supply to a number that is stored in the bytes `whole`.
pub(crate) fn bit_position(module: &Module, part: Range<u64>, whole: Range<u64>) -> u64 {
    8 * if module.is_big_endian() {
        whole.end - part.end
    } else {
        part.start - whole.start
    }
}

/// Whether `ty` is [plain bits](is_plain_bits), and has as many as its bytes in memory.
pub(crate) fn fills_its_bytes(module: &Module, ty: Type) -> bool {
    is_plain_bits(module, ty) && module.bits_of(ty) == Some(8 * module.store_size_of(ty))
}

/// Whether [`PassBuilder::reinterpret`] takes `ty`: a scalar, or a vector of whole-byte numbers.
pub(crate) fn is_plain_bits(module: &Module, ty: Type) -> bool {
    ty.is_scalar()
        || module.as_vector(ty).is_some_and(|(element, _)| {
            !element.is_ptr() && module.bits_of(element) == Some(8 * module.size_of(element))
        })
}
