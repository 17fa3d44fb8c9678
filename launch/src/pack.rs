//! The bytes that a launch needs: its arguments, and the first contents of its scratch buffers.

use ompir_ir::{Error, ErrorKind};

use super::{Initial, Kernel, Mode, Param, ParamSource, Scratch, WORD_BYTES};

/// Far more than the arguments or the counters of any kernel. Only a damaged description asks for so much.
const MAX_BYTES: u64 = 1 << 24;

impl Kernel {
    /// The buffer of arguments, from the name and little-endian bytes of each parameter that the
    /// caller supplies, and the device address of each scratch buffer. A value that the kernel
    /// has no parameter for is ignored, since a region captures only what it uses. Buffers
    /// that are [optional](Scratch::is_optional) may all be left out.
    ///
    /// # Errors
    ///
    /// If a value is missing or has another size than its parameter, or the description is damaged.
    pub fn pack_arguments(
        &self,
        values: &[(&str, &[u8])],
        scratch_addresses: &[u64],
    ) -> Result<Vec<u8>, Error> {
        let least_size = if self.mode == Mode::Bare {
            0
        } else {
            WORD_BYTES
        };
        let ends = self
            .params
            .iter()
            .map(|param| param.offset.saturating_add(param.size.max(least_size)));
        let mut buffer = zeros(ends.max().unwrap_or(0), &self.name)?;
        let does_without_scratch = scratch_addresses.is_empty()
            && self.scratch.first().is_some_and(|first| first.is_optional);
        for Param {
            name,
            offset,
            size,
            is_opaque_word,
            source,
            ..
        } in &self.params
        {
            let given = values
                .iter()
                .find(|value| value.0 == name)
                .map(|value| value.1);
            let bytes = match *source {
                ParamSource::Caller => given
                    .ok_or_else(|| invalid(format!("{} needs a value for `{name}`", self.name)))?,
                ParamSource::Unused => continue,
                ParamSource::Scratch(_) if does_without_scratch => continue,
                ParamSource::Scratch(buffer) => &address_of(buffer, scratch_addresses)?,
            };
            let is_scalar = matches!(bytes.len(), 1 | 2 | 4);
            if bytes.len() as u64 != *size && !(*is_opaque_word && is_scalar) {
                return Err(invalid(format!(
                    "`{name}` of {} has {size} bytes, not {}",
                    self.name,
                    bytes.len()
                )));
            }
            write_at(&mut buffer, *offset, bytes)?;
        }
        Ok(buffer)
    }
}

impl Scratch {
    /// What to copy into the buffer before a launch, given the device address of each of the
    /// kernel's scratch buffers. It is empty if the contents do not matter.
    ///
    /// # Errors
    ///
    /// If there are too few addresses, or the description is damaged.
    pub fn contents(&self, scratch_addresses: &[u64]) -> Result<Vec<u8>, Error> {
        let is_needed = self.initial == Initial::Zeros || !self.pointers.is_empty();
        let mut contents = zeros(if is_needed { self.bytes } else { 0 }, &self.name)?;
        for pointer in &self.pointers {
            write_at(
                &mut contents,
                pointer.offset,
                &address_of(pointer.target, scratch_addresses)?,
            )?;
        }
        Ok(contents)
    }
}

fn zeros(bytes: u64, name: &str) -> Result<Vec<u8>, Error> {
    if bytes > MAX_BYTES {
        let message =
            format!("{name} needs {bytes} bytes from the host, but the limit is {MAX_BYTES}");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(vec![0; bytes as usize])
}

fn address_of(buffer: usize, addresses: &[u64]) -> Result<[u8; 8], Error> {
    addresses
        .get(buffer)
        .map(|address| address.to_le_bytes())
        .ok_or_else(|| invalid(format!("scratch buffer {buffer} has no address")))
}

fn write_at(buffer: &mut [u8], offset: u64, bytes: &[u8]) -> Result<(), Error> {
    let place = buffer
        .get_mut(offset as usize..)
        .and_then(|rest| rest.get_mut(..bytes.len()));
    place
        .map(|place| place.copy_from_slice(bytes))
        .ok_or_else(|| invalid(format!("offset {offset} lies outside its buffer")))
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::Invalid, message)
}
