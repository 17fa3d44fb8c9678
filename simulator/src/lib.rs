//! A strict simulator of NVIDIA [PTX](ptx), and what a simulator of any GPU needs: memory,
//! launches, scheduling, faults and race detection.
//!
//! [`ptx::load`] takes the [`Memory`] that a module's variables go in. From then on the caller sees
//! only the [`Program`] trait, usually through a [`Device`].

mod device;
mod fault;
pub mod float;
mod launch;
mod memory;
mod process;
pub mod ptx;
mod race;
mod schedule;
mod unified;

pub use device::{Device, Global, Kernel, Program, Scalar};
pub use fault::{Fault, FaultKind};
pub use launch::{Launch, Limits, Report, Residency, Statistics};
pub use memory::{Bytes, Memory, Word};
pub use process::Process;
pub use race::{Access, RaceDetector, Races};
pub use schedule::{Capacity, Schedulable, Turn, schedule, set_bits};
pub use unified::HostMemory;
