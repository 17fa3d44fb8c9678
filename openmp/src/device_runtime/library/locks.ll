; Locks, and the ones behind `critical`.
;
; A thread that waits only loads the lock, which leaves it in the cache for everyone, and sleeps for
; longer each time. Once it is free, one lane asks for it on behalf of its warp. The linker calls
; `__ompir_try_lock` until it gives true: see `waits.rs`.

define internal i1 @lock.is.free(ptr %lock) {
  %seen = load atomic i32, ptr %lock syncscope("agent") monotonic, align 4
  %is.free = icmp eq i32 %seen, 0
  ret i1 %is.free
}

define internal i1 @lock.seize(ptr %lock) {
  %old = atomicrmw xchg ptr %lock, i32 1 syncscope("agent") acquire, align 4
  %taken = icmp eq i32 %old, 0
  ret i1 %taken
}

; Of the lanes that are here, the first may ask, and so may those that want another lock than it does.
; `%company` is 0 if lanes come one by one, 1 if all want the same lock, and otherwise 2.
define internal i1 @lock.elects(ptr %lock, i32 %company) {
entry:
  %is.alone = icmp eq i32 %company, 0
  br i1 %is.alone, label %alone, label %several
alone:
  ret i1 true
several:
  %is.uniform = icmp eq i32 %company, 1
  %lanes = call i64 @ompir.gpu.active.mask()
  %wide.first = call i64 @llvm.cttz.i64(i64 %lanes, i1 true)
  %first = trunc i64 %wide.first to i32
  %lane = call i32 @ompir.gpu.lane.id()
  %is.first = icmp eq i32 %lane, %first
  br i1 %is.uniform, label %same, label %compare
same:
  ret i1 %is.first
compare:
  %mine = ptrtoint ptr %lock to i32
  %theirs = call i32 @ompir.gpu.shuffle(i64 %lanes, i32 %mine, i32 %first)
  %differs = icmp ne i32 %mine, %theirs
  %asks = or i1 %is.first, %differs
  ret i1 %asks
}

; `%slept` starts at 0, and counts the nanoseconds since the lock was last seen free.
define i1 @__ompir_try_lock(ptr %lock, ptr %slept, i32 %company) {
entry:
  %is.free = call i1 @lock.is.free(ptr %lock)
  br i1 %is.free, label %elect, label %back.off
elect:
  store i32 0, ptr %slept, align 4
  %asks = call i1 @lock.elects(ptr %lock, i32 %company)
  br i1 %asks, label %ask, label %failed
ask:
  %taken = call i1 @lock.seize(ptr %lock)
  ret i1 %taken
back.off:
  call void @lock.back.off(ptr %slept)
  br label %failed
failed:
  ret i1 false
}

define internal void @lock.back.off(ptr %slept) {
  %so.far = load i32, ptr %slept, align 4
  %time = add nuw nsw i32 %so.far, 32
  call void @sleep.about(i32 %time)
  %total = add nuw nsw i32 %so.far, %time
  %capped = call i32 @llvm.umin.i32(i32 %total, i32 4064)
  store i32 %capped, ptr %slept, align 4
  ret void
}

define i32 @omp_test_lock(ptr %lock) {
entry:
  %is.free = call i1 @lock.is.free(ptr %lock)
  br i1 %is.free, label %ask, label %failed
ask:
  %taken = call i1 @lock.seize(ptr %lock)
  %result = zext i1 %taken to i32
  ret i32 %result
failed:
  ret i32 0
}

define void @omp_unset_lock(ptr %lock) {
  store atomic i32 0, ptr %lock syncscope("agent") release, align 4
  ret void
}
@omp_init_lock = alias void (), ptr @omp_unset_lock

define void @omp_init_lock_with_hint(ptr %lock, i32 %hint) {
  call void @omp_unset_lock(ptr %lock)
  ret void
}

define void @omp_destroy_lock(ptr %lock) {
  ret void
}
@omp_destroy_nest_lock = alias void (), ptr @omp_destroy_lock

define void @__kmpc_end_critical(ptr %location, i32 %thread, ptr %lock) {
  call void @omp_unset_lock(ptr %lock)
  ret void
}

; A nestable lock has 64 bits: its owner's block, its owner's thread in 10, and its depth in the low 23.
; It is 0 while it is free, and otherwise only its owner changes it.

define internal i64 @nest.owner() {
  %narrow.block = call i32 @ompir.gpu.block.id.x()
  %narrow.thread = call i32 @ompir.gpu.thread.id.x()
  %block = zext i32 %narrow.block to i64
  %thread = zext i32 %narrow.thread to i64
  %first = shl i64 %block, 10
  %number = or i64 %first, %thread
  %owner = shl i64 %number, 23
  ret i64 %owner
}

; Gives the new depth, or 0.
define i32 @omp_test_nest_lock(ptr %lock) {
entry:
  %owner = call i64 @nest.owner()
  %seen = load atomic i64, ptr %lock syncscope("agent") monotonic, align 8
  %is.free = icmp eq i64 %seen, 0
  br i1 %is.free, label %ask, label %compare
ask:
  %once = or i64 %owner, 1
  %outcome = cmpxchg ptr %lock, i64 0, i64 %once syncscope("agent") acquire monotonic, align 8
  %taken = extractvalue { i64, i1 } %outcome, 1
  %result = zext i1 %taken to i32
  ret i32 %result
compare:
  %depth = xor i64 %seen, %owner
  %is.ours = icmp ult i64 %depth, 8388608
  br i1 %is.ours, label %deepen, label %failed
deepen:
  %has.room = icmp ne i64 %depth, 8388607
  call void @require(i1 %has.room)
  %deeper = add i64 %seen, 1
  store atomic i64 %deeper, ptr %lock syncscope("agent") monotonic, align 8
  %narrow = trunc i64 %depth to i32
  %new.depth = add i32 %narrow, 1
  ret i32 %new.depth
failed:
  ret i32 0
}

define i1 @__ompir_try_nest_lock(ptr %lock, ptr %slept) {
entry:
  %depth = call i32 @omp_test_nest_lock(ptr %lock)
  %taken = icmp ne i32 %depth, 0
  br i1 %taken, label %done, label %back.off
back.off:
  call void @lock.back.off(ptr %slept)
  br label %done
done:
  ret i1 %taken
}

define void @omp_unset_nest_lock(ptr %lock) {
  %seen = load atomic i64, ptr %lock syncscope("agent") monotonic, align 8
  %depth = and i64 %seen, 8388607
  %is.last = icmp ule i64 %depth, 1
  %shallower = sub i64 %seen, 1
  %new = select i1 %is.last, i64 0, i64 %shallower
  store atomic i64 %new, ptr %lock syncscope("agent") release, align 8
  ret void
}

define void @omp_init_nest_lock(ptr %lock) {
  store atomic i64 0, ptr %lock syncscope("agent") release, align 8
  ret void
}

define void @omp_init_nest_lock_with_hint(ptr %lock, i32 %hint) {
  call void @omp_init_nest_lock(ptr %lock)
  ret void
}
