//! What kernels print. It goes through C's standard output, in order with what host code prints.

#[cfg(feature = "simulator")]
pub(super) fn print(text: &[u8]) {
    if text.is_empty() {
        return;
    }
    for &byte in text {
        // SAFETY: It takes any byte.
        unsafe { libc::putchar(byte.into()) };
    }
    flush();
}

pub(super) fn flush() {
    // SAFETY: Null stands for every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}
