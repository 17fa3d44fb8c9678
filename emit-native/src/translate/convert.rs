//! Conversions.

use std::cmp::Ordering;

use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use ompir_ir::{CastOp, Error, Type, Value};

use super::{Translator, register_type};
use crate::support::half;

impl Translator<'_> {
    pub(super) fn convert(
        &mut self,
        op: CastOp,
        operand: Value,
        to: Type,
    ) -> Result<clif::Value, Error> {
        let (from, value, ty) = (
            self.type_of(operand),
            self.value(operand)?,
            register_type(to),
        );
        Ok(match op {
            CastOp::Trunc => self.narrow_to(value, to),
            CastOp::SExt => self.sign_extend(value, from, ty),
            CastOp::FpExt if from == Type::F16 => {
                let bits = self.resize(value, types::I32);
                self.call_for(ty, half::widen as _, &[bits])
            }
            CastOp::FpTrunc if to == Type::F16 => {
                let bits = self.call_for(types::I32, half::narrow as _, &[value]);
                self.resize(bits, ty)
            }
            CastOp::FpExt => self.ins().fpromote(ty, value),
            CastOp::FpTrunc => self.ins().fdemote(ty, value),
            // The plain forms trap where these give poison, which may go unused.
            CastOp::FpToSi => self.ins().fcvt_to_sint_sat(ty, value),
            CastOp::FpToUi => self.ins().fcvt_to_uint_sat(ty, value),
            CastOp::SiToFp => self.ins().fcvt_from_sint(ty, value),
            CastOp::UiToFp => self.ins().fcvt_from_uint(ty, value),
            _ => self.reinterpret(value, ty),
        })
    }

    /// Truncates an integer, or extends it with zeros.
    pub(super) fn resize(&mut self, value: clif::Value, ty: clif::Type) -> clif::Value {
        match self.held_in(value).bits().cmp(&ty.bits()) {
            Ordering::Less => self.ins().uextend(ty, value),
            Ordering::Equal => value,
            Ordering::Greater => self.ins().ireduce(ty, value),
        }
    }

    /// Extends `value`, which stands for a `from`, with its sign.
    pub(super) fn sign_extend(
        &mut self,
        value: clif::Value,
        from: Type,
        ty: clif::Type,
    ) -> clif::Value {
        if from == Type::I1 {
            let bit = self.resize(value, ty);
            self.ins().ineg(bit)
        } else if self.held_in(value) == ty {
            value
        } else {
            self.ins().sextend(ty, value)
        }
    }

    /// The legal scalar in the low bits of `value`.
    pub(super) fn narrow_to(&mut self, value: clif::Value, ty: Type) -> clif::Value {
        let low = self.reinterpret(value, register_type(ty));
        if ty == Type::I1 {
            self.ins().band_imm_u(low, 1)
        } else {
            low
        }
    }

    /// The scalar of type `ty` that has the bits of the scalar `value`, truncated or extended with zeros.
    pub(super) fn reinterpret(&mut self, mut value: clif::Value, ty: clif::Type) -> clif::Value {
        let from = self.held_in(value);
        if from == ty {
            return value;
        }
        if from.is_float() {
            value = self
                .ins()
                .bitcast(from.as_int(), MemFlagsData::new(), value);
        }
        value = self.resize(value, ty.as_int());
        if ty.is_float() {
            self.ins().bitcast(ty, MemFlagsData::new(), value)
        } else {
            value
        }
    }
}
