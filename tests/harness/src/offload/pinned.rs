//! The host memory that a program has pinned, which its kernels can reach.

use std::io;
use std::ops::Range;

use ompir_simulator::{HostMemory, Process};

#[derive(Debug)]
pub(crate) struct Pinned {
    pub(crate) process: Process,
    /// Whole pages.
    pub(crate) ranges: Vec<Range<u64>>,
}

impl Pinned {
    fn check(&self, address: u64) -> io::Result<()> {
        let is_pinned = self.ranges.iter().any(|range| range.contains(&address));
        is_pinned
            .then_some(())
            .ok_or_else(|| io::Error::other("it is not pinned"))
    }
}

impl HostMemory for Pinned {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.check(address)?;
        self.process.read(address, bytes)
    }

    fn is_writable(&self, address: u64) -> bool {
        self.check(address).is_ok()
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.check(address)?;
        self.process.write(address, bytes)
    }
}
