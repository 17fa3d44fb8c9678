//! The Rust values that are scalars of the IR. Each crosses to generated code in a 64-bit word.

use ompir_ir::Type;

pub(super) mod word {
    use ompir_ir::Type;

    /// A value in the low bits of a word. The other bits mean nothing.
    pub trait InWord: Copy {
        const TYPE: Type;

        fn to_word(self) -> u64;

        fn from_word(word: u64) -> Self;
    }
}

use self::word::InWord;

/// An integer of up to 64 bits, a `bool`, a float or a raw pointer. The IR's integers have no
/// sign, so `i32` and `u32` are both its `i32`.
pub trait Scalar: InWord {}

/// What a function can return: a [`Scalar`], or `()` for `void`.
pub trait Returned: InWord {}

impl<T: Scalar> Returned for T {}

impl Returned for () {}

impl InWord for () {
    const TYPE: Type = Type::VOID;

    fn to_word(self) -> u64 {
        0
    }

    fn from_word(_: u64) {}
}

macro_rules! scalars {
    ($($(<$pointee:ident>)? for $rust:ty = $ty:expr, |$value:ident| $to:expr, |$word:ident| $from:expr;)*) => {$(
        impl $(<$pointee>)? Scalar for $rust {}

        impl $(<$pointee>)? From<$rust> for super::Argument<'_> {
            fn from(value: $rust) -> Self {
                Self::scalar(value)
            }
        }

        impl $(<$pointee>)? InWord for $rust {
            const TYPE: Type = $ty;

            fn to_word(self) -> u64 {
                let $value = self;
                $to
            }

            fn from_word($word: u64) -> Self {
                $from
            }
        }
    )*};
}

macro_rules! integers {
    ($($rust:ty)*) => {
        scalars! { $(for $rust = Type::int(<$rust>::BITS), |value| value as u64, |word| word as $rust;)* }
    };
}

integers!(i8 u8 i16 u16 i32 u32 i64 u64 isize usize);

scalars! {
    for bool = Type::I1, |value| value.into(), |word| word & 1 == 1;
    for f32 = Type::F32, |value| value.to_bits().into(), |word| f32::from_bits(word as u32);
    for f64 = Type::F64, |value| value.to_bits(), |word| f64::from_bits(word);
    <T> for *const T = Type::PTR, |value| value as u64, |word| word as *const T;
    <T> for *mut T = Type::PTR, |value| value as u64, |word| word as *mut T;
}

/// Whether a word can hold a value of this type.
pub(super) fn fits_a_word(ty: Type) -> bool {
    matches!(ty.as_int(), Some(1 | 8 | 16 | 32 | 64))
        || [Type::F32, Type::F64, Type::PTR].contains(&ty)
}

/// Calls `$implement` with the names of 0 to 16 type parameters.
macro_rules! for_each_arity {
    ($implement:ident) => {
        for_each_arity!($implement: A B C D E G H I J K L M N O P Q);
    };
    ($implement:ident:) => {
        $implement!();
    };
    ($implement:ident: $first:ident $($rest:ident)*) => {
        $implement!($first $($rest)*);
        for_each_arity!($implement: $($rest)*);
    };
}
pub(super) use for_each_arity;
