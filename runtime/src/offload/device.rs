//! Devices with memory of their own, and the one trait that each implements.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod gpu;
#[cfg(feature = "hip")]
mod hip;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod pool;
#[cfg(feature = "simulator")]
mod simulator;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use ompir_ir::{Arch, Error};
use ompir_launch::Kernel;
use parking_lot::RwLock;

#[cfg(feature = "simulator")]
pub use self::simulator::SimulatorOptions;
use super::sizing::Settings;

/// The alignment of what every driver allocates.
pub(super) const ALIGNMENT: u64 = 256;

/// What a kind of device must do. Each call has finished when it returns.
pub(super) trait Driver: Send + Sync {
    fn allocate(&self, extent: Extent) -> Result<u64, Error>;

    /// # Safety
    ///
    /// `allocate` gave `address` for this `extent`, and nothing uses it any more.
    unsafe fn free(&self, address: u64, extent: Extent);

    /// # Safety
    ///
    /// The device may write so many bytes at `address`.
    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Error>;

    /// # Safety
    ///
    /// The device may read so many bytes at `address`.
    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error>;

    /// Allocates host memory that kernels reach at the same address. A device whose own memory can
    /// be read after a fault has no need of any.
    fn pin(&self, _bytes: usize) -> Result<Option<NonNull<u8>>, Error> {
        Ok(None)
    }

    /// # Safety
    ///
    /// `pin` gave `memory`, and nothing uses it any more.
    unsafe fn unpin(&self, _memory: NonNull<u8>) {}

    /// Loads PTX or a code object.
    fn load(self: Arc<Self>, code: &[u8]) -> Result<Box<dyn Module>, Error>;

    fn reports_source_lines(&self) -> bool {
        false
    }
}

/// Code on a GPU, which is unloaded with this.
pub(super) trait Module: Send + Sync {
    /// The addresses of a variable.
    fn variable(&self, symbol: &str) -> Result<Option<Range<u64>>, Error>;

    /// The largest block that the driver takes for `kernel`.
    fn max_threads(&self, kernel: &Kernel) -> Result<u32, Error>;

    /// # Safety
    ///
    /// The kernel may do anything with its arguments.
    unsafe fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch<'_>,
        needs: Needs,
    ) -> Result<(), Error>;
}

/// The size of an allocation, and how far past a multiple of [`ALIGNMENT`] it starts.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) bytes: u64,
    pub(super) skew: u64,
}

/// The shape and the arguments of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// The blocks along each axis.
    pub blocks: [u32; 3],
    /// The threads of a block along each axis.
    pub threads: [u32; 3],
    /// The dynamic shared memory of each block, in bytes.
    pub shared_bytes: u32,
    /// The arguments, as [`Kernel::pack_arguments`] lays them out.
    pub arguments: &'a [u8],
}

/// What a launch needs that the driver cannot know.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(any(feature = "cuda", feature = "hip", feature = "simulator")),
    expect(dead_code, reason = "only GPUs launch")
)]
pub(super) struct Needs {
    /// The stack of each thread.
    pub(super) stack_bytes: Option<u32>,
    /// Whether the kernel reaches the host's memory.
    #[cfg_attr(
        not(feature = "simulator"),
        allow(dead_code, reason = "a GPU need not be told")
    )]
    pub(super) is_unified: bool,
}

#[derive(Debug)]
pub(super) struct Properties {
    pub(super) name: String,
    pub(super) arch: Option<Arch>,
    pub(super) memory_bytes: u64,
    /// Multiprocessors, or compute units.
    pub(super) units: u32,
    pub(super) threads_per_unit: u32,
    /// Whether kernels can reach all of the host's memory.
    pub(super) can_unify: bool,
}

/// Why a GPU could not be opened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum OpenError {
    /// There is no driver, no GPU of that number, or no back end for its chip.
    Absent(Error),
    /// There is a driver, and it failed.
    Failed(Error),
}

impl From<OpenError> for Error {
    fn from((OpenError::Absent(error) | OpenError::Failed(error)): OpenError) -> Self {
        error
    }
}

impl fmt::Display for OpenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Absent(error) | Self::Failed(error)) = self;
        error.fmt(f)
    }
}

impl std::error::Error for OpenError {}

/// A device with memory of its own. A clone is the same device.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    driver: Arc<dyn Driver>,
    properties: Properties,
    settings: Settings,
    /// The size of each [`Buffer`], by its address.
    buffers: RwLock<BTreeMap<u64, u64>>,
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

impl Device {
    fn new(driver: impl Driver + 'static, properties: Properties, settings: Settings) -> Self {
        Self(Arc::new(Shared {
            driver: Arc::new(driver),
            properties,
            settings,
            buffers: RwLock::default(),
        }))
    }

    /// Its name, as its driver gives it.
    pub fn name(&self) -> &str {
        &self.0.properties.name
    }

    /// What to compile for; `None` for the CPU.
    pub fn arch(&self) -> Option<Arch> {
        self.0.properties.arch
    }

    /// Whether a kernel's fault gives its line in the source, if the image has a line table.
    pub fn reports_source_lines(&self) -> bool {
        self.0.driver.reports_source_lines()
    }

    /// Whether one is a clone of the other.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// A buffer whose contents are undefined.
    ///
    /// # Errors
    ///
    /// If the device has no room, or its driver fails.
    pub fn allocate(&self, bytes: usize) -> Result<Buffer, Error> {
        let memory = self.reserve(bytes as u64, 0)?;
        self.0.buffers.write().insert(memory.address, bytes as u64);
        Ok(Buffer { memory, bytes })
    }

    pub(super) fn reserve(&self, bytes: u64, skew: u64) -> Result<Allocation, Error> {
        // Each allocation has an address of its own, and an atomic operation on a byte works on
        // the word around it.
        let end = skew
            .saturating_add(bytes.max(1))
            .checked_next_multiple_of(4);
        let end = end.ok_or_else(|| no_room(bytes))?;
        let extent = Extent {
            bytes: end - skew,
            skew,
        };
        Ok(Allocation {
            address: self.0.driver.allocate(extent)?,
            extent,
            device: self.clone(),
        })
    }

    /// The addresses of the last buffer that starts no later than `address`.
    pub(super) fn buffer_before(&self, address: u64) -> Option<Range<u64>> {
        let buffers = self.0.buffers.read();
        let (&start, bytes) = buffers.range(..=address).next_back()?;
        Some(start..start + bytes)
    }

    pub(super) fn load(&self, code: &[u8]) -> Result<Box<dyn Module>, Error> {
        self.0.driver.clone().load(code)
    }

    pub(super) fn driver(&self) -> &dyn Driver {
        &*self.0.driver
    }

    pub(super) fn properties(&self) -> &Properties {
        &self.0.properties
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.0.settings
    }
}

fn no_room(bytes: u64) -> Error {
    super::failure(format!(
        "the device is out of memory: it has no room for {bytes} bytes"
    ))
}

/// Device memory, which is freed with this.
pub(super) struct Allocation {
    device: Device,
    address: u64,
    extent: Extent,
}

impl Allocation {
    pub(super) fn address(&self) -> u64 {
        self.address
    }

    /// Copies `bytes` to its start.
    pub(super) fn fill(&self, bytes: &[u8]) -> Result<(), Error> {
        assert!(bytes.len() as u64 <= self.extent.bytes);
        // SAFETY: The bytes lie within the allocation.
        unsafe { self.device.driver().write(self.address, bytes) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: The driver gave this address for this extent, and its owner is done with it.
        unsafe { self.device.driver().free(self.address, self.extent) }
    }
}

/// Device memory that stays between calls, and is freed with this. Every program on its device
/// takes its addresses as mapped to themselves, and never copies it.
pub struct Buffer {
    memory: Allocation,
    bytes: usize,
}

impl Buffer {
    /// Where it starts on the device. That is a multiple of 256.
    pub fn address(&self) -> u64 {
        self.memory.address
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The device that it is on.
    pub fn device(&self) -> &Device {
        &self.memory.device
    }

    /// Copies `bytes` into it.
    ///
    /// # Errors
    ///
    /// If they do not fit, or the driver fails.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        let address = self.address_of(offset, bytes.len())?;
        // SAFETY: The bytes lie within the buffer.
        unsafe { self.device().driver().write(address, bytes) }
    }

    /// Fills `bytes` from it.
    ///
    /// # Errors
    ///
    /// If it has too few, or the driver fails.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        let address = self.address_of(offset, bytes.len())?;
        // SAFETY: The bytes lie within the buffer.
        unsafe { self.device().driver().read(address, bytes) }
    }

    fn address_of(&self, offset: usize, bytes: usize) -> Result<u64, Error> {
        if offset.checked_add(bytes).is_none_or(|end| end > self.bytes) {
            return Err(super::invalid(format!(
                "{bytes} bytes at offset {offset} do not lie in a buffer of {}",
                self.bytes
            )));
        }
        Ok(self.address() + offset as u64)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device().0.buffers.write().remove(&self.address());
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bytes, address, device) = (self.bytes, self.address(), self.device().name());
        write!(f, "Buffer({bytes} bytes at {address:#x} on {device})")
    }
}
