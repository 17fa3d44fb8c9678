//! Blocks, and the ways from one to another.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, JumpTableData, TrapCode, types};
use hashbrown::HashMap;
use ompir_ir::{Block, Error, Inst, Op};
use smallvec::SmallVec;

use super::{Translator, register_type};

pub(super) const TRAP: TrapCode = TrapCode::unwrap_user(1);

impl Translator<'_> {
    pub(super) fn create_blocks(&mut self, blocks: &[Block]) {
        for &block in blocks {
            let dfg = &mut self.cursor.func.dfg;
            let new = *self.blocks[block].insert(dfg.make_block());
            for (index, phi) in self.body.phis(block).enumerate() {
                self.values[phi] =
                    Some(dfg.append_block_param(new, register_type(self.body.ty(phi))));
                for (source, value) in self.body.phi_entries(phi) {
                    // A source with several edges may have several entries.
                    let arguments = self.edges.entry((source, block)).or_default();
                    if arguments.len() == index {
                        arguments.push(value);
                    }
                }
            }
        }
    }

    pub(super) fn block(&self, block: Block) -> clif::Block {
        self.blocks[block].expect("every block is reachable")
    }

    pub(super) fn start_block(&mut self, block: Block) {
        let new = self.block(block);
        self.append(new);
        if block != self.body.entry() && self.body.ending(block, Op::Unreachable).is_some() {
            self.cursor.func.layout.set_cold(new);
        }
    }

    pub(super) fn append(&mut self, block: clif::Block) {
        self.cursor.func.layout.append_block(block);
        self.cursor.goto_bottom(block);
    }

    fn edge(
        &mut self,
        from: Block,
        to: Block,
    ) -> Result<(clif::Block, SmallVec<[BlockArg; 6]>), Error> {
        let values = self.edges.get(&(from, to)).cloned().unwrap_or_default();
        let arguments = self
            .all(&values)?
            .into_iter()
            .map(BlockArg::Value)
            .collect();
        Ok((self.block(to), arguments))
    }

    fn jump(&mut self, from: Block, to: Block) -> Result<(), Error> {
        let (target, arguments) = self.edge(from, to)?;
        self.ins().jump(target, &arguments);
        Ok(())
    }

    pub(super) fn terminator(&mut self, block: Block, inst: Inst) -> Result<(), Error> {
        let (operands, targets) = (self.body.operands(inst), self.body.block_operands(inst));
        match self.body.op(inst) {
            Op::Ret => self.leave(operands.first().copied())?,
            Op::Br => self.jump(block, targets[0])?,
            Op::CondBr => {
                let (condition, [first, second]) =
                    self.choice(operands[0], [targets[0], targets[1]])?;
                let (first, second) = (self.edge(block, first)?, self.edge(block, second)?);
                self.ins()
                    .brif(condition, first.0, &first.1, second.0, &second.1);
            }
            Op::Switch => self.jump_table(block, inst)?,
            _ => _ = self.ins().trap(TRAP),
        }
        Ok(())
    }

    fn jump_table(&mut self, block: Block, switch: Inst) -> Result<(), Error> {
        let (module, operands, targets) = (
            self.module,
            self.body.operands(switch),
            self.body.block_operands(switch),
        );
        let cases = || {
            operands[1..]
                .iter()
                .filter_map(|&case| module.as_signed(case))
        };
        let first = cases().min().unwrap_or(0);
        let mut table = vec![targets[0]; (cases().max().unwrap_or(0) - first) as usize + 1];
        for (case, &target) in cases().zip(&targets[1..]) {
            table[(case - first) as usize] = target;
        }

        let value = self.value(operands[0])?;
        let ty = self.held_in(value);
        let first = self.number(ty, first as u64);
        let mut index = self.ins().isub(value, first);
        if ty == types::I64 {
            let beyond = self.number(ty, table.len() as u64);
            index = self.ins().umin(index, beyond);
        }
        let index = self.resize(index, types::I32);

        // All the entries for a block with phis share one block that gives them their values.
        let (mut landings, mut order) = (HashMap::new(), Vec::new());
        let mut entry = |target: Block| {
            let own = self.block(target);
            let dfg = &mut self.cursor.func.dfg;
            let landing = *landings.entry(target).or_insert_with(|| {
                if dfg.num_block_params(own) == 0 {
                    return own;
                }
                order.push(target);
                dfg.make_block()
            });
            dfg.block_call(landing, &[])
        };
        let default = entry(targets[0]);
        let entries: Vec<_> = table.into_iter().map(entry).collect();
        let table = self
            .cursor
            .func
            .create_jump_table(JumpTableData::new(default, &entries));
        self.ins().br_table(index, table);
        for target in order {
            self.append(landings[&target]);
            self.jump(block, target)?;
        }
        Ok(())
    }
}
