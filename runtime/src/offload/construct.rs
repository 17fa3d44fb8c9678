//! What entering and leaving a construct do to the table, and the parameters of its kernel.
//!
//! The counts of references are libomptarget's: each item has one, but for the members of another.
//! Copies are decided for the construct as a whole, as OpenMP says. So where two items name the
//! same memory, each is copied in its own direction.

use std::ops::Range;

use ompir_ir::Error;

use super::device::{ALIGNMENT, Allocation, Device};
use super::failure;
use super::item::{Item, Items, MapType, POINTER_BYTES};
use super::table::{Attachment, Counter, Key, Ledger, Storage, Table, host_bytes, read_pointer};

/// No program has memory in the first page.
const NULL_PAGE: Range<u64> = 0..4096;

pub(super) struct Construct<'a> {
    pub(super) device: &'a Device,
    /// Whether the device uses the host's memory wherever it has no copy.
    pub(super) is_unified: bool,
    pub(super) table: &'a mut Table,
    pub(super) ledger: &'a mut Ledger,
}

/// The words that a kernel gets, and the private copies that some of them point to.
#[derive(Default)]
pub(super) struct Parameters {
    pub(super) words: Vec<u64>,
    copies: Vec<Allocation>,
}

impl Item {
    fn counter(&self) -> Counter {
        if self.has(MapType::HOLD) {
            Counter::Hold
        } else {
            Counter::Dynamic
        }
    }

    /// A member lives by the reference of its parent, unless it lies behind a pointer.
    fn is_counted(&self) -> bool {
        self.parent().is_none() || self.has(MapType::POINTER_AND_OBJECT)
    }

    /// Where the variable starts that it is a part of.
    fn object(&self) -> u64 {
        if !(self.map_type).intersects(MapType::POINTER_AND_OBJECT | MapType::ATTACH) {
            return self.base;
        }
        // SAFETY: `Items` vouches for the pointer that such an item follows.
        unsafe { read_pointer(self.base) }
    }

    /// The device's address for its variable, given that for its first byte.
    fn object_on_device(&self, begin: u64) -> u64 {
        begin.wrapping_sub(self.begin.wrapping_sub(self.object()))
    }

    fn absent(&self) -> Error {
        failure(format!("{self} must be `present`, and is not mapped"))
    }

    fn refuse_null(&self) -> Result<(), Error> {
        if self.bytes != 0 && NULL_PAGE.contains(&self.begin) {
            return Err(failure(format!("{self} is reached through a null pointer")));
        }
        Ok(())
    }
}

impl Device {
    /// Whether `address` is in one of the user's buffers, or just after one.
    pub(super) fn is_near_buffer(&self, address: u64) -> bool {
        (self.buffer_before(address)).is_some_and(|buffer| address <= buffer.end)
    }

    /// The buffer that `address` is in. An empty one has its address all the same.
    pub(super) fn buffer_at(&self, address: u64) -> Option<Range<u64>> {
        (self.buffer_before(address)).filter(|buffer| address < buffer.end.max(buffer.start + 1))
    }
}

impl Construct<'_> {
    /// Whether `item` lies in one of the user's buffers, and so is on the device already.
    fn is_in_buffer(&self, item: &Item) -> Result<bool, Error> {
        let through = item.has(MapType::POINTER_AND_OBJECT);
        if through && self.device.buffer_at(item.base).is_some() {
            let message = format!("{item} lies behind a pointer in a device buffer");
            return Err(failure(message));
        }
        let range = item.range();
        let buffer = self.device.buffer_at(item.begin);
        match buffer.or_else(|| self.device.buffer_at(item.object())) {
            None => Ok(false),
            Some(_) if range.is_empty() => Ok(true),
            Some(buffer) if buffer.start <= range.start && range.end <= buffer.end => Ok(true),
            Some(buffer) => Err(failure(format!(
                "{item} does not fit in its device buffer ({} bytes at {:#x})",
                buffer.end - buffer.start,
                buffer.start
            ))),
        }
    }

    /// The device's address for the start of `range`, if it has one.
    pub(super) fn translate(&self, range: Range<u64>) -> Option<u64> {
        let mapped = self.table.find(&range);
        let is_reached = || self.is_unified || self.device.is_near_buffer(range.start);
        (mapped.map(|mapping| mapping.translate(range.start)))
            .or_else(|| is_reached().then_some(range.start))
    }

    /// The device's address for the variable of `item`. Without a mapping, its first byte is at null.
    pub(super) fn translate_object(&self, item: &Item) -> u64 {
        item.object_on_device(self.translate(item.range()).unwrap_or(0))
    }

    pub(super) fn enter(&mut self, items: &Items) -> Result<(), Error> {
        let mark = self.table.now();
        let (attaching, mapping): (Vec<&Item>, Vec<&Item>) =
            (items.mapped().iter()).partition(|item| item.has(MapType::ATTACH));
        for item in mapping {
            let is_in_buffer = self.is_in_buffer(item)?;
            if item.has(MapType::POINTER_AND_OBJECT) {
                self.acquire(&item.pointer(), mark)?;
            }
            if !is_in_buffer {
                self.acquire(item, mark)?;
            }
            if item.has(MapType::POINTER_AND_OBJECT) {
                self.attach(item, self.translate_object(item))?;
            }
        }
        (attaching.into_iter()).try_for_each(|item| self.attach_if_new(item, mark))
    }

    /// Finds or makes the mapping of `item`, and copies to it if it is newer than `mark`.
    fn acquire(&mut self, item: &Item, mark: u64) -> Result<(), Error> {
        let range = item.range();
        let (key, is_counted) = match self.table.find(&range) {
            Some(found) if range.is_empty() || found.contains(&range) => {
                (found.key(), item.is_counted())
            }
            Some(found) if item.has(MapType::IMPLICIT) => (found.key(), item.is_counted()),
            Some(found) => {
                return Err(failure(format!(
                    "{item} overlaps what is mapped already ({} bytes at {:#x}), and does not lie in it",
                    found.host.end - found.host.start,
                    found.host.start
                )));
            }
            None if self.is_unified && !item.has(MapType::CLOSE) => return Ok(()),
            None if item.has(MapType::PRESENT) => return Err(item.absent()),
            None if range.is_empty() => return Ok(()),
            None => {
                item.refuse_null()?;
                let storage = Storage::Counted(self.reserve(item, item.object())?);
                (
                    self.table.insert(range.clone(), item.object(), storage),
                    true,
                )
            }
        };
        (self.table).count(key, item.counter(), is_counted.into(), self.ledger);
        if item.has(MapType::TO) && (item.has(MapType::ALWAYS) || Table::is_newer(key, mark)) {
            let mapping = self.table.get_mut(key).expect("it was just found");
            // SAFETY: `Items` vouches for what is mapped `to`.
            unsafe {
                mapping.detach_changed(range.clone());
                mapping.send(self.device.driver(), range)?;
            }
        }
        Ok(())
    }

    /// Room for `item`, placed so that its variable at `object` is as aligned as on the host.
    fn reserve(&self, item: &Item, object: u64) -> Result<Allocation, Error> {
        let align = 1 << (object | ALIGNMENT).trailing_zeros();
        let room = self.device.reserve(item.bytes, item.begin % align);
        room.map_err(|error| failure(format!("{item} cannot be mapped: {}", error.message())))
    }

    /// Sets the copy of the pointer at the base of `item`, if it has one.
    fn attach(&mut self, item: &Item, device: u64) -> Result<(), Error> {
        let holder = self.table.containing(&item.pointer().range());
        let Some(holder) =
            (holder.map(|holder| holder.key())).and_then(|key| self.table.get_mut(key))
        else {
            return Ok(());
        };
        let host = item.object();
        let attachment = Attachment { host, device };
        if holder.attachment(item.base) == Some(attachment) {
            return Ok(());
        }
        holder.attach(self.device.driver(), item.base, attachment)
    }

    /// An item of type `ATTACH`. What it has beyond a pointer's size is a Fortran array's bounds.
    fn attach_if_new(&mut self, item: &Item, mark: u64) -> Result<(), Error> {
        let (holder, target) = (item.base..item.base + item.bytes, item.begin..item.begin);
        let (Some(holding), Some(begin)) = (
            self.table.containing(&holder),
            self.translate(target.clone()),
        ) else {
            return Ok(());
        };
        let mut ends = std::iter::once(holding).chain(self.table.find(&target));
        if !item.has(MapType::ALWAYS) && !ends.any(|end| Table::is_newer(end.key(), mark)) {
            return Ok(());
        }
        // SAFETY: `Items` vouches for the descriptor.
        unsafe {
            holding.send(
                self.device.driver(),
                holder.start + POINTER_BYTES..holder.end,
            )?
        };
        self.attach(item, item.object_on_device(begin))
    }

    pub(super) fn exit(&mut self, items: &Items) -> Result<(), Error> {
        self.require_present(items)?;
        let mut released = Vec::new();
        for item in (items.mapped().iter()).filter(|item| !item.has(MapType::ATTACH)) {
            if item.has(MapType::POINTER_AND_OBJECT) && item.parent().is_none() {
                released.extend(self.release(&item.pointer()));
            }
            released.extend(self.release(item));
        }
        let mut outcome = Ok(());
        for (item, key) in released.iter().filter(|(item, _)| item.has(MapType::FROM)) {
            let mapping = self.table.get_mut(*key).expect("none is removed yet");
            if outcome.is_ok() && (item.has(MapType::ALWAYS) || mapping.is_unreferenced()) {
                // SAFETY: `Items` vouches for what is mapped `from`.
                outcome = unsafe { mapping.fetch(self.device.driver(), item.range()) };
            }
        }
        for (_, key) in released {
            if (self.table.get_mut(key)).is_some_and(|mapping| mapping.is_unreferenced()) {
                self.table.remove(key);
            }
        }
        outcome
    }

    /// Gives up the reference of `item`, if it is mapped.
    fn release(&mut self, item: &Item) -> Option<(Item, Key)> {
        let key = self.mapping_of(item)?;
        let change = match item.has(MapType::DELETE) {
            true => i64::MIN,
            false => -i64::from(item.is_counted()),
        };
        self.table.count(key, item.counter(), change, self.ledger);
        Some((*item, key))
    }

    fn mapping_of(&self, item: &Item) -> Option<Key> {
        let found = match item.has(MapType::IMPLICIT) {
            true => self.table.find(&item.range()),
            false => self.table.containing(&item.range()),
        };
        found.map(|mapping| mapping.key())
    }

    /// Refuses a construct that leaves or updates an item which must be present, and is not.
    fn require_present(&self, items: &Items) -> Result<(), Error> {
        let is_absent = |item: &&Item| {
            item.has(MapType::PRESENT)
                && !item.has(MapType::ATTACH)
                && !self.is_unified
                && !self.device.is_near_buffer(item.begin)
                && self.mapping_of(item).is_none()
        };
        (items.mapped().iter().find(is_absent)).map_or(Ok(()), |item| Err(item.absent()))
    }

    pub(super) fn update(&mut self, items: &Items) -> Result<(), Error> {
        self.require_present(items)?;
        for item in (items.mapped().iter()).filter(|item| !item.has(MapType::ATTACH)) {
            let Some(mapping) = self.table.containing(&item.range()) else {
                continue;
            };
            // SAFETY: `Items` vouches for each direction that an item has.
            unsafe {
                if item.has(MapType::TO) {
                    mapping.send(self.device.driver(), item.range())?;
                }
                if item.has(MapType::FROM) {
                    mapping.fetch(self.device.driver(), item.range())?;
                }
            }
        }
        Ok(())
    }

    /// The kernel's parameters, once the construct is entered.
    pub(super) fn parameters(&self, items: &Items) -> Result<Parameters, Error> {
        let mut parameters = Parameters::default();
        let mut words = vec![None; items.listed().len()];
        for (index, item) in items.listed().iter().enumerate() {
            if !item.has(MapType::PARAMETER) {
                continue;
            }
            words[index] = Some(if item.has(MapType::LITERAL) {
                item.base
            } else if item.has(MapType::PRIVATE) {
                let (copy, word) = self.private_copy(item)?;
                parameters.copies.push(copy);
                word
            } else {
                self.translate_object(item)
            });
        }
        for field in (items.listed().iter()).filter(|item| item.has(MapType::CLOSURE_FIELD)) {
            let parent = field.parent().and_then(|parent| {
                let word = (*words.get(parent)?)?;
                Some((&items.listed()[parent], word))
            });
            if let Some((closure, word)) = parent {
                self.patch(closure, word, field)?;
            }
        }
        parameters.words = words.into_iter().flatten().collect();
        Ok(parameters)
    }

    /// A copy for the kernel alone, and the address of its variable.
    fn private_copy(&self, item: &Item) -> Result<(Allocation, u64), Error> {
        if item.has(MapType::ATTACH) {
            return self.private_pointer(item);
        }
        let copy = self.reserve(item, item.base)?;
        if item.has(MapType::TO) && self.is_in_buffer(item)? {
            let mut bytes = vec![0; item.bytes as usize];
            // SAFETY: The item lies in a buffer.
            unsafe { self.device.driver().read(item.begin, &mut bytes)? };
            copy.fill(&bytes)?;
        } else if item.has(MapType::TO) {
            item.refuse_null()?;
            // SAFETY: `Items` vouches for what is mapped `to`.
            copy.fill(unsafe { host_bytes(item.range()) })?;
        }
        let word = item.object_on_device(copy.address());
        Ok((copy, word))
    }

    /// A copy of the pointer or the descriptor at the base of `item`, with its address translated.
    fn private_pointer(&self, item: &Item) -> Result<(Allocation, u64), Error> {
        let begin = self.translate(item.begin..item.begin);
        let target = item.object_on_device(begin.unwrap_or(item.begin));
        // SAFETY: `Items` vouches for the descriptor.
        let bounds = unsafe { host_bytes(item.base + POINTER_BYTES..item.base + item.bytes) };
        let bytes = [&target.to_le_bytes(), bounds].concat();
        let copy = self.device.reserve(bytes.len() as u64, 0)?;
        copy.fill(&bytes)?;
        let word = copy.address();
        Ok((copy, word))
    }

    /// Translates one `field` of the `closure` whose copy is at `word`.
    fn patch(&self, closure: &Item, word: u64, field: &Item) -> Result<(), Error> {
        let is_copied = closure.has(MapType::PRIVATE) || self.mapping_of(closure).is_some();
        let Some(target) = self.table.find(&field.range()).filter(|_| is_copied) else {
            return Ok(());
        };
        let place = word.wrapping_add(field.base.wrapping_sub(closure.base));
        let value = target.translate(field.begin).to_le_bytes();
        // SAFETY: `Items` vouches that the field lies in the closure.
        unsafe { self.device.driver().write(place, &value) }
    }
}
