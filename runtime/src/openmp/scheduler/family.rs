//! The tree of tasks: who waits for whom, and who descends from whom.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::openmp::primitives::{Arc, AtomicUsize};

/// What a task that has children shares with them.
pub(crate) struct Family {
    parent: Option<Arc<Self>>,
    depth: usize,
    /// The children that are not complete.
    children: AtomicUsize,
    /// The children that are not complete or have such a descendant, and one for the task itself.
    branches: AtomicUsize,
}

impl Family {
    pub(crate) fn new(parent: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self {
            depth: parent.as_ref().map_or(0, |parent| parent.depth + 1),
            parent,
            children: AtomicUsize::new(0),
            branches: AtomicUsize::new(1),
        })
    }

    pub(crate) fn add_child(&self) {
        self.children.fetch_add(1, Relaxed);
        self.branches.fetch_add(1, Relaxed);
    }

    /// Takes note that a child is complete, which has the family `own` if it had children.
    /// Says whether that may end a wait.
    pub(crate) fn complete_child(&self, own: Option<&Self>) -> bool {
        let was_last = self.children.fetch_sub(1, Release) == 1;
        let mut family = own.unwrap_or(self);
        loop {
            match (family.branches.fetch_sub(1, AcqRel) - 1, &family.parent) {
                (0, Some(parent)) => family = parent,
                (branches, _) => return was_last || branches == 1,
            }
        }
    }

    pub(crate) fn are_children_complete(&self) -> bool {
        self.children.load(Acquire) == 0
    }

    /// Only the task itself may ask.
    pub(crate) fn are_descendants_complete(&self) -> bool {
        self.branches.load(Acquire) == 1
    }

    /// Whether this is `ancestor` or lies below it. To bound the search, distant kin are denied.
    pub(crate) fn is_close_kin_of(&self, ancestor: &Self) -> bool {
        let line = std::iter::successors(Some(self), |family| family.parent.as_deref());
        let generations = self.depth.wrapping_sub(ancestor.depth);
        generations < 64 && { line }
            .nth(generations)
            .is_some_and(|it| std::ptr::eq(it, ancestor))
    }
}

impl Drop for Family {
    /// A line of tasks may be longer than the stack is deep.
    fn drop(&mut self) {
        let mut next = self.parent.take();
        while let Some(mut family) = next.and_then(|family| Arc::try_unwrap(family).ok()) {
            next = family.parent.take();
        }
    }
}
