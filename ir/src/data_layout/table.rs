//! LLVM's data layout string, as a table of sizes and alignments.

use crate::{AddrSpace, Align, Error, ErrorKind, Target};

/// What a data layout says about memory. The rest of the string concerns only LLVM's back ends.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) struct DataLayout {
    pub(super) is_big_endian: bool,
    /// By address space. The generic one comes first, and stands for those that are missing.
    pointers: Vec<(u32, Pointer)>,
    /// Alignments by width, narrowest first.
    ints: Vec<(u32, Align)>,
    floats: Vec<(u32, Align)>,
    vectors: Vec<(u32, Align)>,
    /// The least alignment of a struct that is not packed.
    pub(super) structs: Align,
    /// The address spaces of functions and of stack slots.
    pub(super) code_space: u32,
    pub(super) stack_space: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Pointer {
    pub(super) bits: u32,
    pub(super) align: Align,
    /// The width in which offsets are added to it.
    pub(super) index_bits: u32,
}

impl Pointer {
    pub(super) const SHORT: Self = Self::plain(32);
    pub(super) const LONG: Self = Self::plain(64);

    pub(super) fn is_a_number(self) -> bool {
        self.index_bits == self.bits && matches!(self.bits, 8 | 16 | 32 | 64)
    }

    const fn plain(bits: u32) -> Self {
        Self {
            bits,
            align: Align::new(bits as u64 / 8).expect("a power of two"),
            index_bits: bits,
        }
    }
}

/// One thing that a layout decides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entry {
    ByteOrder,
    Pointer(u32),
    Int(u32),
    Float(u32),
    Vector(u32),
    Struct,
}

fn find<T: Copy>(table: &[(u32, T)], key: u32) -> Option<T> {
    table.iter().find(|row| row.0 == key).map(|row| row.1)
}

fn set<T>(table: &mut Vec<(u32, T)>, key: u32, value: T) {
    match table.binary_search_by_key(&key, |row| row.0) {
        Ok(index) => table[index].1 = value,
        Err(index) => table.insert(index, (key, value)),
    }
}

fn natural(bits: u32) -> Align {
    Align::covering(bits.div_ceil(8).into())
}

impl DataLayout {
    /// Lookups are linear, so the tables are bounded. No platform has a tenth as many.
    const MAX_PARTS: usize = 256;

    /// The layout of `target`. A module without one has the layout that most targets share.
    pub(crate) fn of(target: Option<Target>) -> &'static Self {
        target.unwrap_or(Target::Nvptx).layout_table()
    }

    pub(crate) fn parse(spelling: &str) -> Result<Self, Error> {
        let mut ints = [1, 8, 16, 32].map(|bits| (bits, natural(bits))).to_vec();
        ints.push((64, natural(32)));
        let mut layout = Self {
            is_big_endian: false,
            pointers: vec![(0, Pointer::LONG)],
            ints,
            floats: Vec::new(),
            vectors: Vec::new(),
            structs: Align::ONE,
            code_space: 0,
            stack_space: 0,
        };
        for (count, part) in spelling.split('-').enumerate() {
            if count == Self::MAX_PARTS {
                let message = format!("a data layout has at most {} parts", Self::MAX_PARTS);
                return Err(Error::new(ErrorKind::Limit, message));
            }
            layout.apply(part).ok_or_else(|| {
                let message = format!("`{}` in the data layout is malformed", part.escape_debug());
                Error::new(ErrorKind::Syntax, message)
            })?;
        }
        Ok(layout)
    }

    fn apply(&mut self, part: &str) -> Option<()> {
        let (letter, rest) = part.split_at_checked(1)?;
        let fields: smallvec::SmallVec<[&str; 5]> = rest.split(':').collect();
        let bits = |index: usize| {
            let bits: u32 = fields.get(index)?.parse().ok()?;
            (1..1 << 24).contains(&bits).then_some(bits)
        };
        let align = |index| Align::new(bits(index).filter(|bits| bits % 8 == 0)? as u64 / 8);
        match letter {
            "e" | "E" if rest.is_empty() => self.is_big_endian = letter == "E",
            "i" => set(&mut self.ints, bits(0)?, align(1)?),
            "f" => set(&mut self.floats, bits(0)?, align(1)?),
            "v" => set(&mut self.vectors, bits(0)?, align(1)?),
            "a" if fields.get(1) == Some(&"0") => self.structs = Align::ONE,
            "a" => self.structs = align(1)?,
            "p" => {
                // Letters may come before the address space, and its name after it.
                let space = fields[0].trim_start_matches(['e', 'u']).split('(').next()?;
                let space = if space.is_empty() {
                    0
                } else {
                    space.parse().ok()?
                };
                let pointer = Pointer {
                    bits: bits(1)?,
                    align: align(2)?,
                    index_bits: bits(if fields.len() > 4 { 4 } else { 1 })?,
                };
                set(&mut self.pointers, space, pointer);
            }
            // An address space may have a name for a number, which is never the generic one's.
            "P" => self.code_space = rest.parse().unwrap_or(u32::MAX),
            "A" => self.stack_space = rest.parse().unwrap_or(u32::MAX),
            "m" | "n" | "s" | "F" | "G" | "S" => {}
            _ => return None,
        }
        Some(())
    }

    #[inline]
    pub(super) fn pointer(&self, space: AddrSpace) -> Pointer {
        find(&self.pointers, space.0).unwrap_or(self.pointers[0].1)
    }

    /// An integer is aligned as the next wider in the table, or else as the widest.
    #[inline]
    pub(super) fn int_align(&self, bits: u32) -> Align {
        let wider = self.ints.iter().find(|row| row.0 >= bits);
        wider.or(self.ints.last()).map_or(Align::ONE, |row| row.1)
    }

    pub(super) fn float_align(&self, bits: u32) -> Align {
        find(&self.floats, bits).unwrap_or(natural(bits))
    }

    pub(super) fn vector_align(&self, bits: u64) -> Align {
        let stated = u32::try_from(bits)
            .ok()
            .and_then(|bits| find(&self.vectors, bits));
        stated.unwrap_or(Align::covering(bits.div_ceil(8)))
    }

    /// What the string has a part for.
    pub(super) fn stated_entries(&self) -> impl Iterator<Item = Entry> {
        let pointers = self.pointers.iter().map(|row| Entry::Pointer(row.0));
        pointers
            .chain(self.ints.iter().map(|row| Entry::Int(row.0)))
            .chain(self.floats.iter().map(|row| Entry::Float(row.0)))
            .chain(self.vectors.iter().map(|row| Entry::Vector(row.0)))
    }

    /// Whether `other` decides `entry` in the same way.
    pub(super) fn agrees(&self, other: &Self, entry: Entry) -> bool {
        match entry {
            Entry::ByteOrder => self.is_big_endian == other.is_big_endian,
            Entry::Pointer(space) => {
                self.pointer(AddrSpace(space)) == other.pointer(AddrSpace(space))
            }
            _ => self.align(entry) == other.align(entry),
        }
    }

    fn align(&self, entry: Entry) -> Align {
        match entry {
            Entry::ByteOrder => Align::ONE,
            Entry::Pointer(space) => self.pointer(AddrSpace(space)).align,
            Entry::Int(bits) => self.int_align(bits),
            Entry::Float(bits) => self.float_align(bits),
            Entry::Vector(bits) => self.vector_align(bits.into()),
            Entry::Struct => self.structs,
        }
    }

    /// `entry` as a part of a layout string.
    pub(super) fn spell(&self, entry: Entry) -> String {
        let align = self.align(entry).bytes() * 8;
        match entry {
            Entry::ByteOrder => if self.is_big_endian { "E" } else { "e" }.to_owned(),
            Entry::Pointer(space) => {
                let Pointer {
                    bits, index_bits, ..
                } = self.pointer(AddrSpace(space));
                let space = if space == 0 {
                    String::new()
                } else {
                    space.to_string()
                };
                if index_bits == bits {
                    format!("p{space}:{bits}:{align}")
                } else {
                    format!("p{space}:{bits}:{align}:{align}:{index_bits}")
                }
            }
            Entry::Int(bits) => format!("i{bits}:{align}"),
            Entry::Float(bits) => format!("f{bits}:{align}"),
            Entry::Vector(bits) => format!("v{bits}:{align}"),
            Entry::Struct => format!("a:{align}"),
        }
    }
}
