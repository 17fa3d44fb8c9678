; OpenMP's allocators. All of them draw on the image's heap.
;
; An allocator has a number of 32 bits. Those below 1024 are predefined, and are their own handles.
; One from `omp_init_allocator` is 1024 more than the place of its traits in the heap, and its handle
; has a mark in the high half. Any other handle is the host's, or one that clang never set, and
; stands for `omp_default_mem_alloc`.
;
; The traits are the alignment, the size of the pool, how much of that is taken, the fallback as
; `omp_alloctrait_value_t` numbers it, and the allocator to fall back on.
;
; Four words precede the caller's memory: how far into its block that is, the size of the block, the
; size that was asked for, and the allocator that it counts against.

define internal i32 @allocator.of(i64 %handle) {
  %mark = lshr i64 %handle, 32
  %is.marked = icmp eq i64 %mark, 2701131949
  %is.predefined = icmp ult i64 %handle, 1024
  %is.ours = or i1 %is.marked, %is.predefined
  %low = trunc i64 %handle to i32
  %allocator = select i1 %is.ours, i32 %low, i32 1
  ret i32 %allocator
}

define internal i64 @allocator.handle(i32 %allocator) {
  %has.traits = icmp uge i32 %allocator, 1024
  %mark = select i1 %has.traits, i64 2701131949, i64 0
  %high = shl i64 %mark, 32
  %low = zext i32 %allocator to i64
  %handle = or i64 %high, %low
  ret i64 %handle
}

define internal ptr addrspace(1) @allocator.place(i32 %allocator) {
  %offset = sub i32 %allocator, 1024
  %traits = getelementptr inbounds i8, ptr addrspace(1) @__ompir_heap, i32 %offset
  ret ptr addrspace(1) %traits
}

define internal i32 @allocator.or.default(i64 %handle) {
  %named = call i32 @allocator.of(i64 %handle)
  %is.named = icmp ne i32 %named, 0
  %set = call i32 @settings.allocator()
  %default = call i32 @llvm.umax.i32(i32 %set, i32 1)
  %allocator = select i1 %is.named, i32 %named, i32 %default
  ret i32 %allocator
}

define void @omp_set_default_allocator(i64 %handle) {
  %allocator = call i32 @allocator.of(i64 %handle)
  call void @settings.set.allocator(i32 %allocator)
  ret void
}

define i64 @omp_get_default_allocator() {
  %allocator = call i32 @allocator.or.default(i64 0)
  %handle = call i64 @allocator.handle(i32 %allocator)
  ret i64 %handle
}

define internal i1 @is.power.of.two(i64 %number) {
  %below = sub i64 %number, 1
  %through.lowest = xor i64 %number, %below
  %is.power = icmp ugt i64 %through.lowest, %below
  ret i1 %is.power
}

; The traits that say where memory lies, or who may use it, are all met by global memory. A value of -1
; is `omp_atv_default`. It gives `omp_null_allocator` for traits that make no sense.
define i64 @omp_init_allocator(i64 %space, i32 %count, ptr %list) noinline {
entry:
  br label %next
next:
  %index = phi i32 [ 0, %entry ], [ %following, %note ]
  %alignment = phi i64 [ 1, %entry ], [ %new.alignment, %note ]
  %pool = phi i64 [ -1, %entry ], [ %new.pool, %note ]
  %fallback = phi i64 [ 11, %entry ], [ %new.fallback, %note ]
  %other = phi i64 [ 0, %entry ], [ %new.other, %note ]
  %more = icmp slt i32 %index, %count
  br i1 %more, label %read, label %check
read:
  %key.field = getelementptr inbounds { i32, i64 }, ptr %list, i32 %index, i32 0
  %value.field = getelementptr inbounds { i32, i64 }, ptr %list, i32 %index, i32 1
  %stated.key = load i32, ptr %key.field, align 4
  %value = load i64, ptr %value.field, align 8
  %from.first = sub i32 %stated.key, 1
  %is.known = icmp ult i32 %from.first, 14
  br i1 %is.known, label %note, label %fail
note:
  %is.default = icmp eq i64 %value, -1
  %key = select i1 %is.default, i32 0, i32 %stated.key
  %is.alignment = icmp eq i32 %key, 2
  %is.pool = icmp eq i32 %key, 4
  %is.fallback = icmp eq i32 %key, 5
  %is.other = icmp eq i32 %key, 6
  %new.alignment = select i1 %is.alignment, i64 %value, i64 %alignment
  %new.pool = select i1 %is.pool, i64 %value, i64 %pool
  %new.fallback = select i1 %is.fallback, i64 %value, i64 %fallback
  %new.other = select i1 %is.other, i64 %value, i64 %other
  %following = add nuw nsw i32 %index, 1
  br label %next
check:
  %aligns = call i1 @is.power.of.two(i64 %alignment)
  %has.other = icmp ne i64 %other, 0
  %fallbacks = select i1 %has.other, i64 4, i64 3
  %which = sub i64 %fallback, 11
  %falls.back = icmp ult i64 %which, %fallbacks
  %is.valid = and i1 %aligns, %falls.back
  br i1 %is.valid, label %allocate, label %fail
allocate:
  %block = call ptr @__ompir_heap_try(i64 32)
  %is.full = icmp eq ptr %block, null
  br i1 %is.full, label %fail, label %fill
fill:
  %traits = addrspacecast ptr %block to ptr addrspace(1)
  %narrow.fallback = trunc i64 %fallback to i32
  %other.allocator = call i32 @allocator.of(i64 %other)
  %pool.field = getelementptr inbounds { i64, i64, i64, i32, i32 }, ptr addrspace(1) %traits, i32 0, i32 1
  %taken.field = getelementptr inbounds { i64, i64, i64, i32, i32 }, ptr addrspace(1) %traits, i32 0, i32 2
  %fallback.field = getelementptr inbounds { i64, i64, i64, i32, i32 }, ptr addrspace(1) %traits, i32 0, i32 3
  %other.field = getelementptr inbounds { i64, i64, i64, i32, i32 }, ptr addrspace(1) %traits, i32 0, i32 4
  store i64 %alignment, ptr addrspace(1) %traits, align 8
  store i64 %pool, ptr addrspace(1) %pool.field, align 8
  store i64 0, ptr addrspace(1) %taken.field, align 8
  store i32 %narrow.fallback, ptr addrspace(1) %fallback.field, align 8
  store i32 %other.allocator, ptr addrspace(1) %other.field, align 4
  %offset = call i32 @heap.offset(ptr %block)
  %allocator = add i32 %offset, 1024
  %handle = call i64 @allocator.handle(i32 %allocator)
  ret i64 %handle
fail:
  ret i64 0
}

define void @omp_destroy_allocator(i64 %handle) {
entry:
  %allocator = call i32 @allocator.of(i64 %handle)
  %has.traits = icmp uge i32 %allocator, 1024
  br i1 %has.traits, label %release, label %done
release:
  %traits = call ptr addrspace(1) @allocator.place(i32 %allocator)
  %block = addrspacecast ptr addrspace(1) %traits to ptr
  call void @heap.release(ptr %block, i64 32)
  br label %done
done:
  ret void
}

; Counts `%size` more bytes against the pool, unless that has no room for them.
define internal i1 @pool.take(ptr addrspace(1) %traits, i64 %size) {
entry:
  %pool.field = getelementptr inbounds { i64, i64, i64, i32, i32 }, ptr addrspace(1) %traits, i32 0, i32 1
  %taken.field = getelementptr inbounds { i64, i64, i64, i32, i32 }, ptr addrspace(1) %traits, i32 0, i32 2
  %pool = load i64, ptr addrspace(1) %pool.field, align 8
  %is.bounded = icmp ne i64 %pool, -1
  br i1 %is.bounded, label %try, label %granted
try:
  %taken = phi i64 [ 0, %entry ], [ %seen, %swap ]
  %room = sub i64 %pool, %taken
  %fits = icmp ule i64 %size, %room
  br i1 %fits, label %swap, label %refused
swap:
  %more = add i64 %taken, %size
  %outcome = cmpxchg ptr addrspace(1) %taken.field, i64 %taken, i64 %more syncscope("agent") monotonic monotonic, align 8
  %seen = extractvalue { i64, i1 } %outcome, 0
  %is.swapped = extractvalue { i64, i1 } %outcome, 1
  br i1 %is.swapped, label %granted, label %try
granted:
  ret i1 true
refused:
  ret i1 false
}

; Nobody looks at the count of a pool that has no bound.
define internal void @pool.give.back(ptr addrspace(1) %traits, i64 %size) {
  %taken.field = getelementptr inbounds { i64, i64, i64, i32, i32 }, ptr addrspace(1) %traits, i32 0, i32 2
  %negated = sub i64 0, %size
  %old = atomicrmw add ptr addrspace(1) %taken.field, i64 %negated syncscope("agent") monotonic, align 8
  ret void
}

; The size of a block with room for the record and for padding. The heap has none near the caps.
define internal i64 @allocation.total(i64 %alignment, i64 %size) {
  %padding = call i64 @llvm.umax.i64(i64 %alignment, i64 16)
  %capped.padding = call i64 @llvm.umin.i64(i64 %padding, i64 1073741824)
  %capped = call i64 @llvm.umin.i64(i64 %size, i64 1073741824)
  %total = add i64 %capped, %capped.padding
  ret i64 %total
}

define internal ptr @allocation.field(ptr %memory, i32 %field) {
  %place = getelementptr inbounds [4 x i32], ptr %memory, i32 -1, i32 %field
  ret ptr %place
}

define internal i64 @allocation.get(ptr %memory, i32 %field) {
  %place = call ptr @allocation.field(ptr %memory, i32 %field)
  %narrow = load i32, ptr %place, align 4
  %value = zext i32 %narrow to i64
  ret i64 %value
}

define internal void @allocation.set(ptr %memory, i32 %field, i64 %value) {
  %place = call ptr @allocation.field(ptr %memory, i32 %field)
  %narrow = trunc i64 %value to i32
  store i32 %narrow, ptr %place, align 4
  ret void
}

; Gives the caller's part of `%block`, and notes the way back.
define internal ptr @allocation.in(ptr %block, i64 %total, i64 %alignment) {
  %padding = call i64 @llvm.umax.i64(i64 %alignment, i64 16)
  %address = ptrtoint ptr %block to i64
  %mask = sub i64 %padding, 1
  %excess = and i64 %address, %mask
  %skip = sub i64 %padding, %excess
  %memory = getelementptr inbounds i8, ptr %block, i64 %skip
  call void @allocation.set(ptr %memory, i32 0, i64 %skip)
  call void @allocation.set(ptr %memory, i32 1, i64 %total)
  ret ptr %memory
}

define internal void @allocation.release(ptr %memory) {
  %skip = call i64 @allocation.get(ptr %memory, i32 0)
  %total = call i64 @allocation.get(ptr %memory, i32 1)
  %back = sub i64 0, %skip
  %block = getelementptr inbounds i8, ptr %memory, i64 %back
  call void @heap.release(ptr %block, i64 %total)
  ret void
}

; What this gives may be kept for good, so it neither waits nor draws on the reserve.
define internal ptr @allocate.plainly(i64 %alignment, i64 %size, i32 %allocator) {
entry:
  %total = call i64 @allocation.total(i64 %alignment, i64 %size)
  %block = call ptr @__ompir_heap_try(i64 %total)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %fail, label %record
record:
  %memory = call ptr @allocation.in(ptr %block, i64 %total, i64 %alignment)
  %wide.allocator = zext i32 %allocator to i64
  call void @allocation.set(ptr %memory, i32 2, i64 %size)
  call void @allocation.set(ptr %memory, i32 3, i64 %wide.allocator)
  ret ptr %memory
fail:
  ret ptr null
}

; Follows the chain of fallbacks. Each keeps the alignment of those before it.
define internal ptr @allocate.by.traits(i64 %asked, i64 %size, i32 %first) noinline {
entry:
  br label %next
next:
  %allocator = phi i32 [ %first, %entry ], [ %other, %delegate ], [ 1, %fall.back ]
  %so.far = phi i64 [ %asked, %entry ], [ %alignment, %delegate ], [ %alignment, %fall.back ]
  %has.traits = icmp uge i32 %allocator, 1024
  br i1 %has.traits, label %count, label %predefined
predefined:
  %last = call ptr @allocate.plainly(i64 %so.far, i64 %size, i32 %allocator)
  ret ptr %last
count:
  %traits = call ptr addrspace(1) @allocator.place(i32 %allocator)
  %own.alignment = load i64, ptr addrspace(1) %traits, align 8
  %alignment = call i64 @llvm.umax.i64(i64 %so.far, i64 %own.alignment)
  %fits = call i1 @pool.take(ptr addrspace(1) %traits, i64 %size)
  br i1 %fits, label %allocate, label %fall.back
allocate:
  %memory = call ptr @allocate.plainly(i64 %alignment, i64 %size, i32 %allocator)
  %failed = icmp eq ptr %memory, null
  br i1 %failed, label %undo, label %done
done:
  ret ptr %memory
undo:
  call void @pool.give.back(ptr addrspace(1) %traits, i64 %size)
  br label %fall.back
fall.back:
  %fallback.field = getelementptr inbounds { i64, i64, i64, i32, i32 }, ptr addrspace(1) %traits, i32 0, i32 3
  %fallback = load i32, ptr addrspace(1) %fallback.field, align 8
  switch i32 %fallback, label %next [ i32 12, label %fail
                                      i32 13, label %abort
                                      i32 14, label %delegate ]
delegate:
  %other.field = getelementptr inbounds { i64, i64, i64, i32, i32 }, ptr addrspace(1) %traits, i32 0, i32 4
  %other = load i32, ptr addrspace(1) %other.field, align 4
  br label %next
abort:
  call void @llvm.trap()
  unreachable
fail:
  ret ptr null
}

define internal ptr @allocate(i64 %alignment, i64 %size, i32 %allocator) {
entry:
  %has.size = icmp ne i64 %size, 0
  %aligns = call i1 @is.power.of.two(i64 %alignment)
  %is.valid = and i1 %has.size, %aligns
  br i1 %is.valid, label %choose, label %fail
choose:
  %has.traits = icmp uge i32 %allocator, 1024
  br i1 %has.traits, label %by.traits, label %plainly
by.traits:
  %fitting = call ptr @allocate.by.traits(i64 %alignment, i64 %size, i32 %allocator)
  ret ptr %fitting
plainly:
  %memory = call ptr @allocate.plainly(i64 %alignment, i64 %size, i32 %allocator)
  ret ptr %memory
fail:
  ret ptr null
}

define ptr @omp_aligned_alloc(i64 %alignment, i64 %size, i64 %handle) {
  %allocator = call i32 @allocator.or.default(i64 %handle)
  %memory = call ptr @allocate(i64 %alignment, i64 %size, i32 %allocator)
  ret ptr %memory
}

define ptr @omp_alloc(i64 %size, i64 %handle) {
  %memory = call ptr @omp_aligned_alloc(i64 16, i64 %size, i64 %handle)
  ret ptr %memory
}

; The caps keep the product from wrapping, and too large for the heap.
define ptr @omp_aligned_calloc(i64 %alignment, i64 %count, i64 %each, i64 %handle) {
entry:
  %capped.count = call i64 @llvm.umin.i64(i64 %count, i64 1073741824)
  %capped.each = call i64 @llvm.umin.i64(i64 %each, i64 1073741824)
  %size = mul nuw i64 %capped.count, %capped.each
  %memory = call ptr @omp_aligned_alloc(i64 %alignment, i64 %size, i64 %handle)
  %failed = icmp eq ptr %memory, null
  br i1 %failed, label %done, label %clear
clear:
  call void @llvm.memset.p0.i64(ptr align 16 %memory, i8 0, i64 %size, i1 false)
  br label %done
done:
  ret ptr %memory
}

define ptr @omp_calloc(i64 %count, i64 %each, i64 %handle) {
  %memory = call ptr @omp_aligned_calloc(i64 16, i64 %count, i64 %each, i64 %handle)
  ret ptr %memory
}

; With `omp_null_allocator` the memory stays with the allocator that it came from.
define ptr @omp_realloc(ptr %old, i64 %size, i64 %handle, i64 %old.handle) {
entry:
  %is.first = icmp eq ptr %old, null
  br i1 %is.first, label %first, label %again
first:
  %fresh = call ptr @omp_alloc(i64 %size, i64 %handle)
  ret ptr %fresh
again:
  %named = call i32 @allocator.of(i64 %handle)
  %is.named = icmp ne i32 %named, 0
  %wide.same = call i64 @allocation.get(ptr %old, i32 3)
  %same = trunc i64 %wide.same to i32
  %allocator = select i1 %is.named, i32 %named, i32 %same
  %new = call ptr @allocate(i64 16, i64 %size, i32 %allocator)
  %is.null = icmp eq ptr %new, null
  br i1 %is.null, label %nothing, label %copy
nothing:
  %is.empty = icmp eq i64 %size, 0
  br i1 %is.empty, label %free, label %done
copy:
  %old.size = call i64 @allocation.get(ptr %old, i32 2)
  %kept = call i64 @llvm.umin.i64(i64 %old.size, i64 %size)
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %new, ptr align 16 %old, i64 %kept, i1 false)
  br label %free
free:
  call void @omp_free(ptr %old, i64 0)
  br label %done
done:
  ret ptr %new
}

define void @omp_free(ptr %memory, i64 %handle) {
entry:
  %is.null = icmp eq ptr %memory, null
  br i1 %is.null, label %done, label %look
look:
  %wide.allocator = call i64 @allocation.get(ptr %memory, i32 3)
  %has.traits = icmp uge i64 %wide.allocator, 1024
  br i1 %has.traits, label %count, label %release
count:
  %allocator = trunc i64 %wide.allocator to i32
  %traits = call ptr addrspace(1) @allocator.place(i32 %allocator)
  %size = call i64 @allocation.get(ptr %memory, i32 2)
  call void @pool.give.back(ptr addrspace(1) %traits, i64 %size)
  br label %release
release:
  call void @allocation.release(ptr %memory)
  br label %done
done:
  ret void
}

; A variable's memory. There is no way to fail, so this waits for room, and heeds no trait but the alignment.
define ptr @__kmpc_aligned_alloc(i32 %thread, i64 %asked, i64 %size, ptr %handle) {
entry:
  %is.null = icmp eq ptr %handle, null
  br i1 %is.null, label %allocate, label %look
look:
  %bits = ptrtoint ptr %handle to i64
  %allocator = call i32 @allocator.of(i64 %bits)
  %has.traits = icmp uge i32 %allocator, 1024
  br i1 %has.traits, label %align, label %allocate
align:
  %traits = call ptr addrspace(1) @allocator.place(i32 %allocator)
  %own = load i64, ptr addrspace(1) %traits, align 8
  %stricter = call i64 @llvm.umax.i64(i64 %asked, i64 %own)
  %aligned = call ptr @allocate.variable(i64 %stricter, i64 %size)
  ret ptr %aligned
allocate:
  %memory = call ptr @allocate.variable(i64 %asked, i64 %size)
  ret ptr %memory
}

define internal ptr @allocate.variable(i64 %alignment, i64 %size) {
  %total = call i64 @allocation.total(i64 %alignment, i64 %size)
  %block = call ptr @__ompir_heap_acquire(i64 %total, i1 false)
  %memory = call ptr @allocation.in(ptr %block, i64 %total, i64 %alignment)
  ret ptr %memory
}

define ptr @__kmpc_alloc(i32 %thread, i64 %size, ptr %handle) {
  %memory = call ptr @__kmpc_aligned_alloc(i32 0, i64 16, i64 %size, ptr %handle)
  ret ptr %memory
}

define void @__kmpc_free(i32 %thread, ptr %memory, ptr %handle) {
entry:
  %is.null = icmp eq ptr %memory, null
  br i1 %is.null, label %done, label %release
release:
  call void @allocation.release(ptr %memory)
  br label %done
done:
  ret void
}
