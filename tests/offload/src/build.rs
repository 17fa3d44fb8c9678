//! From a C or C++ file to an executable with ompir's device code.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::code::is_amd;
use crate::tools::{compile_cached, ompir_binary, run, tool};
use crate::{DeviceCode, stand_in_image};

/// What clang does to the device IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum FrontEnd {
    /// `-O2 -Xclang -disable-llvm-passes`: unoptimised, but free to be optimised.
    #[value(name = "0")]
    Unoptimised,
    /// `-O2`.
    #[value(name = "2")]
    Optimised,
    /// `-O0`, which marks every function `noinline` and `optnone`.
    #[value(name = "optnone")]
    OptNone,
}

/// What optimises and compiles the device IR once ompir has linked its runtime in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum BackEnd {
    /// `ompir compile -O2`.
    Ompir,
    /// `ompir compile -O0`.
    #[value(name = "ompir-O0")]
    OmpirUnoptimised,
    /// `opt -O2` and `llc -O2`.
    Llc,
    /// No ompir at all: clang 19, LLVM's device runtime from the directory that the variable
    /// `OMPIR_DEVICE_RUNTIME` names, `opt` and `llc`.
    Stock,
}

/// Where the kernels will run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hardware {
    /// Under a [`Simulation`](crate::Simulation).
    Simulator,
    /// On a real GPU.
    Gpu,
}

/// How to build one program. Every file that it makes goes in `directory`.
#[derive(Clone, Debug)]
pub struct Build<'a> {
    /// The C or C++ file.
    pub source: &'a Path,
    /// The chip.
    pub arch: &'a str,
    /// See [`FrontEnd`].
    pub front_end: FrontEnd,
    /// See [`BackEnd`].
    pub back_end: BackEnd,
    /// More flags for each run of clang.
    pub cflags: &'a [String],
    /// An existing directory.
    pub directory: &'a Path,
}

impl Build<'_> {
    /// Builds everything, and gives the executable.
    pub fn program(&self, hardware: Hardware) -> Result<PathBuf> {
        let assembly = self.assembly()?;
        let text = fs::read_to_string(&assembly)?;
        let image = self.directory.join("device.image");
        // `ptxas` runs for the simulator too, which leaves the static rules to it.
        if !is_amd(self.arch) {
            run(tool("ptxas")?.args(["-arch", self.arch]).args((hardware == Hardware::Simulator).then_some("-O0")).arg(&assembly).arg("-o").arg(&image))?;
        }
        match hardware {
            Hardware::Simulator => fs::write(image, stand_in_image(self.arch, &text)?)?,
            Hardware::Gpu if is_amd(self.arch) => fs::write(image, DeviceCode::assemble(self.arch, &text)?.0)?,
            Hardware::Gpu => {}
        }
        self.host()
    }

    /// Compiles the device side, and gives the file of PTX or AMD assembly.
    pub fn assembly(&self) -> Result<PathBuf> {
        let [ir, linked, optimised] = ["device.ll", "linked.ll", "optimised.ll"].map(|name| self.directory.join(name));
        let assembly = self.directory.join(if is_amd(self.arch) { "device.s" } else { "device.ptx" });
        let level: &[&str] = match self.front_end {
            FrontEnd::Unoptimised => &["-O2", "-Xclang", "-disable-llvm-passes"],
            FrontEnd::Optimised => &["-O2"],
            FrontEnd::OptNone => &["-O0"],
        };
        let version = if self.back_end == BackEnd::Stock { 19 } else { 22 };
        run(self.clang(version)?.args(level).args(["--offload-device-only", "-S", "-emit-llvm"]).args(self.cflags).arg(self.source).arg("-o").arg(&ir))?;

        let compile = |flags: &[&str], output: &Path| {
            run(Command::new(ompir_binary()?).arg("compile").arg(&ir).args(["--arch", self.arch]).args(flags).arg("-o").arg(output))
        };
        let llvm = |name: &str, flags: &[&str], input: &Path, output: &Path| {
            let mut command = tool(&format!("{name}-{version}"))?;
            command.arg(format!("-mcpu={}", self.arch)).args(self.ptx_feature().map(|feature| format!("-mattr={feature}")));
            run(command.args(flags).arg(input).arg("-o").arg(output))
        };
        match self.back_end {
            BackEnd::Ompir => compile(&["-O2"], &assembly)?,
            BackEnd::OmpirUnoptimised => compile(&["-O0"], &assembly)?,
            BackEnd::Llc => {
                compile(&["-O0", "--emit", "ll"], &linked)?;
                llvm("opt", &["-O2", "-S"], &linked, &optimised)?;
                llvm("llc", &["-O2"], &optimised, &assembly)?
            }
            BackEnd::Stock => {
                self.link_stock_runtime(&ir, &linked)?;
                llvm("opt", &["-passes=default<O2>,lto<O2>", "-S"], &linked, &optimised)?;
                // A kernel that stays generic calls functions that the first link left out.
                self.link_stock_runtime(&optimised, &linked)?;
                llvm("llc", &["-O2"], &linked, &assembly)?
            }
        };
        Ok(assembly)
    }

    fn link_stock_runtime(&self, input: &Path, output: &Path) -> Result<String> {
        let directory = std::env::var_os("OMPIR_DEVICE_RUNTIME").context("OMPIR_DEVICE_RUNTIME is not set")?;
        let name = format!("libomptarget-{}-{}.bc", if is_amd(self.arch) { "amdgpu" } else { "nvptx" }, self.arch);
        run(tool("llvm-link-19")?.arg(input).args(["--only-needed", "--internalize", "-S"]).arg(Path::new(&directory).join(name)).arg("-o").arg(output))
    }

    /// PTX 8.0, or the first version that has the chip.
    fn ptx_feature(&self) -> Option<&'static str> {
        let sm: u32 = self.arch.strip_prefix("sm_")?.trim_end_matches(char::is_alphabetic).parse().ok()?;
        Some(if sm <= 90 { "+ptx80" } else { "+ptx88" })
    }

    fn clang(&self, version: u32) -> Result<Command> {
        let is_c = self.source.extension().is_some_and(|extension| extension == "c");
        let mut clang = tool(&format!("{}-{version}", if is_c { "clang" } else { "clang++" }))?;
        clang.args(["-fopenmp", "-nogpulib", "-nogpuinc", &format!("--offload-arch={}", self.arch)]);
        clang.args(self.ptx_feature().map(|feature| format!("--cuda-feature={feature}")));
        Ok(clang)
    }

    fn host(&self) -> Result<PathBuf> {
        let [object, program] = ["host.o", "program"].map(|name| self.directory.join(name));
        run(self.clang(22)?.args(["-O1", "--offload-host-only", "-c"]).args(self.cflags).arg(self.source).arg("-o").arg(&object))?;
        let registration = compile_cached(include_str!("register.c"), &["-c", "-fPIC"], "register.o")?;
        run(linker()?.arg(object).arg(registration).args(self.cflags).arg("-o").arg(&program))?;
        Ok(program)
    }
}

fn linker() -> Result<Command> {
    let clang = which::which("clang-22")?.canonicalize()?;
    let libraries = clang.with_file_name("../lib");
    let mut linker = tool("clang++-22")?;
    linker.args(["-fuse-ld=lld", "-fopenmp", "-lomptarget", "-latomic", "-L"]).arg(&libraries).arg("-rpath").arg(libraries);
    Ok(linker)
}

/// Compiles a host module that registers its own images, and gives the executable.
pub fn link_host(module: &str, directory: &Path) -> Result<PathBuf> {
    let [source, object, program] = ["host.ll", "host.o", "program"].map(|name| directory.join(name));
    fs::write(&source, module)?;
    run(tool("llc-22")?.args(["-relocation-model=pic", "-filetype=obj"]).arg(source).arg("-o").arg(&object))?;
    run(linker()?.arg(object).arg("-o").arg(&program))?;
    Ok(program)
}
