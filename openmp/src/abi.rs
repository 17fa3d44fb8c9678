//! What front ends, libomptarget and the device runtime agree on.

pub(crate) mod call;
pub(crate) mod fortran;
pub(crate) mod kernel;
pub mod output;
pub(crate) mod region;
pub(crate) mod shared_memory;
pub mod signature;
pub(crate) mod task;
