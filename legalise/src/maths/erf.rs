//! The error function, its complement, and their inverses.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::exponential::{Exponential, exp_in_range};
use super::fit::tables::{ERFINV_CENTRE, ERFINV_FAR_TAIL, ERFINV_TAIL, SCALED_ERFC};
use super::inverse_hyperbolic::within_unit_interval;
use super::logarithm::logarithm_of_wide;
use super::polynomial::{TERMS, alternating, factorial, series};
use super::term::Term;
use super::wide::Wide;

pub(super) fn erf(x: Term<'_>) -> Term<'_> {
    let magnitude = x.abs();
    let [result] = magnitude
        .below(1.0)
        .branch(|| [near_zero(magnitude)], || [near_one(magnitude)]);
    result.with_sign_of(x)
}

fn near_zero(x: Term<'_>) -> Term<'_> {
    let coefficient = |n| {
        FRAC_2_SQRT_PI * alternating(n) / (factorial(n) * (2 * n + 1) as f64) - f64::from(n == 0)
    };
    x.fma(series(x * x, 0.0..=1.0, 0.25, coefficient), x)
}

/// `1 - e^(-x²) g(x)`, where `g` is smooth.
fn near_one(x: Term<'_>) -> Term<'_> {
    let rounds_to_one = x.by_precision(4.0, 6.0);
    let (x, centre) = (x.at_most(rounds_to_one), f64::midpoint(1.0, rounds_to_one));
    let coefficients = scaled_complement_series(centre);
    let scaled = series(x - centre, 1.0 - centre..=centre - 1.0, 1.0, |n| {
        coefficients[n]
    });
    exp_in_range(-x * x).fma(-scaled, 1.0)
}

/// The Taylor series of `g(x) = e^(x²) erfc x` around `centre`. `g' = 2xg - 2/√π` links each three
/// coefficients; run backwards, as ratios, that recurrence is stable.
fn scaled_complement_series(centre: f64) -> Vec<f64> {
    let mut ratios = vec![0.0; 4 * TERMS];
    for n in (1..ratios.len() - 1).rev() {
        ratios[n] = 2.0 / ((n + 1) as f64 * ratios[n + 1] - 2.0 * centre);
    }
    ratios[0] = FRAC_2_SQRT_PI / (2.0 * centre - ratios[1]);
    for n in 1..TERMS {
        ratios[n] *= ratios[n - 1];
    }
    ratios
}

/// `g(x)`, to more bits than a float holds. `x` is neither negative nor huge.
fn scaled_complement(x: Term<'_>) -> Wide<'_> {
    let plus = |offset: f64| Wide::sum(x, x.constant(offset));
    SCALED_ERFC.at(plus(-4.0) / plus(4.0)) / plus(0.5)
}

/// `|x|`, but no more than where `e^(-x²)` vanishes.
fn saturated_magnitude(x: Term<'_>) -> Term<'_> {
    x.abs().at_most(x.by_precision(10.5, 27.5))
}

pub(super) fn erfc(x: Term<'_>) -> Term<'_> {
    let magnitude = saturated_magnitude(x);
    let power = Exponential::of(Wide::product(-magnitude, magnitude));
    let product = power.factor() * scaled_complement(magnitude);
    let tail = product.rounded().scale(power.exponent);
    x.below(0.0).pick(2.0 - tail, tail)
}

pub(super) fn erfcx(x: Term<'_>) -> Term<'_> {
    let (is_negative, magnitude) = (x.below(0.0), saturated_magnitude(x));
    let scaled = scaled_complement(is_negative.pick(magnitude, x));
    let reflected = || {
        let power = Exponential::of(Wide::product(magnitude, magnitude));
        let gap = (power.exponent.below(x.precision())).pick(power.exponent, x.precision());
        let half = power.factor() - scaled * x.two_to(-gap - 1);
        [half.rounded().scale(power.exponent + 1)]
    };
    let is_huge = x.above(1.0 / x.negligible_square());
    let direct = || [is_huge.pick(FRAC_2_SQRT_PI / 2.0 / x, scaled.rounded())];
    is_negative.branch(reflected, direct)[0]
}

/// `erfinv x / x`, from `w = -ln(1 - x²)` as Giles does. `tail` gives it from `√w`, where that is large.
fn inverse_ratio<'a>(complement: Wide<'a>, tail: impl FnOnce(Wide<'a>) -> Wide<'a>) -> Wide<'a> {
    let w = -logarithm_of_wide(complement);
    Wide::branch(
        w.high.below(6.25),
        || ERFINV_CENTRE.at(w),
        || tail(w.sqrt()),
    )
}

pub(super) fn erfinv(x: Term<'_>) -> Term<'_> {
    let complement = (Wide::product(-x, x) + x.constant(1.0)).settled();
    let ratio = inverse_ratio(complement, |root| ERFINV_TAIL.at(root));
    within_unit_interval(x, (ratio * x.abs()).rounded())
}

pub(super) fn erfcinv(y: Term<'_>) -> Term<'_> {
    let one = y.constant(1.0);
    let ratio = inverse_ratio(Wide::ordered_sum(y.constant(2.0), -y) * y, |root| {
        let far = || ERFINV_FAR_TAIL.at(Wide::from(one) / root) * root;
        Wide::branch(root.high.below(6.25), || ERFINV_TAIL.at(root), far)
    });
    let x = Wide::sum(one, -y);
    let outside = (y.equals(0.0) | y.equals(2.0)).pick(x.high * f64::INFINITY, f64::NAN);
    (y.above(0.0) & y.below(2.0)).pick((ratio * x).rounded(), outside)
}
