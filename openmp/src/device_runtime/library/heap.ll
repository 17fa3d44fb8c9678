; The image's heap, which `heap.rs` lays out.
;
; It is four arenas, with granules of 16 bytes, 1 KiB, 64 KiB and 4 MiB. A block is a power of two in
; size, up to 64 granules, and aligned to that size within its arena. One bit for each granule says
; whether it is taken, so one atomic operation takes or releases a block.
;
; Each arena has a pool and a reserve. A full GPU may want more than the pools hold, and a team that
; has half of what it needs could wait for ever for another that has the rest. So the reserves belong
; to one team at a time. That team never waits, and so ends, and frees what the others are waiting for.

@__ompir_heap = internal addrspace(1) global [0 x i8] zeroinitializer, align 256
@__ompir_heap_taken = internal addrspace(1) global [0 x i64] zeroinitializer, align 8
; Each arena's pool, then its reserve: its offset, its size, and the number of its first word of bits.
@__ompir_heap_parts = internal addrspace(1) constant [24 x i32] zeroinitializer, align 4
; The reserves' team, counted from 1, in the high half. In the low one, how many blocks it has there.
@heap.owner = internal addrspace(1) global i64 0, align 8

; The logarithm of the size of the block that holds `%size` bytes. Above 28 there is none.
define internal i32 @heap.order(i64 %size) {
  %capped = call i64 @llvm.umin.i64(i64 %size, i64 536870912)
  %narrow = trunc i64 %capped to i32
  %at.least = call i32 @llvm.umax.i32(i32 %narrow, i32 16)
  %highest = sub i32 %at.least, 1
  %zeros = call i32 @llvm.ctlz.i32(i32 %highest, i1 true)
  %order = sub i32 32, %zeros
  ret i32 %order
}

define internal i32 @heap.arena(i32 %order) {
  %at.least = call i32 @llvm.umax.i32(i32 %order, i32 5)
  %above = sub i32 %at.least, 5
  %unbounded = udiv i32 %above, 6
  %arena = call i32 @llvm.umin.i32(i32 %unbounded, i32 3)
  ret i32 %arena
}

; A field of the pool (0) or the reserve (1) that has the blocks of this order.
define internal i32 @heap.field(i32 %order, i32 %part, i32 %field) {
  %arena = call i32 @heap.arena(i32 %order)
  %address = getelementptr inbounds [2 x [3 x i32]], ptr addrspace(1) @__ompir_heap_parts, i32 %arena, i32 %part, i32 %field
  %value = load i32, ptr addrspace(1) %address, align 4
  ret i32 %value
}

define internal i32 @heap.blocks(i32 %order, i32 %part) {
  %bytes = call i32 @heap.field(i32 %order, i32 %part, i32 1)
  %blocks = lshr i32 %bytes, %order
  %exists = icmp ule i32 %order, 28
  %usable = select i1 %exists, i32 %blocks, i32 0
  ret i32 %usable
}

; The word and the bits that stand for a block.
define internal { ptr addrspace(1), i64 } @heap.bits(i32 %order, i32 %part, i32 %block) {
  %arena = call i32 @heap.arena(i32 %order)
  %scale = mul i32 %arena, 6
  %granule.order = add i32 %scale, 4
  %count.order = sub i32 %order, %granule.order
  %granule = shl i32 %block, %count.order
  %first.word = call i32 @heap.field(i32 %order, i32 %part, i32 2)
  %words = lshr i32 %granule, 6
  %index = add i32 %first.word, %words
  %word = getelementptr inbounds i64, ptr addrspace(1) @__ompir_heap_taken, i32 %index
  %count = shl i32 1, %count.order
  %absent = sub i32 64, %count
  %wide.absent = zext i32 %absent to i64
  %ones = lshr i64 -1, %wide.absent
  %first = and i32 %granule, 63
  %wide.first = zext i32 %first to i64
  %mask = shl i64 %ones, %wide.first
  %with.word = insertvalue { ptr addrspace(1), i64 } poison, ptr addrspace(1) %word, 0
  %bits = insertvalue { ptr addrspace(1), i64 } %with.word, i64 %mask, 1
  ret { ptr addrspace(1), i64 } %bits
}

; Tries at most `%most` blocks, `%step` apart, from `%start` on, and gives null if none is free. An
; odd step visits them all.
define internal ptr @heap.search(i32 %order, i32 %part, i32 %start, i32 %step, i32 %most) noinline {
entry:
  %blocks = call i32 @heap.blocks(i32 %order, i32 %part)
  %last = sub i32 %blocks, 1
  %tries = call i32 @llvm.umin.i32(i32 %blocks, i32 %most)
  br label %next
next:
  %tried = phi i32 [ 0, %entry ], [ %next.tried, %look ], [ %next.tried, %undo ]
  %more = icmp ult i32 %tried, %tries
  br i1 %more, label %look, label %full
look:
  %next.tried = add i32 %tried, 1
  %skip = mul i32 %tried, %step
  %unwrapped = add i32 %start, %skip
  %block = and i32 %unwrapped, %last
  %bits = call { ptr addrspace(1), i64 } @heap.bits(i32 %order, i32 %part, i32 %block)
  %word = extractvalue { ptr addrspace(1), i64 } %bits, 0
  %mask = extractvalue { ptr addrspace(1), i64 } %bits, 1
  %seen = load atomic i64, ptr addrspace(1) %word syncscope("agent") monotonic, align 8
  %seen.taken = and i64 %seen, %mask
  %looks.free = icmp eq i64 %seen.taken, 0
  br i1 %looks.free, label %take, label %next
take:
  %old = atomicrmw or ptr addrspace(1) %word, i64 %mask syncscope("agent") acquire, align 8, !amdgpu.no.remote.memory !{}
  %clash = and i64 %old, %mask
  %is.ours = icmp eq i64 %clash, 0
  br i1 %is.ours, label %found, label %undo
undo:
  %set.by.us = xor i64 %mask, %clash
  %undone = atomicrmw xor ptr addrspace(1) %word, i64 %set.by.us syncscope("agent") monotonic, align 8, !amdgpu.no.remote.memory !{}
  br label %next
found:
  %base = call i32 @heap.field(i32 %order, i32 %part, i32 0)
  %within = shl i32 %block, %order
  %offset = add i32 %base, %within
  %place = getelementptr inbounds i8, ptr addrspace(1) @__ompir_heap, i32 %offset
  %flat = addrspacecast ptr addrspace(1) %place to ptr
  ret ptr %flat
full:
  ret ptr null
}

; Where a thread starts to search a pool. Neighbouring threads and teams start apart.
define internal i32 @heap.start() {
  %thread = call i32 @ompir.gpu.thread.id.x()
  %team = call i32 @ompir.gpu.block.id.x()
  %threads = call i32 @ompir.gpu.block.dim.x()
  %odd = or i32 %threads, 1
  %base = mul i32 %team, %odd
  %start = add i32 %base, %thread
  ret i32 %start
}

; Gives null if the pool has no room.
define internal ptr @__ompir_heap_try(i64 %size) noinline {
  %order = call i32 @heap.order(i64 %size)
  %start = call i32 @heap.start()
  %memory = call ptr @heap.search(i32 %order, i32 0, i32 %start, i32 324011, i32 -1)
  ret ptr %memory
}

; Waits for room. It stops the kernel only if one team needs more than a reserve holds. The flag, which
; says that one thread asks for its whole team, is for `heap.rs`.
define internal ptr @__ompir_heap_acquire(i64 %size, i1 %is.for.team) noinline {
entry:
  %order = call i32 @heap.order(i64 %size)
  %first = call i32 @heap.start()
  br label %pool
pool:
  %start = phi i32 [ %first, %entry ], [ %next.start, %wait ]
  %pause = phi i32 [ 32, %entry ], [ %next.pause, %wait ]
  %pooled = call ptr @heap.search(i32 %order, i32 0, i32 %start, i32 324011, i32 8)
  %is.served = icmp ne ptr %pooled, null
  br i1 %is.served, label %done, label %claim
claim:
  %is.owner = call i1 @heap.join()
  br i1 %is.owner, label %reserve, label %wait
wait:
  call void @sleep.about(i32 %pause)
  %doubled = shl i32 %pause, 1
  %next.pause = call i32 @llvm.umin.i32(i32 %doubled, i32 4096)
  %next.start = add i32 %start, 2592088
  br label %pool
reserve:
  %thread = call i32 @ompir.gpu.thread.id.x()
  %reserved = call ptr @heap.search(i32 %order, i32 1, i32 %thread, i32 1, i32 -1)
  %fits = icmp ne ptr %reserved, null
  call void @require(i1 %fits)
  ret ptr %reserved
done:
  ret ptr %pooled
}

; Counts one more block for this team in the reserves, unless they are another's.
define internal i1 @heap.join() {
entry:
  %team = call i32 @ompir.gpu.block.id.x()
  %wide.team = zext i32 %team to i64
  %tag = add i64 %wide.team, 1
  %seen = load atomic i64, ptr addrspace(1) @heap.owner syncscope("agent") monotonic, align 8
  %is.free = icmp eq i64 %seen, 0
  br i1 %is.free, label %take, label %compare
take:
  %high = shl i64 %tag, 32
  %first = or i64 %high, 1
  %outcome = cmpxchg ptr addrspace(1) @heap.owner, i64 0, i64 %first syncscope("agent") acquire monotonic, align 8
  %is.taken = extractvalue { i64, i1 } %outcome, 1
  ret i1 %is.taken
compare:
  %seen.tag = lshr i64 %seen, 32
  %looks.ours = icmp eq i64 %seen.tag, %tag
  br i1 %looks.ours, label %count, label %fail
count:
  %old = atomicrmw add ptr addrspace(1) @heap.owner, i64 1 syncscope("agent") acquire, align 8
  %old.tag = lshr i64 %old, 32
  %is.ours = icmp eq i64 %old.tag, %tag
  br i1 %is.ours, label %joined, label %undo
undo:
  call void @__ompir_heap_leave()
  br label %fail
joined:
  ret i1 true
fail:
  ret i1 false
}

; Counts one block less, and with the last gives the reserves up.
define void @__ompir_heap_leave() {
entry:
  %old = atomicrmw add ptr addrspace(1) @heap.owner, i64 -1 syncscope("agent") release, align 8
  %count = trunc i64 %old to i32
  %was.last = icmp eq i32 %count, 1
  br i1 %was.last, label %give.up, label %done
give.up:
  %empty = sub i64 %old, 1
  %outcome = cmpxchg ptr addrspace(1) @heap.owner, i64 %empty, i64 0 syncscope("agent") monotonic monotonic, align 8
  br label %done
done:
  ret void
}

; Waits until the reserves are this team's, and keeps them so until `__ompir_heap_leave`. A thread does
; this before it takes a lock under which it may allocate, so that it never waits for the heap while it
; has what the reserves' team may be waiting for.
define void @__ompir_heap_claim() noinline {
entry:
  br label %try
try:
  %pause = phi i32 [ 32, %entry ], [ %next.pause, %wait ]
  %is.owner = call i1 @heap.join()
  br i1 %is.owner, label %done, label %wait
wait:
  call void @sleep.about(i32 %pause)
  %doubled = shl i32 %pause, 1
  %next.pause = call i32 @llvm.umin.i32(i32 %doubled, i32 4096)
  br label %try
done:
  ret void
}

define internal i32 @heap.offset(ptr %memory) {
  %global = addrspacecast ptr %memory to ptr addrspace(1)
  %address = ptrtoint ptr addrspace(1) %global to i64
  %start = ptrtoint ptr addrspace(1) @__ompir_heap to i64
  %wide.offset = sub i64 %address, %start
  %offset = trunc i64 %wide.offset to i32
  ret i32 %offset
}

define internal void @heap.release(ptr %memory, i64 %size) noinline {
entry:
  %order = call i32 @heap.order(i64 %size)
  %offset = call i32 @heap.offset(ptr %memory)
  %reserve = call i32 @heap.field(i32 %order, i32 1, i32 0)
  %is.reserved = icmp uge i32 %offset, %reserve
  %part = zext i1 %is.reserved to i32
  %base = call i32 @heap.field(i32 %order, i32 %part, i32 0)
  %within = sub i32 %offset, %base
  %block = lshr i32 %within, %order
  %bits = call { ptr addrspace(1), i64 } @heap.bits(i32 %order, i32 %part, i32 %block)
  %word = extractvalue { ptr addrspace(1), i64 } %bits, 0
  %mask = extractvalue { ptr addrspace(1), i64 } %bits, 1
  ; The bits are set, so adding clears them, and that is one instruction on any memory.
  %negated = sub i64 0, %mask
  %old = atomicrmw add ptr addrspace(1) %word, i64 %negated syncscope("agent") release, align 8
  br i1 %is.reserved, label %leave, label %done
leave:
  call void @__ompir_heap_leave()
  br label %done
done:
  ret void
}
