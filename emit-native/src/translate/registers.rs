//! Puts the pieces of an argument or a result in the register that carries them, and takes them out.

use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use ompir_ir::{Signedness, Type};

use super::{Translator, Values};
use crate::abi::{Form, Part};

impl Translator<'_> {
    /// The value of `part`, given all the arguments or all the results.
    pub(super) fn pack(&mut self, part: &Part, all: &[clif::Value]) -> clif::Value {
        let (pieces, ty) = (&all[part.pieces.clone()], part.ty());
        match part.form {
            Form::Integer(bits, Signedness::Signed) if bits < ty.bits() => {
                let (wide, spare) = (self.resize(pieces[0], ty), i64::from(ty.bits() - bits));
                let high = self.ins().ishl_imm_u(wide, spare);
                self.ins().sshr_imm_u(high, spare)
            }
            Form::Lanes(bits) => {
                let words: Values = pieces
                    .chunks((64 / bits) as usize)
                    .map(|lanes| self.join(lanes, bits))
                    .collect();
                let [low, high] = words[..] else {
                    return self.reinterpret(words[0], ty);
                };
                let vector = self.ins().scalar_to_vector(ty, low);
                self.ins().insertlane(vector, high, 1)
            }
            _ => self.reinterpret(pieces[0], ty),
        }
    }

    fn join(&mut self, lanes: &[clif::Value], bits: u32) -> clif::Value {
        let mut word = self.reinterpret(lanes[0], types::I64);
        for (index, &lane) in (1..).zip(&lanes[1..]) {
            let lane = self.reinterpret(lane, types::I64);
            let placed = self.ins().ishl_imm_u(lane, i64::from(index * bits));
            word = self.ins().bor(word, placed);
        }
        word
    }

    /// The bits of a register, in `i64`s.
    pub(super) fn words(&mut self, value: clif::Value) -> Values {
        if self.held_in(value).is_vector() {
            (0..2)
                .map(|lane| self.ins().extractlane(value, lane))
                .collect()
        } else {
            std::iter::once(self.reinterpret(value, types::I64)).collect()
        }
    }

    /// The pieces in `value`, given the types of all the arguments or all the results.
    pub(super) fn unpack(&mut self, part: &Part, value: clif::Value, all: &[Type]) -> Values {
        let types = &all[part.pieces.clone()];
        let Form::Lanes(bits) = part.form else {
            return std::iter::once(self.narrow_to(value, types[0])).collect();
        };
        let words = self.words(value);
        let lane = |(index, &ty): (u32, _)| {
            let start = index * bits;
            let low = self
                .ins()
                .ushr_imm_u(words[(start / 64) as usize], i64::from(start % 64));
            self.narrow_to(low, ty)
        };
        (0..).zip(types).map(lane).collect()
    }
}
