//! Joins what the IR says of each kernel with what the back end made of it.

use ompir_ir::kernel::{CompiledKernel, KernelParam};
use ompir_ir::{AddrSpace, Arch, Type};

use super::{
    BlockAdvice, Count, GridAdvice, Initial, Kernel, LaunchDescription, Mode, Output, Param,
    ParamKind, ParamSource, Resources, Reuse, Scratch, ScratchPointer,
};

/// No GPU takes a larger block.
const MAX_THREADS: u32 = 1024;
const PREFERRED_THREADS: u32 = 256;
const MOST_NVIDIA_REGISTERS: u32 = 255;

/// What the IR says of a kernel.
#[derive(Clone)]
pub struct Needs {
    pub mode: Mode,
    /// The fewest threads that its author has promised it.
    pub min_threads: u32,
    pub max_threads: Option<u32>,
    /// The most threads of a team, which a generic kernel's main warp is no part of.
    pub thread_limit: Option<u32>,
    pub limit_param: Option<usize>,
    pub num_teams: Option<Count>,
    pub params: Vec<ParamNeeds>,
    pub reduction_bytes: u64,
    pub is_scratch_optional: bool,
}

#[derive(Clone)]
pub struct ParamNeeds {
    pub name: String,
    pub source: ParamSource,
    /// The scalar in an OpenMP kernel's word, with its size, if that is known.
    pub held: Option<(Type, u64)>,
}

pub fn describe<'a>(
    arch: Arch,
    kernels: impl Iterator<Item = (&'a Needs, CompiledKernel)>,
    output: Option<Output>,
) -> LaunchDescription {
    let kernels = kernels.map(|(needs, kernel)| needs.describe(arch, kernel));
    LaunchDescription {
        arch,
        kernels: kernels.collect(),
        output,
    }
}

impl Needs {
    fn describe(&self, arch: Arch, kernel: CompiledKernel) -> Kernel {
        let block = self.block(arch, &kernel);
        let used = kernel.resources;
        Kernel {
            name: kernel.name,
            symbol: kernel.symbol,
            mode: self.mode,
            params: (self.params.iter().zip(&kernel.params))
                .map(|(needs, param)| needs.describe(arch, self.mode, param))
                .collect(),
            block,
            grid: match self.mode {
                _ if self.num_teams == Some(Count::Fixed(1)) => GridAdvice::OneBlock,
                Mode::Bare => GridAdvice::Unknown,
                Mode::Spmd => GridAdvice::ThreadPerIteration,
                Mode::Generic | Mode::GenericSpmd => GridAdvice::BlockPerIteration,
            },
            num_teams: self.num_teams,
            cluster: kernel.cluster,
            scratch: self.scratch(),
            resources: Resources {
                shared_bytes: used.shared_bytes,
                stack_bytes: used.stack_bytes,
                has_dynamic_stack: used.has_dynamic_stack,
                vector_registers: used.vector_registers,
                scalar_registers: used.scalar_registers,
            },
        }
    }

    fn block(&self, arch: Arch, kernel: &CompiledKernel) -> BlockAdvice {
        // PTX that bounds neither may be given every register that a thread can have.
        let registers = match (arch, kernel.max_threads) {
            (Arch::Sm(_), None) => kernel.max_registers.or(Some(MOST_NVIDIA_REGISTERS)),
            _ => kernel.max_registers,
        };
        let required = kernel
            .required_block
            .map(|shape| shape.into_iter().product());
        let asked = (self.thread_limit).map(|limit| self.mode.block_for(limit, arch.warp_size()));
        let limits = [
            kernel.max_threads,
            self.max_threads,
            asked,
            registers.map(nvidia_threads_with),
        ];
        let max_threads = limits.into_iter().flatten().fold(MAX_THREADS, u32::min);
        let preferred = asked.unwrap_or(PREFERRED_THREADS).max(self.min_threads);
        BlockAdvice {
            max_threads: required.unwrap_or(max_threads),
            preferred_threads: required.unwrap_or(max_threads.min(preferred)),
            warp_size: arch.warp_size(),
            required: kernel.required_block,
            limit_param: self.limit_param,
        }
    }

    /// A reduction across teams needs two counters, and the address of a slot for each team.
    fn scratch(&self) -> Vec<Scratch> {
        if self.reduction_bytes == 0 {
            return Vec::new();
        }
        let pointers = vec![ScratchPointer {
            offset: 8,
            target: 1,
        }];
        vec![
            Scratch {
                name: "launch_environment".into(),
                bytes: 16,
                initial: Initial::Zeros,
                pointers,
                reuse: Reuse::AfterRefill,
                is_optional: self.is_scratch_optional,
            },
            Scratch {
                name: "reduction_buffer".into(),
                bytes: self.reduction_bytes,
                initial: Initial::Any,
                pointers: Vec::new(),
                reuse: Reuse::AfterCompletion,
                is_optional: self.is_scratch_optional,
            },
        ]
    }
}

impl ParamNeeds {
    fn describe(&self, arch: Arch, mode: Mode, param: &KernelParam) -> Param {
        let kind = match self.held.map(|held| held.0).or(param.scalar) {
            None => ParamKind::Bytes,
            Some(ty) if ty.as_ptr() == Some(AddrSpace::SHARED) && matches!(arch, Arch::Gfx(_)) => {
                ParamKind::SharedBytes
            }
            Some(ty) if ty.is_ptr() => ParamKind::Pointer,
            Some(ty) if ty.is_float() => ParamKind::Float,
            Some(_) => ParamKind::Int,
        };
        Param {
            name: self.name.clone(),
            kind,
            offset: param.offset,
            size: self.held.map_or(param.size, |held| held.1),
            is_opaque_word: mode != Mode::Bare && self.held.is_none() && kind == ParamKind::Int,
            align: param.align.bytes(),
            source: self.source,
        }
    }
}

/// The largest block whose threads can each have so many `registers`. A multiprocessor has four
/// files of 16,384, and hands a thread its registers eight at a time.
fn nvidia_threads_with(registers: u32) -> u32 {
    const WARP_SIZE: u32 = 32;
    let for_a_warp = WARP_SIZE
        * registers
            .clamp(1, MOST_NVIDIA_REGISTERS)
            .next_multiple_of(8);
    4 * (16_384 / for_a_warp) * WARP_SIZE
}
