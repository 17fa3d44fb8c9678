//! Output, failures, the C heap and flang's runtime, on the simulators.

#![allow(unsafe_code)]

mod output;

use std::path::{Path, PathBuf};
use std::process::Command;

use ompir_harness::offload::{BackEnd, Build, Ending, Hardware, Simulation, TOOLS};
use ompir_harness::{
    Outcome, TempDir, Tool, Trial, files_in, repository, run_trials, share_of, stem, tempdir, trial,
};

type Setting = (&'static str, BackEnd);

const NVIDIA: Setting = ("sm_80", BackEnd::Ompir);
const AMD: Setting = ("gfx942", BackEnd::Ompir);
/// A program that is held against the host runs in one of these too, and with `OMPIR_FULL_MATRIX` in all.
const OTHER_SETTINGS: [Setting; 4] = [
    ("gfx1100", BackEnd::OmpirUnoptimised),
    ("gfx942", BackEnd::Llc),
    ("sm_80", BackEnd::OmpirUnoptimised),
    ("sm_80", BackEnd::Llc),
];

fn path_of(name: &str) -> PathBuf {
    repository()
        .join("tests/suites/library/programs")
        .join(name)
}

fn tools_for(source: &Path) -> Vec<Tool> {
    let is_fortran = source.extension().is_some_and(|end| end == "f90");
    [&TOOLS[..], is_fortran.then_some(Tool::Flang).as_slice()].concat()
}

/// An executable, which is deleted with this.
struct Built {
    path: PathBuf,
    arch: &'static str,
    _folder: TempDir,
}

impl Built {
    fn new(source: &Path, (arch, back_end): Setting, cflags: &[String]) -> Outcome<Self> {
        let folder = tempdir()?;
        let build = Build {
            back_end,
            cflags,
            ..Build::new(source, arch, folder.path())
        };
        Ok(Self {
            path: build.program(Hardware::Simulator)?,
            arch,
            _folder: folder,
        })
    }

    fn run(
        &self,
        seed: u64,
        prepare: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Outcome<Ending> {
        let mut command = Command::new(&self.path);
        Simulation::new(self.arch)
            .seed(seed)
            .run(prepare(&mut command))
    }
}

fn prints_ok(source: &Path, setting: Setting) -> Outcome {
    let ending = Built::new(source, setting, &[])?.run(1, |command| command)?;
    assert_eq!(ending.success()?, "ok\n");
    Ok(())
}

/// The program does its work on the host and then on the device, with a rule after each.
fn agrees_with_the_host(source: &Path, setting: Setting) -> Outcome {
    let ending = Built::new(source, setting, &[])?.run(1, |command| command)?;
    let output = ending.success()?;
    let [host, device, ""] = output.split("---\n").collect::<Vec<_>>()[..] else {
        return Err(format!("this has not two parts:\n{output}").into());
    };
    assert!(host.lines().count() > 10, "{host}");
    for (expected, found) in host.lines().zip(device.lines()) {
        assert_eq!(found, expected);
    }
    assert_eq!(device, host);
    Ok(())
}

fn in_each_setting(
    folder: &str,
    others: &[Setting],
    test: fn(&Path, Setting) -> Outcome,
) -> Vec<Trial> {
    let sources = files_in(path_of(folder), &["c", "cpp", "f90"]);
    let mut trials = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let others = share_of(others, 1, index, sources.len());
        for setting @ (arch, back_end) in [NVIDIA, AMD].into_iter().chain(others) {
            let (name, path) = (
                format!("{}::{arch}::{back_end:?}", stem(source)),
                source.clone(),
            );
            trials.push(trial(name, &tools_for(source), move || {
                test(&path, setting)
            }));
        }
    }
    trials
}

fn main() {
    let mut trials = in_each_setting("ok", &[], prints_ok);
    trials.extend(in_each_setting(
        "twice",
        &OTHER_SETTINGS,
        agrees_with_the_host,
    ));
    trials.extend(output::trials());
    run_trials(trials)
}
