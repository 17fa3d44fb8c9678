//! Entry points for barriers, mutual exclusion, reductions and cancellation.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::atomic::{Ordering, fence};

use super::Site;
use crate::openmp::cancellation::Construct;
use crate::openmp::lock::{Lock, NestLock};
use crate::openmp::member::Member;
use crate::openmp::reduction::Delivery;
use crate::openmp::scheduler::Effort;

/// Applies an operation to the items of two threads' lists, and leaves the results in the first.
type Pairwise = unsafe extern "C" fn(*mut c_void, *mut c_void);

/// libomp's `kmp_critical_name`: eight words, at first zero.
#[repr(transparent)]
pub(super) struct Name(*mut [u32; 8]);

impl Name {
    fn lock(&self) -> &Lock {
        let aligned = self
            .0
            .map_addr(|it| it.next_multiple_of(align_of::<Lock>()));
        // SAFETY: only generated code makes a name, and uses its words for nothing else.
        unsafe { &*aligned.cast() }
    }
}

pub(super) extern "C" fn barrier(_: Site, _: i32) {
    Member::current().barrier();
}

pub(super) extern "C" fn cancel_barrier(_: Site, _: i32) -> i32 {
    Member::current().barrier().into()
}

fn construct(kind: i32) -> Option<Construct> {
    match kind {
        1 => Some(Construct::Parallel),
        2 | 3 => Some(Construct::Workshare),
        4 => Some(Construct::Taskgroup),
        _ => None,
    }
}

pub(super) extern "C" fn cancel(_: Site, _: i32, kind: i32) -> i32 {
    (construct(kind).is_some_and(|it| Member::current().cancel(it))).into()
}

pub(super) extern "C" fn cancellation_point(_: Site, _: i32, kind: i32) -> i32 {
    (construct(kind).is_some_and(|it| Member::current().is_cancelled(it))).into()
}

pub(super) extern "C" fn flush(_: Site) {
    fence(Ordering::SeqCst);
}

pub(super) extern "C" fn single(_: Site, _: i32) -> i32 {
    Member::current().claim_single().into()
}

pub(super) extern "C" fn master(site: Site, _: i32) -> i32 {
    masked(site, 0, 0)
}

pub(super) extern "C" fn masked(_: Site, _: i32, filter: i32) -> i32 {
    (Member::current().number as i32 == filter).into()
}

pub(super) unsafe extern "C" fn copyprivate(
    _: Site,
    _: i32,
    _size: usize,
    list: *mut c_void,
    copy: Pairwise,
    is_source: i32,
) {
    // SAFETY: the source is such a list too, and its thread waits.
    let copy = |source| unsafe { copy(list, source) };
    Member::current().broadcast((is_source != 0).then_some(list), copy);
}

pub(super) extern "C" fn critical(_: Site, _: i32, name: Name) {
    set_lock(name.lock());
}

pub(super) extern "C" fn critical_with_hint(_: Site, _: i32, name: Name, _hint: u32) {
    set_lock(name.lock());
}

pub(super) extern "C" fn end_critical(_: Site, _: i32, name: Name) {
    name.lock().release();
}

pub(super) unsafe extern "C" fn reduce_nowait(
    site: Site,
    _: i32,
    _items: i32,
    _size: usize,
    list: *mut c_void,
    combine: Pairwise,
    name: Name,
) -> Delivery {
    // SAFETY: the other is such a list too, and its thread waits.
    let combine = |other| unsafe { combine(list, other) };
    Member::current().begin_reduction(list, combine, site.has_atomic_reduction(), name.lock())
}

pub(super) extern "C" fn end_reduce_nowait(_: Site, _: i32, name: Name) {
    Member::current().end_reduction(name.lock());
}

pub(super) unsafe extern "C" fn reduce(
    site: Site,
    _: i32,
    items: i32,
    size: usize,
    list: *mut c_void,
    combine: Pairwise,
    name: Name,
) -> Delivery {
    // SAFETY: the two take the same arguments.
    let delivery = unsafe { reduce_nowait(site, 0, items, size, list, combine, name) };
    // The other threads meet this barrier in `end_reduce`.
    if delivery == Delivery::Nothing {
        Member::current().barrier();
    }
    delivery
}

pub(super) extern "C" fn end_reduce(site: Site, _: i32, name: Name) {
    end_reduce_nowait(site, 0, name);
    Member::current().barrier();
}

pub(super) extern "C" fn init_lock(lock: &mut MaybeUninit<Lock>) {
    lock.write(Lock::default());
}

pub(super) extern "C" fn init_lock_with_hint(lock: &mut MaybeUninit<Lock>, _hint: u32) {
    init_lock(lock);
}

pub(super) extern "C" fn destroy_lock(_: &Lock) {}

pub(super) extern "C" fn set_lock(lock: &Lock) {
    lock.acquire(&Member::current().region.run);
}

pub(super) extern "C" fn test_lock(lock: &Lock) -> i32 {
    (lock.try_acquire(&Member::current().region.run, Effort::Search)).into()
}

pub(super) extern "C" fn unset_lock(lock: &Lock) {
    lock.release();
}

pub(super) extern "C" fn init_nest_lock(lock: &mut MaybeUninit<Box<NestLock>>) {
    lock.write(Box::default());
}

pub(super) extern "C" fn init_nest_lock_with_hint(lock: &mut MaybeUninit<Box<NestLock>>, _: u32) {
    init_nest_lock(lock);
}

pub(super) extern "C" fn destroy_nest_lock(lock: &mut Option<Box<NestLock>>) {
    *lock = None;
}

pub(super) extern "C" fn set_nest_lock(lock: &&NestLock) {
    lock.set(&Member::current(), Lock::acquire);
}

pub(super) extern "C" fn test_nest_lock(lock: &&NestLock) -> u32 {
    lock.set(&Member::current(), |it, run| {
        it.try_acquire(run, Effort::Search)
    })
}

pub(super) extern "C" fn unset_nest_lock(lock: &&NestLock) {
    lock.unset();
}
