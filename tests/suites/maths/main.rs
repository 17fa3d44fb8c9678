//! Compiles the maths library for the host, and measures it against glibc's binary128 functions.
//! Then checks that each GPU's code gives the same bits.
//!
//! `OMPIR_MATHS_SAMPLES` sets the number of random arguments; `--nocapture` shows the errors.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use ompir::ir::{CallConv, Intrinsic, Signedness};
use ompir::{Arch, Builder, Compiler, Module, ModuleBuilder, Signature, Target, Type};
use ompir_harness::offload::{DeviceCode, TOOLS};
use ompir_harness::{Llvm, Outcome, Run, Tool, run_trials, trial};
use ompir_simulator::Launch;

const LLC: Tool = Tool::Llc(Llvm::V22);

/// Each function, its number of arguments, and the most ulp that it may be off by.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, usize, f64)] = &[
    ("sqrt", 1, 0.5), ("rsqrt", 1, 2.0), ("cbrt", 1, 2.0), ("hypot", 2, 2.0),
    ("exp", 1, 2.0), ("exp2", 1, 2.0), ("expm1", 1, 2.0), ("pow", 2, 2.0),
    ("log", 1, 2.0), ("log2", 1, 2.0), ("log10", 1, 2.0), ("log1p", 1, 2.0),
    ("sin", 1, 2.0), ("cos", 1, 2.0), ("tan", 1, 2.0),
    ("asin", 1, 2.0), ("acos", 1, 2.0), ("atan", 1, 2.0), ("atan2", 2, 2.0),
    ("sinh", 1, 2.0), ("cosh", 1, 2.0), ("tanh", 1, 2.0), ("erf", 1, 2.0),
    ("fmod", 2, 0.0), ("fdim", 2, 0.5),
    ("floor", 1, 0.0), ("ceil", 1, 0.0), ("trunc", 1, 0.0), ("round", 1, 0.0), ("rint", 1, 0.0),
];

fn library() -> Outcome<String> {
    let mut module = Module::new(Target::host().ok_or("this host is not a target")?);
    for &(name, arity, _) in FUNCTIONS {
        for (suffix, ty) in [("f", Type::F32), ("", Type::F64)] {
            let wrapper = module.declare_function(
                &format!("test_{name}{suffix}"),
                Signature::new(ty, [ty, ty]),
            );
            module.define(wrapper, |b| {
                let arguments = [b.param(0), b.param(1)];
                let result = b.call_external(
                    &format!("__nv_{name}{suffix}"),
                    Signature::new(ty, vec![ty; arity]),
                    &arguments[..arity],
                );
                b.ret(result);
            });
        }
    }
    ompir_legalise::maths::link(&mut module);
    ompir::opt::Runner::new().run(&mut module, ompir::opt::O2)?;
    Ok(ompir::llvm_text::emit(
        &module.finish()?,
        &Default::default(),
    )?)
}

static PROGRAM: LazyLock<Outcome<PathBuf>> = LazyLock::new(build);

fn build() -> Outcome<PathBuf> {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("maths-accuracy");
    let object = program.with_extension("o");
    LLC.command()
        .args(["-relocation-model=pic", "-filetype=obj", "-o"])
        .arg(&object)
        .input(library()?)
        .run()?;
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/maths/accuracy.c");
    Tool::Cc
        .command()
        .args(["-O1", driver])
        .arg(object)
        .args(["-lm", "-o"])
        .arg(&program)
        .run()?;
    Ok(program)
}

fn measure(name: &str, bound: f64) -> Outcome {
    let samples = std::env::var("OMPIR_MATHS_SAMPLES").unwrap_or("20000".into());
    let report = Command::new(PROGRAM.clone()?)
        .args([name, &samples])
        .run()?;
    let errors: Vec<f64> = report
        .lines()
        .filter_map(|line| line.split_once(' ')?.0.parse().ok())
        .collect();
    let [single, double] = errors[..] else {
        return Err(format!("unexpected report: {report}").into());
    };
    if !(single <= bound && double <= bound) {
        return Err(
            format!("{name} is off by more than {bound} ulp (f32, then f64):\n{report}").into(),
        );
    }
    if std::env::args().any(|argument| argument == "--nocapture") {
        println!("| `{name}` | {single:.2} | {double:.2} |");
    }
    Ok(())
}

/// A kernel for each function and precision, under ROCm's names. Each thread reads two doubles
/// and replaces a third by the result.
fn kernels(arch: Arch) -> Outcome<DeviceCode> {
    let mut module = Module::for_arch(arch);
    for &(name, arity, _) in FUNCTIONS {
        for (suffix, ty) in PRECISIONS {
            let kernel = module.declare_function(
                &format!("{name}_{suffix}"),
                Signature::new(Type::VOID, [Type::PTR]),
            );
            module[kernel].conv = CallConv::Kernel;
            module.define(kernel, |b| {
                let (calls, thread) = (b.param(0), b.intrinsic(Intrinsic::ThreadIdX, &[]));
                let call = b.element_address(b.module().array_type(Type::F64, 3), calls, thread);
                let arguments = [0, 1].map(|index| {
                    let wide = b.load_element(Type::F64, call, index);
                    b.convert(wide, ty, Signedness::Signed)
                });
                let result = b.call_external(
                    &format!("__ocml_{name}_{suffix}"),
                    Signature::new(ty, vec![ty; arity]),
                    &arguments[..arity],
                );
                let result = b.convert(result, Type::F64, Signedness::Signed);
                b.store_element(result, call, 2);
                b.ret_void();
            });
        }
    }
    Ok(DeviceCode::of(&Compiler::new(arch).compile(module)?))
}

const PRECISIONS: [(&str, Type); 2] = [("f32", Type::F32), ("f64", Type::F64)];

fn agrees_with_the_host(arch: Arch) -> Outcome {
    let mut device = kernels(arch)?.load()?;
    for &(name, arity, _) in FUNCTIONS {
        let listing = Command::new(PROGRAM.clone()?)
            .args([name, "200", "list"])
            .run()?;
        let numbers = listing
            .split_whitespace()
            .map(|bits| bits.parse().map(f64::from_bits))
            .collect::<Result<Vec<_>, _>>()?;
        for ((suffix, _), numbers) in PRECISIONS
            .into_iter()
            .zip(numbers.chunks(numbers.len() / 2))
        {
            let mut calls = numbers.as_chunks::<3>().0.to_vec();
            calls.dedup_by_key(|call| {
                (call[0].to_bits(), (arity == 2).then_some(call[1].to_bits()))
            });
            for batch in calls.chunks(256) {
                let address = device.upload(
                    &batch
                        .iter()
                        .flat_map(|&[x, y, _]| [x, y, 0.0])
                        .collect::<Vec<_>>(),
                );
                device.launch(
                    &format!("{name}_{suffix}"),
                    &Launch::new(1, batch.len() as u32).argument(address),
                )?;
                let results = device.download::<f64>(address, 3 * batch.len())?;
                for (&[x, y, wanted], &[.., got]) in batch.iter().zip(results.as_chunks::<3>().0) {
                    if got.to_bits() != wanted.to_bits() && !(got.is_nan() && wanted.is_nan()) {
                        return Err(format!(
                            "{name}_{suffix}({x:e}, {y:e}) is {got:e}, but {wanted:e} on the host"
                        )
                        .into());
                    }
                }
            }
        }
    }
    Ok(())
}

/// What is not a plain call of a scalar function.
fn other_forms(arch: Arch) -> Outcome {
    const KERNEL: &str = "
        declare double @pow(double, double)
        define ptx_kernel void @forms(ptr %numbers) {
          %pair = load <2 x double>, ptr %numbers, align 8
          %first = extractelement <2 x double> %pair, i32 0
          %powers = call <2 x double> @llvm.exp2.v2f64(<2 x double> %pair)
          store <2 x double> %powers, ptr %numbers, align 8
          %narrow = fptrunc double %first to half
          %remainder = frem half %narrow, 1.25
          %wide = fpext half %remainder to double
          %third = getelementptr double, ptr %numbers, i32 2
          store double %wide, ptr %third
          %square = call double @pow(double %first, double 2.0)
          %fourth = getelementptr double, ptr %numbers, i32 3
          store double %square, ptr %fourth
          ret void
        }";
    let compiled = Compiler::new(arch).compile(ompir::read(KERNEL)?)?;
    let mut device = DeviceCode::of(&compiled).load()?;
    let numbers = device.upload(&[-3.0, 10.0, 0.0, 0.0]);
    device.launch("forms", &Launch::new(1, 1).argument(numbers))?;
    assert_eq!(
        device.download::<f64>(numbers, 4)?,
        [0.125, 1024.0, -0.5, 9.0]
    );
    Ok(())
}

fn main() {
    let on_host = FUNCTIONS
        .iter()
        .map(|&(name, _, bound)| trial(name, &[LLC, Tool::Cc], move || measure(name, bound)));
    let on_gpus = [Arch::SM_80, Arch::GFX942, Arch::GFX1100].map(|arch| {
        trial(format!("{arch} agrees with the host"), &TOOLS, move || {
            agrees_with_the_host(arch)
        })
    });
    let forms = [Arch::SM_80, Arch::GFX942].map(|arch| {
        trial(format!("other forms on {arch}"), &TOOLS, move || {
            other_forms(arch)
        })
    });
    run_trials(on_host.chain(on_gpus).chain(forms).collect());
}
