//! Choosing where kernels run.

use ompir_ir::{Arch, Error, ErrorKind, Module};
use ompir_openmp::Program;
use ompir_runtime::offload::{self, OpenError};

use super::{Loaded, Loader, invalid};

/// The variable that overrides the choice of [`Device::best`].
const CHOICE: &str = "OMPIR_DEVICE";

type Open = fn(usize) -> Result<offload::Device, OpenError>;

/// The GPUs of this build, in order of preference.
const GPUS: &[Open] = &[
    #[cfg(feature = "cuda")]
    offload::Device::cuda,
    #[cfg(feature = "hip")]
    offload::Device::hip,
];

/// Where target regions and kernels run. Each has memory of its own, the CPU too, so a program's
/// maps mean the same on all. A clone is the same device.
#[derive(Clone, Debug)]
pub struct Device(pub(super) offload::Device);

impl Device {
    /// The first NVIDIA GPU, else the first AMD one, else the CPU. If the variable `OMPIR_DEVICE`
    /// is set, it is the device of [that name](Device::named) instead.
    ///
    /// # Errors
    ///
    /// If there is a GPU whose driver fails, or the named device cannot be had.
    pub fn best() -> Result<Self, Error> {
        if let Some(name) = std::env::var_os(CHOICE).filter(|name| !name.is_empty()) {
            return Self::named(&name.to_string_lossy()).map_err(|error| {
                Error::new(error.kind(), format!("{CHOICE}: {}", error.message()))
            });
        }
        for open in GPUS {
            match open(0) {
                Err(OpenError::Absent(_)) => {}
                found => return Ok(Self(found?)),
            }
        }
        Ok(Self::cpu())
    }

    /// The device that a user asks for: `cpu`, `simulator`, `cuda` or `hip`. The last two may have a
    /// number, as in `cuda:1`.
    ///
    /// # Errors
    ///
    /// If there is no such device, or its driver fails.
    pub fn named(name: &str) -> Result<Self, Error> {
        let (kind, number) = match name.split_once(':') {
            Some((kind, number)) => (kind, number.parse::<usize>().ok()),
            None => (name, Some(0)),
        };
        match (kind, number) {
            ("cpu", Some(0)) => Ok(Self::cpu()),
            #[cfg(feature = "simulator")]
            ("simulator", Some(0)) => Ok(Self::simulator()),
            #[cfg(feature = "cuda")]
            ("cuda", Some(number)) => Self::cuda(number),
            #[cfg(feature = "hip")]
            ("hip", Some(number)) => Self::hip(number),
            (feature, Some(0)) if ["simulator", "cuda", "hip"].contains(&feature) => {
                let message = format!("that device needs ompir's `{feature}` feature");
                Err(Error::new(ErrorKind::Unsupported, message))
            }
            _ => Err(invalid(format!(
                "`{}` is no device; there are cpu, simulator, cuda, cuda:N, hip and hip:N",
                name.escape_debug()
            ))),
        }
    }

    /// The host's cores.
    pub fn cpu() -> Self {
        Self(offload::Device::cpu())
    }

    /// The NVIDIA GPU of this number.
    ///
    /// # Errors
    ///
    /// If there is none, or its driver is missing or fails.
    #[cfg(feature = "cuda")]
    pub fn cuda(number: usize) -> Result<Self, Error> {
        Ok(Self(offload::Device::cuda(number)?))
    }

    /// The AMD GPU of this number.
    ///
    /// # Errors
    ///
    /// If there is none, or HIP is missing or fails.
    #[cfg(feature = "hip")]
    pub fn hip(number: usize) -> Result<Self, Error> {
        Ok(Self(offload::Device::hip(number)?))
    }

    /// A simulated NVIDIA GPU, for tests. It is slow and strict: a race, a stray access or the use
    /// of an undefined value is an error that gives the source line.
    #[cfg(feature = "simulator")]
    pub fn simulator() -> Self {
        Self::simulator_with(offload::SimulatorOptions::default())
    }

    /// Like [`Device::simulator`], with another chip, interleaving or limit.
    #[cfg(feature = "simulator")]
    pub fn simulator_with(options: offload::SimulatorOptions) -> Self {
        Self(offload::Device::simulator(options))
    }

    /// Its model, for people to read.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// The GPU that its kernels are compiled for; `None` for the CPU.
    pub fn arch(&self) -> Option<Arch> {
        self.0.arch()
    }

    /// Compiles `program` for this host, and its target regions for this device.
    ///
    /// # Errors
    ///
    /// As for [`Loader::load`].
    pub fn load(&self, program: &Program) -> Result<Loaded, Error> {
        self.loader().load(program)
    }

    /// Compiles a module of host functions, or one of kernels for this GPU.
    ///
    /// # Errors
    ///
    /// As for [`Loader::load_module`].
    pub fn load_module(&self, module: impl Into<Module>) -> Result<Loaded, Error> {
        self.loader().load_module(module)
    }

    /// The way to load with Rust functions for the program to call, or without optimising.
    pub fn loader(&self) -> Loader {
        Loader::new(self.clone())
    }
}
