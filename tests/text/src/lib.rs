//! What the tests, the benchmark and the fuzzer of `.ll` input share.

mod mutate;
mod pipeline;
mod round_trip;
mod shapes;

pub use crate::mutate::mutate;
pub use crate::pipeline::{BackEnd, exercise};
pub use crate::round_trip::{assemble, check_round_trip, reprint, same_lines};
pub use crate::shapes::{SHAPES, Shape};
