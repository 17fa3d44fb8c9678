//! The functions that take a float apart or put one together. All are exact.

use ompir_ir::{Builder, Operand, Type};

use super::term::{Term, power_of_two};

pub(super) fn scalbln<'a>(x: Term<'a>, exponent: Term<'a>) -> Term<'a> {
    let limit = 4 * x.max_exponent();
    let bounded =
        (exponent.below(-limit)).pick(-limit, exponent.above(limit).pick(limit, exponent));
    x.ldexp(bounded.convert(Type::I32))
}

pub(super) fn frexp(x: Term<'_>) -> [Term<'_>; 2] {
    let (fraction, exponent) = x.abs().split_exponent(0.5);
    let is_ordinary = x.is_finite() & x.differs_from(0.0);
    [
        is_ordinary.pick(fraction.with_sign_of(x), x),
        is_ordinary.pick(exponent, 0),
    ]
}

pub(super) fn modf(x: Term<'_>) -> [Term<'_>; 2] {
    let fraction = x.is_whole().pick(0.0, x - x.trunc());
    [fraction.with_sign_of(x), x.trunc()]
}

/// `FP_ILOGB0` and `FP_ILOGBNAN` are both `INT_MIN`, as on x86-64 Linux.
pub(super) fn ilogb(x: Term<'_>) -> Term<'_> {
    let exponent = x
        .is_infinite()
        .pick(i32::MAX, x.abs().split_exponent(1.0).1);
    x.abs().above(0.0).pick(exponent, i32::MIN)
}

pub(super) fn logb(x: Term<'_>) -> Term<'_> {
    let exponent = x.abs().split_exponent(1.0).1.convert(x.ty());
    (x.equals(0.0)).pick(f64::NEG_INFINITY, x.is_finite().pick(exponent, x.abs()))
}

/// `goal` may be the more precise.
pub(super) fn nexttoward<'a>(x: Term<'a>, goal: Term<'a>) -> Term<'a> {
    let (start, rounded_goal) = (x.convert(goal.ty()), goal.convert(x.ty()));
    let is_zero = x.equals(0.0);
    let grows = is_zero | start.below(goal) ^ x.has_sign_bit();
    let bits = is_zero.pick(x.with_sign_of(rounded_goal), x).bits();
    let next = grows.pick(bits + 1, bits - 1).reinterpret(x.ty());
    let next = start.equals(goal).pick(rounded_goal, next);
    (x.is_nan() | goal.is_nan()).pick(f64::NAN, next)
}

/// With glibc's numbers for the classes.
pub(super) fn fpclassify(x: Term<'_>) -> Term<'_> {
    let nonzero = x.abs().below(x.least_normal()).pick(3, 4);
    let finite = x.equals(0.0).pick(2, nonzero);
    x.is_finite().pick(finite, x.is_infinite().pick(1, 0))
}

// Fortran's intrinsics

/// `huge` is the result for what is not finite, and gives the result its type.
pub(super) fn exponent(x: Term<'_>, huge: impl Into<Operand>) -> Term<'_> {
    let huge = x.build(|b| b.value(huge));
    x.is_finite().pick(frexp(x)[1].convert(huge.ty()), huge)
}

pub(super) fn fraction(x: Term<'_>) -> Term<'_> {
    x.is_finite().pick(frexp(x)[0], f64::NAN)
}

pub(super) fn set_exponent<'a>(x: Term<'a>, exponent: Term<'a>) -> Term<'a> {
    scalbln(fraction(x), exponent)
}

pub(super) fn spacing(x: Term<'_>) -> Term<'_> {
    let exponent = frexp(x)[1] - x.precision();
    let is_normal = x.differs_from(0.0) & exponent.above(-x.max_exponent());
    (x.is_finite()).pick(
        is_normal.pick(x.two_to(exponent), x.least_normal()),
        f64::NAN,
    )
}

pub(super) fn rrspacing(x: Term<'_>) -> Term<'_> {
    fraction(x).abs() * power_of_two(x.precision())
}
