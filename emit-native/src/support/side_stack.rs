//! A second stack for each thread, for the arrays of run-time size that Cranelift's frames lack.
//!
//! It grows upwards. A function that uses it notes the top on entry, and resets it on return.

use std::cell::Cell;

use ompir_ir::Align;

use super::fail;
use crate::pages::Pages;

/// Far more than a thread's own stack. Only the pages that are touched cost memory.
const BYTES: u64 = if cfg!(windows) { 32 << 20 } else { 256 << 20 };

/// Frees the stack when its thread ends.
struct Owner(Cell<Option<Pages>>);

thread_local! {
    /// The top and the end, or zeros while there is no stack. This needs no destructor, so it
    /// still serves code that runs after the thread's destructors.
    static FREE: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
    static OWNER: Owner = const { Owner(Cell::new(None)) };
}

impl Drop for Owner {
    fn drop(&mut self) {
        FREE.set((0, 0));
    }
}

#[cold]
fn create() {
    let pages = Pages::new(BYTES, Align::ONE).unwrap_or_else(|error| fail(error));
    FREE.set((pages.range.start, pages.range.end));
    let mut pages = Some(pages);
    _ = OWNER.try_with(|owner| owner.0.set(pages.take()));
    // If the thread is ending, nothing is left to free the stack later, and it is needed now.
    std::mem::forget(pages);
}

pub(crate) extern "C" fn save() -> usize {
    if FREE.get().1 == 0 {
        create();
    }
    FREE.get().0
}

pub(crate) extern "C" fn restore(top: usize) {
    FREE.set((top, FREE.get().1));
}

/// Room for `count` elements. [`save`] has been called.
pub(crate) extern "C" fn allocate(count: usize, element: usize, align: usize) -> usize {
    let (top, end) = FREE.get();
    let start = (top + align - 1) & !(align - 1);
    let size = count.saturating_mul(element);
    if start.saturating_add(size) > end {
        fail(format_args!("an array of {size} bytes overflows the stack"));
    }
    FREE.set((start + size, end));
    start
}
