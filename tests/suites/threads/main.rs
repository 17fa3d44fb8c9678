//! Self-checking host programs for what the builder never asks of a runtime. Each runs on the
//! built-in runtime, and on libomp to show that it expects the right values.

use std::path::Path;
use std::process::Command;

use ompir_harness::offload::ompir_binary;
use ompir_harness::{
    Llvm, Outcome, Run, Tool, files_in, repository, run_trials, stem, tempdir, trial,
};

const LIBRARIES: Tool = Tool::OpenMpLibraries(Llvm::V22);

/// A program's first line may set variables, after `env:`.
fn says_ok(command: &mut Command, source: &Path, threads: &str) -> Outcome {
    let text = std::fs::read_to_string(source)?;
    let settings = text.lines().next().and_then(|it| it.split_once("env:"));
    let settings = settings.unwrap_or_default().1.split_whitespace();
    command.envs(settings.filter_map(|setting| setting.split_once('=')));
    let output = command.env("OMP_NUM_THREADS", threads).run()?;
    assert_eq!(output, "ok\n", "with {threads} threads");
    Ok(())
}

fn on_both_runtimes(source: &Path, compiler: Tool) -> Outcome {
    let folder = tempdir()?;
    let compile = |flags: &[&str]| {
        let mut command = compiler.command();
        command.current_dir(&folder).arg("-fopenmp").arg(source);
        command.args(flags).run()
    };
    compile(&["-S", "-emit-llvm", "-o", "program.ll"])?;
    for threads in ["1", "2", "7"] {
        let mut ompir = Command::new(ompir_binary()?);
        ompir.arg("run").arg(folder.path().join("program.ll"));
        says_ok(&mut ompir, source, threads)?;
    }
    compile(&["-DLIBOMP", "-latomic", "-o", "program"])?;
    let mut stock = Command::new(folder.path().join("program"));
    stock.env("LD_LIBRARY_PATH", LIBRARIES.path().unwrap_or_default());
    // It must not spin, nor cut teams down to the cores.
    stock.env("OMP_WAIT_POLICY", "passive");
    says_ok(stock.env("KMP_TEAMS_THREAD_LIMIT", "256"), source, "7")
}

/// Nothing but the runtime can make this program fail.
fn the_runtime_reports_and_fails() -> Outcome {
    let source = r#"int puts(const char *);
        int main(void) {
        #pragma omp parallel num_threads(3)
          {
        #pragma omp single
            {
        #pragma omp error at(execution) severity(fatal) message("no further")
            }
            puts("it went on");
          }
        }"#;
    let mut clang = Tool::Clang(Llvm::V22).command();
    clang.args(["-fopenmp", "-S", "-emit-llvm", "-o", "-", "-xc", "-"]);
    let mut ompir = Command::new(ompir_binary()?);
    ompir.args(["run", "-"]).env("OMP_NUM_THREADS", "two");
    let output = ompir.input(clang.input(source).run()?).output()?;
    let said = String::from_utf8(output.stderr)?;
    assert_eq!(
        (output.status.code(), &output.stdout[..]),
        (Some(1), &[][..])
    );
    for words in ["ignoring OMP_NUM_THREADS=two", "directive: no further"] {
        assert!(said.contains(words), "{said}");
    }
    Ok(())
}

fn main() {
    let folder = repository().join("tests/suites/threads/programs");
    let trials = [("c", Tool::Clang(Llvm::V22)), ("f90", Tool::Flang)].map(|(kind, compiler)| {
        files_in(&folder, &[kind]).into_iter().map(move |source| {
            let needs = [compiler, Tool::Cc, LIBRARIES];
            trial(stem(&source), &needs, move || {
                on_both_runtimes(&source, compiler)
            })
        })
    });
    let failure = trial(
        "failure",
        &[Tool::Clang(Llvm::V22)],
        the_runtime_reports_and_fails,
    );
    run_trials(trials.into_iter().flatten().chain([failure]).collect());
}
