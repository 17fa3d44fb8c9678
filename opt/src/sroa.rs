//! Scalar replacement: stack slots whose address stays in the function become SSA values.
//!
//! A slot is cut wherever an access starts or ends, and each piece becomes a slot of its own,
//! which [`Body::promote_slots`] then promotes. An access that covers several pieces is put
//! together from their bits. A float or a pointer is not cut, since it is mostly needed whole.
//! Copies, fills and aggregate accesses are first expanded into scalar
//! ones. Promoting a pointer may free the slot that it points to, so all this is repeated.

mod constant;
mod expand;
pub(crate) mod indexed;
mod slices;

use ompir_ir::{
    Access, Body, Builder, Editor, Func, Inst, Intrinsic, Module, Op, PassBuilder, Type,
};

use self::slices::{Slice, SlotUses};
use crate::edit;

/// Each round sees through one more level of pointers to slots.
const MAX_ROUNDS: usize = 8;

/// Splits the stack slots of a body, and promotes them to values.
pub(crate) fn run(body: &mut Body, module: &Module, _: Func) {
    let mut uses = SlotUses::default();
    let mut candidates: Vec<Inst> = body
        .insts(body.entry())
        .filter(|&inst| matches!(body.op(inst), Op::Alloca(..)))
        .collect();
    let mut promotable = Vec::new();
    for _ in 0..MAX_ROUNDS {
        candidates.retain(|&slot| match body.promotable_type(module, slot) {
            Some(ty) if !module.is_aggregate(ty) => {
                promotable.push((slot, ty));
                false
            }
            _ => split(body, module, slot, &mut uses, &mut promotable).is_none(),
        });
        if promotable.is_empty() {
            break;
        }
        body.promote_slots(module, &promotable);
        promotable.clear();
    }
}

/// A run of a slot's bytes that every access covers wholly or not at all.
struct Piece {
    start: u64,
    end: u64,
    ty: Type,
    slot: Inst,
}

/// Replaces `slot` by slots that can be promoted, unless something prevents it.
fn split(
    body: &mut Body,
    module: &Module,
    slot: Inst,
    uses: &mut SlotUses,
    promotable: &mut Vec<(Inst, Type)>,
) -> Option<()> {
    uses.collect(body, module, slot)?;
    if !uses.is_never_read && !uses.is_bounded() {
        return constant::forward(body, module, slot, uses);
    }
    if uses.is_never_read {
        for slice in uses.slices.drain(..) {
            body.remove_inst(slice.inst);
        }
    } else if expand::to_scalars(body, module, slot, uses)? {
        uses.collect(body, module, slot)?;
    }
    let pieces = make_pieces(body, module, slot, uses)?;
    for slice in &uses.slices {
        let first = pieces.partition_point(|piece| piece.end <= slice.start);
        let count = pieces[first..].partition_point(|piece| piece.start < slice.end);
        redirect(
            &mut Editor::before(module, body, slice.inst),
            slice,
            &pieces[first..first + count],
        );
    }
    for &marker in &uses.markers {
        match (body.op(marker), &pieces[..]) {
            // A new lifetime starts with no value, which saves phis around the loops outside it.
            (Op::Intrinsic(Intrinsic::LifetimeStart, _), _) if pieces.len() <= 32 => {
                let mut editor = Editor::before(module, body, marker);
                for piece in &pieces {
                    editor.store(module.const_undef(piece.ty), piece.slot.into());
                }
            }
            (Op::DebugRecord(ompir_ir::DebugRecordKind::Declare, _), [whole]) if matches!(body.op(slot), Op::Alloca(ty, _) if ty == whole.ty) =>
            {
                body.set_operand(marker, 0, whole.slot);
                continue;
            }
            _ => {}
        }
        body.remove_inst(marker);
    }
    for &(pointer, _) in uses.pointers.iter().rev() {
        edit::erase(body, module, pointer);
    }
    promotable.extend(pieces.iter().map(|piece| (piece.slot, piece.ty)));
    Some(())
}

/// Removes the cuts within floats and pointers, if all slices nest in one another.
fn keep_scalars_whole(cuts: &mut smallvec::SmallVec<[u64; 16]>, slices: &[Slice]) {
    let is_natural = |slice: &Slice| {
        (slice.end - slice.start).is_power_of_two()
            && slice.start.is_multiple_of(slice.end - slice.start)
    };
    if cuts.len() > 2 && slices.iter().all(is_natural) {
        let wholes = slices
            .iter()
            .filter(|slice| slice.ty.is_some_and(|ty| ty.is_float() || ty.is_ptr()));
        let inner: hashbrown::HashSet<u64> = wholes
            .flat_map(|slice| slice.start + 1..slice.end)
            .collect();
        cuts.retain(|cut| !inner.contains(&*cut));
    }
}

fn make_pieces(
    body: &mut Body,
    module: &Module,
    slot: Inst,
    uses: &mut SlotUses,
) -> Option<Vec<Piece>> {
    let mut cuts = uses.cuts();
    keep_scalars_whole(&mut cuts, &uses.slices);
    uses.slices
        .sort_unstable_by_key(|slice| (slice.start, slice.end, slice.inst));
    let mut layout = smallvec::SmallVec::<[(u64, u64, Type); 4]>::new();
    let (mut pending, mut covered_until) = (&uses.slices[..], 0);
    for (&start, &end) in cuts.iter().zip(cuts.iter().skip(1)) {
        let starting = pending.split_off(..pending.partition_point(|slice| slice.start < end))?;
        let is_overlapped = covered_until > start;
        covered_until =
            covered_until.max(starting.iter().map(|slice| slice.end).max().unwrap_or(0));
        if covered_until < end {
            continue;
        }
        let exact = starting
            .iter()
            .filter(|slice| (slice.start, slice.end) == (start, end))
            .filter_map(|slice| slice.ty);
        let is_uniform = !is_overlapped
            && starting
                .iter()
                .all(|slice| (slice.start, slice.ty) == (start, starting[0].ty))
            && covered_until == end;
        let holds_every_bit =
            |&ty: &Type| is_uniform || module.bits_of(ty) == Some(8 * (end - start));
        // A pointer is best kept as one, for the sake of alias analysis.
        let ty = exact
            .filter(holds_every_bit)
            .min_by_key(|ty| (!ty.is_ptr(), !ty.is_float()))
            .unwrap_or(Type::int(8 * (end - start) as u32));
        layout.push((start, end, ty));
    }
    let make = |(start, end, ty)| {
        let piece = body.create_inst(Op::Alloca(ty, module.align_of(ty)), body.ty(slot), &[], &[]);
        *body.details_mut(piece) = *body.details(slot);
        body.insert_before(piece, slot);
        Piece {
            start,
            end,
            ty,
            slot: piece,
        }
    };
    Some(layout.into_iter().map(make).collect())
}

/// Makes the load or store `slice` access `pieces` instead.
fn redirect(editor: &mut Editor<'_>, slice: &Slice, pieces: &[Piece]) {
    let (inst, op) = (slice.inst, editor.body.op(slice.inst));
    let (Some(ty), Some(address)) = (slice.ty, op.address_operand()) else {
        return;
    };
    let access = Access::new(ompir_ir::Align::ONE);
    let bits = Type::int(8 * (slice.end - slice.start) as u32);
    let module = editor.module;
    let shift =
        |piece: &Piece| edit::bit_position(module, piece.start..piece.end, slice.start..slice.end);
    match (op, pieces) {
        (_, [piece]) if piece.ty == ty => editor.body.set_operand(inst, address, piece.slot),
        (_, [piece]) if piece.end - piece.start > slice.end - slice.start => {
            access_part(editor, slice, ty, piece)
        }
        (Op::Load(_), _) => {
            let mut whole = None;
            for piece in pieces {
                let mut part = editor.load_with(piece.ty, piece.slot.into(), access);
                if pieces.len() > 1 {
                    part = editor.reinterpret(part, bits);
                }
                if shift(piece) > 0 {
                    part = editor.shl(part, shift(piece));
                }
                if let Some(earlier) = whole {
                    part = editor.or(earlier, part);
                }
                whole = Some(part);
            }
            let value = whole.map_or_else(
                || editor.module.const_undef(ty).into(),
                |whole| editor.reinterpret(whole, ty),
            );
            editor.replace(inst, value);
        }
        _ => {
            let mut value = editor.body.operand(inst, 0);
            if pieces.len() > 1 {
                value = editor.reinterpret(value, bits);
            }
            for piece in pieces {
                let moved = if shift(piece) == 0 {
                    value
                } else {
                    editor.lshr(value, shift(piece))
                };
                let part = editor.reinterpret(moved, piece.ty);
                editor.store_with(part, piece.slot.into(), access);
            }
            editor.remove(inst);
        }
    }
}

/// Makes the load or store `slice` access some of the bits of `piece` instead.
fn access_part(editor: &mut Editor<'_>, slice: &Slice, ty: Type, piece: &Piece) {
    let (bits, shift) = (
        Type::int(8 * (piece.end - piece.start) as u32),
        edit::bit_position(
            editor.module,
            slice.start..slice.end,
            piece.start..piece.end,
        ),
    );
    let held = editor.load(piece.ty, piece.slot.into());
    let held = editor.reinterpret(held, bits);
    if let Op::Load(_) = editor.body.op(slice.inst) {
        let moved = editor.lshr(held, shift);
        let part = editor.reinterpret(moved, ty);
        return editor.replace(slice.inst, part);
    }
    let replaced = ompir_ir::truncate(u128::MAX, 8 * (slice.end - slice.start) as u32) << shift;
    let kept = editor.and(held, editor.int(bits, !replaced as i128));
    let part = editor.reinterpret(editor.body.operand(slice.inst, 0), bits);
    let placed = editor.shl(part, shift);
    let whole = editor.or(kept, placed);
    let whole = editor.reinterpret(whole, piece.ty);
    editor.store(whole, piece.slot.into());
    editor.remove(slice.inst);
}
