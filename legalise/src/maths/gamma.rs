//! The gamma function, by way of its logarithm.

use ompir_ir::{Intrinsic, MathsFunction};

use super::exponential::Exponential;
use super::fit::tables::{LOG_GAMMA, STIRLING};
use super::logarithm::precise_logarithm_of_wide;
use super::term::{Term, iterate};
use super::trigonometric::sine_of_half_turns;
use super::wide::{LN_PI, STIRLING_OFFSET, Wide};

/// Where Stirling's formula takes over.
const LARGE: f64 = 8.0;

/// `base + weight * (ln argument - offset)`, so that all paths share one logarithm.
struct Formula<'a> {
    base: Wide<'a>,
    weight: Wide<'a>,
    argument: Wide<'a>,
    offset: Term<'a>,
}

impl<'a> Formula<'a> {
    /// With `x = n + t`, `Γ(x + 1) = x Γ(x)` leads to `Γ(2 + t)`.
    fn by_recurrence(x: Term<'a>) -> Self {
        let (n, one) = (x.nearest_multiple(1.0).0, x.constant(1.0));
        let (t, is_below) = (x - n, n.below(2.0));
        let divisor = Wide::pick(n.equals(0.0), Wide::ordered_sum(one, x) * x.abs(), x.into());
        let first = Wide::pick(is_below, divisor, one.into());
        let [high, low, _] = iterate(
            [first.high, first.low, n - 1.0],
            |[.., whole]| whole.at_least(2.0),
            |[high, low, whole]| {
                let product = Wide::new(high, low) * (whole + t);
                [product.high, product.low, whole - 1.0]
            },
        );
        Self {
            base: LOG_GAMMA.at(t.into()) * t,
            weight: is_below.pick(-one, one).into(),
            argument: Wide::new(high, low),
            offset: x.constant(0.0),
        }
    }

    fn by_stirling(x: Term<'a>) -> Self {
        let reciprocal = 1.0 / x;
        let rest = STIRLING.at((reciprocal * reciprocal).into()).rounded() * reciprocal;
        Self {
            base: STIRLING_OFFSET.wide(x) + rest,
            weight: Wide::ordered_sum(x, x.constant(-0.5)),
            argument: x.into(),
            offset: x.constant(1.0),
        }
    }

    fn terms(self) -> [Term<'a>; 7] {
        let [a, b, c] = [self.base, self.weight, self.argument];
        [a.high, a.low, b.high, b.low, c.high, c.low, self.offset]
    }
}

/// `ln |Γ(x)|` from -½ up. It is NaN where it overflows.
fn direct(x: Term<'_>) -> Wide<'_> {
    let terms = x.below(LARGE).branch(
        || Formula::by_recurrence(x).terms(),
        || Formula::by_stirling(x).terms(),
    );
    let [base, weight, argument] = [0, 2, 4].map(|at| Wide::new(terms[at], terms[at + 1]));
    base + weight * (precise_logarithm_of_wide(argument) - terms[6])
}

/// `ln |Γ(x)|` away from the poles, with `Γ(-x) Γ(x) = -π / (x sin πx)` for the negative numbers.
fn log_gamma(x: Term<'_>) -> Wide<'_> {
    let is_reflected = x.below(-0.5);
    let x = x.negated_if(is_reflected);
    let direct = direct(x);
    let reflected = || {
        let divisor = (sine_of_half_turns(x) * x).abs();
        LN_PI.wide(x) - precise_logarithm_of_wide(divisor) - direct
    };
    Wide::branch(is_reflected, reflected, || direct)
}

fn is_pole(x: Term<'_>) -> Term<'_> {
    !x.above(0.0) & x.is_whole()
}

/// The sign of zero decides at that pole, and the others count as positive.
fn is_negative(x: Term<'_>) -> Term<'_> {
    let is_odd_interval = !(x.apply(Intrinsic::Floor, &[]) * 0.5).is_whole();
    let at_pole = x.equals(0.0) & x.has_sign_bit();
    is_pole(x).pick(at_pole, x.below(0.0) & is_odd_interval)
}

pub(super) fn lgamma(x: Term<'_>) -> Term<'_> {
    let result = log_gamma(x).rounded();
    let is_infinite = is_pole(x) | result.is_nan();
    x.is_nan().pick(x, is_infinite.pick(f64::INFINITY, result))
}

pub(super) fn lgamma_r(x: Term<'_>) -> [Term<'_>; 2] {
    [x.through(MathsFunction::Lgamma), is_negative(x).pick(-1, 1)]
}

pub(super) fn tgamma(x: Term<'_>) -> Term<'_> {
    const OVERFLOWS: f64 = 200.0;
    let power = Exponential::saturating(log_gamma(x.at_most(OVERFLOWS)).settled());
    let magnitude = power.factor().high.scale(power.exponent);
    let at_pole = x.equals(0.0).pick(x.constant(f64::INFINITY), f64::NAN);
    is_pole(x)
        .pick(at_pole, magnitude)
        .negated_if(is_negative(x))
}
