; flang calls a GPU's runtime even on the CPU device. These answer it through libomp, with one team.

; The most threads that any region may have.
@most_threads = internal constant i32 2147483647
; The same for the kernel that this thread has started. A worker's stays zero, so nested regions get one.
@thread_limit = internal thread_local global i32 0

declare ptr @malloc(i64)
declare void @free(ptr)
declare i32 @omp_get_max_threads()
declare i32 @omp_get_num_threads()
declare i32 @omp_get_thread_num()
declare i32 @__kmpc_global_thread_num(ptr)
declare void @__kmpc_barrier(ptr, i32)
declare void @__kmpc_push_num_threads(ptr, i32, i32)
declare void @__kmpc_fork_call(ptr, i32, ptr, ...)
declare i32 @llvm.smin.i32(i32, i32)
declare i32 @llvm.smax.i32(i32, i32)
declare i64 @llvm.umin.i64(i64, i64)

define i32 @omp_is_initial_device() {
  ret i32 0
}

; The environment says zero where only the host knows the limit. One thread is within any.
define i32 @__kmpc_target_init(ptr %environment, ptr %launch) {
  %field = getelementptr i8, ptr %environment, i64 8
  %limit = load i32, ptr %field
  %most = load i32, ptr @most_threads
  %least = call i32 @llvm.smin.i32(i32 %limit, i32 %most)
  store i32 %least, ptr @thread_limit
  ret i32 -1
}

define void @__kmpc_target_deinit() {
  ret void
}

define ptr @__kmpc_alloc_shared(i64 %bytes) {
  %memory = call ptr @malloc(i64 %bytes)
  ret ptr %memory
}

define void @__kmpc_free_shared(ptr %memory, i64 %bytes) {
  call void @free(ptr %memory)
  ret void
}

; flang packs all that a region captures into one argument, or has none.
define void @__kmpc_parallel_60(ptr %ident, i32 %thread, i32 %if, i32 %asked, i32 %bind, ptr %region, ptr %wrapper, ptr %arguments, i64 %count, i32 %strict) {
start:
  %default = call i32 @omp_get_max_threads()
  %is_asked = icmp sgt i32 %asked, 0
  %wanted = select i1 %is_asked, i32 %asked, i32 %default
  %limit = load i32, ptr @thread_limit
  %is_parallel = icmp ne i32 %if, 0
  %most = select i1 %is_parallel, i32 %limit, i32 1
  %allowed = call i32 @llvm.smin.i32(i32 %wanted, i32 %most)
  %threads = call i32 @llvm.smax.i32(i32 %allowed, i32 1)
  call void @__kmpc_push_num_threads(ptr %ident, i32 %thread, i32 %threads)
  %captures = icmp ne i64 %count, 0
  br i1 %captures, label %with_argument, label %without
with_argument:
  %argument = load ptr, ptr %arguments
  call void (ptr, i32, ptr, ...) @__kmpc_fork_call(ptr %ident, i32 1, ptr %region, ptr %argument)
  ret void
without:
  call void (ptr, i32, ptr, ...) @__kmpc_fork_call(ptr %ident, i32 0, ptr %region)
  ret void
}

; The iterations from the first to before the second: this thread's even share of `count`.
define internal { i64, i64 } @share(i64 %count) {
  %thread.32 = call i32 @omp_get_thread_num()
  %threads.32 = call i32 @omp_get_num_threads()
  %thread = zext i32 %thread.32 to i64
  %threads = zext i32 %threads.32 to i64
  %least = udiv i64 %count, %threads
  %left = urem i64 %count, %threads
  %evenly = mul i64 %thread, %least
  %extras = call i64 @llvm.umin.i64(i64 %thread, i64 %left)
  %first = add i64 %evenly, %extras
  %has_extra = icmp ult i64 %thread, %left
  %extra = zext i1 %has_extra to i64
  %length = add i64 %least, %extra
  %end = add i64 %first, %length
  %half = insertvalue { i64, i64 } poison, i64 %first, 0
  %both = insertvalue { i64, i64 } %half, i64 %end, 1
  ret { i64, i64 } %both
}

; flang leaves out the barrier after a `do`, and does not say if there was a `nowait`.
define internal void @barrier(ptr %ident) {
  %thread = call i32 @__kmpc_global_thread_num(ptr %ident)
  call void @__kmpc_barrier(ptr %ident, i32 %thread)
  ret void
}

define internal void @iterate_4(ptr %body, ptr %argument, { i64, i64 } %range) {
start:
  %first = extractvalue { i64, i64 } %range, 0
  %end = extractvalue { i64, i64 } %range, 1
  br label %test
test:
  %index = phi i64 [ %first, %start ], [ %next, %iteration ]
  %more = icmp ult i64 %index, %end
  br i1 %more, label %iteration, label %done
iteration:
  %narrow = trunc i64 %index to i32
  call void %body(i32 %narrow, ptr %argument)
  %next = add i64 %index, 1
  br label %test
done:
  ret void
}

define void @__kmpc_distribute_static_loop_4u(ptr %ident, ptr %body, ptr %argument, i32 %count, i32 %chunk, i8 %once) {
  %wide = zext i32 %count to i64
  %all = insertvalue { i64, i64 } zeroinitializer, i64 %wide, 1
  call void @iterate_4(ptr %body, ptr %argument, { i64, i64 } %all)
  ret void
}

define void @__kmpc_distribute_for_static_loop_4u(ptr %ident, ptr %body, ptr %argument, i32 %count, i32 %threads, i32 %team_chunk, i32 %chunk, i8 %once) {
  %wide = zext i32 %count to i64
  %own = call { i64, i64 } @share(i64 %wide)
  call void @iterate_4(ptr %body, ptr %argument, { i64, i64 } %own)
  ret void
}

define void @__kmpc_for_static_loop_4u(ptr %ident, ptr %body, ptr %argument, i32 %count, i32 %threads, i32 %chunk, i8 %once) {
  call void @__kmpc_distribute_for_static_loop_4u(ptr %ident, ptr %body, ptr %argument, i32 %count, i32 %threads, i32 0, i32 %chunk, i8 %once)
  call void @barrier(ptr %ident)
  ret void
}

define internal void @iterate_8(ptr %body, ptr %argument, { i64, i64 } %range) {
start:
  %first = extractvalue { i64, i64 } %range, 0
  %end = extractvalue { i64, i64 } %range, 1
  br label %test
test:
  %index = phi i64 [ %first, %start ], [ %next, %iteration ]
  %more = icmp ult i64 %index, %end
  br i1 %more, label %iteration, label %done
iteration:
  call void %body(i64 %index, ptr %argument)
  %next = add i64 %index, 1
  br label %test
done:
  ret void
}

define void @__kmpc_distribute_static_loop_8u(ptr %ident, ptr %body, ptr %argument, i64 %count, i64 %chunk, i8 %once) {
  %all = insertvalue { i64, i64 } zeroinitializer, i64 %count, 1
  call void @iterate_8(ptr %body, ptr %argument, { i64, i64 } %all)
  ret void
}

define void @__kmpc_distribute_for_static_loop_8u(ptr %ident, ptr %body, ptr %argument, i64 %count, i64 %threads, i64 %team_chunk, i64 %chunk, i8 %once) {
  %own = call { i64, i64 } @share(i64 %count)
  call void @iterate_8(ptr %body, ptr %argument, { i64, i64 } %own)
  ret void
}

define void @__kmpc_for_static_loop_8u(ptr %ident, ptr %body, ptr %argument, i64 %count, i64 %threads, i64 %chunk, i8 %once) {
  call void @__kmpc_distribute_for_static_loop_8u(ptr %ident, ptr %body, ptr %argument, i64 %count, i64 %threads, i64 0, i64 %chunk, i8 %once)
  call void @barrier(ptr %ident)
  ret void
}
