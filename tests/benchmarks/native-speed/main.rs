//! Times the workloads' host code under `ompir run`, beside `clang -O2 -fno-vectorize`.
//!
//! Both have one thread, and the times are the processor's for the whole process, so ompir's
//! includes reading, optimising and compiling. ompir gets IR that LLVM has not optimised.

use std::ffi::OsStr;
use std::process::Command;

use ompir_harness::offload::ompir_binary;
use ompir_harness::{Llvm, Outcome, Run, Tool, repository, tempdir};

/// The workloads whose size can be chosen, each with one that takes clang's code about half a second.
const SCALES: [(&str, u32); 9] = [
    ("blackscholes", 2000),
    ("dot", 2000),
    ("gemm", 15),
    ("histogram", 5000),
    ("mandelbrot", 40),
    ("nbody", 60),
    ("spmv", 1500),
    ("stencil", 60),
    ("triad", 3000),
];

const RUNS: usize = 3;

/// The least time of a few runs, in seconds.
fn time(words: &[&OsStr]) -> Outcome<f64> {
    let libraries = Tool::OpenMpLibraries(Llvm::V22).path().unwrap_or_default();
    let mut least = f64::INFINITY;
    for _ in 0..RUNS {
        let mut command = Command::new("time");
        command.args(["--format", "%U %S"]).args(words);
        command
            .env("OMP_NUM_THREADS", "1")
            .env("LD_LIBRARY_PATH", &libraries);
        let output = command.checked_output()?;
        assert_eq!(output.stdout, b"ok\n");
        let times = String::from_utf8(output.stderr)?;
        least = least.min(
            times
                .split_whitespace()
                .map(str::parse::<f64>)
                .sum::<Result<_, _>>()?,
        );
    }
    Ok(least)
}

fn main() -> Outcome {
    let (folder, ompir) = (tempdir()?, ompir_binary()?);
    let [executable, ir] = ["program", "program.ll"].map(|name| folder.path().join(name));
    println!("| Workload | Scale | clang, s | `ompir run`, s | Ratio |\n|---|--:|--:|--:|--:|");
    let mut logarithms = 0.0;
    for (name, scale) in SCALES {
        let clang = || {
            let mut clang = Tool::Clang(Llvm::V22).command();
            clang.arg(repository().join(format!("tests/workloads/{name}.c")));
            clang.args(["-O2", "-fopenmp"]);
            clang
        };
        clang()
            .args(["-fno-vectorize", "-lm", "-o"])
            .arg(&executable)
            .run()?;
        clang()
            .args(["-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-o"])
            .arg(&ir)
            .run()?;
        let scale = scale.to_string();
        let theirs = time(&[executable.as_ref(), scale.as_ref()])?;
        let ours = time(&[
            ompir.as_ref(),
            "run".as_ref(),
            ir.as_ref(),
            "--".as_ref(),
            scale.as_ref(),
        ])?;
        println!(
            "| {name} | {scale} | {theirs:.2} | {ours:.2} | {:.2} |",
            ours / theirs
        );
        logarithms += (ours / theirs).ln();
    }
    println!(
        "| Geometric mean | | | | {:.2} |",
        (logarithms / SCALES.len() as f64).exp()
    );
    Ok(())
}
