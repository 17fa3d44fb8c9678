; The compiler's helpers for complex multiplication and division, with C's rules for infinities.
; This file stands alone.
;
; A function whose name ends in `.fN` is a template, read once for `f32` and once for `f64`, with
; `REAL` as its type.

@__muldc3 = alias void (), ptr @__ompir_complex_multiply.f64
@__divdc3 = alias void (), ptr @__ompir_complex_divide.f64

define internal i1 @is.infinite.fN(REAL %x) {
  %size = call REAL @llvm.fabs.fN(REAL %x)
  %infinite = fcmp oeq REAL %size, 0x7FF0000000000000
  ret i1 %infinite
}

define internal i1 @either.is.infinite.fN(REAL %x, REAL %y) {
  %first = call i1 @is.infinite.fN(REAL %x)
  %second = call i1 @is.infinite.fN(REAL %y)
  %either = or i1 %first, %second
  ret i1 %either
}

; A part of a number, for finding the direction of a result. Of an infinite number only the infinite
; parts count; of another, all but NaNs.
define internal REAL @direction.fN(REAL %part, i1 %of.infinite) {
  %is.infinite = call i1 @is.infinite.fN(REAL %part)
  %unit = uitofp i1 %is.infinite to REAL
  %signed = call REAL @llvm.copysign.fN(REAL %unit, REAL %part)
  %is.nan = fcmp uno REAL %part, 0.0
  %is.replaced = or i1 %of.infinite, %is.nan
  %direction = select i1 %is.replaced, REAL %signed, REAL %part
  ret REAL %direction
}

define internal { REAL, REAL } @pair.fN(REAL %real, REAL %imaginary, REAL %scale) {
  %first = fmul REAL %real, %scale
  %second = fmul REAL %imaginary, %scale
  %half = insertvalue { REAL, REAL } poison, REAL %first, 0
  %pair = insertvalue { REAL, REAL } %half, REAL %second, 1
  ret { REAL, REAL } %pair
}

; The product of the directions of `a + bi` and `c + di`, times `%scale`.
define internal { REAL, REAL } @directed.product.fN(REAL %a, REAL %b, REAL %c, REAL %d, REAL %scale) {
  %left = call i1 @either.is.infinite.fN(REAL %a, REAL %b)
  %right = call i1 @either.is.infinite.fN(REAL %c, REAL %d)
  %p = call REAL @direction.fN(REAL %a, i1 %left)
  %q = call REAL @direction.fN(REAL %b, i1 %left)
  %r = call REAL @direction.fN(REAL %c, i1 %right)
  %s = call REAL @direction.fN(REAL %d, i1 %right)
  %pr = fmul REAL %p, %r
  %qs = fmul REAL %q, %s
  %ps = fmul REAL %p, %s
  %qr = fmul REAL %q, %r
  %real = fsub REAL %pr, %qs
  %imaginary = fadd REAL %ps, %qr
  %product = call { REAL, REAL } @pair.fN(REAL %real, REAL %imaginary, REAL %scale)
  ret { REAL, REAL } %product
}

define internal i1 @both.are.nan.fN(REAL %x, REAL %y) {
  %first = fcmp uno REAL %x, 0.0
  %second = fcmp uno REAL %y, 0.0
  %both = and i1 %first, %second
  ret i1 %both
}

define { REAL, REAL } @__ompir_complex_multiply.fN(REAL %a, REAL %b, REAL %c, REAL %d) {
entry:
  %ac = fmul REAL %a, %c
  %bd = fmul REAL %b, %d
  %ad = fmul REAL %a, %d
  %bc = fmul REAL %b, %c
  %real = fsub REAL %ac, %bd
  %imaginary = fadd REAL %ad, %bc
  %is.lost = call i1 @both.are.nan.fN(REAL %real, REAL %imaginary)
  br i1 %is.lost, label %examine, label %plain
examine:
  %left = call i1 @either.is.infinite.fN(REAL %a, REAL %b)
  %right = call i1 @either.is.infinite.fN(REAL %c, REAL %d)
  %real.overflowed = call i1 @either.is.infinite.fN(REAL %ac, REAL %bd)
  %imaginary.overflowed = call i1 @either.is.infinite.fN(REAL %ad, REAL %bc)
  %operand = or i1 %left, %right
  %overflowed = or i1 %real.overflowed, %imaginary.overflowed
  %is.infinite = or i1 %operand, %overflowed
  br i1 %is.infinite, label %infinite, label %plain
infinite:
  %recovered = call { REAL, REAL } @directed.product.fN(REAL %a, REAL %b, REAL %c, REAL %d, REAL 0x7FF0000000000000)
  ret { REAL, REAL } %recovered
plain:
  %product = call { REAL, REAL } @pair.fN(REAL %real, REAL %imaginary, REAL 1.0)
  ret { REAL, REAL } %product
}

; Smith's method: dividing through by the divisor's larger part keeps its square from overflowing.
define { REAL, REAL } @__ompir_complex_divide.fN(REAL %a, REAL %b, REAL %c, REAL %d) {
entry:
  %c.size = call REAL @llvm.fabs.fN(REAL %c)
  %d.size = call REAL @llvm.fabs.fN(REAL %d)
  ; Multiplying both numbers by -i makes the real part the larger.
  %turns = fcmp olt REAL %c.size, %d.size
  %minus.a = fneg REAL %a
  %minus.c = fneg REAL %c
  %p = select i1 %turns, REAL %b, REAL %a
  %q = select i1 %turns, REAL %minus.a, REAL %b
  %large = select i1 %turns, REAL %d, REAL %c
  %small = select i1 %turns, REAL %minus.c, REAL %d
  %ratio = fdiv REAL %small, %large
  %small.part = fmul REAL %small, %ratio
  %divisor = fadd REAL %large, %small.part
  %q.part = fmul REAL %q, %ratio
  %p.part = fmul REAL %p, %ratio
  %real.dividend = fadd REAL %p, %q.part
  %imaginary.dividend = fsub REAL %q, %p.part
  %real = fdiv REAL %real.dividend, %divisor
  %imaginary = fdiv REAL %imaginary.dividend, %divisor
  %is.lost = call i1 @both.are.nan.fN(REAL %real, REAL %imaginary)
  br i1 %is.lost, label %examine, label %plain
examine:
  %divisor.size = fadd REAL %c.size, %d.size
  %is.by.zero = fcmp oeq REAL %divisor.size, 0.0
  br i1 %is.by.zero, label %by.zero, label %by.other
by.zero:
  %infinity = call REAL @llvm.copysign.fN(REAL 0x7FF0000000000000, REAL %c)
  %pole = call { REAL, REAL } @pair.fN(REAL %a, REAL %b, REAL %infinity)
  ret { REAL, REAL } %pole
by.other:
  ; An infinite number over a finite one is infinite, and a finite one over an infinite one is 0.
  %above = call i1 @either.is.infinite.fN(REAL %a, REAL %b)
  %below = call i1 @either.is.infinite.fN(REAL %c, REAL %d)
  %dividend.is.number = fcmp ord REAL %a, %b
  %divisor.is.number = fcmp ord REAL %c, %d
  %other.is.number = select i1 %above, i1 %divisor.is.number, i1 %dividend.is.number
  %one.is.infinite = xor i1 %above, %below
  %is.defined = and i1 %one.is.infinite, %other.is.number
  br i1 %is.defined, label %limit, label %plain
limit:
  %scale = select i1 %above, REAL 0x7FF0000000000000, REAL 0.0
  %minus.d = fneg REAL %d
  %recovered = call { REAL, REAL } @directed.product.fN(REAL %a, REAL %b, REAL %c, REAL %minus.d, REAL %scale)
  ret { REAL, REAL } %recovered
plain:
  %quotient = call { REAL, REAL } @pair.fN(REAL %real, REAL %imaginary, REAL 1.0)
  ret { REAL, REAL } %quotient
}
