; NVIDIA's convention returns a complex `float` as it is.

@__mulsc3 = alias void (), ptr @__ompir_complex_multiply.f32
@__divsc3 = alias void (), ptr @__ompir_complex_divide.f32
