; The `omp_*` routines that ask about threads, teams and devices.

; libomptarget fills this in when it loads the image: debug level, device count, device number, ...
@__omp_rtl_device_environment = weak protected addrspace(1) externally_initialized global [12 x i32] zeroinitializer, align 8

define i32 @omp_get_thread_num() {
  %rank = call i32 @team.rank()
  ret i32 %rank
}

define i32 @omp_get_num_threads() {
  %size = call i32 @team.size()
  ret i32 %size
}

define i32 @omp_get_team_num() {
  %team = call i32 @ompir.gpu.block.id.x()
  ret i32 %team
}

define i32 @omp_get_num_teams() {
  %teams = call i32 @ompir.gpu.grid.dim.x()
  ret i32 %teams
}

define i32 @omp_get_level() {
  %level = call i32 @context.level()
  ret i32 %level
}

define i32 @omp_get_active_level() {
  %team = call i32 @team.at(i32 1)
  %size = call i32 @size.of(i32 %team)
  %is.active = icmp ugt i32 %size, 1
  %levels = zext i1 %is.active to i32
  ret i32 %levels
}
@omp_in_parallel = alias void (), ptr @omp_get_active_level

define i32 @omp_get_team_size(i32 %level) {
  %team = call i32 @team.at(i32 %level)
  %size = call i32 @size.of(i32 %team)
  %current = call i32 @context.level()
  %exists = icmp ule i32 %level, %current
  %result = select i1 %exists, i32 %size, i32 -1
  ret i32 %result
}

define i32 @omp_get_ancestor_thread_num(i32 %level) {
  %team = call i32 @team.at(i32 %level)
  %rank = call i32 @rank.in(i32 %team)
  %current = call i32 @context.level()
  %exists = icmp ule i32 %level, %current
  %result = select i1 %exists, i32 %rank, i32 -1
  ret i32 %result
}

define i32 @omp_get_thread_limit() {
  %limit = call i32 @team.limit()
  ret i32 %limit
}

define i32 @omp_get_device_num() {
  %field = getelementptr inbounds i32, ptr addrspace(1) @__omp_rtl_device_environment, i32 2
  %number = load i32, ptr addrspace(1) %field, align 4
  ret i32 %number
}

; The host's number is the number of devices.
define i32 @omp_get_num_devices() {
  %field = getelementptr inbounds i32, ptr addrspace(1) @__omp_rtl_device_environment, i32 1
  %count = load i32, ptr addrspace(1) %field, align 4
  ret i32 %count
}
@omp_get_initial_device = alias void (), ptr @omp_get_num_devices

define double @omp_get_wtime() {
  %ticks = call i64 @ompir.gpu.clock()
  %count = uitofp i64 %ticks to double
  %tick = call double @omp_get_wtick()
  %seconds = fmul double %count, %tick
  ret double %seconds
}

define i32 @omp_get_num_procs() {
  %threads = call i32 @ompir.gpu.block.dim.x()
  ret i32 %threads
}

; Settings that a GPU does not let a program change.

define i32 @omp_is_initial_device() {
  ret i32 0
}
@omp_get_dynamic = alias void (), ptr @omp_is_initial_device
@omp_get_default_device = alias void (), ptr @omp_is_initial_device
@omp_get_nested = alias void (), ptr @omp_is_initial_device
@omp_get_cancellation = alias void (), ptr @omp_is_initial_device
@omp_get_proc_bind = alias void (), ptr @omp_is_initial_device
@omp_get_num_places = alias void (), ptr @omp_is_initial_device
@omp_get_partition_num_places = alias void (), ptr @omp_is_initial_device
@omp_get_max_task_priority = alias void (), ptr @omp_is_initial_device
; For these two, 0 is no bound.
@omp_get_max_teams = alias void (), ptr @omp_is_initial_device
@omp_get_teams_thread_limit = alias void (), ptr @omp_is_initial_device

define i32 @omp_get_supported_active_levels() {
  ret i32 1
}

define i32 @omp_get_place_num() {
  ret i32 -1
}

; There are no places.

define i32 @omp_get_place_num_procs(i32 %place) {
  ret i32 0
}

define void @omp_get_place_proc_ids(i32 %place, ptr %ids) {
  ret void
}

define void @omp_get_partition_place_nums(ptr %places) {
  ret void
}

define void @omp_set_dynamic(i32 %enabled) {
  ret void
}
