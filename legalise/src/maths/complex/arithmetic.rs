//! Products, quotients and roots.

use ompir_ir::MathsFunction;

use super::Complex;
use crate::maths::term::{Term, iterate, power_of_two};
use crate::maths::wide::Wide;

pub(in crate::maths) fn cproj(z: Complex<'_>) -> Complex<'_> {
    let zero = z.im.constant(0.0).with_sign_of(z.im);
    Complex::pick(
        z.is_infinite(),
        Complex::new(z.re.constant(f64::INFINITY), zero),
        z,
    )
}

fn plain_product<'a>(z: Complex<'a>, w: Complex<'a>) -> Complex<'a> {
    Complex::new(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)
}

/// Whether nothing is left of a result, not even that it is infinite.
fn is_lost(z: Complex<'_>) -> Term<'_> {
    z.re.is_nan() & z.im.is_nan()
}

/// Where a number points. Of an infinite one only the infinite parts count; of another, all but NaNs.
fn direction(z: Complex<'_>) -> Complex<'_> {
    let is_infinite = z.is_infinite();
    z.map(|part| {
        let unit = part.is_infinite().pick(part.constant(1.0), 0.0);
        (is_infinite | part.is_nan()).pick(unit.with_sign_of(part), part)
    })
}

pub(in crate::maths) fn product<'a>(z: Complex<'a>, w: Complex<'a>) -> Complex<'a> {
    let plain = plain_product(z, w);
    let recovered = || {
        let overflows =
            z.map(|part| part * w.re).is_infinite() | z.map(|part| part * w.im).is_infinite();
        let infinity = plain_product(direction(z), direction(w)).map(|part| part * f64::INFINITY);
        Complex::pick(
            z.is_infinite() | w.is_infinite() | overflows,
            infinity,
            plain,
        )
    };
    Complex::branch(is_lost(plain), recovered, || plain)
}

/// For numbers whose products stay well within the normal range. Anything not finite gives NaNs.
fn moderate_quotient<'a>(z: Complex<'a>, w: Complex<'a>) -> Complex<'a> {
    let dot = |a: Complex<'a>| Wide::product(a.re, w.re) + Wide::product(a.im, w.im);
    let divisor = dot(w).normalised();
    let part = |dividend: Wide<'a>| {
        let settled = dividend.settled();
        // Only the leading part knows the sign of a zero.
        let signed = settled.high.equals(0.0).pick(dividend.high, settled.high);
        (settled / divisor).rounded().with_sign_of(signed)
    };
    Complex::new(part(dot(z)), part(dot(Complex::new(z.im, -z.re))))
}

pub(in crate::maths) fn quotient<'a>(z: Complex<'a>, w: Complex<'a>) -> Complex<'a> {
    let limit = power_of_two(z.re.max_exponent() / 4);
    let is_moderate = |number: Complex<'a>| {
        let [size, _] = number.sides();
        size.below(limit) & size.above(1.0 / limit)
    };
    let extreme = || {
        let [(dividend, up), (divisor, down)] = [z, w].map(|number| {
            let exponent = number.sides()[0].split_exponent(1.0).1;
            (number.map(|part| part.ldexp(-exponent)), exponent)
        });
        let scaled = moderate_quotient(dividend, divisor).map(|part| part.ldexp(up - down));
        let pole = z.map(|part| part * part.constant(f64::INFINITY).with_sign_of(w.re));
        let (grows, vanishes) = (
            z.is_infinite() & w.is_finite(),
            z.is_finite() & w.is_infinite(),
        );
        let [dividend, divisor] = [(z, dividend), (w, divisor)]
            .map(|(given, scaled)| Complex::pick(given.is_finite(), scaled, direction(given)));
        let size = grows.pick(z.re.constant(f64::INFINITY), 0.0);
        let limit = plain_product(dividend, Complex::new(divisor.re, -divisor.im));
        let limit = Complex::pick(grows | vanishes, limit.map(|part| part * size), scaled);
        Complex::pick(w.is_zero(), pole, limit)
    };
    let is_plain = (is_moderate(z) | z.is_zero()) & is_moderate(w);
    Complex::branch(is_plain, || moderate_quotient(z, w), extreme)
}

/// By squaring and multiplying, as Fortran's runtime does on the host.
pub(in crate::maths) fn pown<'a>(z: Complex<'a>, exponent: Term<'a>) -> Complex<'a> {
    let one = Complex::new(z.re.constant(1.0), z.re.constant(0.0));
    let is_negative = exponent.below(0);
    let [re, im, ..] = iterate(
        [one.re, one.im, z.re, z.im, exponent.negated_if(is_negative)],
        |[.., count]| count.differs_from(0),
        |[re, im, square_re, square_im, count]| {
            let (so_far, square) = (Complex::new(re, im), Complex::new(square_re, square_im));
            let [product, square] =
                [so_far, square].map(|factor| factor.with(MathsFunction::ComplexProduct, square));
            let next = Complex::pick((count & 1).equals(1), product, so_far);
            [
                next.re,
                next.im,
                square.re,
                square.im,
                count.shift_right_unsigned(1),
            ]
        },
    );
    let power = Complex::new(re, im);
    Complex::branch(
        is_negative,
        || one.with(MathsFunction::ComplexQuotient, power),
        || power,
    )
}

pub(in crate::maths) fn csqrt(z: Complex<'_>) -> Complex<'_> {
    let (x, [size, _]) = (z.re, z.sides());
    // An even power of two keeps the modulus normal, and the sum finite.
    let shift = x.precision();
    let (is_huge, is_tiny) = (
        size.above(power_of_two(shift)),
        size.below(power_of_two(-shift)),
    );
    let factor = |shift| {
        let otherwise = is_tiny.pick(x.constant(power_of_two(shift)), 1.0);
        is_huge.pick(power_of_two(-shift), otherwise)
    };
    let inwards = factor(2 * shift);
    let scaled = z.map(|part| part * inwards);
    let long = ((scaled.re.abs() + scaled.abs()) * 0.5).sqrt() * factor(-shift);
    let short = z.is_zero().pick(0.0, z.im.abs() / (long + long));
    let root = Complex::pick(
        x.below(0.0),
        Complex::new(short, long),
        Complex::new(long, short),
    );
    let root = root.map(|part| z.im.is_infinite().pick(f64::INFINITY, part));
    Complex::new(root.re, root.im.with_sign_of(z.im))
}
