//! What a program needs to know to launch compiled kernels through CUDA or HIP, with no OpenMP
//! runtime on the host.
//!
//! 1. Allocate each [`Scratch`] buffer on the device, and fill it with [`Scratch::contents`].
//! 2. Pack the arguments with [`Kernel::pack_arguments`].
//! 3. Launch [`Kernel::symbol`] with a block and a grid that follow [`Kernel::block`] and
//!    [`Kernel::grid`].

mod describe;
#[cfg(feature = "json")]
mod json;

use ompir_ir::{Arch, Error, ErrorKind};

pub(crate) use self::describe::{RuntimeNeeds, describe};

/// Declares a type that the JSON form holds under the same field names.
macro_rules! stored {
    ($($item:item)*) => {$(
        #[derive(Clone, PartialEq, Eq, Debug)]
        #[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "snake_case"))]
        #[non_exhaustive]
        $item
    )*};
}

stored! {
    /// How to launch the kernels of one image.
    pub struct LaunchDescription {
        /// The GPU that the image is for.
        #[cfg_attr(feature = "json", serde(with = "json::by_name"))]
        pub arch: Arch,
        /// The kernels, in the module's order.
        pub kernels: Vec<Kernel>,
    }

    /// How to launch one kernel.
    pub struct Kernel {
        /// Its name in the IR.
        pub name: String,
        /// Its name in the image, which is what a driver looks up.
        pub symbol: String,
        /// How its threads share the work.
        pub mode: Mode,
        /// Its parameters, in order.
        pub params: Vec<Param>,
        /// The size of a block.
        pub block: BlockAdvice,
        /// The number of blocks.
        pub grid: GridAdvice,
        /// The device buffers that a launch needs besides its arguments.
        pub scratch: Vec<Scratch>,
        /// What it occupies.
        pub resources: Resources,
    }

    /// How a kernel's threads share its work.
    #[derive(Copy)]
    pub enum Mode {
        /// It is not an OpenMP kernel.
        Bare,
        /// One thread of each block runs the sequential code, and the others its parallel regions.
        Generic,
        /// Every thread runs all of it.
        Spmd,
        /// It was written as a generic kernel, and the optimiser made it SPMD.
        GenericSpmd,
    }

    /// One parameter of a kernel.
    pub struct Param {
        /// Its name in the IR; or its number, if it has no name or shares it. An OpenMP kernel
        /// from the builder names each parameter after what it captures.
        pub name: String,
        /// What sort of value it is.
        pub kind: ParamKind,
        /// Its offset in the buffer of arguments, in bytes.
        pub offset: u64,
        /// Its size in bytes.
        pub size: u64,
        /// Its alignment in bytes.
        pub align: u64,
        /// Where its value comes from.
        pub source: ParamSource,
    }

    /// What sort of value a parameter is.
    #[derive(Copy)]
    pub enum ParamKind {
        /// An integer.
        Int,
        /// A floating-point number.
        Float,
        /// An address on the device.
        Pointer,
        /// A struct, an array or a vector.
        Bytes,
    }

    /// Where a parameter's value comes from.
    #[derive(Copy)]
    pub enum ParamSource {
        /// The caller supplies it.
        Caller,
        /// The kernel ignores it.
        Unused,
        /// It is the address of the [`Kernel::scratch`] buffer of this number.
        Scratch(usize),
    }

    /// The size of a block. An OpenMP kernel takes only one-dimensional blocks and grids.
    #[derive(Copy)]
    pub struct BlockAdvice {
        /// The most threads that it may have.
        pub max_threads: u32,
        /// A number of threads that is allowed and usually fast.
        pub preferred_threads: u32,
        /// The threads of a warp or wave. A multiple of this wastes none.
        pub warp_size: u32,
    }

    /// The number of blocks.
    #[derive(Copy)]
    pub enum GridAdvice {
        /// The kernel's author decides.
        Unknown,
        /// Any number gives the right result. More than one thread for each iteration of the
        /// outermost loop is wasted.
        ThreadPerIteration,
        /// Any number gives the right result for a `teams` region, and 1 is right for any other.
        /// More than one block for each iteration of the outermost loop is wasted.
        BlockPerIteration,
    }

    /// A buffer in device memory that a launch needs.
    pub struct Scratch {
        /// What it is for.
        pub name: String,
        /// Its size in bytes. It must be aligned to 16.
        pub bytes: u64,
        /// What it must hold when the kernel starts, apart from the `pointers`.
        pub initial: Initial,
        /// The addresses that it must hold when the kernel starts.
        pub pointers: Vec<ScratchPointer>,
        /// When another launch may use it. Two launches in flight never may.
        pub reuse: Reuse,
    }

    /// What a [`Scratch`] buffer holds at first.
    #[derive(Copy)]
    pub enum Initial {
        /// Anything.
        Any,
        /// Zero bytes.
        Zeros,
    }

    /// The 8-byte address of one [`Scratch`] buffer, held in another.
    #[derive(Copy)]
    pub struct ScratchPointer {
        /// Where it is held, in bytes.
        pub offset: u64,
        /// The number of the buffer that it points to.
        pub target: usize,
    }

    /// When a later launch may use a [`Scratch`] buffer.
    #[derive(Copy)]
    pub enum Reuse {
        /// As soon as the earlier one has finished.
        AfterCompletion,
        /// Once the earlier one has finished, and the first contents have been written again.
        AfterRefill,
    }

    /// What a kernel occupies.
    #[derive(Copy)]
    pub struct Resources {
        /// Static shared memory for each block, in bytes. The driver sets it aside by itself.
        pub shared_bytes: u64,
        /// The stack of each thread in bytes, as far as it is known.
        pub stack_bytes: u64,
        /// Whether recursion, indirect calls or run-time allocation may need more stack.
        pub has_dynamic_stack: bool,
        /// Vector registers; `None` for PTX, whose assembler allocates them.
        pub vector_registers: Option<u32>,
        /// Scalar registers; `None` for PTX.
        pub scalar_registers: Option<u32>,
    }
}

impl LaunchDescription {
    /// The kernel whose name in the IR is `name`.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }
}

impl Kernel {
    /// A number of blocks, of [`BlockAdvice::preferred_threads`] each, for an outermost loop of
    /// so many `iterations`.
    pub fn blocks_for(&self, iterations: u64) -> u32 {
        // Enough to fill any GPU many times over. OpenMP kernels loop over the rest.
        const MOST_BLOCKS: u64 = 4096;
        let by_threads = iterations.div_ceil(self.block.preferred_threads.max(1).into());
        let blocks = match self.grid {
            GridAdvice::Unknown => by_threads,
            GridAdvice::ThreadPerIteration => by_threads.min(MOST_BLOCKS),
            GridAdvice::BlockPerIteration => iterations.min(MOST_BLOCKS),
        };
        blocks.clamp(1, i32::MAX as u64) as u32
    }

    /// The buffer of arguments, from the name and little-endian bytes of each parameter that the
    /// caller supplies, and the device address of each scratch buffer. A value shorter than its
    /// parameter is extended with zeros, which is how OpenMP passes scalars. One that the kernel
    /// has no parameter for is ignored, since a region captures only what it uses.
    ///
    /// # Errors
    ///
    /// If a value is missing or too long.
    pub fn pack_arguments(
        &self,
        values: &[(&str, &[u8])],
        scratch_addresses: &[u64],
    ) -> Result<Vec<u8>, Error> {
        let mut buffer = vec![
            0;
            self.params
                .last()
                .map_or(0, |last| last.offset.saturating_add(last.size))
                as usize
        ];
        for Param {
            name,
            offset,
            size,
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
                ParamSource::Unused => &[],
                ParamSource::Scratch(buffer) => &address_of(buffer, scratch_addresses)?,
            };
            if bytes.len() as u64 > *size {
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
    /// If there are too few addresses.
    pub fn contents(&self, scratch_addresses: &[u64]) -> Result<Vec<u8>, Error> {
        let is_needed = self.initial == Initial::Zeros || !self.pointers.is_empty();
        let mut contents = vec![0; if is_needed { self.bytes as usize } else { 0 }];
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
