//! Floating-point formats and rounding, on top of the host's `f64`.
//!
//! An operation is done in `f64` together with the sign of its rounding error, which is enough to
//! round the true result to any of the formats in any direction.

use std::cmp::Ordering;

/// A rounding direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// To nearest, ties to even.
    NearestEven,
    /// Towards zero.
    Zero,
    /// Towards minus infinity.
    Down,
    /// Towards plus infinity.
    Up,
}

impl Rounding {
    /// Rounds to an integer.
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

/// A real number: the nearest `f64`, and on which side of that it lies.
///
/// The side is not reliable where an `f64` operation underflows.
#[derive(Clone, Copy, Debug)]
pub struct Real {
    nearest: f64,
    side: Ordering,
}

impl From<f64> for Real {
    fn from(nearest: f64) -> Self {
        Self {
            nearest,
            side: Ordering::Equal,
        }
    }
}

impl Real {
    fn new(nearest: f64, error: f64, operands: &[f64]) -> Self {
        let overflowed = nearest.is_infinite() && operands.iter().all(|x| x.is_finite());
        let error = if overflowed { -nearest } else { error };
        Self {
            nearest,
            side: error.partial_cmp(&0.0).unwrap_or(Ordering::Equal),
        }
    }

    /// An integer of up to 65 bits.
    pub fn integer(value: i128) -> Self {
        let nearest = value as f64;
        Self {
            nearest,
            side: value.cmp(&(nearest as i128)),
        }
    }

    /// `a + b`. The direction decides the sign of an exact zero.
    pub fn sum(a: f64, b: f64, rounding: Rounding) -> Self {
        let (sum, error) = two_sum(a, b);
        Self::new(
            if rounding == Rounding::Down {
                -(-a - b)
            } else {
                sum
            },
            error,
            &[a, b],
        )
    }

    /// `a * b`.
    pub fn product(a: f64, b: f64) -> Self {
        Self::new(a * b, a.mul_add(b, -(a * b)), &[a, b])
    }

    /// `a * b + c`, after Boldo and Muller's exact error of a fused multiply-add.
    pub fn fused(a: f64, b: f64, c: f64, rounding: Rounding) -> Self {
        let nearest = if rounding == Rounding::Down {
            -(-a).mul_add(b, -c)
        } else {
            a.mul_add(b, c)
        };
        let (low, lowest) = two_sum(c, a.mul_add(b, -(a * b)));
        let (high, middle) = two_sum(a * b, low);
        Self::new(nearest, (high - nearest) + middle + lowest, &[a, b, c])
    }

    /// `a / b`.
    pub fn quotient(a: f64, b: f64) -> Self {
        if b == 0.0 {
            return (a / b).into();
        }
        Self::new(a / b, (-(a / b)).mul_add(b, a) * b.signum(), &[a, b])
    }

    /// The square root of `a`.
    pub fn root(a: f64) -> Self {
        Self::new(a.sqrt(), (-a.sqrt()).mul_add(a.sqrt(), a), &[a])
    }
}

fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// A binary floating-point format. Its values are passed as their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// IEEE binary16.
    F16,
    /// The upper half of a binary32.
    BF16,
    /// IEEE binary32.
    F32,
    /// IEEE binary64.
    F64,
}

impl Format {
    /// The size in bits.
    pub const fn width(self) -> u32 {
        match self {
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// The number of stored fraction bits.
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::BF16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    /// The sign bit.
    pub const fn sign(self) -> u64 {
        1 << (self.width() - 1)
    }

    /// Plus infinity, which is also the mask of the exponent.
    pub const fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits())
    }

    const fn bias(self) -> i32 {
        (self.infinity() >> self.fraction_bits()) as i32 / 2
    }

    /// Replaces a subnormal number by a zero of its sign.
    pub const fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 {
            bits & self.sign()
        } else {
            bits
        }
    }

    /// The value of `bits`, exactly. Bits above the format's width are ignored.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::BF16 => f32::from_bits((bits as u32) << 16).into(),
            Self::F16 => {
                let fraction = (bits & 0x3ff) as f64;
                let magnitude = match bits >> 10 & 0x1f {
                    0 => fraction / f64::from(1 << 24),
                    31 if fraction == 0.0 => f64::INFINITY,
                    31 => f64::NAN,
                    exponent => (1024.0 + fraction) * f64::from(1 << exponent) / f64::from(1 << 25),
                };
                if bits & self.sign() == 0 {
                    magnitude
                } else {
                    -magnitude
                }
            }
        }
    }

    /// The bits of the value nearest to `value`.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F64 => value.to_bits(),
            Self::F32 => (value as f32).to_bits().into(),
            _ => self.round(value.into(), Rounding::NearestEven),
        }
    }

    /// Rounds once. A NaN becomes the quiet NaN of the same sign.
    pub fn round(self, Real { nearest, side }: Real, rounding: Rounding) -> u64 {
        let negative = nearest.is_sign_negative();
        let sign = if negative { self.sign() } else { 0 };
        if nearest.is_nan() {
            return sign | self.infinity() | 1 << (self.fraction_bits() - 1);
        }
        if side.is_eq() && nearest.is_infinite() {
            return sign | self.infinity();
        }
        // The magnitude is `significand * 2^(exponent - 54)`; the two extra bits hold the side.
        let bits = nearest.abs().to_bits();
        let exponent = ((bits >> 52) as i32).max(1) - 1023;
        let significand = (bits & ((1 << 52) - 1) | u64::from(bits >> 52 != 0) << 52) << 2;
        let outwards = if negative { side.reverse() } else { side };
        let mut significand = significand.saturating_add_signed(outwards as i64);
        let mut exponent = exponent;
        if significand >> 54 == 0 && exponent > -1022 {
            (significand, exponent) = (significand << 1 | 1, exponent - 1);
        }

        let kept_exponent = exponent.max(1 - self.bias());
        let dropped = (54 - self.fraction_bits() as i32 + kept_exponent - exponent).min(63);
        let (kept, rest) = (significand >> dropped, significand & ((1 << dropped) - 1));
        let half = 1 << (dropped - 1);
        let outward_direction = if negative {
            Rounding::Down
        } else {
            Rounding::Up
        };
        let (increment, limit) = match rounding {
            Rounding::NearestEven => (
                rest > half || rest == half && kept & 1 == 1,
                self.infinity(),
            ),
            _ if rounding == outward_direction => (rest != 0, self.infinity()),
            _ => (false, self.infinity() - 1),
        };
        let biased = ((kept_exponent + self.bias() - 1) as u64) << self.fraction_bits();
        sign | (biased + kept + u64::from(increment)).min(limit)
    }

    /// Moves a finite, non-zero result by up to `ulps` units in the last place, as an approximate
    /// instruction may. The same seed and result always give the same error, as on hardware.
    pub fn perturb(self, bits: u64, ulps: u64, seed: u64) -> u64 {
        let magnitude = bits & (self.sign() - 1);
        if magnitude <= ulps || magnitude + ulps >= self.infinity() {
            return bits;
        }
        bits - ulps + fastrand::Rng::with_seed(seed ^ bits).u64(..=2 * ulps)
    }
}

#[cfg(test)]
mod tests {
    use super::Rounding::{Down, NearestEven, Up, Zero};
    use super::*;

    #[test]
    fn every_half_survives_a_round_trip() {
        for format in [Format::F16, Format::BF16] {
            for bits in (0..1 << 16).filter(|&bits| !format.decode(bits).is_nan()) {
                for rounding in [NearestEven, Zero, Down, Up] {
                    assert_eq!(format.round(format.decode(bits).into(), rounding), bits);
                }
            }
        }
    }

    #[test]
    fn rounding_agrees_with_the_host_and_brackets_the_result() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let [a, b, c] = [(); 3].map(|()| f32::from_bits(random.u32(..)));
            let real = Real::fused(a.into(), b.into(), c.into(), NearestEven);
            if !a.mul_add(b, c).is_nan() {
                let [nearest, down, up] =
                    [NearestEven, Down, Up].map(|r| Format::F32.round(real, r));
                assert_eq!(nearest, a.mul_add(b, c).to_bits().into());
                assert!(down.abs_diff(up) <= 1 && (nearest == down || nearest == up));
            }
        }
    }

    #[test]
    fn directed_rounding_sees_what_f64_drops() {
        let round = |real, rounding| f64::from_bits(Format::F64.round(real, rounding));
        assert_eq!(round(Real::sum(1.0, 1e-30, Up), Up), 1f64.next_up());
        assert_eq!(round(Real::sum(1.0, -1e-30, Zero), Zero), 1f64.next_down());
        assert_eq!(round(Real::sum(1.0, -1e-30, NearestEven), NearestEven), 1.0);
        assert_eq!(round(Real::product(1e300, 1e300), Zero), f64::MAX);
        assert_eq!(
            round(Real::product(1e300, 1e300), NearestEven),
            f64::INFINITY
        );
        assert!(round(Real::sum(1.0, -1.0, Down), Down).is_sign_negative());
        assert_eq!(
            Format::F32.round(Real::integer((1 << 60) + (1 << 36) + 1), NearestEven),
            0x5d80_0001
        );
    }
}
