; What differs on NVIDIA's GPUs: they have system calls, and locks between the lanes of a warp.

declare i32 @vprintf(ptr, ptr)
declare ptr @malloc(i64)
declare void @free(ptr)

; Clang 19's name; clang 22 calls `vprintf` itself.
define i32 @__llvm_omp_vprintf(ptr %format, ptr %arguments, i32 %size) {
  %result = call i32 @vprintf(ptr %format, ptr %arguments)
  ret i32 %result
}

; C++'s `new` and `delete`, for objects and arrays, with and without a size.

define ptr @_Znwm(i64 %size) {
  %memory = call ptr @malloc(i64 %size)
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

; For calls through a pointer.
define void @omp_set_lock(ptr %lock) {
entry:
  %slept = alloca i32, align 4
  store i32 0, ptr %slept, align 4
  br label %try
try:
  %taken = call i1 @__ompir_try_lock(ptr %lock, ptr %slept, i32 2)
  br i1 %taken, label %done, label %try
done:
  ret void
}

define void @omp_set_nest_lock(ptr %lock) {
entry:
  %slept = alloca i32, align 4
  store i32 0, ptr %slept, align 4
  br label %try
try:
  %taken = call i1 @__ompir_try_nest_lock(ptr %lock, ptr %slept)
  br i1 %taken, label %done, label %try
done:
  ret void
}

define internal void @sleep.about(i32 %nanoseconds) {
  call void @ompir.gpu.sleep(i32 %nanoseconds)
  ret void
}

define double @omp_get_wtick() {
  ret double 1.0e-9
}
