//! Turning the front ends' runtime calls into calls of the library's own entry points.

use hashbrown::HashMap;
use ompir_ir::{
    AddrSpace, Attribute, AttributeFlag, AttributeList, AttributePlace, Body, Builder, Editor,
    Error, ErrorKind, Func, Global, Inst, Intrinsic, Linkage, Module, Op, RuntimeCall, Signature,
    Target, Type, Value,
};
use smallvec::SmallVec;

use super::context::Context;
use super::kernel::{Kernel, KernelMode};
use super::{critical, foreign_guards, region, tasks};
use crate::call_graph::{CallGraph, Site};
use crate::pointer::base_of;

pub(super) fn error_at(
    module: &Module,
    site: Site,
    kind: ErrorKind,
    message: impl Into<String>,
) -> Error {
    site.body(module)
        .error_at(module, site.inst, kind, message)
        .in_function(module.symbol_name(site.func))
}

/// Lends `edit` an editor that stands before the instruction at `site`.
pub(crate) fn edit_at<R>(
    module: &mut Module,
    site: Site,
    edit: impl FnOnce(&mut Editor<'_>) -> R,
) -> R {
    module
        .edit_body(site.func, |body, module| {
            edit(&mut Editor::before(module, body, site.inst))
        })
        .expect("a site is in a body")
}

/// Puts a call of the library's entry point `name` before the instruction at `site`.
pub(super) fn call_before(
    module: &mut Module,
    site: Site,
    name: &str,
    result: Type,
    arguments: &[Value],
) -> Value {
    let params = arguments
        .iter()
        .map(|&argument| site.body(module).value_type(module, argument));
    let signature = Signature::new(result, params);
    let callee = module.declare_function(name, signature);
    edit_at(module, site, |b| b.call(callee, arguments))
}

/// Replaces the call at `site` with one of the library's entry point `name`.
pub(super) fn replace_call(module: &mut Module, site: Site, name: &str, arguments: &[Value]) {
    let result = call_before(
        module,
        site,
        name,
        site.body(module).ty(site.inst),
        arguments,
    );
    replace(module, site, result);
}

pub(super) fn replace(module: &mut Module, site: Site, value: impl Into<Value>) {
    module.edit_body(site.func, |body, _| body.replace_inst(site.inst, value));
}

pub(super) fn remove(module: &mut Module, site: Site) {
    module.edit_body(site.func, |body, _| body.remove_inst(site.inst));
}

/// The name of the version of a template entry point for a counter of type `counter`.
pub(super) fn for_counter(stem: &str, counter: Type) -> String {
    format!("{stem}.{counter:?}")
}

/// Whether the call at `site` passes and expects what the table says of `call`.
pub(crate) fn matches_signature(module: &Module, call: RuntimeCall, site: Site) -> bool {
    let (body, wanted) = (site.body(module), call.signature());
    let given = body
        .call_arguments(site.inst)
        .iter()
        .map(|&argument| body.value_type(module, argument));
    let fixed = if wanted.is_variadic {
        wanted.params.len()
    } else {
        usize::MAX
    };
    // Before LLVM 18 there was no launch environment.
    let is_older_init = call == RuntimeCall::TargetInit && given.clone().eq([Type::PTR]);
    let is_plain_call = matches!(body.op(site.inst), Op::Call(..));
    is_plain_call
        && body.ty(site.inst) == wanted.result
        && (is_older_init || given.take(fixed).eq(wanted.params))
}

pub(super) fn check_signatures(module: &Module, graph: &CallGraph) -> Result<(), Error> {
    match graph
        .runtime_calls()
        .iter()
        .find(|&&(call, site)| !matches_signature(module, call, site))
    {
        Some(&(call, site)) => {
            let wanted = module.display_type(module.function_type(call.signature()));
            Err(error_at(
                module,
                site,
                ErrorKind::Invalid,
                format!("@{} must be called as {wanted}", call.name()),
            ))
        }
        None => Ok(()),
    }
}

/// Rewrites the start and end of each kernel, and gives the context of its body.
pub(super) fn kernels(
    module: &mut Module,
    graph: &CallGraph,
    kernels: &[Kernel],
) -> HashMap<Func, Context> {
    use RuntimeCall::*;
    let forking =
        graph.reaching_runtime(|call| region::is_parallel(call) || call == KernelParallel);
    let adjusting = graph.reaching_runtime(|call| call == OmpSetNumThreads);
    let reducing = graph.reaching_runtime(|call| matches!(call, TeamsReduce));
    let allocations = graph
        .runtime_calls()
        .iter()
        .filter(|&&(call, site)| matches!(call, AllocShared | OmpTaskAlloc) && site.exists(module));
    let allocating = graph.reaching(allocations.map(|(_, site)| site.func));

    let mut contexts = HashMap::new();
    let mut dismisses_workers = HashMap::new();
    for kernel in kernels {
        let [forks, adjusts, reduces, allocates] =
            [&forking, &adjusting, &reducing, &allocating].map(|set| set.contains(kernel.func));
        let context = Context::sequential(kernel.mode);
        contexts.insert(
            kernel.func,
            if adjusts {
                context.adjustable()
            } else {
                context
            },
        );
        dismisses_workers.insert(
            kernel.init.func,
            kernel.mode == KernelMode::Generic && forks,
        );
        if kernel.mode == KernelMode::Generic || adjusts || reduces || allocates {
            let launch = kernel
                .init
                .arguments(module)
                .get(1)
                .copied()
                .unwrap_or_else(|| module.const_zero(Type::PTR).into());
            let flags = [
                kernel.uses_generic_state_machine && forks,
                allocates,
                reduces,
            ]
            .map(|flag| module.const_bool(flag).into());
            replace_call(
                module,
                kernel.init,
                "__ompir_kernel_begin",
                &[launch, flags[0], flags[1], flags[2]],
            );
        } else {
            replace(module, kernel.init, module.const_int(Type::I32, -1));
        }
    }
    for &(call, site) in graph.runtime_calls() {
        if call == TargetDeinit && dismisses_workers.get(&site.func) == Some(&false) {
            remove(module, site);
        }
    }
    contexts
}

/// Rewrites the calls that are trivial, or need memory in their caller's frame or a loop around them.
pub(super) fn calls(module: &mut Module, graph: &CallGraph, target: Target) -> Result<(), Error> {
    for calls in graph
        .runtime_calls()
        .chunk_by(|first, second| first.1.func == second.1.func)
    {
        foreign_guards::fence(module, calls);
        dispatch_loops(module, calls)?;
        if target == Target::Amdgcn {
            critical::take_turns(module, calls)?;
        }
    }
    graph
        .runtime_calls()
        .iter()
        .for_each(|&(call, site)| answer_directly(module, call, site));
    tasks::rewrite(module, graph)?;
    if let Some(printf) = module
        .find_function("printf")
        .filter(|&printf| target == Target::Nvptx && module.is_declaration(printf))
    {
        graph
            .calls(printf)
            .iter()
            .for_each(|&site| pack_printf(module, site));
    }
    Ok(())
}

/// Answers the calls that are at most one instruction on a GPU, and so need no library.
fn answer_directly(module: &mut Module, call: RuntimeCall, site: Site) {
    use RuntimeCall::*;
    let intrinsic = match call {
        GetHardwareThreadIdInBlock => Intrinsic::ThreadIdX,
        GetHardwareNumThreadsInBlock => Intrinsic::BlockDimX,
        GetHardwareNumBlocks => Intrinsic::GridDimX,
        GetWarpSize => Intrinsic::WarpSize,
        // Front ends only hand this number back to the runtime, which has no use for it.
        GlobalThreadNum => return replace(module, site, module.const_zero(Type::I32)),
        // No other module shares the lock now, and llc makes only local names legal for PTX.
        EndCritical => {
            let lock = module.as_symbol(base_of(
                module,
                site.body(module),
                site.arguments(module)[2],
            ));
            let lock = lock.filter(|&lock| module.symbol(lock).linkage == Linkage::Common);
            return lock
                .into_iter()
                .for_each(|lock| ompir_opt::link::internalise(module, lock));
        }
        ForStaticFini | DistributeStaticFini | DispatchFini(_) | DispatchDeinit => {
            return remove(module, site);
        }
        // An ordered loop runs on one thread, and every task at once.
        EndSingle | EndMaster | EndMasked | Ordered | EndOrdered | Taskgroup | EndTaskgroup => {
            return remove(module, site);
        }
        _ => return,
    };
    let value = edit_at(module, site, |b| b.intrinsic(intrinsic, &[]));
    replace(module, site, value);
}

/// Worksharing loops do not nest within a function, so one slot holds the state of all of its own.
fn dispatch_loops(module: &mut Module, calls: &[(RuntimeCall, Site)]) -> Result<(), Error> {
    let first = |wanted: fn(RuntimeCall) -> bool| {
        calls
            .iter()
            .find(|&&(call, _)| wanted(call))
            .map(|&(_, site)| site)
    };
    let Some(init) = first(|call| matches!(call, RuntimeCall::DispatchInit(_))) else {
        return match first(|call| matches!(call, RuntimeCall::DispatchNext(_))) {
            Some(next) => Err(error_at(
                module,
                next,
                ErrorKind::Unsupported,
                "on a GPU, a loop must fetch its chunks in the function that starts it",
            )),
            None => Ok(()),
        };
    };
    let state = edit_at(module, init, |b| {
        let slot = b.stack_slot(b.module.array_type(Type::I64, 5));
        b.named("dispatch.state", slot)
    });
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
    Ok(())
}

/// NVIDIA's `vprintf` takes the arguments as a struct.
fn pack_printf(module: &mut Module, site: Site) {
    let arguments = site.arguments(module);
    let body = site.body(module);
    let types: SmallVec<[Type; 8]> = arguments
        .iter()
        .map(|&argument| body.value_type(module, argument))
        .collect();
    if types.first() != Some(&Type::PTR)
        || body.ty(site.inst) != Type::I32
        || !matches!(body.op(site.inst), Op::Call(..))
    {
        return;
    }
    let packed = edit_at(module, site, |b| {
        if types.len() == 1 {
            return b.zero(Type::PTR);
        }
        let record = b.module.struct_type(types[1..].iter().copied());
        let packed = b.stack_slot(record);
        for (index, &argument) in (0..).zip(&arguments[1..]) {
            let field = b.field_address(record, packed, index);
            b.store(argument, field);
        }
        packed
    });
    replace_call(module, site, "vprintf", &[arguments[0], packed]);
}

pub(crate) fn add_shared_variable(module: &mut Module, name: &str, ty: Type) -> Global {
    let global = module.add_global(name, ty);
    module[global].initializer = Some(module.const_undef(ty));
    (module[global].symbol.linkage, module[global].symbol.space) =
        (Linkage::Internal, AddrSpace::SHARED);
    global
}

/// `list`, for a function or call that now may use shared memory and wait for other threads. Those
/// may write what its parameters point to.
pub(crate) fn synchronising(module: &Module, list: AttributeList) -> AttributeList {
    use AttributeFlag::{Convergent, NoAlias, NoSync, ReadNone, ReadOnly, Speculatable, WriteOnly};
    let kept = module.retain_attributes(list, |place, attribute| match attribute {
        Attribute::Memory(_) | Attribute::Flag(NoSync | Speculatable) => false,
        Attribute::Flag(ReadNone | ReadOnly | WriteOnly) => place != AttributePlace::Function,
        Attribute::Flag(NoAlias) => place == AttributePlace::Result,
        _ => true,
    });
    module.with_attribute(kept, AttributePlace::Function, Convergent)
}

/// Applies [`synchronising`] to a call.
pub(crate) fn mark_synchronising(module: &Module, body: &mut Body, call: Inst) {
    let mut op = body.op(call);
    if let Op::Call(_, site) | Op::Invoke(_, site) = &mut op {
        site.attributes = synchronising(module, site.attributes);
    }
    body.set_op(call, op);
}
