//! The exponential and hyperbolic functions, logarithms and powers.

use std::f64::consts;

use ompir_ir::{MathsFunction, Type};

use super::Complex;
use crate::maths::exponential::{Exponential, both_exponentials};
use crate::maths::inverse_trigonometric::wide_atan2;
use crate::maths::logarithm::logarithm_of_wide;
use crate::maths::term::{Term, power_of_two};
use crate::maths::wide::{LN_2, Wide};

/// Beyond this, in either direction, `e^x` times any sine is infinite or zero.
fn saturation(x: Term<'_>) -> f64 {
    f64::from(2 * x.max_exponent() + x.precision() + 4) * consts::LN_2
}

/// `factor * 2^exponent * sine`, which may be in range when the power is not. The factor is not
/// negative. Zero times NaN is zero, since the NaN stands for a number that is merely unknown.
fn scaled_product<'a>(factor: Wide<'a>, exponent: Term<'a>, sine: Term<'a>) -> Term<'a> {
    let lift = sine.precision() + 2;
    let product = (factor * (sine * power_of_two(lift))).rounded();
    let is_zero = factor.high.equals(0.0) | sine.equals(0.0);
    is_zero
        .pick(0.0, product.ldexp(exponent - lift))
        .with_sign_of(known_sign(sine))
}

/// Targets differ in the signs of the NaNs that they make.
fn known_sign(sine: Term<'_>) -> Term<'_> {
    sine.is_nan().pick(0.0, sine)
}

/// `otherwise`, unless the modulus is infinite and the angle unknown.
fn infinite_if_unknown<'a>(z: Complex<'a>, otherwise: Term<'a>) -> Term<'a> {
    (z.re.is_infinite() & !z.im.is_finite()).pick(f64::INFINITY, otherwise)
}

pub(in crate::maths) fn cexp(z: Complex<'_>) -> Complex<'_> {
    let [sine, cosine] = z.im.call(MathsFunction::Sincos, &[z.im]);
    let power = Exponential::of(z.re.clamp(-saturation(z.re), saturation(z.re)).into());
    let vanishes = z.re.equals(f64::NEG_INFINITY);
    let factor = Wide::pick(vanishes, z.re.constant(0.0).into(), power.factor());
    let [re, im] = [cosine, sine].map(|part| scaled_product(factor, power.exponent, part));
    Complex::new(vanishes.pick(re, infinite_if_unknown(z, re)), im)
}

/// The hyperbolic functions of the real part's magnitude, and the circular ones of the imaginary part.
struct Factors<'a> {
    /// These two are divided by 2 to the `exponent`.
    sinh: Wide<'a>,
    cosh: Wide<'a>,
    exponent: Term<'a>,
    sine: Term<'a>,
    cosine: Term<'a>,
}

impl<'a> Factors<'a> {
    fn of(z: Complex<'a>) -> Self {
        let [sine, cosine] = z.im.call(MathsFunction::Sincos, &[z.im]);
        let x = z.re.abs().at_most(saturation(z.re));
        let (growing, shrinking, exponent) = both_exponentials(x);
        let is_tiny = x.below(x.negligible_square());
        Self {
            sinh: Wide::pick(is_tiny, (x + x).into(), (growing - shrinking).settled()),
            cosh: (growing + shrinking).normalised(),
            exponent: exponent - 1,
            sine,
            cosine,
        }
    }
}

pub(in crate::maths) fn csinh(z: Complex<'_>) -> Complex<'_> {
    let f = Factors::of(z);
    let re = infinite_if_unknown(z, scaled_product(f.sinh, f.exponent, f.cosine));
    let im = scaled_product(f.cosh, f.exponent, f.sine);
    Complex::new(re.negated_if(z.re.has_sign_bit()), im)
}

pub(in crate::maths) fn ccosh(z: Complex<'_>) -> Complex<'_> {
    let f = Factors::of(z);
    let re = infinite_if_unknown(z, scaled_product(f.cosh, f.exponent, f.cosine));
    let im = scaled_product(f.sinh, f.exponent, f.sine);
    Complex::new(re, im.negated_if(z.re.has_sign_bit()))
}

/// `(sinh x cosh x + i sin y cos y) / (sinh² x + cos² y)`
pub(in crate::maths) fn ctanh(z: Complex<'_>) -> Complex<'_> {
    let (x, f) = (z.re, Factors::of(z));
    let gap = f
        .exponent
        .below(x.precision())
        .pick(f.exponent, x.precision());
    let cosine = f.cosine * x.two_to(-gap);
    let divisor = (f.sinh * f.sinh + Wide::product(cosine, cosine)).normalised();
    let re = (f.sinh * f.cosh / divisor).rounded();
    let re = x.is_infinite().pick(1.0, x.equals(0.0).pick(x, re));
    let im = scaled_product(
        Wide::from(f.cosine.abs()) / divisor,
        f.exponent * -2,
        f.sine,
    );
    let im = x.is_infinite().pick(known_sign(f.sine) * 0.0, im);
    Complex::new(re.with_sign_of(x), im.negated_if(f.cosine.below(0.0)))
}

/// `ln |z|`, for a finite number that is not zero.
fn log_modulus(z: Complex<'_>) -> Wide<'_> {
    let [size, _] = z.sides();
    let is_near_one = size.above(0.5) & size.below(2.0);
    let exponent = is_near_one.pick(0, size.split_exponent(consts::FRAC_1_SQRT_2).1);
    let excess = z.map(|part| part.ldexp(-exponent)).excess_of_square();
    // Beside 1, a wide number would hold too few bits of a tiny excess.
    let series = excess.plus_small(excess.high * excess.high * -0.5);
    let is_tiny = excess.high.abs().below(size.negligible_square());
    let logarithm = Wide::pick(
        is_tiny,
        series,
        logarithm_of_wide(excess + size.constant(1.0)),
    );
    LN_2.wide(size) * exponent.convert(size.ty()) + logarithm * size.constant(0.5)
}

pub(in crate::maths) fn clog(z: Complex<'_>) -> Complex<'_> {
    let re = z.is_finite().pick(log_modulus(z).rounded(), f64::NAN);
    let re = z.is_zero().pick(f64::NEG_INFINITY, re);
    Complex::new(z.is_infinite().pick(f64::INFINITY, re), z.arg())
}

/// `e^(w ln z)`. The exponential magnifies the error of that product, which is therefore wide.
pub(in crate::maths) fn cpow<'a>(z: Complex<'a>, w: Complex<'a>) -> Complex<'a> {
    if z.re.ty() == Type::F32 {
        let [z, w] = [z, w].map(|number| number.map(|part| part.convert(Type::F64)));
        return z
            .with(MathsFunction::Cpow, w)
            .map(|part| part.convert(Type::F32));
    }
    let (modulus, angle) = (
        log_modulus(z).normalised(),
        wide_atan2(z.im, z.re).normalised(),
    );
    let re = (modulus * w.re - angle * w.im).settled();
    let im = (modulus * w.im + angle * w.re).settled();
    let (high, low) = (Complex::new(re.high, im.high), Complex::new(re.low, im.low));
    let is_ordinary = z.is_finite() & !z.is_zero() & high.is_finite();
    let special = || {
        w.with(
            MathsFunction::ComplexProduct,
            z.through(MathsFunction::Clog),
        )
    };
    let rough = Complex::branch(is_ordinary, || high, special).through(MathsFunction::Cexp);
    let corrected = Complex::new(
        rough.re + rough.re.fma(low.re, -rough.im * low.im),
        rough.im + rough.im.fma(low.re, rough.re * low.im),
    );
    let is_correctable =
        is_ordinary & corrected.is_finite() & !low.is_beyond(z.re.negligible_square());
    let one = Complex::new(z.re.constant(1.0), z.re.constant(0.0));
    Complex::pick(
        w.is_zero(),
        one,
        Complex::pick(is_correctable, corrected, rough),
    )
}
