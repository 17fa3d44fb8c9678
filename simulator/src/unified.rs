//! The host's own memory, as a kernel sees it under unified shared memory.
//!
//! A page moves to the device when the kernel first touches it, and what the kernel has stored
//! goes back when it ends.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt::Debug;
use std::io;

use crate::{Bytes, Fault, FaultKind, Word};

const PAGE: u64 = 4096;

/// The address space of a host program that is waiting for a kernel.
pub trait HostMemory: Debug + Send {
    /// Fills `bytes` from `address`, or fails if the program could not read there.
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()>;

    /// Whether the program could write at `address`.
    fn is_writable(&self, address: u64) -> bool;

    /// Copies `bytes` to `address`.
    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()>;
}

#[derive(Debug)]
struct Page {
    bytes: Bytes,
    /// Which bytes the kernel has stored to, once it has to any. The host's other threads may be
    /// changing the rest.
    stored: Vec<bool>,
}

#[derive(Debug)]
pub(crate) struct Unified {
    host: Box<dyn HostMemory>,
    pages: RefCell<BTreeMap<u64, Page>>,
}

impl Unified {
    pub(crate) fn new(host: Box<dyn HostMemory>) -> Self {
        Self {
            host,
            pages: RefCell::default(),
        }
    }

    pub(crate) fn load(&self, address: u64, size: usize) -> Result<Word, Fault> {
        let here = size.min((PAGE - address % PAGE) as usize);
        let mut word = self.with_page(address, |page| page.bytes.load(address % PAGE, here))?;
        if here < size {
            let rest = self.load(address + here as u64, size - here)?;
            word.bits |= rest.bits << (8 * here);
            word.undefined |= rest.undefined << (8 * here);
        }
        Ok(word)
    }

    pub(crate) fn store(&mut self, address: u64, size: usize, word: Word) -> Result<(), Fault> {
        let offset = (address % PAGE) as usize;
        let here = size.min(PAGE as usize - offset);
        self.with_page(address, |page| {
            if page.stored.is_empty() && !self.host.is_writable(address) {
                let message = format!("a store to read-only host memory at {address:#x}");
                return Err(Fault::new(FaultKind::OutOfBounds, message));
            }
            page.stored.resize(PAGE as usize, false);
            page.stored[offset..offset + here].fill(true);
            page.bytes.store(offset as u64, here, word)
        })?;
        if here == size {
            return Ok(());
        }
        let rest = Word {
            bits: word.bits >> (8 * here),
            undefined: word.undefined >> (8 * here),
        };
        self.store(address + here as u64, size - here, rest)
    }

    pub(crate) fn write_back(self) -> Result<(), Fault> {
        for (base, page) in self.pages.into_inner() {
            let mut offset = 0;
            for run in page.stored.chunk_by(bool::eq) {
                if run[0] {
                    let written = self
                        .host
                        .write(base + offset, page.bytes.read(offset, run.len())?);
                    written.map_err(|error| unreachable_at(base + offset, &error))?;
                }
                offset += run.len() as u64;
            }
        }
        Ok(())
    }

    fn with_page<T>(
        &self,
        address: u64,
        access: impl FnOnce(&mut Page) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        match self.pages.borrow_mut().entry(address - address % PAGE) {
            Entry::Occupied(entry) => access(entry.into_mut()),
            Entry::Vacant(entry) => {
                let mut bytes = [0; PAGE as usize];
                let read = self.host.read(*entry.key(), &mut bytes);
                read.map_err(|error| unreachable_at(address, &error))?;
                access(entry.insert(Page {
                    bytes: Bytes::defined(&bytes),
                    stored: Vec::new(),
                }))
            }
        }
    }
}

fn unreachable_at(address: u64, error: &io::Error) -> Fault {
    let message =
        format!("{address:#x} is in no live allocation, nor in the host's memory: {error}");
    Fault::new(FaultKind::OutOfBounds, message)
}
