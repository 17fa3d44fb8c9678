//! Moves out of loops the constants, copies and arithmetic that selection put in them.

use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashMap;

use super::Headroom;
use crate::flow::Shape;
use crate::mir::{Bank, Block, Function, Inst, Opcode, Operand, Regs, Temp, Traits, Unit};

/// Whether an instruction gives the same result wherever its sources are available.
fn is_movable(inst: &Inst) -> bool {
    let [def] = inst.defs() else { return false };
    let is_pure = match inst.opcode.unit() {
        Unit::Pseudo => matches!(inst.opcode, Opcode::Collect | Opcode::Address),
        Unit::Scalar => !inst.opcode.has(Traits::READS_SCC),
        // A scalar result depends on which lanes are active.
        Unit::Vector => def.is_vector(),
        Unit::Memory | Unit::Control => false,
    };
    is_pure
        && def.temp().is_some()
        && inst
            .read_regs()
            .all(|regs| matches!(regs, Regs::SHARED_BASE | Regs::PRIVATE_BASE))
}

/// Whether the `scc` that `insts[0]` may write is read.
fn feeds_scc(insts: &[Inst]) -> bool {
    let touches =
        |inst: &&Inst| inst.opcode.has(Traits::READS_SCC) || inst.opcode.has(Traits::WRITES_SCC);
    insts[0].opcode.has(Traits::WRITES_SCC)
        && insts[1..]
            .iter()
            .find(touches)
            .is_some_and(|next| next.opcode.has(Traits::READS_SCC))
}

pub(super) fn hoist_invariants(function: &mut Function, shape: &Shape, headroom: &mut Headroom) {
    let count = shape.steps.len();
    let mut own_blocks = vec![Vec::new(); count];
    (0..count).for_each(|at| {
        shape.steps[at]
            .header
            .into_iter()
            .for_each(|header| own_blocks[header].push(at))
    });
    if own_blocks.iter().all(Vec::is_empty) {
        return;
    }
    // The step whose own code defines each temporary. Those of the wave's steering have none.
    let mut homes: SecondaryMap<Temp, usize> = SecondaryMap::with_default(usize::MAX);
    for (at, data) in function.blocks.values().take(count).enumerate() {
        let phis = [Bank::Scalar, Bank::Vector]
            .into_iter()
            .flat_map(|bank| &data.node[bank].phis)
            .map(|phi| &phi.def);
        let defs = phis.chain(
            data.insts[..data.end(Bank::Vector)]
                .iter()
                .flat_map(Inst::defs),
        );
        defs.filter_map(|def| def.temp())
            .for_each(|temp| homes[temp] = at);
    }

    let mut twins: SecondaryMap<Temp, Option<Operand>> = SecondaryMap::new();
    let resolve = |twins: &SecondaryMap<Temp, Option<Operand>>, mut source: Operand| {
        while let Some((part, twin)) = source
            .part()
            .and_then(|part| Some((part, twins[part.temp]?)))
        {
            source = twin.slice(part.offset, part.size);
        }
        source
    };
    // Inner loops go first. A preheader then stands for all of its loop, in code and in headroom.
    for (header, blocks) in own_blocks
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, blocks)| !blocks.is_empty())
    {
        let preheader = Block::new(header - 1);
        let mut spare = [Bank::Scalar, Bank::Vector].map(|bank| {
            blocks
                .iter()
                .map(|&at| headroom[bank][Block::new(at)])
                .min()
                .unwrap_or(0)
        });
        let available = spare;
        let mut hoisted = Vec::new();
        let mut known: HashMap<Inst, Operand> = HashMap::new();
        for &at in blocks {
            let data = &mut function.blocks[Block::new(at)];
            let mut is_gone = vec![false; data.insts.len()];
            for index in 0..data.end(Bank::Vector) {
                let inst = &data.insts[index];
                let is_outside =
                    |source: &Operand| source.temp().is_none_or(|temp| homes[temp] < header);
                if !inst.uses().iter().all(is_outside)
                    || !is_movable(inst)
                    || feeds_scc(&data.insts[index..])
                {
                    continue;
                }
                let (Some(def), mut key) = (inst.defs()[0].part(), inst.clone().on_line(0)) else {
                    continue;
                };
                key.uses_mut()
                    .iter_mut()
                    .for_each(|source| *source = resolve(&twins, *source));
                key.defs_mut()[0] = Operand::Regs(Regs {
                    bank: def.bank,
                    first: 0,
                    size: def.size,
                });
                if let Some(&twin) = known.get(&key) {
                    twins[def.temp] = Some(twin);
                } else if let Some(left) = spare[def.bank as usize].checked_sub(def.size.into()) {
                    spare[def.bank as usize] = left;
                    known.insert(key, inst.defs()[0]);
                    hoisted.push(inst.clone());
                } else {
                    continue;
                }
                (homes[def.temp], is_gone[index]) = (header - 1, true);
            }
            let mut is_gone = is_gone.into_iter();
            data.insts.retain(|_| is_gone.next() == Some(false));
        }
        for bank in [Bank::Scalar, Bank::Vector] {
            let taken = available[bank as usize] - spare[bank as usize];
            blocks
                .iter()
                .for_each(|&at| headroom[bank][Block::new(at)] -= taken);
            headroom[bank][preheader] = headroom[bank][preheader]
                .saturating_sub(taken)
                .min(spare[bank as usize]);
        }
        let data = &mut function.blocks[preheader];
        let end = data.end(Bank::Vector);
        data.insts.splice(end..end, hoisted);
    }
    function.map_uses(|source| resolve(&twins, source));
}
