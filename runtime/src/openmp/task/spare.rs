//! Recycles the memory of small tasks.
//!
//! Often one thread makes tasks and others finish them. The system's allocator would have them
//! contend for its lock on each task, so here blocks go back a batch at a time.

use std::cell::RefCell;

use parking_lot::Mutex;

use crate::openmp::block::Block;

/// The bytes after the header in a block that is recycled.
const SMALL: usize = 192;
const BATCH: usize = 32;
const MOST_BATCHES: usize = 64;

static BATCHES: Mutex<Vec<Vec<Block>>> = Mutex::new(Vec::new());

thread_local!(static OWN: RefCell<Vec<Block>> = const { RefCell::new(Vec::new()) });

/// `header` must be the same in each call.
pub(super) fn take(header: usize, size: usize) -> Block {
    let reuse = |own: &RefCell<Vec<Block>>| {
        let mut own = own.borrow_mut();
        if own.is_empty() {
            own.append(&mut BATCHES.lock().pop()?);
        }
        own.pop()
    };
    let spare = (size <= SMALL).then(|| OWN.try_with(reuse).ok().flatten());
    (spare.flatten()).unwrap_or_else(|| Block::new(header, size.max(SMALL)))
}

/// `block` must be what [`take`] gave for `size`.
pub(super) fn give_back(block: Block, size: usize) {
    let keep = |own: &RefCell<Vec<Block>>| {
        let mut own = own.borrow_mut();
        own.push(block);
        if own.len() == 2 * BATCH {
            let (batch, mut batches) = (own.split_off(BATCH), BATCHES.lock());
            if batches.len() < MOST_BATCHES {
                batches.push(batch);
            }
        }
    };
    if size <= SMALL {
        let _ = OWN.try_with(keep);
    }
}
