//! The order of blocks in a function and of instructions in a block, as linked lists.

use std::iter::{from_fn, successors};
use std::sync::OnceLock;

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::{Block, Body, Cfg, Inst, Op};

#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    insts: PrimaryMap<Inst, InstNode>,
    blocks: PrimaryMap<Block, BlockNode>,
    first_block: PackedOption<Block>,
    last_block: PackedOption<Block>,
    /// Dropped by any edit of the list of blocks, or of what ends one.
    pub(super) cfg: OnceLock<Cfg>,
}

#[derive(Clone, Copy, Debug, Default)]
struct InstNode {
    block: PackedOption<Block>,
    previous: PackedOption<Inst>,
    next: PackedOption<Inst>,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockNode {
    previous: PackedOption<Block>,
    next: PackedOption<Block>,
    first_inst: PackedOption<Inst>,
    last_inst: PackedOption<Inst>,
}

impl Layout {
    pub(super) fn reserve_insts(&mut self, count: usize) {
        self.insts.reserve_exact(count);
    }

    pub(super) fn reserve_blocks(&mut self, count: usize) {
        self.blocks.reserve_exact(count);
    }

    /// To be told when the operation or the block operands of `inst` change.
    #[inline]
    pub(super) fn note_edit_of(&mut self, inst: Inst) {
        if self.insts[inst].next.is_none() && self.insts[inst].block.is_some() {
            self.cfg.take();
        }
    }

    #[inline]
    pub(super) fn add_inst(&mut self) {
        self.insts.push(InstNode::default());
    }

    pub(super) fn add_block(&mut self) {
        self.cfg.take();
        self.blocks.push(BlockNode::default());
    }

    /// Makes `next` follow `previous` in `block`, where none stands for that end of it.
    #[inline]
    fn join_insts(&mut self, block: Block, previous: PackedOption<Inst>, next: PackedOption<Inst>) {
        match previous.expand() {
            Some(previous) => self.insts[previous].next = next,
            None => self.blocks[block].first_inst = next,
        }
        match next.expand() {
            Some(next) => self.insts[next].previous = previous,
            None => {
                self.blocks[block].last_inst = previous;
                self.cfg.take();
            }
        }
    }

    fn join_blocks(&mut self, previous: PackedOption<Block>, next: PackedOption<Block>) {
        self.cfg.take();
        match previous.expand() {
            Some(previous) => self.blocks[previous].next = next,
            None => self.first_block = next,
        }
        match next.expand() {
            Some(next) => self.blocks[next].previous = previous,
            None => self.last_block = previous,
        }
    }
}

impl Body {
    /// The block where the function starts.
    ///
    /// # Panics
    ///
    /// If the body has no block, which the verifier refuses.
    pub fn entry(&self) -> Block {
        self.layout.first_block.expect("a body has an entry block")
    }

    /// The blocks, in order.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone {
        successors(self.layout.first_block.expand(), |&block| {
            self.next_block(block)
        })
    }

    /// The block after `block`.
    #[inline]
    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.layout.blocks[block].next.expand()
    }

    /// Whether `block` is in the layout.
    #[inline]
    pub fn has_block(&self, block: Block) -> bool {
        self.layout.first_block == block.into()
            || self
                .layout
                .blocks
                .get(block)
                .is_some_and(|node| node.previous.is_some())
    }

    /// Creates a block at the end of the function.
    pub fn append_new_block(&mut self, name: Option<crate::Name>) -> Block {
        let block = self.create_block(name);
        self.append_block(block);
        block
    }

    /// Puts or moves `block` at the end of the function.
    pub fn append_block(&mut self, block: Block) {
        self.unplace_block(block);
        self.place_block(block, self.layout.last_block, None.into());
    }

    /// Puts or moves `block` after another block.
    pub fn insert_block_after(&mut self, block: Block, after: Block) {
        self.unplace_block(block);
        self.place_block(block, after.into(), self.layout.blocks[after].next);
    }

    /// Puts or moves `block` before another block.
    pub fn insert_block_before(&mut self, block: Block, before: Block) {
        self.unplace_block(block);
        self.place_block(block, self.layout.blocks[before].previous, before.into());
    }

    fn place_block(
        &mut self,
        block: Block,
        previous: PackedOption<Block>,
        next: PackedOption<Block>,
    ) {
        self.layout.join_blocks(previous, block.into());
        self.layout.join_blocks(block.into(), next);
    }

    fn unplace_block(&mut self, block: Block) {
        if self.has_block(block) {
            let node = &mut self.layout.blocks[block];
            let (previous, next) = (node.previous.take(), node.next.take());
            self.layout.join_blocks(previous.into(), next.into());
        }
    }

    /// Removes `block` and its instructions. Branches to it, phi entries for it and uses of
    /// its results must go too.
    pub fn remove_block(&mut self, block: Block) {
        while let Some(inst) = self.last_inst(block) {
            self.remove_inst(inst);
        }
        self.unplace_block(block);
    }

    /// The instructions of `block`, in order.
    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        successors(self.first_inst(block), |&inst| self.next_inst(inst))
    }

    /// The instructions of all blocks, in order.
    #[inline]
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> + Clone {
        // `flat_map` takes several times as long, and every pass is here.
        let (mut next_block, mut next_inst) =
            (self.layout.first_block, PackedOption::<Inst>::default());
        from_fn(move || {
            loop {
                if let Some(inst) = next_inst.expand() {
                    next_inst = self.layout.insts[inst].next;
                    return Some(inst);
                }
                let block = &self.layout.blocks[next_block.expand()?];
                (next_block, next_inst) = (block.next, block.first_inst);
            }
        })
    }

    /// The block of `inst`; `None` for a parameter and for what is not placed.
    #[inline]
    pub fn block_of(&self, inst: Inst) -> Option<Block> {
        self.layout.insts[inst].block.expand()
    }

    /// The first instruction of `block`.
    #[inline]
    pub fn first_inst(&self, block: Block) -> Option<Inst> {
        self.layout.blocks[block].first_inst.expand()
    }

    /// The last instruction of `block`.
    #[inline]
    pub fn last_inst(&self, block: Block) -> Option<Inst> {
        self.layout.blocks[block].last_inst.expand()
    }

    /// The instruction after `inst` in its block.
    #[inline]
    pub fn next_inst(&self, inst: Inst) -> Option<Inst> {
        self.layout.insts[inst].next.expand()
    }

    /// The instruction before `inst` in its block.
    #[inline]
    pub fn previous_inst(&self, inst: Inst) -> Option<Inst> {
        self.layout.insts[inst].previous.expand()
    }

    /// The first instruction of `block` that other code may be put before.
    pub fn first_non_phi(&self, block: Block) -> Option<Inst> {
        self.insts(block)
            .find(|&inst| !matches!(self.op(inst), Op::Phi | Op::LandingPad))
    }

    /// Puts or moves `inst` at the end of `block`.
    #[inline]
    pub fn append_inst(&mut self, inst: Inst, block: Block) {
        self.unplace(inst);
        self.place(
            inst,
            block,
            self.layout.blocks[block].last_inst,
            None.into(),
        );
    }

    /// Puts or moves `inst` at the start of `block`.
    pub fn prepend_inst(&mut self, inst: Inst, block: Block) {
        self.unplace(inst);
        self.place(
            inst,
            block,
            None.into(),
            self.layout.blocks[block].first_inst,
        );
    }

    /// Puts or moves `inst` before another instruction, which is in a block.
    pub fn insert_before(&mut self, inst: Inst, before: Inst) {
        self.unplace(inst);
        let node = self.layout.insts[before];
        self.place(
            inst,
            node.block.expect("the anchor is in a block"),
            node.previous,
            before.into(),
        );
    }

    /// Puts or moves `inst` after another instruction, which is in a block.
    pub fn insert_after(&mut self, inst: Inst, after: Inst) {
        self.unplace(inst);
        let node = self.layout.insts[after];
        self.place(
            inst,
            node.block.expect("the anchor is in a block"),
            after.into(),
            node.next,
        );
    }

    #[inline]
    fn place(
        &mut self,
        inst: Inst,
        block: Block,
        previous: PackedOption<Inst>,
        next: PackedOption<Inst>,
    ) {
        self.note_move_of(inst);
        self.layout.insts[inst].block = block.into();
        self.layout.join_insts(block, previous, inst.into());
        self.layout.join_insts(block, inst.into(), next);
    }

    /// Takes `inst` out of its block, keeping its operands and uses.
    #[inline]
    pub fn unplace(&mut self, inst: Inst) {
        let node = std::mem::take(&mut self.layout.insts[inst]);
        if let Some(block) = node.block.expand() {
            self.layout.join_insts(block, node.previous, node.next);
            self.note_move_of(inst);
        }
    }

    #[inline]
    fn note_move_of(&mut self, inst: Inst) {
        if !matches!(self.op(inst), Op::Br) {
            self.revise();
        }
    }
}
