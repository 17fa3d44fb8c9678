; What differs on AMD's GPUs.

; Each chip's is in a file of its own.
declare double @omp_get_wtick()

; The instruction takes only a constant.
define internal void @sleep.about(i32 %nanoseconds) {
entry:
  %is.short = icmp ult i32 %nanoseconds, 256
  br i1 %is.short, label %short, label %longer
short:
  call void @ompir.gpu.sleep(i32 64)
  ret void
longer:
  %is.long = icmp uge i32 %nanoseconds, 2048
  br i1 %is.long, label %long, label %medium
medium:
  call void @ompir.gpu.sleep(i32 512)
  ret void
long:
  call void @ompir.gpu.sleep(i32 4064)
  ret void
}

; It draws on the pools of the image's heap. The 16 bytes before the caller's memory have the size.
define ptr @malloc(i64 %size) {
entry:
  %total = call i64 @llvm.uadd.sat.i64(i64 %size, i64 16)
  %block = call ptr @__ompir_heap_try(i64 %total)
  %has.failed = icmp eq ptr %block, null
  br i1 %has.failed, label %fail, label %record
record:
  store i64 %total, ptr %block, align 16
  %memory = getelementptr inbounds i8, ptr %block, i64 16
  ret ptr %memory
fail:
  ret ptr null
}

define void @free(ptr %memory) {
entry:
  %is.null = icmp eq ptr %memory, null
  br i1 %is.null, label %done, label %release
release:
  %block = getelementptr inbounds i8, ptr %memory, i64 -16
  %total = load i64, ptr %block, align 16
  call void @heap.release(ptr %block, i64 %total)
  br label %done
done:
  ret void
}
