//! Writing a program's text.

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use ompir::llvm_text::{Options, emit};
use ompir::openmp::Program;
use ompir::{Arch, Compiler};

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Writes the text for the host and for two GPUs into the folder named on the command line, and
/// gives that folder.
pub(crate) fn write_text(program: &Program) -> Outcome<PathBuf> {
    let folder = std::env::args_os()
        .nth(1)
        .ok_or("name a folder for the text")?;
    let folder = PathBuf::from(folder);
    fs::create_dir_all(&folder)?;
    let write = |file: &str, text: &str| {
        println!("writing {}", folder.join(file).display());
        fs::write(folder.join(file), text)
    };
    let host = program.host_module(&[])?;
    write("host.ll", &emit(&host, &Options::default())?)?;
    if program.needs_libomptarget() {
        for (arch, file) in [(Arch::SM_80, "sm_80.ptx"), (Arch::GFX942, "gfx942.s")] {
            let compiled = Compiler::new(arch).compile(program.device_module(arch)?)?;
            write(file, &compiled.assembly)?;
        }
    }
    Ok(folder)
}
