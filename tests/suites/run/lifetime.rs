//! What happens when a program starts and ends, and that it leaves nothing behind.

use std::process::Command;
use std::sync::{Arc, Mutex};

use ompir::ir::Variable;
use ompir::openmp::*;
use ompir::run::Device;
use ompir::{Builder, Signature, Type};
use ompir_harness::{Outcome, Run, Trial};

use crate::trials;

/// Set in a process that does nothing but load programs, so that it can measure itself.
const CHURN: &str = "OMPIR_CHURN";

fn constructors_and_destructors() -> Outcome {
    let text = "
        @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]
        @llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @end, ptr null }]
        declare void @note(i32)  declare i32 @atexit(ptr)
        define internal void @start() { call void @note(i32 1)  call i32 @atexit(ptr @leave)  ret void }
        define void @f() { call void @note(i32 2) ret void }
        define internal void @leave() { call void @note(i32 3) ret void }
        define internal void @end() { call void @note(i32 4) ret void }";
    let notes = Arc::new(Mutex::new(Vec::new()));
    let shared = Arc::clone(&notes);
    let note = move |number: i32| shared.lock().unwrap().push(number);
    let loader = Device::cpu().loader().function("note", note);
    drop(loader.load_module(ompir::read(text)?)?);
    let loaded = loader.load_module(ompir::read(text)?)?;
    for _ in 0..2 {
        unsafe { loaded.function("f")?.call(())? };
    }
    drop(loaded);
    assert_eq!(*notes.lock().unwrap(), [1, 2, 2, 3, 4]);
    Ok(())
}

/// It uses threads, tasks, a lock, a `threadprivate` variable and the device, and gives `10 * seed`.
fn varied(seed: i64) -> Program {
    let mut program = Program::for_this_host("varied");
    let initial = program.module().const_int(Type::I64, seed.into());
    let global = program.module_mut().define_global("own", initial);
    let item = Item::global(program.module(), global);
    let own = program.threadprivate(item);
    program.function("f", Signature::new(Type::I64, []), |b| {
        let sum = b.variable(0_i64);
        b.parallel(Parallel::new().num_threads(2), |b| {
            let own = Variable::at(b.threadprivate(own), Type::I64);
            let value = b.get(own);
            b.set(own, -1);
            b.task(Task::new(), |b| {
                b.critical("", |b| b.update(sum, |b, old| b.add(old, value)));
            });
        });
        let clauses = TargetLoop::new().reduction(Operator::Add, sum);
        b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(8), |b, _| {
            b.update(sum, |b, old| b.add(old, seed));
        });
        let sum = b.get(sum);
        b.ret(sum);
    });
    program
}

/// The process's resident and mapped KiB, and its threads.
fn footprint() -> [u64; 3] {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    ["VmRSS:", "VmSize:", "Threads:"].map(|key| {
        let mut words = status.split_whitespace().skip_while(|&word| word != key);
        words.nth(1).unwrap().parse().unwrap()
    })
}

/// Loads, calls and drops programs and exits, if this process is there for that.
pub(crate) fn serve() {
    let Ok(count) = std::env::var(CHURN) else {
        return;
    };
    let devices = [Device::cpu(), Device::simulator()];
    let churn = |count: i64| {
        for (seed, device) in (0..count).zip(devices.iter().cycle()) {
            let loaded = device.load(&varied(seed)).unwrap();
            let sum = unsafe { loaded.function("f").unwrap().call_returning::<i64>(()) };
            assert_eq!(sum.unwrap(), 10 * seed);
        }
        footprint()
    };
    let (before, after) = (churn(40), churn(count.parse().unwrap()));
    println!("resident KiB, mapped KiB and threads: {before:?}, then {after:?}");
    // A page for each of 200 programs would be 800 KiB.
    assert!(after[0] <= before[0] + 512 && after[1] <= before[1] + 512);
    assert_eq!(after[2], before[2]);
    std::process::exit(0);
}

fn nothing_is_left_behind() -> Outcome {
    let count = std::env::var_os("OMPIR_THOROUGH").map_or("200", |_| "10000");
    let mut command = Command::new(std::env::current_exe()?);
    // Each further arena maps 64 MiB, whenever a thread first wants one.
    print!(
        "{}",
        command
            .env(CHURN, count)
            .env("MALLOC_ARENA_MAX", "1")
            .run()?
    );
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    trials![constructors_and_destructors, nothing_is_left_behind]
}
