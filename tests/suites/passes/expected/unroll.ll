target triple = "nvptx64-nvidia-cuda"

define float @reversed(ptr %in) {
entry:
  %source = getelementptr i8, ptr %in, i64 8
  %value = load float, ptr %source, align 4
  ret float %value
}

define i32 @warp_sum(i32 %start) {
entry:
  %other = call i32 @ompir.gpu.shuffle(i64 15, i32 %start, i32 2)
  %total = add i32 %start, %other
  %other.1 = call i32 @ompir.gpu.shuffle(i64 15, i32 %total, i32 1)
  %total.1 = add i32 %total, %other.1
  ret i32 %total.1
}

define void @forbidden(ptr %out) {
entry:
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr %out, align 4
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 2
  br i1 %more, label %loop, label %done, !llvm.loop !93715036

done:
  ret void
}

declare i32 @ompir.gpu.shuffle(i64, i32, i32)

!76394054 = !{!"llvm.loop.unroll.disable"}
!93715036 = distinct !{!93715036, !76394054}
