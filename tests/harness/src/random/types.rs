//! The types and constants of generated programs.

use std::fmt::{self, Display};

use fastrand::Rng;
use ompir_simulator::float::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Int(u32),
    Float(Format),
}

impl Scalar {
    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Float(format) => format.width(),
        }
    }

    /// The bits of a value that is likely to be a special case of something. Never a signalling NaN.
    pub(crate) fn interesting(self, random: &mut Rng) -> u128 {
        match self {
            Self::Int(bits) => interesting_integer(bits, random),
            Self::Float(format) => interesting_float(format, random).into(),
        }
    }

    fn constant(self, bits: u128) -> String {
        match self {
            Self::Int(1) => (bits & 1 != 0).to_string(),
            Self::Int(width) => {
                ((bits << (128 - width)).cast_signed() >> (128 - width)).to_string()
            }
            Self::Float(Format::F16) => format!("0xH{bits:04X}"),
            Self::Float(Format::BF16) => format!("0xR{bits:04X}"),
            Self::Float(format) => format!("0x{:016X}", format.decode(bits as u64).to_bits()),
        }
    }
}

fn interesting_integer(bits: u32, random: &mut Rng) -> u128 {
    let all = u128::MAX >> (128 - bits);
    let near = |value: u128, random: &mut Rng| value.wrapping_add_signed(random.i128(-1..=1));
    all & match random.u8(..12) {
        0 => near(0, random),
        1 => near(1 << (bits - 1), random),
        2 | 3 => near(1 << random.u32(..bits), random),
        4 | 5 => random.i128(-20..70).cast_unsigned(),
        6 => all << random.u32(..bits) >> random.u32(..bits),
        7 | 8 => (random.u128(..) & all) >> random.u32(..bits),
        _ => random.u128(..),
    }
}

fn interesting_float(format: Format, random: &mut Rng) -> u64 {
    let (infinity, least_normal) = (format.infinity(), 1 << format.fraction_bits());
    let magnitude = match random.u8(..16) {
        0 => [0, 0, infinity, quiet_nan(format)][random.usize(..4)],
        1 => [1, least_normal - 1, least_normal, infinity - 1][random.usize(..4)],
        2 => random.u64(..least_normal * 4),
        3..=5 => random.u64(..infinity),
        6 | 7 => format.encode(f64::from(random.u8(..20)) / 2.0),
        8 => (format.encode(2f64.powi(random.i32(-3..66))) + random.u64(..3) - 1).min(infinity),
        _ => format.encode(random.f64() * 2f64.powi(random.i32(-4..10))),
    };
    if random.u8(..3) == 0 {
        magnitude | format.sign()
    } else {
        magnitude
    }
}

pub(crate) fn quiet_nan(format: Format) -> u64 {
    format.infinity() | 1 << (format.fraction_bits() - 1)
}

/// A scalar, or a vector of more than one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Number {
    pub scalar: Scalar,
    pub lanes: u32,
}

pub(crate) const I1: Number = Number::int(1);
pub(crate) const I8: Number = Number::int(8);
pub(crate) const I32: Number = Number::int(32);
pub(crate) const I64: Number = Number::int(64);

impl Number {
    pub(crate) const fn int(bits: u32) -> Self {
        Self {
            scalar: Scalar::Int(bits),
            lanes: 1,
        }
    }

    pub(crate) const fn float(format: Format) -> Self {
        Self {
            scalar: Scalar::Float(format),
            lanes: 1,
        }
    }

    /// As many lanes of another scalar.
    pub(crate) fn of(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub(crate) fn of_int(self, bits: u32) -> Self {
        self.of(Scalar::Int(bits))
    }

    pub(crate) fn element(self) -> Self {
        Self { lanes: 1, ..self }
    }

    pub(crate) fn bits(self) -> u32 {
        self.scalar.bits()
    }

    pub(crate) fn format(self) -> Option<Format> {
        match self.scalar {
            Scalar::Int(_) => None,
            Scalar::Float(format) => Some(format),
        }
    }

    /// The bytes that a store writes.
    pub(crate) fn bytes(self) -> u32 {
        (self.bits() * self.lanes).div_ceil(8)
    }

    /// Itself, or with each lane widened to a power of two bytes if a store would leave padding.
    pub(crate) fn storable(self) -> Self {
        let is_whole =
            self.bits().is_multiple_of(8) && (self.lanes == 1 || self.bits().is_power_of_two());
        if is_whole {
            self
        } else {
            self.of_int(self.bits().next_power_of_two().max(8))
        }
    }

    /// How an intrinsic's name spells it.
    pub(crate) fn suffix(self) -> String {
        let scalar = match self.scalar {
            Scalar::Int(bits) => format!("i{bits}"),
            Scalar::Float(Format::BF16) => "bf16".into(),
            Scalar::Float(format) => format!("f{}", format.width()),
        };
        if self.lanes == 1 {
            scalar
        } else {
            format!("v{}{scalar}", self.lanes)
        }
    }

    pub(crate) fn constant(self, mut lane: impl FnMut() -> u128) -> Value {
        if self.lanes == 1 {
            return Value::new(self, self.scalar.constant(lane()));
        }
        let lanes =
            (0..self.lanes).map(|_| format!("{} {}", self.element(), self.scalar.constant(lane())));
        Value::new(self, format!("<{}>", list(lanes)))
    }

    /// The same bits in each lane.
    pub(crate) fn splat(self, bits: impl Into<i128>) -> Value {
        let bits = bits.into().cast_unsigned();
        self.constant(|| bits)
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            _ if self.lanes > 1 => write!(f, "<{} x {}>", self.lanes, self.element()),
            Scalar::Int(bits) => write!(f, "i{bits}"),
            Scalar::Float(Format::F16) => f.write_str("half"),
            Scalar::Float(Format::BF16) => f.write_str("bfloat"),
            Scalar::Float(Format::F32) => f.write_str("float"),
            Scalar::Float(Format::F64) => f.write_str("double"),
        }
    }
}

/// An address space, by the number that both GPU families give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Generic = 0,
    Global = 1,
    Shared = 3,
    Constant = 4,
    Private = 5,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Number(Number),
    Pointer(Space),
    Struct(Vec<Type>),
    Array(usize, Box<Type>),
}

impl Type {
    /// Empty for what is not an aggregate.
    pub(crate) fn members(&self) -> Vec<Self> {
        match self {
            Self::Number(_) | Self::Pointer(_) => Vec::new(),
            Self::Struct(fields) => fields.clone(),
            Self::Array(count, element) => vec![(**element).clone(); *count],
        }
    }
}

impl From<Number> for Type {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

impl From<Space> for Type {
    fn from(space: Space) -> Self {
        Self::Pointer(space)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Pointer(Space::Generic) => f.write_str("ptr"),
            Self::Pointer(space) => write!(f, "ptr addrspace({})", *space as u8),
            Self::Struct(fields) => write!(f, "{{ {} }}", list(fields)),
            Self::Array(count, element) => write!(f, "[{count} x {element}]"),
        }
    }
}

/// An operand. It prints with its type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub ty: Type,
    pub name: String,
}

impl Value {
    pub(crate) fn new(ty: impl Into<Type>, name: impl Into<String>) -> Self {
        Self {
            ty: ty.into(),
            name: name.into(),
        }
    }

    pub(crate) fn number(&self) -> Number {
        match self.ty {
            Type::Number(number) => number,
            _ => panic!("`{self}` is not a number"),
        }
    }

    pub(crate) fn space(&self) -> Space {
        match self.ty {
            Type::Pointer(space) => space,
            _ => panic!("`{self}` is not a pointer"),
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
