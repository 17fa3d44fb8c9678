//! What the OpenMP examples share: a `main` that checks its results.

#![allow(unsafe_code)]

mod output;

use ompir::openmp::{OmpBuilder, Program};
use ompir::run::Device;
use ompir::{Builder, ModuleBuilder, Signature, Type, Value};

pub(crate) use self::output::Outcome;

/// Writes the program's text, and runs it on the best device.
pub(crate) fn write_and_run(name: &str, program: &Program) -> Outcome {
    output::write_text(program)?;
    let loaded = Device::best()?.load(program)?;
    // SAFETY: the examples keep to their own arrays.
    match unsafe { loaded.run_main([name])? } {
        0 => Ok(()),
        status => Err(format!("{name} ended with status {status}").into()),
    }
}

/// Defines a `main` that runs `body` and then prints `ok`.
pub(crate) fn define_main(program: &mut Program, body: impl FnOnce(&mut OmpBuilder<'_>)) {
    program.function("main", Signature::new(Type::I32, []), |b| {
        body(b);
        b.printf("ok\n", &[]);
        b.ret(0);
    });
}

/// Has `main` fail with `complaint` unless `condition` holds.
pub(crate) fn check(b: &mut OmpBuilder<'_>, condition: Value, complaint: &str) {
    let has_failed = b.not(condition);
    b.if_then(has_failed, |b| {
        b.printf(&format!("{complaint}\n"), &[]);
        b.ret(1);
    });
}
