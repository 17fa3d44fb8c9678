//! Flang's descriptors, and walking the arrays that they describe.
//!
//! A walk goes line by line. A line is the elements whose subscripts differ only in one dimension,
//! so the inner loop is a stride, and an array of rank 1 needs no division. A scalar is taken to
//! be any line of any array.

use ompir_ir::IntPredicate::{Eq, Ne, Sgt, Ult};
use ompir_ir::{Builder, Intrinsic, Signedness, Type, Value, Variable};

use super::{Code, Inlining, call_library, fail_if, shared};

pub(super) const VERSION: i32 = 20240719;
pub(super) const ALLOCATABLE: u8 = 2;
pub(super) const POINTER: u8 = 1;
/// The bit of [`Field::Extra`] for an addendum, which follows the dimensions and starts with the
/// address of the derived type's description.
pub(super) const HAS_ADDENDUM: u8 = 1;

const HEADER_BYTES: i32 = 24;
const DIMENSION_BYTES: i32 = 24;
const ADDENDUM_BYTES: i32 = 16;
const HIGHEST_RANK: i32 = 15;

/// What `ISO_Fortran_binding.h` numbers the types.
pub(super) mod type_code {
    use std::ops::RangeInclusive;

    /// Kinds 1 to 16, as are the unsigned ones.
    pub(in super::super) const INTEGERS: RangeInclusive<u8> = 7..=11;
    pub(in super::super) const UNSIGNED: RangeInclusive<u8> = 45..=49;
    /// Kinds 2 to 8.
    pub(in super::super) const WIDE_LOGICALS: RangeInclusive<u8> = 13..=15;
    pub(in super::super) const BOOL: u8 = 39;
    /// Kinds 4 and 8.
    pub(in super::super) const REALS: RangeInclusive<u8> = 27..=28;
    pub(in super::super) const COMPLEXES: RangeInclusive<u8> = 34..=35;
    pub(in super::super) const CHAR: u8 = 40;
    pub(in super::super) const WIDE_CHARS: RangeInclusive<u8> = 43..=44;
    pub(in super::super) const STRUCT: u8 = 42;
    pub(in super::super) const OTHER: u8 = 255;
}

#[derive(Clone, Copy)]
pub(super) enum Field {
    Base,
    ElementBytes,
    Version,
    Rank,
    TypeCode,
    Attribute,
    Extra,
}

#[derive(Clone, Copy)]
pub(super) enum Bound {
    Lower,
    Extent,
    /// In bytes.
    Stride,
}

/// The address of a descriptor. Ranks and dimensions are `i32`, and dimensions count from 0.
#[derive(Clone, Copy)]
pub(super) struct Descriptor(pub(super) Value);

#[derive(Clone, Copy)]
pub(super) struct Line {
    pub(super) start: Value,
    pub(super) stride: Value,
}

impl Line {
    pub(super) fn element(self, b: &mut Code<'_>, index: Value) -> Value {
        let offset = b.mul(index, self.stride);
        b.element_address(Type::I8, self.start, offset)
    }
}

impl Descriptor {
    /// One in the function's frame, with room for any rank.
    pub(super) fn temporary(b: &mut Code<'_>) -> Self {
        let bytes = HEADER_BYTES + HIGHEST_RANK * DIMENSION_BYTES + ADDENDUM_BYTES;
        Self(b.stack_slot(b.module().array_type(Type::I64, bytes as u64 / 8)))
    }

    fn field(self, b: &mut Code<'_>, field: Field) -> Variable {
        let (offset, ty) = match field {
            Field::Base => (0, Type::PTR),
            Field::ElementBytes => (8, Type::I64),
            Field::Version => (16, Type::I32),
            Field::Rank => (20, Type::I8),
            Field::TypeCode => (21, Type::I8),
            Field::Attribute => (22, Type::I8),
            Field::Extra => (23, Type::I8),
        };
        Variable::at(b.element_address(Type::I8, self.0, offset), ty)
    }

    pub(super) fn get(self, b: &mut Code<'_>, field: Field) -> Value {
        let field = self.field(b, field);
        b.get(field)
    }

    pub(super) fn set(self, b: &mut Code<'_>, field: Field, value: impl Into<ompir_ir::Operand>) {
        let field = self.field(b, field);
        b.set(field, value);
    }

    pub(super) fn rank(self, b: &mut Code<'_>) -> Value {
        let rank = self.get(b, Field::Rank);
        b.convert(rank, Type::I32, Signedness::Unsigned)
    }

    pub(super) fn is_array(self, b: &mut Code<'_>) -> Value {
        let rank = self.get(b, Field::Rank);
        b.icmp(Ne, rank, 0)
    }

    pub(super) fn is_allocated(self, b: &mut Code<'_>) -> Value {
        let base = self.get(b, Field::Base);
        b.icmp(Ne, base, 0)
    }

    pub(super) fn has_type(self, b: &mut Code<'_>, codes: std::ops::RangeInclusive<u8>) -> Value {
        let code = self.get(b, Field::TypeCode);
        let index = b.sub(code, *codes.start());
        b.icmp(Ult, index, codes.len() as u8)
    }

    pub(super) fn is_character(self, b: &mut Code<'_>) -> Value {
        let is_narrow = self.has_type(b, type_code::CHAR..=type_code::CHAR);
        let is_wide = self.has_type(b, type_code::WIDE_CHARS);
        b.or(is_narrow, is_wide)
    }

    fn dimension(self, b: &mut Code<'_>, dimension: Value) -> Value {
        let before = b.mul(dimension, DIMENSION_BYTES);
        let offset = b.add(before, HEADER_BYTES);
        b.element_address(Type::I8, self.0, offset)
    }

    pub(super) fn bound(self, b: &mut Code<'_>, dimension: Value, bound: Bound) -> Value {
        let dimension = self.dimension(b, dimension);
        b.load_element(Type::I64, dimension, bound as i32)
    }

    pub(super) fn set_bound(self, b: &mut Code<'_>, dimension: Value, bound: Bound, value: Value) {
        let dimension = self.dimension(b, dimension);
        b.store_element(value, dimension, bound as i32);
    }

    pub(super) fn for_each_dimension(
        self,
        b: &mut Code<'_>,
        visit: impl FnOnce(&mut Code<'_>, Value),
    ) {
        let rank = self.rank(b);
        b.for_range(0, rank, |b, dimension| visit(b, dimension));
    }

    pub(super) fn has_addendum(self, b: &mut Code<'_>) -> Value {
        let extra = self.get(b, Field::Extra);
        let flag = b.and(extra, HAS_ADDENDUM);
        b.icmp(Ne, flag, 0)
    }

    /// Where the address of the derived type's description is, if there is an addendum.
    pub(super) fn addendum(self, b: &mut Code<'_>) -> Value {
        let rank = self.rank(b);
        self.dimension(b, rank)
    }

    /// The address of the derived type's description, or null.
    pub(super) fn derived_type(self, b: &mut Code<'_>) -> Value {
        let has_addendum = self.has_addendum(b);
        let read = |b: &mut Code<'_>| {
            let addendum = self.addendum(b);
            b.load(Type::PTR, addendum)
        };
        b.if_else_value(has_addendum, read, |b| b.zero(Type::PTR))
    }

    /// Makes this a copy of `source`.
    pub(super) fn copy_from(self, b: &mut Code<'_>, source: Self) {
        let (rank, has_addendum) = (source.rank(b), source.has_addendum(b));
        let dimensions = b.mul(rank, DIMENSION_BYTES / 8);
        let others = b.select(
            has_addendum,
            (HEADER_BYTES + ADDENDUM_BYTES) / 8,
            HEADER_BYTES / 8,
        );
        let words = b.add(dimensions, others);
        b.for_range(0, words, |b, index| {
            let word = b.load_element(Type::I64, source.0, index);
            b.store_element(word, self.0, index);
        });
    }

    /// Fills in the header of an allocatable that has no addendum and is not allocated.
    pub(super) fn establish(self, b: &mut Code<'_>, code: Value, bytes: Value, rank: Value) {
        let rank = b.convert(rank, Type::I8, Signedness::Unsigned);
        self.set(b, Field::Base, 0);
        self.set(b, Field::ElementBytes, bytes);
        self.set(b, Field::Version, VERSION);
        self.set(b, Field::Rank, rank);
        self.set(b, Field::TypeCode, code);
        self.set(b, Field::Attribute, ALLOCATABLE);
        self.set(b, Field::Extra, 0);
    }

    /// Sets the strides to leave no gaps, and gives the size of the whole in bytes.
    pub(super) fn make_contiguous(self, b: &mut Code<'_>) -> Value {
        let element_bytes = self.get(b, Field::ElementBytes);
        let bytes = b.variable(element_bytes);
        self.for_each_dimension(b, |b, dimension| {
            let (stride, extent) = (b.get(bytes), self.extent(b, dimension));
            self.set_bound(b, dimension, Bound::Stride, stride);
            b.update(bytes, |b, _| b.mul(stride, extent));
        });
        b.get(bytes)
    }

    /// Gives it contiguous memory for the extents that it has.
    pub(super) fn allocate(self, b: &mut Code<'_>) {
        let function = ("allocate", Type::VOID, Inlining::Never);
        shared(b, function, [self.0], |b, params| {
            let [array] = params.map(Self);
            let bytes = array.make_contiguous(b);
            let base = allocate(b, bytes);
            array.set(b, Field::Base, base);
        });
    }

    pub(super) fn free(self, b: &mut Code<'_>) {
        let base = self.get(b, Field::Base);
        call_library(b, "free", Type::VOID, &[base]);
        self.set(b, Field::Base, 0);
    }

    pub(super) fn extent(self, b: &mut Code<'_>, dimension: Value) -> Value {
        let extent = self.bound(b, dimension, Bound::Extent);
        b.intrinsic(Intrinsic::SMax, &[extent, b.zero(Type::I64)])
    }

    pub(super) fn size(self, b: &mut Code<'_>) -> Value {
        self.lines(b, b.int(Type::I32, -1))
    }

    /// The number of lines along `dimension`.
    pub(super) fn lines(self, b: &mut Code<'_>, dimension: Value) -> Value {
        let function = ("lines", Type::I64, Inlining::Allowed);
        shared(b, function, [self.0, dimension], |b, [array, along]| {
            let count = b.variable(1_i64);
            Self(array).for_each_dimension(b, |b, dimension| {
                let (is_along, extent) = (
                    b.icmp(Eq, dimension, along),
                    Self(array).extent(b, dimension),
                );
                let factor = b.select(is_along, 1, extent);
                b.update(count, |b, count| b.mul(count, factor));
            });
            let count = b.get(count);
            b.ret(count);
        })
    }

    /// The number of elements in a line along `dimension`.
    pub(super) fn length(self, b: &mut Code<'_>, dimension: Value) -> Value {
        let is_array = self.is_array(b);
        b.if_else_value(
            is_array,
            |b| self.extent(b, dimension),
            |b| b.int(Type::I64, 1),
        )
    }

    /// The line along `dimension` that has this number, in the order of the elements.
    pub(super) fn line(self, b: &mut Code<'_>, dimension: Value, number: Value) -> Line {
        let (base, rank, zero) = (self.get(b, Field::Base), self.rank(b), b.zero(Type::I64));
        let (is_array, has_more_lines) = (self.is_array(b), b.icmp(Sgt, rank, 1));
        let stride = b.if_else_value(
            is_array,
            |b| self.bound(b, dimension, Bound::Stride),
            |_| zero,
        );
        let offset = b.if_else_value(
            has_more_lines,
            |b| self.line_offset(b, dimension, number),
            |_| zero,
        );
        let start = b.element_address(Type::I8, base, offset);
        Line { start, stride }
    }

    fn line_offset(self, b: &mut Code<'_>, dimension: Value, number: Value) -> Value {
        let function = ("line", Type::I64, Inlining::Never);
        shared(
            b,
            function,
            [self.0, dimension, number],
            |b, [array, along, number]| {
                let (array, offset, rest) = (Self(array), b.variable(0_i64), b.variable(number));
                array.for_each_dimension(b, |b, dimension| {
                    let is_along = b.icmp(Eq, dimension, along);
                    b.if_then(is_along, |b| b.continue_loop());
                    let subscript = array.take_subscript(b, dimension, rest);
                    let stride = array.bound(b, dimension, Bound::Stride);
                    let bytes = b.mul(subscript, stride);
                    b.update(offset, |b, offset| b.add(offset, bytes));
                });
                let offset = b.get(offset);
                b.ret(offset);
            },
        )
    }

    /// Takes the subscript in `dimension`, counted from 0, off the low end of an element's number.
    pub(super) fn take_subscript(
        self,
        b: &mut Code<'_>,
        dimension: Value,
        rest: Variable,
    ) -> Value {
        let (number, extent) = (b.get(rest), self.extent(b, dimension));
        let is_within = b.icmp(Ult, number, extent);
        let above = b.if_else_value(is_within, |b| b.zero(Type::I64), |b| b.udiv(number, extent));
        b.set(rest, above);
        let passed = b.mul(above, extent);
        b.sub(number, passed)
    }

    /// Gives `visit` the addresses of each element and of those that match it in `others`.
    pub(super) fn for_each_element<const N: usize>(
        self,
        b: &mut Code<'_>,
        others: [Self; N],
        visit: impl FnOnce(&mut Code<'_>, Value, [Value; N]),
    ) {
        let first = b.zero(Type::I32);
        let (lines, length) = (self.lines(b, first), self.length(b, first));
        b.for_range(0, lines, |b, number| {
            let own = self.line(b, first, number);
            let others = others.map(|other| other.line(b, first, number));
            b.for_range(0, length, |b, index| {
                let own = own.element(b, index);
                let others = others.map(|other| other.element(b, index));
                visit(b, own, others);
            });
        });
    }
}

/// Memory from `malloc`. It is not null even for no bytes, since null stands for "not allocated".
pub(super) fn allocate(b: &mut Code<'_>, bytes: Value) -> Value {
    let bytes = b.intrinsic(Intrinsic::UMax, &[bytes, b.int(Type::I64, 1)]);
    let memory = call_library(b, "malloc", Type::PTR, &[bytes]);
    let has_failed = b.icmp(Eq, memory, 0);
    fail_if(b, has_failed, "the GPU's heap has no room for an array");
    memory
}
