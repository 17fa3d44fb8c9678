//! Keeps small blocks of a GPU's memory for reuse. Its driver takes longer to allocate and free
//! one than to run a small kernel.

use parking_lot::Mutex;

const SMALLEST: u64 = super::ALIGNMENT;
const LARGEST: u64 = 1 << 20;
const CLASSES: usize = (LARGEST / SMALLEST).ilog2() as usize + 1;

/// The most bytes that wait in each class of size.
const CLASS_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Pool(Mutex<[Vec<u64>; CLASSES]>);

fn class(bytes: u64) -> Option<usize> {
    (bytes <= LARGEST).then(|| (block_bytes(bytes) / SMALLEST).ilog2() as usize)
}

/// The size of the block to allocate for so many `bytes`.
pub(super) fn block_bytes(bytes: u64) -> u64 {
    if bytes > LARGEST {
        return bytes;
    }
    bytes.max(SMALLEST).next_power_of_two()
}

impl Pool {
    pub(super) fn take(&self, bytes: u64) -> Option<u64> {
        self.0.lock()[class(bytes)?].pop()
    }

    /// Whether it has taken the block.
    pub(super) fn offer(&self, address: u64, bytes: u64) -> bool {
        class(bytes).is_some_and(|class| {
            let blocks = &mut self.0.lock()[class];
            let has_room = (blocks.len() as u64) < CLASS_BYTES / block_bytes(bytes);
            blocks.extend(has_room.then_some(address));
            has_room
        })
    }

    pub(super) fn take_all(&self) -> impl Iterator<Item = u64> + use<> {
        std::mem::take(&mut *self.0.lock()).into_iter().flatten()
    }
}
