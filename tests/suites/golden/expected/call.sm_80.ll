target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

@"powers of ten" = internal addrspace(1) constant [4 x i32] [i32 1, i32 10, i32 100, i32 1000]

define internal i32 @look-up(i32 %exponent) noinline convergent {
  %index = and i32 %exponent, 3
  %1 = zext nneg i32 %index to i64
  %at = getelementptr inbounds i32, ptr addrspace(1) @"powers of ten", i64 %1
  %power = load i32, ptr addrspace(1) %at, align 4
  ret i32 %power
}

define ptx_kernel void @v0(ptr %out) convergent {
  %1 = addrspacecast ptr %out to ptr addrspace(1)
  %2 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %power = call i32 @look-up(i32 %2)
  %3 = zext nneg i32 %2 to i64
  %at = getelementptr inbounds i32, ptr addrspace(1) %1, i64 %3
  store i32 %power, ptr addrspace(1) %at, align 4
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

!nvvm.annotations = !{!38983405}

!38983405 = !{ptr @v0, !"kernel", i32 1}
