//! Bessel's functions of the first and second kind, of integer order.
//!
//! Orders 0 and 1 are polynomials near zero, and Hankel's waves beyond. The others follow from
//! `F(n - 1) + F(n + 1) = 2n / x F(n)`, in double precision.

use std::f64::consts::FRAC_2_SQRT_PI;

use ompir_ir::{MathsFunction, Type};

use super::fit::Fit;
use super::fit::tables::{J0, J1, P0, P1, Q0, Q1, Y0, Y1};
use super::logarithm::logarithm_of_wide;
use super::term::{Term, iterate};
use super::wide::{TWO_OVER_PI, Wide};

/// Where the polynomials end.
const LARGE: f64 = 8.0;

/// `near` up to [`LARGE`], and then `√(2 / πx) (P cos χ - Q sin χ)`, where `χ` is `x - π/4` less
/// `lag` quarter turns.
fn with_wave<'a>(
    x: Term<'a>,
    near: impl FnOnce() -> Term<'a>,
    [p, q]: [&Fit; 2],
    lag: u32,
) -> Term<'a> {
    let wave = || {
        let [sine, cosine] = x.call(MathsFunction::Sincos, &[x]);
        let scaled = (Wide::sum(cosine, sine), Wide::sum(sine, -cosine));
        let (cosine, sine) = (0..lag).fold(scaled, |(cosine, sine), _| (sine, -cosine));
        let reciprocal = 1.0 / x;
        let [p, q] = [p, q].map(|fit| fit.at((reciprocal * reciprocal).into()).rounded());
        let sum = cosine.plus_small(p.fma(cosine.high, -q * reciprocal * sine.high));
        let result = (sum * x.constant(FRAC_2_SQRT_PI / 2.0) / Wide::from(x).sqrt()).rounded();
        [x.is_infinite().pick(0.0, result)]
    };
    x.below(LARGE).branch(|| [near()], wave)[0]
}

fn near_zero<'a>(fit: &Fit, x: Term<'a>) -> Wide<'a> {
    fit.at(Wide::product(x, x))
}

pub(super) fn j0(x: Term<'_>) -> Term<'_> {
    with_wave(x.abs(), || near_zero(&J0, x).rounded(), [&P0, &Q0], 0)
}

pub(super) fn j1(x: Term<'_>) -> Term<'_> {
    let magnitude = x.abs();
    let near = || (near_zero(&J1, x) * magnitude).rounded();
    with_wave(magnitude, near, [&P1, &Q1], 1).negated_if(x.has_sign_bit())
}

/// `ordinary`, unless `x` is negative, or at or so close to the pole that it has overflowed.
fn with_pole<'a>(x: Term<'a>, ordinary: Term<'a>) -> Term<'a> {
    let is_infinite = x.equals(0.0) | ordinary.is_nan();
    (x.at_least(0.0)).pick(is_infinite.pick(f64::NEG_INFINITY, ordinary), f64::NAN)
}

pub(super) fn y0(x: Term<'_>) -> Term<'_> {
    let near = || {
        let singular = logarithm_of_wide(x.into()) * near_zero(&J0, x);
        (singular * TWO_OVER_PI.wide(x) + near_zero(&Y0, x)).rounded()
    };
    with_pole(x, with_wave(x, near, [&P0, &Q0], 1))
}

pub(super) fn y1(x: Term<'_>) -> Term<'_> {
    let near = || {
        let singular = logarithm_of_wide(x.into()) * near_zero(&J1, x) * TWO_OVER_PI.wide(x);
        // Doubling keeps the reciprocal of a subnormal finite wherever the result is.
        let pole = TWO_OVER_PI.wide(x) * x.constant(2.0) / Wide::from(x + x);
        ((singular + near_zero(&Y1, x)) * x - pole).rounded()
    };
    with_pole(x, with_wave(x, near, [&P1, &Q1], 2))
}

/// Lets `compute` work in double precision, with the magnitude of `order` as a float.
fn of_order<'a>(
    function: MathsFunction,
    order: Term<'a>,
    x: Term<'a>,
    compute: impl FnOnce(Term<'a>) -> Term<'a>,
) -> Term<'a> {
    if x.ty() == Type::F64 {
        return compute(order.convert(Type::F64).abs());
    }
    let double = x.convert(Type::F64);
    let [result] = double.call(function, &[order, double]);
    result.convert(x.ty())
}

/// The recurrence upwards, which is stable unless the function falls with its order.
fn upwards<'a>(n: Term<'a>, x: Term<'a>, zeroth: Term<'a>, first: Term<'a>) -> Term<'a> {
    let [_, last, _] = iterate(
        [zeroth, first, x.constant(1.0)],
        |[_, last, k]| k.below(n) & last.is_finite(),
        |[before, last, k]| [last, ((k + k) / x).fma(last, -before), k + 1.0],
    );
    n.equals(0.0).pick(zeroth, last)
}

/// Miller's method, with ratios `J(k) / J(k - 1)`: from far enough above `n`, any start leads to them.
fn downwards<'a>(n: Term<'a>, x: Term<'a>, zeroth: Term<'a>, first: Term<'a>) -> Term<'a> {
    let start = n + n.sqrt().fma(3.0, 20.0).trunc();
    let lower_ratio = |ratio: Term<'a>, k: Term<'a>| {
        let divisor = (-x).fma(ratio, k + k);
        x / divisor.equals(0.0).pick(x.rounding_unit(), divisor)
    };
    let [ratio, product, _] = iterate(
        [x.constant(0.0), x.constant(1.0), start],
        |[_, product, k]| k.above(1.0) & product.differs_from(0.0),
        |[ratio, product, k]| {
            let ratio = lower_ratio(ratio, k);
            [ratio, k.above(n).pick(product, product * ratio), k - 1.0]
        },
    );
    // The larger of the two is the further from a zero.
    let from_zeroth = zeroth * lower_ratio(ratio, x.constant(1.0));
    product * zeroth.abs().above(first.abs()).pick(from_zeroth, first)
}

pub(super) fn jn<'a>(order: Term<'a>, x: Term<'a>) -> Term<'a> {
    of_order(MathsFunction::Jn, order, x, |n| {
        let magnitude = x.abs();
        let [zeroth, first] = [MathsFunction::J0, MathsFunction::J1].map(|f| magnitude.through(f));
        let [result] = (n.above(1.0) & magnitude.below(n)).branch(
            || [downwards(n, magnitude, zeroth, first)],
            || [upwards(n, magnitude, zeroth, first)],
        );
        let result = x.is_infinite().pick(0.0, result);
        result.negated_if((order & 1).equals(1) & (order.below(0) ^ x.has_sign_bit()))
    })
}

pub(super) fn yn<'a>(order: Term<'a>, x: Term<'a>) -> Term<'a> {
    of_order(MathsFunction::Yn, order, x, |n| {
        let [zeroth, first] = [MathsFunction::Y0, MathsFunction::Y1].map(|f| x.through(f));
        let result = x
            .equals(f64::INFINITY)
            .pick(0.0, upwards(n, x, zeroth, first));
        result.negated_if((order & 1).equals(1) & order.below(0))
    })
}
