//! The C library and the Python package, built and used as their page says. Each compiles `saxpy`,
//! which must then be right on the simulators.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use goldenfile::Mint;
use ompir::launch::LaunchDescription;
use ompir_harness::offload::DeviceCode;
use ompir_harness::{Llvm, Outcome, Run, Tool, repository, run_trials, tempdir, trial};
use ompir_simulator::Launch;

const ARCHES: [&str; 2] = ["sm_90", "gfx942"];
const PYTHON: Tool = Tool::Program("python3");
const VALGRIND: Tool = Tool::Program("valgrind");
const CXX: Tool = Tool::ClangCxx(Llvm::V22);

fn cargo(verb: &str, package: &str) -> Outcome<String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([verb, "--quiet", "--locked", "--package", package]);
    cargo.current_dir(repository().join("capi")).run()
}

fn built_libraries() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("debug")
}

/// Runs the `code` in `folder` as its `launch.json` says.
fn saxpy_is_right(folder: &Path) -> Outcome {
    let description =
        LaunchDescription::from_json(&fs::read_to_string(folder.join("launch.json"))?)?;
    let kernel = description.kernel("saxpy").ok_or("no kernel")?;
    let mut device = DeviceCode(fs::read(folder.join("code"))?).load()?;
    let x = Vec::from_iter((0..200_u8).map(f32::from));
    let (x_copy, y_copy) = (device.upload(&x), device.upload(&[1.0_f32; 200]));
    let values: [(&str, &[u8]); 4] = [
        ("n", &199_i32.to_le_bytes()),
        ("a", &3.0_f32.to_le_bytes()),
        ("x", &x_copy.to_le_bytes()),
        ("y", &y_copy.to_le_bytes()),
    ];
    let mut launch = Launch::new(4, 64);
    launch.arguments = kernel.pack_arguments(&values, &[])?;
    device.launch(&kernel.symbol, &launch)?;
    let expected = x[..199].iter().map(|x| 3.0 * x + 1.0).chain([1.0]);
    assert_eq!(
        device.download::<f32>(y_copy, 200)?,
        Vec::from_iter(expected)
    );
    Ok(())
}

fn the_header_is_current() -> Outcome {
    let header = cargo("run", "ompir-header")?;
    let mut mint = Mint::new(repository().join("capi/include"));
    Ok(mint
        .new_goldenfile("ompir.h")?
        .write_all(header.as_bytes())?)
}

fn from_c() -> Outcome {
    cargo("build", "ompir-c")?;
    let (folder, libraries) = (tempdir()?, built_libraries());
    let [program, in_cxx] = ["saxpy", "saxpy++"].map(|name| folder.path().join(name));
    let compile = |compiler: Tool, language: &[&str]| {
        let mut command = compiler.command();
        command.args(["-Wall", "-Wextra", "-pedantic", "-Werror"]);
        command.arg("-I").arg(repository().join("capi/include"));
        command.args(language).args(["bindings/saxpy.c", "-xnone"]);
        command
    };
    let mut shared = compile(Tool::Cc, &["-std=c99"]);
    shared.arg("-L").arg(&libraries).arg("-lompir_c");
    shared.arg("-o").arg(&program).run()?;
    let mut whole = compile(CXX, &["-xc++"]);
    whole.arg(libraries.join("libompir_c.a"));
    whole.arg("-o").arg(&in_cxx).run()?;

    let manifest = fs::read_to_string(repository().join("Cargo.toml"))?;
    for arch in ARCHES {
        let mut valgrind = VALGRIND.command();
        valgrind.args(["--quiet", "--error-exitcode=1", "--leak-check=full"]);
        valgrind.arg(&program).env("LD_LIBRARY_PATH", &libraries);
        for mut command in [valgrind, Command::new(&in_cxx)] {
            let said = command.arg(arch).arg(folder.path()).run()?;
            let (remark, version) = said.trim_end().split_once('\n').ok_or("too little")?;
            assert_eq!(remark, "applied OMP110 saxpy 10");
            assert!(manifest.contains(&format!("\nversion = \"{version}\"")));
            saxpy_is_right(folder.path())?;
        }
    }
    Ok(())
}

fn from_python() -> Outcome {
    // Its path stays the same, or PyO3 would be built again.
    let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).join("python");
    let mut venv = PYTHON.command();
    venv.args(["-m", "venv", "--clear"])
        .arg(&environment)
        .run()?;
    let python = || Command::new(environment.join("bin/python"));
    python()
        .args(["-m", "pip", "install", "./python", "llvmlite==0.50.*"])
        .env("MATURIN_PEP517_ARGS", "--profile dev")
        .current_dir(repository())
        .run()?;
    let (tests, folder) = (repository().join("python/tests"), tempdir()?);
    let mut unittest = python();
    unittest.args(["-B", "-m", "unittest", "test_compile"]);
    unittest.current_dir(&tests).run()?;
    for arch in ARCHES {
        let mut saxpy = python();
        saxpy
            .arg(tests.join("saxpy.py"))
            .arg(arch)
            .arg(folder.path())
            .run()?;
        saxpy_is_right(folder.path())?;
    }
    Ok(())
}

fn main() {
    run_trials(vec![
        trial("the header is current", &[], the_header_is_current),
        trial("a panic is an error", &[], || {
            assert!(cargo("test", "ompir-bindings")?.contains("ok. 1 passed"));
            Ok(())
        }),
        trial("from C, under valgrind", &[Tool::Cc, CXX, VALGRIND], from_c),
        trial("from Python", &[PYTHON], from_python),
    ]);
}
