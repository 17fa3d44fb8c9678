//! Leaving side effects to thread 0 in code that all threads run.
//!
//! Thread 0 must not overwrite what another thread has yet to read, nor the others read what it has
//! yet to write. So a barrier stands wherever the code turns from reads by all to writes by one or
//! back, and nowhere else. A result reaches the others through a variable in shared memory.

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use ompir_ir::{
    Block, Body, Builder, Editor, Effects, Func, Global, Inst, IntPredicate, Intrinsic, Module, Op,
    RuntimeCall, Type, Value,
};

use crate::common::edit::{add_shared_variable, mark_synchronising, synchronising};
use crate::common::{body_of, written_address};

/// What an instruction means to the other threads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    /// All threads read memory that they share, or call a function that may.
    Read,
    /// Thread 0 does it alone.
    Guard,
    /// Likewise, unless its address turns out to be private.
    GuardUnlessPrivate,
    /// It starts and ends with a barrier.
    Synchronise,
}

impl Action {
    pub(super) fn is_guarded(self) -> bool {
        matches!(self, Self::Guard | Self::GuardUnlessPrivate)
    }
}

/// The instructions of one function that concern other threads.
pub(super) struct Plan {
    pub(super) func: Func,
    pub(super) actions: Vec<(Inst, Action)>,
}

impl Plan {
    /// The shared memory through which the results of guarded instructions will reach the others.
    pub(super) fn shared_bytes(&self, module: &Module) -> u64 {
        let body = body_of(module, self.func);
        let guarded = self
            .actions
            .iter()
            .filter(|(inst, action)| action.is_guarded() && body.is_used(*inst));
        guarded
            .map(|&(inst, _)| module.size_of(body.ty(inst)).next_multiple_of(8))
            .sum()
    }
}

/// What may have happened since the last barrier.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
struct Since {
    reads: bool,
    writes: bool,
}

impl Since {
    /// Moves past an action, and says whether a barrier must come first.
    fn pass(&mut self, action: Action, has_result: bool) -> bool {
        let (reads, writes) = match action {
            Action::Read => (true, false),
            Action::Guard => (false, true),
            Action::GuardUnlessPrivate => (true, true),
            Action::Synchronise => (false, false),
        };
        let needs_barrier = reads && self.writes || writes && self.reads;
        // A result is fetched after a barrier of its own.
        *self = if has_result && action.is_guarded() {
            Self {
                reads: true,
                writes: false,
            }
        } else {
            Self { reads, writes }
        };
        needs_barrier
    }
}

pub(super) fn apply(module: &mut Module, Plan { func, actions }: Plan) {
    let body = body_of(module, func);
    let actions: HashMap<Inst, Action> = actions
        .into_iter()
        .filter(|&(inst, _)| body.block_of(inst).is_some())
        .collect();
    let barriers = place_barriers(body, &actions, module[func].is_kernel());
    let runs = guarded_runs(module, body, &actions);
    let results: Vec<(Inst, Type)> = runs
        .iter()
        .flatten()
        .filter(|&&inst| body.is_used(inst))
        .map(|&inst| (inst, body.ty(inst)))
        .collect();
    let name = format!("{}.broadcast", module.symbol_name(func));
    let slots: HashMap<Inst, Global> = results
        .into_iter()
        .map(|(inst, ty)| (inst, add_shared_variable(module, &name, ty)))
        .collect();
    let barrier = module.runtime_function(RuntimeCall::BarrierSimpleSpmd);
    module[func].attributes = synchronising(module, module[func].attributes);
    module.edit_body(func, |body, module| {
        let is_defined = |callee| !module.is_declaration(callee);
        let calls: Vec<Inst> = body
            .all_insts()
            .filter(|&inst| {
                actions.get(&inst) == Some(&Action::Read)
                    && module.direct_callee(body, inst).is_some_and(is_defined)
            })
            .collect();
        calls
            .into_iter()
            .for_each(|call| mark_synchronising(module, body, call));
        barriers
            .into_iter()
            .for_each(|inst| synchronise(&mut Editor::before(module, body, inst), barrier));
        // From the end, so that each split of a block moves little.
        for run in runs.iter().rev() {
            let last = run[run.len() - 1];
            let may_be_private = actions[&last] == Action::GuardUnlessPrivate;
            guard(
                &mut Editor::before(module, body, last),
                run,
                may_be_private,
                slots.get(&last).copied(),
                barrier,
            );
        }
    });
}

fn synchronise(b: &mut Editor<'_>, barrier: Func) {
    b.call(barrier, &[b.zero(Type::PTR), b.zero(Type::I32)]);
}

/// The instructions that need a barrier before them. A function may be entered after reads, and
/// must not return after writes.
fn place_barriers(body: &Body, actions: &HashMap<Inst, Action>, is_kernel: bool) -> Vec<Inst> {
    let walk = |block: Block, mut since: Since, needs_barrier: &mut dyn FnMut(Inst)| {
        for inst in body.insts(block) {
            let action = actions
                .get(&inst)
                .copied()
                .or((body.op(inst) == Op::Ret && !is_kernel).then_some(Action::Read));
            if action.is_some_and(|action| since.pass(action, body.is_used(inst))) {
                needs_barrier(inst);
            }
        }
        since
    };
    let cfg = body.cfg();
    let mut at_start: SecondaryMap<Block, Since> = SecondaryMap::new();
    at_start[body.entry()].reads = !is_kernel;
    let mut pending: Vec<Block> = cfg.reverse_postorder().iter().rev().copied().collect();
    while let Some(block) = pending.pop() {
        let at_end = walk(block, at_start[block], &mut |_| {});
        for &successor in cfg.successors(block) {
            let old = at_start[successor];
            at_start[successor] = Since {
                reads: old.reads || at_end.reads,
                writes: old.writes || at_end.writes,
            };
            pending.extend((at_start[successor] != old).then_some(successor));
        }
    }
    let mut barriers = Vec::new();
    body.blocks()
        .for_each(|block| _ = walk(block, at_start[block], &mut |inst| barriers.push(inst)));
    barriers
}

/// The guarded instructions in layout order, in runs that can share a branch: a plain store can
/// wait for the next guard if only computation and private memory lie between.
fn guarded_runs(module: &Module, body: &Body, actions: &HashMap<Inst, Action>) -> Vec<Vec<Inst>> {
    let mut runs: Vec<Vec<Inst>> = Vec::new();
    let mut is_open = false;
    for inst in body.all_insts() {
        match actions.get(&inst) {
            Some(&action) if action.is_guarded() => {
                match runs
                    .last_mut()
                    .filter(|_| is_open && action == Action::Guard)
                {
                    Some(run) => run.push(inst),
                    None => runs.push(vec![inst]),
                }
                is_open = action == Action::Guard
                    && matches!(body.op(inst), Op::Store(access) if access.is_plain());
            }
            Some(_) => is_open = false,
            None => is_open &= !body.effects(module, inst).contains(Effects::OBSERVABLE),
        }
    }
    runs
}

/// `b` stands before the last of `run`, which alone may have a result.
fn guard(
    b: &mut Editor<'_>,
    run: &[Inst],
    may_be_private: bool,
    slot: Option<Global>,
    barrier: Func,
) {
    let last = run[run.len() - 1];
    let uses: Vec<_> = b.body.uses(last).collect();
    b.move_after(last);
    let thread = b.intrinsic(Intrinsic::ThreadIdX, &[]);
    let is_main = b.icmp(IntPredicate::Eq, thread, 0);
    let runs_it = match written_address(b.body, last).filter(|_| may_be_private) {
        Some(address) => {
            let is_private = b.intrinsic(Intrinsic::IsPrivate, &[address]);
            b.or(is_main, is_private)
        }
        None => is_main,
    };
    b.if_then(runs_it, |b| {
        let block = b.current_block();
        run.iter().for_each(|&inst| b.body.append_inst(inst, block));
        if let Some(slot) = slot {
            let publish = |b: &mut Editor<'_>| b.store(Value::from(last), b.address_of(slot));
            if may_be_private {
                b.if_then(is_main, publish)
            } else {
                publish(b)
            }
        }
    });
    if let Some(slot) = slot {
        synchronise(b, barrier);
        let result = b.load(b.body.ty(last), b.address_of(slot));
        uses.into_iter()
            .for_each(|found| b.body.set_operand(found.user, found.index, result));
    }
}
