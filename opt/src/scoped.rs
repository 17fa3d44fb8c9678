//! A map for walks of the dominator tree.

use std::hash::Hash;

use hashbrown::HashMap;
use ompir_ir::{Block, Dominators};

/// A map whose entries last as long as the walk stays under the block where they were made.
pub(crate) struct ScopedMap<K, V> {
    entries: HashMap<K, V>,
    /// What each insertion replaced, and the place in the preorder at which to put it back.
    undo: Vec<(usize, K, Option<V>)>,
    scope_end: usize,
}

impl<K: Copy + Eq + Hash, V: Copy> ScopedMap<K, V> {
    pub(crate) fn new() -> Self {
        Self {
            entries: HashMap::new(),
            undo: Vec::new(),
            scope_end: 0,
        }
    }

    /// Goes on to `block`, the next in [`Dominators::preorder`].
    pub(crate) fn enter(&mut self, dominators: &Dominators, block: Block) {
        let scope = dominators.subtree(block);
        while let Some((_, key, old)) = self.undo.pop_if(|entry| entry.0 <= scope.start) {
            match old {
                Some(old) => self.entries.insert(key, old),
                None => self.entries.remove(&key),
            };
        }
        self.scope_end = scope.end;
    }

    pub(crate) fn get(&self, key: K) -> Option<V> {
        self.entries.get(&key).copied()
    }

    pub(crate) fn insert(&mut self, key: K, value: V) {
        self.undo
            .push((self.scope_end, key, self.entries.insert(key, value)));
    }
}
