//! Finding the code in which the lanes of an AMD wave may wait for each other, for [`lanes`].
//!
//! | A lane waits for | The stretch is |
//! |---|---|
//! | A critical section | The section |
//! | Its turn, or a sink | The ordered or doacross loop |
//! | A lock | Each path from an attempt on a lock to its release |
//! | A lock that may be [carried](Tenure::Carried) further | All the code around the attempt |
//! | Whatever it [polls](polling) | All the code around that loop |
//!
//! The last three stop short of anything that all lanes must do together. A stretch is within one
//! function, so [`gather`](super::gather) inlines first, and [`hidden`] judges what it cannot.

use cranelift_entity::EntitySet;
use hashbrown::{HashMap, HashSet};
use ompir_ir::{
    Block, Body, Effects, Error, ErrorKind, Func, Inst, Intrinsic, Module, Op, Reachable,
    RuntimeCall, Symbol, Type,
};

use super::context::Context;
use super::entry::{call_before, instruction};
use super::lanes::{self, Edge, Pause};
use super::tenure::Tenure;
use super::waits::{LockCall, Waits, repeat, section};
use super::{dispatch, hidden, ordered, polling};
use crate::abi::region::{self, Parallel};
use crate::common::flow::{
    block_of, blocks_between, blocks_of, connected_blocks, doomed_blocks, end_block_at,
    start_block_at,
};
use crate::common::{CallGraph, Callers, Site, as_function, body_of};

/// Whether all lanes of a warp must make the call together.
fn is_collective(call: RuntimeCall) -> bool {
    use RuntimeCall::*;
    matches!(
        call,
        Barrier
            | CancelBarrier
            | BarrierSimpleSpmd
            | BarrierSimpleGeneric
            | Copyprivate
            | ParallelReduce
            | TeamsReduce
            | TargetInit
            | TargetDeinit
            | KernelParallel
            | KernelEndParallel
    )
}

fn regions(module: &Module, graph: &CallGraph) -> impl Iterator<Item = Symbol> {
    let starts = graph
        .runtime_calls()
        .iter()
        .filter(|&&(call, site)| region::is_parallel(call) && site.exists(module));
    starts
        .filter_map(|&(_, site)| as_function(module, Parallel::at(module, site).outlined))
        .map(Symbol::Func)
}

/// The functions that may run in a region and have a loop that polls.
pub(super) fn polling_functions(module: &Module, graph: &CallGraph) -> Vec<Func> {
    let polls = |&func: &Func| {
        (module[func].body.as_ref())
            .is_some_and(|body| !polling::back_edges(module, body).is_empty())
    };
    Reachable::new(module, regions(module, graph))
        .functions()
        .filter(polls)
        .collect()
}

/// The functions that themselves do something that all lanes must do together.
pub(super) fn collective_functions(module: &Module, graph: &CallGraph) -> Vec<Func> {
    let has_own =
        |(_, body): &(Func, &Body)| body.all_insts().any(|inst| crosses_lanes(body, inst));
    let crossing = module.bodies().filter(has_own).map(|(func, _)| func);
    graph.callers_of(is_collective).chain(crossing).collect()
}

/// What the functions of a module share while their stretches are found.
pub(super) struct Stretches {
    /// The loops that poll, from before any call was replaced.
    polls: HashMap<Func, Vec<polling::BackEdge>>,
    /// For each function that has locks, how long they are held.
    tenures: HashMap<Func, Tenure>,
    /// The functions that lead to something that all lanes must do together.
    collective: Callers,
    /// What several lanes may run, each for itself.
    company: Reachable,
    /// The calls that may lead to an attempt on a lock.
    locking_calls: HashSet<Site>,
}

impl Stretches {
    /// `started` are the kernels that start the runtime. Any other is one region.
    pub(super) fn new(
        module: &Module,
        graph: &CallGraph,
        started: &HashMap<Func, Context>,
    ) -> Result<Self, Error> {
        let polls: HashMap<_, _> = (polling_functions(module, graph).into_iter())
            .map(|func| (func, polling::back_edges(module, body_of(module, func))))
            .collect();
        let mut locking = Vec::from_iter(graph.callers_of(|call| LockCall::of(call).is_some()));
        locking.dedup();
        let has_sections = (graph
            .callers_of(|call| call == RuntimeCall::EndCritical)
            .next())
        .is_some();
        let (mut collective, mut company) = (Vec::new(), Reachable::default());
        if !polls.is_empty() || !locking.is_empty() || has_sections {
            let bare = (module.functions())
                .filter(|func| module[*func].is_kernel() && !started.contains_key(func));
            company = Reachable::new(module, regions(module, graph).chain(bare.map(Symbol::Func)));
            collective = collective_functions(module, graph);
        }
        let mut this = Self {
            polls,
            tenures: HashMap::new(),
            collective: graph.direct_callers(collective),
            locking_calls: hidden::locking_calls(module, graph, &company),
            company,
        };
        for func in locking {
            let tenure = Tenure::of(module, body_of(module, func), &this.fences(module, func));
            this.tenures.insert(func, tenure);
        }
        hidden::check_open_waits(
            module,
            graph,
            &this.company,
            |func| this.polls.contains_key(&func),
            |func| matches!(this.tenures.get(&func), Some(Tenure::Carried)),
        )?;
        Ok(this)
    }

    /// Whether a lane of `func` may stand still in a critical section while others run outside it.
    pub(super) fn has_more_than_sections(&self, func: Func, waits: &Waits) -> bool {
        waits.attempts.len() > waits.sections.len()
            || !waits.tests.is_empty()
            || self.polls.contains_key(&func)
    }

    /// Sees to the functions that only poll, and so have no runtime calls.
    pub(super) fn finish(mut self, module: &mut Module) -> Result<(), Error> {
        for func in module.functions().collect::<Vec<_>>() {
            self.interleave(module, func, &ordered::Loops::none(func), Waits::default())?;
        }
        Ok(())
    }

    pub(super) fn interleave(
        &mut self,
        module: &mut Module,
        func: Func,
        loops: &ordered::Loops,
        mut waits: Waits,
    ) -> Result<(), Error> {
        let polls = self.polls.remove(&func).unwrap_or_default();
        let takers = [&waits.sets[..], &waits.tests].concat();
        if waits.attempts.is_empty() && takers.is_empty() && polls.is_empty() {
            return Ok(());
        }
        let (carried, last_unsets) = match self.tenures.remove(&func) {
            Some(Tenure::Carried) => (&takers[..], Vec::new()),
            Some(Tenure::Counted { last_unsets }) => (&[][..], last_unsets),
            None => (&[][..], Vec::new()),
        };
        let is_open = !polls.is_empty() || !carried.is_empty();
        if is_open {
            waits.attempts.extend(try_desks(module, func));
        }
        let fences = match is_open || !takers.is_empty() {
            true => self.fences(module, func),
            false => Vec::new(),
        };
        let result = edit(module, func, |body, module| {
            // The entry block cannot be in a stretch, and the branch that parts the lanes may be there.
            if let Some(first) = body.first_inst(body.entry()).filter(|_| is_open) {
                start_block_at(body, first);
            }
            let mut pauses = cut(module, body, &waits, &fences);
            let polls = polls
                .iter()
                .map(|&(branch, to)| (block_of(body, branch), to));
            pauses.extend(polls.clone().map(|edge| (edge, Pause::Round)));

            let doomed = doomed_blocks(body);
            let open = (polls.map(|edge| edge.0))
                .chain(carried.iter().map(|&taker| block_of(body, taker)));
            let mut inside = blocks_around(body, open, &fences, &doomed);
            inside.extend(
                blocks_with_locks(body, &takers, &waits.unsets, &last_unsets, &fences).iter(),
            );
            inside.extend(loops.blocks(body).iter());
            inside.extend(waits.nests.blocks(body).iter());
            let has_only_sections = inside.is_empty();
            let sections = sections(module, body, &waits, &doomed)?;
            inside.extend(sections.iter().flatten().copied());
            if !has_only_sections {
                let openings = waits.sections.iter().map(|opening| opening.0);
                let takers: Vec<Inst> = openings.chain(takers.iter().copied()).collect();
                for inst in inside.iter().flat_map(|block| body.insts(block)) {
                    if self.locking_calls.contains(&Site { func, inst }) {
                        hidden::check_locking_call(
                            module, body, inst, &inside, &takers, &sections,
                        )?;
                    }
                }
            }
            match stack_pointer_move(body, &inside) {
                Some(inst) if !has_only_sections => {
                    let message = "on an AMD GPU, code in which threads wait for each other cannot allocate on the stack";
                    return Err(body.error_at(module, inst, ErrorKind::Unsupported, message));
                }
                Some(_) => {}
                None => {
                    for &release in &waits.releases {
                        pauses
                            .entry(edge_after(body, release))
                            .or_insert(Pause::Rest);
                    }
                }
            }
            lanes::interleave(module, body, &inside, &pauses, &doomed);
            Ok(())
        });
        result.map_err(|error| error.in_function(module.symbol_name(func)))
    }

    /// What all lanes must do together, which includes returning.
    fn fences(&self, module: &Module, func: Func) -> Vec<Inst> {
        let body = body_of(module, func);
        let is_fence = |&inst: &Inst| match module.runtime_callee(body, inst) {
            // A region that a lane starts while it has company is a nested one.
            Some(call) if region::is_parallel(call) => !self.company.contains(func.into()),
            Some(call) => is_collective(call),
            None => {
                body.op(inst) == Op::Ret
                    || crosses_lanes(body, inst)
                    || self.collective.may_be_called(module, body, inst)
            }
        };
        body.all_insts().filter(is_fence).collect()
    }
}

/// A lane that is many loops ahead waits for a desk that another has yet to leave. Gives attempts that
/// do so without spinning.
fn try_desks(module: &mut Module, func: Func) -> Vec<Inst> {
    let body = body_of(module, func);
    let needs_desk = |&site: &Site| {
        let call = module.runtime_callee(body, site.inst);
        matches!(call, Some(RuntimeCall::DispatchInit(_))) && dispatch::needs_desk(module, site)
    };
    let sites = body.all_insts().map(|inst| Site { func, inst });
    (sites.filter(needs_desk).collect::<Vec<_>>().into_iter())
        .map(|site| instruction(call_before(module, site, "__ompir_desk_try", Type::I1, &[])))
        .collect()
}

/// Gives the `fences` and the attempts blocks of their own, and ends one wherever else a lane may pause.
/// Gives the edges on which it lets the others have the rest of a round.
fn cut(module: &Module, body: &mut Body, waits: &Waits, fences: &[Inst]) -> HashMap<Edge, Pause> {
    for &inst in fences.iter().chain(&waits.tests) {
        start_block_at(body, inst);
    }
    let ends = [fences, &waits.tests, &waits.steps, &waits.releases];
    for &inst in ends.into_iter().flatten() {
        if body.next_inst(inst).is_some() {
            end_block_at(body, inst);
        }
    }
    let repeated = (waits.attempts.iter()).map(|&attempt| repeat(module, body, attempt));
    let mut edges: Vec<Edge> = repeated.map(|block| (block, block)).collect();
    // The program may test a lock in a loop of its own.
    let passing = waits.tests.iter().chain(&waits.steps);
    edges.extend(passing.map(|&call| edge_after(body, call)));
    edges.into_iter().map(|edge| (edge, Pause::Round)).collect()
}

/// The blocks on the way from one of `takers` to one of `unsets`, with no fence or last unset between.
fn blocks_with_locks(
    body: &Body,
    takers: &[Inst],
    unsets: &[Inst],
    last_unsets: &[Inst],
    fences: &[Inst],
) -> EntitySet<Block> {
    let [takers, unsets, last_unsets, fences] =
        [takers, unsets, last_unsets, fences].map(|insts| blocks_of(body, insts));
    blocks_between(
        body,
        takers.iter(),
        |from, to| !last_unsets.contains(from) && !fences.contains(to),
        unsets.iter(),
    )
}

/// The blocks that are connected to one of `waits`, with no fence between. Where nothing is known of
/// what a lane waits for, any of them may provide it.
fn blocks_around(
    body: &Body,
    waits: impl Iterator<Item = Block>,
    fences: &[Inst],
    doomed: &EntitySet<Block>,
) -> EntitySet<Block> {
    let fences = blocks_of(body, fences);
    connected_blocks(body, waits, |block| {
        block != body.entry() && !fences.contains(block) && !doomed.contains(block)
    })
}

fn sections(
    module: &Module,
    body: &Body,
    waits: &Waits,
    doomed: &EntitySet<Block>,
) -> Result<Vec<HashSet<Block>>, Error> {
    let message = "on an AMD GPU, a critical section must end in the function that starts it";
    let blocks = |&opening: &(Inst, _)| {
        section(module, body, opening, doomed)
            .ok_or_else(|| body.error_at(module, opening.0, ErrorKind::Unsupported, message))
    };
    waits.sections.iter().map(blocks).collect()
}

fn edit<R>(module: &mut Module, func: Func, edit: impl FnOnce(&mut Body, &Module) -> R) -> R {
    module
        .edit_body(func, edit)
        .expect("the function has calls")
}

/// The edge that a lane takes once the call that ends a block has succeeded.
fn edge_after(body: &Body, call: Inst) -> Edge {
    let block = block_of(body, call);
    (block, body.successors(block)[0])
}

fn crosses_lanes(body: &Body, inst: Inst) -> bool {
    matches!(body.op(inst), Op::Intrinsic(intrinsic, _) if intrinsic.effects().contains(Effects::CONVERGENT))
}

/// The lanes of a warp have one stack pointer, so they must not overtake each other while it is moved.
fn stack_pointer_move(body: &Body, blocks: &EntitySet<Block>) -> Option<Inst> {
    let allocates = |inst: Inst| {
        let is_fixed = body.block_of(inst) == Some(body.entry())
            && body
                .operands(inst)
                .iter()
                .all(|count| count.as_const().is_some());
        matches!(body.op(inst), Op::Alloca(..)) && !is_fixed
    };
    // Flang saves and restores it around a `block` that allocates nothing.
    let may_move = body.all_insts().any(allocates);
    let restores =
        |inst| may_move && matches!(body.op(inst), Op::Intrinsic(Intrinsic::StackRestore, _));
    blocks
        .iter()
        .flat_map(|block| body.insts(block))
        .find(|&inst| allocates(inst) || restores(inst))
}
