target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @scale(ptr %data, i64 %count, float %factor) convergent {
entry:
  %0 = addrspacecast ptr %data to ptr addrspace(1)
  %1 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %2 = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %3 = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %4 = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %base = mul i32 %2, %3
  %rank = add i32 %base, %1
  %first = zext i32 %rank to i64
  %all = mul i32 %4, %3
  %stride = zext i32 %all to i64
  %inside = icmp slt i64 %first, %count
  br i1 %inside, label %body, label %done

body:
  %i = phi i64 [ %next, %body ], [ %first, %entry ]
  %at = getelementptr inbounds float, ptr addrspace(1) %0, i64 %i
  %old = load float, ptr addrspace(1) %at, align 4
  %new = call float @llvm.fmuladd.f32(float %old, float %factor, float 1.000000e+00)
  store float %new, ptr addrspace(1) %at, align 4
  %next = add nuw nsw i64 %i, %stride
  %inside.1 = icmp slt i64 %next, %count
  br i1 %inside.1, label %body, label %done

done:
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
declare float @llvm.fmuladd.f32(float, float, float)

!nvvm.annotations = !{!12913584}

!12913584 = !{ptr @scale, !"kernel", i32 1}
