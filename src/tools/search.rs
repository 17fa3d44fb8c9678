//! Finding the outside tools, and saying how to get one that is missing.

use std::env::consts::DLL_SUFFIX;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

use ompir_ir::Error;

use super::failure;

/// The releases of LLVM that ompir is made for. A newer one is used if nothing else is found.
const LLVM_VERSIONS: RangeInclusive<u32> = 19..=22;

/// An outside program, or the folder of the OpenMP runtime.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Tool {
    /// `llc`, which compiles host code.
    Llc,
    /// `llvm-mc`, which assembles AMD code.
    LlvmMc,
    /// `ld.lld`, which links AMD code.
    Lld,
    /// `ptxas`, which assembles PTX.
    Ptxas,
    /// `cc`, which links host code.
    Cc,
    /// The folder that holds libomp and libomptarget.
    OpenMpLibraries,
    /// `opt`, which optimises host code.
    Opt,
    /// `clang`, the front end of `ompir cc` for C and C++.
    Clang,
    /// `flang`, its front end for Fortran.
    Flang,
}

impl Tool {
    /// The environment variable that names the tool's path, such as `OMPIR_LLC`.
    pub const fn variable(self) -> &'static str {
        match self {
            Self::Llc => "OMPIR_LLC",
            Self::Opt => "OMPIR_OPT",
            Self::LlvmMc => "OMPIR_LLVM_MC",
            Self::Lld => "OMPIR_LLD",
            Self::Ptxas => "OMPIR_PTXAS",
            Self::Cc => "OMPIR_CC",
            Self::Clang => "OMPIR_CLANG",
            Self::Flang => "OMPIR_FLANG",
            Self::OpenMpLibraries => "OMPIR_OPENMP_LIBRARIES",
        }
    }

    const fn name(self) -> &'static str {
        match self {
            Self::Llc => "llc",
            Self::Opt => "opt",
            Self::LlvmMc => "llvm-mc",
            Self::Lld => "ld.lld",
            Self::Ptxas => "ptxas",
            Self::Cc => "cc",
            Self::Clang => "clang",
            Self::Flang => "flang",
            Self::OpenMpLibraries => "libomp",
        }
    }

    const fn source(self) -> &'static str {
        match self {
            Self::Llc | Self::Opt | Self::LlvmMc => {
                "install LLVM 19 or later (Debian: `apt install llvm-22`)"
            }
            Self::Lld => "install LLD 19 or later (Debian: `apt install lld-22`)",
            Self::Ptxas => {
                "install the CUDA toolkit, or take it from `pip install nvidia-cuda-nvcc-cu12`"
            }
            Self::Clang => "install clang 19 or later (Debian: `apt install clang-22`)",
            Self::Flang => "install flang 22 (Debian: `apt install flang-22`)",
            Self::Cc => "install a C compiler (Debian: `apt install gcc`)",
            Self::OpenMpLibraries => {
                "install LLVM's OpenMP runtime (Debian: `apt install libomp-22-dev liboffload-22-dev`)"
            }
        }
    }

    const fn is_llvm(self) -> bool {
        matches!(
            self,
            Self::Llc | Self::Opt | Self::LlvmMc | Self::Lld | Self::Clang | Self::Flang
        )
    }

    fn unavailable(self, problem: impl std::fmt::Display) -> Error {
        failure(format!(
            "{problem}; {}, or set {} to its path",
            self.source(),
            self.variable()
        ))
    }

    pub(super) fn search(self) -> Result<PathBuf, Error> {
        let name = self.name();
        let mut versioned = LLVM_VERSIONS
            .rev()
            .filter(|_| self.is_llvm())
            .map(|version| format!("{name}-{version}"));
        if let Some(path) = versioned.find_map(|name| which::which(name).ok()) {
            return Ok(path);
        }
        let path = which::which(name)
            .map_err(|_| self.unavailable(format_args!("{name} is not on PATH")))?;
        self.accept(&path)
    }

    /// Checks a path whose name does not tell the version.
    pub(super) fn accept(self, path: &Path) -> Result<PathBuf, Error> {
        let missing =
            || self.unavailable(format_args!("{} is not at {}", self.name(), path.display()));
        if self == Self::OpenMpLibraries {
            return has_library(path, "libomp")
                .then(|| std::path::absolute(path).ok())
                .flatten()
                .ok_or_else(missing);
        }
        let path = which::which(path).map_err(|_| missing())?;
        match self.is_llvm().then(|| llvm_version(&path)).flatten() {
            Some(version) if version < *LLVM_VERSIONS.start() => {
                Err(self.unavailable(format_args!(
                    "{} is from LLVM {version}, which is too old",
                    path.display()
                )))
            }
            _ => Ok(path),
        }
    }
}

fn llvm_version(program: &Path) -> Option<u32> {
    let output = Command::new(program).arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.split_whitespace()
        .find_map(|word| word.split_once('.')?.0.parse().ok())
}

/// The `opt` of the same release as `llc`, which could not read what a later one writes.
pub(super) fn opt_beside(llc: &Path) -> Result<PathBuf, Error> {
    let beside = llc.canonicalize().map(|llc| llc.with_file_name("opt"));
    let found = beside.ok().and_then(|opt| which::which(opt).ok());
    found
        .filter(|opt| llvm_version(opt) == llvm_version(llc))
        .ok_or_else(|| Tool::Opt.unavailable(format_args!("opt is not beside {}", llc.display())))
}

fn has_library(folder: &Path, library: &str) -> bool {
    folder.join(format!("{library}{DLL_SUFFIX}")).exists()
}

/// Looks beside `program`, which is one of LLVM's, and then where distributions put the runtime.
pub(super) fn openmp_libraries(program: Option<&Path>) -> Result<PathBuf, Error> {
    let beside =
        program.and_then(|path| Some(path.canonicalize().ok()?.parent()?.parent()?.join("lib")));
    let versioned = LLVM_VERSIONS
        .rev()
        .map(|version| format!("/usr/lib/llvm-{version}/lib").into());
    let usual = [
        "/usr/local/lib",
        "/usr/lib64",
        "/usr/lib",
        "/opt/homebrew/opt/libomp/lib",
    ]
    .map(PathBuf::from);
    let mut folders = beside.into_iter().chain(versioned).chain(usual);
    folders
        .find(|folder| has_library(folder, "libomp"))
        .ok_or_else(|| Tool::OpenMpLibraries.unavailable("libomp was not found"))
}

pub(super) fn require_offload_library(folder: &Path) -> Result<(), Error> {
    if has_library(folder, "libomptarget") {
        return Ok(());
    }
    Err(Tool::OpenMpLibraries.unavailable(format_args!(
        "libomptarget is not beside libomp in {}",
        folder.display()
    )))
}
