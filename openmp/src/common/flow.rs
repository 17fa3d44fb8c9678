//! Cutting a body into the blocks that a construct covers.

use std::collections::VecDeque;

use cranelift_entity::{EntitySet, SecondaryMap};
use ompir_ir::{Block, Body, Func, Inst, Module, Op};

use super::body_of;

pub(crate) fn block_of(body: &Body, inst: Inst) -> Block {
    body.block_of(inst).expect("the instruction is in a block")
}

pub(crate) fn blocks_of(body: &Body, insts: &[Inst]) -> EntitySet<Block> {
    let mut blocks = EntitySet::new();
    blocks.extend(insts.iter().map(|&inst| block_of(body, inst)));
    blocks
}

/// Splits the block of `inst` before it, unless it is all that a block other than the entry does.
pub(crate) fn start_block_at(body: &mut Body, inst: Inst) -> Block {
    let block = block_of(body, inst);
    let is_first = body.previous_inst(inst).is_none() && block != body.entry();
    if is_first {
        block
    } else {
        split_before(body, inst)
    }
}

/// Splits the block of `inst` after it, unless a plain branch or one on its result follows.
pub(crate) fn end_block_at(body: &mut Body, inst: Inst) {
    let next = body.next_inst(inst).expect("the instruction ends no block");
    let is_last = match body.op(next) {
        Op::Br => true,
        Op::CondBr => body.operand(next, 0) == inst.into(),
        _ => false,
    };
    if !is_last {
        split_before(body, next);
    }
}

/// Slots of fixed size stay in the entry block.
fn split_before(body: &mut Body, inst: Inst) -> Block {
    let block = block_of(body, inst);
    let tail = body.split_block_before(inst, None);
    let branch = body.append_branch(block, tail);
    if block == body.entry() {
        let is_fixed_slot = |&inst: &Inst| {
            matches!(body.op(inst), Op::Alloca(..))
                && body
                    .operands(inst)
                    .iter()
                    .all(|count| count.as_const().is_some())
        };
        for slot in body.insts(tail).filter(is_fixed_slot).collect::<Vec<_>>() {
            body.insert_before(slot, branch);
        }
    }
    tail
}

/// The blocks on the paths from one of `starts` to one of `goals` whose edges `may_take` accepts.
pub(crate) fn blocks_between(
    body: &Body,
    starts: impl IntoIterator<Item = Block>,
    may_take: impl Fn(Block, Block) -> bool,
    goals: impl IntoIterator<Item = Block>,
) -> EntitySet<Block> {
    let (cfg, mut reached, mut between) = (body.cfg(), EntitySet::new(), EntitySet::new());
    let mut pending: Vec<Block> = starts.into_iter().collect();
    while let Some(block) = pending.pop() {
        if reached.insert(block) {
            pending.extend(
                cfg.successors(block)
                    .iter()
                    .filter(|&&to| may_take(block, to)),
            );
        }
    }
    pending.extend(goals);
    while let Some(block) = pending.pop() {
        if reached.contains(block) && between.insert(block) {
            pending.extend(
                cfg.predecessors(block)
                    .iter()
                    .filter(|&&from| may_take(from, block)),
            );
        }
    }
    between
}

/// The `allowed` blocks that are joined to one of `starts` by edges between such, in either direction.
pub(crate) fn connected_blocks(
    body: &Body,
    starts: impl IntoIterator<Item = Block>,
    allowed: impl Fn(Block) -> bool,
) -> EntitySet<Block> {
    let (cfg, mut connected) = (body.cfg(), EntitySet::new());
    let mut pending: Vec<Block> = starts.into_iter().collect();
    while let Some(block) = pending.pop() {
        if allowed(block) && cfg.is_reachable(block) && connected.insert(block) {
            pending.extend(cfg.successors(block).iter().chain(cfg.predecessors(block)));
        }
    }
    connected
}

/// The blocks from which every path ends in `unreachable`.
pub(crate) fn doomed_blocks(body: &Body) -> EntitySet<Block> {
    let (cfg, mut doomed) = (body.cfg(), EntitySet::new());
    let is_dead_end = |&block: &Block| {
        body.terminator(block)
            .is_some_and(|last| body.op(last) == Op::Unreachable)
    };
    let mut pending: Vec<Block> = body.blocks().filter(is_dead_end).collect();
    let mut doomed_edges = SecondaryMap::<Block, usize>::new();
    while let Some(block) = pending.pop() {
        doomed.insert(block);
        for &from in cfg.predecessors(block) {
            doomed_edges[from] += 1;
            pending.extend((doomed_edges[from] == cfg.successors(from).len()).then_some(from));
        }
    }
    doomed
}

/// Inlines those of `calls` in `func` whose callee is `wanted`, and then the same in the copies, but no
/// function into a copy of itself.
pub(crate) fn inline_calls(
    module: &mut Module,
    func: Func,
    calls: Vec<Inst>,
    wanted: impl Fn(Func) -> bool,
) {
    /// This keeps a tree of calls from growing exponentially.
    const MOST_INSTRUCTIONS: usize = 100_000;
    // Each function that has been inlined, and the one of these that it was called in.
    let mut copies: Vec<(Func, Option<usize>)> = Vec::new();
    let mut pending: VecDeque<_> = calls.into_iter().map(|call| (call, None)).collect();
    while let Some((call, within)) = pending.pop_front() {
        let body = body_of(module, func);
        if body.inst_capacity() < MOST_INSTRUCTIONS
            && let Some(callee) = module.direct_callee(body, call).filter(|&to| wanted(to))
            && std::iter::successors(within, |&copy: &usize| copies[copy].1)
                .all(|copy| copies[copy].0 != callee)
            && let Some(inner) = ompir_opt::force_inline(module, func, call)
        {
            pending.extend(inner.into_iter().map(|call| (call, Some(copies.len()))));
            copies.push((callee, within));
        }
    }
}
