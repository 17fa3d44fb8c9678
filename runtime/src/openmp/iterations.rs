//! The arithmetic of loops. Whatever its counter, a loop is a count of iterations from 0.

use std::ops::Range;

/// One of several who share some work.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Seat {
    pub(super) number: u32,
    pub(super) count: u32,
}

impl Seat {
    pub(super) const ONLY: Self = Self {
        number: 0,
        count: 1,
    };

    pub(super) fn block_of(self, total: u64) -> Range<u64> {
        block(self.number.into(), self.count.into(), total)
    }

    /// The chunk that this seat gets in `round`, when chunks of `size` are dealt in turn.
    pub(super) fn turn_of(self, total: u64, size: u64, round: u64) -> Range<u64> {
        let before = round.saturating_mul(self.count.into());
        chunk(before.saturating_add(self.number.into()), size, total)
    }
}

/// One of `count` blocks whose sizes differ by at most one.
pub(super) fn block(number: u64, count: u64, total: u64) -> Range<u64> {
    let (size, extras) = (total / count, total % count);
    let start = |number: u64| number * size + number.min(extras);
    start(number)..start(number + 1)
}

/// One of the chunks of `size`, which is empty if it lies past the end.
pub(super) fn chunk(number: u64, size: u64, total: u64) -> Range<u64> {
    let start = number.saturating_mul(size).min(total);
    start..start.saturating_add(size).min(total)
}

/// The type of a loop's counter.
pub(super) trait Counter: Copy + Into<i128> {
    type Step: Counter + Into<i64>;

    fn wrap(value: i128) -> Self;
}

macro_rules! counters {
    ($($counter:ty: $step:ty),*) => {$(
        impl Counter for $counter {
            type Step = $step;

            fn wrap(value: i128) -> Self {
                value as Self
            }
        }
    )*};
}

counters!(i32: i32, u32: i32, i64: i64, u64: i64);

#[derive(Clone, Copy, Debug)]
pub(super) struct Iterations {
    first: i128,
    pub(super) step: i64,
    pub(super) count: u64,
}

impl Iterations {
    /// Both bounds are inclusive.
    pub(super) fn new<C: Counter>(first: C, last: C, step: i64) -> Self {
        let (first, last): (i128, i128) = (first.into(), last.into());
        let distance = if step < 0 { first - last } else { last - first };
        let count = match (u64::try_from(distance), step.unsigned_abs()) {
            (Err(_), _) => 0,
            (Ok(distance), 0 | 1) => distance.saturating_add(1),
            (Ok(distance), stride) => distance / stride + 1,
        };
        Self { first, step, count }
    }

    fn value(self, index: u64) -> i128 {
        self.first + i128::from(index) * i128::from(self.step)
    }

    /// Which iteration has this value, if any does.
    pub(super) fn index_of(self, value: i64) -> Option<u64> {
        let distance = i128::from(value) - self.first;
        let index = match self.step {
            0 | 1 => distance,
            step if distance % i128::from(step) == 0 => distance / i128::from(step),
            _ => return None,
        };
        u64::try_from(index).ok().filter(|&it| it < self.count)
    }

    pub(super) fn part(self, range: Range<u64>) -> Self {
        Self {
            first: self.value(range.start),
            step: self.step,
            count: range.end - range.start,
        }
    }

    /// The inclusive bounds. Without iterations they are in the wrong order, and have not wrapped.
    pub(super) fn bounds<C: Counter>(self) -> (C, C) {
        if let Some(last) = self.count.checked_sub(1) {
            return (C::wrap(self.first), C::wrap(self.value(last)));
        }
        let fits = |value| C::wrap(value).into() == value;
        let ahead = if self.step < 0 { -1 } else { 1 };
        let first = match (fits(self.first), fits(self.first - ahead)) {
            (true, true) => self.first,
            (true, false) => self.first + ahead,
            (false, _) => self.first - i128::from(self.step),
        };
        (C::wrap(first), C::wrap(first - ahead))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks<C: Counter>(first: C, last: C, step: i64, count: u32) -> Vec<(C, C)> {
        let all = Iterations::new(first, last, step);
        let bounds = |number| {
            all.part(Seat { number, count }.block_of(all.count))
                .bounds()
        };
        (0..count).map(bounds).collect()
    }

    #[test]
    fn blocks_differ_by_one_and_empty_ones_do_not_wrap() {
        assert_eq!(blocks(0, 9, 1, 3), [(0, 3), (4, 6), (7, 9)]);
        assert_eq!(blocks(10, 0, -4, 2), [(10, 6), (2, 2)]);
        assert_eq!(blocks(0, 0, 1, 2), [(0, 0), (1, 0)]);
        let max = u32::MAX;
        assert_eq!(blocks(max, max, 1, 2), [(max, max), (max, max - 1)]);
        assert_eq!(blocks(0_u64, 0, -1, 2), [(0, 0), (0, 1)]);
        assert_eq!(
            blocks(i32::MIN, i32::MAX, 1, 2),
            [(i32::MIN, -1), (0, i32::MAX)]
        );
    }

    #[test]
    fn only_the_counters_values_have_an_index() {
        let down = Iterations::new(10_i64, 1, -3);
        let indices = [13, 10, 9, 1, -2].map(|value| down.index_of(value));
        assert_eq!(indices, [None, Some(0), None, Some(3), None]);
    }
}
