//! The table of entry points.
//!
//! Each has libomp's signature. Its first two parameters are mostly a source location and the
//! thread's number, which is not needed: the thread finds its [`Member`](super::member::Member).

mod affinity;
mod atomics;
mod loops;
mod memory;
mod regions;
mod routines;
mod synchronise;
mod tasks;

use std::ffi::{CStr, c_char, c_void};

/// What generated code must know of an entry point.
pub(super) struct Entry {
    pub(super) address: *mut c_void,
    pub(super) failure: Failure,
}

/// What an entry point has to do with the abandonment of a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Failure {
    Causes,
    /// It waits or runs generated code, so it may return with its work undone.
    Meets,
    Ignores,
}

/// A row under `by_counter` stands for four, whose names end in the type of the counter.
macro_rules! entry_points {
    ($(
        $failure:ident {
            $($($name:literal)|+ => $function:expr,)*
            $(by_counter { $($stem:literal => $family:ident,)* })?
        }
    )*) => {
        pub(super) fn find(name: &str) -> Option<Entry> {
            let (address, failure) = match name {$(
                $($($name)|+ => ($function as *mut c_void, Failure::$failure),)*
                $($(
                    concat!($stem, "_4") => (loops::$family::<i32> as *mut c_void, Failure::$failure),
                    concat!($stem, "_4u") => (loops::$family::<u32> as *mut c_void, Failure::$failure),
                    concat!($stem, "_8") => (loops::$family::<i64> as *mut c_void, Failure::$failure),
                    concat!($stem, "_8u") => (loops::$family::<u64> as *mut c_void, Failure::$failure),
                )*)?
            )*
                _ => return None,
            };
            Some(Entry { address, failure })
        }
    };
}

entry_points! {
    Causes {
        "ompir_abandon" => regions::abandon,
        "__kmpc_error" => regions::error,
        "__kmpc_push_num_threads_strict" => regions::push_num_threads_strict,
        "__kmpc_doacross_init" => loops::doacross_init,
        "__kmpc_task_reduction_get_th_data" => tasks::reduction_copy,
        "__kmpc_alloc" => memory::alloc_variable,
        "__kmpc_aligned_alloc" => memory::aligned_alloc_variable,
        "omp_alloc" => memory::alloc,
        "omp_aligned_alloc" => memory::aligned_alloc,
        "omp_calloc" => memory::calloc,
        "omp_aligned_calloc" => memory::aligned_calloc,
        "omp_realloc" => memory::realloc,
    }
    Meets {
        "ompir_fork" => regions::fork,
        "ompir_fork_teams" => regions::fork_teams,
        "__kmpc_fork_call_if" => regions::fork_if,
        "__kmpc_end_serialized_parallel" => regions::end_serialized_parallel,

        "__kmpc_barrier" => synchronise::barrier,
        "__kmpc_cancel_barrier" => synchronise::cancel_barrier,
        "__kmpc_copyprivate" => synchronise::copyprivate,
        "__kmpc_critical" => synchronise::critical,
        "__kmpc_critical_with_hint" => synchronise::critical_with_hint,
        "__kmpc_reduce" => synchronise::reduce,
        "__kmpc_reduce_nowait" => synchronise::reduce_nowait,
        "__kmpc_end_reduce" => synchronise::end_reduce,
        "omp_set_lock" => synchronise::set_lock,
        "omp_set_nest_lock" => synchronise::set_nest_lock,
        // Code that polls a lock or a flag is waiting too.
        "__kmpc_flush" => synchronise::flush,
        "omp_test_lock" => synchronise::test_lock,
        "omp_test_nest_lock" => synchronise::test_nest_lock,

        "__kmpc_ordered" => loops::ordered,
        "__kmpc_dispatch_fini_4" | "__kmpc_dispatch_fini_4u" => loops::end_ordered_iteration,
        "__kmpc_dispatch_fini_8" | "__kmpc_dispatch_fini_8u" => loops::end_ordered_iteration,
        "__kmpc_doacross_wait" => loops::doacross_wait,

        "__kmpc_omp_task" => tasks::submit,
        "__kmpc_omp_task_with_deps" => tasks::submit_after,
        "__kmpc_omp_task_complete_if0" => tasks::end_undeferred,
        "__kmpc_omp_wait_deps" => tasks::wait_for,
        "__kmpc_omp_taskwait_deps_51" => tasks::taskwait_for,
        "__kmpc_omp_taskwait" => tasks::taskwait,
        "__kmpc_omp_taskyield" => tasks::taskyield,
        "__kmpc_end_taskgroup" => tasks::end_taskgroup,
        "__kmpc_taskloop" => tasks::taskloop,
        "__kmpc_taskloop_5" => tasks::taskloop_with_modifier,
        "__kmpc_task_reduction_modifier_fini" => tasks::reduction_modifier_fini,

        "__kmpc_threadprivate_cached" => memory::threadprivate,

        by_counter {
            "__kmpc_dispatch_init" => dispatch_init,
        }
    }
    Ignores {
        "ompir_is_abandoned" => regions::is_abandoned,
        "__kmpc_begin" => regions::begin,
        "__kmpc_end" => regions::end,
        "__kmpc_global_thread_num" => regions::global_thread_num,
        "__kmpc_serialized_parallel" => regions::serialized_parallel,
        "__kmpc_push_num_threads" => regions::push_num_threads,
        "__kmpc_push_proc_bind" => regions::push_proc_bind,
        "__kmpc_push_num_teams" => regions::push_num_teams,
        "__kmpc_push_num_teams_51" => regions::push_num_teams_between,
        "__kmpc_set_thread_limit" => regions::set_thread_limit,

        "__kmpc_cancel" => synchronise::cancel,
        "__kmpc_cancellationpoint" => synchronise::cancellation_point,
        "__kmpc_single" => synchronise::single,
        "__kmpc_master" => synchronise::master,
        "__kmpc_masked" => synchronise::masked,
        "__kmpc_end_single" | "__kmpc_end_master" | "__kmpc_end_masked" => nothing_to_end,
        "__kmpc_end_critical" => synchronise::end_critical,
        "__kmpc_end_reduce_nowait" => synchronise::end_reduce_nowait,
        "omp_init_lock" => synchronise::init_lock,
        "omp_init_lock_with_hint" => synchronise::init_lock_with_hint,
        "omp_destroy_lock" => synchronise::destroy_lock,
        "omp_unset_lock" => synchronise::unset_lock,
        "omp_init_nest_lock" => synchronise::init_nest_lock,
        "omp_init_nest_lock_with_hint" => synchronise::init_nest_lock_with_hint,
        "omp_destroy_nest_lock" => synchronise::destroy_nest_lock,
        "omp_unset_nest_lock" => synchronise::unset_nest_lock,

        "__kmpc_for_static_fini" | "__kmpc_distribute_static_fini" => nothing_to_end,
        "__kmpc_dispatch_deinit" => nothing_to_end,
        "__kmpc_end_ordered" => loops::end_ordered,
        "__kmpc_doacross_post" => loops::doacross_post,
        "__kmpc_doacross_fini" => loops::doacross_fini,

        "__kmpc_omp_task_alloc" => tasks::alloc,
        "__kmpc_omp_target_task_alloc" => tasks::target_alloc,
        "__kmpc_omp_task_begin_if0" => tasks::begin_undeferred,
        "__kmpc_omp_reg_task_with_affinity" => tasks::affinity,
        "__kmpc_task_allow_completion_event" => tasks::detach,
        "__kmpc_taskgroup" => tasks::taskgroup,
        "__kmpc_taskred_init" => tasks::reduction_init,
        "__kmpc_taskred_modifier_init" => tasks::reduction_modifier_init,
        "omp_fulfill_event" => tasks::fulfill_event,

        "__kmpc_threadprivate_register" => memory::threadprivate_register,
        "__kmpc_init_allocator" => memory::init_allocator_for_clause,
        "__kmpc_destroy_allocator" => memory::destroy_allocator_for_clause,
        "__kmpc_free" => memory::free_variable,
        "omp_init_allocator" => memory::init_allocator,
        "omp_init_allocator_" => memory::init_allocator_in_fortran,
        "omp_destroy_allocator" => memory::destroy_allocator,
        "omp_set_default_allocator" => memory::set_default_allocator,
        "omp_get_default_allocator" => memory::get_default_allocator,
        "omp_free" => memory::free,

        "omp_get_thread_num" => routines::get_thread_num,
        "omp_get_num_threads" => routines::get_num_threads,
        "omp_get_max_threads" => routines::get_max_threads,
        "omp_set_num_threads" => routines::set_num_threads,
        "omp_get_thread_limit" => routines::get_thread_limit,
        "omp_get_num_procs" => routines::get_num_procs,
        "omp_in_parallel" => routines::in_parallel,
        "omp_in_final" => routines::in_final,
        "omp_in_explicit_task" => routines::in_explicit_task,
        "omp_get_level" => routines::get_level,
        "omp_get_active_level" => routines::get_active_level,
        "omp_get_ancestor_thread_num" => routines::get_ancestor_thread_num,
        "omp_get_team_size" => routines::get_team_size,
        "omp_get_dynamic" => routines::get_dynamic,
        "omp_set_dynamic" => routines::set_dynamic,
        "omp_get_nested" => routines::get_nested,
        "omp_set_nested" => routines::set_nested,
        "omp_get_max_active_levels" => routines::get_max_active_levels,
        "omp_set_max_active_levels" => routines::set_max_active_levels,
        "omp_get_supported_active_levels" => routines::get_supported_active_levels,
        "omp_get_schedule" => routines::get_schedule,
        "omp_set_schedule" => routines::set_schedule,
        "omp_get_cancellation" => routines::get_cancellation,
        "omp_get_max_task_priority" => routines::get_max_task_priority,
        "omp_get_team_num" => routines::get_team_num,
        "omp_get_num_teams" => routines::get_num_teams,
        "omp_get_max_teams" => routines::get_max_teams,
        "omp_set_num_teams" => routines::set_num_teams,
        "omp_get_teams_thread_limit" => routines::get_teams_thread_limit,
        "omp_set_teams_thread_limit" => routines::set_teams_thread_limit,
        "omp_get_default_device" => routines::get_default_device,
        "omp_set_default_device" => routines::set_default_device,
        "omp_get_wtime" => routines::get_wtime,
        "omp_get_wtick" => routines::get_wtick,
        "omp_display_env" => routines::display_env,
        "omp_pause_resource" => routines::pause_resource,
        "omp_pause_resource_all" => routines::pause_resource_all,
        "omp_control_tool" => routines::control_tool,

        "omp_get_proc_bind" => affinity::get_proc_bind,
        "omp_get_num_places" => affinity::get_num_places,
        "omp_get_place_num_procs" => affinity::get_place_num_procs,
        "omp_get_place_proc_ids" => affinity::get_place_proc_ids,
        "omp_get_place_num" => affinity::get_place_num,
        "omp_get_partition_num_places" => affinity::get_partition_num_places,
        "omp_get_partition_place_nums" => affinity::get_partition_place_nums,
        // LLVM's `omp.h` renames these.
        "omp_set_affinity_format" | "ompc_set_affinity_format" => affinity::set_format,
        "omp_get_affinity_format" | "ompc_get_affinity_format" => affinity::get_format,
        "omp_display_affinity" | "ompc_display_affinity" => affinity::display,
        "omp_capture_affinity" | "ompc_capture_affinity" => affinity::capture,

        "__atomic_load" => atomics::load,
        "__atomic_store" => atomics::store,
        "__atomic_exchange" => atomics::exchange,
        "__atomic_compare_exchange" => atomics::compare_exchange,
        "__atomic_is_lock_free" => atomics::is_lock_free,

        by_counter {
            "__kmpc_for_static_init" => static_init,
            "__kmpc_distribute_static_init" => static_init,
            "__kmpc_dist_for_static_init" => league_static_init,
            "__kmpc_dispatch_next" => dispatch_next,
        }
    }
}

extern "C" fn nothing_to_end(_: Site, _: i32) {}

/// The address of libomp's `ident_t`, whose second word has flags. It may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Site(*const [u32; 2]);

impl Site {
    fn has_atomic_reduction(self) -> bool {
        // SAFETY: only generated code makes a site.
        unsafe { self.0.as_ref() }.is_some_and(|[_, flags]| flags & 0x10 != 0)
    }
}

/// A number of threads or the like. Generated code passes 0 for a clause that is not there.
fn count(number: i32) -> Option<u32> {
    (number > 0).then_some(number as u32)
}

/// # Safety
///
/// If `length` is positive, there must be so many items, which do not change while this is used.
unsafe fn slice<'a, T>(items: *const T, length: i32) -> &'a [T] {
    // SAFETY: the caller's promise.
    count(length).map_or(&[], |it| unsafe {
        std::slice::from_raw_parts(items, it as usize)
    })
}

/// # Safety
///
/// `string` must be null or end with a zero.
unsafe fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into()
}
