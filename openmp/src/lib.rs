//! The OpenMP builder, lowering, device runtime and OpenMP-aware passes of ompir.

mod call_graph;
mod device_runtime;
mod optimise;

pub use device_runtime::kernel::{KernelEnvironment, KernelMode, kernel_environments};
pub use device_runtime::{check_device_symbols, link_device_runtime};
pub use optimise::{OPENMP_OPT, OPENMP_OPT_IMAGE, OPENMP_OPT_WITHOUT_SPMD};
