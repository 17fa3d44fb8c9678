//! A kernel that `build.rs` generates. At run time this crate does not depend on ompir.

/// `polynomial(float *data, long count)` replaces each `x` by `3x² - 2x + 0.5`.
pub const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/polynomial.ptx"));

/// How to launch it, as JSON.
pub const LAUNCH: &str = include_str!(concat!(env!("OUT_DIR"), "/polynomial.json"));
