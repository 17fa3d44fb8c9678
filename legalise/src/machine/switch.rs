//! Lowers `switch` to a balanced tree of comparisons over ranges of cases.

use hashbrown::HashMap;
use ompir_ir::{Block, Body, Inst, IntPredicate, Module, Op, Type, Value};

use crate::cursor::Cursor;
use crate::legal::{Feature, Legal, is_legal_type};

/// Up to so many ranges are tested in turn.
const MAX_CHAIN: usize = 3;

/// How sparse a jump table may be.
const MAX_ENTRIES_PER_CASE: i128 = 10;

/// Consecutive cases that go to one block.
#[derive(Clone, Copy)]
struct Range {
    first: i128,
    last: i128,
    target: Block,
}

/// The blocks that now branch to a target, by the target and the block whose switch went there.
type Edges = HashMap<(Block, Block), Vec<Block>>;

pub(super) fn lower(body: &mut Body, module: &Module, legal: &Legal<'_>) {
    let with_switch = |block| Some((block, body.ending(block, Op::Switch)?));
    let switches: Vec<_> = body.blocks().filter_map(with_switch).collect();
    let mut edges = Edges::new();
    let mut targets = Vec::new();
    for (block, switch) in switches {
        let (value, default) = (body.operand(switch, 0), body.block_operands(switch)[0]);
        let ranges = ranges(body, module, switch, default);
        if legal.has(Feature::JumpTable) && suits_table(body, module, switch, &ranges) {
            continue;
        }
        targets.extend_from_slice(body.block_operands(switch));
        Tree {
            body,
            module,
            value,
            default,
            source: block,
            edges: &mut edges,
        }
        .write(switch, &ranges);
    }
    targets.sort_unstable();
    targets.dedup();
    for target in targets {
        for phi in body.phi_list(target) {
            let mut entries: Vec<(Block, Value)> = body.phi_entries(phi).collect();
            entries.sort_by_key(|entry| entry.0);
            entries.dedup();
            body.retain_phi_entries(phi, |_, _| false);
            for (source, value) in entries {
                let sources = edges
                    .get(&(target, source))
                    .map_or(std::slice::from_ref(&source), Vec::as_slice);
                sources
                    .iter()
                    .for_each(|&source| body.push_entry(phi, value, source));
            }
        }
    }
}

fn suits_table(body: &Body, module: &Module, switch: Inst, ranges: &[Range]) -> bool {
    let cases = || body.operands(switch)[1..].iter();
    let numbers = || cases().filter_map(|&case| module.as_signed(case));
    let span = || numbers().max().unwrap_or(0) - numbers().min().unwrap_or(0);
    is_legal_type(body.value_type(module, body.operand(switch, 0)))
        && ranges.len() > MAX_CHAIN + 1
        && span() < MAX_ENTRIES_PER_CASE * cases().len() as i128
}

fn ranges(body: &Body, module: &Module, switch: Inst, default: Block) -> Vec<Range> {
    let cases = body
        .operands(switch)
        .iter()
        .zip(body.block_operands(switch))
        .skip(1)
        .filter(|case| *case.1 != default);
    let mut ranges: Vec<Range> = cases
        .filter_map(|(&case, &target)| {
            module.as_signed(case).map(|case| Range {
                first: case,
                last: case,
                target,
            })
        })
        .collect();
    ranges.sort_by_key(|range| range.first);
    ranges.dedup_by(|next, kept| {
        let continues = next.target == kept.target && kept.last.checked_add(1) == Some(next.first);
        if continues {
            kept.last = next.last;
        }
        continues
    });
    ranges
}

struct Tree<'a> {
    body: &'a mut Body,
    module: &'a Module,
    value: Value,
    default: Block,
    source: Block,
    edges: &'a mut Edges,
}

impl Tree<'_> {
    /// Makes `terminator` choose among `ranges`.
    fn write(&mut self, terminator: Inst, ranges: &[Range]) {
        let block = self
            .body
            .block_of(terminator)
            .expect("the terminator is in a block");
        let Some((range, rest)) = ranges.split_first() else {
            let default = self.exit(block, self.default);
            return self.body.rewrite(terminator, Op::Br, &[], &[default]);
        };
        let c = Cursor::before(self.body, self.module, terminator);
        let number = |number: i128| c.like(self.value, number as u128);
        let (condition, targets) = if ranges.len() > MAX_CHAIN {
            let (low, high) = ranges.split_at(ranges.len() / 2);
            let is_low = c.slt(self.value, number(high[0].first));
            let high = self.subtree(block, terminator, high);
            (is_low, [self.subtree(block, terminator, low), high])
        } else {
            let is_inside = match range.last.wrapping_sub(range.first) {
                0 => c.eq(self.value, number(range.first)),
                span => c.icmp(
                    IntPredicate::Ule,
                    c.sub(self.value, number(range.first)),
                    number(span),
                ),
            };
            let otherwise = if rest.is_empty() {
                self.exit(block, self.default)
            } else {
                self.subtree(block, terminator, rest)
            };
            (is_inside, [self.exit(block, range.target), otherwise])
        };
        self.body
            .rewrite(terminator, Op::CondBr, &[condition], &targets);
    }

    fn subtree(&mut self, after: Block, parent: Inst, ranges: &[Range]) -> Block {
        let block = self.body.create_block(None);
        self.body.insert_block_after(block, after);
        let terminator = self.body.create_inst(Op::Unreachable, Type::VOID, &[], &[]);
        *self.body.details_mut(terminator) = *self.body.details(parent);
        self.body.append_inst(terminator, block);
        self.write(terminator, ranges);
        block
    }

    fn exit(&mut self, from: Block, target: Block) -> Block {
        self.edges
            .entry((target, self.source))
            .or_default()
            .push(from);
        target
    }
}
