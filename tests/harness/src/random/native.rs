//! Runs programs on the host, through llc or `ompir run`.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use crate::{Llvm, Outcome, Run, Tool, tempdir};

use crate::random::inputs;
use crate::random::program::{Kind, Program};
use crate::random::types::list;
use crate::random::variant::COMPILE_SECONDS;
use crate::random::write::{self, Layout, Machine, Operations, kernel_name};

/// A module whose `main` gives `programs` to the model of a GPU in `support/host.c`.
pub(crate) fn module(programs: &[&Program]) -> (String, Vec<Layout>) {
    let (text, layouts) = write::module(programs, Machine::Host, Operations::Portable);
    let mut text = text.replace("@ompir.gpu.", "@model.");
    let record = "{ ptr, i64, i32, i32, i32, i32, i32, i32, i32 }";
    let records = programs
        .iter()
        .zip(&layouts)
        .enumerate()
        .map(|(index, (program, layout))| {
            let (a, b) = program.arguments;
            let meet = program.has(&[Kind::CrossLane, Kind::Exchange]).into();
            let numbers = [a, layout.bytes, meet, program.blocks]
                .into_iter()
                .chain(program.block);
            let numbers = list(numbers.map(|number| format!("i32 {number}")));
            format!(
                "{record} {{ ptr @{}, i64 {b}, {numbers} }}",
                kernel_name(index)
            )
        });
    let count = programs.len();
    text += &format!(
        "@kernels = constant [{count} x {record}] [{}]\n",
        list(records)
    );
    text += &format!(
        "declare i32 @run_kernels(i32, ptr, ptr, i32)
define i32 @main(i32 %count, ptr %arguments) {{
  %status = call i32 @run_kernels(i32 %count, ptr %arguments, ptr @kernels, i32 {count})
  ret i32 %status
}}
"
    );
    (text, layouts)
}

/// Each program's output buffer through llc, with waves of 32 lanes and with waves of 64.
pub(crate) fn run(programs: &[&Program]) -> Outcome<Vec<[Vec<u8>; 2]>> {
    let (text, layouts) = module(programs);
    let folder = tempdir()?;
    let [object, host, executable] =
        ["kernels.o", "host.o", "host"].map(|name| folder.path().join(name));
    fs::write(&host, host_object()?)?;
    let options = ["-O0", "-filetype=obj", "-relocation-model=pic", "-o"];
    Tool::Llc(Llvm::V22)
        .command()
        .args(options)
        .arg(&object)
        .input(text)
        .run()?;
    Tool::Cc
        .command()
        .args([&host, &object])
        .args(["-lm", "-o"])
        .arg(&executable)
        .run()?;
    let [narrow, wide] =
        [32, 64].map(|lanes| outputs(Command::new(&executable), folder.path(), lanes, &layouts));
    Ok(narrow?.into_iter().zip(wide?).map(<[_; 2]>::from).collect())
}

/// Each output buffer of a [`module`], when `ompir run` compiles it at `level`.
pub(crate) fn run_in_process(
    text: &str,
    layouts: &[Layout],
    level: &str,
    lanes: u32,
) -> Outcome<Vec<Vec<u8>>> {
    let folder = tempdir()?;
    let [source, host, library] =
        ["kernels.ll", "host.o", "host.so"].map(|name| folder.path().join(name));
    fs::write(&source, text)?;
    fs::write(&host, host_object()?)?;
    Tool::Cc
        .command()
        .arg(&host)
        .args(["-shared", "-lm", "-o"])
        .arg(&library)
        .run()?;
    let mut ompir = Command::new("timeout");
    ompir
        .arg(COMPILE_SECONDS)
        .arg(crate::offload::ompir_binary()?);
    ompir
        .arg("run")
        .arg(&source)
        .args([level, "--"])
        .env("LD_PRELOAD", library);
    outputs(ompir, folder.path(), lanes, layouts)
}

fn outputs(
    mut program: Command,
    folder: &Path,
    lanes: u32,
    layouts: &[Layout],
) -> Outcome<Vec<Vec<u8>>> {
    let input = folder.join("input");
    fs::write(&input, &*inputs::BYTES)?;
    let printed = program.arg(input).arg(lanes.to_string()).output()?;
    if !printed.status.success() {
        return Err(format!(
            "{}:\n{}",
            printed.status,
            String::from_utf8_lossy(&printed.stderr)
        )
        .into());
    }
    let mut rest = printed.stdout.as_slice();
    let next = |layout: &Layout| {
        Ok(rest
            .split_off(..layout.bytes as usize)
            .ok_or("the output is short")?
            .to_vec())
    };
    layouts.iter().map(next).collect()
}

fn host_object() -> Outcome<&'static [u8]> {
    static OBJECT: OnceLock<Outcome<Vec<u8>>> = OnceLock::new();
    let compile = || {
        let folder = tempdir()?;
        let object = folder.path().join("host.o");
        let mut cc = Tool::Cc.command();
        cc.args(["-O1", "-fPIC", "-c", "-xc", "-", "-o"])
            .arg(&object);
        cc.input(include_str!("support/host.c")).run()?;
        Ok(fs::read(object)?)
    };
    OBJECT.get_or_init(compile).as_deref().map_err(Clone::clone)
}
