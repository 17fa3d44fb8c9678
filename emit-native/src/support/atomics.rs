//! libatomic's functions for objects of any size.
//!
//! An object that the processor can update at once is, since compiled code does the same to it.
//! Any other is updated under one of a few locks, chosen by its address.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};
use std::sync::{Mutex, PoisonError};

static LOCKS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];

pub(super) fn find(name: &str) -> Option<*const ()> {
    Some(match name {
        "__atomic_load" => load as *const (),
        "__atomic_store" => store as *const (),
        "__atomic_exchange" => exchange as *const (),
        "__atomic_compare_exchange" => compare_exchange as *const (),
        "__atomic_is_lock_free" => is_lock_free as *const (),
        _ => return None,
    })
}

extern "C" fn is_lock_free(size: usize, object: *const u8) -> bool {
    matches!(size, 1 | 2 | 4 | 8) && object.addr().is_multiple_of(size)
}

/// Lets `change` see the object's bytes, perhaps several times, and stores those that it gives.
///
/// # Safety
///
/// `object` has `size` bytes that are only accessed atomically. So has what `change` gives, which
/// is not the object.
unsafe fn update(
    size: usize,
    object: *mut u8,
    mut change: impl FnMut(*const u8) -> Option<*const u8>,
) {
    macro_rules! at_once {
        ($atomic:ty) => {{
            // SAFETY: the object has this size and alignment, and so many bytes can be read from
            // what `change` gives.
            let atomic = unsafe { <$atomic>::from_ptr(object.cast()) };
            _ = atomic.try_update(SeqCst, SeqCst, |old| {
                let new = change(ptr::from_ref(&old).cast())?;
                // SAFETY: as above.
                Some(unsafe { ptr::read_unaligned(new.cast()) })
            });
        }};
    }
    match size {
        _ if !is_lock_free(size, object) => {
            let lock = &LOCKS[object.addr() / 64 % LOCKS.len()];
            fence(SeqCst);
            let guard = lock.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(new) = change(object) {
                // SAFETY: both have `size` bytes, and all who access the object hold the lock.
                unsafe { ptr::copy(new, object, size) };
            }
            drop(guard);
            fence(SeqCst);
        }
        1 => at_once!(AtomicU8),
        2 => at_once!(AtomicU16),
        4 => at_once!(AtomicU32),
        _ => at_once!(AtomicU64),
    }
}

unsafe extern "C" fn load(size: usize, object: *mut u8, result: *mut u8, _: c_int) {
    // SAFETY: C's caller gives `size` bytes at each address.
    unsafe {
        update(size, object, |old| {
            ptr::copy(old, result, size);
            None
        });
    }
}

unsafe extern "C" fn store(size: usize, object: *mut u8, new: *const u8, _: c_int) {
    // SAFETY: as in `load`.
    unsafe { update(size, object, |_| Some(new)) };
}

unsafe extern "C" fn exchange(
    size: usize,
    object: *mut u8,
    new: *const u8,
    result: *mut u8,
    _: c_int,
) {
    // SAFETY: as in `load`. `new` is copied first, since it may be `result`.
    unsafe {
        let new = std::slice::from_raw_parts(new, size).to_vec();
        update(size, object, |old| {
            ptr::copy(old, result, size);
            Some(new.as_ptr())
        });
    }
}

unsafe extern "C" fn compare_exchange(
    size: usize,
    object: *mut u8,
    expected: *mut u8,
    new: *const u8,
    _: c_int,
    _: c_int,
) -> bool {
    let mut matches = false;
    // SAFETY: as in `load`.
    unsafe {
        update(size, object, |old| {
            matches = libc::memcmp(old.cast(), expected.cast(), size) == 0;
            if !matches {
                ptr::copy(old, expected, size);
            }
            matches.then_some(new)
        });
    }
    matches
}
