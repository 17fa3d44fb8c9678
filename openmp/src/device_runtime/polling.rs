//! The loops in which a program waits for another thread by its own means.

use hashbrown::{HashMap, HashSet};
use ompir_ir::{
    BinaryOp, Block, Body, Effects, Inst, Intrinsic, Module, Op, RmwOp, RuntimeCall, RuntimeEffect,
    Value,
};

use crate::common::{base_of, is_own_slot, written_address};

/// A loop that only waits is short. The bound also keeps nested loops linear.
const MOST_BLOCKS: usize = 64;

/// The branch that repeats a loop, and where it leads.
pub(super) type BackEdge = (Inst, Block);

/// What an instruction says about the loop that it is in, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    None,
    /// It may see what another thread has done since the last time.
    Polls,
    /// It does something that others may see, so a loop that only polls besides is at work.
    Works,
    /// It takes a lock, under which it may both look and act.
    Locks,
    /// It fetches a chunk or meets the team, so no lane stays in the loop for another's sake.
    MovesOn,
}

/// The back edges of the loops that poll or take a lock, and that no counter ends.
pub(super) fn back_edges(module: &Module, body: &Body) -> Vec<BackEdge> {
    let waits = |sign| matches!(sign, Sign::Polls | Sign::Locks);
    if !body
        .all_insts()
        .any(|inst| waits(sign_of(module, body, inst)))
    {
        return Vec::new();
    }
    let cfg = body.cfg();
    let (loops, mut edges) = (cfg.loops(), Vec::new());
    for id in loops
        .iter()
        .filter(|&id| loops.blocks(id).len() <= MOST_BLOCKS)
    {
        let insts: HashSet<Inst> = loops
            .blocks(id)
            .iter()
            .flat_map(|&block| body.insts(block))
            .collect();
        let strongest = insts.iter().map(|&inst| sign_of(module, body, inst)).max();
        let exits = loops
            .exit_edges(&cfg, id)
            .filter_map(|(from, _)| body.terminator(from));
        if strongest.is_some_and(waits) && !is_counted(module, body, &insts, exits.collect()) {
            let latches = loops
                .latches(&cfg, id)
                .filter_map(|latch| body.terminator(latch));
            edges.extend(latches.map(|branch| (branch, loops.header(id))));
        }
    }
    edges
}

fn sign_of(module: &Module, body: &Body, inst: Inst) -> Sign {
    use RuntimeCall::*;
    let is_own = |address| is_own_slot(module, body, address);
    match (body.op(inst), module.runtime_callee(body, inst)) {
        (_, Some(DispatchNext(_) | DoacrossWait | Barrier | CancelBarrier)) => Sign::MovesOn,
        (_, Some(Critical | CriticalWithHint | OmpSetLock | OmpSetNestLock)) => Sign::Locks,
        (_, Some(Flush)) | (Op::Fence(..), _) => Sign::Polls,
        (_, Some(call)) if call == OmpTaskyield || call.effect() <= RuntimeEffect::Local => {
            Sign::None
        }
        _ if written_address(body, inst).is_some_and(is_own) => Sign::None,
        (Op::Load(access), _) if !access.is_plain() => Sign::Polls,
        (Op::AtomicRmw(RmwOp::Xchg | RmwOp::Or, _), _) => Sign::Polls,
        // One that expects what it last saw is an update, which some lane wins each time.
        (Op::CmpXchg(..), _) if body.operand(inst, 1).as_const().is_some() => Sign::Polls,
        (
            Op::Intrinsic(
                Intrinsic::LifetimeStart
                | Intrinsic::LifetimeEnd
                | Intrinsic::Sleep
                | Intrinsic::Clock,
                _,
            ),
            _,
        ) => Sign::None,
        _ if body.effects(module, inst).contains(Effects::WRITES) => Sign::Works,
        _ => Sign::None,
    }
}

/// Whether one of the `pending` branches depends on a variable that is stepped among `insts`.
fn is_counted(module: &Module, body: &Body, insts: &HashSet<Inst>, mut pending: Vec<Inst>) -> bool {
    let slot = |address| {
        Some(base_of(module, body, address)).filter(|&base| is_own_slot(module, body, base))
    };
    let mut stores: HashMap<Value, Vec<Value>> = HashMap::new();
    for &inst in insts {
        if let (Op::Store(_), &[value, address]) = (body.op(inst), body.operands(inst))
            && let Some(slot) = slot(address)
        {
            stores.entry(slot).or_default().push(value);
        }
    }
    let loaded_slot = |value| match body.definition(value) {
        Some((load, Op::Load(_))) => slot(body.operand(load, 0)),
        _ => None,
    };
    let steps = |sum: Inst| {
        let is_old = |&operand: &Value| match (loaded_slot(operand), body.definition(operand)) {
            (Some(slot), _) => stores
                .get(&slot)
                .is_some_and(|values| values.contains(&sum.into())),
            (None, Some((phi, Op::Phi))) => body.operands(phi).contains(&sum.into()),
            _ => false,
        };
        matches!(
            body.op(sum),
            Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::Gep(_)
        ) && body.operands(sum).iter().any(is_old)
    };
    let mut seen = HashSet::new();
    while let Some(inst) = pending.pop() {
        if !insts.contains(&inst) || !seen.insert(inst) {
            continue;
        }
        if steps(inst) {
            return true;
        }
        let stored = loaded_slot(inst.into()).and_then(|slot| stores.get(&slot));
        let sources = stored.map_or(body.operands(inst), Vec::as_slice);
        pending.extend(sources.iter().filter_map(|source| source.as_inst()));
    }
    false
}
