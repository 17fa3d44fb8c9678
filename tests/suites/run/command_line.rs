//! `ompir run`.

use std::path::Path;
use std::process::Command;

use ompir_harness::offload::{Build, FrontEnd, ompir_binary};
use ompir_harness::{Llvm, Outcome, Run, Tool, Trial, stem, tempdir, trial, workloads};

use crate::trials;

fn ompir_run() -> Outcome<Command> {
    let mut command = Command::new(ompir_binary()?);
    command.arg("run").env("PATH", "");
    Ok(command)
}

/// The exit status, the standard output and the standard error.
fn run_text(text: &str, arguments: &[&str]) -> Outcome<(Option<i32>, String, String)> {
    let folder = tempdir()?;
    std::fs::write(folder.path().join("a.ll"), text)?;
    let output = ompir_run()?
        .arg("a.ll")
        .args(arguments)
        .current_dir(&folder)
        .output()?;
    let [out, error] = [output.stdout, output.stderr].map(String::from_utf8);
    Ok((output.status.code(), out?, error?))
}

fn arguments_and_status() -> Outcome {
    let text = "declare i32 @puts(ptr)
        define i32 @main(i32 %count, ptr %arguments) {
        start:
            br label %next
        next:
            %at = phi ptr [ %arguments, %start ], [ %after, %print ]
            %text = load ptr, ptr %at  %is_last = icmp eq ptr %text, null
            br i1 %is_last, label %end, label %print
        print:
            call i32 @puts(ptr %text)  %after = getelementptr ptr, ptr %at, i64 1
            br label %next
        end:
            ret i32 %count
        }";
    let ending = run_text(text, &["--", "-O0", "two words", ""])?;
    assert_eq!(
        ending,
        (Some(4), "a.ll\n-O0\ntwo words\n\n".into(), String::new())
    );
    Ok(())
}

fn exit_flushes() -> Outcome {
    let text = "declare i32 @putchar(i32)  declare void @exit(i32)
        define i32 @main() { call i32 @putchar(i32 120)  call void @exit(i32 7)  unreachable }";
    assert_eq!(run_text(text, &[])?, (Some(7), "x".into(), String::new()));
    Ok(())
}

fn errors_point_into_the_file() -> Outcome {
    let cases = [
        ("define void @f() { ret void }", "no host function @main"),
        (
            "define i32 @main(double %x) { ret i32 0 }",
            "must be double",
        ),
        (
            "define i32 @main() {\ncall void @llvm.trap()\nunreachable }",
            "a.ll:2:1",
        ),
        (
            "define i32 @main() {\ncall void asm \"nop\", \"\"()\nret i32 0 }",
            "inline assembly",
        ),
        ("target triple = \"nvptx64-nvidia-cuda\"", "GPU"),
    ];
    for (text, complaint) in cases {
        let (status, _, said) = run_text(text, &[])?;
        assert!(status == Some(1) && said.contains(complaint), "{said}");
    }
    Ok(())
}

/// Clang's host IR alone, whose target regions then run on the host.
fn workload_on_the_host(source: &Path, level: &[&str]) -> Outcome {
    let mut clang = Tool::Clang(Llvm::V22).command();
    let text = clang
        .args(["-fopenmp", "-S", "-emit-llvm", "-o", "-"])
        .args(level)
        .arg(source)
        .run()?;
    assert_eq!(ompir_run()?.arg("-").input(text).run()?, "ok\n");
    Ok(())
}

fn workload_on_the_simulator(source: &Path) -> Outcome {
    let folder = tempdir()?;
    let build = Build {
        front_end: FrontEnd::Unoptimised,
        ..Build::new(source, "sm_80", folder.path())
    };
    let mut command = ompir_run()?;
    command
        .arg(build.host_ir()?)
        .arg("--kernels")
        .arg(build.device_ir()?);
    assert_eq!(command.args(["--device", "simulator"]).run()?, "ok\n");
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    const LEVELS: [&[&str]; 3] = [
        &["-O0"],
        &["-O2", "-Xclang", "-disable-llvm-passes"],
        &["-O2"],
    ];
    let mut trials = trials![
        arguments_and_status,
        exit_flushes,
        errors_point_into_the_file
    ];
    let clang = [Tool::Clang(Llvm::V22)];
    let in_c = workloads()
        .into_iter()
        .filter(|path| path.extension().is_some_and(|end| end == "c"));
    for source in in_c {
        let (name, copy) = (format!("command_line::{}", stem(&source)), source.clone());
        trials.push(trial(format!("{name}::host"), &clang, move || {
            LEVELS
                .iter()
                .try_for_each(|level| workload_on_the_host(&source, level))
        }));
        trials.push(trial(format!("{name}::simulator"), &clang, move || {
            workload_on_the_simulator(&copy)
        }));
    }
    trials
}
