//! Device memory that outlives a call.

use std::marker::PhantomData;

use bytemuck::Pod;
use ompir_ir::{Error, ErrorKind};
use ompir_runtime::offload;

use super::{Device, invalid};

/// Elements in a device's memory, which stay there between calls and are freed with this.
///
/// As an argument it is a pointer that only target regions and kernels may follow. Maps of it copy
/// nothing, so one function serves slices and buffers alike.
#[derive(Debug)]
pub struct Buffer<T> {
    pub(super) memory: offload::Buffer,
    len: usize,
    element: PhantomData<T>,
}

impl Device {
    /// A buffer of `len` elements that hold nothing yet. The simulator reports a kernel that relies
    /// on them.
    ///
    /// # Errors
    ///
    /// If the device has no room.
    pub fn allocate<T: Pod>(&self, len: usize) -> Result<Buffer<T>, Error> {
        let bytes = len.checked_mul(size_of::<T>()).ok_or_else(|| {
            Error::new(ErrorKind::Limit, format!("no device holds {len} elements"))
        })?;
        Ok(Buffer {
            memory: self.0.allocate(bytes)?,
            len,
            element: PhantomData,
        })
    }

    /// A buffer that holds a copy of `values`.
    ///
    /// # Errors
    ///
    /// If the device has no room, or its driver fails.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>, Error> {
        let mut buffer = self.allocate(values.len())?;
        buffer.write(0, values)?;
        Ok(buffer)
    }
}

impl<T: Pod> Buffer<T> {
    /// The number of its elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Its address on the device, to be kept in other device data.
    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Copies `values` to the elements from `start` on.
    ///
    /// # Errors
    ///
    /// If they do not fit, or the driver fails.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<(), Error> {
        let offset = self.offset_of(start, values.len())?;
        self.memory.write(offset, bytemuck::cast_slice(values))
    }

    /// Fills `values` with the elements from `start` on.
    ///
    /// # Errors
    ///
    /// If there are not so many, or the driver fails.
    pub fn read(&self, start: usize, values: &mut [T]) -> Result<(), Error> {
        let offset = self.offset_of(start, values.len())?;
        self.memory.read(offset, bytemuck::cast_slice_mut(values))
    }

    /// A copy of all its elements.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        let mut values = vec![T::zeroed(); self.len];
        self.read(0, &mut values)?;
        Ok(values)
    }

    fn offset_of(&self, start: usize, count: usize) -> Result<usize, Error> {
        if start.checked_add(count).is_none_or(|end| end > self.len) {
            return Err(invalid(format!(
                "a buffer of {} elements does not have {count} from {start} on",
                self.len
            )));
        }
        Ok(start * size_of::<T>())
    }
}
