//! How a kernel's text reaches the user: under `ompir cc`, `Toolchain` and the built-in runtime, and
//! for a caller that has only the launch description.

use std::process::Command;

use ompir::launch::{LaunchDescription, Output};
use ompir::openmp::{Device, Program, TargetRegion};
use ompir::tools::{self, Toolchain};
use ompir::{Arch, Builder, Compiler, ModuleBuilder, Signature, Type};
use ompir_harness::offload::{Build, Defect, DeviceCode, Ending, Simulation, TOOLS, ompir_binary};
use ompir_harness::{Llvm, Outcome, Tool, Trial, tempdir, trial};
use ompir_simulator::{FaultKind, Launch};

use crate::{AMD, Built, NVIDIA, Setting, path_of, tools_for};

const ASSERTION: &str = "assert.c:11: int main(int, char **): block 0, thread ";

fn texts(ending: &Ending) -> [String; 2] {
    let output = &ending.output;
    [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned())
}

/// Checks what `order.c` has printed, and gives the number of its kernel's lines that are there.
fn lines_in_order(ending: Ending) -> Outcome<usize> {
    let output = ending.success()?;
    let mut lines: Vec<&str> = output.lines().collect();
    let tasks = lines.len() - 7..lines.len() - 1;
    lines[3..tasks.start].sort_unstable();
    lines[tasks.clone()].sort_unstable();
    assert_eq!(lines[..3], ["before, seen 5", "once", "between 9"]);
    let own = &lines[3..tasks.start];
    let is_whole = |line: &&str| {
        line.len() == 23 && line.starts_with("line ") && line.ends_with(" of the kernel")
    };
    assert!(
        own.iter().all(is_whole) && own.is_sorted_by(|a, b| a < b),
        "{output}"
    );
    assert_eq!(
        lines[tasks.start..].join(","),
        "task 0,task 1,task 2,task 3,task 4,task 5,after"
    );
    Ok(own.len())
}

/// Runs `order.c` with room for all its lines, and then with too little.
fn keeps_order_and_counts_losses(run: impl Fn(&str, &str) -> Outcome<Ending>) -> Outcome {
    let ending = run("100", "1000000")?;
    assert_eq!(texts(&ending)[1], "");
    assert_eq!(lines_in_order(ending)?, 100);

    // 4 KiB hold 146 records of 28 bytes.
    let ending = run("200", "8192")?;
    let complaint =
        "ompir: 54 messages from the GPU were lost; its buffer has OMPIR_OUTPUT_BYTES=8192\n";
    assert_eq!(texts(&ending)[1], complaint);
    assert_eq!(lines_in_order(ending)?, 146);
    Ok(())
}

fn order_under_cc(flags: &[&str]) -> Outcome {
    let flags: Vec<String> = flags.iter().map(|&flag| flag.into()).collect();
    let program = Built::new(&path_of("other/order.c"), AMD, &flags)?;
    keeps_order_and_counts_losses(|lines, bytes| {
        program.run(2, |command| {
            command.arg(lines).env("OMPIR_OUTPUT_BYTES", bytes)
        })
    })
}

/// Gives a command for the built-in runtime each time that it is called.
fn built_in(name: &str, device: &str) -> Outcome<impl Fn() -> Command + use<>> {
    let (folder, source, device) = (tempdir()?, path_of(name), device.to_owned());
    let arch = if device == "hip" { AMD.0 } else { NVIDIA.0 };
    let build = Build::new(&source, arch, folder.path());
    let (ompir, host, kernels) = (ompir_binary()?, build.host_ir()?, build.device_ir()?);
    Ok(move || {
        let mut command = Command::new(ompir);
        command.current_dir(&folder).arg("run").arg(&host);
        command
            .arg("--kernels")
            .arg(&kernels)
            .args(["--device", &device]);
        command
    })
}

fn order_under_the_built_in_runtime() -> Outcome {
    let command = built_in("other/order.c", "hip")?;
    keeps_order_and_counts_losses(|lines, bytes| {
        let simulation = Simulation::new(AMD.0).built_in().seed(2);
        simulation.run(
            command()
                .args(["--", lines])
                .env("OMPIR_OUTPUT_BYTES", bytes),
        )
    })
}

fn check_assertion(ending: &Ending) {
    let [output, errors] = texts(ending);
    assert!(!ending.output.status.success());
    assert_eq!(output, "host\ndevice\n");
    assert_eq!(errors.matches(ASSERTION).count(), 1, "{errors}");
    assert!(
        errors.contains(": Assertion `index < count' failed.\n"),
        "{errors}"
    );
}

fn assertion_under_cc() -> Outcome {
    let program = Built::new(&path_of("other/assert.c"), AMD, &[])?;
    for seed in 0..3 {
        check_assertion(&program.run(seed, |command| command)?);
    }
    Ok(())
}

fn assertion_under_the_built_in_runtime() -> Outcome {
    let (command, simulation) = (
        built_in("other/assert.c", "hip")?,
        Simulation::new(AMD.0).built_in(),
    );
    let ending = simulation.run(&mut command())?;
    assert_eq!(ending.output.status.code(), Some(1));
    check_assertion(&ending);
    let ending = simulation
        .defect(Defect::AbortsOnFaults)
        .run(&mut command())?;
    assert_eq!(ending.output.status.code(), None);
    check_assertion(&ending);
    Ok(())
}

fn nvidias_driver_gets_the_assertion() -> Outcome {
    let ending = Built::new(&path_of("other/assert.c"), NVIDIA, &[])?.run(0, |command| command)?;
    assert_eq!(texts(&ending)[0], "host\ndevice\n");
    let fault = format!("{:?}", ending.fault);
    assert!(
        fault.contains("assert.c:11: int main(int, char **): assertion `index < count` failed"),
        "{fault}"
    );
    Ok(())
}

fn fortran_stops_with_its_reason(setting: Setting) -> Outcome {
    let program = Built::new(&path_of("other/stop.f90"), setting, &[])?;
    let reasons = [
        "Fortran STOP",
        "Fortran STOP: code 3",
        "Fortran STOP: no parts",
        "Fortran ERROR STOP: broken",
        "Fortran ERROR STOP: code 5",
        "stop.f90:31): MOD with P==0",
        "the two sides of an assignment differ in shape",
        "a GPU cannot call the final procedure of type resource",
        "a kernel can write only to unit * or 6",
    ];
    for (index, reason) in reasons.into_iter().enumerate() {
        let ending = program.run(0, |command| command.arg("x".repeat(index + 1)))?;
        let [output, errors] = texts(&ending);
        assert!(!ending.output.status.success());
        assert_eq!(output, " host\n device\n");
        assert!(errors.ends_with(&format!("{reason}\n")), "{errors}");
    }
    Ok(())
}

/// NVIDIA's code needs the buffer for flang's runtime alone.
fn fortran_prints_on_the_built_in_simulator() -> Outcome {
    let kernel = r#"
        declare ptr @_FortranAioBeginExternalListOutput(i32, ptr, i32)
        declare i1 @_FortranAioOutputInteger32(ptr, i32)
        declare i32 @_FortranAioEndIoStatement(ptr)
        declare void @_FortranAStopStatement(i32, i1, i1)
        define ptx_kernel void @k(i32 %unit) {
            %statement = call ptr @_FortranAioBeginExternalListOutput(i32 %unit, ptr null, i32 0)
            call i1 @_FortranAioOutputInteger32(ptr %statement, i32 %unit)
            call i32 @_FortranAioEndIoStatement(ptr %statement)
            call void @_FortranAStopStatement(i32 4, i1 true, i1 false)
            ret void
        }"#;
    let loaded = ompir::run::Device::named("simulator")?.load_module(ompir::read(kernel)?)?;
    // SAFETY: The kernel takes no address.
    let outcome = unsafe {
        loaded
            .kernel("k")?
            .launch(ompir::run::Grid::new(1, 1), (6_i32,))
    };
    let error = outcome.err().ok_or("the kernel has not stopped")?;
    assert!(
        error.message().contains("Fortran ERROR STOP: code 4\n"),
        "{error}"
    );

    let error = Compiler::new(Arch::SM_80).compile(ompir::read(
        &kernel.replace("Output(i32 %unit", "Output(i32 0"),
    )?);
    assert!(error.is_err_and(|error| error.message().contains("this writes to unit 0")));
    Ok(())
}

fn greeting() -> Program {
    let mut program = Program::for_this_host("greeting");
    program.function("main", Signature::new(Type::I32, []), |b| {
        b.printf("host, ", &[]);
        b.target(TargetRegion::new(), |b| {
            let values = [b.value(-3_i8), b.value(2.5_f32), b.c_string("text")];
            b.printf("%d %5.2f %s", &values);
        });
        b.printf(", host\n", &[]);
        b.ret(0);
    });
    program
}

/// The CPU's image does not need the buffer, but libomptarget looks for its variable there too.
fn under_the_toolchain(llvm: Llvm) -> Outcome {
    let (folder, path) = (tempdir()?, |tool: Tool| tool.path().unwrap_or_default());
    let libraries = path(Tool::OpenMpLibraries(llvm));
    let toolchain = Toolchain::new()
        .with_path(tools::Tool::Llc, path(Tool::Llc(llvm)))
        .with_path(tools::Tool::OpenMpLibraries, &libraries);
    let program = folder.path().join("program");
    toolchain.build_program(&greeting(), &[Arch::GFX942.into(), Device::Cpu], &program)?;
    for device in ["0", "1"] {
        let mut command = Command::new(&program);
        command
            .env("LD_LIBRARY_PATH", &libraries)
            .env("OMP_DEFAULT_DEVICE", device);
        let ending = Simulation::new(AMD.0).run(&mut command)?;
        assert_eq!(texts(&ending), ["host, -3  2.50 text, host\n", ""]);
        assert_eq!(ending.launches, u64::from(device == "0"));
    }
    Ok(())
}

fn from_the_description() -> Outcome {
    let compiled = Compiler::new(Arch::GFX942).compile(greeting().device_module(Arch::GFX942)?)?;
    let description = LaunchDescription::from_json(&compiled.launch.to_json())?;
    let (kernel, output) = (&description.kernels[0], description.output.as_ref());
    let symbol = &output.ok_or("no buffer is asked for")?.symbol;
    let mut device = DeviceCode::of(&compiled).load()?;
    let launch = Launch {
        arguments: kernel.pack_arguments(&[], &[])?,
        ..Launch::new(1, kernel.block.preferred_threads)
    };
    let unprepared = device
        .program
        .launch(&mut device.memory, &kernel.symbol, &launch);
    assert!(unprepared.is_err_and(|fault| fault.kind() == FaultKind::Trap));

    let mut bytes = vec![0; *Output::SIZES.start()];
    let buffer = device.memory.allocate(bytes.len());
    let variable = device
        .program
        .globals()
        .iter()
        .find(|global| global.name == *symbol);
    let variable = variable.ok_or("the image lacks the variable")?.address;
    device
        .memory
        .write(variable, &Output::variable(buffer, bytes.len()))?;
    for _ in 0..2 {
        device.memory.write(buffer, &bytes)?;
        device
            .program
            .launch(&mut device.memory, &kernel.symbol, &launch)?;
        bytes = device.memory.read(buffer, bytes.len())?.to_vec();
        let printed = Output::take(&mut bytes);
        assert_eq!(
            (&printed.text[..], printed.lost, printed.failure),
            (&b"-3  2.50 text"[..], 0, None)
        );
    }

    let nvidias = Compiler::new(Arch::SM_80).compile(greeting().device_module(Arch::SM_80)?)?;
    assert_eq!(nvidias.launch.output, None);
    Ok(())
}

/// A trap can leave room that was never written, and a record that was never finished.
fn a_damaged_buffer_gives_what_is_whole() -> Outcome {
    let record = |state: u32, text: &[u8; 4]| [(3 << 2 | state).to_le_bytes(), *text].concat();
    let records = [
        record(3, b"one\0"),
        vec![0; 12],
        record(1, b"tw\0\0"),
        record(3, b"six\0"),
        vec![0xff; 4],
    ]
    .concat();
    let mut buffer = vec![0; *Output::SIZES.start()];
    buffer[..8].fill(0xff);
    buffer[4096..][..records.len()].copy_from_slice(&records);
    let printed = Output::take(&mut buffer);
    assert_eq!((&printed.text[..], printed.lost), (&b"onesix"[..], 2));
    assert!(buffer.iter().all(|&byte| byte == 0));
    assert_eq!(Output::take(&mut [0xff; 21]).text, b"");
    Ok(())
}

fn only_what_is_called_is_linked() -> Outcome {
    let assembly = |argument: &str| -> Outcome<String> {
        let text = format!(
            "declare i32 @printf(ptr, ...)
            define amdgpu_kernel void @k(ptr %format) {{ call i32 (ptr, ...) @printf(ptr %format, {argument})  ret void }}"
        );
        Ok(Compiler::new(Arch::GFX942)
            .compile(ompir::read(&text)?)?
            .assembly)
    };
    assert!(assembly("double 1.0")?.contains("decimal.round"));
    assert!(!assembly("i32 1")?.contains("decimal"));
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    let fortran = tools_for(&path_of("other/stop.f90"));
    let mut trials = vec![
        trial("order::cc", &TOOLS, || order_under_cc(&["--arch", "cpu"])),
        trial("order::cc::unified", &TOOLS, || {
            order_under_cc(&["-DUNIFIED"])
        }),
        trial("order::built-in", &TOOLS, order_under_the_built_in_runtime),
        trial("assertion::cc", &TOOLS, assertion_under_cc),
        trial(
            "assertion::built-in",
            &TOOLS,
            assertion_under_the_built_in_runtime,
        ),
        trial(
            "assertion::nvidia",
            &TOOLS,
            nvidias_driver_gets_the_assertion,
        ),
        trial("stop::sm_80", &fortran, || {
            fortran_stops_with_its_reason(NVIDIA)
        }),
        trial("stop::gfx942", &fortran, || {
            fortran_stops_with_its_reason(AMD)
        }),
        trial(
            "stop::built-in",
            &[],
            fortran_prints_on_the_built_in_simulator,
        ),
        trial("description::launch", &TOOLS, from_the_description),
        trial(
            "description::damage",
            &[],
            a_damaged_buffer_gives_what_is_whole,
        ),
        trial("linking", &[], only_what_is_called_is_linked),
    ];
    trials.extend(Llvm::ALL.map(|llvm| {
        let needs = [
            &TOOLS[..],
            &[Tool::Llc(llvm), Tool::Cc, Tool::OpenMpLibraries(llvm)],
        ]
        .concat();
        trial(format!("toolchain::{llvm}"), &needs, move || {
            under_the_toolchain(llvm)
        })
    }));
    trials
}
