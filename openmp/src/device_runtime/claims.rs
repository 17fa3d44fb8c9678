//! Critical sections in which a thread may wait for the heap.
//!
//! It would wait for the team that has the heap's reserves, and that team may want the section's
//! lock. So it claims the reserves for its own team first, and holds no lock while it waits for them.

use cranelift_entity::EntitySet;
use hashbrown::HashSet;
use ompir_ir::{Body, Func, Inst, Module, RuntimeCall, Type, Value};

use super::entry::call_before;
use super::waits::{Waits, section};
use crate::abi::task;
use crate::common::flow::{doomed_blocks, end_block_at, start_block_at};
use crate::common::{CallGraph, Site, as_function, body_of, is_call};

/// Who may wait for the heap while a section is open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Waiter {
    /// Only the thread that is in it.
    Holder,
    /// Any lane of that thread's wave, anywhere in the function, while the thread stands still.
    Neighbour,
}

/// The functions that may wait for the heap.
pub(super) struct Allocating(EntitySet<Func>);

impl Allocating {
    /// It is empty if the module has no critical section.
    pub(super) fn new(module: &Module, graph: &CallGraph) -> Self {
        let mut ends = graph.callers_of(|call| call == RuntimeCall::EndCritical);
        let calls = ends.next().map_or(&[][..], |_| graph.runtime_calls());
        let allocations = calls
            .iter()
            .filter(|&&(call, site)| site.exists(module) && allocates(module, call, site));
        Self(graph.reaching(allocations.map(|(_, site)| site.func)))
    }

    /// Puts claims around those sections of `func` that need one.
    pub(super) fn claim(&self, module: &mut Module, func: Func, waits: &Waits, waiter: Waiter) {
        if !self.0.contains(func) || waits.sections.is_empty() {
            return;
        }
        let closes = |&inst: &Inst| {
            module.runtime_callee(body_of(module, func), inst) == Some(RuntimeCall::EndCritical)
        };
        let ends: Vec<Inst> = waits.releases.iter().copied().filter(closes).collect();
        module.edit_body(func, |body, _| {
            (waits.sections.iter()).for_each(|&(attempt, _)| _ = start_block_at(body, attempt));
            ends.iter().for_each(|&end| end_block_at(body, end));
        });
        // Sections may share their end, so all those of one lock are treated alike.
        let body = body_of(module, func);
        let (doomed, mut locks) = (doomed_blocks(body), HashSet::<Value>::new());
        for &opening in &waits.sections {
            let Some(blocks) = section(module, body, opening, &doomed) else {
                return;
            };
            let mut insts = blocks.iter().flat_map(|&block| body.insts(block));
            if waiter == Waiter::Neighbour || insts.any(|inst| self.may_wait(module, func, inst)) {
                locks.insert(opening.1);
            }
        }
        let claims = (waits.sections.iter())
            .filter(|(_, lock)| locks.contains(lock))
            .map(|&(attempt, _)| (attempt, "__ompir_heap_claim"));
        let leaves = (ends.iter())
            .filter(|&&end| locks.contains(&body.call_arguments(end)[2]))
            .map(|&end| (following(body, end), "__ompir_heap_leave"));
        for (inst, name) in claims.chain(leaves).collect::<Vec<_>>() {
            call_before(module, Site { func, inst }, name, Type::VOID, &[]);
        }
    }

    fn may_wait(&self, module: &Module, func: Func, inst: Inst) -> bool {
        let body = body_of(module, func);
        let mut named = (body.operands(inst).iter()).map(|&operand| as_function(module, operand));
        is_call(body, inst)
            && (as_function(module, body.operand(inst, 0)).is_none()
                || named.any(|named| named.is_some_and(|named| self.0.contains(named)))
                || (module.runtime_callee(body, inst))
                    .is_some_and(|call| allocates(module, call, Site { func, inst })))
    }
}

fn allocates(module: &Module, call: RuntimeCall, site: Site) -> bool {
    use RuntimeCall::*;
    matches!(call, AllocShared | Alloc | AlignedAlloc)
        || call == OmpTaskAlloc && task::is_shared(module, site)
}

fn following(body: &Body, call: Inst) -> Inst {
    body.next_inst(call).expect("a call ends no block")
}
