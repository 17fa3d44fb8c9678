//! Joins what the IR says of each kernel with what the back end made of it.

use std::collections::HashMap;

use ompir_ir::kernel::{CompiledKernel, KernelParam};
use ompir_ir::{Arch, Body, Module};

use super::{
    BlockAdvice, GridAdvice, Initial, Kernel, LaunchDescription, Mode, Param, ParamKind,
    ParamSource, Resources, Reuse, Scratch, ScratchPointer,
};

/// No GPU takes a larger block.
const MAX_THREADS: u32 = 1024;
const PREFERRED_THREADS: u32 = 256;

/// What must be noted of each kernel, by its name, before the runtime is linked in.
pub(crate) struct RuntimeNeeds(HashMap<String, Needs>);

#[derive(Clone)]
struct Needs {
    mode: Mode,
    max_threads: Option<u32>,
    has_one_team: bool,
    param_names: Vec<String>,
    /// The parameter that the runtime takes for itself.
    launch_environment: Option<usize>,
    reduction_bytes: u64,
}

impl RuntimeNeeds {
    pub(crate) fn of(module: &Module) -> Self {
        let kernels = module
            .bodies()
            .filter(|&(func, _)| module[func].is_kernel())
            .map(|(func, body)| {
                let param_names = param_names(module, body);
                let needs = Needs {
                    mode: Mode::Bare,
                    max_threads: None,
                    has_one_team: false,
                    param_names,
                    launch_environment: None,
                    reduction_bytes: 0,
                };
                (module.symbol_name(func).to_owned(), needs)
            });
        let needs = Self(kernels.collect());
        #[cfg(feature = "openmp")]
        let needs = needs.with_openmp(module);
        needs
    }

    #[cfg(feature = "openmp")]
    fn with_openmp(mut self, module: &Module) -> Self {
        use ompir_openmp::KernelMode;
        for environment in ompir_openmp::kernel_environments(module) {
            let Some(needs) = self.0.get_mut(module.symbol_name(environment.kernel)) else {
                continue;
            };
            needs.mode = match environment.mode {
                KernelMode::Spmd => Mode::Spmd,
                KernelMode::Converted => Mode::GenericSpmd,
                _ => Mode::Generic,
            };
            needs.max_threads = environment.max_threads;
            needs.has_one_team = ompir_openmp::has_one_team(module, environment.kernel);
            needs.launch_environment = environment.launch_environment_param;
            needs.reduction_bytes = environment.reduction_bytes;
        }
        self
    }
}

fn param_names(module: &Module, body: &Body) -> Vec<String> {
    let names = body.params().map(|param| body.details(param).name);
    let mut counts = HashMap::new();
    names
        .clone()
        .for_each(|name| *counts.entry(name).or_insert(0) += 1);
    let name_or_number = |(index, name): (usize, Option<_>)| {
        let text = name
            .filter(|_| counts[&name] == 1)
            .map(|name| module.text(name));
        text.filter(|text| text.parse::<usize>().is_err())
            .map_or_else(|| index.to_string(), str::to_owned)
    };
    names.enumerate().map(name_or_number).collect()
}

pub(crate) fn describe(
    arch: Arch,
    kernels: Vec<CompiledKernel>,
    needs: &RuntimeNeeds,
) -> LaunchDescription {
    let kernels = kernels
        .into_iter()
        .filter_map(|kernel| Some(needs.0.get(&kernel.name)?.describe(arch, kernel)));
    LaunchDescription {
        arch,
        kernels: kernels.collect(),
    }
}

impl Needs {
    fn describe(&self, arch: Arch, kernel: CompiledKernel) -> Kernel {
        let max_threads = [kernel.max_threads, self.max_threads]
            .into_iter()
            .flatten()
            .fold(MAX_THREADS, u32::min);
        let used = kernel.resources;
        Kernel {
            name: kernel.name,
            symbol: kernel.symbol,
            mode: self.mode,
            params: kernel
                .params
                .iter()
                .enumerate()
                .map(|(index, param)| self.param(index, param))
                .collect(),
            block: BlockAdvice {
                max_threads,
                preferred_threads: max_threads.min(PREFERRED_THREADS),
                warp_size: arch.warp_size(),
            },
            grid: match self.mode {
                _ if self.has_one_team => GridAdvice::OneBlock,
                Mode::Bare => GridAdvice::Unknown,
                Mode::Spmd => GridAdvice::ThreadPerIteration,
                Mode::Generic | Mode::GenericSpmd => GridAdvice::BlockPerIteration,
            },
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

    fn param(&self, index: usize, param: &KernelParam) -> Param {
        let kind = match param.scalar {
            None => ParamKind::Bytes,
            Some(ty) if ty.is_ptr() => ParamKind::Pointer,
            Some(ty) if ty.is_float() => ParamKind::Float,
            Some(_) => ParamKind::Int,
        };
        let source = match self.launch_environment {
            Some(found) if found == index && self.reduction_bytes > 0 => ParamSource::Scratch(0),
            Some(found) if found == index => ParamSource::Unused,
            _ => ParamSource::Caller,
        };
        let name = self
            .param_names
            .get(index)
            .cloned()
            .unwrap_or_else(|| index.to_string());
        Param {
            name,
            kind,
            offset: param.offset,
            size: param.size,
            align: param.align.bytes(),
            source,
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
            },
            Scratch {
                name: "reduction_buffer".into(),
                bytes: self.reduction_bytes,
                initial: Initial::Any,
                pointers: Vec::new(),
                reuse: Reuse::AfterCompletion,
            },
        ]
    }
}
