; Small functions that C, C++ and Fortran count on. For `div` and its kin see `division.rs`.

define i32 @abs(i32 %value) {
  %negated = sub i32 0, %value
  %result = call i32 @llvm.smax.i32(i32 %value, i32 %negated)
  ret i32 %result
}
@__nv_abs = alias void (), ptr @abs

define i64 @labs(i64 %value) {
  %negated = sub i64 0, %value
  %is.negative = icmp slt i64 %value, 0
  %result = select i1 %is.negative, i64 %negated, i64 %value
  ret i64 %result
}
@llabs = alias void (), ptr @labs
@imaxabs = alias void (), ptr @labs
@__nv_llabs = alias void (), ptr @labs

; Flang's `NEAREST` raises floating-point exceptions, for which a GPU has no flags.

define i32 @_FortranAMapException(i32 %exceptions) {
  ret i32 0
}

define void @_FortranAferaiseexcept(i32 %exceptions) {
  ret void
}
