//! Checks programs on a real GPU, on a machine that has no llc, by digests of what the host gave.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use ompir::{Arch, Compiler, OptLevel};

use crate::random::batch::launch;
use crate::random::program::Program;
use crate::random::write::{self, Machine, Operations};
use crate::random::{inputs, native};
use crate::{Outcome, gpu};

fn generate(seeds: Range<u64>) -> Vec<Program> {
    seeds
        .map(|seed| Program::generate(seed, Program::USUAL_SIZE))
        .collect()
}

/// The hasher may change with Rust's release, but one executable writes and reads the digests.
fn digest(output: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    output.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// A line for each of the `seeds`, from its output on the host with warps of 32 lanes.
pub(crate) fn digests(seeds: Range<u64>) -> Outcome<String> {
    let outputs = native::run(&Vec::from_iter(&generate(seeds)))?;
    Ok(outputs
        .iter()
        .map(|[output, _]| digest(output) + "\n")
        .collect())
}

/// Checks that the programs of these `seeds` have these `digests` on the first NVIDIA GPU.
pub fn check_on_gpu(seeds: Range<u64>, digests: &str, arch: Arch, level: OptLevel) -> Outcome {
    let programs = generate(seeds);
    assert_eq!(programs.len(), digests.lines().count());
    let (source, layouts) = write::module(
        &Vec::from_iter(&programs),
        Machine::Nvptx,
        Operations::Portable,
    );
    let compiled = Compiler::new(arch)
        .opt_level(level)
        .compile(ompir::read(&source)?)?;
    let mut device = gpu::load(&compiled)?;
    let input = device.upload(&inputs::BYTES);
    let mut wrong = Vec::new();
    for (index, wanted) in digests.lines().enumerate() {
        let seed = programs[index].seed;
        let output = launch(&mut device, index, &programs[index], input, &layouts[index])
            .map_err(|fault| format!("seed {seed}: {fault}"))?;
        wrong.extend((digest(&output) != wanted).then_some(seed));
    }
    if wrong.is_empty() {
        return Ok(());
    }
    Err(format!("at {level:?}, these seeds give other values than on the host: {wrong:?}").into())
}
