//! The overheads of OpenMP's constructs on the built-in runtime, beside libomp 22's. `OMPIR` must
//! name an optimised `ompir`; `tests/benchmark overheads` sees to that.

use std::process::Command;

use ompir_harness::offload::ompir_binary;
use ompir_harness::{Llvm, Outcome, Run, Tool, tempdir};

const ROUNDS: usize = 9;

/// The name of each construct, and its overhead in nanoseconds.
type Overheads = Vec<(String, f64)>;

fn measure(command: &mut Command) -> Outcome<Overheads> {
    let parse = |line: &str| {
        let (time, name) = line.split_once(' ').ok_or("a line has no name")?;
        Ok((name.to_owned(), time.parse()?))
    };
    command.run()?.lines().map(parse).collect()
}

fn median(rounds: &[Overheads], row: usize) -> f64 {
    let mut times: Vec<f64> = rounds.iter().map(|round| round[row].1).collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn main() -> Outcome {
    let folder = tempdir()?;
    let [text, executable] = ["constructs.ll", "constructs"].map(|name| folder.path().join(name));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/overheads/constructs.c");
    for (flags, output) in [(&["-S", "-emit-llvm"][..], &text), (&[], &executable)] {
        let mut clang = Tool::Clang(Llvm::V22).command();
        clang.args(["-O2", "-fopenmp", source]).args(flags);
        clang.arg("-o").arg(output).run()?;
    }
    let libraries = Tool::OpenMpLibraries(Llvm::V22).path().unwrap_or_default();
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(measure(
            Command::new(ompir_binary()?).arg("run").arg(&text),
        )?);
        theirs.push(measure(
            Command::new(&executable).env("LD_LIBRARY_PATH", &libraries),
        )?);
    }
    println!("| Construct | Built in, ns | libomp, ns | Ratio |\n|---|--:|--:|--:|");
    for (row, (name, _)) in ours[0].iter().enumerate() {
        let (ours, theirs) = (median(&ours, row), median(&theirs, row));
        println!(
            "| {name} | {ours:.0} | {theirs:.0} | {:.2} |",
            ours / theirs
        );
    }
    Ok(())
}
