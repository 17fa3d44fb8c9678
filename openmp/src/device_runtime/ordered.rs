//! Ordered loops. `library/ordered.ll` passes the turn from chunk to chunk.
//!
//! A loop's state is in the frame of the function that has the loop, so its `ordered` regions must
//! be there too, and [`gather`] inlines those that are not. One that is still elsewhere, behind a
//! pointer or a recursion, does nothing itself: the loop waits for the turn before such a call.

use cranelift_entity::EntitySet;
use ompir_ir::{
    Block, Body, Builder, Counter, Func, Inst, IntPredicate, Intrinsic, Module, RuntimeCall,
    Signature, Type, Value,
};

use super::entry::call_before;
use super::waits::Waits;
use crate::common::flow::{blocks_between, end_block_at, inline_calls};
use crate::common::{CallGraph, Callers, Site, as_function, body_of};

/// The first of the kinds of schedule that are ordered: `static` with a chunk size.
const ORDERED_STATIC_CHUNKED: i128 = 65;

/// Whether the `__kmpc_dispatch_init` at `site` may start an ordered loop.
fn may_be_ordered(module: &Module, site: Site) -> bool {
    let kind = module.as_unsigned(site.arguments(module)[2]);
    kind.is_none_or(|kind| kind as i128 & 0xff >= ORDERED_STATIC_CHUNKED)
}

/// The functions that lead to an `ordered` region.
pub(super) fn reaching_regions(graph: &CallGraph) -> Callers {
    graph.callers(graph.callers_of(|call| call == RuntimeCall::Ordered))
}

/// Brings each `ordered` region into the function of its loop. Keeps `graph` up to date.
pub(super) fn gather(module: &mut Module, graph: &mut CallGraph) {
    let ordering = reaching_regions(graph);
    if ordering.iter().next().is_none() {
        return;
    }
    // Flang does not say that a loop is ordered; only its body shows it.
    expand_callback_loops(module, graph, ORDERED_STATIC_CHUNKED, |body| {
        ordering.contains(body)
    });
    *graph = CallGraph::new(module);
    for calls in graph
        .runtime_calls()
        .chunk_by(|first, second| first.1.func == second.1.func)
    {
        let loops = Loops::find(module, calls);
        let calls = loops.insts(module);
        inline_calls(module, loops.func, calls, |callee| {
            ordering.contains(callee)
        });
    }
    *graph = CallGraph::new(module);
}

/// Replaces each worksharing loop whose callback is `wanted` with the loop that clang makes for a
/// schedule of this `kind`.
pub(super) fn expand_callback_loops(
    module: &mut Module,
    graph: &CallGraph,
    kind: i128,
    wanted: impl Fn(Func) -> bool,
) {
    for &(call, site) in graph.runtime_calls() {
        if let RuntimeCall::ForStaticLoop(counter) = call
            && let Some(body) = as_function(module, site.arguments(module)[1])
            && wanted(body)
            && *module.signature(body) == Signature::new(Type::VOID, [counter.ty(), Type::PTR])
        {
            fetch_chunks(module, site, counter, kind, body);
        }
    }
}

fn fetch_chunks(module: &mut Module, site: Site, counter: Counter, kind: i128, body: Func) {
    use RuntimeCall::{DispatchFini, DispatchInit, DispatchNext};
    let [init, next, fini] = [DispatchInit, DispatchNext, DispatchFini]
        .map(|call| module.runtime_function(call(counter)));
    let [location, _, argument, trips, _, chunk, _] = site.arguments(module)[..] else {
        unreachable!("the signature was checked")
    };
    site.edit(module, |b| {
        let ty = counter.ty();
        let [is_last, lower, upper, stride] = [Type::I32, ty, ty, ty].map(|ty| b.stack_slot(ty));
        let (thread, kind) = (b.zero(Type::I32), b.int(Type::I32, kind));
        let (last, one) = (b.sub(trips, 1), b.int(ty, 1));
        let chunk = b.intrinsic(Intrinsic::UMax, &[chunk, one]);
        b.call(
            init,
            &[location, thread, kind, b.zero(ty), last, one, chunk],
        );
        b.repeat(|b| {
            let fetched = b.call(next, &[location, thread, is_last, lower, upper, stride]);
            let is_over = b.icmp(IntPredicate::Eq, fetched, 0);
            b.if_then(is_over, Builder::break_loop);
            b.repeat(|b| {
                let index = b.load(ty, lower);
                b.call(body, &[index, argument]);
                b.call(fini, &[location, thread]);
                let (following, last) = (b.add(index, 1), b.load(ty, upper));
                b.store(following, lower);
                let is_last = b.icmp(IntPredicate::Eq, index, last);
                b.if_then(is_last, Builder::break_loop);
            });
        });
    });
    site.remove(module);
}

/// The ordered loops of one function.
pub(super) struct Loops {
    func: Func,
    /// The calls that start loops, each with whether that is ordered. Each ends its block.
    starts: Vec<(Inst, bool)>,
    fetches: Vec<Inst>,
}

impl Loops {
    pub(super) fn none(func: Func) -> Self {
        Self {
            func,
            starts: Vec::new(),
            fetches: Vec::new(),
        }
    }

    /// `calls` are all the runtime calls of one function.
    pub(super) fn find(module: &mut Module, calls: &[(RuntimeCall, Site)]) -> Self {
        let mut loops = Self::none(calls[0].1.func);
        for &(call, site) in calls {
            match call {
                RuntimeCall::DispatchInit(_) => {
                    loops.starts.push((site.inst, may_be_ordered(module, site)))
                }
                RuntimeCall::DispatchNext(_) => loops.fetches.push(site.inst),
                _ => {}
            }
        }
        if loops.starts.iter().all(|start| !start.1) {
            loops.starts.clear();
        }
        for &(start, _) in &loops.starts {
            module.edit_body(loops.func, |body, _| end_block_at(body, start));
        }
        loops
    }

    /// The blocks from which a thread goes on to fetch a chunk of an ordered loop.
    pub(super) fn blocks(&self, body: &Body) -> EntitySet<Block> {
        if self.starts.is_empty() {
            return EntitySet::new();
        }
        let mut barred = EntitySet::new();
        barred.extend(
            self.starts
                .iter()
                .filter_map(|start| body.block_of(start.0)),
        );
        let ordered = self.starts.iter().filter(|start| start.1);
        blocks_between(
            body,
            ordered.filter_map(|start| Some(body.successors(body.block_of(start.0)?)[0])),
            |_, to| !barred.contains(to),
            self.fetches
                .iter()
                .filter_map(|&fetch| body.block_of(fetch)),
        )
    }

    fn insts(&self, module: &Module) -> Vec<Inst> {
        let body = body_of(module, self.func);
        self.blocks(body)
            .iter()
            .flat_map(|block| body.insts(block))
            .collect()
    }

    /// Rewrites the calls that concern the turn, and adds them to `waits`.
    pub(super) fn take_turns(
        &self,
        module: &mut Module,
        ordering: &Callers,
        state: Value,
        waits: &mut Waits,
    ) {
        for inst in self.insts(module) {
            let site = Site {
                func: self.func,
                inst,
            };
            let call = module.runtime_callee(site.body(module), inst);
            let (name, result) = match call {
                Some(RuntimeCall::Ordered) => ("__ompir_ordered_try_begin", Type::I1),
                Some(RuntimeCall::EndOrdered) => ("__ompir_ordered_end", Type::VOID),
                Some(RuntimeCall::DispatchFini(_)) => ("__ompir_ordered_try_finish", Type::I1),
                None if ordering.may_be_called(module, site.body(module), inst) => {
                    ("__ompir_ordered_try_begin", Type::I1)
                }
                _ => continue,
            };
            let new = call_before(module, site, name, result, &[state]).as_inst();
            waits.attempts.extend(new.filter(|_| result == Type::I1));
            waits
                .releases
                .extend(new.filter(|_| call.is_some_and(|call| call != RuntimeCall::Ordered)));
            if call.is_some() {
                site.remove(module);
            }
        }
    }
}
