//! Reading what kernels have written to the host's buffer.

use std::ops::Range;

const USED: Range<usize> = 0..8;
const LOST: Range<usize> = 8..16;
const FAILURE_LENGTH: Range<usize> = 20..24;
const FAILURE: Range<usize> = 24..RECORDS;
const RECORDS: usize = 4096;

const HEADER_BYTES: usize = 4;
const BEGUN: usize = 1;
const COMPLETE: usize = 3;

/// An image's need of a buffer for its output.
///
/// 1. Allocate the buffer in host memory that the device can reach, as by `hipHostMalloc` or
///    `cuMemAllocHost`, and fill it with zeros.
/// 2. Copy [`Output::variable`] to the image's variable [`Output::symbol`].
/// 3. Give the buffer to [`Output::take`] after a launch, even a failed one, once no kernel of the
///    image is running.
///
/// Without the first two steps, a kernel traps when it prints.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Output {
    /// The name of the variable, which has 16 bytes.
    pub symbol: String,
}

/// What kernels have written.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub struct Printed {
    /// What belongs on standard output.
    pub text: Vec<u8>,
    /// How many calls of `printf`, or lines of `PRINT`, found no room or were cut short by a trap.
    pub lost: u64,
    /// Why the kernel was stopped, by an `assert` or a `STOP`. It belongs on standard error.
    pub failure: Option<String>,
}

impl Output {
    /// The sizes that a buffer may have, in bytes. The first 4 KiB hold no text.
    pub const SIZES: std::ops::RangeInclusive<usize> = 8 << 10..=1 << 30;
    /// The size that ompir's own runtimes use, unless `OMPIR_OUTPUT_BYTES` gives another.
    pub const DEFAULT_SIZE: usize = 4 << 20;

    #[doc(hidden)]
    pub fn new(symbol: &str) -> Self {
        let symbol = symbol.to_owned();
        Self { symbol }
    }

    /// The value of the variable, for a buffer of `bytes` that the device has at `address`.
    pub fn variable(address: u64, bytes: usize) -> [u8; 16] {
        let bytes = bytes.min(*Self::SIZES.end()) as u64;
        (u128::from(bytes) << 64 | u128::from(address)).to_le_bytes()
    }

    /// Gives what is in `buffer`, and makes that ready for another launch.
    ///
    /// ```
    /// # use ompir_launch::Output;
    /// let mut buffer = vec![0; Output::DEFAULT_SIZE];
    /// let printed = Output::take(&mut buffer);
    /// assert!(printed.text.is_empty() && printed.lost == 0 && printed.failure.is_none());
    /// ```
    pub fn take(buffer: &mut [u8]) -> Printed {
        let end = number(buffer, USED)
            .saturating_add(RECORDS)
            .min(buffer.len());
        let buffer = &mut buffer[..end];
        let failure = buffer.get(FAILURE).unwrap_or_default();
        let failure = &failure[..number(buffer, FAILURE_LENGTH).min(failure.len())];
        let mut printed = Printed {
            text: Vec::new(),
            lost: number(buffer, LOST) as u64,
            failure: (!failure.is_empty()).then(|| String::from_utf8_lossy(failure).into_owned()),
        };
        // Where a thread has taken room and written nothing, the zeros read as empty records.
        let mut offset = RECORDS;
        while offset < end {
            let start = offset + HEADER_BYTES;
            let header = number(buffer, offset..start);
            let length = header >> 2;
            match buffer.get(start..start + length) {
                Some(text) if header & COMPLETE == COMPLETE => printed.text.extend(text),
                _ => printed.lost = printed.lost.saturating_add((header & BEGUN) as u64),
            }
            offset = start + length.next_multiple_of(HEADER_BYTES);
        }
        buffer.fill(0);
        printed
    }
}

/// The little-endian number at `place`, or 0 if that is outside `buffer`.
fn number(buffer: &[u8], place: Range<usize>) -> usize {
    let bytes = buffer.get(place).unwrap_or_default().iter().rev();
    let number = bytes.fold(0, |high, &byte| high << 8 | u64::from(byte));
    usize::try_from(number).unwrap_or(usize::MAX)
}
