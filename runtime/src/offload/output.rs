//! What kernels print. It goes through C's standard output, in order with what host code prints.

#[cfg(unix)]
mod abort;

use std::ptr::NonNull;

use ompir_ir::Error;
use ompir_launch::{Output, Printed};
use parking_lot::Mutex;

use super::device::{Allocation, Device};
use super::failure;

const SIZE_VARIABLE: &str = "OMPIR_OUTPUT_BYTES";

/// The buffer that an image's kernels write to.
pub(super) struct Buffer {
    memory: Memory,
    bytes: usize,
    /// Held from a launch until the buffer is empty again.
    in_use: Mutex<()>,
}

enum Memory {
    Pinned(Device, Pinned),
    /// On a device whose memory can still be read after a fault.
    OnDevice(Device, Allocation),
}

/// Host memory that a device can reach.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Pinned(NonNull<[u8]>);

// SAFETY: It belongs to no thread, and `Pinned::take` says when it may be touched.
unsafe impl Send for Pinned {}
// SAFETY: As above.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// # Safety
    ///
    /// It is still allocated, and nothing else uses it meanwhile.
    unsafe fn take(mut self) -> Printed {
        // SAFETY: The caller vouches for that.
        Output::take(unsafe { self.0.as_mut() })
    }
}

impl Buffer {
    /// Makes one, and stores its place in the image's `variable`.
    ///
    /// # Safety
    ///
    /// The variable has 16 bytes.
    pub(super) unsafe fn new(device: &Device, variable: u64) -> Result<Self, Error> {
        let asked = std::env::var(SIZE_VARIABLE)
            .ok()
            .and_then(|text| text.parse().ok());
        let bytes = asked.unwrap_or(Output::DEFAULT_SIZE);
        let bytes = bytes.clamp(*Output::SIZES.start(), *Output::SIZES.end()) & !3;
        let (address, memory) = match device.driver().pin(bytes)? {
            Some(start) => {
                // SAFETY: The driver has just allocated so many bytes.
                unsafe { start.write_bytes(0, bytes) };
                let pinned = Pinned(NonNull::slice_from_raw_parts(start, bytes));
                #[cfg(unix)]
                abort::watch(pinned);
                (
                    start.addr().get() as u64,
                    Memory::Pinned(device.clone(), pinned),
                )
            }
            None => {
                let allocation = device.reserve(bytes as u64, 0)?;
                allocation.fill(&vec![0; bytes])?;
                (
                    allocation.address(),
                    Memory::OnDevice(device.clone(), allocation),
                )
            }
        };
        let in_use = Mutex::default();
        let buffer = Self {
            memory,
            bytes,
            in_use,
        };
        // SAFETY: The caller vouches for the variable.
        unsafe {
            device
                .driver()
                .write(variable, &Output::variable(address, bytes))?
        };
        Ok(buffer)
    }

    /// Does `launch`, which waits for its kernel, and prints what that has written. The message of
    /// an `assert` or a `STOP` goes into the error.
    pub(super) fn around(&self, launch: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        let _alone = self.in_use.lock();
        let outcome = launch();
        let printed = match &self.memory {
            // SAFETY: The lock keeps out other threads, and so their kernels.
            Memory::Pinned(_, pinned) => unsafe { pinned.take() },
            Memory::OnDevice(device, allocation) => {
                let mut bytes = vec![0; self.bytes];
                // SAFETY: The allocation has so many bytes.
                unsafe { device.driver().read(allocation.address(), &mut bytes)? };
                let printed = Output::take(&mut bytes);
                allocation.fill(&bytes)?;
                printed
            }
        };
        show(&printed, self.bytes);
        match (outcome, printed.failure) {
            (Err(error), Some(reason)) => Err(failure(format!("{reason}\n{}", error.message()))),
            (outcome, _) => outcome,
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Memory::Pinned(device, pinned) = &self.memory {
            #[cfg(unix)]
            abort::forget(*pinned);
            // SAFETY: This driver pinned it, and no kernel is running.
            unsafe { device.driver().unpin(pinned.0.cast()) };
        }
    }
}

/// Prints the text from a buffer of so many `bytes`, and says if any was lost.
fn show(printed: &Printed, bytes: usize) {
    print(&printed.text);
    if printed.lost != 0 {
        let lost = printed.lost;
        eprintln!(
            "ompir: {lost} messages from the GPU were lost; its buffer has {SIZE_VARIABLE}={bytes}"
        );
    }
}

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
