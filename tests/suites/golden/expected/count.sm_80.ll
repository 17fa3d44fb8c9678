target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

@found = internal addrspace(3) global i32 undef

define ptx_kernel void @count(ptr %numbers, ptr %total) convergent {
entry:
  %0 = addrspacecast ptr %numbers to ptr addrspace(1)
  %1 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %leads = icmp eq i32 %1, 0
  br i1 %leads, label %clear, label %look

clear:
  store i32 0, ptr addrspace(3) @found, align 4
  br label %look

look:
  call void @llvm.nvvm.barrier.sync(i32 0)
  %2 = zext nneg i32 %1 to i64
  %at = getelementptr inbounds i32, ptr addrspace(1) %0, i64 %2
  %number = load i32, ptr addrspace(1) %at, align 4
  %is.negative = icmp slt i32 %number, 0
  br i1 %is.negative, label %tally, label %looked

tally:
  %3 = atomicrmw add ptr addrspace(3) @found, i32 1 syncscope("block") monotonic, align 4
  br label %looked

looked:
  call void @llvm.nvvm.barrier.sync(i32 0)
  br i1 %leads, label %publish, label %done

publish:
  %4 = addrspacecast ptr %total to ptr addrspace(1)
  %sum = load i32, ptr addrspace(3) @found, align 4
  %5 = atomicrmw add ptr addrspace(1) %4, i32 %sum monotonic, align 4
  br label %done

done:
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare void @llvm.nvvm.barrier.sync(i32)

!nvvm.annotations = !{!36028517}

!36028517 = !{ptr @count, !"kernel", i32 1}
