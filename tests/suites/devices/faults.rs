//! What the simulator device reports, at which line, and what it lets pass.

use ompir::ir::{Align, IntPredicate, Ordering, RmwOp, Variable};
use ompir::openmp::*;
use ompir::run::{Device, Grid};
use ompir::{Builder, Error, ModuleBuilder, Type, Value};
use ompir_harness::{Outcome, Run, Trial, trial};

use crate::{B, Scenario, assert_fails, call, child, load, longs, named, region};

const COUNT: usize = 8;

/// Runs a loop with one iteration in each of [`COUNT`] teams, or threads of one team. `data` is
/// mapped both ways, and `empty` holds nothing on the device.
fn run(is_across_teams: bool, body: Body) -> Result<[i64; COUNT], Error> {
    let loaded = load(&Device::simulator(), |b, [data, empty, n]| {
        let clauses = TargetLoop::new()
            .thread_limit(if is_across_teams { 1 } else { 32 })
            .map(Map::tofrom(longs(data, n)))
            .map(Map::alloc(longs(empty, n)));
        b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(n), |b, i| {
            body(b, data, empty, i)
        });
    })?;
    let mut data = [10; COUNT];
    call(&loaded, "f", &mut data, &[0_i64; COUNT], COUNT as i64).map(|()| data)
}

type Body = fn(&mut B<'_>, Value, Value, Value);

/// The error has `words`, and starts with one of the `lines` above the caller's. It names them all.
#[track_caller]
fn assert_faults(body: Body, lines: &[u32], words: &str) {
    let caller = std::panic::Location::caller().line();
    let places: Vec<_> = (lines.iter())
        .map(|above| format!("{}:{}:", file!(), caller - above))
        .collect();
    for is_across_teams in [false, true] {
        let text = run(is_across_teams, body).expect_err(words).to_string();
        assert!(places.iter().any(|place| text.starts_with(place)), "{text}");
        assert!(places.iter().all(|place| text.contains(place)), "{text}");
        assert!(text.contains(words), "{text}");
    }
}

fn races() -> Outcome {
    let both_store: Body = |b, data, _, i| {
        b.store(i, data);
    };
    assert_faults(both_store, &[2], "data race");

    let count: Body = |b, data, _, _| {
        let old = b.load(Type::I64, data);
        let new = b.add(old, 1);
        b.store(new, data);
    };
    assert_faults(count, &[4, 2], "data race");

    let shift: Body = |b, data, _, i| {
        let other = b.xor(i, 1);
        let value = b.load_element(Type::I64, data, other);
        let value = b.add(value, 1);
        b.store_element(value, data, i);
    };
    assert_faults(shift, &[4, 2], "data race");
    Ok(())
}

fn no_races() -> Outcome {
    let bodies: [(Body, i64); 4] = [
        (|b, data, _, _| b.store(1_i64, data), 1),
        (
            |b, data, _, i| {
                b.atomic_update(
                    Variable::at(data, Type::I64),
                    RmwOp::Add,
                    i,
                    Ordering::Relaxed,
                );
            },
            38,
        ),
        (
            |b, data, _, i| {
                b.critical("", |b| {
                    b.update(Variable::at(data, Type::I64), |b, old| b.add(old, i))
                })
            },
            38,
        ),
        (
            |b, data, _, i| b.store_element(b.int(Type::I8, 1), data, i),
            0x0101_0101_0101_0101,
        ),
    ];
    for (body, expected) in bodies {
        for is_across_teams in [false, true] {
            assert_eq!(run(is_across_teams, body)?[0], expected);
        }
    }
    Ok(())
}

fn undefined_results() -> Outcome {
    let copy: Body = |b, data, empty, i| {
        let value = b.load_element(Type::I64, empty, i);
        b.store_element(value, data, i);
    };
    assert_faults(copy, &[2], "undefined value");

    let scale: Body = |b, data, empty, i| {
        let value = b.load_element(Type::F64, empty, i);
        let value = b.fmul(value, 2.0);
        b.store_element(value, data, i);
    };
    assert_faults(scale, &[2], "undefined value");

    // A struct whose second half is padding.
    let padded: Body = |b, data, empty, i| {
        let [from, to] = [empty, data].map(|array| b.element_address(Type::I64, array, i));
        b.store(7_i32, from);
        b.copy_memory(to, from, 8, Align::covering(4));
    };
    assert_eq!(run(false, padded)?.map(|word| word as i32), [7; COUNT]);
    Ok(())
}

fn before_a_section() -> Outcome {
    let loaded = load(&Device::simulator(), |b, [data, _, n]| {
        let section = Place::new(data, Type::I64).section(n, 1);
        b.target(region([Map::tofrom(section)]), |b| b.store(1_i64, data));
    })?;
    let line = format!("{}:{}:", file!(), line!() - 2);
    let outcome = call(&loaded, "f", &mut [0_i64; 2], &0_i64, 1);
    assert_fails(outcome, &[&line, "out of bounds"]);
    Ok(())
}

fn lines_of_text_and_of_debug_information() -> Outcome {
    let plain = "source_filename = \"stray.ll\"
        define ptx_kernel void @k(ptr %p) {
          store i64 1, ptr %p
          ret void
        }";
    let described = r#"define ptx_kernel void @k(ptr %p) !dbg !3 {
          store i64 1, ptr %p, !dbg !4
          ret void
        }
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!2}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
        !1 = !DIFile(filename: "caf\C3\A9.c", directory: "")
        !2 = !{i32 2, !"Debug Info Version", i32 3}
        !3 = distinct !DISubprogram(name: "k", file: !1, line: 40, unit: !0, spFlags: DISPFlagDefinition)
        !4 = !DILocation(line: 42, column: 7, scope: !3)"#;
    for (text, place) in [(plain, "stray.ll:3:"), (described, "café.c:42:7: ")] {
        let loaded = Device::simulator().load_module(ompir::read(text)?)?;
        // SAFETY: the simulator confines the kernel.
        let outcome = unsafe { loaded.kernel("k")?.launch(Grid::new(1, 1), (&mut 0_i32,)) };
        assert_fails(outcome, &[place, "out of bounds", "@k"]);
    }
    Ok(())
}

pub(crate) const PRINTING: &[Scenario] = named![print_and_trap];

fn print_and_trap(device: &Device) -> Outcome {
    let loaded = load(device, |b, [_, _, n]| {
        b.printf("host ", &[]);
        b.target(TargetRegion::new(), |b| {
            b.printf("kernel %lld\n", &[n]);
            let is_last = b.icmp(IntPredicate::Eq, n, 2);
            b.if_then(is_last, |b| b.trap());
        });
    })?;
    call(&loaded, "f", &0_i64, &0_i64, 1)?;
    assert_fails(call(&loaded, "f", &0_i64, &0_i64, 2), &["trap"]);
    Ok(())
}

fn output_is_in_order() -> Outcome {
    let mut command = child("print_and_trap")?;
    let printed = command.env("OMPIR_DEVICE", "simulator").run()?;
    assert_eq!(printed, "host kernel 1\nhost kernel 2\n");
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    type Test = fn() -> Outcome;
    let tests: &[(&str, Test)] = named![
        races,
        no_races,
        undefined_results,
        before_a_section,
        lines_of_text_and_of_debug_information,
        output_is_in_order,
    ];
    let as_trial = |&(name, test)| trial(format!("faults::{name}"), &[], test);
    tests.iter().map(as_trial).collect()
}
