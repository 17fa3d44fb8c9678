//! Prints kernel descriptors, and the metadata note that tells a runtime how to launch them.

use std::fmt::Write;

use ompir_ir::AddrSpace;
use ompir_ir::kernel::CompiledKernel;

use crate::abi::{KernelInputs, hidden};
use crate::program::Program;

/// What a kernel's code assumes as it starts.
pub(crate) struct Entry {
    pub(crate) inputs: KernelInputs,
    pub(crate) thread_dimensions: u8,
}

/// The stack that a kernel with recursion or run-time allocation gets beyond what is known.
const DYNAMIC_STACK_ALLOWANCE: u64 = 16 << 10;

/// The float mode that keeps denormals, in and out.
const KEEP_DENORMALS: u64 = 3;

fn scratch_bytes(program: &Program<'_>, kernel: &CompiledKernel) -> u64 {
    let allowance = if kernel.resources.has_dynamic_stack {
        DYNAMIC_STACK_ALLOWANCE
    } else {
        0
    };
    (kernel.resources.stack_bytes + allowance).min(program.chip.stack_limit() & !3)
}

fn argument_bytes(kernel: &CompiledKernel) -> u64 {
    hidden::start(&kernel.params) + u64::from(hidden::SIZE)
}

pub(super) fn descriptor(
    program: &Program<'_>,
    kernel: &CompiledKernel,
    entry: &Entry,
    out: &mut String,
) {
    let (chip, resources, inputs) = (program.chip, kernel.resources, entry.inputs);
    let vector_registers = u64::from(resources.vector_registers.unwrap_or(1));
    let scratch = scratch_bytes(program, kernel);
    put!(
        out,
        "\n\t.section .rodata,\"a\",@progbits\n\t.p2align 6\n\t.amdhsa_kernel {}\n",
        kernel.symbol
    );
    let mut set = |field: &str, value: u64| put!(out, "\t\t.amdhsa_{field} {value}\n");
    set("group_segment_fixed_size", resources.shared_bytes);
    set("private_segment_fixed_size", scratch);
    set("uses_dynamic_stack", resources.has_dynamic_stack.into());
    set("kernarg_size", argument_bytes(kernel));
    set("user_sgpr_count", inputs.user_registers.into());
    set("user_sgpr_kernarg_segment_ptr", 1);
    if chip.needs_scratch_setup() {
        set("user_sgpr_flat_scratch_init", 1);
        set(
            "system_sgpr_private_segment_wavefront_offset",
            (scratch > 0).into(),
        );
    } else {
        set("enable_private_segment", (scratch > 0).into());
    }
    set("system_sgpr_workgroup_id_x", 1);
    set(
        "system_sgpr_workgroup_id_y",
        inputs.block_ids[1].is_some().into(),
    );
    set(
        "system_sgpr_workgroup_id_z",
        inputs.block_ids[2].is_some().into(),
    );
    set(
        "system_vgpr_workitem_id",
        (entry.thread_dimensions - 1).into(),
    );
    set("next_free_vgpr", vector_registers);
    set(
        "next_free_sgpr",
        resources.scalar_registers.unwrap_or(0).into(),
    );
    set("float_denorm_mode_32", KEEP_DENORMALS);
    set("float_denorm_mode_16_64", KEEP_DENORMALS);
    set("ieee_mode", 1);
    if chip.is_cdna() {
        set("accum_offset", vector_registers.next_multiple_of(4));
    } else {
        set("wavefront_size32", 1);
        set("workgroup_processor_mode", 1);
        set("memory_ordered", 1);
    }
    out.push_str("\t.end_amdhsa_kernel\n");
}

pub(super) fn metadata(
    program: &Program<'_>,
    kernels: &[(CompiledKernel, Entry)],
    out: &mut String,
) {
    put!(
        out,
        "\n\t.amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.target: amdgcn-amd-amdhsa--{}\n",
        program.gfx.name()
    );
    out.push_str(if kernels.is_empty() {
        "amdhsa.kernels: []\n"
    } else {
        "amdhsa.kernels:\n"
    });
    for (kernel, _) in kernels {
        let resources = kernel.resources;
        // The tag keeps a name such as `true` or `null` a string.
        put!(
            out,
            "  - .name: !str {0}\n    .symbol: !str {0}.kd\n",
            kernel.symbol
        );
        let mut set = |field: &str, value: u64| put!(out, "    .{field}: {value}\n");
        set("kernarg_segment_size", argument_bytes(kernel));
        set(
            "kernarg_segment_align",
            kernel
                .params
                .iter()
                .map(|param| param.align.bytes())
                .fold(8, u64::max),
        );
        set("group_segment_fixed_size", resources.shared_bytes);
        set("private_segment_fixed_size", scratch_bytes(program, kernel));
        set("wavefront_size", program.chip.wave_size().into());
        set(
            "sgpr_count",
            u64::from(resources.scalar_registers.unwrap_or(0))
                + program.chip.special_scalar_registers(),
        );
        set("vgpr_count", resources.vector_registers.unwrap_or(0).into());
        set(
            "max_flat_workgroup_size",
            kernel
                .max_threads
                .unwrap_or(crate::chip::MAX_THREADS)
                .into(),
        );
        put!(
            out,
            "    .uses_dynamic_stack: {}\n    .args:\n",
            resources.has_dynamic_stack
        );

        let mut argument = |offset: u64, size: u64, kind: std::fmt::Arguments<'_>| {
            put!(
                out,
                "      - {{ .offset: {offset}, .size: {size}, .value_kind: {kind} }}\n"
            );
        };
        for param in &kernel.params {
            let kind = match param.scalar.and_then(|ty| ty.as_ptr()) {
                Some(AddrSpace::GLOBAL) => "global_buffer, .address_space: global",
                Some(AddrSpace::GENERIC) => "global_buffer, .address_space: generic",
                Some(AddrSpace::CONSTANT) => "global_buffer, .address_space: constant",
                _ => "by_value",
            };
            argument(param.offset, param.size, format_args!("{kind}"));
        }
        for (name, offset, size) in [
            ("block_count", hidden::BLOCK_COUNTS, 4),
            ("group_size", hidden::BLOCK_SIZES, 2),
        ] {
            for (axis, letter) in (0..).zip(['x', 'y', 'z']) {
                argument(
                    hidden::start(&kernel.params) + u64::from(offset) + axis * size,
                    size,
                    format_args!("hidden_{name}_{letter}"),
                );
            }
        }
    }
    out.push_str("...\n\t.end_amdgpu_metadata\n");
}
