//! Dominators and post-dominators, by Georgiadis's Semi-NCA ("Linear-Time Algorithms for
//! Dominators and Related Problems", 2005), without recursion.

use cranelift_entity::EntityRef;

use super::Cfg;
use super::groups::Groups;
use crate::Block;

/// The dominator or post-dominator tree of the reachable blocks.
#[derive(Clone, Debug)]
pub struct Dominators {
    parents: Vec<Option<Block>>,
    children: Groups<Block>,
    preorder: Vec<Block>,
    /// Each block's subtree, as a range of `preorder`. Empty for an unreachable block.
    subtrees: Vec<(u32, u32)>,
}

impl Dominators {
    pub(super) fn new(cfg: &Cfg) -> Self {
        let entry = cfg.reverse_postorder().iter().copied().take(1);
        Self::build(cfg, entry, Cfg::successors, Cfg::predecessors)
    }

    /// The post-dominators: `a` dominates `b` if every path from `b` out of the function passes
    /// `a`. An endless loop counts as left from its last block. The tree may have several roots.
    pub fn post(cfg: &Cfg) -> Self {
        let blocks = cfg.reverse_postorder().iter().rev().copied();
        let exits = blocks
            .clone()
            .filter(|&block| cfg.successors(block).is_empty());
        Self::build(cfg, exits.chain(blocks), Cfg::predecessors, Cfg::successors)
    }

    fn build(
        cfg: &Cfg,
        roots: impl Iterator<Item = Block>,
        forward: Edges,
        backward: Edges,
    ) -> Self {
        let search = Search::new(cfg, roots, forward);
        let idoms = search.immediate_dominators(cfg, backward);
        let mut parents = vec![None; cfg.block_capacity()];
        let mut sizes = vec![1; idoms.len()];
        for number in (1..idoms.len()).rev() {
            sizes[idoms[number]] += sizes[number];
            parents[search.blocks[number].index()] =
                (idoms[number] != 0).then(|| search.blocks[idoms[number]]);
        }
        let edges = cfg
            .reverse_postorder()
            .iter()
            .filter_map(|&block| Some((parents[block.index()]?.index(), block)));
        let children = Groups::new(parents.len(), edges);

        let mut preorder = Vec::with_capacity(idoms.len());
        let mut subtrees = vec![(0, 0); parents.len()];
        let is_root = |block: &Block| parents[block.index()].is_none();
        let mut stack: Vec<Block> = cfg
            .reverse_postorder()
            .iter()
            .copied()
            .filter(is_root)
            .collect();
        while let Some(block) = stack.pop() {
            let start = preorder.len() as u32;
            subtrees[block.index()] = (start, start + sizes[search.numbers[block.index()]]);
            preorder.push(block);
            stack.extend(children.get(block.index()).iter().rev());
        }
        Self {
            parents,
            children,
            preorder,
            subtrees,
        }
    }

    /// The closest strict dominator of `block`; `None` for a root or an unreachable block.
    pub fn immediate(&self, block: Block) -> Option<Block> {
        *self.parents.get(block.index())?
    }

    /// The blocks that `block` immediately dominates, in reverse postorder.
    pub fn children(&self, block: Block) -> &[Block] {
        self.children.get(block.index())
    }

    /// The reachable blocks, each followed at once by all that it dominates.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// Where `block` and all that it dominates stand in [`Dominators::preorder`].
    #[doc(hidden)]
    #[inline]
    pub fn subtree(&self, block: Block) -> std::ops::Range<usize> {
        self.subtrees
            .get(block.index())
            .map_or(0..0, |&(start, end)| start as usize..end as usize)
    }

    /// Whether both are reachable and `a` dominates `b`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let inner = self.subtree(b);
        !inner.is_empty() && self.subtree(a).contains(&inner.start)
    }

    /// The closest block that dominates both.
    pub fn common(&self, a: Block, b: Block) -> Option<Block> {
        std::iter::successors(Some(a), |&block| self.immediate(block))
            .find(|&block| self.dominates(block, b))
    }
}

type Edges = for<'a> fn(&'a Cfg, Block) -> &'a [Block];

/// A depth-first search. Number 0 is a virtual root above the real ones.
struct Search {
    numbers: Vec<usize>,
    blocks: Vec<Block>,
    parents: Vec<usize>,
}

impl Search {
    fn new(cfg: &Cfg, roots: impl Iterator<Item = Block>, forward: Edges) -> Self {
        let count = cfg.reverse_postorder().len() + 1;
        let mut search = Self {
            numbers: vec![0; cfg.block_capacity()],
            blocks: Vec::with_capacity(count),
            parents: Vec::with_capacity(count),
        };
        search.blocks.push(Block::new(0));
        search.parents.push(0);
        let mut stack = Vec::with_capacity(count);
        for root in roots {
            stack.push((root, 0));
            while let Some((block, parent)) = stack.pop() {
                if search.numbers[block.index()] == 0 && cfg.is_reachable(block) {
                    let number = search.blocks.len();
                    search.numbers[block.index()] = number;
                    search.blocks.push(block);
                    search.parents.push(parent);
                    stack.extend(forward(cfg, block).iter().map(|&next| (next, number)));
                }
            }
        }
        search
    }

    fn immediate_dominators(&self, cfg: &Cfg, backward: Edges) -> Vec<usize> {
        let count = self.blocks.len();
        // Until a node is done, its entry in `lowest` is its own number. Afterwards it is the
        // lowest semidominator on the compressed path from the node up to its ancestor.
        let mut lowest: Vec<usize> = (0..count).collect();
        let mut ancestors = self.parents.clone();
        let mut semis = vec![0; count];
        let mut path = Vec::new();
        for node in (1..count).rev() {
            let mut semi = self.parents[node];
            let sources = backward(cfg, self.blocks[node])
                .iter()
                .map(|block| self.numbers[block.index()]);
            for source in sources.filter(|&source| source != 0) {
                let mut top = source;
                while top > node && ancestors[top] > node {
                    path.push(top);
                    top = ancestors[top];
                }
                while let Some(below) = path.pop() {
                    lowest[below] = lowest[below].min(lowest[top]);
                    ancestors[below] = ancestors[top];
                    top = below;
                }
                semi = semi.min(lowest[source]);
            }
            (semis[node], lowest[node]) = (semi, semi);
        }
        let mut idoms = self.parents.clone();
        for node in 1..count {
            while idoms[node] > semis[node] {
                idoms[node] = idoms[idoms[node]];
            }
        }
        idoms
    }
}
