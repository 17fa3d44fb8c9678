target datalayout = "e-m:o-i64:64-i128:128-n32:64-S128-Fn32"
target triple = "arm64-apple-macosx11.0.0"

@calls = internal global i32 0
@.str.c2843950 = private unnamed_addr constant [16 x i8] c"gcd: \22%d\22 %.1f\0A\00", align 1

define linkonce_odr i32 @gcd(i32 %0, i32 %1) {
entry:
  %2 = load i32, ptr @calls, align 4
  %3 = add i32 %2, 1
  store i32 %3, ptr @calls, align 4
  br label %while.cond

while.cond:
  %4 = phi i32 [ %0, %entry ], [ %5, %while.body ]
  %5 = phi i32 [ %1, %entry ], [ %7, %while.body ]
  %6 = icmp ne i32 %5, 0
  br i1 %6, label %while.body, label %while.end

while.body:
  %7 = urem i32 %4, %5
  br label %while.cond

while.end:
  ret i32 %4
}

define i32 @main() {
entry:
  %0 = call i32 @gcd(i32 84, i32 36)
  %1 = uitofp i32 %0 to float
  %2 = fpext float %1 to double
  %3 = call i32 (ptr, ...) @printf(ptr @.str.c2843950, i32 %0, double %2)
  ret i32 0
}

declare i32 @printf(ptr, ...)
