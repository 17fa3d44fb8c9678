//! The control-flow graph.

use cranelift_entity::EntityRef;

use super::groups::Groups;
use crate::{Block, Body};

/// The edges between a body's blocks, and an order of those that the entry reaches.
///
/// Two blocks have at most one edge here, however often a terminator names its destination.
#[derive(Clone, Debug)]
pub struct Cfg {
    successors: Groups<Block>,
    predecessors: Groups<Block>,
    order: Vec<Block>,
    positions: Vec<u32>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    /// The graph of `body`.
    pub fn new(body: &Body) -> Self {
        let count = body.block_capacity();
        let mut last_source = vec![None; count];
        let mut edges = Vec::with_capacity(2 * count);
        for from in body.blocks() {
            let is_new = |to: &&Block| last_source[to.index()].replace(from) != Some(from);
            edges.extend(
                body.successors(from)
                    .iter()
                    .filter(is_new)
                    .map(|&to| (from, to)),
            );
        }
        let mut cfg = Self {
            successors: Groups::new(count, edges.iter().map(|&(from, to)| (from.index(), to))),
            predecessors: Groups::new(count, edges.iter().map(|&(from, to)| (to.index(), from))),
            order: Vec::with_capacity(count),
            positions: vec![UNREACHED; count],
        };
        if let Some(entry) = body.blocks().next() {
            cfg.order_from(entry);
        }
        cfg
    }

    /// Visits the last successor first, so that the reversed order follows the first.
    fn order_from(&mut self, entry: Block) {
        self.positions[entry.index()] = 0;
        let mut stack = vec![(entry, self.successors.get(entry.index()))];
        while let Some((block, pending)) = stack.last_mut() {
            match pending.split_off_last() {
                Some(&next) if self.positions[next.index()] == UNREACHED => {
                    self.positions[next.index()] = 0;
                    stack.push((next, self.successors.get(next.index())));
                }
                Some(_) => {}
                None => {
                    self.order.push(*block);
                    stack.pop();
                }
            }
        }
        self.order.reverse();
        for (position, block) in self.order.iter().enumerate() {
            self.positions[block.index()] = position as u32;
        }
    }

    /// The blocks that `block` leads to.
    pub fn successors(&self, block: Block) -> &[Block] {
        self.successors.get(block.index())
    }

    /// The blocks that lead to `block` in layout order, unreachable ones included.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.predecessors.get(block.index())
    }

    /// The reachable blocks in reverse postorder: each before its successors, back edges aside.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.order
    }

    /// The index of `block` in [`Cfg::reverse_postorder`].
    pub fn position(&self, block: Block) -> Option<usize> {
        self.positions
            .get(block.index())
            .filter(|&&position| position != UNREACHED)
            .map(|&position| position as usize)
    }

    /// Whether a path leads from the entry to `block`.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.position(block).is_some()
    }

    pub(super) fn block_capacity(&self) -> usize {
        self.positions.len()
    }
}
