; Signatures and instructions that clang does not emit for this host.

@numbers = private constant [31 x i8] c"%d %lld %lld %g %g %d %lld %d\0A\00"
@real = private constant [4 x i8] c"%g \00"
@whole = private constant [6 x i8] c"%lld \00"

declare i32 @printf(ptr, ...)

%many = type { i1, i200, [2 x double], {}, <3 x i7>, ptr, bfloat }

define internal fastcc %many @gather({} %nothing, i200 %wide, <3 x i7> %lanes, [2 x double] %reals) noinline {
  %tripled = mul i200 %wide, 3
  %a = insertvalue %many { i1 true, i200 0, [2 x double] zeroinitializer, {} {}, <3 x i7> zeroinitializer, ptr getelementptr (i8, ptr @real, i64 1), bfloat 0xR4020 }, i200 %tripled, 1
  %b = insertvalue %many %a, [2 x double] %reals, 2
  %c = insertvalue %many %b, <3 x i7> %lanes, 4
  ret %many %c
}

define { ptr, i32 } @constant_pair() noinline {
  ret { ptr, i32 } { ptr getelementptr (i8, ptr @real, i64 1), i32 6 }
}

define i64 @over_aligned(i32 %first, ptr byval([5 x i64]) align 64 %copy) noinline {
  %address = ptrtoint ptr %copy to i64
  %hidden = alloca i64
  store volatile i64 %address, ptr %hidden
  %seen = load volatile i64, ptr %hidden
  %miss = and i64 %seen, 15
  %last = getelementptr i64, ptr %copy, i64 4
  %value = load i64, ptr %last
  store volatile i64 0, ptr %last
  %sum = add i64 %miss, %value
  ret i64 %sum
}

define void @alternate(i32 %count, ...) noinline {
entry:
  %list = alloca [4 x i64]
  call void @llvm.va_start.p0(ptr %list)
  br label %loop
loop:
  %done = phi i32 [ 0, %entry ], [ %next, %loop ]
  %number = va_arg ptr %list, i64
  %fraction = va_arg ptr %list, double
  call i32 (ptr, ...) @printf(ptr @whole, i64 %number)
  call i32 (ptr, ...) @printf(ptr @real, double %fraction)
  %next = add i32 %done, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %end
end:
  call void @llvm.va_end.p0(ptr %list)
  ret void
}

declare void @llvm.va_start.p0(ptr)
declare void @llvm.va_end.p0(ptr)

define i32 @main() {
  %all = call fastcc %many @gather({} {}, i200 1361129467683753853853498429727072845829, <3 x i7> <i7 1, i7 -2, i7 3>, [2 x double] [double 1.5, double 2.5])
  %flag = extractvalue %many %all, 0
  %wide = extractvalue %many %all, 1
  %real = extractvalue %many %all, 2, 1
  %lanes = extractvalue %many %all, 4
  %text = extractvalue %many %all, 5
  %short = extractvalue %many %all, 6
  %flag32 = sext i1 %flag to i32
  %low = trunc i200 %wide to i64
  %shifted = lshr i200 %wide, 128
  %high = trunc i200 %shifted to i64
  %bits = bitcast bfloat %short to i16
  %bits_real = uitofp i16 %bits to double
  %lane = extractelement <3 x i7> %lanes, i32 1
  %lane32 = sext i7 %lane to i32
  %original = alloca [5 x i64], align 64
  store [5 x i64] [i64 1, i64 2, i64 3, i64 4, i64 5], ptr %original
  %once = call i64 @over_aligned(i32 0, ptr byval([5 x i64]) align 64 %original)
  %twice = call i64 @over_aligned(i32 0, ptr byval([5 x i64]) align 64 %original)
  %pair = call { ptr, i32 } @constant_pair()
  %same = extractvalue { ptr, i32 } %pair, 0
  %is_same = icmp eq ptr %same, %text
  %is_same32 = zext i1 %is_same to i32
  call i32 (ptr, ...) @printf(ptr @numbers, i32 %flag32, i64 %low, i64 %high, double %real, double %bits_real, i32 %lane32, i64 %twice, i32 %is_same32)
  call void (i32, ...) @alternate(i32 9, i64 1, double 1.5, i64 2, double 2.5, i64 3, double 3.5, i64 4, double 4.5, i64 5, double 5.5, i64 6, double 6.5, i64 7, double 7.5, i64 8, double 8.5, i64 9, double 9.5)
  ret i32 0
}
