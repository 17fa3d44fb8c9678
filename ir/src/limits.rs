//! Limits on input, far above real use. Beyond them the reader and the verifier refuse.

/// How deeply types, constants and inline metadata may nest. Code may recurse on these.
pub const MAX_NESTING: u32 = 256;

/// The widest integer type. Constants hold at most 128 significant bits.
pub const MAX_INT_BITS: u32 = 1 << 23;
