//! The list items of a construct, read from the arrays that host code passes.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::ops::Range;

use ompir_ir::{Error, ErrorKind};

use super::failure;

pub(super) const POINTER_BYTES: u64 = 8;

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(super) struct MapType: u64 {
        const TO = 0x1;
        const FROM = 0x2;
        const ALWAYS = 0x4;
        const DELETE = 0x8;
        /// The base is the address of a pointer, which is to be attached to the item.
        const POINTER_AND_OBJECT = 0x10;
        const PARAMETER = 0x20;
        /// The host wants the base's address on the device.
        const RETURN = 0x40;
        const PRIVATE = 0x80;
        const LITERAL = 0x100;
        const IMPLICIT = 0x200;
        const CLOSE = 0x400;
        const PRESENT = 0x1000;
        const HOLD = 0x2000;
        /// The item maps nothing, and only attaches the pointer at its base.
        const ATTACH = 0x4000;
        const NON_CONTIGUOUS = 1 << 44;
        /// The position of the item that this is a member of, counted from 1.
        const PARENT = 0xffff << 48;

        /// The item maps nothing, and only translates a field of a closure.
        const CLOSURE_FIELD =
            Self::POINTER_AND_OBJECT.bits() | Self::LITERAL.bits() | Self::IMPLICIT.bits();
    }
}

#[derive(Clone, Copy)]
pub(super) struct Item {
    pub(super) base: u64,
    pub(super) begin: u64,
    pub(super) bytes: u64,
    pub(super) map_type: MapType,
    /// Null, or `;name;file;line;column;;`.
    name: *const c_char,
}

impl Item {
    /// # Safety
    ///
    /// `name` is null, or a string that outlives the item.
    pub(super) unsafe fn new(
        base: u64,
        begin: u64,
        bytes: u64,
        map_type: u64,
        name: *const c_char,
    ) -> Self {
        Self {
            base,
            begin,
            bytes,
            map_type: MapType::from_bits_retain(map_type),
            name,
        }
    }

    pub(super) fn has(&self, flags: MapType) -> bool {
        self.map_type.contains(flags)
    }

    pub(super) fn parent(&self) -> Option<usize> {
        ((self.map_type.bits() >> 48) as usize).checked_sub(1)
    }

    pub(super) fn range(&self) -> Range<u64> {
        self.begin..self.begin.saturating_add(self.bytes)
    }

    /// Whether the table has no part in it.
    fn is_unmapped(&self) -> bool {
        self.map_type
            .intersects(MapType::LITERAL | MapType::PRIVATE)
    }

    /// The pointer at its base, as an item that is not copied.
    pub(super) fn pointer(&self) -> Self {
        let dropped = MapType::TO | MapType::FROM | MapType::POINTER_AND_OBJECT | MapType::ATTACH;
        Self {
            begin: self.base,
            bytes: POINTER_BYTES,
            map_type: self.map_type - dropped,
            ..*self
        }
    }

    fn check(&self) -> Result<(), Error> {
        if self.has(MapType::NON_CONTIGUOUS) {
            // They leave out leading subscripts, and the size of what an offset counts.
            let message = "clang's descriptors of strided sections are not supported";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if self.has(MapType::LITERAL) {
            return Ok(());
        }
        if (self.bytes as i64) < 0 || self.begin.checked_add(self.bytes).is_none() {
            return Err(failure(format!("{self} has an impossible size")));
        }
        Ok(())
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: `new` requires a string.
        let text = (!self.name.is_null()).then(|| unsafe { CStr::from_ptr(self.name) });
        let text = text.unwrap_or_default().to_string_lossy();
        match text.split(';').nth(1).filter(|name| !name.is_empty()) {
            Some(name) => write!(f, "`{name}`")?,
            None => f.write_str("an item")?,
        }
        write!(f, " ({} bytes at {:#x})", self.bytes as i64, self.begin)
    }
}

/// Pushes the items that stand for one, on the `Vec<Item>` that its first argument points to.
type Mapper = unsafe extern "C" fn(*mut c_void, u64, u64, u64, u64, *const c_char);

/// The parallel arrays of a construct. The last two may be null.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Arrays {
    pub(super) bases: *mut u64,
    pub(super) begins: *const u64,
    pub(super) sizes: *const u64,
    pub(super) types: *const u64,
    pub(super) names: *const *const c_char,
    pub(super) mappers: *const Option<Mapper>,
}

/// Items whose memory on the host may be read and written as their map types say.
pub(super) struct Items {
    listed: Vec<Item>,
    mapped: Vec<Item>,
}

impl Items {
    /// Reads `count` items, and runs their mappers unless `is_on_device` says that the object is
    /// not the host's to look at.
    ///
    /// # Safety
    ///
    /// The arrays are as libomptarget would take them, and what they describe outlives the result.
    pub(super) unsafe fn read(
        count: usize,
        arrays: Arrays,
        is_on_device: impl Fn(u64) -> bool,
    ) -> Result<Self, Error> {
        let (mut listed, mut mapped) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for index in 0..count {
            // SAFETY: Each array that is not null has `count` elements.
            let (item, mapper) = unsafe {
                let [base, begin, bytes, map_type] =
                    [arrays.bases, arrays.begins, arrays.sizes, arrays.types]
                        .map(|array: *const u64| *array.add(index));
                let name = (!arrays.names.is_null()).then(|| *arrays.names.add(index));
                let mapper = (!arrays.mappers.is_null()).then(|| *arrays.mappers.add(index));
                let item = Item::new(base, begin, bytes, map_type, name.unwrap_or_default());
                (item, mapper.flatten())
            };
            item.check()?;
            listed.push(item);
            match mapper {
                _ if item.is_unmapped() => {}
                Some(mapper) if !is_on_device(item.begin) => {
                    let mut components = Vec::<Item>::new();
                    let (handle, map_type) = ((&raw mut components).cast(), item.map_type.bits());
                    // SAFETY: It is the program's mapper for this item.
                    unsafe {
                        mapper(
                            handle, item.base, item.begin, item.bytes, map_type, item.name,
                        )
                    };
                    components.iter().try_for_each(Item::check)?;
                    mapped.extend(components.iter().filter(|item| !item.is_unmapped()));
                }
                _ => mapped.push(item),
            }
        }
        Ok(Self { listed, mapped })
    }

    /// The items as the host code lists them.
    pub(super) fn listed(&self) -> &[Item] {
        &self.listed
    }

    /// Those that concern the table, with its components in place of each that has a mapper.
    pub(super) fn mapped(&self) -> &[Item] {
        &self.mapped
    }
}
