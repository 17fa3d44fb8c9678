//! Merges the loads, or the stores, of neighbouring words into wider ones.

use smallvec::SmallVec;

use super::share::Aliases;
use crate::mir::{Access, Bank, Function, Inst, Opcode, Operand, Segment, Temp, Temps};

/// A load or store of whole words.
#[derive(Clone, Copy)]
struct Candidate {
    group: Group,
    offset: i32,
    index: usize,
    /// What is loaded or stored.
    value: Operand,
}

/// Accesses may merge only within a group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    /// Counts the instructions so far that the access must not move across.
    epoch: usize,
    is_store: bool,
    segment: Segment,
    address: [Operand; 2],
}

fn candidates(insts: &[Inst]) -> Vec<Candidate> {
    let mut found: Vec<Candidate> = Vec::new();
    let mut epoch = 0;
    let mut last_store = None;
    for (index, inst) in insts.iter().enumerate() {
        let (segment, is_store, value, address) = match (inst.access(), inst.operands()) {
            (Some((segment, Access::Load(4..))), &[value, first, ref rest @ ..]) => {
                (segment, false, value, (first, rest))
            }
            (Some((segment, Access::Store(4..))), &[first, value, ref rest @ ..]) => {
                (segment, true, value, (first, rest))
            }
            _ => (Segment::Lds, false, Operand::None, (Operand::None, &[][..])),
        };
        let address = [
            address.0,
            address.1.first().copied().unwrap_or(Operand::None),
        ];
        // Wide LDS accesses need an alignment that is not known here, and a flat one may be to LDS.
        let merges = !inst.ordered && !matches!(segment, Segment::Lds | Segment::Flat);
        // Stores move down past each other only if they have one address and rising offsets.
        let continues = merges
            && is_store
            && last_store
                .is_some_and(|(other, end)| other == (segment, address) && end <= inst.offset);
        let is_access = inst
            .access()
            .is_some_and(|(segment, _)| segment != Segment::Constant);
        if inst.has_effect() || is_access {
            epoch += usize::from(!continues && (inst.has_effect() || last_store.is_some()));
            last_store = (merges && is_store).then_some((
                (segment, address),
                inst.offset + 4 * i32::from(value.size()),
            ));
        }
        if merges {
            let group = Group {
                epoch: if segment == Segment::Constant {
                    0
                } else {
                    epoch
                },
                is_store,
                segment,
                address,
            };
            found.push(Candidate {
                group,
                offset: inst.offset,
                index,
                value,
            });
        }
    }
    found.sort_by_key(|candidate| (candidate.group, candidate.offset));
    found
}

/// How many of `rest` fill an access of `size` words that starts with the first.
fn members(rest: &[Candidate], size: i32, may_overfetch: bool) -> Option<usize> {
    let start = rest[0].offset;
    let (mut next, mut count) = (0, 0);
    for candidate in rest {
        let (bytes, words) = (candidate.offset - start, i32::from(candidate.value.size()));
        let fits = bytes % (4 * words) == 0 && bytes / 4 + words <= size;
        if !fits || bytes / 4 < next || bytes / 4 > next && !may_overfetch {
            break;
        }
        (next, count) = (bytes / 4 + words, count + 1);
    }
    (count > 1 && (next == size || may_overfetch && 2 * next > size)).then_some(count)
}

pub(super) fn merge_accesses(function: &mut Function, arguments: Option<Temp>) {
    let mut moved = Aliases::default();
    for data in function.blocks.values_mut() {
        let mut replacements: Vec<(usize, SmallVec<[Inst; 2]>)> = Vec::new();
        for mut rest in candidates(&data.insts).chunk_by(|a, b| a.group == b.group) {
            let group = rest[0].group;
            // The hidden arguments follow a kernel's own, so reading past those is safe.
            let may_overfetch = group.segment == Segment::Constant
                && arguments.is_some()
                && group.address[0].temp() == arguments;
            let sizes: &[u8] = if group.segment == Segment::Constant {
                &[8, 4, 2]
            } else {
                &[4, 2]
            };
            while rest.len() > 1 {
                let widest = sizes
                    .iter()
                    .find_map(|&size| Some((size, members(rest, size.into(), may_overfetch)?)));
                let (chunk, after) = rest.split_at(widest.map_or(1, |(_, count)| count));
                rest = after;
                if let Some((size, _)) = widest {
                    let (index, merged) =
                        merge(&data.insts, chunk, size, &mut function.temps, &mut moved);
                    replacements.extend(
                        chunk
                            .iter()
                            .filter(|member| member.index != index)
                            .map(|member| (member.index, SmallVec::new())),
                    );
                    replacements.push((index, merged));
                }
            }
        }
        if !replacements.is_empty() {
            replacements.sort_unstable_by_key(|replacement| replacement.0);
            let mut replacements = replacements.into_iter().peekable();
            for (index, inst) in std::mem::take(&mut data.insts).into_iter().enumerate() {
                match replacements.next_if(|replacement| replacement.0 == index) {
                    Some((_, insts)) => data.insts.extend(insts),
                    None => data.insts.push(inst),
                }
            }
        }
    }
    moved.apply(function);
}

/// The code for one wide access, and the index of the member whose place it takes.
fn merge(
    insts: &[Inst],
    chunk: &[Candidate],
    size: u8,
    temps: &mut Temps,
    moved: &mut Aliases,
) -> (usize, SmallVec<[Inst; 2]>) {
    let Candidate {
        group,
        offset,
        index: lowest,
        value,
    } = chunk[0];
    let wide = temps.make(value.bank().unwrap_or(Bank::Vector), size);
    let indices = chunk.iter().map(|member| member.index);
    let mut inst = insts[lowest].clone();
    if group.is_store {
        let pieces: SmallVec<[_; 4]> = chunk.iter().map(|member| member.value).collect();
        inst.opcode = Opcode::Memory(group.segment, Access::Store(4 * size));
        inst.uses_mut()[1] = wide;
        let collect = Inst::new(Opcode::Collect, &[wide], &pieces).on_line(inst.line);
        return (indices.fold(lowest, usize::max), [collect, inst].into());
    }
    for member in chunk {
        moved.set(
            member.value,
            wide.slice(((member.offset - offset) / 4) as u8, member.value.size()),
        );
    }
    inst.opcode = Opcode::Memory(group.segment, Access::Load(4 * size));
    inst.defs_mut()[0] = wide;
    (
        indices.fold(lowest, usize::min),
        [inst].into_iter().collect(),
    )
}
