//! Printing what kernels have written when a driver ends the process.
//!
//! ROCm 6 answers a kernel's trap or fault by calling `abort`, so the launch never returns.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::{mem, ptr};

use parking_lot::Mutex;

use super::{Pinned, show};

static BUFFERS: Mutex<Vec<Pinned>> = Mutex::new(Vec::new());
static EARLIER_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

/// `buffer` must be [forgotten](forget) before it is freed.
pub(super) fn watch(buffer: Pinned) {
    BUFFERS.lock().push(buffer);
    // SAFETY: Zeros are a valid action, with no flags and nothing blocked.
    EARLIER_ACTION.get_or_init(|| unsafe {
        let [mut ours, mut earlier]: [libc::sigaction; 2] = mem::zeroed();
        ours.sa_sigaction = on_abort as extern "C" fn(c_int) as usize;
        ours.sa_flags = libc::SA_RESETHAND;
        libc::sigaction(libc::SIGABRT, &ours, &mut earlier);
        earlier
    });
}

pub(super) fn forget(buffer: Pinned) {
    BUFFERS.lock().retain(|&other| other != buffer);
}

extern "C" fn on_abort(signal: c_int) {
    for &buffer in BUFFERS.try_lock().iter().flat_map(|buffers| buffers.iter()) {
        // SAFETY: It is not freed while it is in the list. The process is ending, so the worst
        // that another thread or kernel can do is to garble the text.
        let printed = unsafe { buffer.take() };
        show(&printed, buffer.0.len());
        if let Some(failure) = printed.failure {
            eprintln!("{failure}");
        }
    }
    // SAFETY: The action is one that the system gave. It gets the signal once this has returned.
    unsafe {
        if let Some(earlier) = EARLIER_ACTION.get() {
            libc::sigaction(signal, earlier, ptr::null_mut());
        }
        libc::raise(signal);
    }
}
