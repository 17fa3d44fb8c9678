//! Offloading: the `__tgt_*` calls and the routines for devices.
//!
//! A [`Program`] holds all that libomptarget keeps for a process: the device, the image and the
//! table of mapped memory. Its code finds it through the first argument of each [`symbol`]. Where
//! libomptarget would abort, the [call](Program::call) that the code works for fails instead.

mod call;
mod construct;
mod device;
mod entry;
mod image;
mod item;
mod output;
mod program;
mod routines;
mod sizing;
mod table;

use ompir_ir::{Error, ErrorKind};

#[cfg(feature = "simulator")]
pub use self::device::SimulatorOptions;
pub use self::device::{Buffer, Device, Launch, OpenError};
pub use self::entry::symbol;
pub use self::image::{Entry, Image};
pub use self::program::{Program, Requirements};

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Run, message)
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}
