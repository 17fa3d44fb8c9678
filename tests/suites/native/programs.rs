//! Each program prints the same, and ends with the same status, under `ompir run` as when clang
//! builds it.

use std::path::{Path, PathBuf};
use std::process::Command;

use ompir_harness::offload::ompir_binary;
use ompir_harness::{Llvm, Outcome, Run, Tool, Trial, files_in, repository, stem, tempdir, trial};

pub(crate) const CLANG: Tool = Tool::Clang(Llvm::V22);

/// clang's flags, and our own level.
const SETTINGS: [(&[&str], &str); 3] = [
    (&["-O0"], "-O0"),
    (&["-O2", "-Xclang", "-disable-llvm-passes"], "-O2"),
    (&["-O2", "-g"], "-O2"),
];

pub(crate) fn trials() -> Vec<Trial> {
    let folder = repository().join("tests/suites/native");
    let alone = |source: PathBuf| trial(stem(&source), &[CLANG], move || compare(&source, None));
    let sources = files_in(folder.join("programs"), &["c", "ll"]);
    let mut trials: Vec<Trial> = sources.into_iter().map(alone).collect();
    trials.push(trial(
        "calls to and from clang's code",
        &[CLANG],
        move || {
            let (source, scratch) = (folder.join("both_sides.c"), tempdir()?);
            let library = scratch.path().join("library.so");
            let flags = ["-O1", "-DLIBRARY", "-shared", "-fPIC", "-o"];
            CLANG
                .command()
                .arg(&source)
                .args(flags)
                .arg(&library)
                .run()?;
            compare(&source, Some(&library))
        },
    ));
    trials
}

fn compare(source: &Path, library: Option<&Path>) -> Outcome {
    let scratch = tempdir()?;
    let [executable, ir] = ["program", "program.ll"].map(|name| scratch.path().join(name));
    let mut clang = CLANG.command();
    clang
        .arg(source)
        .args(library)
        .args(["-w", "-lm", "-l:libatomic.so.1", "-o"]);
    clang.arg(&executable).run()?;
    let expected = observe(&mut Command::new(&executable))?;
    assert!(
        !expected.0.is_empty() && expected.1.is_some(),
        "{expected:?}"
    );

    for (flags, level) in SETTINGS {
        if source.extension() == Some("ll".as_ref()) {
            std::fs::copy(source, &ir)?;
        } else {
            let mut clang = CLANG.command();
            clang
                .arg(source)
                .args(flags)
                .args(["-w", "-S", "-emit-llvm", "-o"])
                .arg(&ir)
                .run()?;
        }
        let mut ompir = Command::new(ompir_binary()?);
        ompir
            .arg("run")
            .arg(&ir)
            .arg(level)
            .envs(library.map(|path| ("LD_PRELOAD", path)));
        let found = observe(&mut ompir)?;
        if found != expected {
            let differing = found
                .0
                .lines()
                .zip(expected.0.lines())
                .find(|(found, expected)| found != expected);
            let (status, errors) = (found.1, &found.2);
            return Err(format!(
                "with {flags:?}: status {status:?}, found and expected {differing:#?}\n{errors}"
            )
            .into());
        }
    }
    Ok(())
}

/// Standard output, the exit status and standard error.
fn observe(command: &mut Command) -> Outcome<(String, Option<i32>, String)> {
    let output = command.output()?;
    let [printed, errors] = [output.stdout, output.stderr].map(String::from_utf8);
    Ok((printed?, output.status.code(), errors?))
}
