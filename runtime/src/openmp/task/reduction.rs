//! Task reductions. Each thread that runs a task of the group makes its own copy, on first use.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use super::Task;
use crate::openmp::block::Block;
use crate::openmp::fail;
use crate::openmp::initial::Run;
use crate::openmp::member::Member;

/// libomp's `kmp_taskred_input_t`. Only generated code makes one.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct ReductionInput {
    /// What the tasks name, and what the result goes to.
    shared: *mut c_void,
    /// What `init` is given, unless it is null.
    model: *mut c_void,
    size: usize,
    init: Option<unsafe extern "C" fn(*mut c_void, *mut c_void)>,
    destroy: Option<unsafe extern "C" fn(*mut c_void)>,
    combine: unsafe extern "C" fn(*mut c_void, *mut c_void),
    flags: u32,
}

impl ReductionInput {
    /// Clang asks for that where the size is known only at run time.
    fn is_lazy(&self) -> bool {
        self.flags & 1 != 0
    }
}

// SAFETY: its addresses and functions are for all threads of the team.
unsafe impl Send for ReductionInput {}
// SAFETY: as above.
unsafe impl Sync for ReductionInput {}

pub(super) struct Reduction {
    input: ReductionInput,
    /// By the number of the thread.
    copies: Box<[OnceLock<Block>]>,
}

impl Reduction {
    fn copies(&self) -> impl Iterator<Item = *mut c_void> {
        self.copies
            .iter()
            .filter_map(OnceLock::get)
            .map(Block::start)
    }

    /// A task that is made by another knows the item only by an address in that one's copy.
    fn is_known_as(&self, address: *mut c_void) -> bool {
        let holds = |copy: *mut c_void| address.addr().wrapping_sub(copy.addr()) < self.input.size;
        address == self.input.shared || self.copies().any(holds)
    }

    fn copy_for(&self, thread: u32) -> *mut c_void {
        let ReductionInput { shared, model, .. } = self.input;
        let make = || {
            let copy = Block::zeroed(self.input.size);
            if let Some(init) = self.input.init {
                // SAFETY: the copy has the size that came with the function.
                unsafe { init(copy.start(), if model.is_null() { shared } else { model }) };
            }
            copy
        };
        self.copies[thread as usize].get_or_init(make).start()
    }

    /// All tasks of the group must be complete.
    pub(super) fn finish(&self, run: &Run) {
        for copy in self.copies().take_while(|_| !run.is_abandoned()) {
            // SAFETY: the copy is initialised, and no task uses it or the original any more.
            unsafe {
                (self.input.combine)(self.input.shared, copy);
                self.input.destroy.inspect(|destroy| destroy(copy));
            }
        }
    }
}

impl Task {
    /// Whether it must run at once, for the sake of a reduction that it may be the first to use.
    ///
    /// Clang's `combine` reads a lazy item's size from a thread-local variable, which only a task
    /// that uses the item sets. So the thread that ends the group must have run such a task.
    pub(super) fn may_start_lazy_reduction(&self) -> bool {
        let groups = self.group.iter().flat_map(|group| group.and_outer());
        let groups = groups.take_while(|group| group.is_in_lazy_reduction.load(Relaxed));
        let mut reductions = groups.filter_map(|group| group.reductions.get()).flatten();
        reductions.any(|it| it.input.is_lazy() && it.copies().next().is_none())
    }
}

impl Member {
    /// Gives the taskgroup that was just opened its reductions.
    pub(crate) fn add_task_reductions(&self, inputs: &[ReductionInput]) {
        let reduction = |&input| Reduction {
            input,
            copies: (0..self.team.size).map(|_| OnceLock::new()).collect(),
        };
        let group = self.task().innermost_group().expect("no taskgroup is open");
        if self.team.size > 1 && inputs.iter().any(ReductionInput::is_lazy) {
            group.is_in_lazy_reduction.store(true, Relaxed);
        }
        (group.reductions).get_or_init(|| inputs.iter().map(reduction).collect());
    }

    /// Where the current task contributes to the reduction of `item`.
    pub(crate) fn task_reduction_copy(&self, item: *mut c_void) -> *mut c_void {
        if self.team.size == 1 {
            return item;
        }
        let innermost = self.task().innermost_group();
        let groups = innermost.iter().flat_map(|group| group.and_outer());
        let mut reductions = groups.filter_map(|group| group.reductions.get()).flatten();
        let Some(reduction) = reductions.find(|reduction| reduction.is_known_as(item)) else {
            fail("no enclosing taskgroup reduces an item of `in_reduction`");
            return item;
        };
        reduction.copy_for(self.number)
    }
}
