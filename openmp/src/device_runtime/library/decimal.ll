; The exact decimal digits of a binary floating-point number.
;
; m * 2^e is a whole number if e >= 0, and otherwise m * 5^-e moved by e places. A decimal holds
; that whole number in 90 words: the count of its limbs, the place of its last digit, and limbs of
; nine digits, lowest first. The digit in place p is worth 10^p. A double needs at most 86 limbs.

@powers.of.ten = private addrspace(1) constant [9 x i32] [i32 1, i32 10, i32 100, i32 1000, i32 10000, i32 100000, i32 1000000, i32 10000000, i32 100000000], align 4

define internal i32 @power.of.ten(i32 %exponent) {
  %entry = getelementptr inbounds i32, ptr addrspace(1) @powers.of.ten, i32 %exponent
  %power = load i32, ptr addrspace(1) %entry, align 4
  ret i32 %power
}

define internal ptr @decimal.limb(ptr %decimal, i32 %index) {
  %word = add i32 %index, 2
  %limb = getelementptr inbounds i32, ptr %decimal, i32 %word
  ret ptr %limb
}

define internal i32 @decimal.last(ptr %decimal) {
  %field = getelementptr inbounds i32, ptr %decimal, i32 1
  %place = load i32, ptr %field, align 4
  ret i32 %place
}

; Multiplies the limbs by `%factor`, and adds `%addend`.
define internal void @decimal.scale(ptr %decimal, i32 %factor, i64 %addend) noinline {
entry:
  %count = load i32, ptr %decimal, align 4
  %wide.factor = zext i32 %factor to i64
  br label %test
test:
  %index = phi i32 [ 0, %entry ], [ %next, %write ]
  %carry = phi i64 [ %addend, %entry ], [ %new.carry, %write ]
  %limb = call ptr @decimal.limb(ptr %decimal, i32 %index)
  %exists = icmp ult i32 %index, %count
  br i1 %exists, label %read, label %grow
read:
  %old = load i32, ptr %limb, align 4
  %wide.old = zext i32 %old to i64
  %product = mul i64 %wide.old, %wide.factor
  %sum = add i64 %product, %carry
  br label %write
grow:
  %is.carrying = icmp ne i64 %carry, 0
  br i1 %is.carrying, label %write, label %done
write:
  %total = phi i64 [ %sum, %read ], [ %carry, %grow ]
  %new.carry = udiv i64 %total, 1000000000
  %carried = mul i64 %new.carry, 1000000000
  %wide.new = sub i64 %total, %carried
  %new = trunc i64 %wide.new to i32
  store i32 %new, ptr %limb, align 4
  %next = add i32 %index, 1
  br label %test
done:
  store i32 %index, ptr %decimal, align 4
  ret void
}

; Makes it `%digits` * 10^`%last`.
define internal void @decimal.set(ptr %decimal, i64 %digits, i32 %last) {
  %last.field = getelementptr inbounds i32, ptr %decimal, i32 1
  store i32 0, ptr %decimal, align 4
  store i32 %last, ptr %last.field, align 4
  call void @decimal.scale(ptr %decimal, i32 1, i64 %digits)
  ret void
}

; Makes it `%significand` * 2^`%exponent`.
define internal void @decimal.convert(ptr %decimal, i64 %significand, i32 %exponent) noinline {
entry:
  %is.zero = icmp eq i64 %significand, 0
  %all.zeros = call i64 @llvm.cttz.i64(i64 %significand, i1 false)
  %zeros = and i64 %all.zeros, 63
  %odd = lshr i64 %significand, %zeros
  %narrow.zeros = trunc i64 %zeros to i32
  %raised = add i32 %exponent, %narrow.zeros
  %power = select i1 %is.zero, i32 0, i32 %raised
  %last = call i32 @llvm.smin.i32(i32 %power, i32 0)
  call void @decimal.set(ptr %decimal, i64 %odd, i32 %last)
  %is.fraction = icmp slt i32 %power, 0
  %steps = call i32 @llvm.abs.i32(i32 %power, i1 false)
  %most = select i1 %is.fraction, i32 8, i32 30
  br label %test
test:
  %left = phi i32 [ %steps, %entry ], [ %later, %multiply ]
  %more = icmp ne i32 %left, 0
  br i1 %more, label %multiply, label %done
multiply:
  %now = call i32 @llvm.umin.i32(i32 %left, i32 %most)
  %later = sub i32 %left, %now
  %few = call i32 @llvm.umin.i32(i32 %now, i32 8)
  %tens = call i32 @power.of.ten(i32 %few)
  %fives = lshr i32 %tens, %few
  %twos = shl i32 1, %now
  %factor = select i1 %is.fraction, i32 %fives, i32 %twos
  call void @decimal.scale(ptr %decimal, i32 %factor, i64 0)
  br label %test
done:
  ret void
}

define internal i32 @decimal.digit(ptr %decimal, i32 %place) noinline {
entry:
  %count = load i32, ptr %decimal, align 4
  %last = call i32 @decimal.last(ptr %decimal)
  %position = sub i32 %place, %last
  %index = udiv i32 %position, 9
  %exists = icmp ult i32 %index, %count
  br i1 %exists, label %read, label %beyond
read:
  %limb = call ptr @decimal.limb(ptr %decimal, i32 %index)
  %digits = load i32, ptr %limb, align 4
  %within = urem i32 %position, 9
  %unit = call i32 @power.of.ten(i32 %within)
  %above = udiv i32 %digits, %unit
  %digit = urem i32 %above, 10
  ret i32 %digit
beyond:
  ret i32 0
}

; The place of the highest or the lowest digit that is not zero, or 0 if there is none.
define internal i32 @decimal.edge(ptr %decimal, i1 %is.highest) noinline {
entry:
  %count = load i32, ptr %decimal, align 4
  %last = call i32 @decimal.last(ptr %decimal)
  %places = mul i32 %count, 9
  %end = add i32 %last, %places
  br label %test
test:
  %passed = phi i32 [ 0, %entry ], [ %next, %look ]
  %more = icmp ult i32 %passed, %places
  br i1 %more, label %look, label %done
look:
  %next = add i32 %passed, 1
  %downwards = sub i32 %end, %next
  %upwards = add i32 %last, %passed
  %place = select i1 %is.highest, i32 %downwards, i32 %upwards
  %digit = call i32 @decimal.digit(ptr %decimal, i32 %place)
  %is.zero = icmp eq i32 %digit, 0
  br i1 %is.zero, label %test, label %done
done:
  %edge = phi i32 [ 0, %test ], [ %place, %look ]
  ret i32 %edge
}

define internal i32 @decimal.highest(ptr %decimal) {
  %place = call i32 @decimal.edge(ptr %decimal, i1 true)
  ret i32 %place
}

define internal i32 @decimal.lowest(ptr %decimal) {
  %place = call i32 @decimal.edge(ptr %decimal, i1 false)
  ret i32 %place
}

; Rounds to a multiple of 10^`%place`: the nearest, or else the even one.
define internal void @decimal.round(ptr %decimal, i32 %place) noinline {
entry:
  %last = call i32 @decimal.last(ptr %decimal)
  %position = sub i32 %place, %last
  %has.more = icmp sgt i32 %position, 0
  br i1 %has.more, label %decide, label %done
decide:
  %below = sub i32 %place, 1
  %kept = call i32 @decimal.digit(ptr %decimal, i32 %place)
  %dropped = call i32 @decimal.digit(ptr %decimal, i32 %below)
  %lowest = call i32 @decimal.lowest(ptr %decimal)
  %is.no.tie = icmp slt i32 %lowest, %below
  %is.odd = trunc i32 %kept to i1
  %five.goes.up = or i1 %is.no.tie, %is.odd
  %threshold = select i1 %five.goes.up, i32 5, i32 6
  %goes.up = icmp uge i32 %dropped, %threshold
  %first = udiv i32 %position, 9
  %within = urem i32 %position, 9
  %unit = call i32 @power.of.ten(i32 %within)
  %increment = select i1 %goes.up, i32 %unit, i32 0
  ; The carry may need another limb.
  %count = load i32, ptr %decimal, align 4
  %spare = call ptr @decimal.limb(ptr %decimal, i32 %count)
  store i32 0, ptr %spare, align 4
  %new.count = add i32 %count, 1
  store i32 %new.count, ptr %decimal, align 4
  br label %change
change:
  %index = phi i32 [ 0, %decide ], [ %next, %change ]
  %carry = phi i32 [ 0, %decide ], [ %new.carry, %change ]
  %limb = call ptr @decimal.limb(ptr %decimal, i32 %index)
  %old = load i32, ptr %limb, align 4
  %excess = urem i32 %old, %unit
  %adjustment = sub i32 %increment, %excess
  %is.first = icmp eq i32 %index, %first
  %addend = select i1 %is.first, i32 %adjustment, i32 %carry
  %raised = add i32 %old, %addend
  %is.dropped = icmp ult i32 %index, %first
  %sum = select i1 %is.dropped, i32 0, i32 %raised
  %overflows = icmp eq i32 %sum, 1000000000
  %new = select i1 %overflows, i32 0, i32 %sum
  store i32 %new, ptr %limb, align 4
  %new.carry = zext i1 %overflows to i32
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, %new.count
  br i1 %more, label %change, label %done
done:
  ret void
}

; The digits from place `%first` down to `%last`.
define internal void @put.places(ptr %sink, ptr %decimal, i32 %first, i32 %last) noinline {
entry:
  br label %test
test:
  %place = phi i32 [ %first, %entry ], [ %next, %write ]
  %more = icmp sge i32 %place, %last
  br i1 %more, label %write, label %done
write:
  %digit = call i32 @decimal.digit(ptr %decimal, i32 %place)
  %narrow = trunc i32 %digit to i8
  %character = add i8 %narrow, 48 ; '0'
  call void @put(ptr %sink, i8 %character)
  %next = sub i32 %place, 1
  br label %test
done:
  ret void
}

; The same, with any point after place `%unit`.
define internal void @put.decimal(ptr %sink, ptr %decimal, i32 %first, i32 %unit, i32 %last, i1 %has.point) {
  call void @put.places(ptr %sink, ptr %decimal, i32 %first, i32 %unit)
  call void @put.if(ptr %sink, i8 46, i1 %has.point) ; '.'
  %tenths = sub i32 %unit, 1
  call void @put.places(ptr %sink, ptr %decimal, i32 %tenths, i32 %last)
  ret void
}

; The significand and the exponent of a number without a sign, in a format with so many bits after
; the point. `%least` is the exponent of its subnormal numbers.
define internal { i64, i32 } @real.unpack(i64 %bits, i64 %fraction.bits, i32 %least) {
  %biased = lshr i64 %bits, %fraction.bits
  %steps = call i64 @llvm.usub.sat.i64(i64 %biased, i64 1)
  %steps.in.place = shl i64 %steps, %fraction.bits
  %significand = sub i64 %bits, %steps.in.place
  %narrow.steps = trunc i64 %steps to i32
  %exponent = add i32 %least, %narrow.steps
  %with.significand = insertvalue { i64, i32 } poison, i64 %significand, 0
  %parts = insertvalue { i64, i32 } %with.significand, i32 %exponent, 1
  ret { i64, i32 } %parts
}
