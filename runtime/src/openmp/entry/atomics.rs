//! The library calls for atomic objects of any size. All are sequentially consistent.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use parking_lot::Mutex;

/// Objects share these by their addresses.
static LOCKS: [Mutex<()>; 61] = [const { Mutex::new(()) }; 61];

pub(super) extern "C" fn is_lock_free(size: usize, object: *mut u8) -> bool {
    matches!(size, 1 | 2 | 4 | 8) && object.addr().is_multiple_of(size)
}

/// Shows `access` the object's bytes, or a copy, and keeps them if it says that it has changed them.
/// It may be called again, if another thread came between.
///
/// # Safety
///
/// `object` must have `size` bytes, which are only ever accessed atomically.
unsafe fn with(size: usize, object: *mut u8, mut access: impl FnMut(*mut u8) -> bool) {
    // Other code uses instructions on such an object, so a lock would not keep it out.
    macro_rules! by_instructions {
        ($atomic:ty) => {{
            // SAFETY: the object has this type's size and alignment.
            let atomic = unsafe { <$atomic>::from_ptr(object.cast()) };
            let _ = atomic.try_update(SeqCst, SeqCst, |mut value| {
                access((&raw mut value).cast()).then_some(value)
            });
        }};
    }
    match size {
        _ if !is_lock_free(size, object) => {
            let _guard = LOCKS[object.addr() % LOCKS.len()].lock();
            fence(SeqCst);
            access(object);
            fence(SeqCst);
        }
        1 => by_instructions!(AtomicU8),
        2 => by_instructions!(AtomicU16),
        4 => by_instructions!(AtomicU32),
        _ => by_instructions!(AtomicU64),
    }
}

pub(super) unsafe extern "C" fn load(size: usize, object: *mut u8, result: *mut u8, _: i32) {
    // SAFETY: both have `size` bytes.
    unsafe {
        with(size, object, |bytes| {
            result.copy_from(bytes, size);
            false
        });
    }
}

pub(super) unsafe extern "C" fn store(size: usize, object: *mut u8, value: *const u8, _: i32) {
    // SAFETY: both have `size` bytes.
    unsafe {
        with(size, object, |bytes| {
            bytes.copy_from(value, size);
            true
        });
    }
}

pub(super) unsafe extern "C" fn exchange(
    size: usize,
    object: *mut u8,
    value: *const u8,
    result: *mut u8,
    _: i32,
) {
    // SAFETY: all have `size` bytes. The value is copied, since the result may overwrite it.
    unsafe {
        let value = std::slice::from_raw_parts(value.cast::<MaybeUninit<u8>>(), size).to_vec();
        with(size, object, |bytes| {
            result.copy_from(bytes, size);
            bytes.copy_from(value.as_ptr().cast(), size);
            true
        });
    }
}

pub(super) unsafe extern "C" fn compare_exchange(
    size: usize,
    object: *mut u8,
    expected: *mut u8,
    value: *const u8,
    _: i32,
    _: i32,
) -> bool {
    let mut is_equal = false;
    // SAFETY: all have `size` bytes.
    unsafe {
        with(size, object, |bytes| {
            is_equal = libc::memcmp(bytes.cast(), expected.cast(), size) == 0;
            match is_equal {
                true => bytes.copy_from(value, size),
                false => expected.copy_from(bytes, size),
            }
            is_equal
        });
    }
    is_equal
}
