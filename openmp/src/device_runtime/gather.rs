//! Bringing all the code in which the lanes of an AMD wave wait for each other into one function,
//! where [`stretches`](super::stretches) can see it.
//!
//! A call through a pointer first compares that with each function that matters, and a task becomes a
//! call. What cannot be inlined then, such as a recursion, is for [`hidden`](super::hidden) to judge.

use cranelift_entity::EntitySet;
use hashbrown::HashMap;
use ompir_ir::{Builder, CastOp, Error, Func, IntPredicate, Module, Op, RuntimeCall, Type};

use super::stretches::{collective_functions, polling_functions};
use super::waits::LockCall;
use super::{dispatch, ordered, tasks};
use crate::common::flow::inline_calls;
use crate::common::{CallGraph, Site, body_of};

/// Inlines as far as a region. Keeps `graph` up to date.
pub(super) fn run(module: &mut Module, graph: &mut CallGraph) -> Result<(), Error> {
    if !is_needed(module, graph) {
        return Ok(());
    }
    call_back_directly(module, graph)?;
    *graph = CallGraph::new(module);
    resolve_pointers(module, graph);
    *graph = CallGraph::new(module);
    inline(module, graph);
    *graph = CallGraph::new(module);
    Ok(())
}

/// Critical sections alone nest in each other, wherever they are.
fn is_needed(module: &Module, graph: &CallGraph) -> bool {
    use RuntimeCall::*;
    let has = |wanted: fn(RuntimeCall) -> bool| graph.callers_of(wanted).next().is_some();
    has(|call| LockCall::of(call).is_some())
        || has(is_critical) && has(|call| matches!(call, Ordered | DoacrossWait))
        || !polling_functions(module, graph).is_empty()
}

fn is_critical(call: RuntimeCall) -> bool {
    matches!(call, RuntimeCall::Critical | RuntimeCall::CriticalWithHint)
}

/// The functions that poll, or take or release a lock.
fn waiting(module: &Module, graph: &CallGraph) -> Vec<Func> {
    let locking = graph.callers_of(|call| is_critical(call) || LockCall::of(call).is_some());
    locking.chain(polling_functions(module, graph)).collect()
}

/// The functions in which a lane waits for its whole team. What it does on the way there may be what
/// another is waiting for.
fn meeting(module: &Module, graph: &CallGraph) -> Vec<Func> {
    use RuntimeCall::*;
    let looping = graph.callers_of(|call| matches!(call, DispatchInit(_) | DoacrossInit));
    looping.chain(collective_functions(module, graph)).collect()
}

/// Makes plain calls of the tasks and loop bodies that wait.
fn call_back_directly(module: &mut Module, graph: &CallGraph) -> Result<(), Error> {
    let waiting = graph.reaching(waiting(module, graph));
    ordered::expand_callback_loops(module, graph, dispatch::STATIC_CHUNKED, |body| {
        waiting.contains(body)
    });
    tasks::rewrite(module, graph, |entry| {
        entry.is_some_and(|entry| waiting.contains(entry))
    })
}

fn resolve_pointers(module: &mut Module, graph: &CallGraph) {
    let wanted = graph.reaching([waiting(module, graph), meeting(module, graph)].concat());
    let mut by_type: HashMap<Type, Vec<Func>> = HashMap::new();
    for func in wanted.iter().filter(|&func| !module[func].is_kernel()) {
        if graph.escapes(func) || graph.is_called_by_choice(func) {
            by_type.entry(module[func].ty).or_default().push(func);
        }
    }
    for &site in graph.indirect_calls() {
        if let Op::Call(ty, _) = site.body(module).op(site.inst) {
            for &callee in by_type.get(&ty).into_iter().flatten() {
                call_if_equal(module, site, callee);
            }
        }
    }
}

/// Leaves the call through a pointer at `site` to be made only if that is not `callee`.
fn call_if_equal(module: &mut Module, site: Site, callee: Func) {
    site.edit(module, |b| {
        let (mut pointer, result) = (b.body.operand(site.inst, 0), b.body.ty(site.inst));
        // AMD's virtual tables hold functions as global addresses.
        if b.type_of(pointer) != Type::PTR {
            pointer = b.cast(CastOp::AddrSpaceCast, pointer, Type::PTR);
        }
        let is_callee = b.icmp(IntPredicate::Eq, pointer, b.address_of(callee));
        let (before, direct) = (b.current_block(), b.body.duplicate_inst(site.inst));
        b.body.set_operand(direct, 0, b.module.address_of(callee));
        let next = b.body.next_inst(site.inst).expect("a call ends no block");
        let after = b.body.split_block_before(next, None);
        let other = b.body.split_block_before(site.inst, None);
        let matched = b.body.create_block(None);
        b.body.insert_block_before(matched, other);
        b.body.append_inst(direct, matched);
        b.body.append_branch(matched, after);
        b.body.append_branch(other, after);
        b.switch_to(before);
        b.cond_br(is_callee, matched, other);
        if result != Type::VOID {
            let phi = b.body.prepend_phi(after, result);
            b.body.replace_uses(site.inst, phi);
            b.body.push_entry(phi, direct, matched);
            b.body.push_entry(phi, site.inst, other);
        }
    });
}

fn inline(module: &mut Module, graph: &CallGraph) {
    let waiting = graph.direct_callers(waiting(module, graph));
    let meeting = graph.direct_callers(meeting(module, graph));
    let starting = graph.direct_callers(graph.callers_of(|call| call == RuntimeCall::TargetInit));
    let is_lent = |func| {
        let lends = |site: &Site| {
            module
                .runtime_callee(site.body(module), site.inst)
                .is_some()
        };
        graph.mentions(func).iter().any(lends)
    };
    let mut moving = EntitySet::new();
    moving.extend(
        (waiting.iter().chain(meeting.iter()))
            .filter(|&func| !starting.contains(func) && !is_lent(func)),
    );
    let stays = |&func: &Func| {
        !moving.contains(func) || graph.calls(func).is_empty() || graph.escapes(func)
    };
    let (mut pending, mut seen) = (
        Vec::from_iter(waiting.iter().filter(stays)),
        EntitySet::new(),
    );
    while let Some(func) = pending.pop() {
        if seen.insert(func) {
            let calls = body_of(module, func).all_insts().collect();
            inline_calls(module, func, calls, |callee| moving.contains(callee));
            let body = body_of(module, func);
            let left = body
                .all_insts()
                .filter_map(|inst| module.direct_callee(body, inst));
            pending.extend(left.filter(|&callee| waiting.contains(callee)));
        }
    }
}
