//! ompir's PTX gives the right values on a real GPU, and so do the simulator's own test cases.
//!
//! Without a GPU these are ignored, in CI too. There they are tried in a small bundle, on the
//! stand-in driver.

mod bundle;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use ompir::{Arch, Compiler, OptLevel};
use ompir_harness::gpu::{self, Prepared, gpu_trial, load_source, prepared_folder};
use ompir_harness::offload::{BackEnd, Build, DeviceCode, Hardware, TOOLS};
use ompir_harness::ptx_cases::Case;
use ompir_harness::{Outcome, Run, Trial, random, run_trials, stem, tempdir, trial, workloads};
use ompir_simulator::Launch;

/// Set for the bundle's rehearsal, which a simulator runs.
const SMALL: &str = "OMPIR_BUNDLE_SMALL";

fn is_small() -> bool {
    std::env::var_os(SMALL).is_some()
}

fn collatz(load: impl Fn(&ompir::Compiled) -> Outcome<ompir_simulator::Device>) -> Outcome {
    let module = ompir::read(include_str!("collatz.ll"))?;
    let mut device = load(&Compiler::new(Arch::SM_70).compile(module)?)?;
    let buffer: Vec<u64> = (0..=5 * 96).collect();
    let next = |&n: &u64| (n != 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let mirrored = buffer[1..].chunks(96).flat_map(|block| block.iter().rev());
    let steps: Vec<_> = mirrored
        .map(|&start| std::iter::successors(Some(start), next).count() as u64 - 1)
        .collect();
    let copy = device.upload(&buffer);
    device.launch("test", &Launch::new(5, 96).argument(copy))?;
    let found = device.download::<u64>(copy, buffer.len())?;
    assert_eq!((found[0], &found[1..]), (steps.iter().sum(), &steps[..]));
    Ok(())
}

fn simulator_cases() -> Outcome {
    // Each case's PTX takes the place of this kernel's, under its launch description.
    let stand_in = ompir::read("define ptx_kernel void @test(ptr %buffer) { ret void }")?;
    let mut compiled = Compiler::new(Arch::SM_70).compile(stand_in)?;
    let mut wrong = String::new();
    for case in Case::all().step_by(if is_small() { 50 } else { 1 }) {
        compiled.assembly.clone_from(&case.ptx);
        let mut device = gpu::load(&compiled)?;
        let buffer = device.upload(&[0_u64; Case::BUFFER]);
        device.launch("test", &Launch::new(1, 32).argument(buffer))?;
        let found = device.download::<u64>(buffer, Case::BUFFER)?[Case::RESULT];
        if found != case.expected {
            wrong += &format!("`{}` gives {found:#x}\n", case.statements);
        }
    }
    if wrong.is_empty() {
        Ok(())
    } else {
        Err(wrong.into())
    }
}

/// The seeds of each module of random programs.
fn batches() -> impl Iterator<Item = Range<u64>> {
    let (count, each) = if is_small() { (2, 3) } else { (80, 25) };
    (0..count).map(move |batch| batch * each..(batch + 1) * each)
}

fn random_programs(seeds: Range<u64>, level: OptLevel) -> Outcome {
    let arch = gpu::arch()?;
    random::check_on_gpu(
        seeds.clone(),
        &Prepared::Digests(seeds).text()?,
        arch,
        level,
    )
}

/// The workloads in C. A bundle has no sources, but has their names.
fn c_workloads() -> Vec<PathBuf> {
    let Some(folder) = prepared_folder() else {
        let is_c = |path: &PathBuf| path.extension().is_some_and(|end| end == "c");
        let every = if is_small() { 5 } else { 1 };
        return workloads()
            .into_iter()
            .filter(is_c)
            .step_by(every)
            .collect();
    };
    let names = fs::read_to_string(folder.join("workloads")).expect("the bundle is whole");
    names.lines().map(PathBuf::from).collect()
}

#[allow(unsafe_code)]
fn on_built_in_runtime(source: &Path) -> Outcome {
    // SAFETY: the workloads keep to their own memory, as the simulators show.
    assert_eq!(unsafe { load_source(source)?.run_main([source])? }, 0);
    Ok(())
}

fn on_libomptarget(source: &Path) -> Outcome {
    let (directory, arch) = (tempdir()?, gpu::arch()?.to_string());
    let program = Build::new(source, &arch, directory.path()).program(Hardware::Gpu)?;
    let mut program = Command::new(program);
    assert_eq!(
        program.env("OMP_TARGET_OFFLOAD", "mandatory").run()?,
        "ok\n"
    );
    Ok(())
}

/// Prints each kernel's best time in seconds, beside that of its twin in CUDA.
#[allow(unsafe_code)]
fn benchmark() -> Outcome {
    let [main, twins] = gpu::benchmark_sources();
    let folder = tempdir()?;
    let ptx = folder.path().join("twins.ptx");
    fs::write(&ptx, Prepared::Ptx(twins).text()?)?;
    let sizes = if is_small() {
        ["128", "1"]
    } else {
        ["1", "10"]
    };
    let arguments = [
        main.as_os_str(),
        ptx.as_os_str(),
        sizes[0].as_ref(),
        sizes[1].as_ref(),
    ];
    println!("\nkernel, seconds with ompir, seconds with CUDA");
    // SAFETY: as for the workloads.
    assert_eq!(unsafe { load_source(&main)?.run_main(arguments)? }, 0);
    Ok(())
}

/// Saves in `folder` all that the trials need from outside tools.
fn prepare(folder: &Path) -> Outcome {
    let ([main, twins], workloads) = (gpu::benchmark_sources(), c_workloads());
    let names: String = workloads
        .iter()
        .map(|path| format!("{}.c\n", stem(path)))
        .collect();
    fs::write(folder.join("workloads"), names)?;
    (workloads.into_iter().chain([main]))
        .flat_map(|source| [Prepared::HostIr(source.clone()), Prepared::DeviceIr(source)])
        .chain([Prepared::Ptx(twins)])
        .chain(batches().map(Prepared::Digests))
        .try_for_each(|prepared| prepared.save(folder))
}

/// The trials that need a checkout and its tools.
fn checkout_trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("simulator::collatz", &[], || {
            collatz(|compiled| Ok(DeviceCode::of(compiled).load()?))
        }),
        trial("simulator::benchmark", &TOOLS, || {
            let timings = gpu::time_kernels("sm_80", BackEnd::Ompir, Hardware::Simulator)?;
            assert_eq!(timings.len(), 6);
            Ok(())
        }),
        trial("simulator::bundle", &TOOLS, bundle::rehearse),
    ];
    trials.extend(workloads().into_iter().map(|source| {
        gpu_trial(&format!("libomptarget::{}", stem(&source)), move || {
            on_libomptarget(&source)
        })
    }));
    trials
}

fn main() {
    if let Some(folder) = std::env::var_os("OMPIR_PREPARE") {
        return prepare(folder.as_ref()).unwrap();
    }
    let mut trials = vec![
        gpu_trial("collatz", || collatz(gpu::load)),
        gpu_trial("ptx_cases", simulator_cases),
        gpu_trial("benchmark", benchmark),
    ];
    trials.extend(c_workloads().into_iter().map(|source| {
        gpu_trial(&format!("workloads::{}", stem(&source)), move || {
            on_built_in_runtime(&source)
        })
    }));
    for (index, seeds) in batches().enumerate() {
        let level = if index % 8 == 1 {
            OptLevel::O0
        } else {
            OptLevel::O2
        };
        let name = format!("random::{}-{}_{level:?}", seeds.start, seeds.end - 1);
        trials.push(gpu_trial(&name, move || random_programs(seeds, level)));
    }
    if prepared_folder().is_none() {
        trials.extend(checkout_trials());
    }
    run_trials(trials)
}
