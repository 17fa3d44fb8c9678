//! What the steps of one command share: the tools, a folder for their files, and how they are run.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};
use std::sync::atomic::{AtomicUsize, Ordering};

use ompir_ir::Error;
use tempfile::TempDir;

use super::Failure;
use super::arguments::Arguments;
use super::job::Job;
use crate::tools::failure;

pub(super) struct Session {
    pub(super) is_verbose: bool,
    folder: TempDir,
    keep: Option<PathBuf>,
    files: AtomicUsize,
}

impl Session {
    pub(super) fn new(arguments: &Arguments) -> Result<Self, Error> {
        let folder = tempfile::Builder::new().prefix("ompir-").tempdir();
        Ok(Self {
            is_verbose: arguments.has_flag("-v"),
            folder: folder
                .map_err(|error| failure(format!("cannot make a temporary folder: {error}")))?,
            keep: arguments.keep.clone(),
            files: AtomicUsize::new(0),
        })
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn path(&self, name: &str) -> String {
        self.folder().join(name).display().to_string()
    }

    /// A new path that is named after `file`.
    pub(super) fn path_after(&self, file: &str, extension: &str) -> String {
        let number = self.files.fetch_add(1, Ordering::Relaxed);
        self.path(&format!("{}-{number}.{extension}", stem(file)))
    }

    pub(super) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<String, Error> {
        let path = self.path(name);
        write(&path, bytes).map(|()| path)
    }

    pub(super) fn keeps_files(&self) -> bool {
        self.keep.is_some()
    }

    /// Gives the user what was made of or for `file`, if that was asked for.
    pub(super) fn keep(
        &self,
        file: &str,
        extension: &str,
        bytes: impl AsRef<[u8]>,
    ) -> Result<(), Error> {
        let Some(folder) = &self.keep else {
            return Ok(());
        };
        std::fs::create_dir_all(folder)
            .map_err(|error| failure(format!("cannot make {}: {error}", folder.display())))?;
        write(folder.join(format!("{}.{extension}", stem(file))), bytes)
    }

    /// Runs `job` with this process's streams.
    pub(super) fn run(&self, job: &Job) -> Result<(), Failure> {
        check(job, self.start(job, Command::status)?)
    }

    /// Shows `job` if that is wanted, and has `how` run it.
    pub(super) fn start<T>(
        &self,
        job: &Job,
        how: impl FnOnce(&mut Command) -> std::io::Result<T>,
    ) -> Result<T, Error> {
        if self.is_verbose {
            say(&format!("{job}\n"));
        }
        how(&mut job.command()).map_err(|error| cannot_run(job, &error))
    }

    /// Runs a job that the user did not ask for. Not even `-v` shows it, or CMake might take it for the link.
    pub(super) fn output_of(&self, job: &Job) -> Result<Output, Error> {
        let output = job.command().env("TMPDIR", self.folder()).output();
        output.map_err(|error| cannot_run(job, &error))
    }

    /// The same for one that must succeed. What it says is shown only if it fails.
    pub(super) fn run_quietly(&self, job: &Job) -> Result<Output, Failure> {
        let output = self.output_of(job)?;
        if !output.status.success() {
            say(&String::from_utf8_lossy(&output.stderr));
        }
        check(job, output.status).map(|()| output)
    }
}

fn cannot_run(job: &Job, error: &std::io::Error) -> Error {
    failure(format!("cannot run {}: {error}", job.program))
}

/// A tool that fails says why itself, unless a signal ends it.
pub(super) fn check(job: &Job, status: ExitStatus) -> Result<(), Failure> {
    match status.code() {
        Some(0) => Ok(()),
        Some(code) => Err(Failure::Status(code.try_into().unwrap_or(1))),
        None => Err(failure(format!("{} failed ({status})", job.program)).into()),
    }
}

/// Writes to standard error. If that fails there is nowhere left to say so.
pub(super) fn say(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

pub(super) fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<(), Error> {
    let path = path.as_ref();
    std::fs::write(path, bytes)
        .map_err(|error| failure(format!("cannot write {}: {error}", path.display())))
}

fn stem(file: &str) -> std::borrow::Cow<'_, str> {
    Path::new(file)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
}
