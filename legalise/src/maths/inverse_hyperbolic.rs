//! The inverse hyperbolic functions, as logarithms of wide numbers.

use super::logarithm::logarithm_of_wide;
use super::term::Term;
use super::wide::{LN_2, Wide};

/// `ln(x + √square)`, where `square` is within 1 of `x²`.
fn log_with_root<'a>(x: Term<'a>, square: Wide<'a>) -> Term<'a> {
    let is_huge = x.above(1.0 / x.negligible_square());
    let sum = Wide::pick(is_huge, x.into(), square.normalised().sqrt() + x);
    let doubling = LN_2.wide(x) * is_huge.pick(x.constant(1.0), 0.0);
    (logarithm_of_wide(sum) + doubling).rounded()
}

pub(super) fn asinh(x: Term<'_>) -> Term<'_> {
    let magnitude = x.abs();
    let result = log_with_root(magnitude, Wide::product(x, x) + x.constant(1.0));
    (magnitude.above(x.negligible_square()) & x.is_finite()).pick(result.with_sign_of(x), x)
}

pub(super) fn acosh(x: Term<'_>) -> Term<'_> {
    let result = log_with_root(x, Wide::product(x, x) - x.constant(1.0));
    x.below(1.0).pick(f64::NAN, x.is_finite().pick(result, x))
}

pub(super) fn atanh(x: Term<'_>) -> Term<'_> {
    let (magnitude, one) = (x.abs(), x.constant(1.0));
    let ratio = Wide::ordered_sum(one, magnitude) / Wide::ordered_sum(one, -magnitude);
    let result = within_unit_interval(x, logarithm_of_wide(ratio).rounded() * 0.5);
    magnitude.below(x.negligible_square()).pick(x, result)
}

/// An odd function of `x` that has a pole at 1, and no value beyond.
pub(super) fn within_unit_interval<'a>(x: Term<'a>, at_magnitude: Term<'a>) -> Term<'a> {
    let outside = x
        .abs()
        .equals(1.0)
        .pick(x.constant(f64::INFINITY), f64::NAN);
    (x.abs().below(1.0).pick(at_magnitude, outside)).with_sign_of(x)
}
