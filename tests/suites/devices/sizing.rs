//! A launch gets the stack, the shared memory and the grid that it needs, unasked.

use ompir::ir::{Access, IntPredicate, Intrinsic, Signedness};
use ompir::openmp::*;
use ompir::run::Device;
use ompir::{Builder, Signature, Type};
use ompir_harness::Outcome;

use crate::{Scenario, call, define, load, longs, named, region};

pub(crate) const ON_A_GPU: &[Scenario] = named![
    recursion_has_a_stack,
    much_shared_memory,
    the_grid_follows_the_loop
];

/// Each level keeps a local in memory across its call, so the driver's 1 KiB would not do.
fn recursion_has_a_stack(device: &Device) -> Outcome {
    let mut program = Program::for_this_host("deep");
    let signature = Signature::new(Type::I64, [Type::I64]);
    let sum = program.internal_function("sum", signature, |b| {
        let (n, local) = (b.param(0), b.stack_slot(Type::I64));
        let access = Access::new(b.module().align_of(Type::I64)).volatile();
        b.store_with(n, local, access);
        let is_last = b.icmp(IntPredicate::Eq, n, 0);
        b.if_then(is_last, |b| b.ret(n));
        let (next, itself) = (b.sub(n, 1), b.func());
        let rest = b.call(itself, &[next]);
        let own = b.load_with(Type::I64, local, access);
        let total = b.add(own, rest);
        b.ret(total);
    });
    define(&mut program, "f", |b, [out, _, n]| {
        b.target(region([Map::from(longs(out, 1))]), |b| {
            let total = b.call(sum, &[n]);
            b.store(total, out);
        });
    });
    let mut out = 0_i64;
    call(&device.load(&program)?, "f", &mut out, &0_i64, 200)?;
    assert_eq!(out, 20_100);
    Ok(())
}

/// NVIDIA's driver must be asked for more than 48 KiB.
fn much_shared_memory(device: &Device) -> Outcome {
    let loaded = load(device, |b, [out, _, n]| {
        let bytes = b.mul(n, 8);
        let clauses = region([Map::from(longs(out, 1))]).dynamic_shared_memory(bytes);
        b.target(clauses, |b| {
            let is_device = b.is_device();
            b.if_then(is_device, |b| {
                let (memory, last) = (b.intrinsic(Intrinsic::DynamicShared, &[]), b.sub(n, 1));
                let last = b.element_address(Type::I64, memory, last);
                let access = Access::new(b.module().align_of(Type::I64)).volatile();
                b.store_with(n, last, access);
                let value = b.load_with(Type::I64, last, access);
                b.store(value, out);
            });
        });
    })?;
    for count in [7_500, 10, 7_600] {
        let mut out = 0_i64;
        call(&loaded, "f", &mut out, &0_i64, count)?;
        assert_eq!(out, count);
    }
    Ok(())
}

fn the_grid_follows_the_loop(device: &Device) -> Outcome {
    let loaded = load(device, |b, [out, _, n]| {
        let clauses = TargetLoop::new().thread_limit(64);
        let clauses = clauses.map(Map::from(longs(out, 1)));
        b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(n), |b, i| {
            let is_first = b.icmp(IntPredicate::Eq, i, 0);
            b.if_then(is_first, |b| {
                let teams = b.query(Query::NumTeams);
                let teams = b.convert(teams, Type::I64, Signedness::Signed);
                b.store(teams, out);
            });
        });
    })?;
    for (iterations, teams) in [(1, 1), (64, 1), (65, 2), (640, 10)] {
        let mut out = 0_i64;
        call(&loaded, "f", &mut out, &0_i64, iterations)?;
        assert_eq!(out, teams);
    }
    Ok(())
}
