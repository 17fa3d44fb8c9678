//! Loading programs into this process and calling them, as a user's tool does.

#![allow(unsafe_code)]

mod calls;
mod command_line;
mod failures;
mod kernels;
mod lifetime;

use ompir::openmp::{LoopRange, Map, Place, Program, TargetLoop};
use ompir::run::{Device, Loaded};
use ompir::{Builder, Error, ErrorKind, Signature, Type};
use ompir_harness::{Outcome, Trial, run_trials, trial};

/// Makes a trial of each function, which needs no tool.
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        vec![$(ompir_harness::trial(
            format!("{}::{}", module_path!().trim_start_matches("run::"), stringify!($test)),
            &[],
            $test,
        )),*]
    };
}
pub(crate) use trials;

/// A trial on the CPU and one on the simulator.
fn on_each_device(name: &str, test: fn(&Device) -> Outcome) -> [Trial; 2] {
    ["cpu", "simulator"].map(|device| {
        trial(format!("{name}::{device}"), &[], move || {
            test(&Device::named(device)?)
        })
    })
}

fn load_text(text: &str) -> Result<Loaded, Error> {
    Device::cpu().load_module(ompir::read(text)?)
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T, Error>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = outcome else {
        panic!("there is no error with {words:?}")
    };
    let text = error.to_string();
    assert_eq!(error.kind(), kind, "{text}");
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
}

/// `void saxpy(long n, float a, const float *x, float *y)`
fn saxpy() -> Program {
    let mut program = Program::for_this_host("saxpy");
    let params = [Type::I64, Type::F32, Type::PTR, Type::PTR];
    program.function("saxpy", Signature::new(Type::VOID, params), |b| {
        let [n, a, x, y] = [0, 1, 2, 3].map(|index| b.param(index));
        let clauses = TargetLoop::new()
            .map(Map::to(Place::array(x, Type::F32, n)))
            .map(Map::tofrom(Place::array(y, Type::F32, n)));
        b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(n), |b, i| {
            let [x_i, y_i] = [x, y].map(|array| b.load_element(Type::F32, array, i));
            let product = b.fmul(a, x_i);
            let sum = b.fadd(product, y_i);
            b.store_element(sum, y, i);
        });
        b.ret_void();
    });
    program
}

fn main() {
    lifetime::serve();
    let suites = [
        calls::trials(),
        command_line::trials(),
        failures::trials(),
        kernels::trials(),
        lifetime::trials(),
    ];
    run_trials(suites.into_iter().flatten().collect());
}
