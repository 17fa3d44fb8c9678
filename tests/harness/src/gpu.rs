//! Runs PTX on a real NVIDIA GPU, through a driver that is loaded at run time.

mod benchmark;
mod mirror;
mod prepared;

use std::sync::{Arc, LazyLock};

use crate::{Outcome, Trial};
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use ompir_runtime::offload::{self, OpenError};

pub use benchmark::{Timing, benchmark_sources, time_kernels};
pub use mirror::load;
pub use prepared::{Prepared, load_source, prepared_folder};

/// A driver that fails is not absent.
static IS_ABSENT: LazyLock<bool> =
    LazyLock::new(|| matches!(offload::Device::cuda(0), Err(OpenError::Absent(_))));

/// A trial for a real NVIDIA GPU. Without one it is ignored, in CI too; `--include-ignored` makes it
/// fail instead.
pub fn gpu_trial(name: &str, test: impl FnOnce() -> Outcome + Send + 'static) -> Trial {
    Trial::test(format!("gpu::{name}"), test).with_ignored_flag(*IS_ABSENT)
}

/// The first GPU.
#[derive(Clone)]
pub struct Gpu(Arc<CudaContext>);

// Loading a library and running a kernel cannot be checked by the compiler.
#[allow(unsafe_code)]
impl Gpu {
    /// Opens it, or says why it cannot.
    pub fn open() -> Outcome<Self> {
        // This does not panic where there is no driver.
        offload::Device::cuda(0)?;
        Ok(Self(CudaContext::new(0)?))
    }

    /// Its model.
    pub fn name(&self) -> Outcome<String> {
        Ok(self.0.name()?)
    }

    /// Its architecture, such as `sm_90`.
    pub fn arch(&self) -> Outcome<String> {
        let (major, minor) = self.0.compute_capability()?;
        Ok(format!("sm_{major}{minor}"))
    }

    /// Runs the kernel `test`, whose one parameter points to a copy of `buffer`, and gives what it
    /// leaves there.
    pub fn run(&self, ptx: &str, blocks: u32, threads: u32, buffer: &[u64]) -> Outcome<Vec<u64>> {
        let kernel = self.0.load_module(ptx.into())?.load_function("test")?;
        let stream = self.0.default_stream();
        let mut copy = stream.clone_htod(buffer)?;
        let config = LaunchConfig {
            grid_dim: (blocks, 1, 1),
            block_dim: (threads, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the kernel can reach device memory only, and the driver reports its faults.
        unsafe { stream.launch_builder(&kernel).arg(&mut copy).launch(config) }?;
        Ok(stream.clone_dtoh(&copy)?)
    }
}
