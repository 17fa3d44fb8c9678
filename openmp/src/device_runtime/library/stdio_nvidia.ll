; NVIDIA's driver prints for a kernel.

declare i32 @vprintf(ptr, ptr)
declare void @__assertfail(ptr, ptr, i32, ptr, i64)

define internal i1 @arguments.are.packed() {
  ret i1 false
}

define internal i32 @print(ptr %format, ptr %arguments, i1 %is.packed) {
  %result = call i32 @vprintf(ptr %format, ptr %arguments)
  ret i32 %result
}

define void @__assert_fail(ptr %expression, ptr %file, i32 %line, ptr %function) {
  call void @__assertfail(ptr %expression, ptr %file, i32 %line, ptr %function, i64 1)
  call void @llvm.trap()
  unreachable
}
