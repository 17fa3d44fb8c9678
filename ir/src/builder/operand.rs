//! Values and Rust literals, as the builder takes them.

use crate::{Const, Inst, Module, Type, Value};

/// A [`Value`], or a Rust number or `bool`.
///
/// A literal takes the type that its place calls for, such as that of the other operand, and
/// otherwise the type that it has in Rust. One that does not fit that type is a misuse.
#[derive(Clone, Copy, Debug)]
pub struct Operand(Kind);

#[derive(Clone, Copy, Debug)]
enum Kind {
    Value(Value),
    Int(i128, Type),
    Float(f64, Type),
}

impl Operand {
    pub(super) fn as_value(self) -> Option<Value> {
        match self.0 {
            Kind::Value(value) => Some(value),
            Kind::Int(..) | Kind::Float(..) => None,
        }
    }

    /// The number, read as signed, if this is an integer literal or constant.
    #[doc(hidden)]
    pub fn as_integer(self, module: &Module) -> Option<i128> {
        match self.0 {
            Kind::Value(value) => module.as_signed(value),
            Kind::Int(value, _) => Some(value),
            Kind::Float(..) => None,
        }
    }

    /// The value, or why the literal cannot be one of the `wanted` type.
    pub(super) fn to_value(self, module: &Module, wanted: Option<Type>) -> Result<Value, String> {
        let (own, literal): (Type, &dyn std::fmt::Debug) = match &self.0 {
            Kind::Value(value) => return Ok(*value),
            Kind::Int(value, ty) => (*ty, value),
            Kind::Float(value, ty) => (*ty, value),
        };
        let ty = wanted.unwrap_or(own);
        let scalar = module.scalar_type(ty);
        let fits =
            |value: i128, bits: u32| bits >= 127 || (-(1 << bits) / 2..1 << bits).contains(&value);
        Ok(Value::from(match self.0 {
            Kind::Int(value, _) if scalar.as_int().is_some_and(|bits| fits(value, bits)) => {
                module.const_int(ty, value)
            }
            Kind::Int(0, _) if scalar.is_ptr() => module.const_zero(ty),
            Kind::Int(value, _) if scalar.is_float() => module.const_float(ty, value as f64),
            Kind::Float(value, _) if scalar.is_float() => module.const_float(ty, value),
            _ => {
                return Err(format!(
                    "the literal {literal:?} does not fit {}",
                    module.display_type(ty)
                ));
            }
        }))
    }
}

macro_rules! operands_from {
    ($($source:ty),* => |$it:ident| $kind:expr) => {$(
        impl From<$source> for Operand {
            fn from($it: $source) -> Self {
                Self($kind)
            }
        }
    )*};
}

operands_from!(Value => |value| Kind::Value(value));
operands_from!(Const, Inst => |value| Kind::Value(value.into()));
operands_from!(bool => |value| Kind::Int(value.into(), Type::I1));
operands_from!(i8, u8, i16, u16, i32, u32, i64, u64 => |value| Kind::Int(value.into(), Type::int(8 * size_of_val(&value) as u32)));
operands_from!(usize => |value| Kind::Int(value as i128, Type::I64));
operands_from!(i128 => |value| Kind::Int(value, Type::I128));
operands_from!(f32 => |value| Kind::Float(value.into(), Type::F32));
operands_from!(f64 => |value| Kind::Float(value, Type::F64));
