//! The inverse sine, cosine and tangent: a multiple of π/4, plus or minus a small angle.

use std::f64::consts;

use super::polynomial::{alternating, series};
use super::term::{Term, power_of_two};
use super::wide::{HALF_PI, Wide};

fn from_quarter_turns<'a>(quarter_turns: Term<'a>, angle: Wide<'a>) -> Wide<'a> {
    let base = HALF_PI.wide(quarter_turns) * quarter_turns;
    Wide::ordered_sum(base.high, angle.high).plus_small(base.low + angle.low)
}

/// Whether `|x|` is over a half, and then `acos |x|`, or else `asin |x|`.
fn reduced_arc(x: Term<'_>) -> (Term<'_>, Wide<'_>) {
    let magnitude = x.abs();
    let is_steep = magnitude.above(0.5);
    // acos x = 2 asin √((1 - x) / 2)
    let square = is_steep.pick(magnitude.fma(-0.5, 0.5), x * x);
    let root = square.sqrt();
    let root_error = square
        .equals(0.0)
        .pick(0.0, (-root).fma(root, square) / root);
    let sine = Wide::pick(
        is_steep,
        Wide::new(root + root, root_error),
        magnitude.into(),
    );
    let coefficient = |n: usize| {
        (1..=n + 1)
            .map(|k| (2 * k - 1) as f64 / (2 * k) as f64)
            .product::<f64>()
            / (2 * n + 3) as f64
    };
    let higher = series(square, 0.0..=0.25, 1.0, coefficient);
    (
        is_steep,
        Wide {
            low: (sine.high * square).fma(higher, sine.low),
            ..sine
        },
    )
}

pub(super) fn asin(x: Term<'_>) -> Term<'_> {
    let (is_steep, arc) = reduced_arc(x);
    is_steep
        .pick(
            from_quarter_turns(x.constant(1.0), -arc).rounded(),
            arc.rounded(),
        )
        .with_sign_of(x)
}

pub(super) fn acos(x: Term<'_>) -> Term<'_> {
    let (is_steep, arc) = reduced_arc(x);
    let is_negative = x.below(0.0);
    let quarter_turns = is_steep.pick(is_negative.pick(x.constant(2.0), 0.0), 1.0);
    from_quarter_turns(quarter_turns, Wide::pick(is_steep ^ is_negative, arc, -arc)).rounded()
}

pub(super) fn atan(y: Term<'_>) -> Term<'_> {
    atan2(y, y.constant(1.0))
}

pub(super) fn atan2<'a>(y: Term<'a>, x: Term<'a>) -> Term<'a> {
    let magnitude = angle_above_axis(y, x).rounded();
    (x.is_nan() | y.is_nan()).pick(f64::NAN, magnitude.with_sign_of(y))
}

/// Neither argument may be NaN.
pub(super) fn wide_atan2<'a>(y: Term<'a>, x: Term<'a>) -> Wide<'a> {
    let magnitude = angle_above_axis(y, x);
    Wide::pick(y.has_sign_bit(), -magnitude, magnitude)
}

fn angle_above_axis<'a>(y: Term<'a>, x: Term<'a>) -> Wide<'a> {
    let is_steep = y.abs().above(x.abs());
    let (short, long) = (
        is_steep.pick(x.abs(), y.abs()),
        is_steep.pick(y.abs(), x.abs()),
    );
    // Only the ratio matters. Bring the sides to where neither it nor its remainder leaves the range.
    let (is_endless, half_range) = (long.equals(f64::INFINITY), x.max_exponent() / 2);
    let factor = long.above(power_of_two(half_range)).pick(
        x.constant(power_of_two(-half_range / 2)),
        power_of_two(2 * x.precision()),
    );
    let short = is_endless.pick(
        short.equals(f64::INFINITY).pick(x.constant(1.0), 0.0),
        short * factor,
    );
    let long = (is_endless | long.equals(0.0)).pick(1.0, long * factor);

    // Beyond π/8, turn back by π/4.
    let is_near_diagonal = short.above(long * (consts::SQRT_2 - 1.0));
    let over = Wide::pick(
        is_near_diagonal,
        Wide::ordered_sum(-long, short),
        short.into(),
    );
    let tangent = over
        / Wide::pick(
            is_near_diagonal,
            Wide::ordered_sum(long, short),
            long.into(),
        );
    let square = tangent.high * tangent.high;
    let higher = series(square, 0.0..=0.1716, 1.0, |n| {
        alternating(n + 1) / (2 * n + 3) as f64
    });
    let angle = Wide {
        low: (tangent.high * square).fma(higher, tangent.low),
        ..tangent
    };

    let is_backward = x.has_sign_bit();
    let turns = is_near_diagonal.pick(x.constant(0.5), 0.0);
    let turns = is_steep.pick(1.0 - turns, turns);
    from_quarter_turns(
        is_backward.pick(2.0 - turns, turns),
        Wide::pick(is_steep ^ is_backward, -angle, angle),
    )
}
