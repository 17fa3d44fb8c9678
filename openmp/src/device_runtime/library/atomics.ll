; Atomic operations on objects that are too large, or not aligned enough, for the hardware's own.
; `atomics.rs` puts each in a critical section, with the object's lock.
;
; Other code may know that a word is aligned, and then takes no lock. So such an object gets the
; hardware's operation here too.

@atomic.locks = internal global [1024 x i32] zeroinitializer, align 4

; Fibonacci hashing spreads the elements of an array, whatever their size.
define ptr @__ompir_atomic_lock(ptr %object) {
  %address = ptrtoint ptr %object to i32
  %mixed = mul i32 %address, -1640531527
  %index = lshr i32 %mixed, 22
  %lock = getelementptr inbounds i32, ptr @atomic.locks, i32 %index
  ret ptr %lock
}

define internal i1 @are.multiples(ptr %first, ptr %second, i64 %size, i64 %unit) {
  %first.address = ptrtoint ptr %first to i64
  %second.address = ptrtoint ptr %second to i64
  %addresses = or i64 %first.address, %second.address
  %all = or i64 %addresses, %size
  %mask = sub i64 %unit, 1
  %rest = and i64 %all, %mask
  %result = icmp eq i64 %rest, 0
  ret i1 %result
}

; The size of the object if the hardware has atomic operations on it, and else 0.
define internal i64 @word.size(i64 %size, ptr %object) {
entry:
  switch i64 %size, label %other [ i64 4, label %word  i64 8, label %word ]
word:
  %is.aligned = call i1 @are.multiples(ptr %object, ptr %object, i64 0, i64 %size)
  %result = select i1 %is.aligned, i64 %size, i64 0
  ret i64 %result
other:
  ret i64 0
}

define internal void @object.copy(i64 %size, ptr %to, ptr %from) {
entry:
  %is.aligned = call i1 @are.multiples(ptr %to, ptr %from, i64 %size, i64 4)
  br i1 %is.aligned, label %words, label %bytes
words:
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %to, ptr align 4 %from, i64 %size, i1 false)
  ret void
bytes:
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  ret void
}

define void @__ompir_atomic_load(i64 %size, ptr %object, ptr %result) {
entry:
  %word = call i64 @word.size(i64 %size, ptr %object)
  switch i64 %word, label %plain [ i64 4, label %narrow  i64 8, label %wide ]
narrow:
  %narrow.value = load atomic i32, ptr %object syncscope("agent") monotonic, align 4
  store i32 %narrow.value, ptr %result, align 1
  ret void
wide:
  %wide.value = load atomic i64, ptr %object syncscope("agent") monotonic, align 8
  store i64 %wide.value, ptr %result, align 1
  ret void
plain:
  call void @object.copy(i64 %size, ptr %result, ptr %object)
  ret void
}

define void @__ompir_atomic_store(i64 %size, ptr %object, ptr %new) {
entry:
  %word = call i64 @word.size(i64 %size, ptr %object)
  switch i64 %word, label %plain [ i64 4, label %narrow  i64 8, label %wide ]
narrow:
  %narrow.value = load i32, ptr %new, align 1
  store atomic i32 %narrow.value, ptr %object syncscope("agent") monotonic, align 4
  ret void
wide:
  %wide.value = load i64, ptr %new, align 1
  store atomic i64 %wide.value, ptr %object syncscope("agent") monotonic, align 8
  ret void
plain:
  call void @object.copy(i64 %size, ptr %object, ptr %new)
  ret void
}

define internal void @word.exchange.iN(ptr %object, ptr %new, ptr %result) {
  %value = load iN, ptr %new, align 1
  %old = atomicrmw xchg ptr %object, iN %value syncscope("agent") monotonic
  store iN %old, ptr %result, align 1
  ret void
}

; `%result` may be `%new`.
define void @__ompir_atomic_exchange(i64 %size, ptr %object, ptr %new, ptr %result) {
entry:
  %word = call i64 @word.size(i64 %size, ptr %object)
  switch i64 %word, label %test [ i64 4, label %narrow  i64 8, label %wide ]
narrow:
  call void @word.exchange.i32(ptr %object, ptr %new, ptr %result)
  ret void
wide:
  call void @word.exchange.i64(ptr %object, ptr %new, ptr %result)
  ret void
test:
  %index = phi i64 [ 0, %entry ], [ %next, %swap ]
  %more = icmp ult i64 %index, %size
  br i1 %more, label %swap, label %done
swap:
  %place = getelementptr inbounds i8, ptr %object, i64 %index
  %new.place = getelementptr inbounds i8, ptr %new, i64 %index
  %result.place = getelementptr inbounds i8, ptr %result, i64 %index
  %old.byte = load i8, ptr %place
  %new.byte = load i8, ptr %new.place
  store i8 %new.byte, ptr %place
  store i8 %old.byte, ptr %result.place
  %next = add nuw i64 %index, 1
  br label %test
done:
  ret void
}

define internal i1 @word.compare.exchange.iN(ptr %object, ptr %expected, ptr %new) {
entry:
  %wanted = load iN, ptr %expected, align 1
  %value = load iN, ptr %new, align 1
  %outcome = cmpxchg ptr %object, iN %wanted, iN %value syncscope("agent") monotonic monotonic
  %succeeded = extractvalue { iN, i1 } %outcome, 1
  br i1 %succeeded, label %done, label %report
report:
  %found = extractvalue { iN, i1 } %outcome, 0
  store iN %found, ptr %expected, align 1
  br label %done
done:
  ret i1 %succeeded
}

define internal i1 @object.equals(i64 %size, ptr %object, ptr %expected) {
entry:
  %is.aligned = call i1 @are.multiples(ptr %object, ptr %expected, i64 %size, i64 4)
  br i1 %is.aligned, label %test, label %bytes
test:
  %offset = phi i64 [ 0, %entry ], [ %next, %compare ]
  %is.same = phi i1 [ true, %entry ], [ %stays.same, %compare ]
  %more = icmp ult i64 %offset, %size
  br i1 %more, label %compare, label %done
compare:
  %place = getelementptr inbounds i8, ptr %object, i64 %offset
  %expected.place = getelementptr inbounds i8, ptr %expected, i64 %offset
  %found = load i32, ptr %place, align 4
  %wanted = load i32, ptr %expected.place, align 4
  %agrees = icmp eq i32 %found, %wanted
  %stays.same = and i1 %is.same, %agrees
  %next = add nuw i64 %offset, 4
  br label %test
done:
  ret i1 %is.same
bytes:
  %order = call i32 @memcmp(ptr %object, ptr %expected, i64 %size)
  %result = icmp eq i32 %order, 0
  ret i1 %result
}

define i1 @__ompir_atomic_compare_exchange(i64 %size, ptr %object, ptr %expected, ptr %new) {
entry:
  %word = call i64 @word.size(i64 %size, ptr %object)
  switch i64 %word, label %plain [ i64 4, label %narrow  i64 8, label %wide ]
narrow:
  %narrow.succeeded = call i1 @word.compare.exchange.i32(ptr %object, ptr %expected, ptr %new)
  ret i1 %narrow.succeeded
wide:
  %wide.succeeded = call i1 @word.compare.exchange.i64(ptr %object, ptr %expected, ptr %new)
  ret i1 %wide.succeeded
plain:
  %is.expected = call i1 @object.equals(i64 %size, ptr %object, ptr %expected)
  br i1 %is.expected, label %replace, label %report
replace:
  call void @object.copy(i64 %size, ptr %object, ptr %new)
  ret i1 true
report:
  call void @object.copy(i64 %size, ptr %expected, ptr %object)
  ret i1 false
}

; Front ends ask only where they would call one of the functions above.
define i1 @__atomic_is_lock_free(i64 %size, ptr %object) {
  ret i1 false
}
