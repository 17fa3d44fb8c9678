//! The time from source to executable.

use std::path::Path;

use ompir::Arch;
use ompir_harness::{Llvm, Outcome, Tool, stem, workloads};

use crate::Arguments;
use crate::measure::{Pipeline, compare, geometric_mean, milliseconds};

pub(crate) fn table(arguments: &Arguments, arch: Arch, folder: &Path) -> Outcome {
    println!("\n| {arch} | `ompir cc`, ms | clang 19, ms | ratio |\n|---|--:|--:|--:|");
    let mut ratios = Vec::new();
    for source in workloads() {
        let ours = Pipeline::new(&arguments.ompir).args(["cc", "--arch", &arch.to_string()]);
        let sides = [ours, stock(&source, arch)?].map(|side| {
            side.arg("-O2")
                .arg(&source)
                .args(["-lm", "-o"])
                .arg(folder.join("program"))
        });
        // It has no `exp` or `log` without the vendor's library, and for NVIDIA it needs `nvlink`.
        if sides[1].time().is_err() {
            println!(
                "| {} | {} | fails | |",
                stem(&source),
                milliseconds(sides[0].time()?)
            );
            continue;
        }
        let [ours, stock] = compare(&sides, arguments.runs)?;
        let ratio = stock.div_duration_f64(ours);
        let [ours, stock] = [ours, stock].map(milliseconds);
        println!("| {} | {ours} | {stock} | {ratio:.1} |", stem(&source));
        ratios.push(ratio);
    }
    if !ratios.is_empty() {
        println!("| geometric mean | | | {:.1} |", geometric_mean(&ratios));
    }
    Ok(())
}

/// LLVM 19 has a device runtime. It links with LLD, as `ompir cc` does.
fn stock(source: &Path, arch: Arch) -> Outcome<Pipeline> {
    let libraries = Tool::OpenMpLibraries(Llvm::V19).path();
    let libraries = libraries.ok_or("libomptarget 19 is missing")?;
    let is_c = source.extension().is_some_and(|extension| extension == "c");
    let driver = if is_c { Tool::Clang } else { Tool::ClangCxx };
    let for_nvidia = ["--cuda-feature=+ptx80", "-foffload-lto"];
    Ok(Pipeline::tool(driver(Llvm::V19))
        .args(["-fopenmp", &format!("--offload-arch={arch}")])
        .args([
            "-nogpuinc",
            "-nogpulib",
            "-fuse-ld=lld",
            "-lomptarget.devicertl",
        ])
        .args(
            for_nvidia
                .into_iter()
                .filter(|_| matches!(arch, Arch::Sm(_))),
        )
        .arg("-idirafter")
        .arg(libraries.join("clang/19/include"))
        .arg("-L")
        .arg(libraries))
}
