; Parallel regions.

; Where the workers find a region's arguments, and room for all but very long lists.
@arguments = internal addrspace(3) global ptr undef, align 8
@arguments.room = internal addrspace(3) global [24 x ptr] undef, align 8

; Stands for `__kmpc_parallel_51` and `_60`. `%region` takes the argument array; `%work` is what a
; state machine knows the region by. `%has.loops` if it may reach a loop of `dynamic_loops.ll`, and
; `%has.doacross` one of `doacross.ll`.
define void @__ompir_parallel(i32 %if, i32 %threads, ptr %region, ptr %work, ptr %arguments, i64 %count, i1 %has.loops, i1 %has.doacross) {
  %outer = call i32 @settings.enter.region()
  %wide.outer = call i64 @__ompir_wide_settings()
  call void @run.region(i32 %if, i32 %threads, ptr %region, ptr %work, ptr %arguments, i64 %count, i1 %has.loops, i1 %has.doacross)
  call void @__ompir_set_wide_settings(i64 %wide.outer)
  call void @settings.set(i32 %outer)
  ret void
}

define internal void @run.region(i32 %if, i32 %threads, ptr %region, ptr %work, ptr %arguments, i64 %count, i1 %has.loops, i1 %has.doacross) {
entry:
  %level = call i32 @context.level()
  %is.outermost = icmp eq i32 %level, 0
  br i1 %is.outermost, label %outermost, label %nested
nested:
  %context = call i32 @__ompir_context()
  %deeper = add i32 %context, 32
  call void @__ompir_enter(i32 %deeper)
  call void %region(ptr %arguments)
  ret void
outermost:
  %wanted = call i32 @threads.wanted(i32 %if, i32 %threads)
  %is.generic = call i1 @context.is.generic()
  br i1 %is.generic, label %generic, label %spmd
generic:
  call void @run.on.workers(i32 %wanted, ptr %region, ptr %work, ptr %arguments, i64 %count, i1 %has.loops, i1 %has.doacross)
  ret void
spmd:
  call void @loops.clear.together(i1 %has.loops)
  call void @progress.clear.own(i1 %has.doacross)
  %wants.all = call i1 @__ompir_known_zero(i32 %wanted)
  br i1 %wants.all, label %block, label %part
block:
  call void @run.on.block(ptr %region, ptr %arguments)
  ret void
part:
  call void @run.on.part(i32 %wanted, ptr %region, ptr %arguments)
  ret void
}

; 0 stands for as many as there are.
define internal i32 @threads.wanted(i32 %if, i32 %threads) {
  %default = call i32 @settings.threads()
  %levels = call i32 @omp_get_max_active_levels()
  %has.clause = icmp sgt i32 %threads, 0
  %parallel = select i1 %has.clause, i32 %threads, i32 %default
  %is.declined = icmp eq i32 %if, 0
  %is.forbidden = icmp eq i32 %levels, 0
  %is.serial = or i1 %is.declined, %is.forbidden
  %wanted = select i1 %is.serial, i32 1, i32 %parallel
  ret i32 %wanted
}

define internal i32 @threads.granted(i32 %wanted) {
  %limit = call i32 @team.limit()
  %wants.all = icmp eq i32 %wanted, 0
  %capped = call i32 @llvm.smin.i32(i32 %wanted, i32 %limit)
  %granted = select i1 %wants.all, i32 %limit, i32 %capped
  ret i32 %granted
}

define internal void @run.on.block(ptr %region, ptr %arguments) {
  call void @ompir.gpu.barrier()
  %context = call i32 @context.of.region(i32 1)
  call void @__ompir_enter(i32 %context)
  call void %region(ptr %arguments)
  call void @ompir.gpu.barrier()
  ret void
}

define internal void @run.on.part(i32 %wanted, ptr %region, ptr %arguments) {
entry:
  %is.main = call i1 @is.main.thread()
  br i1 %is.main, label %open, label %join
open:
  %size = call i32 @threads.granted(i32 %wanted)
  call void @part.open(i32 %size)
  br label %join
join:
  call void @ompir.gpu.barrier()
  %is.member = call i1 @part.join()
  br i1 %is.member, label %run, label %ended
run:
  %context = call i32 @context.of.region(i32 2)
  call void @__ompir_enter(i32 %context)
  call void %region(ptr %arguments)
  call void @part.finish()
  br label %ended
ended:
  call void @ompir.gpu.barrier()
  ret void
}

; A block of one warp has no workers, so the main thread must be able to run any region itself.
define internal void @run.on.workers(i32 %wanted, ptr %region, ptr %work, ptr %arguments, i64 %count, i1 %has.loops, i1 %has.doacross) {
entry:
  %size = call i32 @threads.granted(i32 %wanted)
  %is.alone = icmp eq i32 %size, 1
  br i1 %is.alone, label %alone, label %share
alone:
  %context = call i32 @context.of.region(i32 0)
  call void @__ompir_enter(i32 %context)
  call void %region(ptr %arguments)
  ret void
share:
  %bytes = shl i64 %count, 3
  %is.long = icmp ugt i64 %count, 24
  br i1 %is.long, label %allocate, label %fork
allocate:
  %allocated = call ptr @__ompir_heap_acquire(i64 %bytes, i1 true)
  br label %fork
fork:
  %copy = phi ptr [ %allocated, %allocate ], [ addrspacecast (ptr addrspace(3) @arguments.room to ptr), %share ]
  call void @arguments.copy(ptr %copy, ptr %arguments, i64 %count)
  store ptr %copy, ptr addrspace(3) @arguments, align 8
  store ptr %work, ptr addrspace(3) @work, align 8
  call void @settings.hand.down(i32 %size)
  call void @loops.clear(i1 %has.loops, i32 %size, i32 0, i32 1)
  call void @progress.clear(i1 %has.doacross, i32 %size)
  call void @part.open(i32 %size)
  call void @ompir.gpu.barrier()
  call void @part.follow()
  call void @ompir.gpu.barrier()
  br i1 %is.long, label %release, label %done
release:
  call void @heap.release(ptr %copy, i64 %bytes)
  br label %done
done:
  ret void
}

define internal void @arguments.copy(ptr %to, ptr %from, i64 %count) {
entry:
  %is.empty = icmp eq i64 %count, 0
  br i1 %is.empty, label %done, label %copy
copy:
  %bytes = shl i64 %count, 3
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 8 %from, i64 %bytes, i1 false)
  br label %done
done:
  ret void
}

define void @__kmpc_get_shared_variables(ptr %out) {
  %arguments = load ptr, ptr addrspace(3) @arguments, align 8
  store ptr %arguments, ptr %out, align 8
  ret void
}

define i16 @__kmpc_parallel_level(ptr %location, i32 %thread) {
  %level = call i32 @context.level()
  %narrow = trunc i32 %level to i16
  ret i16 %narrow
}

define void @__kmpc_push_proc_bind(ptr %location, i32 %thread, i32 %policy) {
  ret void
}
