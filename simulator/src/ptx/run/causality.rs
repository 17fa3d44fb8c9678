//! The manual's causality order: which stores a thread is bound to see.
//!
//! Vector clocks would not scale to a full device, so a thread knows just two times. It is bound
//! to see the stores that its own block had released by the first, and those that any block had
//! released to the whole device by the second. Times travel as the manual says: from a release
//! pattern to an acquire pattern on the same location, from one `fence.sc` to the next, and through
//! barriers. A time vouches for all that was released before it, even along another path, so a
//! thread may see more than the manual promises, but never less.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use crate::ptx::instruction::{Ordering, Scope};

/// Advances whenever stores are released.
type Time = u64;

const NEVER: Time = Time::MAX;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct View {
    block: Time,
    device: Time,
}

impl View {
    fn join(self, other: Self) -> Self {
        Self {
            block: self.block.max(other.block),
            device: self.device.max(other.device),
        }
    }
}

/// What a strong store passes on to the threads that acquire through its location.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Message {
    /// For an acquisition of any scope.
    near: View,
    /// For one whose scope is the device.
    far: Time,
}

impl Message {
    pub(super) fn join(self, other: Self) -> Self {
        Self {
            near: self.near.join(other.near),
            far: self.far.max(other.far),
        }
    }
}

/// The stores that one thread makes between two releases.
pub(super) struct Epoch {
    block: u64,
    thread: u32,
    released_to_block: Cell<Time>,
    released_to_device: Cell<Time>,
}

impl Epoch {
    /// The numbers of its block, and of its thread there.
    pub(super) fn thread(&self) -> (u64, u32) {
        (self.block, self.thread)
    }
}

/// The order as a whole launch shares it.
#[derive(Default)]
pub(super) struct GridOrder {
    now: Time,
    /// What each `fence.sc` leaves for the next.
    sequential: Message,
}

/// The epochs that have been released to a block and not yet beyond it, oldest first.
#[derive(Default)]
pub(super) struct BlockOrder(VecDeque<Rc<Epoch>>);

impl BlockOrder {
    fn push(&mut self, epoch: Rc<Epoch>) {
        // Most have been overwritten long before the block ends.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|epoch| Rc::strong_count(epoch) > 1);
            self.0.reserve(self.0.len());
        }
        self.0.push_back(epoch);
    }
}

/// One thread's place in the order.
#[derive(Clone, Default)]
pub(super) struct Agent {
    block: u64,
    thread: u32,
    seen: View,
    /// What its strong reads have met, which a fence would acquire.
    observed: Message,
    /// What its fences have released, which a strong store would pass on.
    fenced: Message,
    open: Option<Rc<Epoch>>,
    /// Its own epochs in the [`BlockOrder`] that `seen` may not cover.
    closed: Vec<Rc<Epoch>>,
}

impl Agent {
    pub(super) fn new(block: u64, thread: u32) -> Self {
        Self {
            block,
            thread,
            ..Self::default()
        }
    }

    pub(super) fn knows_as_much_as(&self, other: &Self) -> bool {
        (self.seen, self.observed, self.fenced) == (other.seen, other.observed, other.fenced)
    }

    /// The epoch of a store that it makes now.
    pub(super) fn epoch(&mut self) -> Rc<Epoch> {
        let open = self.open.get_or_insert_with(|| {
            Rc::new(Epoch {
                block: self.block,
                thread: self.thread,
                released_to_block: NEVER.into(),
                released_to_device: NEVER.into(),
            })
        });
        open.clone()
    }

    /// Whether the stores of `epoch` precede its next operation.
    pub(super) fn follows(&self, epoch: &Epoch) -> bool {
        if epoch.block == self.block {
            epoch.thread == self.thread || epoch.released_to_block.get() <= self.seen.block
        } else {
            epoch.released_to_device.get() <= self.seen.device
        }
    }

    /// The narrowest scope that holds both it and the thread of `epoch`.
    pub(super) fn distance_to(&self, epoch: &Epoch) -> Scope {
        if epoch.block == self.block {
            Scope::Block
        } else {
            Scope::Device
        }
    }

    /// A strong read of a location that holds `message`.
    pub(super) fn observe(&mut self, message: Message, ordering: Ordering) {
        self.observed = self.observed.join(message);
        if ordering.acquires {
            self.acquire(message, ordering.scope);
        }
    }

    /// What a strong store passes on.
    pub(super) fn announce(
        &mut self,
        ordering: Ordering,
        block: &mut BlockOrder,
        grid: &mut GridOrder,
    ) -> Message {
        if ordering.releases {
            self.fenced.join(self.release(ordering.scope, block, grid))
        } else {
            self.fenced
        }
    }

    pub(super) fn fence(
        &mut self,
        ordering: Ordering,
        block: &mut BlockOrder,
        grid: &mut GridOrder,
    ) {
        if ordering.acquires {
            self.acquire(self.observed, ordering.scope);
        }
        self.fenced = self.announce(ordering, block, grid);
    }

    pub(super) fn sequential_fence(
        &mut self,
        ordering: Ordering,
        block: &mut BlockOrder,
        grid: &mut GridOrder,
    ) {
        self.acquire(grid.sequential, ordering.scope);
        self.fence(ordering, block, grid);
        grid.sequential = grid.sequential.join(self.fenced);
    }

    /// What it brings to a barrier.
    pub(super) fn arrive(&mut self, block: &mut BlockOrder, grid: &mut GridOrder) -> Message {
        self.release(Scope::Block, block, grid)
    }

    /// Leaves a barrier, with all that was brought to it.
    pub(super) fn depart(&mut self, brought: Message) {
        self.acquire(brought, Scope::Block);
        self.closed.clear();
    }

    fn acquire(&mut self, message: Message, scope: Scope) {
        self.seen = self.seen.join(message.near);
        if scope == Scope::Device {
            self.seen.device = self.seen.device.max(message.far);
        }
    }

    fn release(&mut self, scope: Scope, block: &mut BlockOrder, grid: &mut GridOrder) -> Message {
        let next = grid.now + 1;
        if let Some(epoch) = self.open.take() {
            grid.now = next;
            epoch.released_to_block.set(next);
            self.closed.push(epoch.clone());
            block.push(epoch);
        }
        if scope == Scope::Device {
            // A release is cumulative: it takes along the others' stores that precede it.
            let is_seen = |epoch: &Rc<Epoch>| epoch.released_to_block.get() <= self.seen.block;
            let others = block.0.drain(..block.0.partition_point(is_seen));
            for epoch in self.closed.drain(..).chain(others) {
                grid.now = next;
                epoch.released_to_device.update(|time| time.min(next));
            }
        }
        Message {
            near: View {
                block: grid.now,
                device: self.seen.device,
            },
            far: if scope == Scope::Device { grid.now } else { 0 },
        }
    }
}
