//! Complex functions, with the branch cuts and special values of C's Annex G.

pub(super) mod arithmetic;
pub(super) mod exponential;
pub(super) mod inverse;

use ompir_ir::MathsFunction;

use super::term::Term;
use super::wide::Wide;

#[derive(Clone, Copy)]
pub(super) struct Complex<'a> {
    pub(super) re: Term<'a>,
    pub(super) im: Term<'a>,
}

impl<'a> Complex<'a> {
    pub(super) fn new(re: Term<'a>, im: Term<'a>) -> Self {
        Self { re, im }
    }

    pub(super) fn parts(self) -> [Term<'a>; 2] {
        [self.re, self.im]
    }

    fn map(self, change: impl Fn(Term<'a>) -> Term<'a>) -> Self {
        Self::new(change(self.re), change(self.im))
    }

    /// The mirror image in the diagonal, which takes an odd circular function to its hyperbolic one.
    pub(super) fn swapped(self) -> Self {
        Self::new(self.im, self.re)
    }

    /// Calls the routine of a complex function of this number.
    pub(super) fn through(self, function: MathsFunction) -> Self {
        self.re.call(function, &self.parts()).into()
    }

    /// Calls the routine of a complex function of this number and `other`.
    fn with(self, function: MathsFunction, other: Self) -> Self {
        let arguments = [self.re, self.im, other.re, other.im];
        self.re.call(function, &arguments).into()
    }

    pub(super) fn abs(self) -> Term<'a> {
        self.re.with(MathsFunction::Hypot, self.im)
    }

    pub(super) fn arg(self) -> Term<'a> {
        self.im.with(MathsFunction::Atan2, self.re)
    }

    /// The magnitudes of the parts, the greater first.
    fn sides(self) -> [Term<'a>; 2] {
        let [x, y] = self.map(Term::abs).parts();
        let is_flat = x.above(y);
        [is_flat.pick(x, y), is_flat.pick(y, x)]
    }

    /// Whether either part exceeds `limit`, even if the other is NaN.
    fn is_beyond(self, limit: f64) -> Term<'a> {
        self.re.abs().above(limit) | self.im.abs().above(limit)
    }

    fn is_infinite(self) -> Term<'a> {
        self.re.is_infinite() | self.im.is_infinite()
    }

    fn is_finite(self) -> Term<'a> {
        self.re.is_finite() & self.im.is_finite()
    }

    fn is_zero(self) -> Term<'a> {
        self.re.equals(0.0) & self.im.equals(0.0)
    }

    fn pick(condition: Term<'a>, if_true: Self, if_false: Self) -> Self {
        Self::new(
            condition.pick(if_true.re, if_false.re),
            condition.pick(if_true.im, if_false.im),
        )
    }

    fn branch(
        condition: Term<'a>,
        then: impl FnOnce() -> Self,
        otherwise: impl FnOnce() -> Self,
    ) -> Self {
        (condition.branch(|| then().parts(), || otherwise().parts())).into()
    }

    /// `|z|² - 1`, however much of it cancels. The squares must be finite.
    fn excess_of_square(self) -> Wide<'a> {
        let [long, short] = self.sides().map(|side| Wide::product(side, side));
        let first = Wide::sum(long.high, long.high.constant(-1.0));
        let (large, small) = (
            Wide::sum(first.high, short.high),
            Wide::sum(long.low, short.low),
        );
        (large + small).plus_small(first.low).settled()
    }
}

impl<'a> From<[Term<'a>; 2]> for Complex<'a> {
    fn from([re, im]: [Term<'a>; 2]) -> Self {
        Self { re, im }
    }
}
