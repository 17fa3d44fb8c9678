//! Arguments, results, buffers, and Rust functions as symbols.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use ompir::openmp::{LoopRange, ParallelFor, Program};
use ompir::run::{Argument, Device};
use ompir::{Builder, ErrorKind, Module, ModuleBuilder, Signature, Target, Type};
use ompir_harness::{Outcome, Trial};

use crate::{assert_fails, load_text, on_each_device, saxpy, trials};

fn slices(device: &Device) -> Outcome {
    let loaded = device.load(&saxpy())?;
    let saxpy = loaded.function("saxpy")?;
    let (x, mut y) = (vec![1.0_f32, 2.0, 3.0], vec![10.0_f32; 3]);
    unsafe { saxpy.call((2_i64, 2.0_f32, &x[..], &mut y[..]))? };
    assert_eq!(y, [12.0, 14.0, 10.0]);
    unsafe { saxpy.call((0_i64, 2.0_f32, &x[..0], &mut y[..0]))? };
    Ok(())
}

/// One buffer serves two programs, and outlives them.
fn buffers(device: &Device) -> Outcome {
    let x = device.upload(&[1.0_f32, 2.0, 3.0])?;
    let mut y = device.upload(&[0.0_f32; 3])?;
    for a in [1.0_f32, 10.0] {
        let loaded = device.load(&saxpy())?;
        unsafe { loaded.function("saxpy")?.call((3_i64, a, &x, &mut y))? };
    }
    y.write(1, &[5.0])?;
    assert_eq!(y.to_vec()?, [11.0, 5.0, 33.0]);
    assert_fails(y.write(2, &[0.0; 2]), ErrorKind::Invalid, &["3 elements"]);
    assert_fails(
        y.read(usize::MAX, &mut [0.0]),
        ErrorKind::Invalid,
        &["3 elements"],
    );
    assert_fails(device.allocate::<f64>(usize::MAX), ErrorKind::Limit, &[]);
    assert!(device.allocate::<u8>(1 << 60).is_err());
    Ok(())
}

fn many_threads(device: &Device) -> Outcome {
    let loaded = device.load(&saxpy())?;
    let saxpy = loaded.function("saxpy")?;
    let x = [1.0_f32; 100];
    std::thread::scope(|scope| {
        for a in (0..6_u8).map(f32::from) {
            scope.spawn(move || {
                let mut y = [0.0_f32; 100];
                for _ in 0..20 {
                    unsafe { saxpy.call((100_i64, a, &x, &mut y)) }.unwrap();
                }
                assert_eq!(y, [20.0 * a; 100]);
            });
        }
    });
    Ok(())
}

fn every_scalar() -> Outcome {
    macro_rules! round_trip {
        ($($ty:literal: $value:expr,)*) => {$({
            let loaded = load_text(&format!("define {0} @f(i8 %a, double %b, {0} %x) {{ ret {0} %x }}", $ty))?;
            let mut value = $value;
            let sent = value;
            value = unsafe { loaded.function("f")?.call_returning((-1_i8, 0.5, value))? };
            assert_eq!(value, sent);
        })*};
    }
    round_trip! {
        "i1": true, "i1": false, "i8": -7_i8, "i8": 200_u8, "i16": -300_i16, "i32": u32::MAX, "i64": i64::MIN,
        "i64": usize::MAX, "float": -1.5_f32, "double": 1e300, "ptr": c"text".as_ptr(),
    }
    Ok(())
}

fn arguments_chosen_at_run_time() -> Outcome {
    let mut module = Module::new(Target::host().ok_or("no host")?);
    let types = (0..40).map(|index| [Type::I64, Type::F64][index % 2]);
    let digits = module.declare_function("mix", Signature::new(Type::F64, types));
    module.define(digits, |b| {
        let mut total = b.value(0.0);
        for index in 0..40 {
            let digit = b.param(index);
            let digit = b.convert(digit, Type::F64, ompir::ir::Signedness::Signed);
            let twice = b.fmul(total, 2.0);
            total = b.fadd(twice, digit);
        }
        b.ret(total);
    });
    let arguments: Vec<Argument<'_>> = (0..40)
        .map(|index: i32| match index % 2 {
            0 => i64::from(index).into(),
            _ => f64::from(index).into(),
        })
        .collect();
    let loaded = Device::cpu().load_module(module)?;
    let total: f64 = unsafe { loaded.function("mix")?.call_returning(arguments)? };
    assert_eq!(
        total,
        (0..40).fold(0.0, |total, digit| 2.0 * total + f64::from(digit))
    );
    Ok(())
}

fn mismatches() -> Outcome {
    use ErrorKind::{Invalid, Link, Unsupported};
    let (simulator, mut y) = (Device::simulator(), [0.0_f32]);
    let loaded = Device::cpu().load(&saxpy())?;
    let saxpy = loaded.function("saxpy")?;
    let elsewhere = simulator.upload(&y)?;
    unsafe {
        assert_fails(
            saxpy.call((1_i64,)),
            Invalid,
            &["@saxpy takes 4 arguments, not 1"],
        );
        let narrow = saxpy.call((1, 1.0_f32, &[1.0_f32], &mut y));
        assert_fails(
            narrow,
            Invalid,
            &["argument 0 of @saxpy must be i64, not i32"],
        );
        let wide = saxpy.call((1_i64, 1.0, &[1.0_f32], &mut y));
        assert_fails(wide, Invalid, &["must be float, not double"]);
        assert_fails(
            saxpy.call((1_i64, 1.0_f32, 0_u64, &mut y)),
            Invalid,
            &["must be ptr"],
        );
        let foreign = saxpy.call((1_i64, 1.0_f32, &elsewhere, &mut y));
        assert_fails(foreign, Invalid, &["argument 2", simulator.name()]);
        assert_fails(
            saxpy.call_returning::<i32>(()),
            Invalid,
            &["returns void, not i32"],
        );
    }
    assert_eq!(y, [0.0]);
    assert_fails(loaded.function("daxpy"), Link, &["@daxpy"]);
    let loaded = load_text("define void @pair({ i32, i32 } %p) { ret void }")?;
    assert_fails(loaded.function("pair"), Unsupported, &["@pair"]);
    let missing =
        load_text("declare void @nowhere() define void @f() { call void @nowhere() ret void }");
    assert_fails(missing, Link, &["nowhere"]);
    let indirect = ompir::read(
        "define void @f() { ret void }
        @entry = constant { ptr, ptr, i64, i32, i32 } { ptr @f, ptr null, i64 8, i32 8, i32 0 },
            section \"omp_offloading_entries\"",
    )?;
    let loaded = (Device::cpu().loader()).load_with_device_module(indirect, ompir::read("")?);
    assert_fails(loaded, Unsupported, &["declare target indirect"]);
    assert_fails(Device::named("tpu"), Invalid, &["`tpu`"]);
    Ok(())
}

fn rust_functions() -> Outcome {
    let mut program = Program::for_this_host("calls");
    program.function("visit", Signature::new(Type::VOID, []), |b| {
        b.parallel_for(
            ParallelFor::new().num_threads(3),
            LoopRange::up_to(100_i64),
            |b, i| {
                let arguments = [i, b.value(-2_i8), b.value(0.5_f32)];
                let scale = Signature::new(Type::F64, [Type::I64, Type::I8, Type::F32]);
                let scaled = b.call_external("scale", scale, &arguments);
                b.call_external("note", Signature::new(Type::VOID, [Type::F64]), &[scaled]);
            },
        );
        b.ret_void();
    });
    let total = Arc::new(AtomicI64::new(0));
    let shared = Arc::clone(&total);
    let loader = Device::cpu()
        .loader()
        .function("scale", |i: i64, by: i8, and: f32| {
            (i * i64::from(by)) as f64 * f64::from(and)
        })
        .function("note", move |x: f64| {
            _ = shared.fetch_add(x as i64, Ordering::Relaxed)
        });
    unsafe { loader.load(&program)?.function("visit")?.call(())? };
    assert_eq!(total.load(Ordering::Relaxed), -4950);

    let wrong = loader.function("note", |_: f32| {}).load(&program);
    assert_fails(
        wrong,
        ErrorKind::Link,
        &["@note", "void (double)", "void (float)"],
    );
    assert_eq!(Arc::strong_count(&total), 1);
    Ok(())
}

fn addresses() -> Outcome {
    let text = "@outside = external global i32  @inside = global i32 5
        define { i64, i64 } @both() {
            %a = load i32, ptr @outside  %b = load i32, ptr @inside
            %x = sext i32 %a to i64  %y = sext i32 %b to i64
            %p = insertvalue { i64, i64 } poison, i64 %x, 0  %q = insertvalue { i64, i64 } %p, i64 %y, 1
            ret { i64, i64 } %q
        }";
    #[repr(C)]
    struct Pair(i64, i64);
    let mut outside = -3_i32;
    let loader = Device::cpu()
        .loader()
        .address("outside", NonNull::from(&mut outside).cast());
    let loaded = loader.load_module(ompir::read(text)?)?;
    let [inside, both] = ["inside", "both"].map(|name| loaded.address(name).unwrap());
    let pair = unsafe {
        inside.cast::<i32>().write(8);
        let both = std::mem::transmute::<NonNull<c_void>, extern "C" fn() -> Pair>(both);
        loaded.enter(|| both())?
    };
    assert_eq!((pair.0, pair.1), (-3, 8));
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = trials![
        every_scalar,
        arguments_chosen_at_run_time,
        mismatches,
        rust_functions,
        addresses
    ];
    trials.extend(on_each_device("calls::slices", slices));
    trials.extend(on_each_device("calls::buffers", buffers));
    trials.extend(on_each_device("calls::many_threads", many_threads));
    trials
}
