//! `ompir cc` as people and build systems use it.

mod errors;
mod flags;
mod folder;

use std::fs;
use std::path::Path;

use ompir_harness::offload::{Hardware, TOOLS, ompir_binary, ompir_cc};
use ompir_harness::{Outcome, Run, Tool, Trial, files_in, repository, run_trials, trial};

use self::folder::Folder;

/// What `project` prints.
const PROJECT: &str = "filled\n42 5 385 9 3000\n";

fn case(name: impl Into<String>, test: impl FnOnce(&Folder) -> Outcome + Send + 'static) -> Trial {
    let needs = [&TOOLS[..], &[Tool::Flang, Tool::Ar, Tool::Make]].concat();
    trial(name, &needs, || test(&Folder::new()?))
}

/// Objects, an archive and a shared library, in three languages and for three devices at once.
fn make_builds_a_project(folder: &Folder) -> Outcome {
    folder.copy(&repository().join("tests/suites/cc/project"))?;
    std::os::unix::fs::symlink(ompir_binary()?, folder.path("ompir-cc"))?;
    let make = |arguments: &[&str]| -> Outcome<String> {
        let compilers = ["CC", "CXX", "FC"]
            .map(|name| format!("{name}=./ompir-cc --arch cpu --arch sm_80,gfx942"));
        let cc = ompir_cc(Hardware::Simulator)?;
        let tools = cc
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        let mut make = Tool::Make.command();
        make.envs(tools)
            .current_dir(folder.path(""))
            .args(compilers);
        let output = make.args(arguments).checked_output()?;
        assert_eq!(String::from_utf8(output.stderr)?, "");
        Ok(String::from_utf8(output.stdout)?)
    };
    make(&[])?;
    for arch in ["cpu", "sm_80", "gfx942"] {
        assert_eq!(folder.run("program", arch)?, PROJECT, "on {arch}");
    }
    assert!(make(&["-n", "-W", "device_only.h"])?.contains("main.c"));

    // GNU ld reports the members that it takes in another way.
    folder.cc(
        "--arch cpu -fuse-ld=bfd main.o field.o units.o libparts.a ./libshapes.so -s -o other",
    )?;
    assert_eq!(folder.run("other", "cpu")?, PROJECT);

    // With no `--arch`, the objects say what they are for.
    folder.ar("qcsT libthin.a one/part.o two/part.o unused.o nohost.o")?;
    folder.cc("-r main.o field.o units.o -o joined.o")?;
    folder.write("inputs.ld", "INPUT(joined.o -l:libthin.a)")?;
    folder.cc("inputs.ld -L . ./libshapes.so -o third")?;
    assert_eq!(folder.run("third", "gfx942")?, PROJECT);
    Ok(())
}

fn one_command_mixes_languages(folder: &Folder) -> Outcome {
    folder.copy(&repository().join("tests/suites/cc/project"))?;
    fs::create_dir(folder.path("modules"))?;
    folder.cc("--arch gfx942 -Wall -J modules -fimplicit-none main.c units.f90 two/part.c field.f90 nohost.c shapes.cpp")?;
    assert_eq!(folder.run("a.out", "gfx942")?, PROJECT);
    assert!(folder.path("modules/units.mod").exists() && !folder.path("units.mod").exists());
    Ok(())
}

fn prints_ok(source: &Path, arch: &'static str, flags: &'static str) -> Trial {
    let name = source.file_name().unwrap_or_default().display().to_string();
    let source = source.to_owned();
    case(format!("{name}::{arch}"), move |folder| {
        fs::copy(source, folder.path(&name))?;
        folder.cc(&format!("--arch {arch} {flags} {name}"))?;
        assert_eq!(folder.run("a.out", arch)?, "ok\n");
        Ok(())
    })
}

fn main() {
    let mut trials = vec![
        case("make builds a project", make_builds_a_project),
        case("one command mixes languages", one_command_mixes_languages),
    ];
    for source in files_in(
        repository().join("tests/suites/cc/programs"),
        &["c", "cpp", "f90"],
    ) {
        let flags = match source.extension() {
            Some(extension) if extension == "f90" => "-O2",
            _ => "-O2 -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fcf-protection",
        };
        let arches = ["cpu", "sm_80", "gfx942"];
        trials.extend(arches.map(|arch| prints_ok(&source, arch, flags)));
    }
    let elsewhere = [
        "workloads/generic_teams.c",
        "workloads/lambda.cpp",
        "suites/runtime/programs/worksharing.f90",
    ];
    trials.extend(
        elsewhere.map(|path| prints_ok(&repository().join("tests").join(path), "cpu", "-g")),
    );
    trials.extend(flags::trials());
    trials.extend(errors::trials());
    run_trials(trials)
}
