//! Loops whose chunks are fetched one by one, as `library/dynamic_loops.ll` runs them.

use cranelift_entity::EntitySet;
use hashbrown::HashMap;
use ompir_ir::{Builder, Error, ErrorKind, Func, Module, RuntimeCall, Type, Value};

use super::context::Context;
use super::entry::{call_before, for_counter, replace_call};
use crate::common::{CallGraph, Site, body_of};

/// The cells of a loop's state.
const CELLS: u64 = 11;

/// The kinds of schedule.
pub(super) const STATIC_CHUNKED: i128 = 33;
pub(super) const STATIC_BLOCKS: i128 = 34;
const RUNTIME: i128 = 37;
const AUTO: i128 = 38;

/// Whether the `__kmpc_dispatch_init` at `site` may start a loop whose threads share a counter.
pub(super) fn needs_desk(module: &Module, site: Site) -> bool {
    let kind = module.as_unsigned(site.arguments(module)[2]);
    match kind.map(|kind| kind as i128 & 0xff) {
        Some(STATIC_CHUNKED | STATIC_BLOCKS | AUTO) => false,
        Some(RUNTIME) => (module.find_function(RuntimeCall::OmpSetSchedule.name())).is_some(),
        _ => true,
    }
}

/// The functions that may lead to a loop that needs shared memory cleared before its region.
pub(super) struct SharedLoops {
    desks: EntitySet<Func>,
    doacross: EntitySet<Func>,
}

impl SharedLoops {
    pub(super) fn new(module: &Module, graph: &CallGraph) -> Self {
        let with_desks = graph.runtime_calls().iter().filter(|&&(call, site)| {
            matches!(call, RuntimeCall::DispatchInit(_)) && needs_desk(module, site)
        });
        Self {
            desks: graph.reaching(with_desks.map(|(_, site)| site.func)),
            doacross: graph.reaching_runtime(|call| call == RuntimeCall::DoacrossInit),
        }
    }

    /// Whether `region`, or any if it is unknown, has desks, and whether it has a doacross loop.
    pub(super) fn flags(&self, module: &Module, region: Option<Func>) -> [Value; 2] {
        [&self.desks, &self.doacross].map(|reaching| {
            let has = region.map_or(!reaching.is_empty(), |region| reaching.contains(region));
            module.const_bool(has).into()
        })
    }

    /// A kernel that never starts the runtime is one region, and clears that memory itself.
    pub(super) fn start_bare_kernels(&self, module: &mut Module, started: &HashMap<Func, Context>) {
        let others = (self.doacross.iter()).filter(|&func| !self.desks.contains(func));
        for func in self.desks.iter().chain(others) {
            if module[func].is_kernel() && !started.contains_key(&func) {
                let body = body_of(module, func);
                let inst = body
                    .first_inst(body.entry())
                    .expect("a block has a terminator");
                let (site, flags) = (Site { func, inst }, self.flags(module, Some(func)));
                call_before(module, site, "__ompir_loops_begin", Type::VOID, &flags);
            }
        }
    }
}

/// Worksharing loops do not nest within a function, so one slot holds the state of all of its own.
/// `calls` are all the runtime calls of that function.
pub(super) fn add_state(
    module: &mut Module,
    calls: &[(RuntimeCall, Site)],
) -> Result<Option<Value>, Error> {
    let first = |wanted: fn(RuntimeCall) -> bool| {
        calls
            .iter()
            .find(|&&(call, _)| wanted(call))
            .map(|&(_, site)| site)
    };
    let Some(init) = first(|call| matches!(call, RuntimeCall::DispatchInit(_))) else {
        return match first(|call| matches!(call, RuntimeCall::DispatchNext(_))) {
            Some(next) => Err(next.error(
                module,
                ErrorKind::Unsupported,
                "on a GPU, a loop must fetch its chunks in the function that starts it",
            )),
            None => Ok(None),
        };
    };
    Ok(Some(init.edit(module, |b| {
        let slot = b.stack_slot(b.module.array_type(Type::I64, CELLS));
        b.named("dispatch.state", slot)
    })))
}

/// Gives `state` to those of `calls` that start loops and fetch chunks.
pub(super) fn pass_state(module: &mut Module, calls: &[(RuntimeCall, Site)], state: Value) {
    for &(call, site) in calls {
        let (stem, counter) = match call {
            RuntimeCall::DispatchInit(counter) => ("__ompir_dispatch_init", counter),
            RuntimeCall::DispatchNext(counter) => ("__ompir_dispatch_next", counter),
            _ => continue,
        };
        let mut arguments = site.arguments(module);
        arguments[1] = state;
        replace_call(
            module,
            site,
            &for_counter(stem, counter.ty()),
            &arguments[1..],
        );
    }
}
