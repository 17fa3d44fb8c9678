//! The value of `OMP_PLACES`.

use super::values::{Parsed, named, positive};
use crate::openmp::system::{Unit, unit_of};

/// No interval is longer, which bounds the work of reading one.
const LONGEST: i64 = 4096;

/// Processors that are not `allowed` are left out, and so are places that have no other.
pub(super) fn parse(text: &str, allowed: &[u32]) -> Parsed<Vec<Vec<u32>>> {
    let text: String = text.split_whitespace().collect();
    let places = by_name(&text, allowed).or_else(|| {
        let mut rest = Cursor(&text);
        let places = rest.list(Cursor::place, |place, by| {
            place.iter().map(|processor| processor + by).collect()
        })?;
        let usable = |place: Vec<i64>| {
            let allowed = allowed.iter().copied();
            allowed.filter(|&it| place.contains(&it.into())).collect()
        };
        let places = places.into_iter().map(usable);
        (rest.0.is_empty()).then(|| places.filter(|it: &Vec<u32>| !it.is_empty()).collect())
    });
    (places.filter(|places| !places.is_empty()))
        .ok_or("a name such as cores, or a list of places that threads can be bound to")
}

fn by_name(text: &str, allowed: &[u32]) -> Option<Vec<Vec<u32>>> {
    let units = [
        ("threads", Unit::Thread),
        ("cores", Unit::Core),
        ("ll_caches", Unit::LastLevelCache),
        ("numa_domains", Unit::NumaDomain),
        ("sockets", Unit::Socket),
    ];
    let (name, most) = match text.split_once('(') {
        Some((name, rest)) => (name, positive(rest.strip_suffix(')')?).ok()?),
        None => (text, u32::MAX),
    };
    let mut places = of_unit(named(name, &units)?, allowed);
    places.truncate(most as usize);
    Some(places)
}

/// A processor whose unit the system does not name is a place by itself.
pub(super) fn of_unit(unit: Unit, allowed: &[u32]) -> Vec<Vec<u32>> {
    let mut places: Vec<(Option<String>, Vec<u32>)> = Vec::new();
    for &processor in allowed {
        let name = unit_of(processor, unit);
        match places.iter_mut().find(|it| name.is_some() && it.0 == name) {
            Some(place) => place.1.push(processor),
            None => places.push((name, vec![processor])),
        }
    }
    places.into_iter().map(|place| place.1).collect()
}

struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn eat(&mut self, symbol: char) -> bool {
        (self.0.strip_prefix(symbol).map(|rest| self.0 = rest)).is_some()
    }

    fn number(&mut self) -> Option<i64> {
        let is_part = |byte: &u8| byte.is_ascii_digit() || *byte == b'-';
        let (digits, rest) = self.0.split_at(self.0.bytes().take_while(is_part).count());
        self.0 = rest;
        digits.parse::<i32>().ok().map(i64::from)
    }

    fn place(&mut self) -> Option<Vec<i64>> {
        if !self.eat('{') {
            return Some(vec![self.number()?]);
        }
        let mut processors = self.list(Self::number, |processor, by| processor + by)?;
        processors.sort_unstable();
        self.eat('}').then_some(processors)
    }

    /// Entries of the forms `ITEM`, `ITEM:LENGTH`, `ITEM:LENGTH:STRIDE` and `!ITEM`.
    fn list<T: PartialEq>(
        &mut self,
        item: impl Fn(&mut Self) -> Option<T>,
        shift: impl Fn(&T, i64) -> T,
    ) -> Option<Vec<T>> {
        let (mut items, mut excluded) = (Vec::new(), Vec::new());
        loop {
            if self.eat('!') {
                excluded.push(item(self)?);
            } else {
                let first = item(self)?;
                let length = if self.eat(':') { self.number()? } else { 1 };
                let stride = if self.eat(':') { self.number()? } else { 1 };
                if !(1..=LONGEST).contains(&length) {
                    return None;
                }
                items.extend((0..length).map(|index| shift(&first, index * stride)));
            }
            if !self.eat(',') {
                items.retain(|item| !excluded.contains(item));
                return Some(items);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn intervals_strides_and_exclusions() {
        let places = |text| parse(text, &[0, 1, 2, 3, 4, 5]).unwrap();
        assert_eq!(places("{0:2}:4:2"), [[0, 1], [2, 3], [4, 5]]);
        assert_eq!(places("{5:3:-2}, {0:4, !1}"), [[1, 3, 5], [0, 2, 3]]);
        assert_eq!(places("0:3,!{1}"), [[0], [2]]);
        assert_eq!(places("threads(2)"), [[0], [1]]);
    }
}
