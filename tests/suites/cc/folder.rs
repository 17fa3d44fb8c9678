//! A working folder, with brackets and a space in its name, and the commands that run in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ompir_harness::offload::{Hardware, Simulation, ompir_cc};
use ompir_harness::{Outcome, Run, TempDir, Tool, tempdir};

/// It prints 42 if `VALUE` is not defined.
pub(super) const PROGRAM: &str = "\
#include <omp.h>
#include <stdio.h>
#ifndef VALUE
#define VALUE 42
#endif
int main(void) {
  int n = 0;
#pragma omp target map(from : n)
  n = omp_is_initial_device() ? -1 : VALUE;
  printf(\"%d\\n\", n);
}
";

pub(super) struct Folder(TempDir);

impl Folder {
    pub(super) fn new() -> Outcome<Self> {
        let folder = Self(tempdir()?);
        fs::create_dir_all(folder.path("tmp"))?;
        folder.write("p.c", PROGRAM)?;
        Ok(folder)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("my (new) folder").join(name)
    }

    pub(super) fn write(&self, name: &str, text: &str) -> Outcome {
        Ok(fs::write(self.path(name), text)?)
    }

    pub(super) fn read(&self, name: &str) -> Outcome<String> {
        Ok(fs::read_to_string(self.path(name))?)
    }

    pub(super) fn copy(&self, folder: &Path) -> Outcome {
        let mut copy = Command::new("cp");
        copy.arg("-R")
            .arg(folder.join("."))
            .arg(self.path(""))
            .run()
            .map(drop)
    }

    /// `ompir cc` with the words of `arguments`.
    pub(super) fn command(&self, arguments: &str) -> Outcome<Command> {
        let mut cc = ompir_cc(Hardware::Simulator)?;
        cc.current_dir(self.path(""))
            .env("TMPDIR", self.path("tmp"));
        cc.args(arguments.split_whitespace());
        Ok(cc)
    }

    /// The output of an `ompir cc` that must succeed, warn of nothing and leave no temporary file.
    pub(super) fn cc(&self, arguments: &str) -> Outcome<String> {
        let output = self.command(arguments)?.checked_output()?;
        assert_eq!(String::from_utf8(output.stderr)?, "");
        assert_eq!(fs::read_dir(self.path("tmp"))?.count(), 0);
        Ok(String::from_utf8(output.stdout)?)
    }

    pub(super) fn ar(&self, arguments: &str) -> Outcome {
        Tool::Ar
            .command()
            .current_dir(self.path(""))
            .args(arguments.split(' '))
            .run()
            .map(drop)
    }

    /// The output of a program whose kernels must run on `arch`.
    pub(super) fn run(&self, program: &str, arch: &str) -> Outcome<String> {
        let mut command = Command::new(self.path(program));
        command.current_dir(self.path(""));
        match arch {
            "cpu" => command.env("OMP_TARGET_OFFLOAD", "mandatory").run(),
            _ => Simulation::new(arch).run(&mut command)?.success(),
        }
    }
}
