//! From an OpenMP [`Program`] to a file that runs.

use std::path::Path;

use ompir_emit_llvm_text::{Options, emit};
use ompir_ir::Error;
use ompir_openmp::{Device, Program};

use super::{Runtime, Toolchain};
use crate::Compiler;

impl Toolchain {
    /// The image of `program` for `device`, as [`Program::host_module`] takes it.
    ///
    /// # Errors
    ///
    /// If the program cannot be compiled for `device`, or if a tool is missing or fails.
    pub fn image(&self, program: &Program, device: Device) -> Result<Vec<u8>, Error> {
        let module = program.device_module(device)?;
        match device {
            Device::Gpu(arch) => {
                self.assemble(&Compiler::new(arch).compile(module)?.assembly, arch)
            }
            _ => self.shared_object(&emit(&module, &Options::default())?),
        }
    }

    /// Builds `program`, which defines `main`, into the executable `output` with an image for
    /// each of `devices`. The first device that the machine has is the default one.
    ///
    /// # Errors
    ///
    /// As for [`Toolchain::image`].
    pub fn build_program(
        &self,
        program: &Program,
        devices: &[Device],
        output: impl AsRef<Path>,
    ) -> Result<(), Error> {
        let (devices, runtime) = if program.needs_libomptarget() {
            (devices, Runtime::Offload)
        } else {
            (&[][..], Runtime::OpenMp)
        };
        let images = devices
            .iter()
            .map(|&device| self.image(program, device))
            .collect::<Result<Vec<_>, _>>()?;
        let host = program.host_module(&images.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        self.executable(&[&emit(&host, &Options::default())?], runtime, output)
    }
}
