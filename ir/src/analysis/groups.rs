//! Many small lists in two flat arrays.

/// A list for each key below some count.
#[derive(Clone, PartialEq, Debug)]
pub(super) struct Groups<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Groups<T> {
    /// Groups `pairs` by key, keeping their order.
    pub(super) fn new(
        key_count: usize,
        pairs: impl DoubleEndedIterator<Item = (usize, T)> + Clone,
    ) -> Self {
        let mut starts = vec![0; key_count + 1];
        let mut items = Vec::with_capacity(pairs.size_hint().1.unwrap_or(0));
        for (key, item) in pairs.clone() {
            starts[key] += 1;
            items.push(item);
        }
        for key in 1..=key_count {
            starts[key] += starts[key - 1];
        }
        for (key, item) in pairs.rev() {
            starts[key] -= 1;
            items[starts[key] as usize] = item;
        }
        Self { starts, items }
    }

    /// The list of `key`; empty for a key that came later.
    #[inline]
    pub(super) fn get(&self, key: usize) -> &[T] {
        self.span(key..key + 1)
    }

    /// The lists of `keys`, one after another.
    #[inline]
    pub(super) fn span(&self, keys: std::ops::Range<usize>) -> &[T] {
        match (self.starts.get(keys.start), self.starts.get(keys.end)) {
            (Some(&start), Some(&end)) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}
