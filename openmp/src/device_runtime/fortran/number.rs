//! Numbers whose kind may be known only at run time. All are computed in the widest kind.

use ompir_ir::IntPredicate::{Eq, Ne};
use ompir_ir::{Builder, Signedness, Type, Value};

use super::descriptor::{Descriptor, Field, type_code};
use super::{Code, Inlining, fail, shared};
use crate::abi::fortran::Element;

const INTEGERS: &[Type] = &[Type::I8, Type::I16, Type::I32, Type::I64];
const REALS: &[Type] = &[Type::F32, Type::F64];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Class {
    /// Logical values are among these.
    Integer,
    Real,
    Complex,
}

/// An `i64`, an `f64`, or the two `f64` of a complex number.
pub(super) type Number = smallvec::SmallVec<[Value; 2]>;

/// How numbers lie in memory.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub(super) class: Class,
    /// The size of a number, or of each of its parts.
    pub(super) part_bytes: Value,
}

impl Class {
    pub(super) fn part_type(self) -> Type {
        if self == Self::Integer {
            Type::I64
        } else {
            Type::F64
        }
    }

    pub(super) fn parts(self) -> usize {
        if self == Self::Complex { 2 } else { 1 }
    }

    fn kinds(self) -> &'static [Type] {
        if self == Self::Integer {
            INTEGERS
        } else {
            REALS
        }
    }

    /// Builds `case` for each of `classes`, and runs the one that the elements of `array` have.
    pub(super) fn choose(
        b: &mut Code<'_>,
        array: Descriptor,
        classes: &[Self],
        mut case: impl FnMut(&mut Code<'_>, Format),
    ) {
        let done = b.new_block("chosen");
        for &class in classes {
            let codes = match class {
                Self::Integer => type_code::INTEGERS,
                Self::Real => type_code::REALS,
                Self::Complex => type_code::COMPLEXES,
            };
            let is_it = array.has_type(b, codes);
            b.if_then(is_it, |b| {
                let format = Format::of(b, array, class);
                case(b, format);
                b.br(done);
            });
        }
        fail(
            b,
            "an array has a type for which a GPU lacks this operation",
        );
        b.switch_to(done);
    }
}

impl Format {
    pub(super) fn of(b: &mut Code<'_>, array: Descriptor, class: Class) -> Self {
        let bytes = array.get(b, Field::ElementBytes);
        let part_bytes = b.lshr(bytes, class.parts() - 1);
        Self { class, part_bytes }
    }

    /// That of the elements of `array`, of which a routine's name has said something.
    pub(super) fn named(b: &mut Code<'_>, array: Descriptor, element: Element) -> Self {
        let (class, ty) = match element {
            Element::Integer(ty) => (Class::Integer, ty),
            Element::Real(ty) => (Class::Real, ty),
            Element::Complex(ty) => (Class::Complex, ty),
            Element::Logical => return Self::of(b, array, Class::Integer),
        };
        let part_bytes = b.value(b.module().size_of(ty));
        Self { class, part_bytes }
    }

    /// That of `INTEGER(kind)`.
    pub(super) fn integer(b: &mut Code<'_>, kind: Value) -> Self {
        let part_bytes = b.convert(kind, Type::I64, Signedness::Unsigned);
        Self {
            class: Class::Integer,
            part_bytes,
        }
    }

    fn part(self, b: &mut Code<'_>, address: Value, index: usize) -> Value {
        match index {
            0 => address,
            _ => b.element_address(Type::I8, address, self.part_bytes),
        }
    }

    pub(super) fn load(self, b: &mut Code<'_>, address: Value) -> Number {
        let wide = self.class.part_type();
        let name = format!("load.{wide:?}");
        let load = |index| {
            let arguments = [self.part(b, address, index), self.part_bytes];
            shared(
                b,
                (&name, wide, Inlining::Allowed),
                arguments,
                |b, [address, bytes]| {
                    by_kind(b, self.class, bytes, |b, ty| {
                        let part = b.load(ty, address);
                        let part = b.convert(part, wide, Signedness::Signed);
                        b.ret(part);
                    });
                },
            )
        };
        (0..self.class.parts()).map(load).collect()
    }

    pub(super) fn store(self, b: &mut Code<'_>, number: &[Value], address: Value) {
        let name = format!("store.{:?}", self.class.part_type());
        for (index, &part) in number.iter().enumerate() {
            let arguments = [part, self.part(b, address, index), self.part_bytes];
            shared(
                b,
                (&name, Type::VOID, Inlining::Allowed),
                arguments,
                |b, [part, address, bytes]| {
                    by_kind(b, self.class, bytes, |b, ty| {
                        let part = b.convert(part, ty, Signedness::Signed);
                        b.store(part, address);
                        b.ret_void();
                    });
                },
            );
        }
    }

    pub(super) fn load_truth(self, b: &mut Code<'_>, address: Value) -> Value {
        let number = self.load(b, address);
        b.icmp(Ne, number[0], 0)
    }
}

/// Builds `case`, which must return, for each kind of the class, and runs that of size `bytes`.
pub(super) fn by_kind(
    b: &mut Code<'_>,
    class: Class,
    bytes: Value,
    case: impl Fn(&mut Code<'_>, Type),
) {
    for &ty in class.kinds() {
        let is_it = b.icmp(Eq, bytes, b.module().size_of(ty));
        b.if_then(is_it, |b| case(b, ty));
    }
    fail(
        b,
        "an array has a kind for which a GPU lacks this operation",
    );
}

pub(super) fn multiply(b: &mut Code<'_>, class: Class, left: &[Value], right: &[Value]) -> Number {
    match class {
        Class::Integer => [b.mul(left[0], right[0])].into_iter().collect(),
        Class::Real => [b.fmul(left[0], right[0])].into_iter().collect(),
        Class::Complex => {
            let [both_real, both_imaginary, mixed, swapped] =
                [(0, 0), (1, 1), (0, 1), (1, 0)].map(|(i, j)| b.fmul(left[i], right[j]));
            [b.fsub(both_real, both_imaginary), b.fadd(mixed, swapped)].into()
        }
    }
}
