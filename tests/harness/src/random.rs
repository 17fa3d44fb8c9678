//! Random programs that must give the same results natively and on the GPU simulators.
//!
//! [`Program::generate`] makes a defined kernel from a seed. A [`Batch`] puts many in one module,
//! runs them on the host through llc, and checks each [`Variant`] of GPU and compiler against
//! that. [`shrink`] makes a failing program small.

mod batch;
mod digest;
mod inputs;
mod native;
mod program;
mod shrink;
mod types;
mod variant;
mod write;

pub(crate) use batch::device_code;
pub use batch::{Batch, Failure, Stage};
pub use digest::check_on_gpu;
pub(crate) use digest::digests;
pub use program::Program;
pub use shrink::shrink;
pub use variant::Variant;
