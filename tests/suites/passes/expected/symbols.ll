target triple = "nvptx64-nvidia-cuda"

@escapes = internal global i32 6
@holder = global ptr @escapes

define ptx_kernel void @kernel(ptr %out) {
  %second = load i32, ptr @escapes, align 4
  %sum = add i32 %second, 5
  store i32 %sum, ptr %out, align 4
  ret void
}

!nvvm.annotations = !{!76845663}

!76845663 = !{ptr @kernel, !"kernel", i32 1}
