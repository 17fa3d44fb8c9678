//! Kernels from the builder.

use ompir::ir::{
    Access, Align, Axis, Builder, CastOp, GpuBuilder, IntPredicate, Module, Ordering, RmwOp, Scope,
    Type, Value,
};
use ompir_harness::{Outcome, Trial};
use ompir_simulator::Launch;

use crate::route::Route;

/// A sum over a grid-stride loop, then over each warp, then over the block through shared memory.
fn sum(route: Route) -> Outcome {
    let mut module = Module::for_arch(route.arch);
    let kernel = module.declare_kernel("sum", [Type::PTR, Type::I64, Type::PTR]);
    let block_total: Value = module.add_shared("block_total", Type::F64).into();
    module.define(kernel, |b| {
        let (values, count, out) = (b.param(0), b.param(1), b.param(2));
        let thread = b.thread_id(Axis::X);
        let is_first = b.icmp(IntPredicate::Eq, thread, 0);
        b.if_then(is_first, |b| b.store(0.0_f64, block_total));
        let total = b.variable(0.0_f64);
        b.for_each_in_grid(count, |b, index| {
            let value = b.load_element(Type::F64, values, index);
            b.update(total, |b, old| b.fadd(old, value));
        });
        b.sync_block();
        let (all, lane) = (b.int(Type::I64, -1), b.lane_id());
        let mut total = b.get(total);
        for distance in (0..route.arch.warp_size().ilog2()).map(|power| 1_i32 << power) {
            let partner = b.xor(lane, distance);
            let other = b.shuffle(all, total, partner);
            total = b.fadd(total, other);
        }
        let leads_warp = b.icmp(IntPredicate::Eq, lane, 0);
        b.if_then(leads_warp, |b| {
            b.atomic_rmw(
                RmwOp::FAdd,
                block_total,
                total,
                Ordering::Relaxed,
                Scope::Block,
            )
        });
        b.sync_block();
        b.if_then(is_first, |b| {
            let total = b.load(Type::F64, block_total);
            b.atomic_rmw(RmwOp::FAdd, out, total, Ordering::Relaxed, Scope::Device)
        });
        b.ret_void();
    });
    let mut device = route.load(module)?;
    let values: Vec<f64> = (0..1001).map(|index| f64::from(index) + 0.5).collect();
    let (input, out) = (device.upload(&values), device.upload(&[0.0_f64]));
    device.launch(
        "sum",
        &Launch::new(3, 128)
            .argument(input)
            .argument(values.len() as u64)
            .argument(out),
    )?;
    let (got, wanted) = (
        device.download::<f64>(out, 1)?[0],
        values.iter().sum::<f64>(),
    );
    if got == wanted {
        Ok(())
    } else {
        Err(format!("got {got}, not {wanted}").into())
    }
}

/// Volatile loads cannot sink to their uses, so all the values are live across a divergent branch.
fn thousand_live_values(route: Route) -> Outcome {
    const LIVE: usize = 1000;
    const THREADS: usize = 70;
    let mut module = Module::for_arch(route.arch);
    let kernel = module.declare_kernel("live", [Type::PTR, Type::PTR]);
    module.define(kernel, |b| {
        let (input, out, thread) = (b.param(0), b.param(1), b.thread_id(Axis::X));
        let own = b.element_address(Type::I32, input, thread);
        let load = |index: usize| {
            // Every fourth value is the same in all threads.
            let address = b.element_address(
                Type::I32,
                if index.is_multiple_of(4) { input } else { own },
                index as i32,
            );
            b.load_with(
                Type::I32,
                address,
                Access::new(Align::covering(4)).volatile(),
            )
        };
        let values: Vec<Value> = (0..LIVE).map(load).collect();
        let is_odd = b.cast(CastOp::Trunc, thread, Type::I1);
        let hash = |b: &mut ompir::ir::FunctionBuilder<'_>, factor: i32| {
            let step = |hash, &value| {
                let scaled = b.mul(hash, factor);
                b.xor(scaled, value)
            };
            let hash = values.iter().rev().fold(thread, step);
            b.store_element(hash, out, thread);
        };
        b.if_else(is_odd, |b| hash(b, 31), |b| hash(b, 17));
        b.ret_void();
    });
    let mut device = route.load(module)?;
    let values: Vec<u32> = (0..(LIVE + THREADS) as u32)
        .map(|index| index.wrapping_mul(0x9e37_79b9))
        .collect();
    let (input, out) = (device.upload(&values), device.allocate::<u32>(THREADS));
    device.launch(
        "live",
        &Launch::new(1, THREADS as u32).argument(input).argument(out),
    )?;
    let wanted = |thread: usize| {
        let value = |index: usize| {
            values[if index.is_multiple_of(4) {
                index
            } else {
                index + thread
            }]
        };
        (0..LIVE).rev().fold(thread as u32, |hash, index| {
            hash.wrapping_mul([17, 31][thread % 2]) ^ value(index)
        })
    };
    if device
        .download::<u32>(out, THREADS)?
        .into_iter()
        .eq((0..THREADS).map(wanted))
    {
        Ok(())
    } else {
        Err("a hash is wrong".into())
    }
}

pub(crate) fn trials() -> Vec<Trial> {
    Route::ours_and_real()
        .flat_map(|route| {
            [
                route.trial("built::sum", sum),
                route.trial("built::thousand_live_values", thousand_live_values),
            ]
        })
        .collect()
}
