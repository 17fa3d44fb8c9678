//! The description of an image's kernels, which ompir's compiler writes and its runtime reads.
//! Users know it as `ompir::launch`.

#[doc(hidden)]
pub mod describe;
mod geometry;
#[cfg(feature = "json")]
mod json;
mod output;
mod pack;

use ompir_ir::Arch;

pub use self::geometry::Geometry;
pub use self::output::{Output, Printed};

/// What OpenMP passes each argument in.
const WORD_BYTES: u64 = 8;

/// How to launch the kernels of one image.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct LaunchDescription {
    /// The GPU that the image is for.
    pub arch: Arch,
    /// The kernels, in the module's order.
    pub kernels: Vec<Kernel>,
    /// Set if they need a buffer for what they print.
    pub output: Option<Output>,
}

/// How to launch one kernel.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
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
    /// What its `num_teams` clause asks for, which overrides `grid`.
    pub num_teams: Option<Count>,
    /// The shape of its clusters, which must divide that of the grid. Zeros if the launch must
    /// give one.
    pub cluster: Option<[u32; 3]>,
    /// The device buffers that a launch needs besides its arguments.
    pub scratch: Vec<Scratch>,
    /// What it occupies.
    pub resources: Resources,
}

/// How a kernel's threads share its work.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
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
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Param {
    /// Its name in the IR; or its number, if it has no name or shares it. An OpenMP kernel
    /// from the builder names each parameter after what it captures.
    pub name: String,
    /// What sort of value it is.
    pub kind: ParamKind,
    /// Its offset in the buffer of arguments, in bytes.
    pub offset: u64,
    /// Its size in bytes. An OpenMP kernel sets 8 aside for each parameter, whatever its size.
    pub size: u64,
    /// Set for a word of an OpenMP kernel whose IR does not show what scalar is in it, as after
    /// LLVM's optimiser. It is described as the word, and takes a scalar of any size.
    pub is_opaque_word: bool,
    /// Its alignment in bytes.
    pub align: u64,
    /// Where its value comes from.
    pub source: ParamSource,
}

/// What sort of value a parameter is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum ParamKind {
    /// An integer.
    Int,
    /// A floating-point number.
    Float,
    /// An address on the device.
    Pointer,
    /// A struct, an array or a vector.
    Bytes,
    /// On AMD, a number of bytes. The runtime passes the address of that much shared memory.
    SharedBytes,
}

/// Where a parameter's value comes from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum ParamSource {
    /// The caller supplies it.
    Caller,
    /// The kernel ignores it.
    Unused,
    /// It is the address of the [`Kernel::scratch`] buffer of this number.
    Scratch(usize),
}

/// The size of a block. An OpenMP kernel takes only one-dimensional blocks and grids.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct BlockAdvice {
    /// The most threads that it can be launched with, however many registers the kernel is given.
    pub max_threads: u32,
    /// A number of threads that is allowed and usually fast.
    pub preferred_threads: u32,
    /// The threads of a warp or wave. A multiple of this wastes none.
    pub warp_size: u32,
    /// The one shape that it may have, if the kernel requires one.
    pub required: Option<[u32; 3]>,
    /// The number of the parameter that holds a `thread_limit` or `num_threads` which is known
    /// only at run time.
    pub limit_param: Option<usize>,
}

/// The number in a clause.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Count {
    /// This constant.
    Fixed(u32),
    /// What the caller passes for the parameter of this number.
    Param(usize),
    /// A number that only the front end's host code knows.
    Unknown,
}

/// The number of blocks, unless [`Kernel::num_teams`] says.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum GridAdvice {
    /// The kernel's author decides.
    Unknown,
    /// Any number gives the right result. More than one thread for each iteration of the
    /// outermost loop is wasted.
    ThreadPerIteration,
    /// Any number gives the right result. More than one block for each iteration of the
    /// outermost loop is wasted.
    BlockPerIteration,
    /// It must be 1, as for a region without `teams`. Each further block would repeat the region.
    OneBlock,
}

/// A buffer in device memory that a launch needs.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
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
    /// Whether the kernel is right, if slower, with null in place of its scratch buffers.
    pub is_optional: bool,
}

/// What a [`Scratch`] buffer holds at first.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Initial {
    /// Anything.
    Any,
    /// Zero bytes.
    Zeros,
}

/// The 8-byte address of one [`Scratch`] buffer, held in another.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct ScratchPointer {
    /// Where it is held, in bytes.
    pub offset: u64,
    /// The number of the buffer that it points to.
    pub target: usize,
}

/// When a later launch may use a [`Scratch`] buffer.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Reuse {
    /// As soon as the earlier one has finished.
    AfterCompletion,
    /// Once the earlier one has finished, and the first contents have been written again.
    AfterRefill,
}

// Apart from the back ends' own record, so that a field added there cannot change the stored JSON.
/// What a kernel occupies.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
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

impl LaunchDescription {
    /// The kernel whose name in the IR is `name`.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }
}
