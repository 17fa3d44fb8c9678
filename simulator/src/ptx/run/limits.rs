//! What the driver and the chip allow a launch. The chip is an H100.

use crate::{Capacity, Launch};

use crate::ptx::module::Function;

const H100: Capacity = Capacity {
    units: 132,
    blocks: 32,
    warps: 64,
    shared_bytes: 228 << 10,
};
const REGISTERS_PER_UNIT: u32 = 1 << 16;

/// The shared memory that the driver takes in each block.
const RESERVED_SHARED: u32 = 1 << 10;

/// The shared memory of a block, unless the kernel's limit on the dynamic part has been raised.
const DEFAULT_SHARED: u64 = 48 << 10;

const DEFAULT_STACK: u32 = 1 << 10;
const LARGEST_STACK: u64 = 512 << 10;
const DEFAULT_HEAP: u64 = 8 << 20;

/// The bytes of each thread's stack. The driver raises the limit to what it knows to be needed.
pub(super) fn stack_bytes(kernel: &Function, launch: &Launch) -> u64 {
    let limit = launch.limits.stack_bytes.unwrap_or(DEFAULT_STACK);
    kernel.known_stack.max(limit.into()).min(LARGEST_STACK)
}

pub(super) fn heap_bytes(launch: &Launch) -> u64 {
    launch.limits.heap_bytes.unwrap_or(DEFAULT_HEAP)
}

/// The blocks that fit on the chip, if the kernel takes so few registers that they do not count.
pub(super) fn room(kernel: &Function, launch: &Launch) -> u64 {
    H100.blocks_of(
        launch.threads_per_block().div_ceil(32),
        kernel.shared_bytes as u32 + launch.dynamic_shared_bytes + RESERVED_SHARED,
    )
}

pub(super) fn check(kernel: &Function, launch: &Launch) -> Result<(), String> {
    let (threads, limit) = (
        launch.threads_per_block(),
        kernel.max_threads.unwrap_or(1024).min(1024),
    );
    if threads == 0 || launch.block_count() == 0 {
        return Err("the grid is empty".into());
    }
    if threads > limit {
        return Err(format!(
            "a block of {threads} threads exceeds the limit of {limit}"
        ));
    }
    if let Some(required) = kernel
        .required_block
        .filter(|&required| required != launch.block)
    {
        return Err(format!(
            "the block is {:?} but must be {required:?}",
            launch.block
        ));
    }
    if let Some(cluster) = kernel.cluster
        && (0..3).any(|axis| !launch.grid[axis].is_multiple_of(cluster[axis]))
    {
        return Err(format!(
            "a grid of {:?} does not divide into clusters of {cluster:?}",
            launch.grid
        ));
    }
    // The assembler may use every register that `.maxnreg` allows.
    if let Some(registers) = kernel.max_registers
        && threads.next_multiple_of(4 * 32) * registers.min(255).next_multiple_of(8)
            > REGISTERS_PER_UNIT
    {
        return Err(format!(
            "{threads} threads of {registers} registers do not fit in a multiprocessor"
        ));
    }
    if launch.arguments.len() != kernel.argument_bytes as usize {
        return Err(format!(
            "{} bytes of arguments for {} of parameters",
            launch.arguments.len(),
            kernel.argument_bytes
        ));
    }
    check_memory(kernel, launch)
}

fn check_memory(kernel: &Function, launch: &Launch) -> Result<(), String> {
    let (fixed, dynamic) = (kernel.shared_bytes, launch.dynamic_shared_bytes);
    if fixed > DEFAULT_SHARED {
        return Err(format!(
            "{fixed} bytes of static shared memory exceed the limit of {DEFAULT_SHARED}"
        ));
    }
    let limit = match launch.limits.dynamic_shared_bytes {
        None => DEFAULT_SHARED - fixed,
        Some(raised) => (u64::from(H100.shared_bytes - RESERVED_SHARED) - fixed).min(raised.into()),
    };
    if u64::from(dynamic) > limit {
        return Err(format!(
            "{dynamic} bytes of dynamic shared memory exceed the limit of {limit}"
        ));
    }
    if u64::from(kernel.frame_size) > LARGEST_STACK {
        return Err(format!(
            "a frame of {} bytes exceeds the limit of {LARGEST_STACK}",
            kernel.frame_size
        ));
    }
    Ok(())
}
