//! Array constructors whose size or length flang does not work out beforehand.
//!
//! The caller gives room for the state, which is four words.

use ompir_ir::IntPredicate::{Eq, Slt};
use ompir_ir::{Builder, Intrinsic, Type, Value, Variable};

use super::assign::{copy_bytes, copy_elements};
use super::derived::{DerivedTypes, Operation};
use super::descriptor::{self, Bound, Descriptor, Field};
use super::{Arguments, Code};
use crate::abi::fortran::Param;

struct State {
    /// The address of the descriptor of the array that is being made.
    array: Variable,
    count: Variable,
    capacity: Variable,
    /// Whether the elements have the length of the first value.
    takes_length: Variable,
}

impl State {
    fn new(b: &mut Code<'_>, given: Arguments) -> Self {
        let words = given.get(b, Param::Result);
        let mut word =
            |index: i32, ty| Variable::at(b.element_address(Type::I64, words, index), ty);
        Self {
            array: word(0, Type::PTR),
            count: word(1, Type::I64),
            capacity: word(2, Type::I64),
            takes_length: word(3, Type::I1),
        }
    }

    /// Adds `added` elements to the array, and gives the address of the first.
    fn grow(&self, b: &mut Code<'_>, added: Value) -> Value {
        let (array, only) = (Descriptor(b.get(self.array)), b.zero(Type::I32));
        let (count, capacity) = (b.get(self.count), b.get(self.capacity));
        let (bytes, needed) = (array.get(b, Field::ElementBytes), b.add(count, added));
        let (used_bytes, stated) = (b.mul(count, bytes), array.extent(b, only));
        let extent = b.intrinsic(Intrinsic::SMax, &[stated, needed]);
        array.set_bound(b, only, Bound::Extent, extent);
        let is_full = b.icmp(Slt, capacity, needed);
        b.if_then(is_full, |b| {
            let capacity = b.add(extent, count);
            let capacity_bytes = b.mul(capacity, bytes);
            let (old, new) = (
                array.get(b, Field::Base),
                descriptor::allocate(b, capacity_bytes),
            );
            copy_bytes(b, new, old, used_bytes);
            array.free(b);
            array.set(b, Field::Base, new);
            array.set_bound(b, only, Bound::Lower, b.int(Type::I64, 1));
            array.set_bound(b, only, Bound::Stride, bytes);
            b.set(self.capacity, capacity);
        });
        b.set(self.count, needed);
        let base = array.get(b, Field::Base);
        b.element_address(Type::I8, base, used_bytes)
    }
}

pub(super) fn begin(b: &mut Code<'_>, given: Arguments) {
    let (state, array) = (State::new(b, given), given.descriptor(b, Param::Array));
    let (is_allocated, size) = (array.is_allocated(b), array.size(b));
    // So even a first value with no elements has the array allocated.
    let capacity = b.select(is_allocated, size, -1);
    let takes_length = given.get(b, Param::Flag);
    b.set(state.array, array.0);
    b.set(state.count, 0);
    b.set(state.capacity, capacity);
    b.set(state.takes_length, takes_length);
}

/// Adds a value of any rank.
pub(super) fn push(b: &mut Code<'_>, given: Arguments, types: &DerivedTypes) {
    let (state, value) = (State::new(b, given), given.descriptor(b, Param::Array));
    let (array, capacity) = (Descriptor(b.get(state.array)), b.get(state.capacity));
    let (is_first, takes_length) = (b.icmp(Eq, capacity, -1), b.get(state.takes_length));
    let sets_length = b.and(is_first, takes_length);
    let [own_bytes, given_bytes] = [array, value].map(|side| side.get(b, Field::ElementBytes));
    let bytes = b.select(sets_length, given_bytes, own_bytes);
    array.set(b, Field::ElementBytes, bytes);

    let added = value.size(b);
    let (place, section) = (state.grow(b, added), Descriptor::temporary(b));
    section.copy_from(b, value);
    section.set(b, Field::Base, place);
    section.set(b, Field::ElementBytes, bytes);
    section.make_contiguous(b);
    copy_elements(b, section, value);
    types.apply(b, Operation::Deepen, section);
}

/// Adds a scalar that is no more than its bytes.
pub(super) fn push_bytes(b: &mut Code<'_>, given: Arguments) {
    let (state, scalar) = (State::new(b, given), given.get(b, Param::Other));
    let place = state.grow(b, b.int(Type::I64, 1));
    let bytes = Descriptor(b.get(state.array)).get(b, Field::ElementBytes);
    copy_bytes(b, place, scalar, bytes);
}
