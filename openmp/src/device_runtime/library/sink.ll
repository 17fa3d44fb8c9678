; Writing text, as `snprintf` does: what has no room is only counted.
;
; A sink is three words: the address of the text, its room, and the bytes that were put.

define internal void @sink.open(ptr %sink, ptr %text, i64 %room) {
  %room.field = getelementptr inbounds i64, ptr %sink, i32 1
  store ptr %text, ptr %sink, align 8
  store i64 %room, ptr %room.field, align 8
  call void @sink.seek(ptr %sink, i64 0)
  ret void
}

define internal i64 @sink.room(ptr %sink) {
  %field = getelementptr inbounds i64, ptr %sink, i32 1
  %room = load i64, ptr %field, align 8
  ret i64 %room
}

define internal i64 @sink.count(ptr %sink) {
  %field = getelementptr inbounds i64, ptr %sink, i32 2
  %count = load i64, ptr %field, align 8
  ret i64 %count
}

define internal void @sink.seek(ptr %sink, i64 %count) {
  %field = getelementptr inbounds i64, ptr %sink, i32 2
  store i64 %count, ptr %field, align 8
  ret void
}

; Counts `%wanted` more bytes. Gives where they go, and how many of them have room.
define internal { ptr, i64 } @sink.take(ptr %sink, i64 %wanted) {
  %text = load ptr, ptr %sink, align 8
  %room = call i64 @sink.room(ptr %sink)
  %count = call i64 @sink.count(ptr %sink)
  %new.count = add i64 %count, %wanted
  call void @sink.seek(ptr %sink, i64 %new.count)
  %left = call i64 @llvm.usub.sat.i64(i64 %room, i64 %count)
  %granted = call i64 @llvm.umin.i64(i64 %wanted, i64 %left)
  %place = getelementptr i8, ptr %text, i64 %count
  %with.place = insertvalue { ptr, i64 } poison, ptr %place, 0
  %span = insertvalue { ptr, i64 } %with.place, i64 %granted, 1
  ret { ptr, i64 } %span
}

; A negative count is none.
define internal void @put.many(ptr %sink, i8 %byte, i64 %count) noinline {
  %wanted = call i64 @llvm.smax.i64(i64 %count, i64 0)
  %span = call { ptr, i64 } @sink.take(ptr %sink, i64 %wanted)
  %place = extractvalue { ptr, i64 } %span, 0
  %granted = extractvalue { ptr, i64 } %span, 1
  call void @llvm.memset.p0.i64(ptr %place, i8 %byte, i64 %granted, i1 false)
  ret void
}

define internal void @put(ptr %sink, i8 %byte) {
  call void @put.many(ptr %sink, i8 %byte, i64 1)
  ret void
}

define internal void @put.if(ptr %sink, i8 %byte, i1 %condition) {
  %count = zext i1 %condition to i64
  call void @put.many(ptr %sink, i8 %byte, i64 %count)
  ret void
}

define internal void @put.bytes(ptr %sink, ptr %bytes, i64 %count) noinline {
  %span = call { ptr, i64 } @sink.take(ptr %sink, i64 %count)
  %place = extractvalue { ptr, i64 } %span, 0
  %granted = extractvalue { ptr, i64 } %span, 1
  call void @llvm.memcpy.p0.p0.i64(ptr %place, ptr %bytes, i64 %granted, i1 false)
  ret void
}

; The bytes before the first that is zero or `%stop`, and at most `%most`.
define internal i64 @text.length(ptr %text, i8 %stop, i64 %most) {
entry:
  br label %test
test:
  %length = phi i64 [ 0, %entry ], [ %next, %look ]
  %may.go.on = icmp ult i64 %length, %most
  br i1 %may.go.on, label %look, label %done
look:
  %place = getelementptr inbounds i8, ptr %text, i64 %length
  %byte = load i8, ptr %place
  %next = add nuw i64 %length, 1
  %is.end = icmp eq i8 %byte, 0
  %is.stop = icmp eq i8 %byte, %stop
  %ends = or i1 %is.end, %is.stop
  br i1 %ends, label %done, label %test
done:
  ret i64 %length
}

define internal void @put.string(ptr %sink, ptr %text) noinline {
  %length = call i64 @text.length(ptr %text, i8 0, i64 -1)
  call void @put.bytes(ptr %sink, ptr %text, i64 %length)
  ret void
}

; A radix is given as the bits of a digit, or 0 for ten. Gives the other digits, and the last.
define internal { i64, i8 } @digits.split(i64 %value, i32 %bits) {
  %is.decimal = icmp eq i32 %bits, 0
  %shift = zext i32 %bits to i64
  %tenth = udiv i64 %value, 10
  %shifted = lshr i64 %value, %shift
  %rest = select i1 %is.decimal, i64 %tenth, i64 %shifted
  %power = shl i64 1, %shift
  %radix = select i1 %is.decimal, i64 10, i64 %power
  %whole = mul i64 %rest, %radix
  %wide.digit = sub i64 %value, %whole
  %digit = trunc i64 %wide.digit to i8
  %with.rest = insertvalue { i64, i8 } poison, i64 %rest, 0
  %parts = insertvalue { i64, i8 } %with.rest, i8 %digit, 1
  ret { i64, i8 } %parts
}

; Zero has none.
define internal i64 @digits.count(i64 %value, i32 %bits) noinline {
entry:
  br label %test
test:
  %left = phi i64 [ %value, %entry ], [ %rest, %drop ]
  %count = phi i64 [ 0, %entry ], [ %next, %drop ]
  %more = icmp ne i64 %left, 0
  br i1 %more, label %drop, label %done
drop:
  %parts = call { i64, i8 } @digits.split(i64 %left, i32 %bits)
  %rest = extractvalue { i64, i8 } %parts, 0
  %next = add nuw i64 %count, 1
  br label %test
done:
  ret i64 %count
}

; The digits of `%value`, after zeros that bring them to `%least`. `%ten` is the letter for ten.
define internal void @put.digits(ptr %sink, i64 %value, i32 %bits, i64 %least, i8 %ten) noinline {
entry:
  %count = call i64 @digits.count(i64 %value, i32 %bits)
  %zeros = sub i64 %least, %count
  call void @put.many(ptr %sink, i8 48, i64 %zeros) ; '0'
  %span = call { ptr, i64 } @sink.take(ptr %sink, i64 %count)
  %start = extractvalue { ptr, i64 } %span, 0
  %granted = extractvalue { ptr, i64 } %span, 1
  %letters = sub i8 %ten, 10
  br label %test
test:
  %left = phi i64 [ %value, %entry ], [ %rest, %split ], [ %rest, %write ]
  %end = phi i64 [ %count, %entry ], [ %index, %split ], [ %index, %write ]
  %more = icmp ne i64 %end, 0
  br i1 %more, label %split, label %done
split:
  %index = sub i64 %end, 1
  %parts = call { i64, i8 } @digits.split(i64 %left, i32 %bits)
  %rest = extractvalue { i64, i8 } %parts, 0
  %has.room = icmp ult i64 %index, %granted
  br i1 %has.room, label %write, label %test
write:
  %digit = extractvalue { i64, i8 } %parts, 1
  %is.letter = icmp uge i8 %digit, 10
  %first = select i1 %is.letter, i8 %letters, i8 48 ; '0'
  %character = add i8 %first, %digit
  %place = getelementptr inbounds i8, ptr %start, i64 %index
  store i8 %character, ptr %place
  br label %test
done:
  ret void
}

define internal void @put.integer(ptr %sink, i64 %value) {
  %is.negative = icmp slt i64 %value, 0
  call void @put.if(ptr %sink, i8 45, i1 %is.negative) ; '-'
  %magnitude = call i64 @llvm.abs.i64(i64 %value, i1 false)
  call void @put.digits(ptr %sink, i64 %magnitude, i32 0, i64 1, i8 0)
  ret void
}

define internal void @put.integer.32(ptr %sink, i32 %value) {
  %wide = sext i32 %value to i64
  call void @put.integer(ptr %sink, i64 %wide)
  ret void
}

; The bytes in an exponent, such as `e+07`, that has at least `%least` digits.
define internal i64 @exponent.length(i32 %exponent, i64 %least) {
  %wide = sext i32 %exponent to i64
  %magnitude = call i64 @llvm.abs.i64(i64 %wide, i1 false)
  %count = call i64 @digits.count(i64 %magnitude, i32 0)
  %digits = call i64 @llvm.umax.i64(i64 %count, i64 %least)
  %length = add i64 %digits, 2
  ret i64 %length
}

define internal void @put.exponent(ptr %sink, i8 %letter, i32 %exponent, i64 %least) {
  call void @put(ptr %sink, i8 %letter)
  %is.negative = icmp slt i32 %exponent, 0
  %sign = select i1 %is.negative, i8 45, i8 43 ; '-' '+'
  call void @put(ptr %sink, i8 %sign)
  %wide = sext i32 %exponent to i64
  %magnitude = call i64 @llvm.abs.i64(i64 %wide, i1 false)
  call void @put.digits(ptr %sink, i64 %magnitude, i32 0, i64 %least, i8 0)
  ret void
}
