//! Logarithms and powers.
//!
//! With `x = m * 2^e` and `s = (m - 1) / (m + 1)`, `ln x = e ln 2 + 2s + 2s³/3 + 2s⁵/5 + ...`

use std::f64::consts;

use super::exponential::{exp_wide, itself_if_tiny};
use super::polynomial::series;
use super::term::Term;
use super::wide::{LN_2, LOG2_E, LOG10_E, TWO_THIRDS, Wide};

/// The greatest `s²`, where `m` is √2.
const MAX_SQUARE: f64 = 0.02944;

/// `s`, and `e` as a float, for a positive and finite `x`.
fn reduce(x: Term<'_>) -> (Wide<'_>, Term<'_>) {
    let (factor, exponent) = x.split_exponent(consts::FRAC_1_SQRT_2);
    let (excess, reciprocal) = (factor - 1.0, 1.0 / (factor + 1.0));
    let high = excess * reciprocal;
    let remainder = (-high).fma(excess, high.fma(-2.0, excess));
    (
        Wide::new(high, remainder * reciprocal),
        exponent.convert(x.ty()),
    )
}

/// The series from the term in `s^first` on, divided by that power.
fn series_from(first: usize, square: Term<'_>, tolerance: f64) -> Term<'_> {
    series(square, 0.0..=MAX_SQUARE, tolerance, |n| {
        2.0 / (2 * n + first) as f64
    })
}

fn plus_multiple_of_ln_2<'a>(logarithm: Wide<'a>, exponent: Term<'a>) -> Wide<'a> {
    let multiple = LN_2.wide(exponent) * exponent;
    Wide::ordered_sum(multiple.high, logarithm.high).plus_small(multiple.low + logarithm.low)
}

/// Good to a few bits more than a float holds.
fn logarithm(x: Term<'_>) -> Wide<'_> {
    let (s, exponent) = reduce(x);
    let square = s.high * s.high;
    let low = (s.high * square).fma(series_from(3, square, 8.0), s.low + s.low);
    plus_multiple_of_ln_2(
        Wide {
            high: s.high + s.high,
            low,
        },
        exponent,
    )
}

/// Good to ten bits more, which `pow` loses in the exponential.
fn precise_logarithm(x: Term<'_>) -> Wide<'_> {
    let (s, exponent) = reduce(x);
    let square = s * s;
    let two_thirds = TWO_THIRDS.wide(x);
    let series = Wide::ordered_sum(
        two_thirds.high,
        square.high * series_from(5, square.rounded(), 1.0),
    );
    let higher = square * s * series.plus_small(square.low.fma(0.4, two_thirds.low));
    let sum =
        Wide::ordered_sum(s.high + s.high, higher.high).plus_small(s.low.fma(2.0, higher.low));
    plus_multiple_of_ln_2(sum, exponent).normalised()
}

/// The logarithm of a positive and finite number.
pub(super) fn logarithm_of_wide(x: Wide<'_>) -> Wide<'_> {
    extended(logarithm, x)
}

pub(super) fn precise_logarithm_of_wide(x: Wide<'_>) -> Wide<'_> {
    extended(precise_logarithm, x)
}

fn extended<'a>(logarithm: fn(Term<'a>) -> Wide<'a>, x: Wide<'a>) -> Wide<'a> {
    let x = x.normalised();
    logarithm(x.high).plus_small(x.low / x.high).normalised()
}

/// `ordinary`, unless `x` is zero, negative, infinite or NaN.
fn with_special_cases<'a>(x: Term<'a>, ordinary: Term<'a>) -> Term<'a> {
    let special = x
        .equals(0.0)
        .pick(f64::NEG_INFINITY, x.below(0.0).pick(f64::NAN, x));
    (x.above(0.0) & x.below(f64::INFINITY)).pick(ordinary, special)
}

pub(super) fn log(x: Term<'_>) -> Term<'_> {
    with_special_cases(x, logarithm(x).rounded())
}

pub(super) fn log2(x: Term<'_>) -> Term<'_> {
    with_special_cases(x, (logarithm(x) * LOG2_E.wide(x)).rounded())
}

pub(super) fn log10(x: Term<'_>) -> Term<'_> {
    with_special_cases(x, (logarithm(x) * LOG10_E.wide(x)).rounded())
}

pub(super) fn log1p(x: Term<'_>) -> Term<'_> {
    let sum = Wide::sum(x.constant(1.0), x);
    itself_if_tiny(
        x,
        with_special_cases(
            sum.high,
            logarithm(sum.high).plus_small(sum.low / sum.high).rounded(),
        ),
    )
}

/// `ln |x|`, with the leading part infinite or NaN where that is.
fn logarithm_of_base(x: Term<'_>) -> Wide<'_> {
    let logarithm = precise_logarithm(x.abs());
    Wide::new(with_special_cases(x.abs(), logarithm.high), logarithm.low)
}

pub(super) fn pown<'a>(x: Term<'a>, exponent: Term<'a>) -> Term<'a> {
    // Both pieces convert exactly unless the result is out of range anyway.
    let [high, low] = [exponent & !0x7ff, exponent & 0x7ff].map(|piece| piece.convert(x.ty()));
    let magnitude = exp_wide(logarithm_of_base(x) * Wide::sum(high, low));
    let is_negative = (exponent & 1).equals(1) & x.has_sign_bit();
    exponent
        .equals(0)
        .pick(1.0, magnitude.negated_if(is_negative))
}

pub(super) fn pow<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let (base, magnitude) = (x.abs(), exp_wide(logarithm_of_base(x) * y));
    let has_fraction = |value: Term<'a>| value.trunc().differs_from(value);
    let is_fractional = has_fraction(y);
    let is_odd = is_fractional.pick(false, has_fraction(y * 0.5));
    let signed = (is_odd & x.has_sign_bit()).pick(-magnitude, magnitude);
    let has_no_real_root = is_fractional & x.below(0.0) & x.above(f64::NEG_INFINITY);
    let is_one = x.equals(1.0) | y.equals(0.0) | base.equals(1.0) & y.abs().equals(f64::INFINITY);
    is_one.pick(1.0, has_no_real_root.pick(f64::NAN, signed))
}
