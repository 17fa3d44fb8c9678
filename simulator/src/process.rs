//! The memory of a process on Linux, for unified shared memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use crate::HostMemory;

#[derive(Debug)]
struct Mapping {
    addresses: Range<u64>,
    is_writable: bool,
}

/// A process's memory. `/proc` would pass over the protection of pages, so this keeps to
/// the mappings that were readable when it was opened.
#[derive(Debug)]
pub struct Process {
    memory: File,
    mappings: Vec<Mapping>,
}

impl Process {
    /// Opens this process, or a child of it.
    pub fn open(id: u32) -> io::Result<Self> {
        let parse = |line: &str| {
            let (range, permissions) = line.split_once(' ')?;
            let (start, end) = range.split_once('-')?;
            let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).ok());
            permissions.starts_with('r').then_some(Mapping {
                addresses: start?..end?,
                is_writable: permissions.starts_with("rw"),
            })
        };
        let maps = std::fs::read(format!("/proc/{id}/maps"))?;
        Ok(Self {
            memory: (File::options().read(true).write(true)).open(format!("/proc/{id}/mem"))?,
            mappings: String::from_utf8_lossy(&maps)
                .lines()
                .filter_map(parse)
                .collect(),
        })
    }

    fn at(&self, address: u64) -> io::Result<&File> {
        (&self.memory).seek(SeekFrom::Start(address))?;
        Ok(&self.memory)
    }

    fn mapping(&self, address: u64) -> io::Result<&Mapping> {
        let mut mappings = self.mappings.iter();
        let found = mappings.find(|mapping| mapping.addresses.contains(&address));
        found.ok_or_else(|| io::Error::other("nothing is mapped there"))
    }
}

impl HostMemory for Process {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.mapping(address)?;
        self.at(address)?.read_exact(bytes)
    }

    fn is_writable(&self, address: u64) -> bool {
        self.mapping(address)
            .is_ok_and(|mapping| mapping.is_writable)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        if !self.is_writable(address) {
            return Err(io::Error::other("nothing writable is mapped there"));
        }
        self.at(address)?.write_all(bytes)
    }
}
