//! From text to a loaded code object.

use std::fmt::Write;

use ompir_harness::{Llvm, Outcome, Run, Tool, tempdir};
use ompir_simulator::{Device, Fault};

pub(crate) fn compile(chip: &str, source: &str) -> Outcome<String> {
    compile_with(chip, source, &[])
}

pub(crate) fn compile_with(chip: &str, source: &str, options: &[&str]) -> Outcome<String> {
    let target = ["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={chip}")];
    Tool::Llc(Llvm::V22)
        .command()
        .args(target)
        .args(options)
        .input(source)
        .run()
}

/// The outer error is a tool's, and the inner one the simulator's.
pub(crate) fn load(chip: &str, assembly: &str) -> Outcome<Result<Device, Fault>> {
    let folder = tempdir()?;
    let [object, linked] = ["code.o", "code.so"].map(|name| folder.path().join(name));
    let target = [
        "-triple=amdgcn-amd-amdhsa",
        &format!("-mcpu={chip}"),
        "-filetype=obj",
        "-o",
    ];
    Tool::LlvmMc(Llvm::V22)
        .command()
        .args(target)
        .arg(&object)
        .input(assembly)
        .run()?;
    Tool::Lld(Llvm::V22)
        .command()
        .arg("-shared")
        .arg(&object)
        .arg("-o")
        .arg(&linked)
        .run()?;
    let image = std::fs::read(linked)?;
    Ok(Device::load(|memory| {
        ompir_sim_amdgcn::load(&image, memory)
    }))
}

/// A module of kernels `k0`, `k1` and so on that take one pointer, whose address is in `s[0:1]`.
///
/// In a body, `;` separates statements, and those that start with `.amdhsa_` go in the descriptor,
/// in place of the defaults. Labels are numbers, as in `1:` and `1b`.
pub(crate) fn kernels(chip: &str, bodies: &[String]) -> String {
    let mut defaults = vec![
        ".amdhsa_user_sgpr_kernarg_segment_ptr 1",
        ".amdhsa_kernarg_size 8",
        ".amdhsa_group_segment_fixed_size 1024",
        ".amdhsa_next_free_vgpr 16",
        ".amdhsa_next_free_sgpr 16",
        ".amdhsa_float_denorm_mode_32 3",
    ];
    defaults.extend(match chip {
        "gfx1100" => &[".amdhsa_wavefront_size32 1", ".amdhsa_user_sgpr_count 15"][..],
        "gfx1150" | "gfx1201" => &[".amdhsa_wavefront_size32 1"],
        _ => &[".amdhsa_accum_offset 16"],
    });
    let (mut text, mut metadata) = (
        String::from(".amdhsa_code_object_version 5\n"),
        String::new(),
    );
    for (index, body) in bodies.iter().enumerate() {
        let (mut settings, code): (Vec<_>, Vec<_>) = body
            .split(';')
            .map(str::trim)
            .partition(|line| line.starts_with(".amdhsa_"));
        let is_set = |default: &str| body.contains(default.split(' ').next().unwrap_or_default());
        settings.extend(defaults.iter().filter(|default| !is_set(default)));
        let (code, settings) = (code.join("\n"), settings.join("\n"));
        let _ = writeln!(
            text,
            ".text\n.globl k{index}\n.protected k{index}\n.p2align 8\n.type k{index},@function\nk{index}:\n{code}\ns_endpgm\n\
             .rodata\n.p2align 6\n.amdhsa_kernel k{index}\n{settings}\n.end_amdhsa_kernel"
        );
        let _ = writeln!(
            metadata,
            "  - {{ .name: k{index}, .symbol: k{index}.kd, .args: [{{ .offset: 0, .size: 8, .value_kind: by_value }}], \
             .kernarg_segment_size: 8, .kernarg_segment_align: 8, .group_segment_fixed_size: 0, \
             .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 0, .vgpr_count: 0, \
             .max_flat_workgroup_size: 1024 }}"
        );
    }
    text + &format!(
        ".amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels:\n{metadata}...\n.end_amdgpu_metadata\n"
    )
}
