//! What functions and kernels are given.

use std::ffi::CStr;
use std::fmt;

use bytemuck::Pod;
use ompir_ir::{Error, Module, Type};
use ompir_runtime::offload;

use super::scalar::for_each_arity;
use super::{Buffer, Scalar, invalid};

/// One argument of a call or a launch.
///
/// | Made from | Its parameter is |
/// |---|---|
/// | A [`Scalar`] | Of that type |
/// | A reference to a [`Pod`] value or a slice of them, or a `&CStr` | A pointer |
/// | A reference to a [`Buffer`] | A pointer, which gets its address on the device |
#[derive(Debug)]
pub struct Argument<'a>(pub(super) Passed<'a>);

#[derive(Debug)]
pub(super) enum Passed<'a> {
    Scalar(Type, u64),
    ByValue(&'a [u8]),
    Read(&'a [u8]),
    Written(&'a mut [u8]),
    Buffer(&'a offload::Buffer),
}

impl<'a> Argument<'a> {
    pub(super) fn scalar<T: Scalar>(value: T) -> Self {
        Self(Passed::Scalar(T::TYPE, value.to_word()))
    }

    /// The bytes of `values`, for a kernel's parameter that is a struct, an array, a vector or a
    /// 16-bit float.
    pub fn by_value<T: Pod>(values: &'a [T]) -> Self {
        Self(Passed::ByValue(bytemuck::cast_slice(values)))
    }
}

impl<'a, T: Pod> From<&'a [T]> for Argument<'a> {
    fn from(values: &'a [T]) -> Self {
        Self(Passed::Read(bytemuck::cast_slice(values)))
    }
}

impl<'a, T: Pod> From<&'a mut [T]> for Argument<'a> {
    fn from(values: &'a mut [T]) -> Self {
        Self(Passed::Written(bytemuck::cast_slice_mut(values)))
    }
}

impl<'a, T: Pod> From<&'a T> for Argument<'a> {
    fn from(value: &'a T) -> Self {
        std::slice::from_ref(value).into()
    }
}

impl<'a, T: Pod> From<&'a mut T> for Argument<'a> {
    fn from(value: &'a mut T) -> Self {
        std::slice::from_mut(value).into()
    }
}

impl<'a> From<&'a CStr> for Argument<'a> {
    fn from(text: &'a CStr) -> Self {
        text.to_bytes_with_nul().into()
    }
}

impl<'a, T> From<&'a Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self(Passed::Buffer(&buffer.memory))
    }
}

impl<'a, T> From<&'a mut Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        (&*buffer).into()
    }
}

impl fmt::Display for Passed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(ty, _) => f.write_str(&type_name(*ty)),
            Self::ByValue(bytes) => write!(f, "a value of {} bytes", bytes.len()),
            Self::Read(_) | Self::Written(_) => f.write_str("a reference"),
            Self::Buffer(_) => f.write_str("a buffer"),
        }
    }
}

/// A scalar type or `void`, which needs no module of its own, as `.ll` writes it.
pub(super) fn type_name(ty: Type) -> String {
    Module::without_target().display_type(ty).to_string()
}

/// A tuple of up to 16 values that become [`Argument`]s, or a vector of any number of those.
pub trait Arguments<'a> {
    /// The arguments, in order.
    fn into_list(self) -> Vec<Argument<'a>>;
}

impl<'a> Arguments<'a> for Vec<Argument<'a>> {
    fn into_list(self) -> Self {
        self
    }
}

macro_rules! tuple {
    ($($item:ident)*) => {
        impl<'a, $($item: Into<Argument<'a>>),*> Arguments<'a> for ($($item,)*) {
            #[allow(non_snake_case, reason = "each value is named after its type")]
            fn into_list(self) -> Vec<Argument<'a>> {
                let ($($item,)*) = self;
                vec![$($item.into()),*]
            }
        }
    };
}
for_each_arity!(tuple);

pub(super) fn check_count(callee: &str, wanted: usize, given: usize) -> Result<(), Error> {
    if wanted == given {
        return Ok(());
    }
    let plural = if wanted == 1 { "" } else { "s" };
    Err(invalid(format!(
        "@{callee} takes {wanted} argument{plural}, not {given}"
    )))
}

pub(super) fn mismatch(callee: &str, index: usize, wanted: &str, given: &Passed<'_>) -> Error {
    invalid(format!(
        "argument {index} of @{callee} must be {wanted}, not {given}"
    ))
}
