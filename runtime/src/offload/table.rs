//! Which of the host's memory has a copy on the device, and for how long.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ops::{Bound, Range};
use std::slice;

use ompir_ir::Error;

use super::device::{Allocation, Driver};
use super::item::POINTER_BYTES;

/// Names a mapping. One that is made later at the same address has another name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    start: u64,
    serial: u64,
}

/// A mapping has two counts of references, and lasts while either is above zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Counter {
    Dynamic,
    /// That of `ompx_hold`, which `delete` and `target exit data` leave alone.
    Hold,
}

pub(super) enum Storage {
    /// A construct made it.
    Counted(Allocation),
    /// A variable that is declared target, at this address.
    Declared(u64),
    /// `omp_target_associate_ptr` gave this address.
    Associated(u64),
}

/// The two values of a pointer whose copy points into another mapping.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Attachment {
    pub(super) host: u64,
    pub(super) device: u64,
}

pub(super) struct Mapping {
    serial: u64,
    pub(super) host: Range<u64>,
    /// Where the variable starts that this is a section of. A pointer to there is translated too.
    base: u64,
    pub(super) storage: Storage,
    counts: [u64; 2],
    /// By the pointer's address on the host.
    attachments: BTreeMap<u64, Attachment>,
}

impl Mapping {
    pub(super) fn key(&self) -> Key {
        Key {
            start: self.host.start,
            serial: self.serial,
        }
    }

    pub(super) fn contains(&self, range: &Range<u64>) -> bool {
        self.host.start <= range.start && range.end <= self.host.end
    }

    /// The device's address for `host`, which may lie outside.
    pub(super) fn translate(&self, host: u64) -> u64 {
        let start = match self.storage {
            Storage::Counted(ref allocation) => allocation.address(),
            Storage::Declared(address) | Storage::Associated(address) => address,
        };
        start.wrapping_add(host.wrapping_sub(self.host.start))
    }

    pub(super) fn is_unreferenced(&self) -> bool {
        matches!(self.storage, Storage::Counted(_)) && self.counts == [0, 0]
    }

    pub(super) fn is_held(&self) -> bool {
        self.counts[Counter::Hold as usize] != 0
    }

    fn part_of(&self, range: Range<u64>) -> Range<u64> {
        let start = range.start.max(self.host.start);
        start..range.end.min(self.host.end).max(start)
    }

    /// The attached pointers that have a byte in `range`.
    fn attached_in(&self, range: &Range<u64>) -> impl Iterator<Item = (u64, Attachment)> {
        let reach = range.start.saturating_sub(POINTER_BYTES - 1)..range.end;
        (self.attachments.range(reach)).map(|(&pointer, &attachment)| (pointer, attachment))
    }

    /// Makes the copy of the host's `pointer`, which lies in the mapping, point to the device.
    pub(super) fn attach(
        &mut self,
        driver: &dyn Driver,
        pointer: u64,
        attachment: Attachment,
    ) -> Result<(), Error> {
        self.write_pointer(driver, pointer, attachment.device)?;
        self.attachments.insert(pointer, attachment);
        Ok(())
    }

    pub(super) fn attachment(&self, pointer: u64) -> Option<Attachment> {
        self.attachments.get(&pointer).copied()
    }

    fn write_pointer(&self, driver: &dyn Driver, pointer: u64, value: u64) -> Result<(), Error> {
        assert!(self.contains(&(pointer..pointer + POINTER_BYTES)));
        // SAFETY: The pointer lies in the mapping.
        unsafe { driver.write(self.translate(pointer), &value.to_le_bytes()) }
    }

    /// Forgets the attachments in `range` of pointers that the host has changed since.
    ///
    /// # Safety
    ///
    /// As for [`Mapping::send`].
    pub(super) unsafe fn detach_changed(&mut self, range: Range<u64>) {
        // SAFETY: The pointer lies in the range.
        let now = |pointer| unsafe { read_pointer(pointer) };
        let changed =
            (self.attachments).extract_if(range, |&pointer, was| now(pointer) != was.host);
        changed.for_each(drop);
    }

    /// Copies the mapped part of `range` to the device, where attached pointers stay as they are.
    ///
    /// # Safety
    ///
    /// The host may read `range`.
    pub(super) unsafe fn send(&self, driver: &dyn Driver, range: Range<u64>) -> Result<(), Error> {
        let range = self.part_of(range);
        if range.is_empty() {
            return Ok(());
        }
        // SAFETY: The caller vouches for the host's side, and the device's lies in the mapping.
        unsafe { driver.write(self.translate(range.start), host_bytes(range.clone()))? };
        (self.attached_in(&range))
            .try_for_each(|(pointer, values)| self.write_pointer(driver, pointer, values.device))
    }

    /// Copies the mapped part of `range` to the host, where attached pointers get its own values.
    ///
    /// # Safety
    ///
    /// The host may write `range`.
    pub(super) unsafe fn fetch(&self, driver: &dyn Driver, range: Range<u64>) -> Result<(), Error> {
        let range = self.part_of(range);
        if range.is_empty() {
            return Ok(());
        }
        let length = (range.end - range.start) as usize;
        // SAFETY: The caller vouches for the host's side, and the device's lies in the mapping.
        unsafe {
            let bytes = slice::from_raw_parts_mut(range.start as *mut u8, length);
            driver.read(self.translate(range.start), bytes)?;
        }
        for (pointer, values) in self.attached_in(&range) {
            // SAFETY: It is one of the host's pointers, and has just been overwritten.
            unsafe { (pointer as *mut u64).write_unaligned(values.host) };
        }
        Ok(())
    }
}

/// # Safety
///
/// The host may read `range` for as long as the result is used.
pub(super) unsafe fn host_bytes<'a>(range: Range<u64>) -> &'a [u8] {
    if range.is_empty() {
        return &[];
    }
    // SAFETY: The caller vouches for it.
    unsafe { slice::from_raw_parts(range.start as *const u8, (range.end - range.start) as usize) }
}

/// # Safety
///
/// The host may read a pointer at `address`.
pub(super) unsafe fn read_pointer(address: u64) -> u64 {
    // SAFETY: The caller vouches for it.
    unsafe { (address as *const u64).read_unaligned() }
}

/// What one of the user's calls has added to each count, so that a failed one can be undone.
#[derive(Default)]
pub(super) struct Ledger(HashMap<(Key, Counter), i64>);

impl Ledger {
    fn note(&mut self, key: Key, counter: Counter, change: i64) {
        match self.0.entry((key, counter)) {
            Entry::Occupied(entry) if *entry.get() == -change => drop(entry.remove()),
            _ if change == 0 => {}
            entry => *entry.or_default() += change,
        }
    }
}

/// Mappings that do not overlap, by their start on the host.
#[derive(Default)]
pub(super) struct Table {
    mappings: BTreeMap<u64, Mapping>,
    made: u64,
}

impl Table {
    /// The first mapping that overlaps `range`. An empty range stands for a pointer, which may
    /// also point between a mapping and its base.
    pub(super) fn find(&self, range: &Range<u64>) -> Option<&Mapping> {
        let at = range.start;
        let before = self.mappings.range(..=at).next_back();
        let after = (self.mappings.range((Bound::Excluded(at), Bound::Unbounded))).next();
        let (before, after) = (before.map(|found| found.1), after.map(|found| found.1));
        let inside = before.filter(|mapping| at < mapping.host.end);
        if range.is_empty() {
            (inside.or(before.filter(|mapping| at < mapping.base)))
                .or(after.filter(|mapping| mapping.base <= at))
        } else {
            inside.or(after.filter(|mapping| mapping.host.start < range.end))
        }
    }

    /// The mapping that has all of `range`.
    pub(super) fn containing(&self, range: &Range<u64>) -> Option<&Mapping> {
        (self.find(range)).filter(|mapping| range.is_empty() || mapping.contains(range))
    }

    pub(super) fn get_mut(&mut self, key: Key) -> Option<&mut Mapping> {
        (self.mappings.get_mut(&key.start)).filter(|mapping| mapping.serial == key.serial)
    }

    /// A mark that [`Table::is_newer`] compares with.
    pub(super) fn now(&self) -> u64 {
        self.made
    }

    pub(super) fn is_newer(key: Key, mark: u64) -> bool {
        key.serial >= mark
    }

    /// Adds a mapping that overlaps no other, and has no references yet.
    pub(super) fn insert(&mut self, host: Range<u64>, base: u64, storage: Storage) -> Key {
        let mapping = Mapping {
            serial: self.made,
            host,
            base,
            storage,
            counts: [0, 0],
            attachments: BTreeMap::new(),
        };
        let key = mapping.key();
        self.mappings.insert(key.start, mapping);
        self.made += 1;
        key
    }

    pub(super) fn remove(&mut self, key: Key) {
        if self.get_mut(key).is_some() {
            self.mappings.remove(&key.start);
        }
    }

    /// Changes a count, which stops at zero. Only a construct's mapping depends on its dynamic
    /// count, and so no other has one.
    pub(super) fn count(&mut self, key: Key, counter: Counter, change: i64, ledger: &mut Ledger) {
        if let Some(mapping) = self.get_mut(key)
            && (counter == Counter::Hold || matches!(mapping.storage, Storage::Counted(_)))
        {
            let count = &mut mapping.counts[counter as usize];
            let change = change.max(-(*count as i64));
            *count = count.saturating_add_signed(change);
            ledger.note(key, counter, change);
        }
    }

    pub(super) fn associate(&mut self, host: Range<u64>, device: u64, ledger: &mut Ledger) {
        let key = self.insert(host.clone(), host.start, Storage::Associated(device));
        ledger.note(key, Counter::Dynamic, 1);
    }

    pub(super) fn disassociate(&mut self, key: Key, ledger: &mut Ledger) {
        self.remove(key);
        ledger.note(key, Counter::Dynamic, -1);
    }

    /// Gives up the references and the associations that `ledger` has added. Nothing is copied back.
    pub(super) fn undo(&mut self, ledger: Ledger) {
        for ((key, counter), added) in ledger.0.into_iter().filter(|&(_, added)| added > 0) {
            self.count(key, counter, -added, &mut Ledger::default());
            let is_over = |mapping: &mut Mapping| match mapping.storage {
                Storage::Associated(_) => counter == Counter::Dynamic,
                _ => mapping.is_unreferenced(),
            };
            if self.get_mut(key).is_some_and(is_over) {
                self.remove(key);
            }
        }
    }
}
