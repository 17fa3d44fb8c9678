//! Arithmetic, comparisons and choices.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use ompir_ir::{BinaryOp, Error, FloatPredicate, IntPredicate, Op, Value};

use super::Translator;

impl Translator<'_> {
    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        operands: &[Value],
    ) -> Result<clif::Value, Error> {
        let [left, right] = self.operands(operands)?;
        Ok(match op {
            BinaryOp::Add => self.ins().iadd(left, right),
            BinaryOp::Sub => self.ins().isub(left, right),
            BinaryOp::Mul => self.ins().imul(left, right),
            BinaryOp::UDiv => self.ins().udiv(left, right),
            BinaryOp::SDiv => self.ins().sdiv(left, right),
            BinaryOp::URem => self.ins().urem(left, right),
            BinaryOp::SRem => self.ins().srem(left, right),
            BinaryOp::Shl => self.ins().ishl(left, right),
            BinaryOp::LShr => self.ins().ushr(left, right),
            BinaryOp::AShr => self.ins().sshr(left, right),
            BinaryOp::And => self.ins().band(left, right),
            BinaryOp::Or => self.ins().bor(left, right),
            BinaryOp::Xor => self.ins().bxor(left, right),
            BinaryOp::FAdd => self.ins().fadd(left, right),
            BinaryOp::FSub => self.ins().fsub(left, right),
            BinaryOp::FMul => self.ins().fmul(left, right),
            BinaryOp::FDiv => self.ins().fdiv(left, right),
            BinaryOp::FRem => self.call_maths("fmod", &[left, right])?,
            _ => return Err(super::unsupported(format_args!("`{}`", op.keyword()))),
        })
    }

    pub(super) fn compare_integers(
        &mut self,
        predicate: IntPredicate,
        operands: &[Value],
    ) -> Result<clif::Value, Error> {
        let [left, right] = self.operands(operands)?;
        let condition = match predicate {
            IntPredicate::Eq => IntCC::Equal,
            IntPredicate::Ne => IntCC::NotEqual,
            IntPredicate::Ugt => IntCC::UnsignedGreaterThan,
            IntPredicate::Uge => IntCC::UnsignedGreaterThanOrEqual,
            IntPredicate::Ult => IntCC::UnsignedLessThan,
            IntPredicate::Ule => IntCC::UnsignedLessThanOrEqual,
            IntPredicate::Sgt => IntCC::SignedGreaterThan,
            IntPredicate::Sge => IntCC::SignedGreaterThanOrEqual,
            IntPredicate::Slt => IntCC::SignedLessThan,
            IntPredicate::Sle => IntCC::SignedLessThanOrEqual,
            _ => {
                return Err(super::unsupported(format_args!(
                    "`icmp {}`",
                    predicate.keyword()
                )));
            }
        };
        Ok(self.ins().icmp(condition, left, right))
    }

    pub(super) fn compare_floats(
        &mut self,
        predicate: FloatPredicate,
        operands: &[Value],
    ) -> Result<clif::Value, Error> {
        if let Some(condition) = float_condition(predicate) {
            let [left, right] = self.operands(operands)?;
            return Ok(self.ins().fcmp(condition, left, right));
        }
        Ok(match predicate {
            FloatPredicate::False => self.number(types::I8, 0),
            FloatPredicate::One => {
                let is_less = self.compare_floats(FloatPredicate::Olt, operands)?;
                let is_greater = self.compare_floats(FloatPredicate::Ogt, operands)?;
                self.ins().bor(is_less, is_greater)
            }
            _ => {
                let inverse = self.compare_floats(predicate.inverse(), operands)?;
                self.ins().bxor_imm_u(inverse, 1)
            }
        })
    }

    /// A value to test for `condition`, with what to choose if it is set and if it is not. Cranelift
    /// can then use the processor's flags, where a negation would stand in its way.
    pub(super) fn choice<T>(
        &mut self,
        condition: Value,
        [if_true, if_false]: [T; 2],
    ) -> Result<(clif::Value, [T; 2]), Error> {
        let inverse = match self.body.definition(condition) {
            Some((inst, Op::FCmp(predicate))) if float_condition(predicate).is_none() => {
                self.compare_floats(predicate.inverse(), self.body.operands(inst))?
            }
            Some((inst, Op::Binary(BinaryOp::Xor)))
                if self.module.as_unsigned(self.body.operand(inst, 1)) == Some(1) =>
            {
                self.value(self.body.operand(inst, 0))?
            }
            _ => return Ok((self.value(condition)?, [if_true, if_false])),
        };
        Ok((inverse, [if_false, if_true]))
    }

    pub(super) fn select(&mut self, operands: &[Value]) -> Result<clif::Value, Error> {
        let both = self.operands(&operands[1..])?;
        let (condition, [first, second]) = self.choice(operands[0], both)?;
        Ok(self.ins().select(condition, first, second))
    }
}

/// The comparisons that Cranelift has for every processor.
fn float_condition(predicate: FloatPredicate) -> Option<FloatCC> {
    Some(match predicate {
        FloatPredicate::Oeq => FloatCC::Equal,
        FloatPredicate::Une => FloatCC::NotEqual,
        FloatPredicate::Ogt => FloatCC::GreaterThan,
        FloatPredicate::Oge => FloatCC::GreaterThanOrEqual,
        FloatPredicate::Olt => FloatCC::LessThan,
        FloatPredicate::Ole => FloatCC::LessThanOrEqual,
        FloatPredicate::Ord => FloatCC::Ordered,
        FloatPredicate::Uno => FloatCC::Unordered,
        _ => return None,
    })
}
