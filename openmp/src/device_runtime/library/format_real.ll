; The conversions `%a`, `%e`, `%f` and `%g`, correctly rounded.

@not.finite = private constant [12 x i8] c"infnanINFNAN"

; `stdio.rs` leaves this out of a module that prints no such number.
define void @__ompir_format_real(ptr %sink, ptr %conversion, i64 %bits) noinline {
entry:
  %is.negative = icmp slt i64 %bits, 0
  %sign = call i8 @conversion.sign(ptr %conversion, i1 %is.negative)
  %magnitude = and i64 %bits, 9223372036854775807
  %letter = call i32 @conversion.get(ptr %conversion, i32 7)
  %is.finite = icmp ult i64 %magnitude, 9218868437227405312
  br i1 %is.finite, label %finite, label %named
named:
  %is.nan = icmp ne i64 %magnitude, 9218868437227405312
  %is.capital = icmp ult i32 %letter, 97 ; 'a'
  %which = select i1 %is.nan, i32 3, i32 0
  %case = select i1 %is.capital, i32 6, i32 0
  %offset = add i32 %which, %case
  %name = getelementptr inbounds i8, ptr @not.finite, i32 %offset
  %blanks = call i64 @field.open(ptr %sink, ptr %conversion, i8 %sign, i8 0, i64 3, i1 false)
  call void @put.bytes(ptr %sink, ptr %name, i64 3)
  call void @field.close(ptr %sink, i64 %blanks)
  ret void
finite:
  %parts = call { i64, i32 } @real.unpack(i64 %magnitude, i64 52, i32 -1074)
  %significand = extractvalue { i64, i32 } %parts, 0
  %exponent = extractvalue { i64, i32 } %parts, 1
  %small = or i32 %letter, 32
  %is.hexadecimal = icmp eq i32 %small, 97 ; 'a'
  br i1 %is.hexadecimal, label %hexadecimal, label %decimal
hexadecimal:
  call void @format.hexadecimal(ptr %sink, ptr %conversion, i8 %sign, i64 %significand, i32 %exponent)
  ret void
decimal:
  call void @format.decimal(ptr %sink, ptr %conversion, i8 %sign, i64 %significand, i32 %exponent, i32 %small)
  ret void
}

; Without a precision it has as many digits as are needed.
define internal void @format.hexadecimal(ptr %sink, ptr %conversion, i8 %sign, i64 %significand, i32 %exponent) {
  %is.zero = icmp eq i64 %significand, 0
  %leading.exponent = add i32 %exponent, 52
  %shown.exponent = select i1 %is.zero, i32 0, i32 %leading.exponent
  %zero.bits = call i64 @llvm.cttz.i64(i64 %significand, i1 false)
  %zero.digits = lshr i64 %zero.bits, 2
  %needed = call i64 @llvm.usub.sat.i64(i64 13, i64 %zero.digits)
  %given = call i32 @conversion.get(ptr %conversion, i32 3)
  %is.free = icmp slt i32 %given, 0
  %wide.given = zext i32 %given to i64
  %precision = select i1 %is.free, i64 %needed, i64 %wide.given
  %kept.digits = call i64 @llvm.umin.i64(i64 %precision, i64 13)
  %kept.bits = shl i64 %kept.digits, 2
  ; With one more bit there is always something to drop. Adding just under a half, and the last bit
  ; that is kept, rounds to even.
  %doubled = shl i64 %significand, 1
  %dropped.bits = sub i64 53, %kept.bits
  %truncated = lshr i64 %doubled, %dropped.bits
  %odd = and i64 %truncated, 1
  %under.half = lshr i64 4503599627370495, %kept.bits
  %bias = add i64 %under.half, %odd
  %biased = add i64 %doubled, %bias
  %rounded = lshr i64 %biased, %dropped.bits
  %whole = lshr i64 %rounded, %kept.bits
  %whole.in.place = shl i64 %whole, %kept.bits
  %fraction = sub i64 %rounded, %whole.in.place

  %has.fraction = icmp ne i64 %precision, 0
  %has.hash = call i1 @conversion.has(ptr %conversion, i32 8)
  %has.point = or i1 %has.fraction, %has.hash
  %head = select i1 %has.point, i64 2, i64 1
  %tail = call i64 @exponent.length(i32 %shown.exponent, i64 1)
  %ends = add i64 %head, %tail
  %length = add i64 %ends, %precision
  %radix = call i8 @conversion.in.case(ptr %conversion, i8 120) ; 'x'
  %ten = call i8 @conversion.in.case(ptr %conversion, i8 97) ; 'a'
  %letter = call i8 @conversion.in.case(ptr %conversion, i8 112) ; 'p'
  %zeros = sub i64 %precision, %kept.digits
  %blanks = call i64 @field.open(ptr %sink, ptr %conversion, i8 %sign, i8 %radix, i64 %length, i1 true)
  call void @put.digits(ptr %sink, i64 %whole, i32 4, i64 1, i8 %ten)
  call void @put.if(ptr %sink, i8 46, i1 %has.point) ; '.'
  call void @put.digits(ptr %sink, i64 %fraction, i32 4, i64 %kept.digits, i8 %ten)
  call void @put.many(ptr %sink, i8 48, i64 %zeros) ; '0'
  call void @put.exponent(ptr %sink, i8 %letter, i32 %shown.exponent, i64 1)
  call void @field.close(ptr %sink, i64 %blanks)
  ret void
}

define internal void @format.decimal(ptr %sink, ptr %conversion, i8 %sign, i64 %significand, i32 %exponent, i32 %style) {
entry:
  %decimal = alloca [90 x i32], align 4
  call void @decimal.convert(ptr %decimal, i64 %significand, i32 %exponent)
  %is.fixed = icmp eq i32 %style, 102 ; 'f'
  %is.general = icmp eq i32 %style, 103 ; 'g'
  %has.hash = call i1 @conversion.has(ptr %conversion, i32 8)
  %given = call i32 @conversion.get(ptr %conversion, i32 3)
  %is.free = icmp slt i32 %given, 0
  %capped = call i32 @llvm.umin.i32(i32 %given, i32 1073741824)
  %precision = select i1 %is.free, i32 6, i32 %capped
  ; The precision of `%g` counts the first digit too.
  %uncounted = zext i1 %is.general to i32
  %decimals = call i32 @llvm.usub.sat.i32(i32 %precision, i32 %uncounted)
  %exact.highest = call i32 @decimal.highest(ptr %decimal)
  %exact.origin = select i1 %is.fixed, i32 0, i32 %exact.highest
  %exact.last = sub i32 %exact.origin, %decimals
  call void @decimal.round(ptr %decimal, i32 %exact.last)

  %highest = call i32 @decimal.highest(ptr %decimal)
  %lowest = call i32 @decimal.lowest(ptr %decimal)
  %is.not.tiny = icmp sge i32 %highest, -4
  %is.not.huge = icmp sle i32 %highest, %decimals
  %is.moderate = and i1 %is.not.tiny, %is.not.huge
  %is.plain = select i1 %is.general, i1 %is.moderate, i1 %is.fixed
  %unit = select i1 %is.plain, i32 0, i32 %highest
  %first = call i32 @llvm.smax.i32(i32 %highest, i32 %unit)
  %origin = select i1 %is.fixed, i32 0, i32 %highest
  %padded.last = sub i32 %origin, %decimals
  %trimmed.last = call i32 @llvm.smin.i32(i32 %lowest, i32 %unit)
  %lacks.hash = xor i1 %has.hash, true
  %is.trimmed = and i1 %is.general, %lacks.hash
  %last = select i1 %is.trimmed, i32 %trimmed.last, i32 %padded.last
  %has.fraction = icmp slt i32 %last, %unit
  %has.point = or i1 %has.fraction, %has.hash

  %span = sub i32 %first, %last
  %wide.span = zext i32 %span to i64
  %head = select i1 %has.point, i64 2, i64 1
  %exponent.length = call i64 @exponent.length(i32 %highest, i64 2)
  %tail = select i1 %is.plain, i64 0, i64 %exponent.length
  %ends = add i64 %head, %tail
  %length = add i64 %ends, %wide.span
  %blanks = call i64 @field.open(ptr %sink, ptr %conversion, i8 %sign, i8 0, i64 %length, i1 true)
  call void @put.decimal(ptr %sink, ptr %decimal, i32 %first, i32 %unit, i32 %last, i1 %has.point)
  br i1 %is.plain, label %close, label %scale
scale:
  %letter = call i8 @conversion.in.case(ptr %conversion, i8 101) ; 'e'
  call void @put.exponent(ptr %sink, i8 %letter, i32 %highest, i64 2)
  br label %close
close:
  call void @field.close(ptr %sink, i64 %blanks)
  ret void
}
