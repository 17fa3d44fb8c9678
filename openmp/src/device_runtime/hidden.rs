//! Refusing the waits that [`gather`](super::gather) has had to leave in another function.
//!
//! While a lane of an AMD wave is in a call, those outside it stand still. So the callee must wait for
//! none of them: it must not poll, and they must hold no lock that it could want.

use cranelift_entity::EntitySet;
use hashbrown::HashSet;
use ompir_ir::{Block, Body, Error, ErrorKind, Func, Inst, Module, Reachable, RuntimeCall};

use super::waits::LockCall;
use crate::abi::region;
use crate::common::flow::{block_of, connected_blocks};
use crate::common::{CallGraph, Site};

/// Checks the calls in `company` of the functions that may wait for any lane of their wave: those that
/// are `polling`, and those `carrying` a lock further than can be followed.
pub(super) fn check_open_waits(
    module: &Module,
    graph: &CallGraph,
    company: &Reachable,
    polling: impl Fn(Func) -> bool,
    carrying: impl Fn(Func) -> bool,
) -> Result<(), Error> {
    let has_company = |site: &&Site| company.contains(site.func.into());
    let starts_region = |site: &&Site| {
        (module.runtime_callee(site.body(module), site.inst)).is_some_and(region::is_parallel)
    };
    for func in module.functions() {
        let what = match (polling(func), carrying(func)) {
            (true, _) => "polls for what another thread does",
            (false, true) => "may leave with a lock, or release one that it has not taken",
            (false, false) => continue,
        };
        // A region's own function is called by its wrapper. Its locks are its own, and end with it.
        let regions = || graph.mentions(func).iter().filter(starts_region);
        let (site, place) = match regions().next() {
            Some(_) if !polling(func) => continue,
            Some(_) => (regions().find(has_company), "a nested parallel region"),
            None => (
                graph.calls(func).iter().find(has_company),
                "a function that is recursive or too large to inline",
            ),
        };
        if let Some(site) = site {
            let name = module.symbol_name(func);
            let message =
                format!("on an AMD GPU this could wait for ever: @{name} {what}, in {place}");
            return Err(site.error(module, ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}

/// The calls in `company` that may lead to an attempt on a lock, directly or through the runtime.
pub(super) fn locking_calls(
    module: &Module,
    graph: &CallGraph,
    company: &Reachable,
) -> HashSet<Site> {
    use RuntimeCall::*;
    let waits = |call| {
        matches!(call, Critical | CriticalWithHint) || LockCall::of(call) == Some(LockCall::Set)
    };
    let is_run_at = |site: &&Site| {
        let callee = module.direct_callee(site.body(module), site.inst);
        callee.is_some_and(|callee| module.is_declaration(callee))
    };
    let (mut pending, mut seen) = (Vec::from_iter(graph.callers_of(waits)), EntitySet::new());
    let mut calls = HashSet::new();
    while let Some(func) = pending.pop() {
        if seen.insert(func) {
            let lent = graph.mentions(func).iter().filter(is_run_at);
            for &site in graph.calls(func).iter().chain(lent) {
                calls.extend(company.contains(site.func.into()).then_some(site));
                pending.push(site.func);
            }
        }
    }
    calls
}

/// Checks that no other lane holds a lock while one makes `call`, which may want it. `takers` are the
/// attempts on locks, and `sections` the critical sections, in the stretches `inside`.
pub(super) fn check_locking_call(
    module: &Module,
    body: &Body,
    call: Inst,
    inside: &EntitySet<Block>,
    takers: &[Inst],
    sections: &[HashSet<Block>],
) -> Result<(), Error> {
    let home = block_of(body, call);
    let stretch = connected_blocks(body, [home], |block| inside.contains(block));
    let takers = takers.iter().map(|&taker| block_of(body, taker));
    let takers: Vec<Block> = takers.filter(|&block| stretch.contains(block)).collect();
    let shuts_others_out = |section: &HashSet<Block>| {
        section.contains(&home) && takers.iter().all(|taker| section.contains(taker))
    };
    if takers.is_empty() || sections.iter().any(shuts_others_out) {
        return Ok(());
    }
    let message = "on an AMD GPU this could wait for ever: it leads to a lock or `critical` in a recursion, a taskloop or a nested region, while a neighbouring thread may hold a lock here";
    Err(body.error_at(module, call, ErrorKind::Unsupported, message))
}
