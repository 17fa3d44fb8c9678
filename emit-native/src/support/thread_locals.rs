//! Thread-local variables: one block of them for each module and each thread that asks.
//!
//! The module owns the blocks, so all go when it does. A thread that ends first gives its own back.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use hashbrown::{HashMap, HashSet};
use ompir_ir::{Align, Error, ErrorKind};

pub(crate) struct ThreadLocals {
    /// Unlike an address, this never comes to mean another module.
    id: u64,
    this: Weak<Self>,
    layout: Layout,
    /// What a new block holds besides zeros, by offset.
    template: OnceLock<Vec<(usize, Vec<u8>)>>,
    blocks: Mutex<HashSet<usize>>,
}

/// One thread's blocks, by the `id` of their module.
#[derive(Default)]
struct Borrowed(HashMap<u64, (Weak<ThreadLocals>, usize)>);

thread_local! {
    /// The `id` that the thread last asked about, and the answer.
    static LATEST: Cell<(u64, usize)> = const { Cell::new((0, 0)) };
    static BORROWED: RefCell<Borrowed> = RefCell::default();
}

impl ThreadLocals {
    pub(crate) fn new(size: u64, align: Align) -> Result<Arc<Self>, Error> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let layout = Layout::from_size_align(size.max(1) as usize, align.bytes() as usize)
            .map_err(|_| {
                Error::new(ErrorKind::Limit, "the thread-local variables are too large")
            })?;
        Ok(Arc::new_cyclic(|this| Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            this: this.clone(),
            layout,
            template: OnceLock::new(),
            blocks: Mutex::default(),
        }))
    }

    pub(crate) fn set_template(&self, template: Vec<(usize, Vec<u8>)>) {
        let fits = |(offset, bytes): &(usize, Vec<u8>)| offset + bytes.len() <= self.layout.size();
        assert!(template.iter().all(fits));
        self.template.get_or_init(|| template);
    }

    /// The address of the calling thread's block.
    pub(crate) extern "C" fn block(&self) -> usize {
        match LATEST.get() {
            (id, block) if id == self.id => block,
            _ => self.find_block(),
        }
    }

    #[cold]
    fn find_block(&self) -> usize {
        let find = |borrowed: &RefCell<Borrowed>| {
            let blocks = &mut borrowed.borrow_mut().0;
            if blocks.len() == blocks.capacity() {
                blocks.retain(|_, (module, _)| module.strong_count() > 0);
            }
            blocks
                .entry(self.id)
                .or_insert_with(|| (self.this.clone(), self.new_block()))
                .1
        };
        // Code that runs after the thread's destructors gets a block that only the module frees.
        let block = BORROWED.try_with(find).unwrap_or_else(|_| self.new_block());
        LATEST.set((self.id, block));
        block
    }

    fn new_block(&self) -> usize {
        // SAFETY: the size is not zero.
        let block = unsafe { alloc::alloc_zeroed(self.layout) };
        if block.is_null() {
            alloc::handle_alloc_error(self.layout);
        }
        for (offset, bytes) in self.template.get().into_iter().flatten() {
            // SAFETY: `set_template` has checked that the bytes fit in a block.
            unsafe {
                block
                    .add(*offset)
                    .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
            };
        }
        self.blocks().insert(block.expose_provenance());
        block.addr()
    }

    fn blocks(&self) -> MutexGuard<'_, HashSet<usize>> {
        self.blocks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn free(&self, block: usize) {
        if self.blocks().remove(&block) {
            // SAFETY: the set held it, so `new_block` made it with this layout and nobody has freed it.
            unsafe { alloc::dealloc(std::ptr::with_exposed_provenance_mut(block), self.layout) };
        }
    }
}

impl Drop for ThreadLocals {
    fn drop(&mut self) {
        let blocks = self.blocks().clone();
        blocks.into_iter().for_each(|block| self.free(block));
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        LATEST.set((0, 0));
        for (module, block) in self.0.values() {
            if let Some(module) = module.upgrade() {
                module.free(*block);
            }
        }
    }
}
