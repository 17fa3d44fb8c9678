//! Runs kernels on a real NVIDIA GPU, through the built-in runtime.

mod benchmark;
mod mirror;
mod prepared;

use std::sync::LazyLock;

use ompir::Arch;
use ompir::run::Device;
use ompir_runtime::offload::{self, OpenError};

use crate::{Outcome, Trial};

pub use benchmark::{Timing, benchmark_sources, time_kernels};
pub use mirror::load;
pub use prepared::{Prepared, load_source, prepared_folder};

/// A trial for a real NVIDIA GPU. Without one it is ignored, in CI too; `--include-ignored` makes it
/// fail instead. With a driver that fails, it fails.
pub fn gpu_trial(name: &str, test: impl FnOnce() -> Outcome + Send + 'static) -> Trial {
    static IS_ABSENT: LazyLock<bool> = LazyLock::new(|| {
        // A bundle runs them anyway, each in a process that need not open the GPU twice.
        prepared_folder().is_some() || matches!(offload::Device::cuda(0), Err(OpenError::Absent(_)))
    });
    Trial::test(format!("gpu::{name}"), test).with_ignored_flag(*IS_ABSENT)
}

/// The first GPU. It stays open, since making a context is slow.
pub fn device() -> Outcome<Device> {
    static DEVICE: LazyLock<Outcome<Device>> = LazyLock::new(|| Ok(Device::cuda(0)?));
    DEVICE.clone()
}

/// Its architecture.
pub fn arch() -> Outcome<Arch> {
    Ok(device()?.arch().ok_or("a GPU has an architecture")?)
}
