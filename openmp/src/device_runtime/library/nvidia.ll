; What differs on NVIDIA's GPUs: they have system calls, and locks between the lanes of a warp.

declare ptr @malloc(i64)
declare void @free(ptr)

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
