//! The intrinsics that legalisation leaves.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use ompir_ir::{Error, ErrorKind, Flags, Inst, Intrinsic};

use super::control::TRAP;
use super::{Translator, register_type, unsupported};
use crate::c_library;

impl Translator<'_> {
    pub(super) fn intrinsic(
        &mut self,
        inst: Inst,
        intrinsic: Intrinsic,
    ) -> Result<Option<clif::Value>, Error> {
        use Intrinsic::*;
        let operands = self.body.operands(inst);
        if let MemCpy | MemMove | MemSet = intrinsic {
            return self.transfer(intrinsic, operands).map(|()| None);
        }
        let (arguments, ty) = (self.all(operands)?, register_type(self.body.ty(inst)));
        Ok(Some(match (intrinsic, &arguments[..]) {
            (Abs, &[a, _]) => self.ins().iabs(a),
            (SMin, &[a, b]) => self.ins().smin(a, b),
            (SMax, &[a, b]) => self.ins().smax(a, b),
            (UMin, &[a, b]) => self.ins().umin(a, b),
            (UMax, &[a, b]) => self.ins().umax(a, b),
            (UMulHigh, &[a, b]) => self.ins().umulhi(a, b),
            (SMulHigh, &[a, b]) => self.ins().smulhi(a, b),
            (CountOnes, &[a]) => self.ins().popcnt(a),
            (LeadingZeros, &[a, _]) => self.ins().clz(a),
            (TrailingZeros, &[a, _]) => self.ins().ctz(a),
            (BitReverse, &[a]) => self.ins().bitrev(a),
            (ByteSwap, &[a]) => self.ins().bswap(a),
            (FunnelShiftLeft, &[a, b, amount]) if a == b => self.ins().rotl(a, amount),
            (FunnelShiftRight, &[a, b, amount]) if a == b => self.ins().rotr(a, amount),
            (FunnelShiftLeft | FunnelShiftRight, &[high, low, amount]) => {
                self.funnel_shift(intrinsic, high, low, amount)
            }

            (Sqrt, &[a]) => self.ins().sqrt(a),
            (FAbs, &[a]) => self.ins().fabs(a),
            (CopySign, &[a, b]) => self.ins().fcopysign(a, b),
            // As in LLVM's code for the baseline processor, so that both give the same values.
            (FMulAdd, &[a, b, c]) if self.abi.is_x86() => {
                let product = self.ins().fmul(a, b);
                self.ins().fadd(product, c)
            }
            (Fma | FMulAdd, &[a, b, c]) => self.ins().fma(a, b, c),
            (MinNum | MaxNum, &[a, b]) => {
                self.extreme_number(intrinsic, self.body.flags(inst), a, b)
            }
            (Minimum, &[a, b]) => self.ins().fmin(a, b),
            (Maximum, &[a, b]) => self.ins().fmax(a, b),
            (Floor, &[a]) => self.ins().floor(a),
            (Ceil, &[a]) => self.ins().ceil(a),
            (Trunc, &[a]) => self.ins().trunc(a),
            (RoundEven, &[a]) => self.ins().nearest(a),
            (FpToSiSat, &[a]) => self.ins().fcvt_to_sint_sat(ty, a),
            (FpToUiSat, &[a]) => self.ins().fcvt_to_uint_sat(ty, a),
            (
                Pow | Exp | Exp2 | Log | Log2 | Log10 | Sin | Cos | Tan | Asin | Acos | Atan
                | Atan2 | Sinh | Cosh | Tanh,
                _,
            ) => self.call_maths(intrinsic.name().trim_start_matches("llvm."), &arguments)?,

            (StackSave, []) => self.save_stack(),
            (StackRestore, &[top]) => {
                self.restore_stack(top);
                return Ok(None);
            }
            (Trap, []) => {
                let always = self.number(types::I8, 1);
                self.ins().trapnz(always, TRAP);
                return Ok(None);
            }
            _ => return Err(unsupported(format_args!("`{}`", intrinsic.name()))),
        }))
    }

    /// Cranelift takes amounts modulo the width, so one side moves by 1 and then by the rest.
    fn funnel_shift(
        &mut self,
        intrinsic: Intrinsic,
        high: clif::Value,
        low: clif::Value,
        amount: clif::Value,
    ) -> clif::Value {
        let rest = self.ins().bnot(amount);
        let (high, low) = if intrinsic == Intrinsic::FunnelShiftLeft {
            let low = self.ins().ushr_imm_u(low, 1);
            let high = self.ins().ishl(high, amount);
            (high, self.ins().ushr(low, rest))
        } else {
            let high = self.ins().ishl_imm_u(high, 1);
            let high = self.ins().ishl(high, rest);
            (high, self.ins().ushr(low, amount))
        };
        self.ins().bor(high, low)
    }

    /// `minnum` or `maxnum`, which give the other operand for a NaN.
    fn extreme_number(
        &mut self,
        intrinsic: Intrinsic,
        flags: Flags,
        a: clif::Value,
        b: clif::Value,
    ) -> clif::Value {
        let (low, high) = if intrinsic == Intrinsic::MinNum {
            (b, a)
        } else {
            (a, b)
        };
        let b_wins = self.ins().fcmp(FloatCC::LessThan, low, high);
        let winner = self.ins().select(b_wins, b, a);
        if flags.contains(Flags::NNAN) {
            return winner;
        }
        let is_nan = self.ins().fcmp(FloatCC::Unordered, a, a);
        self.ins().select(is_nan, b, winner)
    }

    /// Calls the function of C's maths library that has this name for `double`.
    pub(super) fn call_maths(
        &mut self,
        name: &str,
        arguments: &[clif::Value],
    ) -> Result<clif::Value, Error> {
        let ty = self.held_in(arguments[0]);
        let name = format!("{name}{}", if ty == types::F32 { "f" } else { "" });
        let address = c_library::find(&name).ok_or_else(|| {
            Error::new(
                ErrorKind::Link,
                format!("this machine's C library has no `{name}`"),
            )
        })?;
        Ok(self.call_for(ty, std::ptr::without_provenance(address), arguments))
    }
}
