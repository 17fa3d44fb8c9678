//! Choosing clang or flang, and asking its driver for the jobs of a command.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use ompir_ir::{Error, ErrorKind, Target};
use ompir_openmp::Device;

use super::arguments::{Arguments, Kind, name_of};
use super::job::Job;
use super::session::{Session, check, say};
use super::{Failure, words};
use crate::tools::{Tool, Toolchain};

pub(super) struct FrontEnd {
    tool: Tool,
    path: PathBuf,
    /// It prefers the OpenMP libraries that came with this front end.
    pub(super) toolchain: Toolchain,
}

impl FrontEnd {
    pub(super) fn find(tool: Tool) -> Result<Self, Error> {
        let path = Toolchain::new().find(tool)?;
        let toolchain = Toolchain::new().with_libraries_beside(&path);
        Ok(Self {
            tool,
            path,
            toolchain,
        })
    }

    pub(super) fn for_command(arguments: &Arguments) -> Result<Self, Error> {
        let has_fortran = arguments.has(Kind::Fortran);
        Self::find(if has_fortran {
            Tool::Flang
        } else {
            Tool::Clang
        })
    }

    pub(super) fn is_flang(&self) -> bool {
        self.tool == Tool::Flang
    }

    /// A run of the driver that has no flags yet.
    pub(super) fn job(&self) -> Job {
        Job::new(&self.path)
    }

    /// The folder that holds its `bin` and `lib`.
    pub(super) fn root(&self) -> Option<PathBuf> {
        Some(self.path.canonicalize().ok()?.parent()?.parent()?.into())
    }

    /// The run of the driver that would do the command for `devices`: GPUs, or the CPU alone.
    pub(super) fn command(&self, arguments: &Arguments, devices: &[Device]) -> Job {
        let mut job = self.job();
        job.add(["-fopenmp"]);
        match devices {
            [] => {}
            [Device::Cpu] => {
                job.add(Target::host().map(|host| format!("-fopenmp-targets={}", host.triple())))
            }
            // The vendors' headers and libraries are not needed: ompir answers C's own names.
            gpus => {
                let gpus: Vec<String> = gpus.iter().copied().map(name_of).collect();
                job.add([
                    format!("--offload-arch={}", gpus.join(",")),
                    "-nogpulib".into(),
                ]);
                job.add((!self.is_flang()).then_some("-nogpuinc"));
            }
        }
        if let Some(headers) = arguments
            .has(Kind::C)
            .then(|| self.openmp_headers())
            .flatten()
        {
            job.add(["-idirafter".into(), headers.display().to_string()]);
        }
        job.add(arguments.words(self.is_flang()));
        job
    }

    /// Unless libomp is installed beside clang, clang does not know where `omp.h` is.
    fn openmp_headers(&self) -> Option<PathBuf> {
        let libraries = self.toolchain.find(Tool::OpenMpLibraries).ok()?;
        if self.root().is_some_and(|root| libraries.starts_with(root)) {
            return None;
        }
        let mut folders =
            folders_in(&libraries.join("clang")).map(|release| release.join("include"));
        folders.find(|folder| folder.join("omp.h").exists())
    }

    /// The jobs of the command for `devices`, and what else the driver says of it.
    pub(super) fn plan(
        &self,
        session: &Session,
        arguments: &Arguments,
        devices: &[Device],
    ) -> Result<Plan, Failure> {
        let mut job = self.command(arguments, devices);
        // The driver cannot see the terminal.
        if std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none() {
            job.words.insert(0, "-fcolor-diagnostics".into());
        }
        // An object of bitcode would hide its device code from the link.
        if !devices.is_empty() && arguments.flags().any(|flag| flag.starts_with("-flto")) {
            job.add(["-fno-lto"]);
        }
        job.add(["-###"]);
        let output = session.output_of(&job)?;
        let plan = Plan::read(&String::from_utf8_lossy(&output.stderr), session.is_verbose);
        if !output.status.success() {
            say(&plan.said);
        }
        check(&job, output.status).map(|()| plan)
    }
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) jobs: Vec<Job>,
    pub(super) said: String,
}

impl Plan {
    fn read(mut text: &str, keeps_banner: bool) -> Self {
        let mut plan = Self::default();
        while let Some(line) = text.split_inclusive('\n').next() {
            if line.starts_with(" \"") {
                let mut words = words::take_line(&mut text);
                let program = words.remove(0);
                plan.jobs.push(Job { program, words });
                continue;
            }
            let is_diagnostic = ["error: ", "warning: ", "note: "]
                .iter()
                .any(|mark| line.contains(mark));
            if is_diagnostic || keeps_banner {
                plan.said.push_str(line);
            }
            text = &text[line.len()..];
        }
        plan
    }
}

pub(super) fn host() -> Result<Target, Error> {
    match Target::host() {
        Some(host @ (Target::X86_64Linux | Target::Aarch64Linux)) => Ok(host),
        _ => Err(Error::new(
            ErrorKind::Unsupported,
            "libomptarget needs Linux, on x86-64 or AArch64",
        )),
    }
}

pub(super) fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}
