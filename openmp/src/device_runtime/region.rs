//! Parallel regions: the calls that start them, and the functions that unpack their arguments.

use hashbrown::HashMap;
use ompir_ir::{
    Align, AttributeFlag, AttributePlace, Builder, CastOp, Error, ErrorKind, Func, Linkage, Module,
    RuntimeCall, Signature, Type, Value,
};

use super::rewrite::{edit_at, error_at, replace_call};
use crate::call_graph::{CallGraph, Site, as_function};

/// An outlined region takes the addresses of two thread numbers before its own arguments.
pub(crate) const THREAD_PARAMS: usize = 2;

pub(crate) fn is_parallel(call: RuntimeCall) -> bool {
    matches!(call, RuntimeCall::Parallel51 | RuntimeCall::Parallel60)
}

/// The arguments of `__kmpc_parallel_51` or `_60` that matter.
#[derive(Clone, Copy)]
pub(crate) struct Parallel {
    pub(crate) condition: Value,
    pub(crate) threads: Value,
    pub(crate) outlined: Value,
    /// What workers call, or what their state machine knows the region by. It may be null.
    pub(crate) wrapper: Value,
    pub(crate) arguments: Value,
    pub(crate) count: Value,
}

impl Parallel {
    pub(super) const THREADS_ARGUMENT: usize = 3;
    pub(crate) const WRAPPER_ARGUMENT: usize = 6;
    pub(crate) const ARRAY_ARGUMENT: usize = 7;

    pub(crate) fn at(module: &Module, site: Site) -> Self {
        let arguments = site.body(module).call_arguments(site.inst);
        Self {
            condition: arguments[2],
            threads: arguments[Self::THREADS_ARGUMENT],
            outlined: arguments[5],
            wrapper: arguments[Self::WRAPPER_ARGUMENT],
            arguments: arguments[Self::ARRAY_ARGUMENT],
            count: arguments[8],
        }
    }

    /// Whether no clause limits the team.
    pub(crate) fn wants_all_threads(self, module: &Module) -> bool {
        module
            .as_signed(self.condition)
            .is_some_and(|condition| condition != 0)
            && module.as_signed(self.threads) == Some(-1)
    }
}

/// The type of what a state machine calls: `void (i16 level, i32 thread)`.
pub(crate) fn wrapper_type(module: &Module) -> Type {
    module.function_type(Signature::new(Type::VOID, [Type::I16, Type::I32]))
}

fn add_internal(module: &mut Module, name: &str, ty: Type) -> Func {
    let func = module.add_function(name, ty);
    module[func].symbol.linkage = Linkage::Internal;
    module.add_attribute(func, AttributePlace::Function, AttributeFlag::Convergent);
    func
}

/// Calls `outlined`, whose type is `ty`, with the `count` words at `arguments`.
fn call_outlined(b: &mut impl Builder, ty: Type, outlined: Value, arguments: Value, count: u64) {
    let thread = b.stack_slot(Type::I32);
    let bound = b.stack_slot(Type::I32);
    b.store(0_i32, thread);
    b.store(0_i32, bound);
    let params = b
        .module()
        .as_signature(ty)
        .map(|signature| signature.params.clone())
        .unwrap_or_default();
    let mut values = vec![thread, bound];
    for (index, &param) in (0..).zip(params.iter().skip(THREAD_PARAMS)) {
        values.push(if index >= count {
            b.poison(param)
        } else if param == Type::I64 {
            // Integers were stored as pointers, and are read as such so that the two casts cancel.
            let word = b.load_element(Type::PTR, arguments, index);
            b.cast(CastOp::PtrToInt, word, param)
        } else {
            let word = b.element_address(Type::PTR, arguments, index);
            b.load(param, word)
        });
    }
    match as_function(b.module(), outlined) {
        Some(func) => b.call(func, &values),
        None => b.call_indirect(ty, outlined, &values),
    };
}

/// Adds the function through which workers run `outlined`, for a front end that made none.
pub(crate) fn add_wrapper(module: &mut Module, outlined: Func, count: u64) -> Func {
    let (ty, address) = (module[outlined].ty, module.address_of(outlined).into());
    let name = format!("{}.wrapper", module.symbol_name(outlined));
    add_wrapper_around(module, &name, |b, arguments| {
        call_outlined(b, ty, address, arguments, count)
    })
}

fn add_wrapper_around(
    module: &mut Module,
    name: &str,
    run: impl FnOnce(&mut ompir_ir::FunctionBuilder<'_>, Value),
) -> Func {
    let get_shared_variables = module.runtime_function(RuntimeCall::GetSharedVariables);
    let wrapper = add_internal(module, name, wrapper_type(module));
    module.add_attribute(wrapper, AttributePlace::Param(0), AttributeFlag::ZeroExt);
    module.define(wrapper, |b| {
        let slot = b.stack_slot(Type::PTR);
        b.call(get_shared_variables, &[slot]);
        let arguments = b.load(Type::PTR, slot);
        run(b, arguments);
        b.ret_void();
    });
    wrapper
}

/// Adds a function that runs a region, given its argument array. A region that is only known at run
/// time follows its arguments there.
pub(super) fn add_unpacker(module: &mut Module, outlined: Option<Func>, count: u64) -> Func {
    let name = format!(
        "{}.unpack",
        outlined.map_or("region", |outlined| module.symbol_name(outlined))
    );
    let unpacker = add_internal(
        module,
        &name,
        module.function_type(Signature::new(Type::VOID, [Type::PTR])),
    );
    module.define(unpacker, |b| {
        let arguments = b.param(0);
        let (ty, callee) = match outlined {
            Some(outlined) => (b.module()[outlined].ty, b.address_of(outlined)),
            None => {
                let signature =
                    Signature::new(Type::VOID, vec![Type::PTR; THREAD_PARAMS + count as usize]);
                (
                    b.module().function_type(signature),
                    b.load_element(Type::PTR, arguments, count),
                )
            }
        };
        call_outlined(b, ty, callee, arguments, count);
        b.ret_void();
    });
    unpacker
}

/// The function and the number of arguments of a region, if they agree and are both known.
pub(crate) fn known_region(module: &Module, parallel: Parallel) -> Option<(Func, u64)> {
    let outlined = as_function(module, parallel.outlined)?;
    module
        .signature(outlined)
        .params
        .starts_with(&[Type::PTR; THREAD_PARAMS])
        .then_some((outlined, argument_count(module, parallel)?))
}

fn argument_count(module: &Module, parallel: Parallel) -> Option<u64> {
    const MOST_ARGUMENTS: u128 = 1 << 16;
    module
        .as_unsigned(parallel.count)
        .filter(|&count| count <= MOST_ARGUMENTS)
        .map(|count| count as u64)
}

/// Rewrites the calls that start regions. Gives the unpackers, which are expanded as the library is.
pub(super) fn rewrite(module: &mut Module, graph: &CallGraph) -> Result<Vec<Func>, Error> {
    let mut unpackers = Vec::new();
    let mut made = HashMap::new();
    for &(call, site) in graph.runtime_calls() {
        if !is_parallel(call) || !site.exists(module) {
            continue;
        }
        let mut parallel = Parallel::at(module, site);
        let (outlined, count) = match (
            known_region(module, parallel),
            argument_count(module, parallel),
        ) {
            (Some((outlined, count)), _) => (Some(outlined), count),
            (None, Some(count)) if as_function(module, parallel.outlined).is_none() => {
                parallel = append_region(module, site, parallel, count);
                (None, count)
            }
            _ => {
                let message = "a parallel region needs a constant number of arguments, and a function that starts with two pointers";
                return Err(error_at(module, site, ErrorKind::Invalid, message));
            }
        };
        let (unpacker, own_wrapper) = made.entry((outlined, count)).or_insert_with(|| {
            unpackers.push(add_unpacker(module, outlined, count));
            (unpackers[unpackers.len() - 1], None)
        });
        if module.is_zero(parallel.wrapper) {
            let name = format!(
                "{}.wrapper",
                outlined.map_or("region", |outlined| module.symbol_name(outlined))
            );
            let wrapper = own_wrapper.get_or_insert_with(|| {
                add_wrapper_around(module, &name, |b, arguments| {
                    _ = b.call(*unpacker, &[arguments])
                })
            });
            parallel.wrapper = module.address_of(*wrapper).into();
        }
        let Parallel {
            condition,
            threads,
            wrapper,
            arguments,
            count,
            ..
        } = parallel;
        let region = module.address_of(*unpacker).into();
        replace_call(
            module,
            site,
            "__ompir_parallel",
            &[condition, threads, region, wrapper, arguments, count],
        );
    }
    Ok(unpackers)
}

/// Copies the argument array, with the region's address as one more word.
fn append_region(module: &mut Module, site: Site, parallel: Parallel, count: u64) -> Parallel {
    edit_at(module, site, |b| {
        let arguments = b.stack_slot(b.module.array_type(Type::PTR, count + 1));
        b.copy_memory(arguments, parallel.arguments, count * 8, Align::covering(8));
        b.store_element(parallel.outlined, arguments, count);
        Parallel {
            arguments,
            count: b.int(Type::I64, (count + 1).into()),
            ..parallel
        }
    })
}
