//! Launching GPU kernels directly.

use ompir_ir::{Error, Type};
use ompir_runtime::offload;

use super::argument::{Passed, check_count, mismatch};
use super::{Argument, Arguments, Device, Loaded};
use crate::launch::{self, Param, ParamKind, ParamSource};

/// A size along up to three axes: a `u32`, a `[u32; 2]` or a `[u32; 3]`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Extent([u32; 3]);

impl From<u32> for Extent {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl From<[u32; 2]> for Extent {
    fn from([x, y]: [u32; 2]) -> Self {
        Self([x, y, 1])
    }
}

impl From<[u32; 3]> for Extent {
    fn from(sizes: [u32; 3]) -> Self {
        Self(sizes)
    }
}

/// The shape of a launch.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Grid {
    blocks: Extent,
    threads: Extent,
    shared_bytes: u32,
}

impl Grid {
    /// So many `blocks`, of so many `threads` each.
    pub fn new(blocks: impl Into<Extent>, threads: impl Into<Extent>) -> Self {
        Self {
            blocks: blocks.into(),
            threads: threads.into(),
            shared_bytes: 0,
        }
    }

    /// Gives each block this much [dynamic shared memory](crate::ir::GpuBuilder::dynamic_shared).
    #[must_use]
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self {
            shared_bytes,
            ..self
        }
    }
}

/// A GPU kernel of a [`Loaded`] program.
#[derive(Clone, Copy, Debug)]
pub struct Kernel<'a> {
    pub(super) loaded: &'a Loaded,
    pub(super) device: &'a Device,
    pub(super) description: &'a launch::Kernel,
}

impl Kernel<'_> {
    /// Its parameters, its bounds and what it occupies.
    pub fn description(&self) -> &launch::Kernel {
        self.description
    }

    /// Runs it to its end. A reference among the `arguments` is copied to the device, and back if it
    /// is mutable; a [`Buffer`](super::Buffer) is used where it is.
    ///
    /// # Errors
    ///
    /// If `arguments` or `grid` do not suit it, if it traps, or if the driver fails.
    ///
    /// # Safety
    ///
    /// Only the types are checked. The kernel must stay within what it is given, and write to no
    /// buffer that another thread is using.
    pub unsafe fn launch<'a>(
        &self,
        grid: Grid,
        arguments: impl Arguments<'a>,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_with(grid, arguments.into_list()) }
    }

    /// # Safety
    ///
    /// As for [`Kernel::launch`].
    unsafe fn launch_with(&self, grid: Grid, arguments: Vec<Argument<'_>>) -> Result<(), Error> {
        let launch::Kernel {
            name,
            params,
            scratch,
            ..
        } = self.description;
        let params = params
            .iter()
            .filter(|param| param.source == ParamSource::Caller);
        check_count(name, params.clone().count(), arguments.len())?;
        let (mut values, mut copies) = (Vec::new(), Vec::new());
        for (index, (Argument(passed), param)) in arguments.into_iter().zip(params).enumerate() {
            if !suits(&passed, param) {
                return Err(mismatch(name, index, &describe(param), &passed));
            }
            let mut copy = |memory: offload::Buffer, back| {
                let address = memory.address();
                copies.push((memory, back));
                address
            };
            let word = match passed {
                Passed::ByValue(bytes) => {
                    values.push((param.name.as_str(), bytes.to_vec()));
                    continue;
                }
                Passed::Scalar(_, word) => word,
                Passed::Buffer(buffer) => self.loaded.address_of(buffer, name, index)?,
                Passed::Read(bytes) => copy(self.device.upload(bytes)?.memory, None),
                Passed::Written(bytes) => copy(self.device.upload(bytes)?.memory, Some(bytes)),
            };
            let bytes = word.to_le_bytes()[..param.size as usize].to_vec();
            values.push((&param.name, bytes));
        }
        let values: Vec<_> = values
            .iter()
            .map(|(name, bytes)| (*name, &bytes[..]))
            .collect();
        // The runtime puts in the addresses of the scratch buffers.
        let packed = (self.description).pack_arguments(&values, &vec![0; scratch.len()])?;
        let launch = offload::Launch {
            blocks: grid.blocks.0,
            threads: grid.threads.0,
            shared_bytes: grid.shared_bytes,
            arguments: &packed,
        };
        // SAFETY: the arguments are laid out as the kernel takes them; the rest is the caller's promise.
        unsafe { self.loaded.program.launch(name, &launch)? };
        for (memory, back) in copies {
            back.map_or(Ok(()), |bytes| memory.read(0, bytes))?;
        }
        Ok(())
    }
}

fn suits(passed: &Passed<'_>, param: &Param) -> bool {
    let has_bits = |bits: u32| u64::from(bits.div_ceil(8)) == param.size;
    match (passed, param.kind) {
        (Passed::ByValue(bytes), _) => bytes.len() as u64 == param.size,
        (Passed::Scalar(ty, _), ParamKind::Int | ParamKind::SharedBytes) => {
            ty.as_int().is_some_and(has_bits)
        }
        (Passed::Scalar(ty, _), ParamKind::Float) => {
            ty.as_float().is_some_and(|format| has_bits(format.bits()))
        }
        (Passed::Scalar(ty, _), ParamKind::Pointer) => *ty == Type::PTR && has_bits(64),
        (Passed::Read(_) | Passed::Written(_) | Passed::Buffer(_), ParamKind::Pointer) => {
            has_bits(64)
        }
        _ => false,
    }
}

fn describe(param: &Param) -> String {
    let bits = 8 * param.size;
    match param.kind {
        ParamKind::Int | ParamKind::SharedBytes => format!("an integer of {bits} bits"),
        ParamKind::Float => format!("a float of {bits} bits"),
        ParamKind::Pointer => "a pointer".to_owned(),
        _ => format!("a value of {} bytes", param.size),
    }
}
