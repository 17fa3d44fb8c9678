//! The memory of an explicit task: our header, then the record that generated code fills, then the
//! addresses of what it shares.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;

use super::{Task, spare};
use crate::openmp::block::Block;
use crate::openmp::lent::Lent;
use crate::openmp::member::global_number;
use crate::openmp::settings::settings;

pub(crate) type Routine = unsafe extern "C" fn(i32, *mut Record) -> i32;

bitflags::bitflags! {
    /// Those of libomp's `kmp_tasking_flags_t` that matter here.
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    pub(crate) struct Flags: u32 {
        const FINAL = 0x2;
        const HAS_DESTRUCTOR = 0x8;
        const HAS_PRIORITY = 0x20;
    }
}

/// libomp's `kmp_task_t`. The task's private copies follow it.
#[repr(C)]
pub(crate) struct Record {
    shared: *mut c_void,
    routine: Routine,
    part: i32,
    destructor: Option<Routine>,
    priority: i32,
}

#[repr(C)]
struct Header {
    task: Task,
    flags: Flags,
    record_size: usize,
    shared_size: usize,
    /// The memory that this header is in.
    block: Block,
}

/// Owns an explicit task.
pub(crate) struct Explicit(NonNull<Header>);

// SAFETY: a task's cells are touched only by its owner, and hold nothing that is tied to a thread
// while it is not running. Those who share an `Explicit` only ever unwrap it.
unsafe impl Send for Explicit {}
// SAFETY: as above.
unsafe impl Sync for Explicit {}

impl Explicit {
    pub(super) fn new(
        task: Task,
        flags: Flags,
        record_size: usize,
        shared_size: usize,
        routine: Routine,
    ) -> Self {
        let record_size = record_size.max(size_of::<Record>()).next_multiple_of(16);
        let block = spare::take(size_of::<Header>(), record_size.saturating_add(shared_size));
        let record: *mut Record = block.start();
        // SAFETY: the block has room for the header before its start, and for the rest after it.
        unsafe {
            record.write(Record {
                shared: record.byte_add(record_size).cast(),
                routine,
                part: 0,
                destructor: None,
                priority: 0,
            });
            let this = Self::from_record(record);
            this.0.write(Header {
                task,
                flags,
                record_size,
                shared_size,
                block,
            });
            this
        }
    }

    /// A new `task` with the same bytes in its record.
    pub(super) fn duplicate(&self, task: Task) -> Self {
        let (header, routine) = (self.header(), self.routine());
        let sizes = (header.record_size, header.shared_size);
        let copy = Self::new(task, header.flags, sizes.0, sizes.1, routine);
        let (from, to) = (self.record(), copy.record());
        // SAFETY: both have a record and shared addresses of these sizes.
        unsafe {
            let shared = (*to).shared;
            (to.cast::<u8>()).copy_from_nonoverlapping(from.cast(), sizes.0 + sizes.1);
            (*to).shared = shared;
        }
        copy
    }

    /// Gives up ownership.
    pub(crate) fn into_record(self) -> *mut Record {
        ManuallyDrop::new(self).record()
    }

    /// # Safety
    ///
    /// `record` must come from [`Self::into_record`], and only one owner may drop it.
    pub(crate) unsafe fn from_record(record: *mut Record) -> Self {
        // SAFETY: the header lies just before the record.
        Self(unsafe { NonNull::new_unchecked(record.cast::<Header>().sub(1)) })
    }

    /// # Safety
    ///
    /// `task` must be an explicit one that has no owner.
    pub(super) unsafe fn from_task(task: Lent<Task>) -> Self {
        Self(task.address().cast())
    }

    pub(super) fn lend(&self) -> Lent<Task> {
        // SAFETY: a task is lent only to the thread that runs it, and lives until it is complete.
        unsafe { Lent::at(self.0.cast()) }
    }

    fn header(&self) -> &Header {
        // SAFETY: `new` wrote it.
        unsafe { self.0.as_ref() }
    }

    pub(super) fn record(&self) -> *mut Record {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    fn read<R>(&self, field: impl FnOnce(&Record) -> R) -> R {
        // SAFETY: `new` wrote the record, and no code of the task is running elsewhere.
        field(unsafe { &*self.record() })
    }

    pub(super) fn routine(&self) -> Routine {
        self.read(|record| record.routine)
    }

    pub(super) fn destructor(&self) -> Option<Routine> {
        let has_one = self.header().flags.contains(Flags::HAS_DESTRUCTOR);
        has_one.then(|| self.read(|record| record.destructor))?
    }

    pub(super) fn priority(&self) -> u32 {
        if !self.header().flags.contains(Flags::HAS_PRIORITY) {
            return 0;
        }
        let asked = self.read(|record| record.priority).max(0) as u32;
        asked.min(settings().max_task_priority)
    }

    /// Calls this task's routine or destructor.
    pub(super) fn call(&self, routine: Routine) {
        // SAFETY: generated code gave the function for this record, and has filled that.
        unsafe { routine(global_number(), self.record()) };
    }
}

impl Deref for Explicit {
    type Target = Task;

    fn deref(&self) -> &Task {
        &self.header().task
    }
}

impl Drop for Explicit {
    fn drop(&mut self) {
        let header = self.0.as_ptr();
        // SAFETY: this is the only owner, and the block is moved out of itself before it is freed.
        unsafe {
            (&raw mut (*header).task).drop_in_place();
            let size = (*header).record_size + (*header).shared_size;
            spare::give_back((&raw const (*header).block).read(), size);
        }
    }
}
