//! The optimiser and linker of ompir, and the lowerings that its GPU back ends share.
//!
//! A [`Runner`] runs [`Pass`]es: the pipelines [`O0`] and [`O2`], any of [`PASSES`], or your own.

mod dce;
mod edit;
pub mod link;
pub mod maths;
pub mod parallel;
mod pass;
mod pipeline;
mod remark;

pub use pass::{BodyPass, ModulePass, Pass, Report, Runner};
pub use pipeline::{O0, O2, PASSES};
pub use remark::{Remark, RemarkKind};
