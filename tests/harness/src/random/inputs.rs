//! The input buffer, which is the same for all programs: a table of values for each scalar type.

use std::sync::LazyLock;

use fastrand::Rng;
use ompir_simulator::float::Format;

use crate::random::types::Scalar;

pub(crate) const TABLE_BYTES: u32 = 16 << 10;

const TABLES: [Scalar; 9] = [
    Scalar::Int(8),
    Scalar::Int(16),
    Scalar::Int(32),
    Scalar::Int(64),
    Scalar::Int(128),
    Scalar::Float(Format::F16),
    Scalar::Float(Format::BF16),
    Scalar::Float(Format::F32),
    Scalar::Float(Format::F64),
];

/// Output buffers start as a copy of its start, repeated.
pub(crate) static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut random = Rng::with_seed(0);
    let mut bytes = Vec::new();
    for scalar in TABLES {
        let size = scalar.bits() / 8;
        for _ in 0..TABLE_BYTES / size {
            bytes.extend(&scalar.interesting(&mut random).to_le_bytes()[..size as usize]);
        }
    }
    bytes
});

/// The table that serves a scalar, which may be of a wider one, and its offset.
pub(crate) fn table(scalar: Scalar) -> (Scalar, u32) {
    let stored = match scalar {
        Scalar::Int(bits) => Scalar::Int(bits.next_power_of_two().max(8)),
        float => float,
    };
    (
        stored,
        TABLES.iter().take_while(|&&table| table != stored).count() as u32 * TABLE_BYTES,
    )
}
