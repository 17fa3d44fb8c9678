//! A front end: a small array language, from source text to a running offloaded program.
//!
//! ```sh
//! cargo run --release --example arrays -- out [SOURCE]
//! gdb -ex 'break waves.arr:6' -ex run out/arrays
//! ```

#[path = "../common/output.rs"]
mod output;
mod syntax;
mod translate;

use std::process::ExitCode;

fn compile_and_run() -> output::Outcome {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/arrays/waves.arr");
    let path = std::env::args().nth(2).unwrap_or(sample.into());
    let source = std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    let arena = typed_arena::Arena::new();
    let program =
        syntax::parse(&source, &arena).and_then(|lines| translate::program(&path, &lines));
    output::write_and_run("arrays", &program.map_err(|why| format!("{path}:{why}"))?)
}

fn main() -> ExitCode {
    let Err(error) = compile_and_run() else {
        return ExitCode::SUCCESS;
    };
    eprintln!("{error}");
    ExitCode::FAILURE
}
