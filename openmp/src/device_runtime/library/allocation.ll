; `calloc`, and C++'s `new` and `delete`, on each GPU's `malloc`. Nothing can be thrown, so a `new`
; that fails traps.

define ptr @calloc(i64 %count, i64 %size) {
entry:
  %product = call { i64, i1 } @llvm.umul.with.overflow.i64(i64 %count, i64 %size)
  %overflows = extractvalue { i64, i1 } %product, 1
  br i1 %overflows, label %fail, label %allocate
allocate:
  %bytes = extractvalue { i64, i1 } %product, 0
  %memory = call ptr @malloc(i64 %bytes)
  %has.failed = icmp eq ptr %memory, null
  br i1 %has.failed, label %fail, label %clear
clear:
  call void @llvm.memset.p0.i64(ptr align 16 %memory, i8 0, i64 %bytes, i1 false)
  ret ptr %memory
fail:
  ret ptr null
}

; With `std::nothrow`.
define ptr @_ZnwmRKSt9nothrow_t(i64 %size, ptr %tag) {
  %bytes = call i64 @llvm.umax.i64(i64 %size, i64 1)
  %memory = call ptr @malloc(i64 %bytes)
  ret ptr %memory
}
@_ZnamRKSt9nothrow_t = alias void (), ptr @_ZnwmRKSt9nothrow_t

define ptr @_Znwm(i64 %size) {
  %memory = call ptr @_ZnwmRKSt9nothrow_t(i64 %size, ptr null)
  %succeeded = icmp ne ptr %memory, null
  call void @require(i1 %succeeded)
  ret ptr %memory
}
@_Znam = alias void (), ptr @_Znwm

define void @_ZdlPv(ptr %memory) {
  call void @free(ptr %memory)
  ret void
}
@_ZdaPv = alias void (), ptr @_ZdlPv

define void @_ZdlPvm(ptr %memory, i64 %size) {
  call void @free(ptr %memory)
  ret void
}
@_ZdaPvm = alias void (), ptr @_ZdlPvm

define void @_ZdlPvRKSt9nothrow_t(ptr %memory, ptr %tag) {
  call void @free(ptr %memory)
  ret void
}
@_ZdaPvRKSt9nothrow_t = alias void (), ptr @_ZdlPvRKSt9nothrow_t

; For a type that is aligned to more than 16. The word before the object has the block's address.
define ptr @_ZnwmSt11align_val_t(i64 %size, i64 %alignment) {
  %padding = call i64 @llvm.umax.i64(i64 %alignment, i64 16)
  %total = call i64 @llvm.uadd.sat.i64(i64 %size, i64 %padding)
  %block = call ptr @_Znwm(i64 %total)
  %address = ptrtoint ptr %block to i64
  %mask = sub i64 %padding, 1
  %excess = and i64 %address, %mask
  %skip = sub i64 %padding, %excess
  %memory = getelementptr inbounds i8, ptr %block, i64 %skip
  %field = getelementptr inbounds i8, ptr %memory, i64 -8
  store ptr %block, ptr %field, align 8
  ret ptr %memory
}
@_ZnamSt11align_val_t = alias void (), ptr @_ZnwmSt11align_val_t

define void @_ZdlPvSt11align_val_t(ptr %memory, i64 %alignment) {
entry:
  %is.null = icmp eq ptr %memory, null
  br i1 %is.null, label %done, label %release
release:
  %field = getelementptr inbounds i8, ptr %memory, i64 -8
  %block = load ptr, ptr %field, align 8
  call void @free(ptr %block)
  br label %done
done:
  ret void
}
@_ZdaPvSt11align_val_t = alias void (), ptr @_ZdlPvSt11align_val_t

define void @_ZdlPvmSt11align_val_t(ptr %memory, i64 %size, i64 %alignment) {
  call void @_ZdlPvSt11align_val_t(ptr %memory, i64 %alignment)
  ret void
}
@_ZdaPvmSt11align_val_t = alias void (), ptr @_ZdlPvmSt11align_val_t
