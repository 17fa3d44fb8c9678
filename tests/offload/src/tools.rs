//! The programs that the harness runs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};

/// A command for a program on `PATH`.
pub(crate) fn tool(name: &str) -> Result<Command> {
    let path = which::which(name).with_context(|| format!("`{name}` is not on PATH; the README says how to install it"))?;
    Ok(Command::new(path))
}

/// Runs a command, and fails with its own message if it fails.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The `ompir` command: the one that the variable `OMPIR` names, or else this checkout's, built
/// on first use.
pub fn ompir_binary() -> Result<&'static Path> {
    static PATH: OnceLock<Result<PathBuf>> = OnceLock::new();
    let path = PATH.get_or_init(|| std::env::var_os("OMPIR").map_or_else(build_ompir, |path| Ok(path.into())));
    path.as_deref().map_err(|error| anyhow!("{error:#}"))
}

fn build_ompir() -> Result<PathBuf> {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/../../Cargo.toml");
    let mut cargo = Command::new(env!("CARGO"));
    let messages = run(cargo.args(["build", "--quiet", "--bin", "ompir", "--message-format=json-render-diagnostics", "--manifest-path", manifest]))?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let mut executables = messages.filter_map(|message| message["executable"].as_str().map(PathBuf::from));
    executables.next_back().context("cargo built no `ompir`")
}

/// Compiles a C file of the harness once, and keeps the result beside the running executable.
pub(crate) fn compile_cached(source: &str, flags: &[&str], name: impl AsRef<OsStr>) -> Result<PathBuf> {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((source, flags));
    let directory = std::env::current_exe()?.with_file_name(format!("offload-{hash:016x}"));
    let path = directory.join(name.as_ref());
    if !path.exists() {
        std::fs::create_dir_all(&directory)?;
        // Several tests may get here at once; each renames a complete file into place.
        let scratch = tempfile::tempdir_in(&directory)?;
        let (input, output) = (scratch.path().join("source.c"), scratch.path().join("output"));
        std::fs::write(&input, source)?;
        run(tool("clang-22")?.args(flags).arg(&input).arg("-o").arg(&output))?;
        std::fs::rename(output, &path)?;
    }
    Ok(path)
}
