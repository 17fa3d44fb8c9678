//! `threadprivate` variables that the runtime copies.
//!
//! The original belongs to the first of the user's threads that asks for it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use hashbrown::HashMap;
use parking_lot::{Mutex, ReentrantMutex};

use super::block::Block;
use super::member::thread_id;
use super::pool;

pub(super) type Constructor = unsafe extern "C" fn(*mut c_void) -> *mut c_void;
pub(super) type Destructor = unsafe extern "C" fn(*mut c_void);

#[derive(Default)]
struct Variable {
    constructor: Option<Constructor>,
    destructor: Option<Destructor>,
    /// The bytes of the original, before any thread had used it.
    image: Option<Block>,
    owner: Option<u64>,
    /// By thread.
    copies: BTreeMap<u64, Block>,
}

/// By the address of the original.
static VARIABLES: Mutex<BTreeMap<usize, Variable>> = Mutex::new(BTreeMap::new());
/// Held while destructors run, so that their code is not freed under a thread that is ending.
static DESTROYING: ReentrantMutex<()> = ReentrantMutex::new(());
/// Changes when variables are forgotten, after which their addresses may stand for others.
static EPOCH: AtomicU64 = AtomicU64::new(0);

/// The copies that one thread has looked up.
#[derive(Default)]
struct Known {
    epoch: u64,
    copies: HashMap<usize, *mut c_void>,
}

impl Drop for Known {
    fn drop(&mut self) {
        let (_destroying, thread) = (DESTROYING.lock(), thread_id());
        let take = |it: &mut Variable| Some((it.destructor, it.copies.remove(&thread)?));
        let copies: Vec<_> = VARIABLES.lock().values_mut().filter_map(take).collect();
        copies.into_iter().for_each(destroy);
    }
}

thread_local!(static KNOWN: RefCell<Known> = RefCell::default());

fn destroy((destructor, copy): (Option<Destructor>, Block)) {
    if let Some(destructor) = destructor {
        // SAFETY: it was registered for this variable, whose code has not been forgotten.
        unsafe { destructor(copy.start()) };
    }
}

/// # Safety
///
/// The functions must suit the variable, and stay loaded until it is forgotten.
pub(super) unsafe fn register(
    original: *mut c_void,
    constructor: Option<Constructor>,
    destructor: Option<Destructor>,
) {
    let mut variables = VARIABLES.lock();
    let variable = variables.entry(original.addr()).or_default();
    (variable.constructor, variable.destructor) = (constructor, destructor);
}

/// The calling thread's copy.
///
/// # Safety
///
/// `original` must have `size` bytes, the same in each call.
pub(super) unsafe fn copy_of(original: *mut c_void, size: usize) -> *mut c_void {
    let look_up = |known: &RefCell<Known>| {
        let (mut known, epoch) = (known.borrow_mut(), EPOCH.load(Acquire));
        if std::mem::replace(&mut known.epoch, epoch) != epoch {
            known.copies.clear();
        }
        known.copies.get(&original.addr()).copied()
    };
    KNOWN.try_with(look_up).ok().flatten().unwrap_or_else(|| {
        // SAFETY: the caller's promise.
        let copy = unsafe { find_or_make(original, size) };
        let _ = KNOWN.try_with(|known| known.borrow_mut().copies.insert(original.addr(), copy));
        copy
    })
}

/// # Safety
///
/// As for [`copy_of`].
#[cold]
unsafe fn find_or_make(original: *mut c_void, size: usize) -> *mut c_void {
    let duplicate = |source: *const u8| {
        let block = Block::new(0, size);
        // SAFETY: the source is the original or its image.
        unsafe { source.copy_to_nonoverlapping(block.start(), size) };
        block
    };
    let (mut variables, thread) = (VARIABLES.lock(), thread_id());
    let variable = variables.entry(original.addr()).or_default();
    let image = (variable.image).get_or_insert_with(|| duplicate(original.cast()));
    if !pool::is_worker() && *variable.owner.get_or_insert(thread) == thread {
        return original;
    }
    if let Some(copy) = variable.copies.get(&thread) {
        return copy.start();
    }
    let block = duplicate(image.start());
    let (copy, constructor) = (block.start(), variable.constructor);
    variable.copies.insert(thread, block);
    drop(variables);
    if let Some(constructor) = constructor {
        // SAFETY: it was registered for this variable.
        unsafe { constructor(copy) };
    }
    copy
}

pub(super) fn forget(is_its_data: &dyn Fn(*const c_void) -> bool) {
    let _destroying = DESTROYING.lock();
    let is_its = |&address: &usize, _: &mut _| is_its_data(std::ptr::without_provenance(address));
    // A destructor may use another of the variables, which is then entered again.
    loop {
        let variables: Vec<_> = VARIABLES.lock().extract_if(.., is_its).collect();
        if variables.is_empty() {
            return;
        }
        EPOCH.fetch_add(1, Release);
        for (_, variable) in variables {
            let copies = variable.copies.into_values();
            copies.for_each(|copy| destroy((variable.destructor, copy)));
        }
    }
}
