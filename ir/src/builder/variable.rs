//! Mutable locals.

use crate::{Type, Value};

/// A mutable local. It is a stack slot while the function is built, and becomes SSA values when
/// the module is finished, unless its address has escaped.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Variable {
    address: Value,
    ty: Type,
}

impl Variable {
    /// The variable of type `ty` that is stored at `address`.
    pub fn at(address: Value, ty: Type) -> Self {
        Self { address, ty }
    }

    /// Where it is stored.
    pub fn address(self) -> Value {
        self.address
    }

    /// The type of its value.
    pub fn ty(self) -> Type {
        self.ty
    }
}
