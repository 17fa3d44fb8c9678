//! Memory allocators. Every memory space is the ordinary heap.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;

use super::block::Block;
use super::fail;
use super::member::Member;

/// `omp_allocator_handle_t`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
#[repr(transparent)]
pub(super) struct Handle(usize);

impl Handle {
    const NULL: Self = Self(0);
    pub(super) const DEFAULT: Self = Self(1);
    /// Those below are predefined.
    const FIRST_MADE: Self = Self(1024);
    pub(super) const NAMES: [(&str, Self); 8] = [
        ("omp_default_mem_alloc", Self::DEFAULT),
        ("omp_large_cap_mem_alloc", Self(2)),
        ("omp_const_mem_alloc", Self(3)),
        ("omp_high_bw_mem_alloc", Self(4)),
        ("omp_low_lat_mem_alloc", Self(5)),
        ("omp_cgroup_mem_alloc", Self(6)),
        ("omp_pteam_mem_alloc", Self(7)),
        ("omp_thread_mem_alloc", Self(8)),
    ];

    pub(super) fn or(self, other: impl FnOnce() -> Self) -> Self {
        if self == Self::NULL { other() } else { self }
    }
}

/// `omp_alloctrait_t`.
#[repr(C)]
pub(super) struct Trait {
    pub(super) key: i32,
    pub(super) value: usize,
}

impl Trait {
    pub(super) const ALIGNMENT: i32 = 2;
    pub(super) const POOL_SIZE: i32 = 4;
    pub(super) const FALLBACK: i32 = 5;
    const FALLBACK_DATA: i32 = 6;

    const DEFAULT: usize = usize::MAX;
    pub(super) const TO_DEFAULT_MEMORY: usize = 11;
    pub(super) const TO_NULL: usize = 12;
    pub(super) const TO_ABORT: usize = 13;
    const TO_ALLOCATOR: usize = 14;
}

enum Fallback {
    Null,
    Abort,
    Allocator(Handle),
}

struct Allocator {
    align: usize,
    /// How many bytes its pool has left.
    room: AtomicUsize,
    fallback: Fallback,
}

static MADE: RwLock<BTreeMap<Handle, Arc<Allocator>>> = RwLock::new(BTreeMap::new());

/// Gives the null handle for traits that make no sense.
pub(super) fn create(traits: &[Trait]) -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(Handle::FIRST_MADE.0);
    let value = |key| {
        let given = traits.iter().rfind(|it| it.key == key).map(|it| it.value);
        given.filter(|&value| value != Trait::DEFAULT)
    };
    let fallback = match (value(Trait::FALLBACK), value(Trait::FALLBACK_DATA)) {
        (None | Some(Trait::TO_DEFAULT_MEMORY), _) => Fallback::Allocator(Handle::DEFAULT),
        (Some(Trait::TO_NULL), _) => Fallback::Null,
        (Some(Trait::TO_ABORT), _) => Fallback::Abort,
        // It must be an older one, so that the chain ends.
        (Some(Trait::TO_ALLOCATOR), Some(other)) if other < NEXT.load(Relaxed) => {
            Fallback::Allocator(Handle(other))
        }
        _ => return Handle::NULL,
    };
    let allocator = Allocator {
        align: value(Trait::ALIGNMENT).unwrap_or(1),
        room: AtomicUsize::new(value(Trait::POOL_SIZE).unwrap_or(usize::MAX)),
        fallback,
    };
    if !allocator.align.is_power_of_two() {
        return Handle::NULL;
    }
    let handle = Handle(NEXT.fetch_add(1, Relaxed));
    MADE.write().insert(handle, Arc::new(allocator));
    handle
}

pub(super) fn destroy(handle: Handle) {
    MADE.write().remove(&handle);
}

/// It lies just before the memory that the program gets.
struct Header {
    size: usize,
    handle: Handle,
    pool: Option<Arc<Allocator>>,
    _block: Block,
}

/// Gives null for no bytes, or if the allocator and its fallbacks have too few.
pub(super) fn allocate(size: usize, align: usize, handle: Handle) -> *mut c_void {
    let handle = handle.or(|| Member::current().icvs().allocator);
    let (mut align, mut next) = (align.max(1), handle);
    while size > 0 && align.is_power_of_two() {
        let made = (next >= Handle::FIRST_MADE).then(|| MADE.read().get(&next).cloned());
        let Some(allocator) = made.flatten() else {
            return place(size, align, handle, None).unwrap_or_default();
        };
        align = align.max(allocator.align);
        let take = |room: usize| room.checked_sub(size);
        if allocator.room.try_update(Relaxed, Relaxed, take).is_ok() {
            if let Some(memory) = place(size, align, handle, Some(allocator.clone())) {
                return memory;
            }
            allocator.room.fetch_add(size, Relaxed);
        }
        match allocator.fallback {
            Fallback::Allocator(other) => next = other,
            Fallback::Null => break,
            Fallback::Abort => {
                fail(format!("an allocator has no room for {size} bytes"));
                break;
            }
        }
    }
    std::ptr::null_mut()
}

fn place(
    size: usize,
    align: usize,
    handle: Handle,
    pool: Option<Arc<Allocator>>,
) -> Option<*mut c_void> {
    let block = Block::try_new(size_of::<Header>(), size, align.max(16))?;
    let start: *mut Header = block.start();
    let header = Header {
        size,
        handle,
        pool,
        _block: block,
    };
    // SAFETY: the block has room for a header there, and is aligned for one.
    unsafe { start.sub(1).write(header) };
    Some(start.cast())
}

/// # Safety
///
/// `memory` must be null, or from this module and not yet freed.
pub(super) unsafe fn free(memory: *mut c_void) {
    if !memory.is_null() {
        // SAFETY: `place` wrote the header. Dropping it frees the block.
        let header = unsafe { memory.cast::<Header>().sub(1).read() };
        if let Some(pool) = &header.pool {
            pool.room.fetch_add(header.size, Relaxed);
        }
    }
}

/// # Safety
///
/// As for [`free`].
pub(super) unsafe fn reallocate(old: *mut c_void, size: usize, handle: Handle) -> *mut c_void {
    if old.is_null() {
        return allocate(size, 1, handle);
    }
    // SAFETY: `place` wrote the header, and both blocks have at least the bytes that are copied.
    unsafe {
        let header = &*old.cast::<Header>().sub(1);
        let new = allocate(size, 1, handle.or(|| header.handle));
        if !new.is_null() {
            new.copy_from_nonoverlapping(old, size.min(header.size));
        }
        if !new.is_null() || size == 0 {
            free(old);
        }
        new
    }
}
