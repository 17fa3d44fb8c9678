//! A strict simulator of NVIDIA PTX, written from the PTX ISA manual.
//!
//! [`load`] decodes a module once. A launch then runs every thread on its own registers and stack,
//! in a seeded order, and stops at the first thing that the manual leaves undefined. Static rules,
//! such as which types an instruction takes on which chip, are left to `ptxas`.

mod cases;
mod instruction;
mod load;
mod module;
mod run;

pub use cases::Case;
pub use load::load;
pub use module::Module;
