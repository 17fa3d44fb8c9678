//! The image of libomptarget's CPU device: a shared object, which calls libomp.

use ompir_ir::{Error, Module, Type};
use ompir_openmp::{Device, redirect_linked_variables};
use ompir_opt::Runner;
use ompir_opt::link::{Take, link};

use super::Failure;
use super::front_end::FrontEnd;
use super::image::explain;
use super::link::Link;
use super::object::Runtime;
use super::session::say;
use crate::tools::{Tool, read};
use crate::{OptLevel, llvm_text};

/// Answers those calls of `module` that libomp does not.
fn supply_runtime(module: &mut Module) -> Result<(), Error> {
    let mut runtime = crate::read(include_str!("cpu/runtime.ll"))?;
    let is_called = |name| module.find_function(name).is_some();
    if !runtime
        .bodies()
        .any(|(func, _)| is_called(runtime.symbol_name(func)))
    {
        return Ok(());
    }
    // flang does not say which loops are `ordered`. With one thread they all are.
    if is_called("__kmpc_ordered") {
        let most = runtime
            .find_global("most_threads")
            .expect("the runtime has it");
        runtime[most].initializer = Some(runtime.const_int(Type::I32, 1));
    }
    link(module, &runtime, Take::OnlyNeeded)
}

pub(super) fn image(
    context: &Link<'_>,
    module: Module,
    level: OptLevel,
) -> Result<Vec<u8>, Failure> {
    let session = context.session;
    let (text, runtimes) =
        optimise(module, level).map_err(|error| explain(&error, None, Device::Cpu))?;
    session.keep(&context.output, "cpu.linked.ll", &text)?;
    let image = session.path("cpu.so");
    // clang is only the code generator.
    let mut job = FrontEnd::find(Tool::Clang)?.job();
    job.add([
        "-shared",
        "-fPIC",
        "-O2",
        "-Xclang",
        "-disable-llvm-passes",
        "-Wno-override-module",
    ]);
    job.add([
        format!("--ld-path={}", context.linker),
        session.write("cpu.ll", text)?,
    ]);
    let mut flags = context.libraries(&|runtime| runtimes.contains(&runtime))?;
    flags.extend(context.search_path()?);
    flags.extend(["-lomp", "-Bsymbolic", "--no-undefined"].map(String::from));
    for flag in flags {
        job.add(["-Xlinker".into(), flag]);
    }
    job.add(["-o", &image]);
    session
        .run_quietly(&job)
        .inspect_err(|_| say("note: while linking the device code for cpu\n"))?;
    Ok(read(image.as_ref())?)
}

/// The text of the optimised module, and the runtimes that it calls.
fn optimise(module: Module, level: OptLevel) -> Result<(String, Vec<Runtime>), Error> {
    let mut module = module.finish()?.into_module();
    redirect_linked_variables(&mut module);
    supply_runtime(&mut module)?;
    // What the passes refuse, such as a computed `goto`, the code generator still takes.
    if module.check_transformable().is_ok() {
        let passes = match level {
            OptLevel::O0 => ompir_opt::O0,
            OptLevel::O2 => ompir_opt::O2,
        };
        Runner::new().run(&mut module, passes)?;
    }
    let undefined = module
        .symbols()
        .filter(|&symbol| module.is_declaration(symbol));
    let runtimes = undefined
        .filter_map(|symbol| Runtime::of(module.symbol_name(symbol)))
        .collect();
    let text = llvm_text::emit(&module.finish()?, &llvm_text::Options::default())?;
    Ok((text, runtimes))
}
