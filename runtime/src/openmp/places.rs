//! Which place each thread runs in.

use std::cell::Cell;
use std::ops::Range;

use super::icvs::Bind;
use super::settings::settings;
use super::system;

/// A thread's place, and the partition of places that its own teams may use.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Placement {
    pub(super) place: u32,
    first: u32,
    count: u32,
}

impl Placement {
    /// That of an initial thread, if threads are bound at all.
    pub(super) fn initial() -> Option<Self> {
        let count = settings().places.len() as u32;
        (count > 0 && settings().bind_at(0) != Bind::False).then_some(Self {
            place: 0,
            first: 0,
            count,
        })
    }

    pub(super) fn partition(self) -> Range<u32> {
        self.first..self.first + self.count
    }

    /// That of thread `number` of `size`, in a team whose primary thread has this one.
    pub(super) fn of_thread(self, bind: Bind, number: u32, size: u32) -> Self {
        let scale = |value: u32, by: u32, over: u32| {
            (u64::from(value) * u64::from(by) / u64::from(over)) as u32
        };
        let home = self.place - self.first;
        let steps = scale(number, self.count.min(size), size);
        let place = self.first + (home + steps) % self.count;
        match bind {
            Bind::False | Bind::Primary => self,
            Bind::Close => Self { place, ..self },
            Bind::True | Bind::Spread if size >= self.count => Self {
                place,
                first: place,
                count: 1,
            },
            Bind::True | Bind::Spread => {
                let start = |part| self.first + scale(part, self.count, size);
                let own = (1..size).take_while(|&it| start(it) <= self.place).count() as u32;
                let part = (own + number) % size;
                Self {
                    place: if number == 0 { self.place } else { start(part) },
                    first: start(part),
                    count: start(part + 1) - start(part),
                }
            }
        }
    }

    pub(super) fn bind_thread(self) {
        thread_local!(static BOUND: Cell<Option<u32>> = const { Cell::new(None) });
        if BOUND.replace(Some(self.place)) != Some(self.place) {
            system::bind_thread(&settings().places[self.place as usize]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn team(bind: Bind, size: u32) -> Vec<(u32, Range<u32>)> {
        let primary = Placement {
            place: 7,
            first: 2,
            count: 8,
        };
        let threads = (0..size).map(|number| primary.of_thread(bind, number, size));
        threads.map(|it| (it.place, it.partition())).collect()
    }

    #[test]
    fn policies_start_from_the_primary_thread_and_wrap() {
        assert_eq!(team(Bind::Primary, 2), [(7, 2..10), (7, 2..10)]);
        assert_eq!(team(Bind::Close, 4)[2..], [(9, 2..10), (2, 2..10)]);
        assert_eq!(team(Bind::Spread, 3), [(7, 7..10), (2, 2..4), (4, 4..7)]);
        assert_eq!(
            team(Bind::Spread, 16)[..3],
            [(7, 7..8), (7, 7..8), (8, 8..9)]
        );
    }
}
