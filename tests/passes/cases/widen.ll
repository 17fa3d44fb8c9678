; passes: widen
target triple = "nvptx64-nvidia-cuda"

define void @swap(ptr %in, ptr %out) {
  %in_y = getelementptr i8, ptr %in, i64 4
  %y = load float, ptr %in_y, align 4
  %x = load float, ptr %in, align 8
  store float %y, ptr %out, align 8
  %out_y = getelementptr i8, ptr %out, i64 4
  store float %x, ptr %out_y, align 4
  ret void
}

; The first pair is not aligned, and the second has a store between that may alias.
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
