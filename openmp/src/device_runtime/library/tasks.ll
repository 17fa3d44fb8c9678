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

; Where the linker has traced a task to its allocation, it calls the entry point directly.
define void @__ompir_task_run(ptr %task, ptr %entry) {
  %ignored = call i32 %entry(i32 0, ptr %task)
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

; A taskloop is one task with all the iterations, and so with the last. The flag that says so
; follows the bounds and the step.
define void @__ompir_taskloop_prepare(ptr %lower) {
  %last = getelementptr inbounds i8, ptr %lower, i64 24
  store i32 1, ptr %last, align 8
  ret void
}

; An untied task resubmits itself to go on to its next part.
define i32 @__kmpc_omp_task(ptr %location, i32 %thread, ptr %task) {
  %field = getelementptr inbounds i8, ptr %task, i64 8
  %entry = load ptr, ptr %field, align 8
  call void @__ompir_task_run(ptr %task, ptr %entry)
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

; The tasks of a taskgroup all run on its thread, so they can reduce straight into the original.

define ptr @__kmpc_taskred_init(i32 %thread, i32 %count, ptr %items) {
  ret ptr null
}

define ptr @__kmpc_task_reduction_get_th_data(i32 %thread, ptr %group, ptr %item) {
  ret ptr %item
}
