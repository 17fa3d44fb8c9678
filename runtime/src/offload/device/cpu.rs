//! The CPU as a device. Its memory is apart from the host's, so maps mean what they do on a GPU.

use std::alloc::{self, Layout};
use std::ptr;
use std::sync::Arc;

use ompir_ir::Error;
use parking_lot::RwLock;

use super::{ALIGNMENT, Device, Driver, Extent, Module, Properties, no_room};
use crate::offload::invalid;
use crate::offload::sizing::Settings;

#[derive(Default)]
struct Cpu {
    /// Safe code may write one buffer from several threads.
    copying: RwLock<()>,
}

impl Device {
    /// The host's cores, with memory of their own.
    pub fn cpu() -> Self {
        let properties = Properties {
            name: "CPU".into(),
            arch: None,
            memory_bytes: u64::MAX,
            units: 1,
            threads_per_unit: 1,
            can_unify: true,
        };
        Self::new(Cpu::default(), properties, Settings::default())
    }
}

fn layout(Extent { bytes, skew }: Extent) -> Option<Layout> {
    Layout::from_size_align(usize::try_from(bytes + skew).ok()?, ALIGNMENT as usize).ok()
}

impl Driver for Cpu {
    fn allocate(&self, extent: Extent) -> Result<u64, Error> {
        let layout = layout(extent).ok_or_else(|| no_room(extent.bytes))?;
        // SAFETY: No extent is empty. It is zeroed because safe code may read a buffer at once.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        if start.is_null() {
            return Err(no_room(extent.bytes));
        }
        Ok(start as u64 + extent.skew)
    }

    unsafe fn free(&self, address: u64, extent: Extent) {
        let layout = layout(extent).expect("it was allocated with this extent");
        // SAFETY: `allocate` made it with this layout.
        unsafe { alloc::dealloc((address - extent.skew) as *mut u8, layout) }
    }

    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let _alone = self.copying.write();
        // SAFETY: The caller vouches for the address, and the device's memory is the process's.
        unsafe { ptr::copy(bytes.as_ptr(), address as *mut u8, bytes.len()) };
        Ok(())
    }

    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let _unchanging = self.copying.read();
        // SAFETY: As for `write`.
        unsafe { ptr::copy(address as *const u8, bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn load(self: Arc<Self>, _: &[u8]) -> Result<Box<dyn Module>, Error> {
        Err(invalid("the CPU cannot run a GPU's image"))
    }
}
