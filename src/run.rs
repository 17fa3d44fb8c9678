//! Running programs in this process, on the CPU or a GPU, with no outside tool.
//!
//! A [`Device`] compiles a program into a [`Loaded`] one, whose [`Function`]s are called and whose
//! [`Kernel`]s are launched with Rust values. Host code is compiled by Cranelift, and its OpenMP
//! calls go to ompir's own runtime.
//!
//! ```
//! use ompir::openmp::{LoopRange, Map, Place, Program, TargetLoop};
//! use ompir::run::Device;
//! use ompir::{Builder, Signature, Type};
//!
//! let mut program = Program::for_this_host("squares");
//! program.function("squares", Signature::new(Type::VOID, [Type::PTR, Type::I64]), |b| {
//!     let (data, count) = (b.param(0), b.param(1));
//!     let clauses = TargetLoop::new().map(Map::from(Place::array(data, Type::I64, count)));
//!     b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(count), |b, i| {
//!         let square = b.mul(i, i);
//!         b.store_element(square, data, i);
//!     });
//!     b.ret_void();
//! });
//!
//! let loaded = Device::best()?.load(&program)?;
//! let mut data = [0_i64; 4];
//! // SAFETY: the function writes as many elements as it is told to.
//! unsafe { loaded.function("squares")?.call((&mut data, 4_i64))? };
//! assert_eq!(data, [0, 1, 4, 9]);
//! # Ok::<(), ompir::Error>(())
//! ```

#![allow(unsafe_code, reason = "generated code runs from here")]

mod argument;
mod bind;
mod buffer;
mod callback;
mod device;
mod entries;
mod function;
mod kernel;
mod loaded;
mod loader;
mod main_function;
mod native;
mod scalar;

pub use bytemuck::Pod;
use ompir_ir::{Error, ErrorKind};
#[cfg(feature = "simulator")]
pub use ompir_runtime::offload::SimulatorOptions;

pub use self::argument::{Argument, Arguments};
pub use self::buffer::Buffer;
pub use self::callback::RustFunction;
pub use self::device::Device;
pub use self::function::Function;
pub use self::kernel::{Extent, Grid, Kernel};
pub use self::loaded::Loaded;
pub use self::loader::Loader;
pub use self::scalar::{Returned, Scalar};

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}
