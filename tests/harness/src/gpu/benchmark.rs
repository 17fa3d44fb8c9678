//! Times the kernels in `benchmark/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::gpu::Prepared;
use crate::offload::{BackEnd, Build, Hardware, Simulation, stand_in_image};
use crate::{Outcome, Run, Tool, tempdir};

/// The best times of one kernel, in seconds, from its launch until the host sees its end.
pub struct Timing {
    /// The kernel.
    pub name: String,
    /// Its OpenMP version.
    pub openmp: f64,
    /// Its version in plain CUDA.
    pub cuda: f64,
}

/// The OpenMP program, and the twins of its kernels in CUDA.
pub fn benchmark_sources() -> [PathBuf; 2] {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/gpu");
    ["main.c", "kernels.cu"].map(|name| folder.join(name))
}

/// Runs both versions of each kernel, and fails unless they agree.
///
/// On the simulator the sizes are tiny and the times mean nothing: that only tests the benchmark.
pub fn time_kernels(arch: &str, back_end: BackEnd, hardware: Hardware) -> Outcome<Vec<Timing>> {
    let [main, twins] = benchmark_sources();
    let directory = tempdir()?;
    let program = Build {
        back_end,
        ..Build::new(&main, arch, directory.path())
    }
    .program(hardware)?;

    let [ptx, image] = ["cuda.ptx", "cuda.image"].map(|name| directory.path().join(name));
    fs::write(&ptx, Prepared::Ptx(twins).text()?)?;
    Tool::Ptxas
        .command()
        .args(["-arch", arch])
        .arg(&ptx)
        .arg("-o")
        .arg(&image)
        .run()?;

    let mut command = Command::new(program);
    command.arg(&image).env("OMP_TARGET_OFFLOAD", "mandatory");
    let output = match hardware {
        Hardware::Gpu => command.args(["1", "10"]).run()?,
        Hardware::Simulator => {
            fs::write(&image, stand_in_image(arch, &fs::read_to_string(ptx)?)?)?;
            Simulation::new(arch)
                .run(command.args(["128", "1"]))?
                .success()?
        }
    };
    let parse = |line: &str| match *line.split(' ').collect::<Vec<_>>() {
        [name, openmp, cuda] => Ok(Timing {
            name: name.into(),
            openmp: openmp.parse()?,
            cuda: cuda.parse()?,
        }),
        _ => Err(format!("unexpected output: {line}").into()),
    };
    output.lines().map(parse).collect()
}
