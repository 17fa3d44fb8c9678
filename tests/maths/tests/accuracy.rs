//! Compiles the maths library for the host, and measures it against glibc's binary128 functions.
//!
//! `OMPIR_MATHS_SAMPLES` sets the number of random arguments; `--nocapture` shows the errors.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use ompir_ir::{Builder, Module, ModuleBuilder, Signature, Target, Type};
use ompir_test_support::{Llvm, Outcome, Run, Tool, run_trials, trial};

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
            let wrapper = module.declare_function(&format!("test_{name}{suffix}"), Signature::new(ty, [ty, ty]));
            module.define(wrapper, |b| {
                let arguments = [b.param(0), b.param(1)];
                let result = b.call_external(&format!("__nv_{name}{suffix}"), Signature::new(ty, vec![ty; arity]), &arguments[..arity]);
                b.ret(result);
            });
        }
    }
    ompir_opt::maths::link(&mut module);
    ompir_opt::Runner::new().run(&mut module, ompir_opt::O2)?;
    Ok(ompir_emit_llvm_text::emit(&module.finish()?, &Default::default())?)
}

fn build() -> Outcome<PathBuf> {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("maths-accuracy");
    let object = program.with_extension("o");
    LLC.command().args(["-relocation-model=pic", "-filetype=obj", "-o"]).arg(&object).input(library()?).run()?;
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/accuracy.c");
    Tool::Cc.command().args(["-O1", driver]).arg(object).args(["-lm", "-o"]).arg(&program).run()?;
    Ok(program)
}

fn measure(name: &str, bound: f64) -> Outcome {
    static PROGRAM: LazyLock<Outcome<PathBuf>> = LazyLock::new(build);
    let samples = std::env::var("OMPIR_MATHS_SAMPLES").unwrap_or("20000".into());
    let report = Command::new(PROGRAM.clone()?).args([name, &samples]).run()?;
    let errors: Vec<f64> = report.lines().filter_map(|line| line.split_once(' ')?.0.parse().ok()).collect();
    let [single, double] = errors[..] else { return Err(format!("unexpected report: {report}").into()) };
    if single.max(double) > bound {
        return Err(format!("{name} is off by more than {bound} ulp (f32, then f64):\n{report}").into());
    }
    if std::env::args().any(|argument| argument == "--nocapture") {
        println!("| `{name}` | {single:.2} | {double:.2} |");
    }
    Ok(())
}

fn main() {
    run_trials(FUNCTIONS.iter().map(|&(name, _, bound)| trial(name, &[LLC, Tool::Cc], move || measure(name, bound))).collect());
}
