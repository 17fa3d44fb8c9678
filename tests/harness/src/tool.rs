//! Finding the outside tools, in the places where `tests/install-tools` puts them.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;

/// A release of LLVM that ompir is tested against.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Llvm {
    /// The oldest that ompir supports.
    V19 = 19,
    /// The newest.
    V22 = 22,
}

impl Llvm {
    /// Both releases.
    pub const ALL: [Self; 2] = [Self::V19, Self::V22];
}

impl fmt::Display for Llvm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", *self as u32)
    }
}

/// An outside program or library.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Tool {
    /// `llc`
    Llc(Llvm),
    /// `opt`
    Opt(Llvm),
    /// `llvm-as`
    LlvmAs(Llvm),
    /// `llvm-dis`
    LlvmDis(Llvm),
    /// `llvm-link`
    LlvmLink(Llvm),
    /// `llvm-mc`
    LlvmMc(Llvm),
    /// `llvm-objdump`
    LlvmObjdump(Llvm),
    /// `llvm-readelf`
    LlvmReadelf(Llvm),
    /// `llvm-dwarfdump`
    LlvmDwarfdump(Llvm),
    /// `ld.lld`
    Lld(Llvm),
    /// `clang`
    Clang(Llvm),
    /// `clang++`
    ClangCxx(Llvm),
    /// `flang-22`
    Flang,
    /// NVIDIA's assembler.
    Ptxas,
    /// The system's C compiler, as a linker.
    Cc,
    /// `ar`
    Ar,
    /// `make`
    Make,
    /// `gdb`
    Gdb,
    /// Any other program, by its name.
    Program(&'static str),
    /// A file or a folder of a package, by its path from the root.
    File(&'static str),
    /// The folder of libomp and libomptarget. That of 19 also has LLVM's device runtime.
    OpenMpLibraries(Llvm),
}

impl Tool {
    /// Where the program or folder is.
    pub fn path(self) -> Option<PathBuf> {
        if let Self::File(path) = self {
            let places = [cache().join("root"), "/".into()].map(|root| root.join(path));
            return places.into_iter().find(|place| place.exists());
        }
        let Self::OpenMpLibraries(version) = self else {
            return which::which(self.to_string())
                .or_else(|_| which::which(cache().join("bin").join(self.to_string())))
                .ok();
        };
        let roots = [
            cache().join(format!("llvm-{version}")),
            cache().join("root"),
            "/".into(),
        ];
        let folders = roots.map(|root| root.join(format!("usr/lib/llvm-{version}/lib")));
        folders
            .into_iter()
            .find(|folder| folder.join("libomptarget.so").exists())
    }

    /// A command that runs the program.
    pub fn command(self) -> Command {
        Command::new(self.path().unwrap_or_else(|| self.to_string().into()))
    }
}

fn cache() -> PathBuf {
    let default = || {
        std::env::home_dir()
            .unwrap_or_default()
            .join(".cache/ompir-tools")
    };
    std::env::var_os("OMPIR_TEST_TOOLS").map_or_else(default, PathBuf::from)
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Llc(version) => write!(f, "llc-{version}"),
            Self::Opt(version) => write!(f, "opt-{version}"),
            Self::LlvmAs(version) => write!(f, "llvm-as-{version}"),
            Self::LlvmDis(version) => write!(f, "llvm-dis-{version}"),
            Self::LlvmLink(version) => write!(f, "llvm-link-{version}"),
            Self::LlvmMc(version) => write!(f, "llvm-mc-{version}"),
            Self::LlvmObjdump(version) => write!(f, "llvm-objdump-{version}"),
            Self::LlvmReadelf(version) => write!(f, "llvm-readelf-{version}"),
            Self::LlvmDwarfdump(version) => write!(f, "llvm-dwarfdump-{version}"),
            Self::Lld(version) => write!(f, "ld.lld-{version}"),
            Self::Clang(version) => write!(f, "clang-{version}"),
            Self::ClangCxx(version) => write!(f, "clang++-{version}"),
            Self::Flang => f.write_str("flang-22"),
            Self::Ptxas => f.write_str("ptxas"),
            Self::Cc => f.write_str("cc"),
            Self::Ar => f.write_str("ar"),
            Self::Make => f.write_str("make"),
            Self::Gdb => f.write_str("gdb"),
            Self::Program(name) => f.write_str(name),
            Self::File(path) => write!(f, "/{path}"),
            Self::OpenMpLibraries(version) => write!(f, "libomptarget {version}"),
        }
    }
}
