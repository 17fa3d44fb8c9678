//! Measures ompir's compile time beside LLVM's, and prints tables in Markdown.
//!
//! Both sides of a ratio run alternately in one run, and each figure is a median.

mod inputs;
mod measure;
mod whole_builds;

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{Parser, ValueEnum};
use ompir::Arch;
use ompir_harness::{Llvm, Outcome, Tool, stem, tempdir, workloads};

use crate::measure::{Pipeline, compare, geometric_mean, median, milliseconds};

const ARCHES: [Arch; 2] = [Arch::SM_90, Arch::GFX942];

#[derive(Parser)]
#[command(about)]
struct Arguments {
    /// The `ompir` program, built for release
    #[arg(long, default_value = "target/release/ompir")]
    ompir: PathBuf,
    /// How often to run each side
    #[arg(long, default_value_t = 5)]
    runs: usize,
    /// Keep the inputs in this folder
    #[arg(long)]
    keep: Option<PathBuf>,
    /// The tables to measure
    #[arg(value_enum, default_values_t = [Table::Jit, Table::Workloads, Table::Images, Table::Large])]
    tables: Vec<Table>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    /// From the builder to PTX, in this process. Its first call is cold only if it comes first
    Jit,
    /// Each workload, against the stock pipeline
    Workloads,
    /// An AMD code object of each workload, against its assembly, in instructions executed
    Images,
    /// One large module, against llc and opt
    Large,
    /// Each workload from source to executable, by `ompir cc` and by stock clang
    WholeBuilds,
}

fn main() -> Result<(), String> {
    run(&Arguments::parse()).map_err(|failure| failure.message().unwrap_or_default().to_owned())
}

fn run(arguments: &Arguments) -> Outcome {
    let temporary = tempdir()?;
    let folder = arguments.keep.as_deref().unwrap_or(temporary.path());
    std::fs::create_dir_all(folder)?;
    for table in &arguments.tables {
        match table {
            Table::Jit => jit()?,
            Table::Workloads => ARCHES
                .into_iter()
                .try_for_each(|arch| arguments.workloads(arch, folder))?,
            Table::Images => arguments.images(folder)?,
            Table::Large => arguments.large(folder)?,
            Table::WholeBuilds => ARCHES
                .into_iter()
                .try_for_each(|arch| whole_builds::table(arguments, arch, folder))?,
        }
    }
    Ok(())
}

impl Arguments {
    fn compile(&self, input: &Path, arch: Arch) -> Pipeline {
        Pipeline::new(&self.ompir)
            .args(["compile", "-O2", "--arch", &arch.to_string()])
            .arg(input)
    }

    fn workloads(&self, arch: Arch, folder: &Path) -> Outcome {
        let has_assembler = matches!(arch, Arch::Sm(_));
        println!(
            "\n| {arch} | ompir, ms | stock, ms | ratio |{}",
            if has_assembler {
                " both with ptxas, ms | ratio |"
            } else {
                ""
            }
        );
        println!(
            "|---|--:|--:|--:|{}",
            if has_assembler { "--:|--:|" } else { "" }
        );
        let (mut ratios, mut assembled_ratios) = (Vec::new(), Vec::new());
        for source in workloads() {
            let input = inputs::device_ir(&source, arch, folder)?;
            let sides = [self.compile(&input, arch), stock_pipeline(&input, arch)?];
            // It has no `exp` or `log` without the vendor's library.
            if sides[1].time().is_err() {
                println!(
                    "| {} | {} | fails | |",
                    stem(&source),
                    milliseconds(sides[0].time()?)
                );
                continue;
            }
            let [ours, stock] = compare(&sides, self.runs)?;
            ratios.push(stock.div_duration_f64(ours));
            print!(
                "| {} | {} | {} | {:.0} |",
                stem(&source),
                milliseconds(ours),
                milliseconds(stock),
                stock.div_duration_f64(ours)
            );
            if has_assembler {
                // The stock pipeline leaves some generic kernels unresolved, hence an object and no image.
                let assemble = |side: Pipeline| {
                    side.then(Tool::Ptxas)
                        .args(["-c", "-arch", &arch.to_string(), "-", "-o"])
                        .arg(folder.join("image"))
                };
                let [ours, stock] = compare(&sides.map(assemble), self.runs)?;
                assembled_ratios.push(stock.div_duration_f64(ours));
                print!(
                    " {} and {} | {:.1} |",
                    milliseconds(ours),
                    milliseconds(stock),
                    stock.div_duration_f64(ours)
                );
            }
            println!();
        }
        let assembled = if has_assembler {
            format!(" | {:.1} |", geometric_mean(&assembled_ratios))
        } else {
            String::new()
        };
        println!(
            "| geometric mean | | | {:.0} |{assembled}",
            geometric_mean(&ratios)
        );
        Ok(())
    }

    fn images(&self, folder: &Path) -> Outcome {
        const ARCH: Arch = Arch::GFX942;
        println!("\n| {ARCH} | to assembly | to an image | ratio |\n|---|--:|--:|--:|");
        let mut ratios = Vec::new();
        for source in workloads() {
            let compile = self.compile(&inputs::device_ir(&source, ARCH, folder)?, ARCH);
            let count = |form| compile.clone().args(["--emit", form]).instructions();
            let (assembly, image) = (count("asm")?, count("image")?);
            let ratio = image as f64 / assembly as f64;
            println!("| {} | {assembly} | {image} | {ratio:.3} |", stem(&source));
            ratios.push(ratio);
        }
        println!("| geometric mean | | | {:.3} |", geometric_mean(&ratios));
        Ok(())
    }

    fn large(&self, folder: &Path) -> Outcome {
        println!(
            "\n| Work | instructions | ompir, ms | peer, ms | ratio | ompir, MB | peer, MB |\n|---|--:|--:|--:|--:|--:|--:|"
        );
        for arch in ARCHES {
            let (input, instructions) = inputs::large_module(arch, folder)?;
            let row = |work: &str, sides: [Pipeline; 2]| -> Outcome {
                let [ours, peer] = compare(&sides, self.runs.min(3))?;
                let (our_memory, peer_memory) =
                    (sides[0].peak_megabytes()?, sides[1].peak_megabytes()?);
                let (ratio, ours, peer) = (
                    peer.div_duration_f64(ours),
                    milliseconds(ours),
                    milliseconds(peer),
                );
                println!(
                    "| {work} | {instructions} | {ours} | {peer} | {ratio:.1} | {our_memory} | {peer_memory} |"
                );
                Ok(())
            };
            let llc = Pipeline::tool(Tool::Llc(Llvm::V22))
                .args(["-O2", "-o", "-"])
                .args(chip_flags(arch))
                .arg(&input);
            row(
                &format!("To {arch}, against `llc-22 -O2`"),
                [self.compile(&input, arch).on_one_core(), llc.on_one_core()],
            )?;
            row(
                &format!("To {arch} on two cores, against itself on one"),
                [
                    self.compile(&input, arch),
                    self.compile(&input, arch).on_one_core(),
                ],
            )?;
            if arch == ARCHES[0] {
                let sides = [
                    Pipeline::new(&self.ompir).arg("opt"),
                    Pipeline::tool(Tool::Opt(Llvm::V22)).arg("-S"),
                ];
                row(
                    "Read, verify and print, against `opt-22 -S`",
                    sides.map(|side| side.arg(&input).on_one_core()),
                )?;
            }
        }
        Ok(())
    }
}

fn jit() -> Outcome {
    let time = |threshold| {
        let start = Instant::now();
        ompir_harness::queries::sum_above(Arch::SM_90, threshold).map(|_| start.elapsed())
    };
    let times = (0..200).map(time).collect::<Result<Vec<_>, _>>()?;
    println!(
        "| Filter and sum, from the builder to PTX | first call, µs | later calls, µs |\n|---|--:|--:|"
    );
    println!(
        "| sm_90 | {} | {} |",
        times[0].as_micros(),
        median(times).as_micros()
    );
    Ok(())
}

fn chip_flags(arch: Arch) -> Vec<String> {
    let features = matches!(arch, Arch::Sm(_)).then(|| "-mattr=+ptx80".into());
    std::iter::once(format!("-mcpu={arch}"))
        .chain(features)
        .collect()
}

/// LLVM 19, the last release whose packages have a device runtime.
fn stock_pipeline(input: &Path, arch: Arch) -> Outcome<Pipeline> {
    let family = if matches!(arch, Arch::Sm(_)) {
        "nvptx"
    } else {
        "amdgpu"
    };
    let libraries = Tool::OpenMpLibraries(Llvm::V19)
        .path()
        .ok_or("libomptarget 19 is missing; run tests/install-tools")?;
    let runtime = libraries.join(format!("libomptarget-{family}-{arch}.bc"));
    let link = Pipeline::tool(Tool::LlvmLink(Llvm::V19))
        .arg(input)
        .args(["--only-needed", "--internalize"])
        .arg(runtime)
        .args(["-o", "-"]);
    let optimise = link
        .then(Tool::Opt(Llvm::V19))
        .args(chip_flags(arch))
        .args(["-passes=default<O2>,lto<O2>", "-o", "-"]);
    Ok(optimise
        .then(Tool::Llc(Llvm::V19))
        .arg("-O2")
        .args(chip_flags(arch)))
}
