//! Conversions of `half`, whose values compiled code keeps as their encodings.

use ompir_ir::FloatType;

pub(crate) extern "C" fn widen(bits: u32) -> f32 {
    let value = FloatType::F16.decode(bits.into());
    value.expect("a double holds any half") as f32
}

pub(crate) extern "C" fn narrow(value: f32) -> u32 {
    FloatType::F16.encode(value.into()) as u32
}
