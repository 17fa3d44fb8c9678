//! What each system's C compiler must be told, as a linker.

use std::ffi::OsString;
use std::path::Path;

use ompir_ir::{System, Target};

/// The flags for the system that some `.ll` is for.
#[derive(Clone, Copy)]
pub(super) struct LinkerFlags(System);

impl LinkerFlags {
    /// Text that names no triple is for this machine.
    pub(super) fn for_text(llvm_text: &str) -> Self {
        let stated = llvm_text.lines().find_map(|line| {
            let (start, rest) = line.split_once('"')?;
            let words = start.trim_end().strip_suffix('=')?.split_whitespace();
            words.eq(["target", "triple"]).then_some(rest)
        });
        let triple = stated.or(Target::host().map(Target::triple));
        Self(triple.map_or(System::Other, System::of))
    }

    /// For a library that binds its own symbols to itself, and takes libomp's from the process
    /// that loads it where the system allows that.
    pub(super) const fn shared_object(self) -> &'static [&'static str] {
        match self.0 {
            System::Other => &["-shared", "-Wl,-Bsymbolic"],
            System::Apple => &["-dynamiclib", "-Wl,-undefined,dynamic_lookup"],
            System::Windows => &["-shared"],
        }
    }

    /// Elsewhere C's library has the maths in it.
    pub(super) const fn maths(self) -> &'static [&'static str] {
        match self.0 {
            System::Other => &["-lm"],
            System::Apple | System::Windows => &[],
        }
    }

    /// For an executable that finds libraries in `folder`. Windows looks along `PATH` instead.
    pub(super) fn run_path(self, folder: &Path) -> Vec<OsString> {
        match self.0 {
            System::Other | System::Apple => {
                let flags = ["-Xlinker", "-rpath", "-Xlinker"].map(OsString::from);
                flags.into_iter().chain([folder.into()]).collect()
            }
            System::Windows => Vec::new(),
        }
    }
}
