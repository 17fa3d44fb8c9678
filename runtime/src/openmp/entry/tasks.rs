//! Entry points for tasks. Generated code owns a record from its allocation until it submits it.

use std::ffi::c_void;

use super::{Site, slice};
use crate::openmp::iterations::Iterations;
use crate::openmp::member::Member;
use crate::openmp::task::{
    self, Dependence, Explicit, Flags, Grain, Record, ReductionInput, Routine, Taskloop,
};

/// Makes the private copies of a taskloop's task from the pattern's, and notes if it is the last.
type Duplicate = unsafe extern "C" fn(*mut Record, *mut Record, i32);

pub(super) extern "C" fn alloc(
    _: Site,
    _: i32,
    flags: Flags,
    record_size: usize,
    shared_size: usize,
    routine: Routine,
) -> *mut Record {
    (Member::current().new_task(flags, record_size, shared_size, routine)).into_record()
}

pub(super) extern "C" fn target_alloc(
    site: Site,
    _: i32,
    flags: Flags,
    record_size: usize,
    shared_size: usize,
    routine: Routine,
    _device: i64,
) -> *mut Record {
    alloc(site, 0, flags, record_size, shared_size, routine)
}

pub(super) unsafe extern "C" fn submit(_: Site, _: i32, record: *mut Record) -> i32 {
    // SAFETY: the code hands over its record.
    Member::current().submit(unsafe { Explicit::from_record(record) });
    0
}

pub(super) unsafe extern "C" fn submit_after(
    _: Site,
    _: i32,
    record: *mut Record,
    count: i32,
    list: *const Dependence,
    more_count: i32,
    more: *const Dependence,
) -> i32 {
    // SAFETY: the code hands over its record, and the lists have these lengths.
    unsafe {
        let dependences = slice(list, count).iter().chain(slice(more, more_count));
        Member::current().submit_after(Explicit::from_record(record), dependences);
    }
    0
}

pub(super) unsafe extern "C" fn wait_for(
    _: Site,
    _: i32,
    count: i32,
    list: *const Dependence,
    more_count: i32,
    more: *const Dependence,
) {
    // SAFETY: the lists have these lengths.
    let dependences = unsafe { slice(list, count).iter().chain(slice(more, more_count)) };
    Member::current().wait_for(dependences);
}

/// With `nowait` this stands for an empty task, which may as well be undeferred.
pub(super) unsafe extern "C" fn taskwait_for(
    site: Site,
    _: i32,
    count: i32,
    list: *const Dependence,
    more_count: i32,
    more: *const Dependence,
    _is_nowait: i32,
) {
    // SAFETY: the two take the same lists.
    unsafe { wait_for(site, 0, count, list, more_count, more) };
}

pub(super) unsafe extern "C" fn begin_undeferred(_: Site, _: i32, record: *mut Record) {
    // SAFETY: the code hands over its record.
    Member::current().begin_undeferred(unsafe { Explicit::from_record(record) });
}

pub(super) extern "C" fn end_undeferred(_: Site, _: i32, _: *mut Record) {
    Member::current().end_undeferred();
}

pub(super) extern "C" fn taskwait(_: Site, _: i32) -> i32 {
    Member::current().taskwait();
    0
}

pub(super) extern "C" fn taskyield(_: Site, _: i32, _: i32) -> i32 {
    Member::current().taskyield();
    0
}

pub(super) extern "C" fn taskgroup(_: Site, _: i32) {
    Member::current().begin_taskgroup();
}

pub(super) extern "C" fn end_taskgroup(_: Site, _: i32) {
    Member::current().end_taskgroup();
}

/// The `affinity` clause is only a hint.
pub(super) extern "C" fn affinity(_: Site, _: i32, _: *mut Record, _: i32, _: *mut c_void) -> i32 {
    0
}

pub(super) unsafe extern "C" fn detach(_: Site, _: i32, record: *mut Record) -> usize {
    // SAFETY: the code owns the record, and gets it back.
    let task = unsafe { Explicit::from_record(record) };
    let handle = Member::current().detach(&task);
    task.into_record();
    handle
}

pub(super) extern "C" fn fulfill_event(handle: usize) {
    task::fulfil(handle);
}

pub(super) unsafe extern "C" fn taskloop(
    site: Site,
    _: i32,
    pattern: *mut Record,
    may_defer: i32,
    lower: *mut i64,
    upper: *mut i64,
    step: i64,
    is_nogroup: i32,
    clause: i32,
    amount: u64,
    duplicate: Option<Duplicate>,
) {
    // SAFETY: the two take the same arguments, but for `strict`.
    unsafe {
        taskloop_with_modifier(
            site, 0, pattern, may_defer, lower, upper, step, is_nogroup, clause, amount, 0,
            duplicate,
        );
    }
}

pub(super) unsafe extern "C" fn taskloop_with_modifier(
    _: Site,
    _: i32,
    pattern: *mut Record,
    may_defer: i32,
    lower: *mut i64,
    upper: *mut i64,
    step: i64,
    is_nogroup: i32,
    clause: i32,
    amount: u64,
    is_strict: i32,
    duplicate: Option<Duplicate>,
) {
    let taskloop = Taskloop {
        // SAFETY: the bounds are fields of the pattern.
        iterations: unsafe { Iterations::new(*lower, *upper, step) },
        grain: match (clause, amount) {
            (1, 1..) if is_strict != 0 => Grain::Exactly(amount),
            (1, 1..) => Grain::AtLeast(amount),
            (2, 1..) => Grain::Tasks(amount),
            _ => Grain::Any,
        },
        may_defer: may_defer != 0,
    };
    // SAFETY: a copy has the pattern's layout, which `duplicate` was made for.
    let adapt = |copy: *mut Record, part: Iterations, is_last: bool| unsafe {
        let field = |at: *mut i64| copy.byte_offset(at.byte_offset_from(pattern)).cast::<i64>();
        (*field(lower), *field(upper)) = part.bounds();
        duplicate.inspect(|duplicate| duplicate(copy, pattern, is_last.into()));
    };
    let member = Member::current();
    if is_nogroup == 0 {
        member.begin_taskgroup();
    }
    // SAFETY: the code hands over its record.
    member.taskloop(unsafe { Explicit::from_record(pattern) }, &taskloop, adapt);
    if is_nogroup == 0 {
        member.end_taskgroup();
    }
}

/// The result is only ever passed to [`reduction_copy`], which finds the group by itself.
pub(super) unsafe extern "C" fn reduction_init(
    _: i32,
    count: i32,
    inputs: *const ReductionInput,
) -> *mut c_void {
    // SAFETY: the list has this length.
    Member::current().add_task_reductions(unsafe { slice(inputs, count) });
    std::ptr::null_mut()
}

/// For `reduction(task, ...)`. Each thread reduces its own tasks into its own private copy.
pub(super) unsafe extern "C" fn reduction_modifier_init(
    _: Site,
    _: i32,
    _is_workshare: i32,
    count: i32,
    inputs: *const ReductionInput,
) -> *mut c_void {
    Member::current().begin_taskgroup();
    // SAFETY: the two take the same list.
    unsafe { reduction_init(0, count, inputs) }
}

pub(super) extern "C" fn reduction_modifier_fini(_: Site, _: i32, _is_workshare: i32) {
    Member::current().end_taskgroup();
}

pub(super) extern "C" fn reduction_copy(_: i32, _: *mut c_void, item: *mut c_void) -> *mut c_void {
    Member::current().task_reduction_copy(item)
}
