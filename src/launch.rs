//! What a program needs to know to launch compiled kernels through CUDA or HIP, with no OpenMP
//! runtime on the host.
//!
//! 1. Allocate each [`Scratch`] buffer on the device, and fill it with [`Scratch::contents`].
//! 2. Pack the arguments with [`Kernel::pack_arguments`].
//! 3. Launch [`Kernel::symbol`] with the blocks and threads of [`Kernel::geometry`].
//!
//! An image that prints may also need a buffer for its [`Output`].

mod needs;

pub use ompir_launch::{
    BlockAdvice, Count, Geometry, GridAdvice, Initial, Kernel, LaunchDescription, Mode, Output,
    Param, ParamKind, ParamSource, Printed, Resources, Reuse, Scratch, ScratchPointer,
};

pub(crate) use self::needs::RuntimeNeeds;
