//! Stack arrays of run-time size, which Cranelift's frames cannot hold.
//!
//! Each comes from the heap, and joins a list whose head is in its function's frame. `stacksave`
//! reads that head, and `stackrestore` and returns free the list down to an earlier one. Since
//! nothing belongs to a thread, this is as right for coroutines as for recursion.

use std::alloc::{self, Layout};

use super::fail;

/// What starts the memory of each array.
pub(crate) struct Link {
    earlier: *mut Link,
    layout: Layout,
}

/// Room for `count` elements.
pub(crate) extern "C" fn allocate(
    head: &mut *mut Link,
    count: usize,
    element: usize,
    align: usize,
) -> *mut u8 {
    let size = count.saturating_mul(element);
    let too_large = || {
        fail(format_args!(
            "there is no room for a stack array of {size} bytes"
        ))
    };
    let Ok((layout, offset)) =
        Layout::from_size_align(size, align).and_then(|array| Layout::new::<Link>().extend(array))
    else {
        too_large()
    };
    // SAFETY: the size includes a link's, so it is not zero.
    let link = unsafe { alloc::alloc(layout) }.cast::<Link>();
    if link.is_null() {
        too_large();
    }
    let earlier = std::mem::replace(head, link);
    // SAFETY: the memory starts with room for a link.
    unsafe { link.write(Link { earlier, layout }) };
    link.cast::<u8>().wrapping_add(offset)
}

/// Frees the arrays that came after `kept`.
///
/// # Safety
///
/// Only this and [`allocate`] have changed `head` since it was null.
pub(crate) unsafe extern "C" fn release(head: &mut *mut Link, kept: *mut Link) {
    while *head != kept && !head.is_null() {
        // SAFETY: `allocate` made the link, with the layout that it holds.
        unsafe {
            let Link { earlier, layout } = head.read();
            alloc::dealloc(std::mem::replace(head, earlier).cast(), layout);
        }
    }
}
