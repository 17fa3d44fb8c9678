//! Rehearses the bundle for real GPUs.

use std::fs;
use std::path::Path;
use std::process::Command;

use ompir_harness::offload::Simulation;
use ompir_harness::{Outcome, Run, repository, tempdir};

fn report_of(
    bundle: &Path,
    run: impl FnOnce(&mut Command) -> Outcome<bool>,
) -> Outcome<(bool, String)> {
    let mut command = Command::new(bundle.join("run"));
    let has_passed = run(command.current_dir(bundle))?;
    Ok((has_passed, fs::read_to_string(bundle.join("report.txt"))?))
}

pub(crate) fn rehearse() -> Outcome {
    let folder = tempdir()?;
    let bundle = folder.path().join("a bundle");
    let mut make = Command::new(repository().join("tests/gpu-bundle"));
    make.arg("--small").arg(&bundle).run()?;

    let (has_passed, report) = report_of(&bundle, |command| {
        let ending = Simulation::new("sm_80").built_in().run(command)?;
        Ok(ending.output.status.success())
    })?;
    assert!(has_passed && report.contains(" and 0 failed"), "{report}");
    let parts = [
        "builder::",
        "programs::",
        "random::",
        "workloads::",
        "ptx_cases",
        "\nnbody ",
    ];
    assert!(parts.iter().all(|part| report.contains(part)), "{report}");

    // A GPU that cannot be had fails every test.
    let (has_passed, report) = report_of(&bundle, |command| {
        Ok(command
            .env("CUDA_VISIBLE_DEVICES", "")
            .output()?
            .status
            .success())
    })?;
    assert!(!has_passed && report.contains("\n0 passed"), "{report}");
    Ok(())
}
