//! Target constructs: what the host sends to a device, and how it starts a kernel there.

mod argument;
mod closure;
mod data;
mod entries;
mod launch;
mod map;
mod mapper;
mod place;
mod target;

pub use self::closure::Captured;
pub use self::launch::{KernelArgument, KernelLaunch, Requirement};
pub use self::map::Map;
pub use self::mapper::Mapper;
pub use self::place::{Descriptor, Place};
pub(crate) use self::target::ThreadLimit;
pub(crate) use self::target::{Kernel, RegionMode, TargetFacts};

/// What a device refuses when its code would offload in turn.
pub(crate) const TARGET_CONSTRUCT: &str = "a target construct";
