//! Intrinsic assignment, and the contiguous copies of actual arguments.

use ompir_ir::IntPredicate::{Eq, Ne, Slt, Ult};
use ompir_ir::{Builder, CastOp, Intrinsic, Type, Value};

use super::derived::{DerivedTypes, Operation};
use super::descriptor::{ALLOCATABLE, Bound, Descriptor, Field, type_code};
use super::{Code, Inlining, fail_if, shared};
use crate::abi::fortran::Assignment;

/// `to = from`. If the two may share memory, the value goes by way of a copy on the heap.
pub(super) fn assign(
    b: &mut Code<'_>,
    types: &DerivedTypes,
    to: Descriptor,
    from: Descriptor,
    assignment: Assignment,
) {
    // A scalar of a plain type can only be stored over itself.
    let (is_array, is_character) = (from.is_array(b), from.is_character(b));
    let may_change = b.or(is_array, is_character);
    let overlaps = b.if_else_value(may_change, |b| may_overlap(b, to, from), |b| b.value(false));
    let is_deep = types.concerns(b, Operation::Deepen, from);
    let needs_copy = b.or(overlaps, is_deep);
    let by_way_of_copy = |b: &mut Code<'_>| {
        let function = (
            &*format!("assign.copied.{assignment:?}"),
            Type::VOID,
            Inlining::Never,
        );
        shared(b, function, [to.0, from.0], |b, params| {
            let ([to, from], copy) = (params.map(Descriptor), Descriptor::temporary(b));
            duplicate(b, copy, from);
            types.apply(b, Operation::Deepen, copy);
            assign_directly(b, types, to, copy, assignment);
            types.apply(b, Operation::Destroy, copy);
            copy.free(b);
        });
    };
    b.if_else(needs_copy, by_way_of_copy, |b| {
        assign_directly(b, types, to, from, assignment)
    });
}

fn assign_directly(
    b: &mut Code<'_>,
    types: &DerivedTypes,
    to: Descriptor,
    from: Descriptor,
    assignment: Assignment,
) {
    let is_allocated = to.is_allocated(b);
    if assignment != Assignment::ToTemporary {
        b.if_then(is_allocated, |b| types.apply(b, Operation::Destroy, to));
    }
    let attribute = to.get(b, Field::Attribute);
    let (is_allocatable, shapes_differ) = (
        b.icmp(Eq, attribute, ALLOCATABLE),
        shapes_differ(b, to, from),
    );
    b.if_else(
        is_allocatable,
        |b| make_fit(b, [to, from], shapes_differ, assignment),
        |b| {
            fail_if(
                b,
                shapes_differ,
                "the two sides of an assignment differ in shape",
            )
        },
    );
    copy_elements(b, to, from);
    types.apply(b, Operation::Deepen, to);
}

/// Allocates `to` anew, unless it can take the value of `from` as it is.
fn make_fit(
    b: &mut Code<'_>,
    sides: [Descriptor; 2],
    shapes_differ: Value,
    assignment: Assignment,
) {
    let function = (&*format!("fit.{assignment:?}"), Type::VOID, Inlining::Never);
    shared(
        b,
        function,
        [sides[0].0, sides[1].0, shapes_differ],
        |b, [to, from, shapes_differ]| {
            let sides @ [to, from] = [to, from].map(Descriptor);
            let [old_bytes, given_bytes] = sides.map(|side| side.get(b, Field::ElementBytes));
            let takes_type = matches!(
                assignment,
                Assignment::Polymorphic | Assignment::ToTemporary
            );
            let takes_length = match assignment {
                Assignment::Ordinary => from.is_character(b),
                _ => b.value(takes_type),
            };
            let bytes = b.select(takes_length, given_bytes, old_bytes);
            to.set(b, Field::ElementBytes, bytes);
            if takes_type {
                take_type(b, to, from);
            }
            let (is_allocated, lengths_differ) = (to.is_allocated(b), b.icmp(Ne, bytes, old_bytes));
            let differs = b.or(shapes_differ, lengths_differ);
            let is_same = b.not(differs);
            let fits = b.and(is_allocated, is_same);
            b.if_then(fits, |b| b.ret_void());

            let [rank, given_rank] = sides.map(|side| side.rank(b));
            let is_shapeless = b.icmp(Ne, rank, given_rank);
            b.if_else(
                is_allocated,
                |b| to.free(b),
                |b| {
                    fail_if(
                        b,
                        is_shapeless,
                        "a scalar is assigned to an array that is not allocated",
                    )
                },
            );
            from.for_each_dimension(b, |b, dimension| {
                for bound in [Bound::Lower, Bound::Extent] {
                    let value = from.bound(b, dimension, bound);
                    to.set_bound(b, dimension, bound, value);
                }
            });
            to.allocate(b);
        },
    );
}

fn take_type(b: &mut Code<'_>, to: Descriptor, from: Descriptor) {
    let code = from.get(b, Field::TypeCode);
    to.set(b, Field::TypeCode, code);
    let has_addendum = to.has_addendum(b);
    b.if_then(has_addendum, |b| {
        let (derived_type, addendum) = (from.derived_type(b), to.addendum(b));
        b.store(derived_type, addendum);
    });
}

/// A scalar `from` suits any shape.
fn shapes_differ(b: &mut Code<'_>, to: Descriptor, from: Descriptor) -> Value {
    let [rank, given_rank] = [to, from].map(|side| side.rank(b));
    let (is_array, ranks_differ) = (from.is_array(b), b.icmp(Ne, rank, given_rank));
    let differs = b.and(is_array, ranks_differ);
    let differs = b.variable(differs);
    let compared = b.select(ranks_differ, 0, rank);
    b.for_range(0, compared, |b, dimension| {
        let [extent, given_extent] = [to, from].map(|side| side.extent(b, dimension));
        let here = b.icmp(Ne, extent, given_extent);
        b.update(differs, |b, before| b.or(before, here));
    });
    b.get(differs)
}

fn may_overlap(b: &mut Code<'_>, to: Descriptor, from: Descriptor) -> Value {
    let is_allocated = to.is_allocated(b);
    let compare = |b: &mut Code<'_>| {
        let [[to_start, to_end], [from_start, from_end]] = [to, from].map(|side| span(b, side));
        let starts_early = b.icmp(Ult, from_start, to_end);
        let ends_late = b.icmp(Ult, to_start, from_end);
        b.and(starts_early, ends_late)
    };
    b.if_else_value(is_allocated, compare, |b| b.value(false))
}

/// The addresses between which all the elements lie.
fn span(b: &mut Code<'_>, array: Descriptor) -> [Value; 2] {
    let (base, bytes) = (array.get(b, Field::Base), array.get(b, Field::ElementBytes));
    let first = b.cast(CastOp::PtrToInt, base, Type::I64);
    let after_first = b.add(first, bytes);
    let ends = [first, after_first].map(|address| b.variable(address));
    array.for_each_dimension(b, |b, dimension| {
        let (extent, stride) = (
            array.extent(b, dimension),
            array.bound(b, dimension, Bound::Stride),
        );
        let steps = b.intrinsic(Intrinsic::USubSat, &[extent, b.int(Type::I64, 1)]);
        let reach = b.mul(steps, stride);
        for (end, choice) in ends.into_iter().zip([Intrinsic::SMin, Intrinsic::SMax]) {
            let outwards = b.intrinsic(choice, &[reach, b.zero(Type::I64)]);
            b.update(end, |b, end| b.add(end, outwards));
        }
    });
    ends.map(|end| b.get(end))
}

/// Makes `copy` describe a contiguous, shallow copy of `original`.
pub(super) fn duplicate(b: &mut Code<'_>, copy: Descriptor, original: Descriptor) {
    copy.copy_from(b, original);
    copy.set(b, Field::Attribute, ALLOCATABLE);
    copy.allocate(b);
    copy_elements(b, copy, original);
}

/// `original` is null if the callee cannot have changed its argument.
pub(super) fn copy_back(b: &mut Code<'_>, original: Descriptor, copy: Descriptor) {
    let is_wanted = b.icmp(Ne, original.0, 0);
    b.if_then(is_wanted, |b| copy_elements(b, original, copy));
    copy.free(b);
}

/// Copies the bytes of each element. A string is cut short, or filled with blanks.
pub(super) fn copy_elements(b: &mut Code<'_>, to: Descriptor, from: Descriptor) {
    let function = ("copy", Type::VOID, Inlining::Allowed);
    shared(b, function, [to.0, from.0], |b, params| {
        let sides @ [to, from] = params.map(Descriptor);
        let [bytes, given_bytes] = sides.map(|side| side.get(b, Field::ElementBytes));
        let code = to.get(b, Field::TypeCode);
        // These types are aligned to their size.
        let is_whole = to.has_type(b, *type_code::INTEGERS.start()..=*type_code::REALS.end());
        let whole_bytes = b.select(is_whole, bytes, 0);
        to.for_each_element(b, [from], |b, to, [from]| {
            for ty in [Type::I32, Type::I64] {
                let has_size = b.icmp(Eq, whole_bytes, b.module().size_of(ty));
                b.if_then(has_size, |b| {
                    let value = b.load(ty, from);
                    b.store(value, to);
                    b.continue_loop();
                });
            }
            let copied = b.intrinsic(Intrinsic::UMin, &[bytes, given_bytes]);
            copy_bytes(b, to, from, copied);
            let is_short = b.icmp(Slt, copied, bytes);
            b.if_then(is_short, |b| fill_with_blanks(b, to, [copied, bytes], code));
        });
    });
}

/// In the widest pieces that the addresses allow. The places may be the same.
pub(super) fn copy_bytes(b: &mut Code<'_>, to: Value, from: Value, bytes: Value) {
    let function = ("copy.bytes", Type::VOID, Inlining::Never);
    shared(b, function, [to, from, bytes], |b, [to, from, bytes]| {
        let addresses = [to, from].map(|address| b.cast(CastOp::PtrToInt, address, Type::I64));
        let low_bits = addresses
            .into_iter()
            .fold(bytes, |bits, address| b.or(bits, address));
        for ty in [Type::I64, Type::I32, Type::I8] {
            let size = b.module().size_of(ty);
            let excess = b.and(low_bits, size - 1);
            let is_aligned = b.icmp(Eq, excess, 0);
            b.if_then(is_aligned, |b| {
                let count = b.lshr(bytes, size.ilog2());
                b.for_range(0, count, |b, index| {
                    let piece = b.load_element(ty, from, index);
                    b.store_element(piece, to, index);
                });
                b.ret_void();
            });
        }
    });
}

fn fill_with_blanks(b: &mut Code<'_>, string: Value, [start, end]: [Value; 2], code: Value) {
    let function = ("blanks", Type::VOID, Inlining::Never);
    shared(
        b,
        function,
        [string, start, end, code],
        |b, [string, start, end, code]| {
            // Of the bytes of a wide blank, only the first is not zero.
            let is_narrow = b.icmp(Eq, code, type_code::CHAR);
            let is_medium = b.icmp(Eq, code, *type_code::WIDE_CHARS.start());
            let wide_mask = b.select(is_medium, 1_i64, 3_i64);
            let mask = b.select(is_narrow, 0, wide_mask);
            b.for_range(start, end, |b, index| {
                let within = b.and(index, mask);
                let is_first = b.icmp(Eq, within, 0);
                let byte = b.select(is_first, b' ', 0_u8);
                b.store_element(byte, string, index);
            });
        },
    );
}
