//! A front end: a small array language, from source text to a running offloaded program.
//!
//! ```sh
//! cargo run --example arrays -- out [SOURCE]
//! gdb -ex 'break waves.arr:6' -ex run -ex 'print energy' -ex 'print wave.len' out/arrays
//! ```

#![allow(unsafe_code)]

#[path = "../common/output.rs"]
mod output;
mod syntax;
mod translate;

use std::process::ExitCode;

use ompir::run::Device;
use ompir::tools::Toolchain;
use ompir::{ErrorKind, OptLevel};

fn compile_and_run() -> output::Outcome {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/arrays/waves.arr");
    let path = std::env::args().nth(2).unwrap_or(sample.into());
    let source = std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    let arena = typed_arena::Arena::new();
    let program =
        syntax::parse(&source, &arena).and_then(|lines| translate::program(&path, &lines));
    let program = program.map_err(|why| format!("{path}:{why}"))?;

    // A debugger needs an executable, and that needs LLVM. Optimising would lose variables.
    let toolchain = Toolchain::new().opt_level(OptLevel::O0);
    let executable = output::write_text(&program)?.join("arrays");
    match toolchain.build_program(&program, &[ompir::openmp::Device::Cpu], executable) {
        Err(error) if error.kind() == ErrorKind::Tool => println!("no executable: {error}"),
        built => built?,
    }

    let loaded = Device::best()?.load(&program)?;
    // SAFETY: the translation checks each index.
    match unsafe { loaded.run_main(["arrays"])? } {
        0 => Ok(()),
        status => Err(format!("{path} ended with status {status}").into()),
    }
}

fn main() -> ExitCode {
    let Err(error) = compile_and_run() else {
        return ExitCode::SUCCESS;
    };
    eprintln!("{error}");
    ExitCode::FAILURE
}
