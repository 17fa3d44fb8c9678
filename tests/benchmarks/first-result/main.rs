//! The time from the builder to a program's first result on the CPU: in process, and through
//! `Toolchain` and `dlopen`.
//!
//! Each time is that of a new process's first program, threads' start included. The peer is spared
//! what it can be: libomp is loaded before the clock starts, and its program has no offloading.

#![allow(unsafe_code)]

use std::process::Command;
use std::time::Instant;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use ompir::ir::IntPredicate;
use ompir::openmp::{
    LoopRange, Map, Offloading, OmpBuilder, Operator, Options, ParallelFor, Place, Program,
    TargetLoop,
};
use ompir::run::Device;
use ompir::tools::{Tool, Toolchain};
use ompir::{Builder, OptLevel, Signature, Target, Type, Value, llvm_text};
use ompir_harness::{Outcome, Run, tempdir};

const ROUNDS: usize = 11;
const ROWS: i64 = 1000;
const THRESHOLD: i64 = 500;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Loop {
    Serial,
    Parallel,
    Target,
}

#[derive(Clone, Copy, Debug)]
enum Way {
    InProcess,
    Tools(OptLevel),
}

const LOOPS: [Loop; 3] = [Loop::Serial, Loop::Parallel, Loop::Target];
const WAYS: [Way; 3] = [
    Way::InProcess,
    Way::Tools(OptLevel::O2),
    Way::Tools(OptLevel::O0),
];

/// `long query(long *column, long rows)`, which sums the values above the threshold.
fn query(kind: Loop, options: Options) -> Outcome<Program> {
    let mut program = Program::with_options("query", Target::host().ok_or("no host")?, options);
    program.function(
        "query",
        Signature::new(Type::I64, [Type::PTR, Type::I64]),
        |b| {
            let (column, rows, total) = (b.param(0), b.param(1), b.variable(0_i64));
            let step = |b: &mut OmpBuilder<'_>, row: Value| {
                let value = b.load_element(Type::I64, column, row);
                let passes = b.icmp(IntPredicate::Sgt, value, THRESHOLD);
                b.if_then(passes, |b| b.update(total, |b, old| b.add(old, value)));
            };
            match kind {
                Loop::Serial => b.for_range(0, rows, step),
                Loop::Parallel => {
                    let clauses = ParallelFor::new().reduction(Operator::Add, total);
                    b.parallel_for(clauses, LoopRange::up_to(rows), step);
                }
                Loop::Target => {
                    let clauses = TargetLoop::new()
                        .map(Map::to(Place::array(column, Type::I64, rows)))
                        .reduction(Operator::Add, total);
                    b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(rows), step);
                }
            }
            let total = b.get(total);
            b.ret(total);
        },
    );
    Ok(program)
}

/// Gives the seconds.
fn time(kind: Loop, way: Way) -> Outcome<f64> {
    let column = Vec::from_iter(0..ROWS);
    let (total, time) = match way {
        Way::InProcess => {
            let start = Instant::now();
            let loaded = Device::cpu().load(&query(kind, Options::default())?)?;
            // SAFETY: it reads the column.
            let total = unsafe {
                loaded
                    .function("query")?
                    .call_returning((&column[..], ROWS))?
            };
            (total, start.elapsed())
        }
        Way::Tools(level) => {
            let (toolchain, folder) = (Toolchain::new().opt_level(level), tempdir()?);
            let libomp = toolchain.find(Tool::OpenMpLibraries)?.join("libomp.so");
            // SAFETY: this is LLVM's library. It must stay while its threads run.
            std::mem::forget(unsafe { Library::open(Some(libomp), RTLD_NOW | RTLD_GLOBAL)? });
            let start = Instant::now();
            let host = query(kind, Options::default().offloading(Offloading::Disabled))?
                .host_module(&[])?;
            let path = folder.path().join("query.so");
            std::fs::write(
                &path,
                toolchain.shared_object(&llvm_text::emit(&host, &Default::default())?)?,
            )?;
            // SAFETY: the library has only this function, which reads the column.
            let (total, _library) = unsafe {
                let library = Library::new(path)?;
                let query = library.get::<extern "C" fn(*const i64, i64) -> i64>("query")?;
                (query(column.as_ptr(), ROWS), library)
            };
            (total, start.elapsed())
        }
    };
    assert_eq!((THRESHOLD + 1..ROWS).sum::<i64>(), total);
    Ok(time.as_secs_f64())
}

/// The median milliseconds of each way. They take turns.
fn medians(kind: usize) -> Outcome<[f64; 3]> {
    let mut times = WAYS.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (way, times) in times.iter_mut().enumerate() {
            let mut child = Command::new(std::env::current_exe()?);
            let printed = child
                .args([kind, way].map(|number| number.to_string()))
                .run()?;
            times.push(1e3 * printed.parse::<f64>()?);
        }
    }
    Ok(times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    }))
}

fn run() -> Outcome {
    let numbers = std::env::args().skip(1).map(|word| word.parse());
    if let [kind, way] = numbers.collect::<Result<Vec<usize>, _>>()?[..] {
        print!("{}", time(LOOPS[kind], WAYS[way])?);
        return Ok(());
    }
    println!(
        "| Loop | In process, ms | Tools, ms | Times faster | Tools at -O0, ms | Times faster |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for (index, kind) in LOOPS.iter().enumerate() {
        let [ours, tools, quick] = medians(index)?;
        let [gain, least] = [tools / ours, quick / ours];
        println!("| {kind:?} | {ours:.1} | {tools:.0} | {gain:.0} | {quick:.0} | {least:.0} |");
    }
    Ok(())
}

fn main() {
    if let Err(error) = run() {
        eprintln!("first-result: {}", error.message().unwrap_or_default());
        std::process::exit(1);
    }
}
