//! What the OpenMP examples share: checking a result, and writing, building and running a program.

use std::error::Error;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use ompir::llvm_text::{Options, emit};
use ompir::openmp::{Device, OmpBuilder, Program};
use ompir::tools::{Runtime, Toolchain};
use ompir::{Arch, Builder, Compiler, ErrorKind, ModuleBuilder, Signature, Target, Type, Value};

pub(crate) type Outcome = Result<(), Box<dyn Error>>;

/// An empty program for this machine.
pub(crate) fn program(name: &str) -> Program {
    Program::new(name, Target::host().unwrap_or(Target::X86_64Linux))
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

/// Writes the program's text into the folder named on the command line. Then builds and runs
/// it, if the tools for that are there.
pub(crate) fn write_and_run(name: &str, program: &Program) -> Outcome {
    let folder = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .ok_or(format!("usage: {name} FOLDER"))?,
    );
    fs::create_dir_all(&folder)?;
    let write = |file: &str, text: &str| {
        println!("writing {}", folder.join(file).display());
        fs::write(folder.join(file), text)
    };

    let toolchain = Toolchain::new();
    let (mut images, mut runtime) = (Vec::new(), Runtime::OpenMp);
    if program.needs_libomptarget() {
        for (arch, file) in [(Arch::SM_80, "sm_80.ptx"), (Arch::GFX942, "gfx942.s")] {
            let assembly = Compiler::new(arch)
                .compile(program.device_module(arch)?)?
                .assembly;
            write(file, &assembly)?;
            images.extend(with_tools(
                &format!("the {arch} image"),
                toolchain.assemble(&assembly, arch),
            )?);
        }
        images.extend(with_tools(
            "the CPU device's image",
            toolchain.image(program, Device::Cpu),
        )?);
        runtime = Runtime::Offload;
    }
    let images: Vec<&[u8]> = images.iter().map(Vec::as_slice).collect();
    let host = emit(&program.host_module(&images)?, &Options::default())?;
    write("host.ll", &host)?;

    let executable = folder.join(name);
    if with_tools(name, toolchain.executable(&[&host], runtime, &executable))?.is_some() {
        println!("running {}", executable.display());
        let status = Command::new(&executable).status()?;
        if !status.success() {
            return Err(format!("{name} failed: {status}").into());
        }
    }
    Ok(())
}

/// Goes on without `what` if an outside tool could not make it, and says why.
fn with_tools<T>(what: &str, made: Result<T, ompir::Error>) -> Result<Option<T>, ompir::Error> {
    match made {
        Err(error) if error.kind() == ErrorKind::Tool => {
            println!("not building {what}: {error}");
            Ok(None)
        }
        made => made.map(Some),
    }
}
