//! Kernels without OpenMP, on the simulator.

use ompir::ir::{Axis, FunctionBuilder, GpuBuilder, IntPredicate};
use ompir::run::{Argument, Device, Grid, Loaded};
use ompir::{Arch, Builder, Compiler, Error, ErrorKind, Module, Type, Value};
use ompir_harness::{Outcome, Trial};

use crate::{assert_fails, trials};

fn module<const N: usize>(
    params: [Type; N],
    build: impl FnOnce(&mut FunctionBuilder<'_>, [Value; N]),
) -> Module {
    let mut module = Module::for_arch(Arch::SM_70);
    let kernel = module.declare_kernel("k", params);
    module.define(kernel, |b| {
        let params = std::array::from_fn(|index| b.param(index));
        build(b, params);
        b.ret_void();
    });
    module
}

/// Each block reverses its part of `from` into `to`, through shared memory, and scales it.
fn reverse() -> Module {
    module([Type::PTR, Type::I8, Type::PTR], |b, [from, scale, to]| {
        let (tile, thread, id) = (
            b.dynamic_shared(),
            b.thread_id(Axis::X),
            b.grid_thread_id(Axis::X),
        );
        let value = b.load_element(Type::I8, from, id);
        b.store_element(value, tile, thread);
        b.sync_block();
        let mirror = b.sub(3, thread);
        let value = b.load_element(Type::I8, tile, mirror);
        let value = b.mul(value, scale);
        b.store_element(value, to, id);
    })
}

fn slices_and_buffers() -> Outcome {
    let device = Device::simulator();
    let compiled = Compiler::new(Arch::SM_70).compile(reverse())?;
    for loaded in [
        device.load_module(reverse())?,
        device.loader().load_compiled(&compiled)?,
    ] {
        let (kernel, grid) = (loaded.kernel("k")?, Grid::new(2, 4).shared_bytes(4));
        let (mut between, mut out) = (device.allocate::<u8>(8)?, [0_u8; 9]);
        unsafe { kernel.launch(grid, (&[1_u8, 2, 3, 4, 5, 6, 7, 8], 2_u8, &mut between))? };
        assert_eq!(between.to_vec()?, [8, 6, 4, 2, 16, 14, 12, 10]);
        unsafe { kernel.launch(grid, (&between, 3_u8, &mut out))? };
        assert_eq!(out, [6, 12, 18, 24, 30, 36, 42, 48, 0]);
    }
    Ok(())
}

fn values_and_three_axes() -> Outcome {
    let text = "define ptx_kernel void @k([3 x i32] %weights, ptr %total) {
        %y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
        %b = extractvalue [3 x i32] %weights, 1  %c = extractvalue [3 x i32] %weights, 2
        %by = mul i32 %b, %y  %cz = mul i32 %c, %z  %sum = add i32 %by, %cz
        atomicrmw add ptr %total, i32 %sum monotonic
        ret void
    }";
    let (loaded, mut total) = (Device::simulator().load_module(ompir::read(text)?)?, 0_i32);
    let arguments = (Argument::by_value(&[0, 1, 100]), &mut total);
    unsafe {
        loaded
            .kernel("k")?
            .launch(Grid::new([1, 3], [1, 1, 2]), arguments)?
    };
    assert_eq!(total, 2 * (1 + 2) + 3 * 100);
    Ok(())
}

fn mismatches() -> Outcome {
    use ErrorKind::{Invalid, Link, Unsupported};
    let loaded = Device::simulator().load_module(reverse())?;
    let (kernel, grid, mut out) = (
        loaded.kernel("k")?,
        Grid::new(1, 4).shared_bytes(4),
        [0_u8; 4],
    );
    unsafe {
        assert_fails(
            kernel.launch(grid, ()),
            Invalid,
            &["@k takes 3 arguments, not 0"],
        );
        let wide = kernel.launch(grid, (&[0_u8; 4], 1, &mut out));
        assert_fails(
            wide,
            Invalid,
            &["argument 1 of @k must be an integer of 8 bits, not i32"],
        );
        assert_fails(
            kernel.launch(grid, (0_u64, 1_u8, &mut out)),
            Invalid,
            &["a pointer"],
        );
        for grid in [
            Grid::new(0, 4),
            Grid::new(1, 2000),
            grid.shared_bytes(1 << 30),
        ] {
            assert!(kernel.launch(grid, (&[0_u8; 4], 1_u8, &mut out)).is_err());
        }
    }
    assert_fails(loaded.kernel("other"), Link, &["@other"]);
    assert_fails(
        Device::cpu().load_module(reverse()),
        Unsupported,
        &["simulator"],
    );
    let amd = Compiler::new(Arch::GFX942).compile(Module::for_arch(Arch::GFX942))?;
    assert!(Device::simulator().loader().load_compiled(&amd).is_err());
    Ok(())
}

/// Launches two warps on a buffer of 64 words that hold nothing.
fn launch(module: Module) -> Result<Loaded, Error> {
    let device = Device::simulator();
    let (loaded, mut buffer) = (device.load_module(module)?, device.allocate::<i32>(64)?);
    unsafe {
        loaded
            .kernel("k")?
            .launch(Grid::new(1, 64).shared_bytes(4), (&mut buffer,))?
    };
    Ok(loaded)
}

/// The error names the line `above` the caller's.
#[track_caller]
fn assert_faults(module: Module, above: u32, word: &str) {
    let line = format!(
        "kernels.rs:{}:",
        std::panic::Location::caller().line() - above
    );
    assert_fails(launch(module), ErrorKind::Run, &[&line, word]);
}

fn a_stray_access() -> Outcome {
    let module = module([Type::PTR], |b, [data]| {
        let thread = b.thread_id(Axis::X);
        let next = b.add(thread, 1);
        b.store_element(thread, data, next);
    });
    assert_faults(module, 2, "bounds");
    Ok(())
}

fn a_race_in_shared_memory() -> Outcome {
    let module = module([Type::PTR], |b, _| {
        let (tile, thread) = (b.dynamic_shared(), b.thread_id(Axis::X));
        b.store(thread, tile);
    });
    assert_faults(module, 2, "race");
    Ok(())
}

fn a_race_in_global_memory() -> Outcome {
    let module = module([Type::PTR], |b, [data]| {
        let thread = b.thread_id(Axis::X);
        b.store(thread, data);
    });
    assert_faults(module, 2, "race");
    Ok(())
}

fn an_undefined_value() -> Outcome {
    let module = module([Type::PTR], |b, [data]| {
        let thread = b.thread_id(Axis::X);
        let value = b.load_element(Type::I32, data, thread);
        let is_zero = b.icmp(IntPredicate::Eq, value, 0);
        b.if_then(is_zero, |b| b.store_element(1, data, thread));
    });
    assert_faults(module, 2, "undefined");
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    trials![
        slices_and_buffers,
        values_and_three_axes,
        mismatches,
        a_stray_access,
        a_race_in_shared_memory,
        a_race_in_global_memory,
        an_undefined_value,
    ]
}
