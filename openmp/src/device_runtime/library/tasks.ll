; Tasks. Each runs at once on the thread that meets it, which satisfies every dependence.
;
; The linker replaces `__kmpc_omp_task_alloc` with memory that lasts until the task has run. It
; holds the front end's record, then the shared variables. The record starts with:
;
;   0 the shared variables    8 the entry point    16 the part to resume    24 the destructor

define void @__ompir_task_prepare(ptr %task, ptr %shared, ptr %entry) {
  %entry.field = getelementptr inbounds i8, ptr %task, i64 8
  %part.field = getelementptr inbounds i8, ptr %task, i64 16
  store ptr %shared, ptr %task, align 8
  store ptr %entry, ptr %entry.field, align 8
  store i32 0, ptr %part.field, align 8
  ret void
}

; Where the linker has traced a task to its allocation, it does this itself.
define internal void @task.run(ptr %task, ptr %entry, i32 %flags) {
  %outer = call i32 @ompx_task_enter(i32 %flags)
  %wide.outer = call i64 @__ompir_wide_settings()
  %ignored = call i32 %entry(i32 0, ptr %task)
  call void @__ompir_set_wide_settings(i64 %wide.outer)
  call void @ompx_task_leave(i32 %outer)
  ret void
}

define void @__ompir_task_destroy(ptr %task, i32 %flags) {
entry:
  %flag = and i32 %flags, 8
  %has.destructor = icmp ne i32 %flag, 0
  br i1 %has.destructor, label %destroy, label %done
destroy:
  %field = getelementptr inbounds i8, ptr %task, i64 24
  %destructor = load ptr, ptr %field, align 8
  %ignored = call i32 %destructor(i32 0, ptr %task)
  br label %done
done:
  ret void
}

; Each task of a taskloop is a copy of the `%bytes` of the pattern, which has room for one behind it.
; `%clause` is 1 for `grainsize` and 2 for `num_tasks`. With neither, `%asked` is 0 and there is one task.
define void @__ompir_taskloop(ptr %pattern, i64 %bytes, ptr %run, i32 %flags, ptr %lower.field, ptr %upper.field, i64 %step, i32 %clause, i64 %asked, i32 %strict, ptr %duplicate) {
entry:
  %lower = load i64, ptr %lower.field, align 8
  %upper = load i64, ptr %upper.field, align 8
  %span = sub i64 %upper, %lower
  %past = add i64 %span, %step
  %trips = sdiv i64 %past, %step
  %runs = icmp sgt i64 %trips, 0
  br i1 %runs, label %cut, label %done
cut:
  %positive = call i64 @llvm.umax.i64(i64 %asked, i64 1)
  %amount = call i64 @llvm.umin.i64(i64 %positive, i64 %trips)
  %is.grain = icmp eq i32 %clause, 1
  %is.strict = icmp ne i32 %strict, 0
  %is.exact = and i1 %is.grain, %is.strict
  %grains = udiv i64 %trips, %amount
  %tasks = select i1 %is.grain, i64 %grains, i64 %amount
  %even = udiv i64 %trips, %tasks
  %dealt = mul i64 %even, %tasks
  %extra = sub i64 %trips, %dealt
  %task = getelementptr inbounds i8, ptr %pattern, i64 %bytes
  %own.lower = getelementptr inbounds i8, ptr %lower.field, i64 %bytes
  %own.upper = getelementptr inbounds i8, ptr %upper.field, i64 %bytes
  %shared = load ptr, ptr %pattern, align 8
  %own.shared = getelementptr inbounds i8, ptr %shared, i64 %bytes
  br label %copy
copy:
  %number = phi i64 [ 0, %cut ], [ %next.number, %start ]
  %begin = phi i64 [ 0, %cut ], [ %end, %start ]
  %has.extra = icmp ult i64 %number, %extra
  %one = zext i1 %has.extra to i64
  %share = add i64 %even, %one
  %length = select i1 %is.exact, i64 %amount, i64 %share
  %reach = add i64 %begin, %length
  %end = call i64 @llvm.umin.i64(i64 %reach, i64 %trips)
  %is.last = icmp eq i64 %end, %trips
  %to.first = mul i64 %begin, %step
  %first = add i64 %lower, %to.first
  %before.end = sub i64 %end, 1
  %to.final = mul i64 %before.end, %step
  %final = add i64 %lower, %to.final
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %task, ptr align 16 %pattern, i64 %bytes, i1 false)
  store ptr %own.shared, ptr %task, align 8
  store i64 %first, ptr %own.lower, align 8
  store i64 %final, ptr %own.upper, align 8
  %is.plain = icmp eq ptr %duplicate, null
  br i1 %is.plain, label %start, label %construct
construct:
  %last = zext i1 %is.last to i32
  call void %duplicate(ptr %task, ptr %pattern, i32 %last)
  br label %start
start:
  call void @task.run(ptr %task, ptr %run, i32 %flags)
  call void @__ompir_task_destroy(ptr %task, i32 %flags)
  %next.number = add i64 %number, 1
  br i1 %is.last, label %done, label %copy
done:
  ret void
}

; A task that the linker could not trace.
define i32 @__kmpc_omp_task(ptr %location, i32 %thread, ptr %task) {
  %field = getelementptr inbounds i8, ptr %task, i64 8
  %entry = load ptr, ptr %field, align 8
  call void @task.run(ptr %task, ptr %entry, i32 0)
  ret i32 0
}

define void @__kmpc_omp_task_begin_if0(ptr %location, i32 %thread, ptr %task) {
  ret void
}

define i32 @__kmpc_omp_taskwait(ptr %location, i32 %thread) {
  ret i32 0
}

define i32 @__kmpc_omp_taskyield(ptr %location, i32 %thread, i32 %part) {
  ret i32 0
}

define void @__kmpc_omp_wait_deps(ptr %location, i32 %thread, i32 %count, ptr %list, i32 %unaliased.count, ptr %unaliased) {
  ret void
}

define void @__kmpc_omp_taskwait_deps_51(ptr %location, i32 %thread, i32 %count, ptr %list, i32 %unaliased.count, ptr %unaliased, i32 %nowait) {
  ret void
}

define i32 @__kmpc_omp_reg_task_with_affinity(ptr %location, i32 %thread, ptr %task, i32 %count, ptr %list) {
  ret i32 0
}

; The tasks of a taskgroup all run on its thread, so they can reduce straight into the original. Under
; the `task` modifier that is the thread's own copy, which the team then reduces as usual.

define ptr @__kmpc_taskred_init(i32 %thread, i32 %count, ptr %items) {
  ret ptr null
}

define ptr @__kmpc_taskred_modifier_init(ptr %location, i32 %thread, i32 %is.worksharing, i32 %count, ptr %items) {
  ret ptr null
}

define void @__kmpc_task_reduction_modifier_fini(ptr %location, i32 %thread, i32 %is.worksharing) {
  ret void
}

define ptr @__kmpc_task_reduction_get_th_data(i32 %thread, ptr %group, ptr %item) {
  ret ptr %item
}
