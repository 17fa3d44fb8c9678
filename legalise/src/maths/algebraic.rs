//! Roots and remainders.

use ompir_ir::{Builder, MathsFunction, Type};

use super::term::{Term, iterate, power_of_two};
use super::wide::Wide;

pub(super) fn cbrt(x: Term<'_>) -> Term<'_> {
    let magnitude = x.abs();
    let (factor, exponent) = magnitude.split_exponent(1.0);
    // The offset makes the division round down.
    let third = (exponent + 3 * x.max_exponent()) / 3 - x.max_exponent();
    let cube = factor * x.two_to(exponent - third * 3);
    // Two steps of Halley's method take the chord from (1, 1) to (8, 2) to 30 bits.
    let root = (0..2).fold(cube.fma(1.0 / 7.0, 6.0 / 7.0), |root, _| {
        let reached = root * root * root;
        root * cube.fma(2.0, reached) / reached.fma(2.0, cube)
    });
    let square = Wide::product(root, root);
    let excess = square.low.fma(root, square.high.fma(root, -cube));
    let result = (root - excess / (square.high * 3.0)) * x.two_to(third);
    (magnitude.above(0.0) & magnitude.below(f64::INFINITY)).pick(result.with_sign_of(x), x)
}

pub(super) fn rsqrt(x: Term<'_>) -> Term<'_> {
    1.0 / x.sqrt()
}

pub(super) fn hypot<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let (x, y) = (x.abs(), y.abs());
    let is_ordered = x.above(y);
    let (long, short) = (is_ordered.pick(x, y), is_ordered.pick(y, x));
    // Keep the squares within the normal range.
    let (limit, shift) = (x.max_exponent() / 3, x.max_exponent() * 3 / 4);
    let (is_huge, is_tiny) = (
        long.above(power_of_two(limit)),
        long.below(power_of_two(-limit)),
    );
    let factor = |shift: i32| {
        is_huge.pick(
            power_of_two(-shift),
            is_tiny.pick(x.constant(power_of_two(shift)), 1.0),
        )
    };
    let inwards = factor(shift);
    let (long, short) = (long * inwards, short * inwards);
    let result = long.fma(long, short * short).sqrt() * factor(-shift);
    (x.equals(f64::INFINITY) | y.equals(f64::INFINITY)).pick(f64::INFINITY, result)
}

pub(super) fn fdim<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    y.at_least(x).pick(0.0, x - y)
}

/// Long division, whose digits are nearly as wide as the significand. Every step is exact.
pub(super) fn fmod<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let (dividend, divisor) = (x.abs(), y.abs());
    let is_defined = dividend.below(f64::INFINITY) & divisor.above(0.0);
    let (factor, exponent) = divisor.split_exponent(1.0);
    let take_digit = |rest: Term<'a>| {
        let wanted = rest.split_exponent(1.0).1 - (x.precision() - 4);
        let shifted = wanted.above(exponent).pick(factor.scale(wanted), divisor);
        // Rounding may make the digit one too large.
        let left = (-(rest / shifted).trunc()).fma(shifted, rest);
        left.below(0.0).pick(left + shifted, left)
    };
    let [rest] = iterate(
        [is_defined.pick(dividend, f64::NAN)],
        |[rest]| rest.at_least(divisor),
        |[rest]| [take_digit(rest)],
    );
    rest.with_sign_of(x)
}

/// The remainder from the nearest multiple of `y`, and the last three bits of that quotient.
pub(super) fn remquo<'a>(x: Term<'a>, y: Term<'a>) -> [Term<'a>; 2] {
    let divisor = y.abs();
    // A multiple that overflows is more than `x`, as it should be.
    let mut rest = x.abs().with(MathsFunction::Fmod, divisor * 8.0);
    let mut quotient = x.build(|b| b.zero(Type::I32));
    for digit in [4, 2, 1] {
        let multiple = divisor * f64::from(digit);
        let fits = rest.at_least(multiple);
        (rest, quotient) = (
            fits.pick(rest - multiple, rest),
            quotient + fits.pick(digit, 0),
        );
    }
    let short_by = divisor - rest;
    let rounds_up = rest.above(short_by) | rest.equals(short_by) & (quotient & 1).equals(1);
    [
        rounds_up.pick(-short_by, rest).negated_if(x.has_sign_bit()),
        (quotient + rounds_up.pick(1, 0)).negated_if(x.has_sign_bit() ^ y.has_sign_bit()),
    ]
}
