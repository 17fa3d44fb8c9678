//! ompir's PTX gives the right values on a real GPU, and so do the simulator's own test cases.
//!
//! Without a GPU these are ignored, in CI too. What can be tried of them on the simulator is.

use std::process::Command;

use ompir_harness::gpu::{Gpu, time_kernels};
use ompir_harness::offload::{BackEnd, Build, DeviceCode, Hardware, TOOLS, ompir_binary};
use ompir_harness::ptx_cases::Case;
use ompir_harness::{Outcome, Run, Trial, run_trials, stem, tempdir, trial, workloads};
use ompir_simulator::Launch;

fn simulate(ptx: &str, blocks: u32, threads: u32, buffer: &[u64]) -> Outcome<Vec<u64>> {
    let mut device = DeviceCode(ptx.into()).load()?;
    let copy = device.upload(buffer);
    device.launch("test", &Launch::new(blocks, threads).argument(copy))?;
    Ok(device.download(copy, buffer.len())?)
}

fn collatz(run: impl Fn(&str, u32, u32, &[u64]) -> Outcome<Vec<u64>>) -> Outcome {
    let mut ompir = Command::new(ompir_binary()?);
    let ptx = ompir
        .args(["compile", "-", "--arch", "sm_70"])
        .input(include_str!("collatz.ll"))
        .run()?;
    let buffer: Vec<u64> = (0..=5 * 96).collect();
    let next = |&n: &u64| (n != 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let mirrored = buffer[1..].chunks(96).flat_map(|block| block.iter().rev());
    let steps: Vec<_> = mirrored
        .map(|&start| std::iter::successors(Some(start), next).count() as u64 - 1)
        .collect();
    let found = run(&ptx, 5, 96, &buffer)?;
    assert_eq!((found[0], &found[1..]), (steps.iter().sum(), &steps[..]));
    Ok(())
}

fn simulator_cases(gpu: &Gpu) -> Outcome {
    for case in Case::all() {
        let found = gpu.run(&case.ptx, 1, 32, &[0; Case::BUFFER])?[Case::RESULT];
        assert!(
            found == case.expected,
            "`{}` gives {found:#x}",
            case.statements
        );
    }
    Ok(())
}

fn main() {
    let gpu = Gpu::find();
    let on_gpu = |name: &str, test: Box<dyn FnOnce(&Gpu) -> Outcome + Send>| {
        let (gpu, is_ignored) = (gpu.clone(), gpu.is_none());
        Trial::test(format!("gpu::{name}"), move || {
            test(&gpu.ok_or("there is no NVIDIA GPU")?)
        })
        .with_ignored_flag(is_ignored)
    };
    let mut trials = vec![
        trial("simulator::collatz", &[], || collatz(simulate)),
        trial("simulator::benchmark", &TOOLS, || {
            assert_eq!(
                time_kernels("sm_80", BackEnd::Ompir, Hardware::Simulator)?.len(),
                6
            );
            Ok(())
        }),
        on_gpu(
            "collatz",
            Box::new(|gpu| {
                collatz(|ptx, blocks, threads, buffer| gpu.run(ptx, blocks, threads, buffer))
            }),
        ),
        on_gpu("the simulator's cases", Box::new(simulator_cases)),
    ];
    for source in workloads() {
        let name = stem(&source);
        let prints_ok = move |gpu: &Gpu| {
            let directory = tempdir()?;
            let program =
                Build::new(&source, &gpu.arch()?, directory.path()).program(Hardware::Gpu)?;
            assert_eq!(
                Command::new(program)
                    .env("OMP_TARGET_OFFLOAD", "mandatory")
                    .run()?,
                "ok\n"
            );
            Ok(())
        };
        trials.push(on_gpu(&name, Box::new(prints_ok)));
    }
    run_trials(trials)
}
