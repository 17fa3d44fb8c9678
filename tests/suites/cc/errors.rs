//! What `ompir cc` refuses, and how it says so.

use std::process::Command;

use ompir_harness::{Llvm, Outcome, Run, Tool, Trial};

use super::{Folder, case};

/// Requires the exit status, each of `parts` once on standard error, and no file left behind.
fn fails(folder: &Folder, command: &mut Command, status: i32, parts: &[&str]) -> Outcome {
    let output = command.output()?;
    let said = String::from_utf8(output.stderr)?;
    assert_eq!(output.status.code(), Some(status), "{said}");
    for part in parts {
        assert_eq!(said.matches(part).count(), 1, "`{part}` in:\n{said}");
    }
    assert!(!folder.path("a.out").exists());
    assert_eq!(std::fs::read_dir(folder.path("tmp"))?.count(), 0);
    Ok(())
}

const FILES: &[(&str, &str)] = &[
    ("loop", "@loop"),
    ("bad.c", "int main(void) { return nothing; }"),
    ("bad.f90", "program bad\nimplicit none\nnothing = 1\nend\n"),
    ("amd.c", "#ifdef __AMDGCN__\n#error not for AMD\n#endif\n"),
    (
        "calls.c",
        "int absent(void);\nint main(void) {\n#pragma omp target\nabsent();\n}",
    ),
    ("host.c", "int absent(void) { return 0; }"),
    (
        "twice.c",
        "#pragma omp declare target\nint absent(void) { return 0; }\n#pragma omp end declare target\n",
    ),
];

#[rustfmt::skip]
const COMMANDS: &[(&str, i32, &[&str])] = &[
    ("p.c", 2, &["name a device with `--arch`"]),
    ("p.c --arch", 2, &["`--arch` needs a value"]),
    ("--arch sm_12 p.c", 2, &["`sm_12`", "`cpu`"]),
    ("@loop", 2, &["`@loop` leads back to itself"]),
    ("--arch cpu --offload-device-only -c p.c", 2, &["needs `-S -emit-llvm`"]),
    ("--arch cpu -c p.c bad.f90 -o p.o", 2, &["`-o` cannot name"]),
    ("--arch cpu", 1, &["no input files"]),
    ("--arch cpu none.c", 1, &["no such file or directory: 'none.c'"]),
    ("--arch cpu,sm_80 -fnonsense p.c", 1, &["unknown argument: '-fnonsense'"]),
    ("--arch cpu,sm_80 bad.c", 1, &["bad.c:1:25: error: use of undeclared identifier"]),
    ("--arch gfx942 bad.f90", 1, &["bad.f90:3:1: error:"]),
    ("--arch sm_80,gfx942 amd.c", 1, &["error: not for AMD", "while compiling amd.c for gfx942"]),
    ("--arch gfx942 calls.c host.c", 1, &["device code for gfx942: @absent is not defined"]),
    ("--arch cpu calls.c host.c", 1, &["undefined symbol: absent", "device code for cpu"]),
    ("--arch sm_80 calls.c twice.c twice.c", 1, &["device code of twice.c for sm_80: @absent is defined in both"]),
    ("--arch cpu p.c -lnone", 1, &["-lnone"]),
];

fn a_missing_tool_is_named(folder: &Folder) -> Outcome {
    folder.write("p.f90", "end\n")?;
    for (variable, source, name) in [
        ("OMPIR_CLANG", "p.c", "clang is not at"),
        ("OMPIR_FLANG", "p.f90", "flang is not at"),
        ("OMPIR_PTXAS", "p.c", "ptxas is not at"),
    ] {
        let mut command = folder.command(&format!("--arch sm_80 {source}"))?;
        fails(
            folder,
            command.env(variable, "/nowhere"),
            1,
            &[name, variable],
        )?;
    }
    let mut command = folder.command("--arch sm_80 p.c")?;
    fails(
        folder,
        command.env("PATH", ""),
        1,
        &["clang is not on PATH"],
    )
}

fn objects_must_have_the_device(folder: &Folder) -> Outcome {
    folder.cc("--arch sm_80 -c p.c")?;
    folder.ar("rcs libp.a p.o")?;
    let parts = ["libp.a(p.o) has no device code for gfx942"];
    fails(
        folder,
        &mut folder.command("--arch gfx942 libp.a")?,
        1,
        &parts,
    )?;

    let mut stock = Tool::Clang(Llvm::V22).command();
    stock.current_dir(folder.path("")).args([
        "-fopenmp",
        "--offload-arch=gfx942",
        "-nogpulib",
        "-nogpuinc",
    ]);
    stock.args(["-xc", "-c", "stock", "-o", "stock.o"]);
    folder.write("stock", "int main(void) {\n#pragma omp target\n;\n}")?;
    stock.run()?;
    for arguments in ["--arch gfx942 stock.o", "stock.o"] {
        fails(
            folder,
            &mut folder.command(arguments)?,
            1,
            &["stock.o has no device code"],
        )?;
    }
    Ok(())
}

pub(super) fn trials() -> Vec<Trial> {
    let refused = |&(arguments, status, parts): &'static (&str, i32, &[&str])| {
        case(format!("refused: {arguments}"), move |folder| {
            FILES
                .iter()
                .try_for_each(|(name, text)| folder.write(name, text))?;
            fails(folder, &mut folder.command(arguments)?, status, parts)
        })
    };
    let mut trials: Vec<Trial> = COMMANDS.iter().map(refused).collect();
    trials.push(case("a missing tool is named", a_missing_tool_is_named));
    trials.push(case(
        "objects must have the device",
        objects_must_have_the_device,
    ));
    trials
}
