; List-directed output, laid out as flang's runtime does it, in lines of at most 79 characters.
;
; A statement is 112 bytes in its caller's frame: a sink, a byte at 24 that says whether the last item
; was a string, and from 32 on the line that the sink writes. Each line is one record of output.

@other.unit = private constant [68 x i8] c"fatal Fortran runtime error: a kernel can write only to unit * or 6\00"
@real.infinite = private constant [4 x i8] c"Inf\00"
@real.nan = private constant [4 x i8] c"NaN\00"

define internal void @line.start(ptr %statement) {
  %line = getelementptr inbounds i8, ptr %statement, i32 32
  call void @sink.open(ptr %statement, ptr %line, i64 80)
  ret void
}

define internal void @line.end(ptr %statement) noinline {
entry:
  %record = alloca [3 x i64], align 8
  call void @put(ptr %statement, i8 10)
  %line = load ptr, ptr %statement, align 8
  %length = call i64 @sink.count(ptr %statement)
  call void @line.start(ptr %statement)
  %has.room = call i1 @output.begin(ptr %record, i64 %length)
  br i1 %has.room, label %write, label %done
write:
  call void @put.bytes(ptr %record, ptr %line, i64 %length)
  call void @output.end(ptr %record)
  br label %done
done:
  ret void
}

define internal i64 @line.left(ptr %statement) {
  %used = call i64 @sink.count(ptr %statement)
  %left = sub i64 79, %used
  ret i64 %left
}

; Starts a new line unless `%length` characters fit, and says whether they did.
define internal i1 @line.reserve(ptr %statement, i64 %length) {
entry:
  %left = call i64 @line.left(ptr %statement)
  %fits = icmp ule i64 %length, %left
  br i1 %fits, label %done, label %advance
advance:
  call void @line.end(ptr %statement)
  br label %done
done:
  ret i1 %fits
}

; Notes whether this item is a string, and says whether the last one was.
define internal i1 @item.begin(ptr %statement, i1 %is.string) {
  %field = getelementptr inbounds i8, ptr %statement, i32 24
  %was.string = load i1, ptr %field
  store i1 %is.string, ptr %field
  ret i1 %was.string
}

; Adds the text in `%sink`, which is never split.
define internal void @item.add(ptr %statement, ptr %sink) noinline {
  %was.string = call i1 @item.begin(ptr %statement, i1 false)
  %text = load ptr, ptr %sink, align 8
  %length = call i64 @sink.count(ptr %sink)
  %fits = call i1 @line.reserve(ptr %statement, i64 %length)
  call void @put.bytes(ptr %statement, ptr %text, i64 %length)
  ret void
}

; `fortran.rs` calls this in place of `_FortranAioBeginExternalListOutput`.
define ptr @__ompir_print_begin(ptr %statement, i32 %unit) {
entry:
  %is.standard = icmp eq i32 %unit, 6
  br i1 %is.standard, label %start, label %fail
fail:
  call void @__ompir_fail(ptr @other.unit)
  unreachable
start:
  call void @line.start(ptr %statement)
  %after.string = getelementptr inbounds i8, ptr %statement, i32 24
  store i1 false, ptr %after.string
  ret ptr %statement
}

define i32 @_FortranAioEndIoStatement(ptr %statement) {
  call void @line.end(ptr %statement)
  ret i32 0
}

define zeroext i1 @_FortranAioOutputAscii(ptr %statement, ptr %text, i64 %length) noinline {
entry:
  %was.string = call i1 @item.begin(ptr %statement, i1 true)
  %used = call i64 @sink.count(ptr %statement)
  %is.started = icmp ne i64 %used, 0
  %is.joined = and i1 %was.string, %is.started
  %blank.length = select i1 %is.joined, i64 0, i64 1
  %first.length = call i64 @llvm.umin.i64(i64 %length, i64 1)
  %least = add i64 %blank.length, %first.length
  %fits = call i1 @line.reserve(ptr %statement, i64 %least)
  %blanks = select i1 %fits, i64 %blank.length, i64 0
  call void @put.many(ptr %statement, i8 32, i64 %blanks) ; ' '
  br label %fill
fill:
  %done.length = phi i64 [ 0, %entry ], [ %next.done, %advance ]
  %left = call i64 @line.left(ptr %statement)
  %rest.length = sub i64 %length, %done.length
  %piece.length = call i64 @llvm.umin.i64(i64 %rest.length, i64 %left)
  %piece = getelementptr inbounds i8, ptr %text, i64 %done.length
  call void @put.bytes(ptr %statement, ptr %piece, i64 %piece.length)
  %next.done = add i64 %done.length, %piece.length
  %more = icmp ult i64 %next.done, %length
  br i1 %more, label %advance, label %done
advance:
  call void @line.end(ptr %statement)
  call void @put(ptr %statement, i8 32) ; ' '
  br label %fill
done:
  ret i1 true
}

define zeroext i1 @_FortranAioOutputLogical(ptr %statement, i1 zeroext %value) noinline {
  %was.string = call i1 @item.begin(ptr %statement, i1 false)
  %fits = call i1 @line.reserve(ptr %statement, i64 2)
  call void @put.if(ptr %statement, i8 32, i1 %fits) ; ' '
  %letter = select i1 %value, i8 84, i8 70 ; 'T' 'F'
  call void @put(ptr %statement, i8 %letter)
  ret i1 true
}

define zeroext i1 @_FortranAioOutputInteger64(ptr %statement, i64 %value) noinline {
  %sink = alloca [3 x i64], align 8
  %text = alloca [24 x i8]
  call void @sink.open(ptr %sink, ptr %text, i64 24)
  call void @put(ptr %sink, i8 32) ; ' '
  call void @put.integer(ptr %sink, i64 %value)
  call void @item.add(ptr %statement, ptr %sink)
  ret i1 true
}

define zeroext i1 @_FortranAioOutputInteger32(ptr %statement, i32 %value) {
  %wide = sext i32 %value to i64
  %result = call i1 @_FortranAioOutputInteger64(ptr %statement, i64 %wide)
  ret i1 %result
}

define zeroext i1 @_FortranAioOutputInteger16(ptr %statement, i16 signext %value) {
  %wide = sext i16 %value to i64
  %result = call i1 @_FortranAioOutputInteger64(ptr %statement, i64 %wide)
  ret i1 %result
}

define zeroext i1 @_FortranAioOutputInteger8(ptr %statement, i8 signext %value) {
  %wide = sext i8 %value to i64
  %result = call i1 @_FortranAioOutputInteger64(ptr %statement, i64 %wide)
  ret i1 %result
}

; The digits of a decimal from place `%last` up, of which there are at most 18.
define internal i64 @decimal.leading(ptr %decimal, i32 %last) {
entry:
  br label %add
add:
  %above = phi i32 [ 17, %entry ], [ %next, %add ]
  %value = phi i64 [ 0, %entry ], [ %sum, %add ]
  %place = add i32 %last, %above
  %digit = call i32 @decimal.digit(ptr %decimal, i32 %place)
  %ones = zext i32 %digit to i64
  %tens = mul i64 %value, 10
  %sum = add i64 %tens, %ones
  %next = sub i32 %above, 1
  %more = icmp sge i32 %next, 0
  br i1 %more, label %add, label %done
done:
  ret i64 %sum
}

; Makes `%decimal` a short number between the bounds, which are multiples of 2^`%exponent`. It ends at
; the first digit in which they differ, and there lies half way. The upper bound is no candidate.
define internal void @decimal.between(ptr %decimal, i64 %lower, i64 %upper, i32 %exponent) {
entry:
  call void @decimal.convert(ptr %decimal, i64 %upper, i32 %exponent)
  %highest = call i32 @decimal.highest(ptr %decimal)
  %lowest = call i32 @decimal.lowest(ptr %decimal)
  %first.last = sub i32 %highest, 17
  %upper.digits = call i64 @decimal.leading(ptr %decimal, i32 %first.last)
  %is.exact = icmp sge i32 %lowest, %first.last
  %excess = zext i1 %is.exact to i64
  %first.high = sub i64 %upper.digits, %excess
  call void @decimal.convert(ptr %decimal, i64 %lower, i32 %exponent)
  %first.low = call i64 @decimal.leading(ptr %decimal, i32 %first.last)
  br label %shorten
shorten:
  %low = phi i64 [ %first.low, %entry ], [ %next.low, %shorten ]
  %high = phi i64 [ %first.high, %entry ], [ %next.high, %shorten ]
  %last = phi i32 [ %first.last, %entry ], [ %next.last, %shorten ]
  %next.low = udiv i64 %low, 10
  %next.high = udiv i64 %high, 10
  %next.last = add i32 %last, 1
  %still.differ = icmp ne i64 %next.low, %next.high
  br i1 %still.differ, label %shorten, label %choose
choose:
  %gap = sub i64 %high, %low
  %half = lshr i64 %gap, 1
  %digits = sub i64 %high, %half
  call void @decimal.set(ptr %decimal, i64 %digits, i32 %last)
  ret void
}

; A float or a double, given by its bits, in the fewest digits that read back as it.
define internal void @put.real(ptr %sink, i64 %bits, i1 %is.double) noinline {
entry:
  %decimal = alloca [90 x i32], align 4
  %mask = select i1 %is.double, i64 9223372036854775807, i64 2147483647
  %infinity = select i1 %is.double, i64 9218868437227405312, i64 2139095040
  %fraction.bits = select i1 %is.double, i64 52, i64 23
  %least = select i1 %is.double, i32 -1074, i32 -149
  %precision = select i1 %is.double, i32 15, i32 6
  %magnitude = and i64 %bits, %mask
  %is.nan = icmp ugt i64 %magnitude, %infinity
  br i1 %is.nan, label %nan, label %signed
nan:
  call void @put.string(ptr %sink, ptr @real.nan)
  ret void
signed:
  %is.negative = icmp ne i64 %bits, %magnitude
  call void @put.if(ptr %sink, i8 45, i1 %is.negative) ; '-'
  %is.infinite = icmp eq i64 %magnitude, %infinity
  br i1 %is.infinite, label %infinite, label %finite
infinite:
  call void @put.string(ptr %sink, ptr @real.infinite)
  ret void
finite:
  ; The form depends on the size of the number when it is rounded to one digit.
  %parts = call { i64, i32 } @real.unpack(i64 %magnitude, i64 %fraction.bits, i32 %least)
  %significand = extractvalue { i64, i32 } %parts, 0
  %exponent = extractvalue { i64, i32 } %parts, 1
  call void @decimal.convert(ptr %decimal, i64 %significand, i32 %exponent)
  %exact.highest = call i32 @decimal.highest(ptr %decimal)
  call void @decimal.round(ptr %decimal, i32 %exact.highest)
  %size = call i32 @decimal.highest(ptr %decimal)
  %is.not.tiny = icmp sge i32 %size, -1
  %is.not.huge = icmp slt i32 %size, %precision
  %is.plain = and i1 %is.not.tiny, %is.not.huge
  %is.zero = icmp eq i64 %magnitude, 0
  br i1 %is.zero, label %write, label %shorten
shorten:
  ; The bounds are half way to the neighbours, in quarters of the last bit.
  %previous = sub i64 %magnitude, 1
  %previous.parts = call { i64, i32 } @real.unpack(i64 %previous, i64 %fraction.bits, i32 %least)
  %previous.exponent = extractvalue { i64, i32 } %previous.parts, 1
  %is.nearer.below = icmp ne i32 %previous.exponent, %exponent
  %next = add i64 %magnitude, 1
  %is.largest = icmp eq i64 %next, %infinity
  %down = select i1 %is.nearer.below, i64 1, i64 2
  %up = select i1 %is.largest, i64 0, i64 2
  %quarters = shl i64 %significand, 2
  %lower = sub i64 %quarters, %down
  %upper = add i64 %quarters, %up
  %quarter.exponent = sub i32 %exponent, 2
  call void @decimal.between(ptr %decimal, i64 %lower, i64 %upper, i32 %quarter.exponent)
  br label %write
write:
  %highest = call i32 @decimal.highest(ptr %decimal)
  %lowest = call i32 @decimal.lowest(ptr %decimal)
  %unit = select i1 %is.plain, i32 0, i32 %highest
  call void @put.decimal(ptr %sink, ptr %decimal, i32 %highest, i32 %unit, i32 %lowest, i1 true)
  br i1 %is.plain, label %done, label %scale
scale:
  call void @put.exponent(ptr %sink, i8 69, i32 %highest, i64 2) ; 'E'
  br label %done
done:
  ret void
}

; A real with `%opening` bytes of ` (` before it, and any `%closing` character after it.
define internal void @item.real(ptr %statement, i64 %bits, i1 %is.double, i64 %opening, i8 %closing) noinline {
  %sink = alloca [3 x i64], align 8
  %text = alloca [32 x i8]
  call void @sink.open(ptr %sink, ptr %text, i64 32)
  %has.blank = icmp uge i64 %opening, 1
  %has.bracket = icmp uge i64 %opening, 2
  %is.closed = icmp ne i8 %closing, 0
  call void @put.if(ptr %sink, i8 32, i1 %has.blank) ; ' '
  call void @put.if(ptr %sink, i8 40, i1 %has.bracket) ; '('
  call void @put.real(ptr %sink, i64 %bits, i1 %is.double)
  call void @put.if(ptr %sink, i8 %closing, i1 %is.closed)
  call void @item.add(ptr %statement, ptr %sink)
  ret void
}

define internal void @item.f32(ptr %statement, float %value, i64 %opening, i8 %closing) {
  %narrow = bitcast float %value to i32
  %bits = zext i32 %narrow to i64
  call void @item.real(ptr %statement, i64 %bits, i1 false, i64 %opening, i8 %closing)
  ret void
}

define internal void @item.f64(ptr %statement, double %value, i64 %opening, i8 %closing) {
  %bits = bitcast double %value to i64
  call void @item.real(ptr %statement, i64 %bits, i1 true, i64 %opening, i8 %closing)
  ret void
}

define zeroext i1 @__ompir_print_real.fN(ptr %statement, REAL %value) {
  call void @item.fN(ptr %statement, REAL %value, i64 1, i8 0)
  ret i1 true
}
@_FortranAioOutputReal32 = alias void (), ptr @__ompir_print_real.f32
@_FortranAioOutputReal64 = alias void (), ptr @__ompir_print_real.f64

define zeroext i1 @__ompir_print_complex.fN(ptr %statement, REAL %real, REAL %imaginary) {
  call void @item.fN(ptr %statement, REAL %real, i64 2, i8 44) ; ','
  call void @item.fN(ptr %statement, REAL %imaginary, i64 0, i8 41) ; ')'
  ret i1 true
}
@_FortranAioOutputComplex32 = alias void (), ptr @__ompir_print_complex.f32
@_FortranAioOutputComplex64 = alias void (), ptr @__ompir_print_complex.f64
