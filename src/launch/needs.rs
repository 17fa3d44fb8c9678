//! Notes what the IR says of each kernel.

use std::collections::HashMap;

use ompir_ir::kernel::CompiledKernel;
use ompir_ir::syntax::AMD_BLOCK_SIZES;
use ompir_ir::{Arch, Body, Func, Module};
use ompir_launch::describe::{Needs, ParamNeeds, describe};

use super::{LaunchDescription, Mode, Output, ParamSource};

/// What must be noted of each kernel, by its name, before any pass has hidden it.
pub(crate) struct RuntimeNeeds {
    kernels: HashMap<String, Needs>,
    output: Option<Output>,
}

impl RuntimeNeeds {
    pub(crate) fn of(module: &Module) -> Self {
        let from_caller = |name| ParamNeeds {
            name,
            source: ParamSource::Caller,
            held: None,
        };
        let kernels = module
            .bodies()
            .filter(|&(func, _)| module[func].is_kernel())
            .map(|(func, body)| {
                let needs = Needs {
                    mode: Mode::Bare,
                    min_threads: min_threads(module, func).unwrap_or(1),
                    max_threads: None,
                    thread_limit: None,
                    limit_param: None,
                    num_teams: None,
                    params: param_names(module, body)
                        .into_iter()
                        .map(from_caller)
                        .collect(),
                    reduction_bytes: 0,
                    is_scratch_optional: false,
                };
                (module.symbol_name(func).to_owned(), needs)
            });
        let needs = Self {
            kernels: kernels.collect(),
            output: None,
        };
        #[cfg(feature = "openmp")]
        let needs = needs.with_openmp(module);
        needs
    }

    pub(crate) fn describe(&self, arch: Arch, kernels: Vec<CompiledKernel>) -> LaunchDescription {
        let with_needs = |kernel: CompiledKernel| Some((self.kernels.get(&kernel.name)?, kernel));
        let kernels = kernels.into_iter().filter_map(with_needs);
        describe(arch, kernels, self.output.clone())
    }

    /// Notes whether the optimised code still prints, and marks the module if so.
    #[cfg(feature = "openmp")]
    pub(crate) fn with_output(self, module: &mut Module) -> Self {
        use ompir_openmp::output::{VARIABLE, mark_if_used};
        let output = mark_if_used(module).then(|| Output::new(VARIABLE));
        Self { output, ..self }
    }

    /// Notes how each kernel runs, once the optimiser has chosen and before the runtime is linked.
    #[cfg(feature = "openmp")]
    pub(crate) fn with_modes(mut self, module: &Module) -> Self {
        use ompir_openmp::KernelMode;
        for environment in ompir_openmp::kernel_environments(module) {
            if let Some(needs) = self.kernels.get_mut(module.symbol_name(environment.kernel)) {
                needs.mode = match environment.mode {
                    KernelMode::Spmd => Mode::Spmd,
                    KernelMode::Converted => Mode::GenericSpmd,
                    _ => Mode::Generic,
                };
                needs.max_threads = environment.max_threads;
            }
        }
        self
    }

    #[cfg(feature = "openmp")]
    fn with_openmp(mut self, module: &Module) -> Self {
        use ompir_openmp::signature::{League, Role, held_type, thread_limit};

        use super::Count;
        for environment in ompir_openmp::kernel_environments(module) {
            let kernel = environment.kernel;
            let Some(needs) = self.kernels.get_mut(module.symbol_name(kernel)) else {
                continue;
            };
            let count = needs.params.len();
            let find = |role: Role| (0..count).find(|&param| role.is_of(module, kernel, param));
            (needs.max_threads, needs.limit_param) =
                (environment.max_threads, find(Role::ThreadLimit));
            needs.thread_limit = thread_limit(module, kernel);
            needs.num_teams = match League::of(module, kernel) {
                None | Some(League::Any) => None,
                Some(League::Exactly(teams)) => Some(Count::Fixed(teams)),
                Some(League::Computed) => {
                    Some(find(Role::NumTeams).map_or(Count::Unknown, Count::Param))
                }
            };
            needs.reduction_bytes = environment.reduction_bytes;
            needs.is_scratch_optional = find(Role::OptionalEnvironment).is_some();
            for (index, param) in needs.params.iter_mut().enumerate() {
                let is_environment = environment.launch_environment_param == Some(index);
                if is_environment && environment.reduction_bytes > 0 {
                    param.source = ParamSource::Scratch(0);
                } else if is_environment || Role::Filler.is_of(module, kernel, index) {
                    param.source = ParamSource::Unused;
                }
                param.held = held_type(module, kernel, index).map(|ty| (ty, module.size_of(ty)));
            }
        }
        self
    }
}

fn min_threads(module: &Module, kernel: Func) -> Option<u32> {
    let sizes = module.string_attribute(module[kernel].attributes, AMD_BLOCK_SIZES)?;
    sizes.split_once(',')?.0.trim().parse().ok()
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
