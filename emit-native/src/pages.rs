//! Memory straight from the system: zero at first, and free of cost until it is touched.

use std::ops::Range;

use ompir_ir::{Align, Error, ErrorKind};
use region::Protection;

pub(crate) struct Pages {
    _allocation: region::Allocation,
    pub(crate) range: Range<usize>,
}

// SAFETY: this owns the mapping, which belongs to no thread, and makes no reference into it.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    pub(crate) fn new(size: u64, align: Align) -> Result<Self, Error> {
        let slack = align.bytes().saturating_sub(page().bytes());
        let padded = size.max(1).saturating_add(slack).min(isize::MAX as u64);
        let mut allocation =
            region::alloc(padded as usize, Protection::READ_WRITE).map_err(|error| {
                Error::new(
                    ErrorKind::Limit,
                    format!("cannot allocate {size} bytes: {error}"),
                )
            })?;
        let start =
            align.round_up(allocation.as_mut_ptr::<u8>().expose_provenance() as u64) as usize;
        Ok(Self {
            _allocation: allocation,
            range: start..start + size as usize,
        })
    }

    /// Copies `bytes` to `offset`.
    pub(crate) fn write(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.range.len());
        let place = std::ptr::with_exposed_provenance_mut(self.range.start + offset);
        // SAFETY: the place is within the mapping, and `bytes` cannot be, as it lends no references.
        unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), place, bytes.len()) };
    }

    /// Forbids writes to the pages of the first `size` bytes.
    pub(crate) fn protect(&mut self, size: usize) -> Result<(), Error> {
        assert!(size <= self.range.len());
        if size == 0 {
            return Ok(());
        }
        let start = std::ptr::with_exposed_provenance::<u8>(self.range.start);
        // SAFETY: the pages are within the mapping.
        unsafe { region::protect(start, size, Protection::READ) }.map_err(|error| {
            Error::new(
                ErrorKind::Limit,
                format!("cannot protect constants: {error}"),
            )
        })
    }
}

pub(crate) fn page() -> Align {
    Align::covering(region::page::size() as u64)
}
