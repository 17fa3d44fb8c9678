//! The state of one wave.

use ompir_simulator::{Bytes, Fault, FaultKind};

use crate::alu::low_bits;
use crate::counters::Counters;
use crate::definedness::{Bits, scramble};
use crate::global::Cache;
use crate::instruction::{Destination, Origin, Surroundings};
use crate::register::{A0, EXEC, NULL, Registers, SCALAR_LIMIT, V0};
use crate::scalar_hazard::ScalarWrites;

/// The lanes of a mask, lowest first.
pub(crate) fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 64);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[derive(Clone, PartialEq)]
pub(crate) struct VectorRegister {
    pub values: [u32; 64],
    undefined: [u32; 64],
    /// The lanes with an undefined bit. For the others, `undefined` means nothing.
    pub tainted: u64,
}

impl VectorRegister {
    pub(crate) fn get(&self, lane: usize) -> Bits {
        let undefined = if self.tainted >> lane & 1 == 0 {
            0
        } else {
            self.undefined[lane]
        };
        Bits {
            value: self.values[lane].into(),
            undefined: undefined.into(),
        }
    }

    pub(crate) fn set(&mut self, lane: usize, bits: Bits) {
        self.values[lane] = bits.value as u32;
        self.undefined[lane] = bits.undefined as u32;
        self.tainted = self.tainted & !(1 << lane) | u64::from(bits.undefined as u32 != 0) << lane;
    }
}

/// How many registers of each kind a kernel's waves have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Allocation {
    pub sgprs: u16,
    pub vgprs: u16,
    pub agprs: u16,
}

impl Allocation {
    pub(crate) fn check(self, registers: Registers) -> Result<(), Fault> {
        let (base, count, kind) = match registers.first {
            A0.. => (A0, self.agprs, "AGPRs"),
            V0.. => (V0, self.vgprs, "VGPRs"),
            crate::register::SGPR_LIMIT.. => return Ok(()),
            _ => (0, self.sgprs, "SGPRs"),
        };
        if registers.numbers().end - base <= count {
            return Ok(());
        }
        let message = format!("{registers} is used, but the descriptor allows {count} {kind}");
        Err(Fault::new(FaultKind::BeyondDeclared, message))
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct RegisterFile {
    pub allocation: Allocation,
    scalars: [Bits; SCALAR_LIMIT as usize],
    /// The VGPRs, then the AGPRs.
    vectors: Vec<VectorRegister>,
    pub scc: Bits,
    pub mode: u64,
    /// The operands that M0 indexes while VGPR indexing is on.
    pub indexed: u8,
}

impl RegisterFile {
    /// Registers that hold junk, with EXEC off.
    pub(crate) fn new(allocation: Allocation, mode: u64, seed: u64) -> Self {
        let vector = |number: u16| VectorRegister {
            values: std::array::from_fn(|lane| {
                scramble(seed ^ u64::from(number) << 8 ^ lane as u64) as u32
            }),
            undefined: [!0; 64],
            tainted: !0,
        };
        let mut scalars =
            std::array::from_fn(|number| Bits::junk(!seed ^ number as u64).map(|bits| bits >> 32));
        for number in [NULL, EXEC, EXEC + 1] {
            scalars[usize::from(number)] = Bits::defined(0);
        }
        let vectors = (0..allocation.vgprs + allocation.agprs)
            .map(vector)
            .collect();
        Self {
            allocation,
            scalars,
            vectors,
            scc: Bits::junk(seed).bit(0),
            mode,
            indexed: 0,
        }
    }

    pub(crate) fn exec(&self) -> u64 {
        self.scalar(Registers::new(EXEC, 2)).value
    }

    /// One or two scalar registers.
    pub(crate) fn scalar(&self, registers: Registers) -> Bits {
        let first = usize::from(registers.first);
        let low = self.scalars[first];
        if registers.count == 1 {
            low
        } else {
            join(low, self.scalars[first + 1])
        }
    }

    pub(crate) fn set_scalar(&mut self, registers: Registers, bits: Bits) -> Result<(), Fault> {
        if registers.first == NULL {
            return Ok(());
        }
        for (index, number) in registers.numbers().enumerate() {
            let word = bits.map(|bits| bits >> (32 * index) & low_bits(32));
            if number >= EXEC {
                decided(word, "the exec mask")?;
            }
            self.scalars[usize::from(number)] = word;
        }
        Ok(())
    }

    /// An operand that is the same in all lanes.
    pub(crate) fn uniform(&self, origin: Origin) -> Bits {
        match origin {
            Origin::Registers(registers) => self.scalar(registers),
            Origin::Constant(value) => Bits::defined(value),
            Origin::Scc => self.scc,
            Origin::Lane | Origin::Seed => unreachable!("only the vector ALU has {origin:?}"),
        }
    }

    fn position(&self, number: u16) -> usize {
        usize::from(if number >= A0 {
            number - A0 + self.allocation.vgprs
        } else {
            number - V0
        })
    }

    pub(crate) fn vector(&self, number: u16) -> &VectorRegister {
        &self.vectors[self.position(number)]
    }

    pub(crate) fn vector_mut(&mut self, number: u16) -> &mut VectorRegister {
        let position = self.position(number);
        &mut self.vectors[position]
    }

    /// One lane of one or two vector registers.
    pub(crate) fn lane(&self, registers: Registers, lane: usize) -> Bits {
        let low = self.vector(registers.first).get(lane);
        if registers.count == 1 {
            low
        } else {
            join(low, self.vector(registers.first + 1).get(lane))
        }
    }

    pub(crate) fn set_lane(&mut self, result: Destination, lane: usize, bits: Bits) {
        let Destination { registers, field } = result;
        let register = self.vector_mut(registers.first);
        let Some((field, surroundings)) = field else {
            register.set(lane, bits);
            if registers.count > 1 {
                self.vector_mut(registers.first + 1)
                    .set(lane, bits.map(|bits| bits >> 32));
            }
            return;
        };
        let around = match surroundings {
            Surroundings::Preserved => register.get(lane),
            Surroundings::Zeroed => Bits::defined(0),
            Surroundings::Undefined => Bits::junk(bits.value),
            Surroundings::SignExtended => bits
                .bit(field.width as usize - 1)
                .map(|sign| sign.wrapping_neg() << field.shift),
        };
        register.set(
            lane,
            around.merge(bits.map(|bits| bits << field.shift), field.mask()),
        );
    }
}

fn join(low: Bits, high: Bits) -> Bits {
    Bits {
        value: low.value | high.value << 32,
        undefined: low.undefined | high.undefined << 32,
    }
}

/// The value of something that must not depend on an undefined bit.
pub(crate) fn decided(bits: Bits, what: &str) -> Result<u64, Fault> {
    if bits.undefined == 0 {
        return Ok(bits.value);
    }
    let message = format!("{what} depends on undefined bits ({:#x})", bits.undefined);
    Err(Fault::new(FaultKind::Undefined, message))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Running,
    AtBarrier,
    Ended,
}

pub(crate) struct Wave {
    /// Its number within its block.
    pub number: usize,
    pub cache: Cache,
    /// The index of its next instruction.
    pub next: usize,
    pub status: Status,
    pub registers: RegisterFile,
    pub counters: Counters,
    pub scalar_writes: ScalarWrites,
    /// Whether it is between the two halves of a barrier.
    pub has_signalled: bool,
    /// Each lane's stack, as far as it has been used.
    pub stacks: Vec<Bytes>,
    /// What `flat_scratch` must hold for them to be reached.
    pub scratch_address: u64,
}
