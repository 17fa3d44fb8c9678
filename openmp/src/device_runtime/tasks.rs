//! Tasks run at once, so a task's record need only last until the call that submits it returns.

use ompir_ir::{
    Builder, Error, ErrorKind, Func, Inst, Module, Op, RuntimeCall, Signature, Type, Value,
};

use super::entry::call_before;
use crate::abi::region::add_internal;
use crate::abi::shared_memory::needs_wide_settings;
use crate::abi::task;
use crate::common::{CallGraph, Site, as_function};
use crate::repair::untied_tasks::TIED;

const GET_WIDE: &str = "__ompir_wide_settings";
const SET_WIDE: &str = "__ompir_set_wide_settings";

/// Rewrites the tasks whose entry point is `wanted`.
pub(super) fn rewrite(
    module: &mut Module,
    graph: &CallGraph,
    wanted: impl Fn(Option<Func>) -> bool,
) -> Result<(), Error> {
    let is_direct = |site: Site| {
        let record = site.arguments(module)[2].as_inst();
        record.and_then(|record| module.runtime_callee(site.body(module), record))
            == Some(RuntimeCall::OmpTaskAlloc)
    };
    let is_all_traced = (graph.runtime_calls().iter())
        .all(|&(call, site)| call != RuntimeCall::OmpTask || is_direct(site));
    for &(call, site) in graph.runtime_calls() {
        if call == RuntimeCall::OmpTaskAlloc
            && wanted(as_function(module, site.arguments(module)[5]))
        {
            rewrite_task(module, site, is_all_traced)?;
        }
    }
    Ok(())
}

/// Around the tasks that the builder runs itself, keeps the settings that its calls have no room for.
pub(super) fn keep_wide_settings(module: &mut Module, graph: &CallGraph) -> Result<(), Error> {
    if graph.callers_of(needs_wide_settings).next().is_none() {
        return Ok(());
    }
    let calls = graph.runtime_calls().iter();
    for &(_, end) in calls.filter(|(call, _)| *call == RuntimeCall::TaskLeave) {
        let is_start = |&inst: &Inst| {
            module.runtime_callee(end.body(module), inst) == Some(RuntimeCall::TaskEnter)
        };
        let Some(inst) = end.arguments(module)[0].as_inst().filter(is_start) else {
            let message = "in a module that sets a schedule or an allocator, this must be given the result of @ompx_task_enter";
            return Err(end.error(module, ErrorKind::Unsupported, message));
        };
        let wide = call_before(module, Site { inst, ..end }, GET_WIDE, Type::I64, &[]);
        call_before(module, end, SET_WIDE, Type::VOID, &[wide]);
    }
    Ok(())
}

/// Starts a task before `site`, and gives the settings of its maker.
fn enter(module: &mut Module, site: Site, flags: Value) -> [Value; 2] {
    let enter = RuntimeCall::TaskEnter.name();
    [
        call_before(module, site, enter, Type::I32, &[flags]),
        call_before(module, site, GET_WIDE, Type::I64, &[]),
    ]
}

fn leave(module: &mut Module, site: Site, [narrow, wide]: [Value; 2]) {
    call_before(module, site, SET_WIDE, Type::VOID, &[wide]);
    call_before(
        module,
        site,
        RuntimeCall::TaskLeave.name(),
        Type::VOID,
        &[narrow],
    );
}

/// The runtime calls that are given the record that `allocation` makes, as far as `wanted` accepts them.
fn uses_of(
    module: &Module,
    allocation: Site,
    wanted: fn(RuntimeCall) -> bool,
) -> Vec<(RuntimeCall, Site)> {
    let body = allocation.body(module);
    (body.users(allocation.inst))
        .filter_map(|inst| {
            Some((
                module.runtime_callee(body, inst)?,
                Site { inst, ..allocation },
            ))
        })
        .filter(|&(call, _)| wanted(call))
        .collect()
}

/// Whether each call that submits the task is sure to be given this very record.
fn is_traced(module: &Module, allocation: Site) -> bool {
    let body = allocation.body(module);
    !uses_of(module, allocation, finishes_task).is_empty()
        && !body
            .users(allocation.inst)
            .any(|user| matches!(body.op(user), Op::Phi | Op::Select))
}

fn is_taskloop(call: RuntimeCall) -> bool {
    matches!(call, RuntimeCall::Taskloop | RuntimeCall::Taskloop5)
}

/// A task's record, and what the call that allocated it said.
#[derive(Clone, Copy)]
struct Task {
    record: Value,
    bytes: Value,
    entry: Value,
    flags: Value,
    /// Where the settings of its maker are kept, if the front end runs it itself.
    outer_settings: Option<[Value; 2]>,
}

fn rewrite_task(module: &mut Module, allocation: Site, is_all_traced: bool) -> Result<(), Error> {
    let [_, _, flags, task_size, shared_size, entry] = allocation.arguments(module)[..] else {
        unreachable!("the signature was checked")
    };
    let words = |size| {
        module
            .as_unsigned(size)
            .and_then(|size| u64::try_from(size.div_ceil(8)).ok())
    };
    let (Some(task_words), Some(shared_words)) = (words(task_size), words(shared_size)) else {
        return Err(allocation.error(
            module,
            ErrorKind::Unsupported,
            "on a GPU, a task's record must have a constant size",
        ));
    };
    let entry = adapt_entry(module, entry);
    let submissions = uses_of(module, allocation, finishes_task);
    let beginnings = uses_of(module, allocation, |call| {
        call == RuntimeCall::OmpTaskBeginIf0
    });
    let is_traced = is_traced(module, allocation);
    let has_copies = submissions.iter().any(|&(call, _)| is_taskloop(call));
    // In units of 16 bytes, to which the record is aligned.
    let own_units = (task_words + shared_words).div_ceil(2);
    let all_units = own_units << u32::from(has_copies);
    let is_tied = module
        .as_unsigned(flags)
        .is_some_and(|flags| flags & TIED != 0);

    let size = module
        .const_int(Type::I64, i128::from(all_units) * 16)
        .into();
    let is_shared = task::is_shared(module, allocation);
    if is_shared && !is_traced {
        let message =
            "on a GPU, a task whose variables other threads use must be submitted where it is made";
        return Err(allocation.error(module, ErrorKind::Unsupported, message));
    }
    let task = if is_shared {
        call_before(
            module,
            allocation,
            RuntimeCall::AllocShared.name(),
            Type::PTR,
            &[size],
        )
    } else {
        allocation.edit(module, |b| {
            let slot = b.stack_slot(
                b.module
                    .array_type(b.module.vector_type(Type::I64, 2), all_units),
            );
            b.named("task", slot)
        })
    };
    // Flang counts on their following at once, as they do in libomp.
    let shared = allocation.edit(module, |b| {
        b.element_address(Type::I8, task, task_words.saturating_mul(8))
    });
    let stored_entry = if is_all_traced || is_traced && is_tied {
        module.const_zero(Type::PTR).into()
    } else {
        entry
    };
    call_before(
        module,
        allocation,
        "__ompir_task_prepare",
        Type::VOID,
        &[task, shared, stored_entry],
    );
    allocation.replace(module, task);
    let outer_settings = (beginnings.first()).map(|(_, site)| {
        site.edit(module, |b| {
            [Type::I32, Type::I64].map(|ty| b.stack_slot(ty))
        })
    });
    for (&(_, site), slots) in beginnings.iter().zip(outer_settings.into_iter().cycle()) {
        for (outer, slot) in enter(module, site, flags).into_iter().zip(slots) {
            site.edit(module, |b| b.store(outer, slot));
        }
    }
    let task = Task {
        record: task,
        bytes: module
            .const_int(Type::I64, i128::from(own_units) * 16)
            .into(),
        entry,
        flags,
        outer_settings,
    };
    for (call, site) in submissions {
        submit(module, call, site, task, is_shared.then_some(size));
    }
    Ok(())
}

fn entry_signature() -> Signature {
    Signature::new(Type::I32, [Type::I32, Type::PTR])
}

/// Flang's entry points give no result, and take no record if they need none.
fn adapt_entry(module: &mut Module, entry: Value) -> Value {
    let wanted = entry_signature();
    let differs = |&func: &Func| {
        let signature = module.signature(func);
        *signature != wanted && wanted.params.starts_with(&signature.params)
    };
    let Some(func) = as_function(module, entry).filter(differs) else {
        return entry;
    };
    let (name, count) = (
        format!("{}.entry", module.symbol_name(func)),
        module.signature(func).params.len(),
    );
    let adapter = add_internal(module, &name, module.function_type(wanted));
    module.define(adapter, |b| {
        let arguments = [b.param(0), b.param(1)];
        b.call(func, &arguments[..count]);
        b.ret(0);
    });
    module.address_of(adapter).into()
}

fn finishes_task(call: RuntimeCall) -> bool {
    use RuntimeCall::*;
    matches!(
        call,
        OmpTask | OmpTaskWithDeps | OmpTaskCompleteIf0 | Taskloop | Taskloop5
    )
}

fn run(module: &mut Module, call: RuntimeCall, site: Site, task: Task) {
    let Task {
        record,
        bytes,
        entry,
        flags,
        ..
    } = task;
    let given = site.arguments(module);
    if is_taskloop(call) {
        let [lower, upper, step, _, clause, amount, .., duplicate] = given[4..] else {
            unreachable!("the signature was checked")
        };
        let strict = match call {
            RuntimeCall::Taskloop5 => given[10],
            _ => module.const_zero(Type::I32).into(),
        };
        let arguments = [
            record, bytes, entry, flags, lower, upper, step, clause, amount, strict, duplicate,
        ];
        call_before(module, site, "__ompir_taskloop", Type::VOID, &arguments);
    } else if call != RuntimeCall::OmpTaskCompleteIf0 {
        let outer = enter(module, site, flags);
        let ty = module.function_type(entry_signature());
        site.edit(module, |b| {
            let arguments = [b.zero(Type::I32), record];
            match as_function(b.module, entry).filter(|&entry| b.module[entry].ty == ty) {
                Some(entry) => b.call(entry, &arguments),
                None => b.call_indirect(ty, entry, &arguments),
            }
        });
        leave(module, site, outer);
    } else if let Some([narrow, wide]) = task.outer_settings {
        // The front end has started an undeferred task itself.
        let outer = site.edit(module, |b| {
            [b.load(Type::I32, narrow), b.load(Type::I64, wide)]
        });
        leave(module, site, outer);
    }
}

fn submit(
    module: &mut Module,
    call: RuntimeCall,
    site: Site,
    task: Task,
    allocated: Option<Value>,
) {
    run(module, call, site, task);
    let Task {
        record: task,
        flags,
        ..
    } = task;
    call_before(
        module,
        site,
        "__ompir_task_destroy",
        Type::VOID,
        &[task, flags],
    );
    if let Some(size) = allocated {
        call_before(
            module,
            site,
            RuntimeCall::FreeShared.name(),
            Type::VOID,
            &[task, size],
        );
    }
    match site.body(module).ty(site.inst) {
        Type::VOID => site.remove(module),
        ty => site.replace(module, module.const_zero(ty)),
    }
}
