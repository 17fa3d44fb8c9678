//! Entry points for allocators and `threadprivate`.

use std::ffi::c_void;

use super::{Site, slice};
use crate::openmp::allocator::{self, Handle, Trait};
use crate::openmp::member::Member;
use crate::openmp::threadprivate::{self, Constructor, Destructor};
use crate::openmp::{block, fail};

pub(super) unsafe extern "C" fn threadprivate(
    _: Site,
    _: i32,
    original: *mut c_void,
    size: usize,
    _cache: *mut c_void,
) -> *mut c_void {
    // SAFETY: it is the variable's size.
    unsafe { threadprivate::copy_of(original, size) }
}

pub(super) unsafe extern "C" fn threadprivate_register(
    _: Site,
    original: *mut c_void,
    constructor: Option<Constructor>,
    _copy_constructor: *const c_void,
    destructor: Option<Destructor>,
) {
    // SAFETY: they are the variable's functions, and the loader forgets it before it frees them.
    unsafe { threadprivate::register(original, constructor, destructor) };
}

pub(super) unsafe extern "C" fn init_allocator(
    _: usize,
    count: i32,
    traits: *const Trait,
) -> Handle {
    // SAFETY: the list has this length.
    allocator::create(unsafe { slice(traits, count) })
}

pub(super) unsafe extern "C" fn init_allocator_in_fortran(
    &space: &usize,
    &count: &i32,
    traits: *const Trait,
) -> Handle {
    // SAFETY: the two take the same list.
    unsafe { init_allocator(space, count, traits) }
}

pub(super) unsafe extern "C" fn init_allocator_for_clause(
    _: i32,
    space: usize,
    count: i32,
    traits: *const Trait,
) -> Handle {
    // SAFETY: the two take the same list.
    unsafe { init_allocator(space, count, traits) }
}

pub(super) extern "C" fn destroy_allocator(handle: Handle) {
    allocator::destroy(handle);
}

pub(super) extern "C" fn destroy_allocator_for_clause(_: i32, handle: Handle) {
    allocator::destroy(handle);
}

pub(super) extern "C" fn set_default_allocator(handle: Handle) {
    Member::current().change_icvs(|icvs| icvs.allocator = handle.or(|| Handle::DEFAULT));
}

pub(super) extern "C" fn get_default_allocator() -> Handle {
    Member::current().icvs().allocator
}

pub(super) extern "C" fn alloc(size: usize, handle: Handle) -> *mut c_void {
    allocator::allocate(size, 1, handle)
}

pub(super) extern "C" fn aligned_alloc(align: usize, size: usize, handle: Handle) -> *mut c_void {
    allocator::allocate(size, align, handle)
}

pub(super) extern "C" fn calloc(count: usize, size: usize, handle: Handle) -> *mut c_void {
    aligned_calloc(1, count, size, handle)
}

pub(super) extern "C" fn aligned_calloc(
    align: usize,
    count: usize,
    size: usize,
    handle: Handle,
) -> *mut c_void {
    let size = count.saturating_mul(size);
    let memory = allocator::allocate(size, align, handle);
    if !memory.is_null() {
        // SAFETY: it has this many bytes.
        unsafe { memory.write_bytes(0, size) };
    }
    memory
}

pub(super) unsafe extern "C" fn realloc(
    old: *mut c_void,
    size: usize,
    handle: Handle,
    _old_handle: Handle,
) -> *mut c_void {
    // SAFETY: OpenMP asks the same of the program.
    unsafe { allocator::reallocate(old, size, handle) }
}

pub(super) unsafe extern "C" fn free(memory: *mut c_void, _: Handle) {
    // SAFETY: OpenMP asks the same of the program.
    unsafe { allocator::free(memory) };
}

/// The call does not say how the variable is aligned.
pub(super) extern "C" fn alloc_variable(_: i32, size: usize, handle: Handle) -> *mut c_void {
    aligned_alloc_variable(0, block::CACHE_LINE, size, handle)
}

pub(super) extern "C" fn aligned_alloc_variable(
    _: i32,
    align: usize,
    size: usize,
    handle: Handle,
) -> *mut c_void {
    let memory = allocator::allocate(size, align, handle);
    if memory.is_null() && size > 0 {
        fail(format!(
            "an allocator has no room for a variable of {size} bytes"
        ));
    }
    memory
}

pub(super) unsafe extern "C" fn free_variable(_: i32, memory: *mut c_void, _: Handle) {
    // SAFETY: generated code frees each variable once.
    unsafe { allocator::free(memory) };
}
