//! The inverse circular and hyperbolic functions.
//!
//! The formulas are Kahan's, from "Branch cuts for complex elementary functions" (1987). They are
//! used in the first quadrant, where none of their terms cancel.

use std::f64::consts;

use ompir_ir::MathsFunction::{Asinh, Atan2, Cacos, Clog, Csqrt, Log, Log1p};

use super::Complex;
use crate::maths::term::{Term, power_of_two};

/// The real part of `asin z` or `acos z`, and the magnitude of the imaginary part, which they share.
/// `far` gives that angle for a large number, and `near` from `√(1 - |x| + i|y|)` and `√(1 + |x| + i|y|)`.
fn arc<'a>(
    z: Complex<'a>,
    far: impl FnOnce() -> Term<'a>,
    near: impl FnOnce(Complex<'a>, Complex<'a>) -> Term<'a>,
) -> Complex<'a> {
    let [x, y] = z.map(Term::abs).parts();
    Complex::branch(
        z.is_beyond(1.0 / x.negligible_square()),
        || Complex::new(far(), z.through(Clog).re + consts::LN_2),
        || {
            let [a, b] = [1.0 - x, 1.0 + x].map(|re| Complex::new(re, y).through(Csqrt));
            Complex::new(near(a, b), a.re.fma(b.im, a.im * b.re).through(Asinh))
        },
    )
}

pub(in crate::maths) fn casin(z: Complex<'_>) -> Complex<'_> {
    let Complex { re: x, im: y } = z;
    let arc = arc(
        z,
        || x.with(Atan2, y.abs()),
        |a, b| x.with(Atan2, a.re.fma(b.re, a.im * b.im)),
    );
    Complex::new(x.equals(0.0).pick(x, arc.re), arc.im.with_sign_of(y))
}

pub(in crate::maths) fn cacos(z: Complex<'_>) -> Complex<'_> {
    let Complex { re: x, im: y } = z;
    let arc = arc(
        z,
        || y.abs().with(Atan2, x),
        |a, b| {
            let roots = Complex::new(b.re, a.re);
            Complex::pick(x.below(0.0), roots.swapped(), roots).arg() * 2.0
        },
    );
    let re = x.equals(0.0).pick(consts::FRAC_PI_2, arc.re);
    Complex::new(re, arc.im.with_sign_of(-y))
}

pub(in crate::maths) fn cacosh(z: Complex<'_>) -> Complex<'_> {
    let arc = z.through(Cacos);
    Complex::new(arc.im.abs(), arc.re.with_sign_of(z.im))
}

pub(in crate::maths) fn catanh(z: Complex<'_>) -> Complex<'_> {
    let [x, y] = z.map(Term::abs).parts();
    let far = || {
        // The real part of the reciprocal. Halving keeps the modulus finite.
        let half = z.map(|part| part * 0.5).abs();
        let re = z.is_infinite().pick(0.0, x * 0.25 / half / half);
        let is_unknown = y.is_nan() | x.is_nan() & y.is_finite();
        Complex::new(re, is_unknown.pick(x.constant(f64::NAN), consts::FRAC_PI_2))
    };
    let near = || {
        let gap = 1.0 - x;
        let [re] = (gap.equals(0.0) & y.below(x.negligible_square())).branch(
            || [(consts::LN_2 - y.through(Log)) * 0.5],
            || [(x * 4.0 / gap.fma(gap, y * y)).through(Log1p) * 0.25],
        );
        let angle = (y + y).with(Atan2, 0.0 - z.excess_of_square().high);
        Complex::new(re, angle * 0.5)
    };
    let result = Complex::branch(z.is_beyond(power_of_two(x.precision() + 2)), far, near);
    let re = x.equals(0.0).pick(x, result.re);
    Complex::new(re.with_sign_of(z.re), result.im.with_sign_of(z.im))
}
