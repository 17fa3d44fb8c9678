//! The built-in runtime's devices: mapping, sizing and failures, on the CPU, on the simulator, and
//! through the stand-ins for CUDA and HIP.

#![allow(unsafe_code)]
#![expect(
    clippy::needless_borrows_for_generic_args,
    reason = "a reference is passed as a pointer, and a value is not"
)]

mod drivers;
mod faults;
mod mapping;
mod sizing;

use std::process::{Command, Stdio};

use ompir::openmp::{Map, OmpBuilder, Place, Program, TargetRegion};
use ompir::run::{Argument, Device, Loaded};
use ompir::{Builder, Error, Signature, Type, Value};
use ompir_harness::gpu::gpu_trial;
use ompir_harness::offload::{Ending, Simulation};
use ompir_harness::{Llvm, Outcome, Tool, Trial, run_trials, trial};

type B<'p> = OmpBuilder<'p>;

/// A test that takes its device, under its name.
type Scenario = (&'static str, fn(&Device) -> Outcome);

macro_rules! named {
    ($($test:ident),* $(,)?) => { &[$((stringify!($test), $test)),*] };
}
pub(crate) use named;

/// Names the scenario that this process is to run, on the best device. A driver is loaded once in a
/// process, so each run on a stand-in is this executable again.
const SCENARIO: &str = "OMPIR_SCENARIO";

const STAND_IN_TOOLS: [Tool; 2] = [Tool::Clang(Llvm::V22), Tool::LlvmObjdump(Llvm::V22)];
const STAND_INS: [&str; 2] = ["sm_80", "gfx942"];

/// Adds `void name(long *a, long *b, long n)`.
fn define(program: &mut Program, name: &str, build: impl FnOnce(&mut B<'_>, [Value; 3])) {
    let signature = Signature::new(Type::VOID, [Type::PTR, Type::PTR, Type::I64]);
    program.function(name, signature, |b| {
        let params = [0, 1, 2].map(|index| b.param(index));
        build(b, params);
        b.ret_void();
    });
}

/// Loads a program whose one such function is `f`.
fn load(device: &Device, build: impl FnOnce(&mut B<'_>, [Value; 3])) -> Result<Loaded, Error> {
    let mut program = Program::for_this_host("test");
    define(&mut program, "f", build);
    device.load(&program)
}

fn call<'a>(
    loaded: &Loaded,
    name: &str,
    a: impl Into<Argument<'a>>,
    b: impl Into<Argument<'a>>,
    n: i64,
) -> Result<(), Error> {
    let arguments: Vec<Argument<'_>> = vec![a.into(), b.into(), n.into()];
    // SAFETY: each test gives its program as much memory as the host's side of it touches.
    unsafe { loaded.function(name)?.call(arguments) }
}

fn longs(address: Value, count: impl Into<ompir::ir::Operand>) -> Place {
    Place::array(address, Type::I64, count)
}

fn region<const N: usize>(maps: [Map; N]) -> TargetRegion<'static> {
    maps.into_iter()
        .fold(TargetRegion::new(), TargetRegion::map)
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T, Error>, words: &[&str]) {
    let Err(error) = outcome else {
        panic!("there is no error with {words:?}")
    };
    let text = error.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
}

fn child(scenario: &str) -> Outcome<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.env(SCENARIO, scenario).env_remove("OMPIR_DEVICE");
    command.stdout(Stdio::piped());
    Ok(command)
}

fn under(simulation: Simulation, scenario: &str) -> Outcome<Ending> {
    simulation.built_in().run(&mut child(scenario)?)
}

fn serve(name: &str) -> Outcome {
    let lists = [
        mapping::SCENARIOS,
        sizing::ON_A_GPU,
        drivers::SCENARIOS,
        faults::PRINTING,
    ];
    let found = lists.concat().into_iter().find(|found| found.0 == name);
    found.ok_or("no such scenario")?.1(&Device::best()?)
}

fn on_each_device((name, test): Scenario, with_cpu: bool) -> Vec<Trial> {
    let own = ["cpu", "simulator"]
        .into_iter()
        .skip(usize::from(!with_cpu));
    let own = own.map(|device| {
        let run = move || test(&Device::named(device)?);
        trial(format!("{name}::{device}"), &[], run)
    });
    let stand_ins = STAND_INS.map(|arch| {
        trial(format!("{name}::{arch}"), &STAND_IN_TOOLS, move || {
            let ending = under(Simulation::new(arch), name)?;
            let left_behind = ending.left_behind;
            ending.success()?;
            assert_eq!(left_behind, 0, "memory or modules are left on the device");
            Ok(())
        })
    });
    let real = gpu_trial(name, move || test(&Device::cuda(0)?));
    own.chain(stand_ins).chain([real]).collect()
}

fn main() {
    if let Ok(name) = std::env::var(SCENARIO) {
        if let Err(failure) = serve(&name) {
            eprintln!("{}", failure.message().unwrap_or_default());
            std::process::exit(1);
        }
        return;
    }
    let anywhere = mapping::SCENARIOS.iter().map(|&test| (test, true));
    let on_a_gpu = sizing::ON_A_GPU.iter().map(|&test| (test, false));
    let trials = (anywhere.chain(on_a_gpu))
        .flat_map(|(test, with_cpu)| on_each_device(test, with_cpu))
        .chain(mapping::trials())
        .chain(drivers::trials())
        .chain(faults::trials());
    run_trials(trials.collect());
}
