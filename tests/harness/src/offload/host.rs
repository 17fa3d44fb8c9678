//! The memory of the program that a simulation has started, for unified shared memory.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use ompir_simulator::HostMemory;

#[derive(Debug)]
struct Mapping {
    addresses: Range<u64>,
    is_writable: bool,
}

/// `/proc` would pass over the protection of pages, so this keeps to the process's readable mappings.
#[derive(Debug)]
pub(crate) struct Process {
    memory: File,
    mappings: Vec<Mapping>,
}

impl Process {
    pub(crate) fn open(id: u32) -> io::Result<Self> {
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

    fn mapping(&self, address: u64) -> io::Result<&Mapping> {
        let mut mappings = self.mappings.iter();
        let found = mappings.find(|mapping| mapping.addresses.contains(&address));
        found.ok_or_else(|| io::Error::other("nothing is mapped there"))
    }
}

impl HostMemory for Process {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.mapping(address)?;
        self.memory.read_exact_at(bytes, address)
    }

    fn is_writable(&self, address: u64) -> bool {
        self.mapping(address)
            .is_ok_and(|mapping| mapping.is_writable)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        if !self.is_writable(address) {
            return Err(io::Error::other("nothing writable is mapped there"));
        }
        self.memory.write_all_at(bytes, address)
    }
}
