//! OpenMP on the host's threads: the `__kmpc_*` calls and the `omp_*` routines.
//!
//! An entry point (`entry`) finds the calling thread's `Member`: its part in the innermost region.
//! From there it reaches the current `Task`, the `Team`, and the `Run` that all belong to. Each
//! construct is a few methods of `Member`, in a file of its own.

mod affinity_format;
mod allocator;
mod block;
mod cancellation;
mod dispatch;
mod doacross;
mod entry;
mod icvs;
mod initial;
mod iterations;
mod league;
mod lent;
mod lock;
mod member;
mod places;
mod pool;
mod primitives;
mod reduction;
mod region;
mod scheduler;
mod settings;
mod system;
mod task;
mod team;
#[cfg(test)]
mod tests;
mod threadprivate;
mod workshare;

use std::ffi::c_void;
use std::fmt;
use std::io::Write;
use std::ptr::NonNull;

use self::entry::Failure;
use self::member::Member;

/// The entry point of this name.
///
/// Rust cannot define a variadic function, so the two that start regions are replaced by
/// `ompir_fork(ident, region, shared)` and `ompir_fork_teams(ident, region, shared)`. Each thread
/// calls `region(&global_number, &number_in_team, shared)`.
///
/// After `ompir_abandon()`, the work of the caller's [`initial_task`] winds down: waits for other
/// threads give up, and tasks that have not started never do. `ompir_is_abandoned()` then gives a
/// 32-bit 1, once no task is running that could use the caller's stack.
pub fn symbol(name: &str) -> Option<NonNull<c_void>> {
    NonNull::new(entry::find(name)?.address)
}

/// Whether code must call `ompir_is_abandoned` after the entry point of this name.
pub fn may_fail(name: &str) -> bool {
    entry::find(name).is_some_and(|entry| entry.failure != Failure::Ignores)
}

/// Whether the entry point of this name can abandon a run in which nothing else fails.
pub fn can_abandon(name: &str) -> bool {
    entry::find(name).is_some_and(|entry| entry.failure == Failure::Causes)
}

/// Runs `body` as the initial task of an OpenMP program or a target region, outside any team that
/// the thread is in, and waits for the tasks that it leaves.
pub fn initial_task<R>(body: impl FnOnce() -> R) -> R {
    initial::run(body).0
}

/// Like [`initial_task`], but tells of abandonment.
pub fn try_initial_task<R>(body: impl FnOnce() -> R) -> Result<R, Abandoned> {
    let (result, abandoned) = initial::run(body);
    abandoned.map_or(Ok(result), Err)
}

/// The work of an initial task was not done to its end.
#[derive(Clone, Debug)]
pub struct Abandoned {
    reason: Option<String>,
}

impl Abandoned {
    /// The first that was given to [`fail`].
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }
}

impl fmt::Display for Abandoned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.reason().unwrap_or("the program gave up"))
    }
}

impl std::error::Error for Abandoned {}

/// Does what `ompir_abandon` does.
pub fn abandon() {
    Member::current().region.run.abandon(None);
}

/// Like [`abandon`], with a reason for [`try_initial_task`] to give.
pub fn fail(reason: impl Into<String>) {
    Member::current().region.run.abandon(Some(reason.into()));
}

/// Frees what the runtime keeps for the code whose data was at these addresses, such as copies of
/// `threadprivate` variables. None of that code may be running, but it must still be loaded, since
/// the copies' destructors are called.
pub fn forget(is_its_data: &dyn Fn(*const c_void) -> bool) {
    threadprivate::forget(is_its_data);
}

/// Identifies the innermost [`initial_task`] that the caller works for, on whichever thread.
pub(crate) fn initial_task_id() -> Option<u64> {
    Member::try_current().map(|member| member.region.run.id)
}

/// The current task's, as `omp_get_default_device` gives it.
pub(crate) fn default_device() -> i32 {
    Member::current().icvs().default_device
}

fn warn(message: fmt::Arguments<'_>) {
    let _ = writeln!(std::io::stderr(), "ompir: warning: {message}");
}
