target triple = "nvptx64-nvidia-cuda"

@tile = internal addrspace(3) global i32 undef

define i32 @flags(i32 %a, i32 %b) {
  %first = add nsw i32 %a, %b
  %product = mul i32 %first, %first
  ret i32 %product
}

define i32 @forwarded(ptr addrspace(1) %p, ptr addrspace(1) %q, i1 %c) {
entry:
  store i32 7, ptr addrspace(1) %p, align 4, !tbaa !48244981
  %neighbour = getelementptr i8, ptr addrspace(1) %p, i64 4
  store i32 8, ptr addrspace(1) %neighbour, align 4
  br i1 %c, label %other, label %join

other:
  store i32 9, ptr addrspace(3) @tile, align 4
  store float 1.000000e+00, ptr addrspace(1) %q, align 4, !tbaa !57810565
  br label %join

join:
  ret i32 7
}

define i32 @may_alias(ptr %p, ptr %q) {
  store i32 7, ptr %p, align 4
  store i32 8, ptr %q, align 4
  %value = load i32, ptr %p, align 4
  ret i32 %value
}

define i32 @barrier(ptr noalias %p) {
  store i32 7, ptr %p, align 4
  call void @ompir.gpu.barrier()
  %value = load i32, ptr %p, align 4
  ret i32 %value
}

define void @hidden_store(ptr %p) {
  store i32 2, ptr %p, align 4
  ret void
}

define i64 @convergent(i1 %c) {
entry:
  %all = call i64 @ompir.gpu.active.mask()
  br i1 %c, label %some, label %none

some:
  %fewer = call i64 @ompir.gpu.active.mask()
  ret i64 %fewer

none:
  ret i64 %all
}

declare i64 @ompir.gpu.active.mask()
declare void @ompir.gpu.barrier()

!17225766 = !{!"int", !55610194, i64 0}
!20176241 = !{!"float", !55610194, i64 0}
!48244981 = !{!17225766, !17225766, i64 0}
!55610194 = !{!"root"}
!57810565 = !{!20176241, !20176241, i64 0}
