//! The two families of opcodes whose mnemonics are put together from parts.

use super::Bank;

/// How the operands of a comparison are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Number {
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

/// A comparison, as the set of outcomes for which it holds. Floats have a fourth: unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Comparison {
    pub(crate) number: Number,
    pub(crate) outcomes: u8,
}

impl Comparison {
    pub(crate) const LESS: u8 = 1;
    pub(crate) const EQUAL: u8 = 2;
    pub(crate) const GREATER: u8 = 4;
    pub(crate) const UNEQUAL: u8 = Self::LESS | Self::GREATER;

    pub(crate) fn new(number: Number, outcomes: u8) -> Self {
        Self { number, outcomes }
    }

    fn is_float(self) -> bool {
        matches!(self.number, Number::F32 | Number::F64)
    }

    pub(crate) fn inverse(self) -> Self {
        let all = if self.is_float() { 15 } else { 7 };
        Self {
            outcomes: self.outcomes ^ all,
            ..self
        }
    }

    /// Whether the scalar unit has this comparison.
    pub(crate) fn is_scalar(self) -> bool {
        match self.number {
            Number::I32 | Number::U32 => true,
            Number::U64 => matches!(self.outcomes, Self::EQUAL | Self::UNEQUAL),
            _ => false,
        }
    }

    pub(super) fn spell(self, bank: Bank, out: &mut String) {
        const RELATIONS: [&str; 16] = [
            "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
            "nlt", "tru",
        ];
        out.push_str(if bank == Bank::Scalar {
            "s_cmp_"
        } else {
            "v_cmp_"
        });
        let is_ne = self.outcomes == Self::UNEQUAL && bank == Bank::Vector && !self.is_float();
        out.push_str(if is_ne {
            "ne"
        } else {
            RELATIONS[usize::from(self.outcomes)]
        });
        out.push_str(match self.number {
            Number::I32 => "_i32",
            Number::U32 => "_u32",
            Number::I64 => "_i64",
            Number::U64 => "_u64",
            Number::F32 => "_f32",
            Number::F64 => "_f64",
        });
    }
}

/// The path by which an instruction reaches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Segment {
    /// Read-only memory, through the scalar cache.
    Constant,
    Global,
    Flat,
    Scratch,
    Lds,
}

/// A read-modify-write operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Atomic {
    Swap,
    CompareSwap,
    Add,
    Sub,
    And,
    Or,
    Xor,
    MinI,
    MinU,
    MaxI,
    MaxU,
    Increment,
    Decrement,
    AddFloat,
}

/// What a memory instruction does. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    /// Fills the rest of the register with zeros.
    Load(u8),
    /// Fills the rest of the register with the sign.
    LoadSigned(u8),
    Store(u8),
    /// Two elements of LDS, whose indices are the low bytes of the instruction's offset.
    LoadPair(u8),
    StorePair(u8),
    Atomic {
        operation: Atomic,
        bytes: u8,
        returns: bool,
    },
    /// Reads another lane's register through the LDS crossbar.
    Permute,
}

impl Access {
    pub(crate) fn only_reads(self) -> bool {
        matches!(
            self,
            Self::Load(_) | Self::LoadSigned(_) | Self::LoadPair(_) | Self::Permute
        )
    }

    pub(super) fn spell(self, segment: Segment, rdna: bool, out: &mut String) {
        let lds = segment == Segment::Lds;
        out.push_str(match segment {
            Segment::Constant => "s_",
            Segment::Global => "global_",
            Segment::Flat => "flat_",
            Segment::Scratch => "scratch_",
            Segment::Lds => "ds_",
        });
        let pick = |names: [&'static str; 6], bytes: u8| names[bytes.trailing_zeros() as usize];
        match self {
            Self::Load(bytes) => {
                out.push_str(if lds && !rdna { "read_" } else { "load_" });
                out.push_str(match lds || rdna {
                    true => pick(["u8", "u16", "b32", "b64", "b128", "b256"], bytes),
                    false => pick(
                        ["ubyte", "ushort", "dword", "dwordx2", "dwordx4", "dwordx8"],
                        bytes,
                    ),
                });
            }
            Self::Store(bytes) => {
                out.push_str(if lds && !rdna { "write_" } else { "store_" });
                out.push_str(match lds || rdna {
                    true => pick(["b8", "b16", "b32", "b64", "b128", "b256"], bytes),
                    false => pick(
                        ["byte", "short", "dword", "dwordx2", "dwordx4", "dwordx8"],
                        bytes,
                    ),
                });
            }
            Self::LoadSigned(bytes) => {
                out.push_str(if lds && !rdna { "read_" } else { "load_" });
                out.push_str(
                    if lds || rdna {
                        ["i8", "i16"]
                    } else {
                        ["sbyte", "sshort"]
                    }[usize::from(bytes / 2)],
                );
            }
            Self::LoadPair(bytes) | Self::StorePair(bytes) => {
                let names = if rdna {
                    ["store_2addr_", "load_2addr_"]
                } else {
                    ["write2_", "read2_"]
                };
                out.extend([
                    names[usize::from(self.only_reads())],
                    if bytes == 4 { "b32" } else { "b64" },
                ]);
            }
            Self::Permute => out.push_str("bpermute_b32"),
            Self::Atomic {
                operation,
                bytes,
                returns,
            } => operation.spell(lds, rdna, bytes, returns, out),
        }
    }
}

impl Atomic {
    fn spell(self, lds: bool, rdna: bool, bytes: u8, returns: bool, out: &mut String) {
        let (name, kind) = match self {
            Self::Swap if lds => (if rdna { "storexchg" } else { "wrxchg" }, 'b'),
            Self::CompareSwap if lds => (if rdna { "cmpstore" } else { "cmpst" }, 'b'),
            Self::Swap => ("swap", 'b'),
            Self::CompareSwap => ("cmpswap", 'b'),
            Self::Add => ("add", 'u'),
            Self::Sub => ("sub", 'u'),
            Self::And => ("and", 'b'),
            Self::Or => ("or", 'b'),
            Self::Xor => ("xor", 'b'),
            Self::MinI => ("min", 'i'),
            Self::MinU => ("min", 'u'),
            Self::MaxI => ("max", 'i'),
            Self::MaxU => ("max", 'u'),
            Self::Increment => ("inc", 'u'),
            Self::Decrement => ("dec", 'u'),
            Self::AddFloat => ("add", 'f'),
        };
        let typed = lds || rdna || self == Self::AddFloat;
        if !lds {
            out.push_str("atomic_");
        }
        if !typed && matches!(name, "min" | "max") {
            out.push(if kind == 'i' { 's' } else { 'u' });
        }
        out.push_str(name);
        if lds && returns {
            out.push_str("_rtn");
        }
        if typed {
            out.extend(['_', kind]);
            out.push_str(if bytes == 8 { "64" } else { "32" });
        } else if bytes == 8 {
            out.push_str("_x2");
        }
    }
}
