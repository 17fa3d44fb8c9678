//! Assigns the registers of one bank, in one walk over its graph.
//!
//! Spilling has made everything fit, and on SSA form that is enough (Hack, "Register Allocation
//! for Programs in SSA Form"). A tuple is aligned to its size, which is a power of two, so when the
//! file is too fragmented for a result, repacking it widest first always makes room. A temporary may
//! so move during its life; each edge then gets the copies that reconcile its two ends, along with
//! those for the phis.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::affinity::Affinity;
use super::liveness::Liveness;
use crate::chip::Chip;
use crate::mir::{Bank, Block, Edge, Function, Inst, Opcode, Operand, Regs, Segment, Temp, Temps};

/// The copies that an edge needs.
#[derive(Clone, Debug)]
pub(crate) struct EdgeCopies {
    pub(crate) copy: Inst,
    /// Whether they overwrite nothing that the source's other edge needs.
    pub(crate) harmless: bool,
}

pub(crate) type Edges = HashMap<(Block, Block), EdgeCopies>;

/// A set of the registers of one bank.
#[derive(Clone, Copy, Default)]
struct RegisterSet([u64; 4]);

impl RegisterSet {
    /// An aligned tuple never straddles two words.
    fn bits(first: u16, size: u8) -> (usize, u64) {
        (usize::from(first / 64), ((1 << size) - 1) << (first % 64))
    }

    fn insert(&mut self, first: u16, size: u8) {
        let (word, bits) = Self::bits(first, size);
        self.0[word] |= bits;
    }

    fn remove(&mut self, first: u16, size: u8) {
        let (word, bits) = Self::bits(first, size);
        self.0[word] &= !bits;
    }

    fn count(&self, first: u16, size: u8) -> u32 {
        let (word, bits) = Self::bits(first, size);
        (self.0[word] & bits).count_ones()
    }
}

/// Where the live temporaries are at one end of a block, sorted by temporary.
type Places = Vec<(Temp, u16)>;

fn place_of(places: &Places, temp: Temp) -> u16 {
    let found = places.binary_search_by_key(&temp, |place| place.0);
    places[found.expect("what is live into a block is live out of its predecessors")].1
}

struct Assigner<'a> {
    bank: Bank,
    chip: Chip,
    temps: &'a Temps,
    /// The registers to use, which grow towards `budget` only if they must.
    range: Range<u16>,
    budget: u16,
    affinity: Affinity,
    taken: RegisterSet,
    /// The temporary that starts at each register.
    owner: [PackedOption<Temp>; 256],
    /// A web that is expected to want each register.
    promised: [PackedOption<Temp>; 256],
    place: SecondaryMap<Temp, u16>,
    last_use: SecondaryMap<Temp, u32>,
}

/// Replaces the bank's temporaries by registers from `range`, or if need be up to `budget`.
pub(super) fn assign(
    function: &mut Function,
    bank: Bank,
    liveness: &Liveness,
    range: Range<u16>,
    budget: u16,
) -> Edges {
    let affinity = Affinity::new(function, bank);
    let temps = std::mem::take(&mut function.temps);
    let mut assigner = Assigner {
        bank,
        chip: function.chip,
        temps: &temps,
        range,
        budget,
        affinity,
        taken: RegisterSet::default(),
        owner: [None.into(); 256],
        promised: [None.into(); 256],
        place: SecondaryMap::with_capacity(temps.len()),
        last_use: SecondaryMap::with_capacity(temps.len()),
    };
    let blocks: Vec<Block> = function.graph(bank).collect();
    let mut entries: SecondaryMap<Block, Places> = SecondaryMap::new();
    let mut exits: SecondaryMap<Block, Places> = SecondaryMap::new();
    for &block in &blocks {
        liveness.last_uses(function, block, &mut assigner.last_use);
        entries[block] = assigner.enter(function, block, liveness, &exits);
        assigner.run(&mut function.blocks[block].insts);
        exits[block] = assigner.leave();
    }

    let mut edges = Edges::new();
    for &block in &blocks {
        let succs = &function.blocks[block].node[bank].succs;
        let copies_on = |edge: &Edge| {
            assigner.reconcile(function, *edge, liveness, &exits[block], &entries[edge.to])
        };
        let copies: SmallVec<[_; 2]> = succs.iter().map(copies_on).collect();
        for (side, pairs) in copies
            .iter()
            .enumerate()
            .filter(|(_, pairs)| !pairs.is_empty())
        {
            let harmless = succs.get(1 - side).is_none_or(|other| {
                let is_written = |&(temp, first): &(Temp, u16)| {
                    let regs = Regs {
                        bank,
                        first,
                        size: temps.size(temp),
                    };
                    pairs
                        .iter()
                        .any(|(def, _)| def.regs().is_some_and(|def| def.overlaps(regs)))
                };
                copies[1 - side].is_empty() && !entries[other.to].iter().any(is_written)
            });
            let copy = Inst::parallel_copy(pairs.iter().copied());
            edges.insert((block, succs[side].to), EdgeCopies { copy, harmless });
        }
    }
    for &block in &blocks {
        for phi in &mut function.blocks[block].node[bank].phis {
            phi.def = locate(phi.def, bank, |temp| place_of(&entries[block], temp));
        }
    }
    function.temps = temps;
    edges
}

/// The registers of an operand, if it is a temporary of the bank.
fn locate(operand: Operand, bank: Bank, place: impl FnOnce(Temp) -> u16) -> Operand {
    match operand {
        Operand::Temp(part) if part.bank == bank => Regs {
            bank,
            first: place(part.temp) + u16::from(part.offset),
            size: part.size,
        }
        .into(),
        other => other,
    }
}

/// Whether an instruction may write a result before it has read all of its sources.
pub(super) fn clobbers_early(chip: Chip, opcode: Opcode) -> bool {
    match opcode {
        Opcode::VMadU64 | Opcode::VMadI64 => chip == Chip::Rdna3,
        // After a page fault the load is replayed, and needs its address again.
        Opcode::Memory(Segment::Constant, _) => chip.is_cdna(),
        _ => false,
    }
}

impl Assigner<'_> {
    fn occupy(&mut self, temp: Temp, first: u16) {
        self.taken.insert(first, self.temps.size(temp));
        self.owner[usize::from(first)] = temp.into();
        self.place[temp] = first;
    }

    fn vacate(&mut self, temp: Temp) {
        let first = self.place[temp];
        self.taken.remove(first, self.temps.size(temp));
        self.owner[usize::from(first)] = None.into();
    }

    /// Records that a temporary got its first register, which the rest of its web should take too.
    fn settle(&mut self, temp: Temp) {
        let first = self.place[temp];
        let web = self.affinity.web(temp);
        web.unplaced -= 1;
        let home = *web.home.get_or_insert(first);
        if web.unplaced > 0 && self.is_allowed(home, self.temps.size(temp)) {
            self.promise(temp, home);
        }
    }

    fn promise(&mut self, temp: Temp, first: u16) {
        self.promised[usize::from(first)..][..self.temps.size(temp).into()].fill(temp.into());
    }

    fn is_allowed(&self, first: u16, size: u8) -> bool {
        first.is_multiple_of(size.into())
            && first >= self.range.start
            && first + u16::from(size) <= self.range.end
    }

    fn is_free(&self, first: u16, size: u8) -> bool {
        self.is_allowed(first, size) && self.taken.count(first, size) == 0
    }

    fn windows(&self, size: u8) -> impl Iterator<Item = u16> + use<> {
        let step = u16::from(size);
        (self.range.start.next_multiple_of(step)..(self.range.end + 1).saturating_sub(step))
            .step_by(size.into())
    }

    /// The lowest free tuple, preferring those that no web is waiting for.
    fn first_fit(&mut self, size: u8) -> Option<u16> {
        let mut fallback = None;
        for first in self.windows(size) {
            if self.taken.count(first, size) == 0 {
                let promised = &self.promised[usize::from(first)..][..size.into()];
                if promised.iter().all(|web| {
                    web.expand()
                        .is_none_or(|web| self.affinity.web(web).unplaced == 0)
                }) {
                    return Some(first);
                }
                fallback = fallback.or(Some(first));
            }
        }
        fallback
    }

    /// The home of a temporary's web. One that is part of a tuple first picks the tuple's.
    fn home(&mut self, temp: Temp) -> Option<u16> {
        let web = self.affinity.web(temp);
        if web.home.is_some() {
            return web.home;
        }
        let (tuple, offset) = web.container?;
        let first = self
            .home(tuple)
            .or_else(|| self.first_fit(self.temps.size(tuple)))?;
        if self.is_allowed(first, self.temps.size(tuple)) {
            self.affinity.web(tuple).home = Some(first);
            self.promise(tuple, first);
        }
        Some(first + u16::from(offset))
    }

    fn choose(&mut self, temp: Temp, hint: Option<u16>) -> Option<u16> {
        let size = self.temps.size(temp);
        let preferred = [self.home(temp), hint]
            .into_iter()
            .flatten()
            .find(|&first| self.is_free(first, size));
        preferred.or_else(|| self.first_fit(size))
    }

    /// Places all of `results`, or none.
    fn try_place(&mut self, results: &[(Temp, Option<u16>)]) -> bool {
        for (index, &(temp, hint)) in results.iter().enumerate() {
            let Some(first) = self.choose(temp, hint) else {
                results[..index]
                    .iter()
                    .for_each(|&(placed, _)| self.vacate(placed));
                return false;
            };
            self.occupy(temp, first);
        }
        true
    }

    /// Places `results` by moving as little as it can. Returns the moves.
    fn repack(&mut self, results: &[(Temp, Option<u16>)]) -> Vec<(Operand, Operand)> {
        let before = self.taken;
        let live = self.leave();
        let mut waiting: Vec<_> = live
            .iter()
            .map(|&(temp, first)| (temp, Some(first)))
            .collect();
        waiting.extend(results.iter().map(|&(temp, _)| (temp, None)));
        waiting.sort_by_key(|&(temp, _)| Reverse(self.temps.size(temp)));
        let temps = self.temps;
        for class in waiting.chunk_by(|a, b| temps.size(a.0) == temps.size(b.0)) {
            let size = temps.size(class[0].0);
            let mut displaced = Vec::new();
            for &(temp, old) in class {
                match old.filter(|&first| self.is_free(first, size)) {
                    Some(first) => self.occupy(temp, first),
                    None => displaced.push(temp),
                }
            }
            for temp in displaced {
                let emptiest = |this: &Self| {
                    let free = this
                        .windows(size)
                        .filter(|&first| this.taken.count(first, size) == 0);
                    free.min_by_key(|&first| before.count(first, size))
                };
                while emptiest(self).is_none() && self.range.end < self.budget {
                    self.range.end += 1;
                }
                self.occupy(
                    temp,
                    emptiest(self).expect("spilling left room for every live temporary"),
                );
            }
        }
        let regs = |temp, first| {
            Operand::from(Regs {
                bank: self.bank,
                first,
                size: temps.size(temp),
            })
        };
        let moved = live
            .into_iter()
            .filter(|&(temp, old)| self.place[temp] != old);
        moved
            .map(|(temp, old)| (regs(temp, self.place[temp]), regs(temp, old)))
            .collect()
    }

    /// Starts a block as its first predecessor left things.
    fn enter(
        &mut self,
        function: &Function,
        block: Block,
        liveness: &Liveness,
        exits: &SecondaryMap<Block, Places>,
    ) -> Places {
        let node = &function.blocks[block].node[self.bank];
        let Some(&pred) = node.preds.first() else {
            return Places::new();
        };
        let mut places: Places = liveness
            .live_in(block)
            .iter()
            .map(|&temp| (temp, place_of(&exits[pred], temp)))
            .collect();
        places
            .iter()
            .for_each(|&(temp, first)| self.occupy(temp, first));
        if node.phis.is_empty() {
            return places;
        }
        let hint =
            |source: Operand| locate(source, self.bank, |temp| place_of(&exits[pred], temp)).regs();
        let hinted =
            |def: Operand, source| Some((def.temp()?, hint(source).map(|regs| regs.first)));
        let mut phis: Vec<_> = node
            .phis
            .iter()
            .filter_map(|phi| hinted(phi.def, phi.sources[0]))
            .collect();
        phis.sort_by_key(|&(_, hint)| hint.is_none());
        if !self.try_place(&phis) {
            self.repack(&phis);
        }
        for &(temp, _) in &phis {
            self.affinity.web(temp).home = Some(self.place[temp]);
            self.settle(temp);
        }
        places.extend(phis.iter().map(|&(temp, _)| (temp, 0)));
        places
            .iter_mut()
            .for_each(|place| place.1 = self.place[place.0]);
        places.sort_unstable();
        phis.iter()
            .for_each(|&(temp, _)| self.vacate_if_unused(temp));
        places
    }

    fn vacate_if_unused(&mut self, temp: Temp) {
        if self.last_use[temp] == 0 {
            self.vacate(temp);
        }
    }

    /// Empties the file, and returns what was in it.
    fn leave(&mut self) -> Places {
        let mut places = Places::new();
        for (word, mut bits) in std::mem::take(&mut self.taken).0.into_iter().enumerate() {
            while bits != 0 {
                let first = word * 64 + bits.trailing_zeros() as usize;
                places.extend(self.owner[first].take().map(|temp| (temp, first as u16)));
                bits &= bits - 1;
            }
        }
        places.sort_unstable();
        places
    }

    fn run(&mut self, insts: &mut Vec<Inst>) {
        let bank = self.bank;
        let mut repacks = Vec::new();
        for (index, inst) in insts.iter_mut().enumerate() {
            let mut dying: SmallVec<[Temp; 4]> = SmallVec::new();
            for temp in inst.used(bank) {
                if self.last_use[temp] == index as u32 + 1 && !dying.contains(&temp) {
                    dying.push(temp);
                }
            }
            let hint = self.in_place(inst);
            let results: SmallVec<[_; 2]> = inst.defined(bank).map(|temp| (temp, hint)).collect();

            let mut reuses = !clobbers_early(self.chip, inst.opcode);
            if reuses {
                dying.iter().for_each(|&temp| self.vacate(temp));
            }
            if !self.try_place(&results) {
                dying
                    .iter()
                    .for_each(|&temp| self.occupy(temp, self.place[temp]));
                reuses = false;
                repacks.push((
                    index,
                    Inst::parallel_copy(self.repack(&results)).on_line(inst.line),
                ));
            }
            if !reuses {
                dying.iter().for_each(|&temp| self.vacate(temp));
            }

            inst.uses_mut()
                .iter_mut()
                .for_each(|source| *source = locate(*source, bank, |temp| self.place[temp]));
            inst.defs_mut()
                .iter_mut()
                .for_each(|def| *def = locate(*def, bank, |temp| self.place[temp]));
            for &(temp, _) in &results {
                self.settle(temp);
                self.vacate_if_unused(temp);
            }
        }
        if !repacks.is_empty() {
            let mut repacks = repacks.into_iter().peekable();
            for (index, inst) in std::mem::take(insts).into_iter().enumerate() {
                insts.extend(
                    repacks
                        .next_if(|(at, _)| *at == index)
                        .map(|(_, copy)| copy),
                );
                insts.push(inst);
            }
        }
    }

    /// Where the result of a `Collect` would leave one of its pieces unmoved.
    fn in_place(&self, inst: &Inst) -> Option<u16> {
        let pieces = (inst.opcode == Opcode::Collect).then(|| inst.pieces())?;
        let start = |(offset, piece): (u8, Operand)| {
            let part = piece.part().filter(|part| part.bank == self.bank)?;
            (self.place[part.temp] + u16::from(part.offset)).checked_sub(offset.into())
        };
        pieces
            .filter_map(start)
            .find(|first| first.is_multiple_of(inst.defs()[0].size().into()))
    }

    fn reconcile(
        &self,
        function: &Function,
        edge: Edge,
        liveness: &Liveness,
        exit: &Places,
        entry: &Places,
    ) -> Vec<(Operand, Operand)> {
        let node = &function.blocks[edge.to].node[self.bank];
        if node.preds.len() == 1 && node.phis.is_empty() {
            return Vec::new();
        }
        let through = liveness
            .live_in(edge.to)
            .iter()
            .map(|&temp| (self.temps.whole(temp), self.temps.whole(temp)));
        let phis = node
            .phis
            .iter()
            .map(|phi| (phi.def, phi.sources[edge.index as usize]));
        let located = |(def, source)| {
            (
                locate(def, self.bank, |temp| place_of(entry, temp)),
                locate(source, self.bank, |temp| place_of(exit, temp)),
            )
        };
        through
            .chain(phis)
            .map(located)
            .filter(|&(def, source)| def != source && source != Operand::None)
            .collect()
    }
}
