//! The vector ALU: operand selection, modifiers and float modes around an operation.

use std::ops::Range;

use ompir_simulator::{Fault, FaultKind};

use super::Machine;
use super::scalar::index;
use crate::alu::{F16, Format, Operation, Precision, Type, float, low_bits};
use crate::chip::Family;
use crate::definedness::{Bits, evaluate};
use crate::instruction::{Destination, Dpp, Origin, Source, Vector};
use crate::register::{M0, Registers, V0};
use crate::wave::{RegisterFile, Wave, lanes};

/// In MODE: the rounding directions, `dx10_clamp` and `ieee`, and the only setting simulated.
const FIXED_MODE: (u64, u64) = (0x30f, 0x300);

/// One operand or result, for all lanes.
#[derive(Clone)]
struct Column {
    values: [u64; 64],
    undefined: [u64; 64],
    /// The lanes with an undefined bit. For the others, `undefined` means nothing.
    tainted: u64,
}

impl Default for Column {
    fn default() -> Self {
        Self {
            values: [0; 64],
            undefined: [0; 64],
            tainted: 0,
        }
    }
}

impl Column {
    fn get(&self, lane: usize) -> Bits {
        let undefined = if self.tainted >> lane & 1 == 0 {
            0
        } else {
            self.undefined[lane]
        };
        Bits {
            value: self.values[lane],
            undefined,
        }
    }

    fn set(&mut self, lane: usize, bits: Bits) {
        (self.values[lane], self.undefined[lane]) = (bits.value, bits.undefined);
        self.tainted = self.tainted & !(1 << lane) | u64::from(bits.undefined != 0) << lane;
    }

    fn update(&mut self, active: u64, function: impl Fn(u64) -> u64) {
        self.values[span(active)]
            .iter_mut()
            .for_each(|value| *value = function(*value));
    }

    fn update_undefined(&mut self, function: impl Fn(u64) -> u64) {
        for lane in lanes(self.tainted) {
            self.set(
                lane,
                Bits {
                    undefined: function(self.undefined[lane]),
                    ..self.get(lane)
                },
            );
        }
    }

    fn load(&mut self, file: &RegisterFile, registers: Registers, active: u64) {
        let span = span(active);
        let low = file.vector(registers.first);
        let values = self.values[span.clone()]
            .iter_mut()
            .zip(&low.values[span.clone()]);
        self.tainted = active
            & if registers.count == 1 {
                values.for_each(|(value, &low)| *value = low.into());
                low.tainted
            } else {
                let high = file.vector(registers.first + 1);
                let values = values.zip(&high.values[span]);
                values.for_each(|((value, &low), &high)| {
                    *value = u64::from(high) << 32 | u64::from(low)
                });
                low.tainted | high.tainted
            };
        for lane in lanes(self.tainted) {
            self.undefined[lane] = file.lane(registers, lane).undefined;
        }
    }

    fn broadcast(&mut self, bits: Bits, active: u64) {
        self.values[span(active)].fill(bits.value);
        self.tainted = 0;
        if bits.undefined != 0 {
            self.undefined.fill(bits.undefined);
            self.tainted = active;
        }
    }

    /// Moves values between lanes, and gives the lanes that may be written.
    fn permute(&mut self, dpp: &Dpp, exec: u64) -> u64 {
        let before = self.clone();
        let mut written = exec & dpp.enabled;
        self.tainted = 0;
        for lane in lanes(written) {
            match dpp.pattern[lane].filter(|source| dpp.fetches_inactive || exec >> source & 1 != 0)
            {
                Some(source) => self.set(lane, before.get(source.into())),
                None if dpp.reads_zero => self.set(lane, Bits::defined(0)),
                None => written &= !(1 << lane),
            }
        }
        written
    }

    fn modify(&mut self, source: &Source, wanted: Type, flush: bool, active: u64) {
        let format = source.format;
        if let Some(field) = source.field {
            let select = |bits| field.extract(bits) & low_bits(format.bits());
            self.update(active, select);
            self.update_undefined(select);
        }
        if source.abs {
            self.update(active, |bits| bits & !format.sign_bit());
            self.update_undefined(|bits| bits & !format.sign_bit());
        }
        if source.neg {
            self.update(active, |bits| bits ^ format.sign_bit());
        }
        if flush {
            self.update(active, |bits| float::flush(bits, format));
        }
        if format == Type::F16 && wanted == Type::F32 {
            self.update(active, |bits| f32::bits(F16::decode(bits) as f32));
            self.update_undefined(|_| low_bits(32));
        }
    }

    fn store(&self, file: &mut RegisterFile, result: Destination, active: u64) {
        let quick = if result.field.is_none() {
            active & !self.tainted
        } else {
            0
        };
        for (index, number) in result.registers.numbers().enumerate() {
            let register = file.vector_mut(number);
            let word = |value: u64| (value >> (32 * index)) as u32;
            let span = span(quick);
            if span.len() == quick.count_ones() as usize {
                let pairs = register.values[span.clone()]
                    .iter_mut()
                    .zip(&self.values[span]);
                pairs.for_each(|(target, &value)| *target = word(value));
            } else {
                lanes(quick).for_each(|lane| register.values[lane] = word(self.values[lane]));
            }
            register.tainted &= !quick;
        }
        lanes(active & !quick).for_each(|lane| file.set_lane(result, lane, self.get(lane)));
    }
}

/// From the first lane of a mask to its last.
fn span(mask: u64) -> Range<usize> {
    let end = 64 - mask.leading_zeros() as usize;
    end.min(mask.trailing_zeros() as usize)..end
}

/// What one operation has computed and not yet written.
#[derive(Default)]
struct Outcome {
    column: Column,
    mask: Bits,
    active: u64,
}

/// Working space, kept so that it need not be cleared for each instruction.
#[derive(Default)]
pub(crate) struct Columns {
    sources: [Column; 3],
    outcomes: [Outcome; 2],
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    In,
    Out,
}

pub(super) fn flushes(
    operation: &Operation,
    format: Type,
    direction: Direction,
    mode: u64,
) -> bool {
    let allowed = |shift: u32| mode >> (shift + direction as u32) & 1 != 0;
    match format {
        Type::F32 => operation.precision != Precision::Exact || !allowed(4),
        Type::F16 | Type::F64 => !allowed(6),
        _ => false,
    }
}

/// Applies M0 to operand `position` of an instruction, if it is indexed.
fn resolve(op: &Vector, position: usize, base: Registers, wave: &Wave) -> Result<Registers, Fault> {
    if op.relative >> position & 1 != 0 {
        index(wave, base, !0)
    } else if wave.registers.indexed >> position & 1 != 0 {
        wave.counters.check(Registers::new(M0, 1), None)?;
        index(wave, base, 0xff)
    } else {
        Ok(base)
    }
}

impl Machine<'_> {
    pub(super) fn vector(&mut self, parts: &[Vector], wave: &mut Wave) -> Result<(), Fault> {
        for (slot, op) in parts.iter().enumerate() {
            self.check_supported(op, &wave.registers)?;
            let active = self.fetch(op, wave)?;
            self.compute(op, &wave.registers, active, slot);
        }
        for (op, outcome) in parts.iter().zip(&self.columns.outcomes) {
            if let Some(result) = op.result {
                let registers = resolve(op, 3, result.registers, wave)?;
                let result = Destination {
                    registers,
                    ..result
                };
                outcome
                    .column
                    .store(&mut wave.registers, result, outcome.active);
            }
            for &mask in &op.masks_out {
                wave.registers.set_scalar(mask, outcome.mask)?;
            }
        }
        Ok(())
    }

    fn check_supported(&self, op: &Vector, file: &RegisterFile) -> Result<(), Fault> {
        if file.mode & FIXED_MODE.0 != FIXED_MODE.1 {
            let mut formats = op.operation.sources.iter().chain(&op.operation.result);
            if formats.any(|format| format.exponent_mask().is_some()) {
                let message = "only IEEE mode, rounding to nearest, is simulated";
                return Err(Fault::new(FaultKind::UnknownInstruction, message));
            }
        }
        let is_wide_shift = matches!(
            op.operation.sources,
            [Type::Int32, Type::Int64 | Type::Signed64]
        );
        if is_wide_shift && self.code.chip.family == Family::Cdna2 && file.allocation.agprs == 0 {
            let last = Registers::new(V0 + file.allocation.vgprs - 1, 1);
            if op.sources[0].origin == Origin::Registers(last) {
                let message = "gfx90a misreads a 64-bit shift's amount from the wave's last VGPR";
                return Err(Fault::new(FaultKind::Illegal, message));
            }
        }
        Ok(())
    }

    /// Reads the sources, and gives the lanes to compute.
    fn fetch(&mut self, op: &Vector, wave: &Wave) -> Result<u64, Fault> {
        let file = &wave.registers;
        let mut active = file.exec();
        for (position, column) in self.columns.sources.iter_mut().enumerate() {
            let Some(source) = op.sources.get(position) else {
                column.tainted = 0;
                continue;
            };
            let dpp = op.dpp.as_ref().filter(|_| position == 0);
            match source.origin {
                Origin::Registers(registers) if registers.is_vector() => {
                    let needed = if dpp.is_some() { !0 } else { active };
                    column.load(file, resolve(op, position, registers, wave)?, needed);
                }
                Origin::Lane => {
                    (0..64).for_each(|lane| column.set(lane, Bits::defined(lane as u64)))
                }
                Origin::Seed => column.broadcast(Bits::defined(self.seed), active),
                origin => column.broadcast(file.uniform(origin), active),
            }
            if let Some(dpp) = dpp {
                active = column.permute(dpp, active);
            }
            let flush = flushes(&op.operation, source.format, Direction::In, file.mode);
            column.modify(source, op.operation.sources[position], flush, active);
        }
        Ok(active)
    }

    fn compute(&mut self, op: &Vector, file: &RegisterFile, active: u64, slot: usize) {
        let Columns {
            sources: [a, b, c],
            outcomes,
        } = &mut self.columns;
        let outcome = &mut outcomes[slot];
        let (column, function) = (&mut outcome.column, op.operation.evaluate);
        let mask_in = op.mask_in.map_or(Bits::default(), |mask| file.scalar(mask));
        let tainted = (a.tainted | b.tainted | c.tainted | mask_in.undefined) & active;

        let mut mask = Bits::default();
        for lane in lanes(active & !tainted) {
            let flag = mask_in.value >> lane & 1 != 0;
            let (value, flag) = function(a.values[lane], b.values[lane], c.values[lane], flag);
            column.values[lane] = value;
            mask.value |= u64::from(flag) << lane;
        }
        column.tainted = 0;
        for lane in lanes(tainted) {
            let (bits, flag) = evaluate(
                function,
                [a.get(lane), b.get(lane), c.get(lane), mask_in.bit(lane)],
            );
            column.set(lane, bits);
            mask = mask.merge(flag.map(|flag| flag << lane), 1 << lane);
        }

        if let Some(format) = op.operation.result {
            if flushes(&op.operation, format, Direction::Out, file.mode) {
                column.update(active, |bits| float::flush(bits, format));
            }
            if op.clamp {
                column.update(active, |bits| float::clamp(bits, format));
            }
        }
        (outcome.mask, outcome.active) = (mask, active);
    }
}
