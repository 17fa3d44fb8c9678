//! Which temporaries of one bank are live where.
//!
//! Each temporary's range is found by walking up from its uses to its definition, so the work is
//! proportional to the size of the answer.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::mir::{Bank, Block, Function, Opcode, Temp};

pub(crate) struct Liveness {
    bank: Bank,
    /// Sorted, and without the block's own phis.
    live_in: SecondaryMap<Block, Vec<Temp>>,
}

/// The last use of a temporary that outlives the block.
pub(crate) const LIVE_OUT: u32 = u32::MAX;

impl Liveness {
    pub(crate) fn new(function: &Function, bank: Bank) -> Self {
        let mut home: SecondaryMap<Temp, PackedOption<Block>> =
            SecondaryMap::with_capacity(function.temps.len());
        let mut exposed = Vec::new();
        for block in function.graph(bank) {
            let data = &function.blocks[block];
            for temp in data.node[bank].phis.iter().filter_map(|phi| phi.def.temp()) {
                home[temp] = block.into();
            }
            for inst in &data.insts {
                exposed.extend(
                    inst.used(bank)
                        .filter(|&temp| home[temp] != block.into())
                        .map(|temp| (temp, block)),
                );
                for temp in inst.defined(bank) {
                    home[temp] = block.into();
                }
            }
            let passed = function
                .phi_sources(bank, block)
                .filter_map(|source| source.temp());
            exposed.extend(
                passed
                    .filter(|&temp| home[temp] != block.into())
                    .map(|temp| (temp, block)),
            );
        }
        exposed.sort_unstable();

        let mut live_in: SecondaryMap<Block, Vec<Temp>> =
            SecondaryMap::with_capacity(function.blocks.len());
        let mut work = Vec::new();
        for (temp, block) in exposed {
            work.push(block);
            while let Some(block) = work.pop() {
                if live_in[block].last() != Some(&temp) {
                    live_in[block].push(temp);
                    let preds = &function.blocks[block].node[bank].preds;
                    work.extend(preds.iter().filter(|&&pred| home[temp] != pred.into()));
                }
            }
        }
        Self { bank, live_in }
    }

    pub(crate) fn live_in(&self, block: Block) -> &[Temp] {
        &self.live_in[block]
    }

    /// The temporaries that outlive a block, some of them more than once.
    pub(crate) fn live_out(&self, function: &Function, block: Block) -> impl Iterator<Item = Temp> {
        let succs = &function.blocks[block].node[self.bank].succs;
        let through = succs
            .iter()
            .flat_map(|edge| self.live_in[edge.to].iter().copied());
        through.chain(
            function
                .phi_sources(self.bank, block)
                .filter_map(|source| source.temp()),
        )
    }

    /// Sets, for each temporary that is live in the block, one more than the index of its last
    /// use: 0 if it has none, and [`LIVE_OUT`] if it outlives the block.
    pub(crate) fn last_uses(
        &self,
        function: &Function,
        block: Block,
        last_use: &mut SecondaryMap<Temp, u32>,
    ) {
        let data = &function.blocks[block];
        for temp in data.node[self.bank]
            .phis
            .iter()
            .filter_map(|phi| phi.def.temp())
        {
            last_use[temp] = 0;
        }
        for (index, inst) in data.insts.iter().enumerate() {
            inst.used(self.bank)
                .for_each(|temp| last_use[temp] = index as u32 + 1);
            inst.defined(self.bank).for_each(|temp| last_use[temp] = 0);
        }
        self.live_out(function, block)
            .for_each(|temp| last_use[temp] = LIVE_OUT);
    }

    pub(crate) fn pressure(&self, function: &Function) -> Pressure {
        let mut pressure = Pressure::default();
        let mut last_use = SecondaryMap::with_capacity(function.temps.len());
        let size = |temp| u32::from(function.temps.size(temp));
        for block in function.graph(self.bank) {
            self.last_uses(function, block, &mut last_use);
            let data = &function.blocks[block];
            let phis = || {
                data.node[self.bank]
                    .phis
                    .iter()
                    .filter_map(|phi| phi.def.temp())
            };
            let mut live: u32 = self.live_in[block]
                .iter()
                .copied()
                .chain(phis())
                .map(size)
                .sum();
            let mut peak = live;
            pressure.without_reuse = pressure.without_reuse.max(live);
            live -= phis()
                .filter(|&temp| last_use[temp] == 0)
                .map(size)
                .sum::<u32>();
            for (index, inst) in data.insts.iter().enumerate() {
                pressure.crosses_call |= inst.opcode == Opcode::Call && live > 0;
                live += inst.defined(self.bank).map(size).sum::<u32>();
                pressure.without_reuse = pressure.without_reuse.max(live);
                for temp in inst.used(self.bank) {
                    if last_use[temp] == index as u32 + 1 {
                        last_use[temp] = 0;
                        live -= size(temp);
                    }
                }
                peak = peak.max(live);
                live -= inst
                    .defined(self.bank)
                    .filter(|&temp| last_use[temp] == 0)
                    .map(size)
                    .sum::<u32>();
            }
            pressure.peak = pressure.peak.max(peak);
            pressure.by_block[block] = peak;
        }
        pressure
    }
}

/// How many registers a function needs at once.
#[derive(Default)]
pub(crate) struct Pressure {
    pub(crate) peak: u32,
    pub(crate) by_block: SecondaryMap<Block, u32>,
    /// The peak if no result may take the register of an operand.
    pub(crate) without_reuse: u32,
    pub(crate) crosses_call: bool,
}
