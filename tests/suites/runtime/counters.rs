//! Loops whose counters come near the end of their type. No simulator gets through 2³² iterations, so
//! the lower bounds in clang's IR are moved up to the last few.

use std::process::Command;

use ompir::{Compiler, OptLevel};
use ompir_harness::offload::{BackEnd, Build, DeviceCode, stand_in_image_of};
use ompir_harness::{Outcome, repository, tempdir};

use super::Setting;

/// A C type, its type in the IR, and its largest value.
pub(super) type Counter = (&'static str, &'static str, u64);

pub(super) const COUNTERS: [Counter; 4] = [
    ("int", "i32", i32::MAX as u64),
    ("unsigned", "i32", u32::MAX as u64),
    ("long", "i64", i64::MAX as u64),
    ("size_t", "i64", u64::MAX),
];

/// `N` in `counters.c`.
const ITERATIONS: u64 = 300;

pub(super) fn loops_end((name, ty, most): Counter, (arch, _, back_end): Setting) -> Outcome {
    let (directory, source) = (
        tempdir()?,
        repository().join("tests/suites/runtime/counters.c"),
    );
    let cflags = [
        format!("-DT={name}"),
        format!("-DMOST={most}U"),
        "-fno-discard-value-names".to_owned(),
    ];
    let build = Build {
        cflags: &cflags,
        back_end,
        ..Build::new(&source, arch, directory.path())
    };
    let program = build.host()?;

    let mut text = std::fs::read_to_string(build.device_ir()?)?;
    for slot in ["%.omp.lb", "%.omp.comb.lb"] {
        let start = |value| format!("store {ty} {value}, ptr {slot}");
        assert!(text.contains(&start(0)), "no loop starts from {slot}");
        text = text.replace(&start(0), &start(most - ITERATIONS));
    }
    let level = if back_end == BackEnd::Ompir {
        OptLevel::O2
    } else {
        OptLevel::O0
    };
    let compiled = Compiler::new(arch.parse()?)
        .opt_level(level)
        .compile(ompir::read(&text)?)?;
    let image = stand_in_image_of(&DeviceCode::of(&compiled))?;
    std::fs::write(directory.path().join("device.image"), image)?;
    assert_eq!(
        build
            .simulation()
            .run(&mut Command::new(program))?
            .success()?,
        "ok\n"
    );
    Ok(())
}
