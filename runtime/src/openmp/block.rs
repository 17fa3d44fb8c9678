//! Raw memory for generated code.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::ptr::NonNull;

/// The alignment of task records and private copies. libomp gives as much, and code relies on it.
pub(super) const CACHE_LINE: usize = 64;

/// Uninitialised bytes on the heap, which may have room for a header before them.
pub(super) struct Block {
    base: NonNull<u8>,
    capacity: usize,
    start: NonNull<u8>,
}

// SAFETY: a block only owns its bytes, and never reads them.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// `align` must be a power of two.
    pub(super) fn try_new(header: usize, size: usize, align: usize) -> Option<Self> {
        // Aligning by hand is much faster than the system's allocator is at it.
        let capacity = size.checked_add(header)?.checked_add(align)?;
        let layout = Layout::array::<u8>(capacity).ok()?;
        // SAFETY: `align` is at least 1, so the size is not zero.
        let base = NonNull::new(unsafe { alloc(layout) })?;
        let offset = (base.addr().get() + header).next_multiple_of(align) - base.addr().get();
        Some(Self {
            base,
            capacity,
            // SAFETY: the offset is less than `header + align`.
            start: unsafe { base.add(offset) },
        })
    }

    pub(super) fn new(header: usize, size: usize) -> Self {
        Self::try_new(header, size, CACHE_LINE).unwrap_or_else(|| {
            handle_alloc_error(Layout::array::<u8>(size).unwrap_or(Layout::new::<u8>()))
        })
    }

    pub(super) fn zeroed(size: usize) -> Self {
        let block = Self::new(0, size);
        // SAFETY: the block has this many bytes.
        unsafe { block.start.write_bytes(0, size) };
        block
    }

    pub(super) fn start<T>(&self) -> *mut T {
        self.start.as_ptr().cast()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `try_new` allocated `base` with this layout, which it had checked.
        unsafe {
            let layout = Layout::from_size_align_unchecked(self.capacity, 1);
            dealloc(self.base.as_ptr(), layout);
        }
    }
}
