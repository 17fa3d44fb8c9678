; Memory that other threads can reach, for the locals that parallel regions share.
;
; The main thread takes it from a stack in shared memory while that lasts. Everything else comes
; from the heap.

@stack = internal addrspace(3) global [4096 x i8] undef, align 16
@stack.top = internal addrspace(3) global i32 undef, align 4

define ptr @__kmpc_alloc_shared(i64 %size) {
entry:
  %level = call i32 @context.level()
  %is.sequential = icmp eq i32 %level, 0
  br i1 %is.sequential, label %choose, label %heap
choose:
  %is.main = call i1 @is.main.thread()
  br i1 %is.main, label %measure, label %heap
measure:
  %top = load i32, ptr addrspace(3) @stack.top, align 4
  %room = sub i32 4096, %top
  %wide.room = zext i32 %room to i64
  %fits = icmp ult i64 %size, %wide.room
  br i1 %fits, label %push, label %overflow
overflow:
  %for.team = call ptr @__ompir_heap_acquire(i64 %size, i1 true)
  ret ptr %for.team
push:
  %padded = call i32 @stack.padded(i64 %size)
  %new.top = add i32 %top, %padded
  store i32 %new.top, ptr addrspace(3) @stack.top, align 4
  %place = getelementptr inbounds i8, ptr addrspace(3) @stack, i32 %top
  %flat = addrspacecast ptr addrspace(3) %place to ptr
  ret ptr %flat
heap:
  %for.thread = call ptr @__ompir_heap_acquire(i64 %size, i1 false)
  ret ptr %for.thread
}

; What is freed while something later is still there stays taken, which is rare and does no harm.
define void @__kmpc_free_shared(ptr %memory, i64 %size) {
entry:
  %level = call i32 @context.level()
  %is.sequential = icmp eq i32 %level, 0
  br i1 %is.sequential, label %choose, label %heap
choose:
  %is.stacked = call i1 @ompir.gpu.is.shared(ptr %memory)
  br i1 %is.stacked, label %pop, label %heap
pop:
  %top = load i32, ptr addrspace(3) @stack.top, align 4
  %padded = call i32 @stack.padded(i64 %size)
  %below = sub i32 %top, %padded
  %latest = getelementptr i8, ptr addrspace(3) @stack, i32 %below
  %place = addrspacecast ptr %memory to ptr addrspace(3)
  %is.latest = icmp eq ptr addrspace(3) %place, %latest
  %new.top = select i1 %is.latest, i32 %below, i32 %top
  store i32 %new.top, ptr addrspace(3) @stack.top, align 4
  ret void
heap:
  call void @heap.release(ptr %memory, i64 %size)
  ret void
}

define internal i32 @stack.padded(i64 %size) {
  %narrow = trunc i64 %size to i32
  %over = add i32 %narrow, 15
  %padded = and i32 %over, -16
  ret i32 %padded
}

define ptr @llvm_omp_target_dynamic_shared_alloc() {
  %shared = call ptr addrspace(3) @ompir.gpu.dynamic.shared()
  %flat = addrspacecast ptr addrspace(3) %shared to ptr
  ret ptr %flat
}
@llvm_omp_get_dynamic_shared = alias void (), ptr @llvm_omp_target_dynamic_shared_alloc
@__kmpc_get_dynamic_shared = alias void (), ptr @llvm_omp_target_dynamic_shared_alloc
