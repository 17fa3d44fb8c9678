//! The command behind `tests/run-offload`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use clap::Parser;
use ompir_harness::Outcome;
use ompir_harness::offload::{BackEnd, Build, FrontEnd, Hardware};

/// Runs a C, C++ or Fortran OpenMP program with ompir's device code, on a simulator or a GPU.
///
/// Output and exit status are the program's. The variable OMPIR names an `ompir` to use in place
/// of this checkout's.
#[derive(Parser)]
#[command(name = "run-offload")]
struct Options {
    /// sm_70 or later, or an AMD chip such as gfx942 or gfx1201
    #[arg(long)]
    arch: String,
    /// What clang does to the device IR
    #[arg(long, value_enum, default_value = "0")]
    front_end_opt: FrontEnd,
    /// What makes the device code
    #[arg(long, value_enum, default_value = "ompir")]
    back_end: BackEnd,
    /// End standard error with the waits and the warp or wave instructions executed
    #[arg(long)]
    count: bool,
    /// Keep the IR, assembly and executable in this directory
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// More flags for clang, separated by spaces
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Vec<String>,
    /// Run on a real GPU
    #[arg(long, conflicts_with_all = ["count", "seed", "block", "full", "teams"])]
    gpu: bool,
    /// Chooses the simulator's interleaving of threads
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Launch blocks of at most this many threads
    #[arg(long, value_name = "THREADS", value_parser = 1..=1024)]
    block: Option<i64>,
    /// Keep as many blocks resident as a real chip does, in place of three
    #[arg(long)]
    full: bool,
    /// Launch this many teams where the program does not say how many
    #[arg(long, value_name = "N", value_parser = 1..=i64::from(i32::MAX))]
    teams: Option<i64>,
    /// The program's source, or an executable that `ompir cc` made with
    /// OMPIR_PTXAS=tests/ptxas-for-simulator
    file: PathBuf,
    /// The program's arguments
    #[arg(last = true)]
    args: Vec<OsString>,
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(status) => ExitCode::from(
            status
                .code()
                .or(status.signal().map(|signal| 128 + signal))
                .unwrap_or(1) as u8,
        ),
        Err(error) => {
            eprintln!("run-offload: {}", error.message().unwrap_or_default());
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Outcome<ExitStatus> {
    let scratch = tempfile::tempdir()?;
    let directory = options.keep.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(directory)?;
    let cflags: Vec<_> = options
        .cflags
        .iter()
        .flat_map(|flags| flags.split_whitespace())
        .map(String::from)
        .collect();
    let build = Build {
        source: &options.file,
        arch: &options.arch,
        front_end: options.front_end_opt,
        back_end: options.back_end,
        cflags: &cflags,
        directory,
    };
    let hardware = if options.gpu {
        Hardware::Gpu
    } else {
        Hardware::Simulator
    };
    let is_built = std::fs::read(&options.file).is_ok_and(|bytes| bytes.starts_with(b"\x7fELF"));
    if options.keep.is_some() && !is_built {
        build.assembly()?;
    }
    let mut command = Command::new(if is_built {
        std::path::absolute(&options.file)?
    } else {
        build.program(hardware)?
    });
    command
        .args(&options.args)
        .stdin(Stdio::inherit())
        .stdout(Stdio::inherit());
    if options.gpu {
        return run_on_gpu(&mut command);
    }

    let mut simulation = build.simulation().seed(options.seed);
    if let Some(threads) = options.block {
        simulation = simulation.block(threads as u32);
    }
    if options.full {
        simulation = simulation.full();
    }
    if let Some(teams) = options.teams {
        simulation = simulation.teams(teams as u32);
    }
    let ending = simulation.run(command.stderr(Stdio::inherit()))?;
    ending.fault.map_or(Ok(()), Err)?;
    let status = status_of(ending.output.status, ending.launches > 0)?;
    if options.count {
        eprintln!(
            "waits: {}\nexecuted: {}",
            ending.statistics.waits, ending.statistics.executed
        );
    }
    Ok(status)
}

/// Only libomptarget's log can tell whether a kernel was launched.
fn run_on_gpu(command: &mut Command) -> Outcome<ExitStatus> {
    const LOG_LAUNCHES: &str = "16";
    let output = command
        .env("OMP_TARGET_OFFLOAD", "mandatory")
        .env("LIBOMPTARGET_INFO", LOG_LAUNCHES)
        .output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let (log, rest): (Vec<_>, Vec<_>) = stderr
        .split_inclusive('\n')
        .partition(|line| line.contains(" info: "));
    eprint!("{}", rest.concat());
    let launched = log.iter().any(|line| line.contains("Launching kernel"));
    status_of(output.status, launched)
}

fn status_of(status: ExitStatus, launched: bool) -> Outcome<ExitStatus> {
    if status.success() && !launched {
        return Err("the program launched no kernel".into());
    }
    Ok(status)
}
