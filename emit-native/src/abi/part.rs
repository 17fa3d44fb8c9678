//! Groups the scalars that legalisation has made of a value into what each register holds.

use std::ops::Range;

use cranelift_codegen::ir::{self as clif, types};
use ompir_ir::{Align, Module, Signedness, Type};

use super::Abi;

/// What one register, or one place on the stack, holds.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) struct Part {
    /// Which of the arguments, or of the results, it is made of.
    pub(crate) pieces: Range<usize>,
    pub(crate) form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Form {
    /// An integer or a pointer of so many bits, and how it is extended.
    Integer(u32, Signedness),
    /// A `float` or a `double`.
    Real(clif::Type),
    /// Lanes of so many bits in a vector register. A `half` is one such lane.
    Lanes(u32),
    /// A pointer to so many bytes, which are passed by value.
    Bytes(u64, Align),
}

impl Part {
    pub(crate) fn is_float(&self) -> bool {
        matches!(self.form, Form::Real(_) | Form::Lanes(_))
    }

    /// The bytes that it needs in memory: a power of two.
    pub(crate) fn size(&self) -> u64 {
        let bits = match self.form {
            Form::Integer(bits, _) => bits,
            Form::Real(ty) => ty.bits(),
            Form::Lanes(bits) => bits * self.pieces.len() as u32,
            Form::Bytes(..) => 64,
        };
        bits.div_ceil(8).next_power_of_two().into()
    }

    /// Its type in a register.
    pub(crate) fn ty(&self) -> clif::Type {
        match (self.form, self.size()) {
            (Form::Integer(..), ..=4) => types::I32,
            (Form::Integer(..) | Form::Bytes(..), _) => types::I64,
            (Form::Real(ty), _) => ty,
            (Form::Lanes(_), ..=8) => types::F64,
            (Form::Lanes(_), _) => types::I64X2,
        }
    }
}

/// The parts of one value.
pub(super) struct Parts {
    pub(super) list: Vec<Part>,
    /// The number of the piece after the last.
    pub(super) end: usize,
    /// Whether C passes a value of this type in these parts.
    pub(super) follows_c: bool,
}

impl Parts {
    pub(super) fn of(
        module: &Module,
        abi: Abi,
        ty: Type,
        extension: Signedness,
        first: usize,
    ) -> Self {
        let mut parts = Self {
            list: Vec::new(),
            end: first,
            follows_c: true,
        };
        parts.add(module, abi, ty, extension);
        parts
    }

    fn push(&mut self, form: Form, count: usize) {
        self.list.push(Part {
            pieces: self.end..self.end + count,
            form,
        });
        self.end += count;
    }

    fn add(&mut self, module: &Module, abi: Abi, ty: Type, extension: Signedness) {
        let bits_of = |ty| module.bits_of(ty).unwrap_or(0) as u32;
        match (ty, module.as_vector(ty)) {
            (Type::F16 | Type::BF16, _) => self.push(Form::Lanes(16), 1),
            (Type::F32, _) => self.push(Form::Real(types::F32), 1),
            (Type::F64, _) => self.push(Form::Real(types::F64), 1),
            _ if ty.is_scalar() => {
                for done in (0..bits_of(ty)).step_by(64) {
                    self.push(Form::Integer((bits_of(ty) - done).min(64), extension), 1);
                }
            }
            (_, Some((element, 1))) if abi.is_x86() => self.add(module, abi, element, extension),
            (_, Some((element, len))) if let bits @ (8 | 16 | 32 | 64) = bits_of(element) => {
                // Which registers hold a longer vector depends on the other side's compiler flags.
                self.follows_c &= bits * len <= 128 && (abi.is_x86() || bits * len >= 64);
                for done in (0..len).step_by((128 / bits) as usize) {
                    self.push(Form::Lanes(bits), (len - done).min(128 / bits) as usize);
                }
            }
            (_, vector) => {
                self.follows_c &= vector.is_none();
                for member in module.member_types(ty) {
                    self.add(module, abi, member, extension);
                }
            }
        }
    }
}
