//! OpenMP for ompir: the construct builder, its lowering, the device runtime, and the passes that
//! know about OpenMP.
//!
//! Build a [`Program`] once, with an [`OmpBuilder`] for each function. Lowering then derives the
//! module for the host and one for each device.
//!
//! ```
//! use ompir::{Arch, Builder, Signature, Target, Type};
//! use ompir::openmp::{LoopRange, Map, Operator, Place, Program, TargetLoop};
//!
//! let mut program = Program::new("sum", Target::X86_64Linux);
//! program.function("sum", Signature::new(Type::F64, [Type::PTR, Type::I64]), |b| {
//!     let (numbers, count, total) = (b.param(0), b.param(1), b.variable(0.0));
//!     let clauses = TargetLoop::new()
//!         .map(Map::to(Place::array(numbers, Type::F64, count)))
//!         .reduction(Operator::Add, total);
//!     b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(count), |b, i| {
//!         let number = b.load_element(Type::F64, numbers, i);
//!         b.update(total, |b, old| b.fadd(old, number));
//!     });
//!     let total = b.get(total);
//!     b.ret(total);
//! });
//! let device = program.device_module(Arch::SM_80)?;
//! let host = program.host_module(&[])?;
//! # Ok::<(), ompir::Error>(())
//! ```

mod abi;
mod common;
mod device_runtime;
mod optimise;
mod program;
mod repair;

#[doc(hidden)]
pub use abi::kernel::{KernelEnvironment, KernelMode, kernel_environments};
#[doc(hidden)]
pub use abi::{output, signature};
#[doc(hidden)]
pub use device_runtime::{check_device_symbols, link_device_runtime};
pub use optimise::{OPENMP_OPT, OPENMP_OPT_IMAGE, OPENMP_OPT_WITHOUT_SPMD};
#[doc(hidden)]
pub use optimise::{PLACE_LOCALS, place_locals};
pub use program::builder::{Cancel, Cancellation, Directive, OmpBuilder};
pub use program::clause::{
    Depend, Distribute, DistributeParallelFor, For, Parallel, ParallelFor, ProcBind, Scan,
    Schedule, Sections, Simd, Single, TargetData, TargetLoop, TargetParallel, TargetRegion,
    TargetTeams, Task, Taskgroup, Taskloop, Taskwait, Teams, Transfer,
};
pub use program::construct::{
    Barrier, Exchange, LoopNest, LoopRange, Operator, Prefix, Query, Setting, ThreadPrivate,
};
pub use program::device::{Device, DeviceKind};
pub use program::item::{Allocator, Item};
#[doc(hidden)]
pub use program::lower::{EntryLayout, section_registration_module};
pub use program::lower::{OffloadEntry, registration_module};
pub use program::offload::{Descriptor, KernelArgument, KernelLaunch, Map, Mapper, Place};
pub use program::{
    ArgumentVersion, Assumption, Captured, Offloading, Options, Program, Requirement,
};
#[doc(hidden)]
pub use repair::linked_variables::redirect_linked_variables;
