//! Building and running programs: on the host, on the CPU device and on the simulators.

use std::path::{Path, PathBuf};
use std::process::Command;

use ompir::llvm_text::{Options, emit};
use ompir::openmp::{Device, Program};
use ompir::tools::{self, Toolchain};
use ompir::{Arch, Compiler, OptLevel};
use ompir_harness::offload::{DeviceCode, link_host, stand_in_image_of};
use ompir_harness::{Llvm, Outcome, Run, TempDir, Tool, tempdir};

use crate::case::Suite;

/// What a program needs to run on the host and on the CPU device.
pub(crate) fn host_tools(llvm: Llvm) -> [Tool; 4] {
    [
        Tool::Llc(llvm),
        Tool::Opt(llvm),
        Tool::Cc,
        Tool::OpenMpLibraries(llvm),
    ]
}

pub(crate) fn toolchain(llvm: Llvm) -> Toolchain {
    let path = |tool: Tool| tool.path().unwrap_or_default();
    Toolchain::new()
        .with_path(tools::Tool::Llc, path(Tool::Llc(llvm)))
        .with_path(
            tools::Tool::OpenMpLibraries,
            path(Tool::OpenMpLibraries(llvm)),
        )
}

/// An executable, which is deleted with this.
pub(crate) struct Executable {
    path: PathBuf,
    libraries: PathBuf,
    _folder: TempDir,
}

impl Executable {
    pub(crate) fn made_by(
        llvm: Llvm,
        make: impl FnOnce(&Path) -> Outcome<PathBuf>,
    ) -> Outcome<Self> {
        let folder = tempdir()?;
        Ok(Self {
            path: make(folder.path())?,
            libraries: Tool::OpenMpLibraries(llvm).path().unwrap_or_default(),
            _folder: folder,
        })
    }

    pub(crate) fn new(program: &Program, devices: &[Device], llvm: Llvm) -> Outcome<Self> {
        Self::made_by(llvm, |folder| {
            let path = folder.join("program");
            toolchain(llvm).build_program(program, devices, &path)?;
            Ok(path)
        })
    }

    /// One for the host alone, whose code no optimiser has seen.
    pub(crate) fn unoptimised(program: &Program) -> Outcome<Self> {
        Self::made_by(Llvm::V22, |folder| {
            let path = folder.join("program");
            toolchain(Llvm::V22)
                .opt_level(OptLevel::O0)
                .build_program(program, &[], &path)?;
            Ok(path)
        })
    }

    /// One whose kernels run under a [`ompir_harness::offload::Simulation`].
    pub(crate) fn simulated(program: &Program, arch: Arch, level: OptLevel) -> Outcome<Self> {
        let compiled = Compiler::new(arch)
            .opt_level(level)
            .compile(program.device_module(arch)?)?;
        let image = stand_in_image_of(&DeviceCode::of(&compiled))?;
        let host = emit(&program.host_module(&[&image])?, &Options::default())?;
        Self::made_by(Llvm::V22, |folder| link_host(&host, folder))
    }

    pub(crate) fn command(&self, settings: &[(&str, &str)]) -> Command {
        let mut command = Command::new(&self.path);
        // There are more threads than cores, and teams beyond the cores must not be cut down.
        let defaults = [
            ("OMP_WAIT_POLICY", "passive"),
            ("KMP_TEAMS_THREAD_LIMIT", "256"),
            ("OMP_NUM_THREADS", "3"),
        ];
        command
            .envs(defaults)
            .env("LD_LIBRARY_PATH", &self.libraries)
            .envs(settings.iter().copied());
        command
    }

    /// Runs the cases of `suite`, and checks their results.
    pub(crate) fn judge(&self, suite: &Suite, settings: &[(&str, &str)]) -> Outcome {
        suite.judge_run(self.command(settings).output()?, settings)
    }

    pub(crate) fn output(&self, settings: &[(&str, &str)]) -> Outcome<String> {
        self.command(settings).run()
    }
}
