//! Plain storage, and LDS with its race detector.

use hashbrown::HashSet;
use ompir_simulator::{Access, Bytes, Fault, RaceDetector, Races, Word};

use crate::alu::low_bits;
use crate::definedness::Bits;

impl From<Word> for Bits {
    fn from(word: Word) -> Self {
        Self {
            value: word.bits,
            undefined: word.undefined,
        }
    }
}

impl From<Bits> for Word {
    fn from(bits: Bits) -> Self {
        Self {
            bits: bits.value,
            undefined: bits.undefined,
        }
    }
}

/// Whether storing the low `bytes` of `new` over `old` changes anything.
pub(crate) fn differs(old: Bits, new: Bits, bytes: usize) -> bool {
    let changed = (old.value ^ new.value) & !new.undefined | (old.undefined ^ new.undefined);
    changed & low_bits(8 * bytes as u32) != 0
}

pub(crate) fn load_bytes(memory: &Bytes, offset: u64, bytes: usize) -> Result<Bits, Fault> {
    memory.load(offset, bytes).map(Bits::from)
}

/// Stores, and tells whether that changed anything.
pub(crate) fn store_bytes(
    memory: &mut Bytes,
    offset: u64,
    bytes: usize,
    bits: Bits,
) -> Result<bool, Fault> {
    let old = load_bytes(memory, offset, bytes)?;
    memory.store(offset, bytes, bits.into())?;
    Ok(differs(old, bits, bytes))
}

/// What an instruction shows of its intent to share a location with other waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// An atomic load or store may look just like a plain one.
    Unknown,
    Atomic,
    ReadModifyWrite,
}

/// One block's LDS.
///
/// Since atomic loads and stores cannot be told from plain ones, every access to a dword that some
/// read-modify-write of the block reaches counts as atomic. That may come to light after a
/// seeming race, so races are held back until the block ends.
pub(crate) struct Lds {
    bytes: Bytes,
    races: RaceDetector,
    atomic_dwords: HashSet<u64>,
    suspected: Vec<(u64, Fault)>,
    suspected_dwords: HashSet<u64>,
}

impl Lds {
    pub(crate) fn new(bytes: u32, waves: usize, races: Races) -> Self {
        Self {
            bytes: Bytes::undefined(bytes as usize),
            races: RaceDetector::new(waves, races),
            atomic_dwords: HashSet::new(),
            suspected: Vec::new(),
            suspected_dwords: HashSet::new(),
        }
    }

    fn is_atomic(&mut self, address: u64, sharing: Sharing) -> bool {
        if sharing == Sharing::ReadModifyWrite {
            self.atomic_dwords.insert(address / 4);
        }
        sharing != Sharing::Unknown || self.atomic_dwords.contains(&(address / 4))
    }

    fn record(&mut self, wave: usize, offset: u64, bytes: usize, access: Access) {
        // Only a read-modify-write is wider than a dword.
        if bytes == 8 {
            self.atomic_dwords.insert(offset / 4 + 1);
        }
        if let Err(fault) = self.races.access(wave, offset, bytes, access)
            && self.suspected_dwords.insert(offset / 4)
        {
            self.suspected.push((offset / 4, fault));
        }
    }

    pub(crate) fn load(
        &mut self,
        wave: usize,
        offset: u64,
        bytes: usize,
        sharing: Sharing,
    ) -> Result<Bits, Fault> {
        let bits = load_bytes(&self.bytes, offset, bytes)?;
        if self.is_atomic(offset, sharing) {
            self.races.acquire(wave, offset / 4);
            self.record(wave, offset, bytes, Access::AtomicRead);
        } else {
            self.record(wave, offset, bytes, Access::Read);
        }
        Ok(bits)
    }

    pub(crate) fn store(
        &mut self,
        wave: usize,
        offset: u64,
        bytes: usize,
        bits: Bits,
        sharing: Sharing,
    ) -> Result<bool, Fault> {
        let changed = store_bytes(&mut self.bytes, offset, bytes, bits)?;
        if self.is_atomic(offset, sharing) {
            self.record(wave, offset, bytes, Access::AtomicWrite);
            self.races.release(wave, offset / 4);
        } else {
            self.record(
                wave,
                offset,
                bytes,
                if changed {
                    Access::Write
                } else {
                    Access::SilentWrite
                },
            );
        }
        Ok(changed)
    }

    /// A lock in global memory may guard data in LDS.
    pub(crate) fn observe_global_load(&mut self, wave: usize, address: u64, sharing: Sharing) {
        if self.bytes.size() > 0 && self.is_atomic(address, sharing) {
            self.races.acquire(wave, address / 4);
        }
    }

    pub(crate) fn observe_global_store(&mut self, wave: usize, address: u64, sharing: Sharing) {
        if self.bytes.size() > 0 && self.is_atomic(address, sharing) {
            self.races.release(wave, address / 4);
        }
    }

    pub(crate) fn barrier(&mut self) {
        self.races.barrier();
    }

    pub(crate) fn first_race(&self) -> Result<(), Fault> {
        let race = self
            .suspected
            .iter()
            .find(|(dword, _)| !self.atomic_dwords.contains(dword));
        race.map_or(Ok(()), |(_, fault)| Err(fault.clone()))
    }
}
