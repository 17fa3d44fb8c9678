//! Numbers of nearly twice the precision, as the unevaluated sum of two floats.

use std::f64::consts;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::term::Term;

/// A constant as a sum of doubles, each of which rounds what the ones before it leave over.
#[derive(Clone, Copy)]
pub(super) struct Constant([f64; 3]);

pub(super) const HALF_PI: Constant = Constant([
    consts::FRAC_PI_2,
    6.123233995736766e-17,
    -1.4973849048591698e-33,
]);
pub(super) const LN_2: Constant =
    Constant([consts::LN_2, 2.3190468138462996e-17, 5.707708438416212e-34]);
pub(super) const TWO_OVER_PI: Constant = Constant([
    consts::FRAC_2_PI,
    -3.935735335036497e-17,
    -2.1442872565786008e-33,
]);
pub(super) const LN_10: Constant = Constant([
    consts::LN_10,
    -2.1707562233822494e-16,
    -9.984262454465777e-33,
]);
pub(super) const LN_PI: Constant = Constant([
    1.1447298858494002,
    1.0265951162707826e-17,
    -1.3722612652165766e-34,
]);
/// `(ln 2π - 1) / 2`
pub(super) const STIRLING_OFFSET: Constant = Constant([
    0.4189385332046727,
    1.6728209650585413e-17,
    -1.323971596849807e-33,
]);
pub(super) const LOG2_E: Constant = Constant([
    consts::LOG2_E,
    2.0355273740931033e-17,
    -1.0614659956117258e-33,
]);
pub(super) const LOG10_E: Constant = Constant([
    consts::LOG10_E,
    1.098319650216765e-17,
    3.717181233110959e-34,
]);
pub(super) const TWO_THIRDS: Constant =
    Constant([2.0 / 3.0, 3.700743415417188e-17, 2.0543252740130515e-33]);

impl Constant {
    /// The same sum in the precision of `like`.
    pub(super) fn parts(self, like: Term<'_>) -> [f64; 3] {
        let single = |value: f64| f64::from(value as f32);
        let [first, second, _] = self.0;
        let high = single(first);
        let middle = single(first - high);
        like.by_precision(
            [high, middle, single(first - high - middle + second)],
            self.0,
        )
    }

    pub(super) fn wide(self, like: Term<'_>) -> Wide<'_> {
        let [high, low, _] = self.parts(like);
        Wide::new(like.constant(high), like.constant(low))
    }
}

/// `high + low`, where `low` is much the smaller. Neither may be infinite.
#[derive(Clone, Copy)]
pub(super) struct Wide<'a> {
    pub(super) high: Term<'a>,
    pub(super) low: Term<'a>,
}

impl<'a> Wide<'a> {
    pub(super) fn new(high: Term<'a>, low: Term<'a>) -> Self {
        Self { high, low }
    }

    /// The exact sum, by Knuth's method.
    pub(super) fn sum(a: Term<'a>, b: Term<'a>) -> Self {
        let high = a + b;
        let b_part = high - a;
        Self::new(high, (a - (high - b_part)) + (b - b_part))
    }

    /// The exact sum, by Dekker's method: `large` is zero or has the greater exponent.
    pub(super) fn ordered_sum(large: Term<'a>, small: Term<'a>) -> Self {
        let high = large + small;
        Self::new(high, small - (high - large))
    }

    /// The exact product.
    pub(super) fn product(a: Term<'a>, b: Term<'a>) -> Self {
        let high = a * b;
        Self::new(high, a.fma(b, -high))
    }

    pub(super) fn rounded(self) -> Term<'a> {
        self.high + self.low
    }

    /// The same number, with `low` below an ulp of `high`.
    pub(super) fn normalised(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    /// The same, even if so much has cancelled that `low` is the greater.
    pub(super) fn settled(self) -> Self {
        Self::sum(self.high, self.low)
    }

    /// The number must be normalised, and not negative.
    pub(super) fn sqrt(self) -> Self {
        let root = self.high.sqrt();
        let remainder = (-root).fma(root, self.high) + self.low;
        Self::new(root, root.equals(0.0).pick(0.0, remainder / (root + root)))
    }

    pub(super) fn abs(self) -> Self {
        Self::pick(self.high.below(0.0), -self, self)
    }

    /// Like [`Wide::pick`], with only one side computed.
    pub(super) fn branch(
        condition: Term<'a>,
        then: impl FnOnce() -> Self,
        otherwise: impl FnOnce() -> Self,
    ) -> Self {
        let parts = |wide: Self| [wide.high, wide.low];
        let [high, low] = condition.branch(|| parts(then()), || parts(otherwise()));
        Self::new(high, low)
    }

    pub(super) fn plus_small(self, small: Term<'a>) -> Self {
        Self::new(self.high, self.low + small)
    }

    pub(super) fn pick(condition: Term<'a>, if_true: Self, if_false: Self) -> Self {
        Self::new(
            condition.pick(if_true.high, if_false.high),
            condition.pick(if_true.low, if_false.low),
        )
    }
}

impl<'a> From<Term<'a>> for Wide<'a> {
    /// Adding -0 changes no number, so the optimiser drops it.
    fn from(high: Term<'a>) -> Self {
        Self::new(high, high.constant(-0.0))
    }
}

impl Neg for Wide<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.high, -self.low)
    }
}

impl Add for Wide<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::sum(self.high, other.high).plus_small(self.low + other.low)
    }
}

impl<'a> Add<Term<'a>> for Wide<'a> {
    type Output = Self;

    fn add(self, other: Term<'a>) -> Self {
        Self::sum(self.high, other).plus_small(self.low)
    }
}

impl<T: Neg<Output = T>> Sub<T> for Wide<'_>
where
    Self: Add<T, Output = Self>,
{
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self + -other
    }
}

impl Mul for Wide<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self::new(
            high,
            self.high.fma(other.low, self.low.fma(other.high, low)),
        )
    }
}

impl<'a> Mul<Term<'a>> for Wide<'a> {
    type Output = Self;

    fn mul(self, factor: Term<'a>) -> Self {
        let Self { high, low } = Self::product(self.high, factor);
        Self::new(high, self.low.fma(factor, low))
    }
}

impl Div for Wide<'_> {
    type Output = Self;

    /// The divisor must be normalised, and have a normal reciprocal.
    fn div(self, divisor: Self) -> Self {
        let reciprocal = 1.0 / divisor.high;
        let high = self.high * reciprocal;
        let remainder = (-high).fma(divisor.low, (-high).fma(divisor.high, self.high) + self.low);
        Self::new(high, remainder * reciprocal)
    }
}
