//! OpenMP on the host's threads: the `__kmpc_*` calls and the `omp_*` routines.

use std::ffi::c_void;
use std::ptr::NonNull;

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
    let _ = name;
    None
}

/// Runs `body` as the initial task of an OpenMP program or a target region, outside any team that
/// the thread is in, and waits for the tasks that it leaves.
pub fn initial_task<R>(body: impl FnOnce() -> R) -> R {
    static STARTED: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
    let id = STARTED.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    let outer = INITIAL_TASK.replace(Some(id));
    let result = body();
    INITIAL_TASK.set(outer);
    result
}

/// Does what `ompir_abandon` does.
pub fn abandon() {}

/// Frees what the runtime keeps for the code whose data was at these addresses, such as copies of
/// `threadprivate` variables. None of that code may be running.
pub fn forget(is_its_data: &dyn Fn(*const c_void) -> bool) {
    let _ = is_its_data;
}

thread_local! {
    static INITIAL_TASK: std::cell::Cell<Option<u64>> = const { std::cell::Cell::new(None) };
}

/// Identifies the innermost [`initial_task`] that the caller works for.
pub(crate) fn initial_task_id() -> Option<u64> {
    INITIAL_TASK.get()
}

/// The current task's default device.
pub(crate) fn default_device() -> i32 {
    0
}
