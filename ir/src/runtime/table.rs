//! The one table of runtime calls.

use super::{Counter, RuntimeEffect};
use crate::{Signature, Type};

const VOID: Type = Type::VOID;
const I1: Type = Type::I1;
const I8: Type = Type::I8;
const I16: Type = Type::I16;
const I32: Type = Type::I32;
const I64: Type = Type::I64;
const F64: Type = Type::F64;
const PTR: Type = Type::PTR;

/// Each row gives a variant, its name, its parameters, its result and its effect. A row under
/// `by_counter` stands for four calls, and `n` for the type of their counter.
macro_rules! runtime_calls {
    (
        single { $($call:ident = $name:literal ($($param:ident),*) $($variadic:ident)? -> $result:ident, $effect:ident;)* }
        by_counter($n:ident) { $($family:ident = $stem:literal ($($family_param:ident),*) -> $family_result:ident, $family_effect:ident;)* }
    ) => {
        /// An entry point of the OpenMP runtime: of libomp, of libomptarget or of a GPU's.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[non_exhaustive]
        pub enum RuntimeCall {
            $(#[doc = concat!("`", $name, "`")] $call,)*
            $(#[doc = concat!("`", $stem, "_4`, `_4u`, `_8` and `_8u`")] $family(Counter),)*
        }

        impl RuntimeCall {
            /// Every call in the table.
            #[doc(hidden)]
            pub fn all() -> impl Iterator<Item = Self> {
                let families = Counter::ALL.into_iter().flat_map(|counter| [$(Self::$family(counter)),*]);
                [$(Self::$call),*].into_iter().chain(families)
            }

            /// The call that has this symbol name.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$call),)*
                    $(
                        concat!($stem, "_4") => Some(Self::$family(Counter::I32)),
                        concat!($stem, "_4u") => Some(Self::$family(Counter::U32)),
                        concat!($stem, "_8") => Some(Self::$family(Counter::I64)),
                        concat!($stem, "_8u") => Some(Self::$family(Counter::U64)),
                    )*
                    _ => None,
                }
            }

            /// The call's symbol name.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$call => $name,)*
                    $(
                        Self::$family(Counter::I32) => concat!($stem, "_4"),
                        Self::$family(Counter::U32) => concat!($stem, "_4u"),
                        Self::$family(Counter::I64) => concat!($stem, "_8"),
                        Self::$family(Counter::U64) => concat!($stem, "_8u"),
                    )*
                }
            }

            /// What the call takes and returns.
            pub fn signature(self) -> Signature {
                let $n = self.counter().map_or(VOID, Counter::ty);
                match self {
                    $(Self::$call => Signature::new($result, [$($param),*])$(.$variadic())?,)*
                    $(Self::$family(_) => Signature::new($family_result, [$($family_param),*]),)*
                }
            }

            /// The type of the loop counter, for a call that has one version for each.
            #[doc(hidden)]
            pub const fn counter(self) -> Option<Counter> {
                match self {
                    $(Self::$family(counter))|* => Some(counter),
                    _ => None,
                }
            }

            /// What the call may do.
            #[doc(hidden)]
            pub const fn effect(self) -> RuntimeEffect {
                match self {
                    $(Self::$call => RuntimeEffect::$effect,)*
                    $(Self::$family(_) => RuntimeEffect::$family_effect,)*
                }
            }
        }
    };
}

runtime_calls! {
    single {
        // Parallel regions and teams.
        GlobalThreadNum = "__kmpc_global_thread_num" (PTR) -> I32, Invariant;
        ForkCall = "__kmpc_fork_call" (PTR, I32, PTR) variadic -> VOID, RunsCode;
        ForkCallIf = "__kmpc_fork_call_if" (PTR, I32, PTR, I32, PTR) -> VOID, RunsCode;
        ForkTeams = "__kmpc_fork_teams" (PTR, I32, PTR) variadic -> VOID, RunsCode;
        PushNumThreads = "__kmpc_push_num_threads" (PTR, I32, I32) -> VOID, Local;
        PushProcBind = "__kmpc_push_proc_bind" (PTR, I32, I32) -> VOID, Local;
        PushNumTeams = "__kmpc_push_num_teams" (PTR, I32, I32, I32) -> VOID, Local;
        PushNumTeams51 = "__kmpc_push_num_teams_51" (PTR, I32, I32, I32, I32) -> VOID, Local;
        SetThreadLimit = "__kmpc_set_thread_limit" (PTR, I32, I32) -> VOID, Local;
        SerializedParallel = "__kmpc_serialized_parallel" (PTR, I32) -> VOID, Local;
        EndSerializedParallel = "__kmpc_end_serialized_parallel" (PTR, I32) -> VOID, Local;

        // Synchronisation.
        Barrier = "__kmpc_barrier" (PTR, I32) -> VOID, Synchronises;
        CancelBarrier = "__kmpc_cancel_barrier" (PTR, I32) -> I32, Synchronises;
        Cancel = "__kmpc_cancel" (PTR, I32, I32) -> I32, Shared;
        CancellationPoint = "__kmpc_cancellationpoint" (PTR, I32, I32) -> I32, Shared;
        Flush = "__kmpc_flush" (PTR) -> VOID, Synchronises;
        Single = "__kmpc_single" (PTR, I32) -> I32, Shared;
        EndSingle = "__kmpc_end_single" (PTR, I32) -> VOID, Local;
        Master = "__kmpc_master" (PTR, I32) -> I32, Local;
        EndMaster = "__kmpc_end_master" (PTR, I32) -> VOID, Local;
        Masked = "__kmpc_masked" (PTR, I32, I32) -> I32, Local;
        EndMasked = "__kmpc_end_masked" (PTR, I32) -> VOID, Local;
        Critical = "__kmpc_critical" (PTR, I32, PTR) -> VOID, Synchronises;
        CriticalWithHint = "__kmpc_critical_with_hint" (PTR, I32, PTR, I32) -> VOID, Synchronises;
        EndCritical = "__kmpc_end_critical" (PTR, I32, PTR) -> VOID, Synchronises;
        Ordered = "__kmpc_ordered" (PTR, I32) -> VOID, Synchronises;
        EndOrdered = "__kmpc_end_ordered" (PTR, I32) -> VOID, Synchronises;
        DoacrossInit = "__kmpc_doacross_init" (PTR, I32, I32, PTR) -> VOID, Synchronises;
        DoacrossWait = "__kmpc_doacross_wait" (PTR, I32, PTR) -> VOID, Synchronises;
        DoacrossPost = "__kmpc_doacross_post" (PTR, I32, PTR) -> VOID, Synchronises;
        DoacrossFini = "__kmpc_doacross_fini" (PTR, I32) -> VOID, Shared;

        // The ends of loops.
        ForStaticFini = "__kmpc_for_static_fini" (PTR, I32) -> VOID, Local;
        DistributeStaticFini = "__kmpc_distribute_static_fini" (PTR, I32) -> VOID, Local;
        DispatchDeinit = "__kmpc_dispatch_deinit" (PTR, I32) -> VOID, Local;

        // Data sharing and reductions.
        Copyprivate = "__kmpc_copyprivate" (PTR, I32, I64, PTR, PTR, I32) -> VOID, RunsCode;
        ThreadprivateCached = "__kmpc_threadprivate_cached" (PTR, I32, PTR, I64, PTR) -> PTR, RunsCode;
        ThreadprivateRegister = "__kmpc_threadprivate_register" (PTR, PTR, PTR, PTR, PTR) -> VOID, Shared;
        Reduce = "__kmpc_reduce" (PTR, I32, I32, I64, PTR, PTR, PTR) -> I32, RunsCode;
        EndReduce = "__kmpc_end_reduce" (PTR, I32, PTR) -> VOID, Synchronises;
        ReduceNowait = "__kmpc_reduce_nowait" (PTR, I32, I32, I64, PTR, PTR, PTR) -> I32, RunsCode;
        EndReduceNowait = "__kmpc_end_reduce_nowait" (PTR, I32, PTR) -> VOID, Synchronises;
        Alloc = "__kmpc_alloc" (I32, I64, PTR) -> PTR, Shared;
        AlignedAlloc = "__kmpc_aligned_alloc" (I32, I64, I64, PTR) -> PTR, Shared;
        Free = "__kmpc_free" (I32, PTR, PTR) -> VOID, Shared;

        // Tasks.
        OmpTaskAlloc = "__kmpc_omp_task_alloc" (PTR, I32, I32, I64, I64, PTR) -> PTR, Shared;
        OmpTargetTaskAlloc = "__kmpc_omp_target_task_alloc" (PTR, I32, I32, I64, I64, PTR, I64) -> PTR, Shared;
        OmpTask = "__kmpc_omp_task" (PTR, I32, PTR) -> I32, RunsCode;
        OmpTaskWithDeps = "__kmpc_omp_task_with_deps" (PTR, I32, PTR, I32, PTR, I32, PTR) -> I32, RunsCode;
        OmpTaskBeginIf0 = "__kmpc_omp_task_begin_if0" (PTR, I32, PTR) -> VOID, Local;
        OmpTaskCompleteIf0 = "__kmpc_omp_task_complete_if0" (PTR, I32, PTR) -> VOID, RunsCode;
        OmpRegTaskWithAffinity = "__kmpc_omp_reg_task_with_affinity" (PTR, I32, PTR, I32, PTR) -> I32, Local;
        OmpWaitDeps = "__kmpc_omp_wait_deps" (PTR, I32, I32, PTR, I32, PTR) -> VOID, RunsCode;
        OmpTaskwaitDeps51 = "__kmpc_omp_taskwait_deps_51" (PTR, I32, I32, PTR, I32, PTR, I32) -> VOID, RunsCode;
        OmpTaskwait = "__kmpc_omp_taskwait" (PTR, I32) -> I32, RunsCode;
        OmpTaskyield = "__kmpc_omp_taskyield" (PTR, I32, I32) -> I32, RunsCode;
        Taskgroup = "__kmpc_taskgroup" (PTR, I32) -> VOID, Local;
        EndTaskgroup = "__kmpc_end_taskgroup" (PTR, I32) -> VOID, RunsCode;
        Taskloop = "__kmpc_taskloop" (PTR, I32, PTR, I32, PTR, PTR, I64, I32, I32, I64, PTR) -> VOID, RunsCode;
        Taskloop5 = "__kmpc_taskloop_5" (PTR, I32, PTR, I32, PTR, PTR, I64, I32, I32, I64, I32, PTR) -> VOID, RunsCode;
        TaskredInit = "__kmpc_taskred_init" (I32, I32, PTR) -> PTR, RunsCode;
        TaskredModifierInit = "__kmpc_taskred_modifier_init" (PTR, I32, I32, I32, PTR) -> PTR, RunsCode;
        TaskReductionModifierFini = "__kmpc_task_reduction_modifier_fini" (PTR, I32, I32) -> VOID, RunsCode;
        TaskReductionGetThData = "__kmpc_task_reduction_get_th_data" (I32, PTR, PTR) -> PTR, RunsCode;

        // Offloading, on the host.
        RegisterLib = "__tgt_register_lib" (PTR) -> VOID, Shared;
        UnregisterLib = "__tgt_unregister_lib" (PTR) -> VOID, Shared;
        RegisterRequires = "__tgt_register_requires" (I64) -> VOID, Shared;
        TargetKernel = "__tgt_target_kernel" (PTR, I64, I32, I32, PTR, PTR) -> I32, RunsCode;
        TargetDataBeginMapper = "__tgt_target_data_begin_mapper" (PTR, I64, I32, PTR, PTR, PTR, PTR, PTR, PTR) -> VOID, RunsCode;
        TargetDataEndMapper = "__tgt_target_data_end_mapper" (PTR, I64, I32, PTR, PTR, PTR, PTR, PTR, PTR) -> VOID, RunsCode;
        TargetDataUpdateMapper = "__tgt_target_data_update_mapper" (PTR, I64, I32, PTR, PTR, PTR, PTR, PTR, PTR) -> VOID, RunsCode;
        MapperNumComponents = "__tgt_mapper_num_components" (PTR) -> I64, Local;
        PushMapperComponent = "__tgt_push_mapper_component" (PTR, PTR, PTR, I64, I64, PTR) -> VOID, Shared;

        // Kernels and regions on a GPU.
        TargetInit = "__kmpc_target_init" (PTR, PTR) -> I32, Synchronises;
        TargetDeinit = "__kmpc_target_deinit" () -> VOID, Synchronises;
        Parallel51 = "__kmpc_parallel_51" (PTR, I32, I32, I32, I32, PTR, PTR, PTR, I64) -> VOID, RunsCode;
        Parallel60 = "__kmpc_parallel_60" (PTR, I32, I32, I32, I32, PTR, PTR, PTR, I64, I32) -> VOID, RunsCode;
        GetSharedVariables = "__kmpc_get_shared_variables" (PTR) -> VOID, Local;
        KernelParallel = "__kmpc_kernel_parallel" (PTR) -> I1, Synchronises;
        KernelEndParallel = "__kmpc_kernel_end_parallel" () -> VOID, Synchronises;
        BarrierSimpleSpmd = "__kmpc_barrier_simple_spmd" (PTR, I32) -> VOID, Synchronises;
        BarrierSimpleGeneric = "__kmpc_barrier_simple_generic" (PTR, I32) -> VOID, Synchronises;
        AllocShared = "__kmpc_alloc_shared" (I64) -> PTR, Shared;
        FreeShared = "__kmpc_free_shared" (PTR, I64) -> VOID, Shared;
        IsSpmdExecMode = "__kmpc_is_spmd_exec_mode" () -> I8, Invariant;
        ParallelLevel = "__kmpc_parallel_level" (PTR, I32) -> I16, Invariant;
        GetHardwareThreadIdInBlock = "__kmpc_get_hardware_thread_id_in_block" () -> I32, Invariant;
        GetHardwareNumThreadsInBlock = "__kmpc_get_hardware_num_threads_in_block" () -> I32, Invariant;
        GetHardwareNumBlocks = "__kmpc_get_hardware_num_blocks" () -> I32, Invariant;
        GetWarpSize = "__kmpc_get_warp_size" () -> I32, Invariant;
        WarpActiveThreadMask = "__kmpc_warp_active_thread_mask" () -> I64, Synchronises;
        Syncwarp = "__kmpc_syncwarp" (I64) -> VOID, Synchronises;

        // ompir's own, around a task that the builder runs at once on a GPU.
        TaskEnter = "ompx_task_enter" (I32) -> I32, Local;
        TaskLeave = "ompx_task_leave" (I32) -> VOID, Local;

        // Reductions on a GPU.
        ShuffleInt32 = "__kmpc_shuffle_int32" (I32, I16, I16) -> I32, Synchronises;
        ShuffleInt64 = "__kmpc_shuffle_int64" (I64, I16, I16) -> I64, Synchronises;
        ReductionGetFixedBuffer = "__kmpc_reduction_get_fixed_buffer" () -> PTR, Invariant;
        ParallelReduce = "__kmpc_nvptx_parallel_reduce_nowait_v2" (PTR, I64, PTR, PTR, PTR) -> I32, RunsCode;
        TeamsReduce = "__kmpc_nvptx_teams_reduce_nowait_v2" (PTR, PTR, I32, I64, PTR, PTR, PTR, PTR, PTR, PTR, PTR) -> I32, RunsCode;

        // The routines of `omp.h`.
        OmpGetThreadNum = "omp_get_thread_num" () -> I32, Invariant;
        OmpGetNumThreads = "omp_get_num_threads" () -> I32, Invariant;
        OmpGetMaxThreads = "omp_get_max_threads" () -> I32, Query;
        OmpSetNumThreads = "omp_set_num_threads" (I32) -> VOID, Shared;
        OmpGetThreadLimit = "omp_get_thread_limit" () -> I32, Invariant;
        OmpGetNumProcs = "omp_get_num_procs" () -> I32, Query;
        OmpInParallel = "omp_in_parallel" () -> I32, Invariant;
        OmpInFinal = "omp_in_final" () -> I32, Query;
        OmpInExplicitTask = "omp_in_explicit_task" () -> I32, Query;
        OmpGetLevel = "omp_get_level" () -> I32, Invariant;
        OmpGetActiveLevel = "omp_get_active_level" () -> I32, Invariant;
        OmpGetAncestorThreadNum = "omp_get_ancestor_thread_num" (I32) -> I32, Invariant;
        OmpGetTeamSize = "omp_get_team_size" (I32) -> I32, Invariant;
        OmpGetDynamic = "omp_get_dynamic" () -> I32, Query;
        OmpSetDynamic = "omp_set_dynamic" (I32) -> VOID, Shared;
        OmpGetNested = "omp_get_nested" () -> I32, Query;
        OmpSetNested = "omp_set_nested" (I32) -> VOID, Shared;
        OmpGetMaxActiveLevels = "omp_get_max_active_levels" () -> I32, Query;
        OmpSetMaxActiveLevels = "omp_set_max_active_levels" (I32) -> VOID, Shared;
        OmpGetSupportedActiveLevels = "omp_get_supported_active_levels" () -> I32, Invariant;
        OmpGetSchedule = "omp_get_schedule" (PTR, PTR) -> VOID, Local;
        OmpSetSchedule = "omp_set_schedule" (I32, I32) -> VOID, Shared;
        OmpGetCancellation = "omp_get_cancellation" () -> I32, Invariant;
        OmpGetProcBind = "omp_get_proc_bind" () -> I32, Query;
        OmpGetNumPlaces = "omp_get_num_places" () -> I32, Invariant;
        OmpGetPlaceNum = "omp_get_place_num" () -> I32, Invariant;
        OmpGetPartitionNumPlaces = "omp_get_partition_num_places" () -> I32, Invariant;
        OmpGetMaxTaskPriority = "omp_get_max_task_priority" () -> I32, Invariant;
        OmpGetTeamNum = "omp_get_team_num" () -> I32, Invariant;
        OmpGetNumTeams = "omp_get_num_teams" () -> I32, Invariant;
        OmpGetMaxTeams = "omp_get_max_teams" () -> I32, Query;
        OmpSetNumTeams = "omp_set_num_teams" (I32) -> VOID, Shared;
        OmpGetTeamsThreadLimit = "omp_get_teams_thread_limit" () -> I32, Query;
        OmpSetTeamsThreadLimit = "omp_set_teams_thread_limit" (I32) -> VOID, Shared;
        OmpGetWtime = "omp_get_wtime" () -> F64, Local;
        OmpGetWtick = "omp_get_wtick" () -> F64, Invariant;
        OmpIsInitialDevice = "omp_is_initial_device" () -> I32, Invariant;
        OmpGetDeviceNum = "omp_get_device_num" () -> I32, Invariant;
        OmpGetNumDevices = "omp_get_num_devices" () -> I32, Query;
        OmpGetInitialDevice = "omp_get_initial_device" () -> I32, Query;
        OmpGetDefaultDevice = "omp_get_default_device" () -> I32, Query;
        OmpSetDefaultDevice = "omp_set_default_device" (I32) -> VOID, Shared;
        OmpInitLock = "omp_init_lock" (PTR) -> VOID, Shared;
        OmpDestroyLock = "omp_destroy_lock" (PTR) -> VOID, Shared;
        OmpSetLock = "omp_set_lock" (PTR) -> VOID, Synchronises;
        OmpUnsetLock = "omp_unset_lock" (PTR) -> VOID, Synchronises;
        OmpTestLock = "omp_test_lock" (PTR) -> I32, Synchronises;
        OmpInitNestLock = "omp_init_nest_lock" (PTR) -> VOID, Shared;
        OmpDestroyNestLock = "omp_destroy_nest_lock" (PTR) -> VOID, Shared;
        OmpSetNestLock = "omp_set_nest_lock" (PTR) -> VOID, Synchronises;
        OmpUnsetNestLock = "omp_unset_nest_lock" (PTR) -> VOID, Synchronises;
        OmpTestNestLock = "omp_test_nest_lock" (PTR) -> I32, Synchronises;
        OmpInitAllocator = "omp_init_allocator" (I64, I32, PTR) -> I64, Shared;
        OmpDestroyAllocator = "omp_destroy_allocator" (I64) -> VOID, Shared;
        OmpGetDefaultAllocator = "omp_get_default_allocator" () -> I64, Query;
        OmpSetDefaultAllocator = "omp_set_default_allocator" (I64) -> VOID, Shared;
        OmpAlloc = "omp_alloc" (I64, I64) -> PTR, Shared;
        OmpAlignedAlloc = "omp_aligned_alloc" (I64, I64, I64) -> PTR, Shared;
        OmpCalloc = "omp_calloc" (I64, I64, I64) -> PTR, Shared;
        OmpAlignedCalloc = "omp_aligned_calloc" (I64, I64, I64, I64) -> PTR, Shared;
        OmpRealloc = "omp_realloc" (PTR, I64, I64, I64) -> PTR, Shared;
        OmpFree = "omp_free" (PTR, I64) -> VOID, Shared;
        OmpTargetAlloc = "omp_target_alloc" (I64, I32) -> PTR, Shared;
        OmpTargetFree = "omp_target_free" (PTR, I32) -> VOID, Shared;
        OmpTargetIsPresent = "omp_target_is_present" (PTR, I32) -> I32, Shared;
        OmpGetMappedPtr = "omp_get_mapped_ptr" (PTR, I32) -> PTR, Shared;
        OmpTargetMemcpy = "omp_target_memcpy" (PTR, PTR, I64, I64, I64, I32, I32) -> I32, Shared;
        OmpTargetAssociatePtr = "omp_target_associate_ptr" (PTR, PTR, I64, I64, I32) -> I32, Shared;
        OmpTargetDisassociatePtr = "omp_target_disassociate_ptr" (PTR, I32) -> I32, Shared;
    }
    by_counter(n) {
        ForStaticInit = "__kmpc_for_static_init" (PTR, I32, I32, PTR, PTR, PTR, PTR, n, n) -> VOID, Local;
        DistributeStaticInit = "__kmpc_distribute_static_init" (PTR, I32, I32, PTR, PTR, PTR, PTR, n, n) -> VOID, Local;
        DistForStaticInit = "__kmpc_dist_for_static_init" (PTR, I32, I32, PTR, PTR, PTR, PTR, PTR, n, n) -> VOID, Local;
        DispatchInit = "__kmpc_dispatch_init" (PTR, I32, I32, n, n, n, n) -> VOID, Synchronises;
        DispatchNext = "__kmpc_dispatch_next" (PTR, I32, PTR, PTR, PTR, PTR) -> I32, Shared;
        DispatchFini = "__kmpc_dispatch_fini" (PTR, I32) -> VOID, Synchronises;

        // Loops on a GPU that take their body as a callback.
        ForStaticLoop = "__kmpc_for_static_loop" (PTR, PTR, PTR, n, n, n, I8) -> VOID, RunsCode;
        DistributeStaticLoop = "__kmpc_distribute_static_loop" (PTR, PTR, PTR, n, n, I8) -> VOID, RunsCode;
        DistributeForStaticLoop = "__kmpc_distribute_for_static_loop" (PTR, PTR, PTR, n, n, n, n, I8) -> VOID, RunsCode;
    }
}
