target triple = "nvptx64-nvidia-cuda"

define void @swap(ptr %in, ptr %out) {
  %in_y = getelementptr i8, ptr %in, i64 4
  %1 = getelementptr i8, ptr %in_y, i64 -4
  %2 = load <2 x float>, ptr %1, align 8
  %3 = extractelement <2 x float> %2, i32 0
  %4 = extractelement <2 x float> %2, i32 1
  %out_y = getelementptr i8, ptr %out, i64 4
  %5 = getelementptr i8, ptr %out_y, i64 -4
  %6 = insertelement <2 x float> poison, float %4, i32 0
  %7 = insertelement <2 x float> %6, float %3, i32 1
  store <2 x float> %7, ptr %5, align 8
  ret void
}

define void @retyped(ptr %p, ptr %q) {
  store float 1.000000e+00, ptr %p, align 8, !tbaa !57810565
  store i32 2, ptr %q, align 4, !tbaa !48244981
  %p_y = getelementptr i8, ptr %p, i64 4
  store float 3.000000e+00, ptr %p_y, align 4, !tbaa !57810565
  ret void
}

define float @kept(ptr %p, ptr %q) {
  %p_y = getelementptr i8, ptr %p, i64 4
  %a = load float, ptr %p, align 4
  %b = load float, ptr %p_y, align 4
  %q_y = getelementptr i8, ptr %q, i64 4
  %c = load float, ptr %q, align 8
  store float %a, ptr %p_y, align 4
  %d = load float, ptr %q_y, align 4
  %sum = fadd float %c, %d
  ret float %sum
}

!17225766 = !{!"int", !55610194, i64 0}
!20176241 = !{!"float", !55610194, i64 0}
!48244981 = !{!17225766, !17225766, i64 0}
!55610194 = !{!"root"}
!57810565 = !{!20176241, !20176241, i64 0}
