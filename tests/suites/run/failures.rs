//! A failure ends the call with an error, and the next call is as good as the first.

use ompir::ir::{IntPredicate, Variable};
use ompir::openmp::*;
use ompir::run::Device;
use ompir::{Builder, ErrorKind, ModuleBuilder, Signature, Type, Value};
use ompir_harness::{Outcome, Trial, trial};

use crate::{assert_fails, on_each_device, trials};

/// `void f(long *out, long bad)`, which ends by setting `out[0]` to 1.
fn program(build: impl FnOnce(&mut OmpBuilder<'_>, Value, Value)) -> Program {
    let mut program = Program::for_this_host("failing");
    program.function(
        "f",
        Signature::new(Type::VOID, [Type::PTR, Type::I64]),
        |b| {
            let (out, bad) = (b.param(0), b.param(1));
            build(b, out, bad);
            b.store_element(1_i64, out, 0);
            b.ret_void();
        },
    );
    program
}

#[track_caller]
fn trap_at(b: &mut OmpBuilder<'_>, number: Value, bad: Value) {
    let number = b.convert(number, Type::I64, ompir::ir::Signedness::Signed);
    let is_bad = b.icmp(IntPredicate::Eq, number, bad);
    b.if_then(is_bad, |b| b.trap());
}

/// It fails, without going on, when `bad` is 1; and after that it runs when `bad` is -1.
fn fails_and_recovers(device: &Device, program: &Program, words: &[&str]) -> Outcome<[i64; 9]> {
    let loaded = device.load(program)?;
    let (f, mut out) = (loaded.function("f")?, [0_i64; 9]);
    for _ in 0..3 {
        out = [0; 9];
        assert_fails(unsafe { f.call((&mut out, 1_i64)) }, ErrorKind::Run, words);
        assert_eq!(out[0], 0, "the program went on");
        out = [0; 9];
        unsafe { f.call((&mut out, -1_i64))? };
        assert_eq!(out[0], 1);
    }
    Ok(out)
}

fn fill(b: &mut OmpBuilder<'_>, out: Value, bad: Value, clauses: TargetLoop) {
    let clauses = clauses.map(Map::tofrom(Place::array(out, Type::I64, 9)));
    b.target_teams_distribute_parallel_for(clauses, LoopRange::new(1_i64, 9), |b, i| {
        trap_at(b, i, bad);
        b.store_element(i, out, i);
    });
}

fn kernel_name(program: &Program) -> String {
    program.offload_entries().swap_remove(0).name
}

/// The host would wait for ever for what the kernel was to write, and leaves data mapped.
fn kernel_traps(device: &Device) -> Outcome {
    let program = program(|b, out, bad| {
        let data = TargetData::new().map(Map::tofrom(Place::array(out, Type::I64, 9)));
        b.target_data(data, |b| fill(b, out, bad, TargetLoop::new()));
        b.while_loop(
            |b| {
                let last = b.load_element(Type::I64, out, 8);
                b.icmp(IntPredicate::Eq, last, 0)
            },
            |b| fill(b, out, bad, TargetLoop::new()),
        );
    });
    let out = fails_and_recovers(
        device,
        &program,
        &[&kernel_name(&program), "trap", "failures.rs"],
    )?;
    assert_eq!(out, [1, 1, 2, 3, 4, 5, 6, 7, 8]);
    Ok(())
}

fn kernel_traps_in_a_task(device: &Device) -> Outcome {
    let program = program(|b, out, bad| {
        b.parallel(Parallel::new().num_threads(3), |b| {
            b.single(Single::new(), |b| {
                fill(b, out, bad, TargetLoop::new().nowait())
            });
        });
    });
    fails_and_recovers(device, &program, &[&kernel_name(&program)]).map(drop)
}

type Region = fn(&mut OmpBuilder<'_>, Value, Value);

/// Ways for one thread to trap while others wait for it.
const REGIONS: [(&str, Region); 5] = [
    ("barrier", |b, thread, bad| {
        trap_at(b, thread, bad);
        b.barrier();
    }),
    ("critical", |b, thread, bad| {
        b.critical("", |b| trap_at(b, thread, bad))
    }),
    ("ordered", |b, _, bad| {
        let clauses = For::new().ordered().schedule(Schedule::DYNAMIC);
        b.for_loop(clauses, LoopRange::up_to(50_i64), |b, i| {
            b.ordered(|b| trap_at(b, i, bad))
        });
    }),
    ("reduction", |b, _, bad| {
        let zero = b.module().const_int(Type::I64, 0);
        let global = b.module_mut().define_global("sum", zero);
        let sum = Variable::at(b.address_of(global), Type::I64);
        let clauses = For::new().reduction(Operator::Add, sum);
        b.for_loop(clauses, LoopRange::up_to(50_i64), |b, i| trap_at(b, i, bad));
    }),
    ("task", |b, thread, bad| {
        b.taskgroup(Taskgroup::new(), |b| {
            b.task(Task::new(), |b| trap_at(b, thread, bad));
        });
    }),
];

fn host_traps(region: Region) -> Outcome {
    let program = program(|b, _, bad| {
        b.parallel(Parallel::new().num_threads(4), |b| {
            let thread = b.query(Query::ThreadNum);
            region(b, thread, bad);
        });
    });
    fails_and_recovers(&Device::cpu(), &program, &["trapped", "failures.rs"]).map(drop)
}

fn a_rust_function_panics() -> Outcome {
    let program = program(|b, _, bad| {
        b.call_external("check", Signature::new(Type::VOID, [Type::I64]), &[bad]);
    });
    let check = |bad: i64| {
        if bad == 1 {
            // This skips the hook, which would print.
            std::panic::resume_unwind(Box::new("too bad"))
        }
    };
    let loaded = Device::cpu()
        .loader()
        .function("check", check)
        .load(&program)?;
    let mut out = 0_i64;
    let outcome = unsafe { loaded.function("f")?.call((&mut out, 1_i64)) };
    assert_fails(outcome, ErrorKind::Run, &["@check panicked: too bad"]);
    assert_eq!(out, 0);
    Ok(())
}

fn each_thread_gets_its_own_error(device: &Device) -> Outcome {
    let loaded = device.load(&program(|b, out, bad| fill(b, out, bad, TargetLoop::new())))?;
    let f = loaded.function("f")?;
    std::thread::scope(|scope| {
        for bad in [-1, 3, -1, 5_i64] {
            scope.spawn(move || {
                for _ in 0..30 {
                    let mut out = [0_i64; 9];
                    let outcome = unsafe { f.call((&mut out, bad)) };
                    assert_eq!((outcome.is_ok(), out[0] == 1), (bad < 0, bad < 0));
                }
            });
        }
    });
    Ok(())
}

/// The pointer is not mapped, so a run on the host would succeed.
fn a_stray_access_is_not_run_on_the_host() -> Outcome {
    let program = program(|b, out, _| {
        b.target(TargetRegion::new(), |b| b.store_element(7_i64, out, 1));
    });
    let line = format!("failures.rs:{}:", line!() - 2);
    let (loaded, mut out) = (Device::simulator().load(&program)?, [0_i64; 2]);
    let outcome = unsafe { loaded.function("f")?.call((&mut out, 0_i64)) };
    assert_fails(outcome, ErrorKind::Run, &[&kernel_name(&program), &line]);
    assert_eq!(out, [0, 0]);
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = trials![
        a_rust_function_panics,
        a_stray_access_is_not_run_on_the_host
    ];
    trials.extend(on_each_device("failures::kernel_traps", kernel_traps));
    trials.extend(on_each_device(
        "failures::kernel_traps_in_a_task",
        kernel_traps_in_a_task,
    ));
    trials.extend(on_each_device(
        "failures::each_thread_gets_its_own_error",
        each_thread_gets_its_own_error,
    ));
    trials.extend(REGIONS.map(|(name, region)| {
        trial(format!("failures::host_traps::{name}"), &[], move || {
            host_traps(region)
        })
    }));
    trials
}
