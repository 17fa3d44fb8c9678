//! What the mapping table does beyond the builder's suite: buffers, errors, and clang's forms.

use ompir::ir::{RuntimeCall, Signedness};
use ompir::openmp::*;
use ompir::run::Device;
use ompir::{Builder, Type, Value};
use ompir_harness::offload::{Build, TOOLS};
use ompir_harness::{Outcome, Trial, repository, tempdir, trial};

use crate::{B, Scenario, assert_fails, call, define, load, longs, named, region};

pub(crate) const SCENARIOS: &[Scenario] = named![
    one_array_under_two_names,
    buffers_are_mapped_to_themselves,
    wrong_maps_fail_and_are_undone,
    sections_keep_their_alignment,
    many_threads_share_an_input,
    the_hosts_memory_is_used_or_refused,
];

/// `y[i] = 2 * x[i]` for each `i` from `start` up to `end`.
fn double(b: &mut B<'_>, x: Value, y: Value, start: i64, end: Value) {
    let count = b.sub(end, start);
    let [from, to] = [x, y].map(|array| Place::new(array, Type::I64).section(start, count));
    let clauses = TargetLoop::new()
        .map(Map::to(from.named("x")))
        .map(Map::from(to.named("y")));
    b.target_teams_distribute_parallel_for(clauses, LoopRange::new(start, end), |b, i| {
        let value = b.load_element(Type::I64, x, i);
        let value = b.mul(value, 2);
        b.store_element(value, y, i);
    });
}

/// The item that is mapped first has the last reference, and is not the one to copy back.
fn one_array_under_two_names(device: &Device) -> Outcome {
    let loaded = load(device, |b, [x, y, n]| double(b, x, y, 0, n))?;
    let mut data = [1_i64, 2, 3];
    let address = data.as_mut_ptr();
    call(&loaded, "f", address, address, 3)?;
    assert_eq!(data, [2, 4, 6]);
    Ok(())
}

fn buffers_are_mapped_to_themselves(device: &Device) -> Outcome {
    let whole = load(device, |b, [x, y, n]| double(b, x, y, 0, n))?;
    let part = load(device, |b, [x, y, n]| double(b, x, y, 2, n))?;
    let unmapped = load(device, |b, [x, _, n]| {
        let end = b.element_address(Type::I64, x, n);
        b.target(TargetRegion::new(), |b| b.store_element(9_i64, end, -1));
    })?;
    let (buffer, mut out) = (device.allocate::<i64>(4)?, [0_i64; 4]);
    call(&whole, "f", &[1_i64, 2, 3, 4][..], &buffer, 4)?;
    call(&part, "f", &buffer, &buffer, 3)?;
    call(&unmapped, "f", &buffer, &buffer, 4)?;
    assert_eq!(buffer.to_vec()?, [2, 4, 12, 9]);
    call(&whole, "f", &buffer, &mut out[..], 4)?;
    assert_eq!(out, [4, 8, 24, 18]);

    let too_long = call(&whole, "f", &[0_i64; 5][..], &buffer, 5);
    assert_fails(too_long, &["`y`", "does not fit in its device buffer"]);
    let empty = device.allocate::<i64>(0)?;
    call(&whole, "f", &empty, &empty, 0)?;
    assert_fails(
        call(&part, "f", &empty, &buffer, 3),
        &["`x`", "does not fit"],
    );

    let on_the_host = load(device, |b, [x, _, n]| {
        let clauses = region([Map::tofrom(longs(x, 1))]).device(n);
        b.target(clauses, |b| b.store(7_i64, x));
    })?;
    let outcome = call(&on_the_host, "f", &buffer, &buffer, 1);
    match device.arch() {
        Some(_) => assert_fails(outcome, &["device buffer", "runs on the host"]),
        None => outcome?,
    }
    Ok(())
}

fn wrong_maps_fail_and_are_undone(device: &Device) -> Outcome {
    type Mistake = fn(&mut B<'_>, Value, Value);
    fn map(b: &mut B<'_>, map: Map) {
        b.target(region([map]), |_| ());
    }
    let mistakes: [(Mistake, &str); 7] = [
        (|b, x, n| map(b, Map::to(longs(x, n))), "overlaps"),
        (
            |b, x, n| map(b, Map::to(Place::new(x, Type::I64).section(n, 1)).present()),
            "`present`",
        ),
        (
            |b, x, n| {
                let absent = Map::from(Place::new(x, Type::I64).section(n, 1));
                b.target_update(Transfer::new().map(absent.present()));
            },
            "`present`",
        ),
        (
            |b, _, n| {
                let null = b.freeze(b.zero(Type::PTR));
                map(b, Map::to(longs(null, n)));
            },
            "null pointer",
        ),
        (
            |b, x, n| {
                let negative = b.sub(0_i64, n);
                map(b, Map::to(longs(x, negative)));
            },
            "impossible size",
        ),
        (
            |b, x, n| {
                let vast = b.shl(n, 56);
                map(
                    b,
                    Map::alloc(Place::new(x, Type::I64).section(1_i64 << 52, vast)),
                );
            },
            "out of memory",
        ),
        (
            |b, _, n| b.target(TargetRegion::new().device(n), |_| ()),
            "no device 3",
        ),
    ];
    let mut program = Program::for_this_host("wrong");
    for (index, (mistake, _)) in mistakes.iter().enumerate() {
        define(&mut program, &format!("f{index}"), |b, [x, kept, n]| {
            let both = Transfer::new().map(Map::to(longs(x, 2)));
            b.target_enter_data(both.map(Map::to(longs(kept, 1))));
            mistake(b, x, n);
        });
    }
    define(&mut program, "keep", |b, [_, kept, _]| {
        b.target_enter_data(Transfer::new().map(Map::to(longs(kept, 1))));
    });
    define(&mut program, "finish", |b, [x, kept, _]| {
        b.target(TargetRegion::new(), |b| b.store(5_i64, kept));
        b.target_exit_data(Transfer::new().map(Map::from(longs(kept, 1))));
        let is_present = b.call_runtime(RuntimeCall::OmpTargetIsPresent, &[x.into(), 0.into()]);
        let is_present = b.convert(is_present, Type::I64, Signedness::Signed);
        b.store(is_present, x);
    });
    let (loaded, mut x, mut kept) = (device.load(&program)?, [1_i64; 4], 0_i64);
    call(&loaded, "keep", &mut x, &mut kept, 0)?;
    for (index, (_, words)) in mistakes.iter().enumerate() {
        let outcome = call(&loaded, &format!("f{index}"), &mut x, &mut kept, 3);
        assert_fails(outcome, &[words]);
    }
    // The earlier call's mapping is still there, with its one reference.
    call(&loaded, "finish", &mut x, &mut kept, 0)?;
    assert_eq!((x[0], kept), (0, 5));
    Ok(())
}

fn sections_keep_their_alignment(device: &Device) -> Outcome {
    #[repr(align(128))]
    struct Aligned([i64; 16]);
    let loaded = load(device, |b, [x, _, n]| {
        let section = Place::new(x, Type::I64).section(n, 1);
        b.target(region([Map::from(section)]), |b| {
            let address = b.convert(x, Type::I64, Signedness::Unsigned);
            let low = b.and(address, 127);
            b.store_element(low, x, n);
        });
    })?;
    let mut data = Aligned([-1; 16]);
    for index in [1, 6, 15] {
        call(&loaded, "f", &mut data.0[..], &0_i64, index)?;
        assert_eq!(data.0[index as usize], 0);
    }
    Ok(())
}

fn many_threads_share_an_input(device: &Device) -> Outcome {
    let loaded = load(device, |b, [x, y, n]| double(b, x, y, 0, n))?;
    let input = [1_i64, 2, 3];
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..20 {
                    let mut out = [0_i64; 3];
                    call(&loaded, "f", &input, &mut out, 3).unwrap();
                    assert_eq!(out, [2, 4, 6]);
                }
            });
        }
    });
    Ok(())
}

/// The stand-ins say that their GPU cannot reach the host's memory.
fn the_hosts_memory_is_used_or_refused(device: &Device) -> Outcome {
    let mut program = Program::for_this_host("unified");
    program.require(Requirement::UnifiedSharedMemory);
    define(&mut program, "f", |b, [list, close, _]| {
        b.target(region([Map::to(longs(close, 1)).close()]), |b| {
            let pointee = b.load(Type::PTR, list);
            b.store(8_i64, pointee);
            b.store(9_i64, close);
        });
    });
    let loaded = device.load(&program);
    if loaded.is_err() && !["CPU", "PTX simulator"].contains(&device.name()) {
        assert_fails(loaded, &["`unified_shared_memory`", device.name()]);
        return one_array_under_two_names(device);
    }
    let (mut pointee, mut close) = (0_i64, 0_i64);
    call(&loaded?, "f", &(&raw mut pointee as u64), &mut close, 0)?;
    assert_eq!((pointee, close), (8, 0));
    Ok(())
}

/// With a table that is searched in linear time, this would take minutes.
fn a_large_table() -> Outcome {
    let loaded = load(&Device::cpu(), |b, [x, _, n]| {
        let one = |i| Place::new(x, Type::I64).section(i, 1);
        b.for_range(0_i64, n, |b, i| {
            b.target_enter_data(Transfer::new().map(Map::to(one(i))));
            b.store_element(0_i64, x, i);
        });
        b.for_range(0_i64, n, |b, i| {
            b.target_exit_data(Transfer::new().map(Map::from(one(i))));
        });
    })?;
    let mut data: Vec<i64> = (0..50_000).collect();
    call(&loaded, "f", &mut data[..], &0_i64, 50_000)?;
    assert!(data.into_iter().eq(0..50_000));
    Ok(())
}

fn what_only_clang_emits() -> Outcome {
    let (source, folder) = (
        repository().join("tests/suites/devices/clang.c"),
        tempdir()?,
    );
    let build = Build::new(&source, "sm_80", folder.path());
    let read = |path| Outcome::Ok(ompir::read(&std::fs::read_to_string(path)?)?);
    let (host, device) = (read(build.host_ir()?)?, read(build.device_ir()?)?);
    let loaded = (Device::simulator().loader()).load_with_device_module(host, device)?;
    // SAFETY: both functions keep to their own memory.
    unsafe {
        let line = loaded.function("check")?.call_returning::<i32>(())?;
        assert_eq!(line, 0, "that line of clang.c is false");
        assert_fails(loaded.function("strided")?.call(()), &["strided"]);
    }
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    vec![
        trial("a_large_table", &[], a_large_table),
        trial("what_only_clang_emits", &TOOLS, what_only_clang_emits),
    ]
}
