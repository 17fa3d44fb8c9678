//! The cases on ompir's own runtime, with no outside tool.
//!
//! The runtime reads its variables once, and the cases print. So each run is a process of its own:
//! this executable again, told by a variable which cases to load.

use std::process::Command;

use ompir::OptLevel;
use ompir::openmp::{ArgumentVersion, Offloading, Options};
use ompir::run::Device;
use ompir_harness::gpu::gpu_trial;
use ompir_harness::offload::Simulation;
use ompir_harness::{Llvm, Outcome, Tool, Trial, trial};

use crate::case::{self, Suite};
use crate::regions::proc_bind;
use crate::{PORTABLE, crowds, host_cases, launches, mapping, offloading_cases};

const GROUP: &str = "OMPIR_BUILT_IN_GROUP";
const UNOPTIMISED: &str = "OMPIR_BUILT_IN_O0";

/// The groups that a device runs.
fn offloading_groups() -> impl Iterator<Item = &'static str> {
    PORTABLE.iter().map(|group| group.0).chain(["offloading"])
}

fn suite(group: &str) -> Suite {
    let default = Options::default();
    let direct = |options, cases| Suite::new(options, cases, Vec::new());
    match group {
        "host" => direct(default.offloading(Offloading::Disabled), host_cases()),
        "proc_bind" => direct(default, case::cases![proc_bind]),
        "offloading" => direct(default, offloading_cases()),
        "crowds" => direct(default, crowds::cases()),
        "anywhere" => direct(default, launches::anywhere()),
        "mandatory" => {
            let options = default.offloading(Offloading::Mandatory);
            direct(
                options.argument_version(ArgumentVersion::V2),
                mapping::cases(),
            )
        }
        _ => {
            let found = PORTABLE.iter().find(|portable| portable.0 == group);
            Suite::new(default, Vec::new(), found.expect("a group").1())
        }
    }
}

/// Runs a group and exits, if this process is there for that.
#[allow(unsafe_code)]
pub(crate) fn serve() {
    let Ok(group) = std::env::var(GROUP) else {
        return;
    };
    let level = std::env::var_os(UNOPTIMISED).map_or(OptLevel::O2, |_| OptLevel::O0);
    let status = Device::best()
        .and_then(|device| {
            device
                .loader()
                .opt_level(level)
                .load(&suite(&group).program)
        })
        // SAFETY: the cases keep to their own memory, as the runs under libomp show.
        .and_then(|loaded| unsafe { loaded.run_main([group]) });
    std::process::exit(status.unwrap_or_else(|error| {
        eprintln!("{error}");
        1
    }))
}

/// The command that runs `group` on the device of this name.
fn command(group: &str, device: &str, settings: &[(&str, &str)]) -> Outcome<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .envs([(GROUP, group), ("OMPIR_DEVICE", device), ("PATH", "")])
        .env("OMP_NUM_THREADS", "3")
        .envs(settings.iter().copied());
    Ok(command)
}

fn check(group: &str, device: &str, runs: &[&[(&str, &str)]]) -> Outcome {
    let suite = suite(group);
    (runs.iter()).try_for_each(|settings| {
        suite.judge_run(command(group, device, settings)?.output()?, settings)
    })
}

fn through_stand_in(group: &str, device: &str, arch: &str) -> Outcome {
    let mut command = command(group, device, &[])?;
    let ending = Simulation::new(arch).built_in().seed(1).run(&mut command)?;
    suite(group).judge(&ending.success()?)
}

fn on_host(threads: &str, more: &[(&str, &str)]) -> Outcome {
    let settings = [
        ("OMP_NUM_THREADS", threads),
        ("OMP_CANCELLATION", "true"),
        ("OMP_SCHEDULE", "guided,3"),
        ("OMP_MAX_TASK_PRIORITY", "9"),
    ];
    check("host", "cpu", &[&[&settings, more].concat()])
}

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    let mut add = |name: &str, test: Box<dyn FnOnce() -> Outcome + Send>| {
        trials.push(trial(format!("built-in: {name}"), &[], test));
    };
    for threads in ["1", "2", "7"] {
        add(
            &format!("host: {threads} threads"),
            Box::new(move || on_host(threads, &[])),
        );
    }
    let plain = [("OMP_CANCELLATION", "false"), (UNOPTIMISED, "1")];
    add(
        "host: unoptimised, without cancellation",
        Box::new(move || on_host("7", &plain)),
    );
    let bound = [("OMP_PLACES", "threads"), ("OMP_PROC_BIND", "true")];
    add(
        "host: proc_bind",
        Box::new(move || check("proc_bind", "cpu", &[&bound])),
    );
    let disabled = [("OMP_TARGET_OFFLOAD", "disabled")];
    add(
        "offloading disabled",
        Box::new(move || check("anywhere", "simulator", &[&disabled])),
    );
    for device in ["cpu", "simulator"] {
        for group in offloading_groups().chain(["mandatory"]) {
            add(
                &format!("{device}: {group}"),
                Box::new(move || check(group, device, &[&[]])),
            );
        }
    }
    let needs = [Tool::Clang(Llvm::V22), Tool::LlvmObjdump(Llvm::V22)];
    for (device, arch) in [("cuda", "sm_90"), ("hip", "gfx942")] {
        for group in offloading_groups().chain(["mandatory"]) {
            let name = format!("built-in: stand-in for {device}: {group}");
            let test = move || through_stand_in(group, device, arch);
            trials.push(trial(name, &needs, test));
        }
    }
    for group in offloading_groups().chain(["mandatory", "crowds"]) {
        let test = move || check(group, "cuda", &[&[], &[(UNOPTIMISED, "1")]]);
        trials.push(gpu_trial(&format!("builder::{group}"), test));
    }
    trials
}
