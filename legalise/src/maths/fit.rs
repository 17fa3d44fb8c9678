//! Polynomials that were fitted in advance, for the functions that have no handy Taylor series.

#[rustfmt::skip]
pub(super) mod tables;

use super::wide::Wide;

/// A polynomial in the distance from `centre`, for each precision.
pub(super) struct Fit {
    centre: f64,
    single: Polynomial,
    double: Polynomial,
}

struct Polynomial {
    coefficients: &'static [f64],
    /// What rounding took from the coefficients of the largest terms, which are summed wide.
    corrections: &'static [f64],
}

impl Fit {
    /// Good to a few bits more than a float holds.
    pub(super) fn at<'a>(&self, x: Wide<'a>) -> Wide<'a> {
        let constant = |value: f64| x.high.constant(value);
        let x = match self.centre {
            0.0 => x.normalised(),
            centre => (x - constant(centre)).settled(),
        };
        let polynomial = x.high.by_precision(&self.single, &self.double);
        let (large, small) = (polynomial.coefficients).split_at(polynomial.corrections.len());
        let small = (small.iter().rev().map(|&coefficient| constant(coefficient)))
            .reduce(|sum, coefficient| sum.fma(x.high, coefficient))
            .expect("the last term is small");
        let large = large.iter().zip(polynomial.corrections).rev();
        large.fold(small.into(), |sum, (&high, &low)| {
            sum * x + Wide::new(constant(high), constant(low))
        })
    }
}
