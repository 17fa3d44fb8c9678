; AMD's convention returns a complex `float` as two words.

define internal [2 x i32] @as.words({ float, float } %number) {
  %real = extractvalue { float, float } %number, 0
  %imaginary = extractvalue { float, float } %number, 1
  %first = bitcast float %real to i32
  %second = bitcast float %imaginary to i32
  %half = insertvalue [2 x i32] poison, i32 %first, 0
  %words = insertvalue [2 x i32] %half, i32 %second, 1
  ret [2 x i32] %words
}

define [2 x i32] @__mulsc3(float %a, float %b, float %c, float %d) {
  %result = call { float, float } @__ompir_complex_multiply.f32(float %a, float %b, float %c, float %d)
  %words = call [2 x i32] @as.words({ float, float } %result)
  ret [2 x i32] %words
}

define [2 x i32] @__divsc3(float %a, float %b, float %c, float %d) {
  %result = call { float, float } @__ompir_complex_divide.f32(float %a, float %b, float %c, float %d)
  %words = call [2 x i32] @as.words({ float, float } %result)
  ret [2 x i32] %words
}
