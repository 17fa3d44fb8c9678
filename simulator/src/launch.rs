//! What goes into a kernel launch, and what comes out.

use std::ops::AddAssign;

use crate::{Races, Scalar};

/// The geometry, arguments and settings of one kernel launch.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// Bytes of shared memory on top of what the kernel declares.
    pub dynamic_shared_bytes: u32,
    /// The explicit arguments, each at its natural alignment.
    pub arguments: Vec<u8>,
    /// Decides the interleaving of threads and the errors of approximate instructions.
    pub seed: u64,
    /// The limits that the host has changed.
    pub limits: Limits,
    /// How many blocks run at once.
    pub residency: Residency,
    /// Which races on shared memory are faults.
    pub races: Races,
    /// Whether it is a fault, in PTX, to race on global memory or to store an undefined value in
    /// the host's data. Without this either only gives wrong values.
    pub checks_global_memory: bool,
    /// The launch faults after this many warp instructions.
    pub instruction_limit: u64,
}

/// The limits that a host can change. Each is the driver's default unless it is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// The stack of each thread, in a kernel whose need is not known beforehand.
    pub stack_bytes: Option<u32>,
    /// The heap that NVIDIA's `malloc` draws on.
    pub heap_bytes: Option<u64>,
    /// The dynamic shared memory that an NVIDIA kernel may be launched with.
    pub dynamic_shared_bytes: Option<u32>,
}

/// How many blocks are resident at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residency {
    /// Three, which interleave at random.
    Few,
    /// As many as a large chip holds. They keep pace with each other.
    Full,
}

impl Launch {
    /// A one-dimensional launch without arguments.
    pub fn new(blocks: u32, threads: u32) -> Self {
        Self {
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            dynamic_shared_bytes: 0,
            arguments: Vec::new(),
            seed: 0,
            races: Races::All,
            checks_global_memory: false,
            limits: Limits::default(),
            residency: Residency::Few,
            instruction_limit: 1 << 28,
        }
    }

    /// Appends an argument at its natural alignment. A pointer is a `u64`.
    #[must_use]
    pub fn argument<T: Scalar>(mut self, value: T) -> Self {
        let offset = self.arguments.len().next_multiple_of(size_of::<T>());
        self.arguments.resize(offset, 0);
        value.append_to(&mut self.arguments);
        self
    }

    /// Sets the seed.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Sets the size of dynamic shared memory.
    #[must_use]
    pub fn dynamic_shared(mut self, bytes: u32) -> Self {
        self.dynamic_shared_bytes = bytes;
        self
    }

    /// Sets the limit on each thread's stack.
    #[must_use]
    pub fn stack(mut self, bytes: u32) -> Self {
        self.limits.stack_bytes = Some(bytes);
        self
    }

    /// Sets how many blocks run at once.
    #[must_use]
    pub fn residency(mut self, residency: Residency) -> Self {
        self.residency = residency;
        self
    }

    /// The number of threads in a block.
    pub fn threads_per_block(&self) -> u32 {
        self.block
            .iter()
            .fold(1, |product, &n| n.saturating_mul(product))
    }

    /// The number of blocks in the grid.
    pub fn block_count(&self) -> u64 {
        self.grid.iter().map(|&n| u64::from(n)).product()
    }

    /// The coordinates of the block with this linear index; x varies fastest.
    pub fn block_id(&self, index: u64) -> [u32; 3] {
        coordinates(index, self.grid)
    }

    /// The coordinates of the thread with this linear index; x varies fastest.
    pub fn thread_id(&self, index: u32) -> [u32; 3] {
        coordinates(index.into(), self.block)
    }
}

fn coordinates(index: u64, extent: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = extent.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|n| n as u32)
}

/// What a launch cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Warp or wave instructions executed.
    pub executed: u64,
    /// Those of them that wait for memory (`s_waitcnt`). PTX has none.
    pub waits: u64,
}

impl AddAssign for Statistics {
    fn add_assign(&mut self, other: Self) {
        self.executed += other.executed;
        self.waits += other.waits;
    }
}

/// The outcome of a launch that ran to its end.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// What it cost.
    pub statistics: Statistics,
    /// What the kernel printed.
    pub printed: Vec<u8>,
}
