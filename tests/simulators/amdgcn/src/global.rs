//! Global memory as the caches may show it.
//!
//! No cache is simulated line by line. A load gets the value from before the latest store unless
//! the instructions in between force that store to be seen. The scalar cache sees no store until
//! it is invalidated. A vector cache sees the stores made through it, and another's once the
//! writer has released them and the reader has invalidated afterwards.

use std::ops::Range;

use hashbrown::HashMap;
use ompir_simulator::{Fault, FaultKind, Memory, Word};

use crate::alu::low_bits;
use crate::definedness::Bits;
use crate::instruction::{Bypass, Invalidation};
use crate::storage::differs;

/// The vector cache that a wave goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cache {
    pub block: usize,
    /// RDNA may spread a block over two compute units.
    pub unit: usize,
}

/// What has happened to a dword during the launch.
struct History {
    /// What the scalar cache holds, unless it was invalidated after the latest store.
    first: Option<Bits>,
    previous: Bits,
    writer: Cache,
    time: u64,
    bypass: Bypass,
}

/// When a block last did what to its caches.
#[derive(Clone, Default)]
struct Maintenance {
    unit_invalidated: [u64; 2],
    shared_invalidated: u64,
    releases: Vec<u64>,
    has_unreleased_stores: bool,
}

pub(crate) struct GlobalMemory<'a> {
    memory: &'a mut Memory,
    /// The code object's code and constants.
    read_only: Range<u64>,
    histories: HashMap<u64, History>,
    blocks: Vec<Maintenance>,
    /// The number of stores so far.
    time: u64,
}

impl<'a> GlobalMemory<'a> {
    pub(crate) fn new(memory: &'a mut Memory, read_only: Range<u64>) -> Self {
        Self {
            memory,
            read_only,
            histories: HashMap::new(),
            blocks: Vec::new(),
            time: 0,
        }
    }

    /// A load that goes past all caches.
    pub(crate) fn load(&self, address: u64, bytes: usize) -> Result<Bits, Fault> {
        self.memory.load(address, bytes).map(Bits::from)
    }

    pub(crate) fn is_on_host(&self, address: u64) -> Result<bool, Fault> {
        self.memory.is_on_host(address)
    }

    pub(crate) fn load_through(
        &self,
        cache: Cache,
        bypass: Bypass,
        address: u64,
        bytes: usize,
    ) -> Result<Bits, Fault> {
        let current = self.load(address, bytes)?;
        if bypass == Bypass::All {
            return Ok(current);
        }
        let (dword, shift, mask) = (address & !3, 8 * (address % 4), low_bits(8 * bytes as u32));
        Ok(match self.histories.get(&dword) {
            Some(history) if !self.is_visible(history, cache, bypass) => current.merge(
                history.previous.map(|bits| bits >> shift),
                mask & low_bits(32) >> shift,
            ),
            _ => current,
        })
    }

    fn is_visible(&self, store: &History, reader: Cache, bypass: Bypass) -> bool {
        let is_same_block = store.writer.block == reader.block;
        if store.writer == reader || is_same_block && bypass == Bypass::Unit {
            return true;
        }
        let releases = &self.blocks[store.writer.block].releases;
        let release = releases.get(releases.partition_point(|&release| release < store.time));
        let released = match store.bypass {
            Bypass::All => Some(store.time),
            Bypass::Unit if is_same_block => Some(store.time),
            _ => release.copied(),
        };
        released
            .zip(self.blocks.get(reader.block))
            .is_some_and(|(released, block)| {
                released <= block.unit_invalidated[reader.unit]
                    && (is_same_block || released <= block.shared_invalidated)
            })
    }

    /// Stores, and tells whether that changed anything.
    pub(crate) fn store(
        &mut self,
        writer: Cache,
        bypass: Bypass,
        address: u64,
        bytes: usize,
        bits: Bits,
    ) -> Result<bool, Fault> {
        if self.read_only.contains(&address) {
            return Err(Fault::new(
                FaultKind::OutOfBounds,
                "a store to code or constants",
            ));
        }
        let changed = differs(self.load(address, bytes)?, bits, bytes);
        self.time += 1;
        self.block(writer).has_unreleased_stores = true;
        for dword in (address & !3..address + bytes as u64).step_by(4) {
            let previous = current_dword(self.memory, dword);
            let first = self
                .histories
                .get(&dword)
                .and_then(|history| history.first)
                .or(Some(previous));
            self.histories.insert(
                dword,
                History {
                    first,
                    previous,
                    writer,
                    time: self.time,
                    bypass,
                },
            );
        }
        self.memory.store(address, bytes, bits.into())?;
        Ok(changed)
    }

    fn block(&mut self, cache: Cache) -> &mut Maintenance {
        if self.blocks.len() <= cache.block {
            self.blocks.resize(cache.block + 1, Maintenance::default());
        }
        &mut self.blocks[cache.block]
    }

    /// Lets other caches see the block's stores so far.
    pub(crate) fn release(&mut self, cache: Cache) {
        let (time, block) = (self.time, self.block(cache));
        if std::mem::take(&mut block.has_unreleased_stores) {
            block.releases.push(time);
        }
    }

    pub(crate) fn invalidate(&mut self, cache: Cache, which: Invalidation) {
        let (time, block) = (self.time, self.block(cache));
        if matches!(which, Invalidation::Unit | Invalidation::All) {
            block.unit_invalidated[cache.unit] = time;
        }
        if matches!(which, Invalidation::Shared | Invalidation::All) {
            block.shared_invalidated = time;
        }
        if which == Invalidation::Scalar {
            self.histories
                .values_mut()
                .for_each(|history| history.first = None);
        }
    }

    pub(crate) fn load_scalar(&self, address: u64, coherent: bool) -> Bits {
        let history = self.histories.get(&address).filter(|_| !coherent);
        history
            .and_then(|history| history.first)
            .unwrap_or_else(|| current_dword(self.memory, address))
    }
}

/// Bytes outside every allocation are undefined.
fn current_dword(memory: &Memory, address: u64) -> Bits {
    let longest = (1..=4)
        .rev()
        .find_map(|bytes| Some((bytes, memory.load(address, bytes).ok()?)));
    let (bytes, word) = longest.unwrap_or((0, Word::UNDEFINED));
    Bits::from(Word::UNDEFINED)
        .merge(word.into(), low_bits(8 * bytes as u32))
        .map(|bits| bits & low_bits(32))
}
