; The parts of flang's runtime that take no descriptors. `fortran.rs` has the others.

@stop.title = private constant [13 x i8] c"Fortran STOP\00"
@error.stop.title = private constant [19 x i8] c"Fortran ERROR STOP\00"
@before.code = private constant [8 x i8] c": code \00"
@error.title = private constant [29 x i8] c"fatal Fortran runtime error(\00"
@after.source = private constant [4 x i8] c"): \00"
@mod.by.zero = private constant [14 x i8] c"MOD with P==0\00"
@modulo.by.zero = private constant [17 x i8] c"MODULO with P==0\00"

define internal void @stop.begin(ptr %sink, i1 %is.error, i1 %is.quiet) {
entry:
  br i1 %is.quiet, label %stop, label %explain
stop:
  call void @llvm.trap()
  unreachable
explain:
  call void @failure.begin(ptr %sink)
  %title = select i1 %is.error, ptr @error.stop.title, ptr @stop.title
  call void @put.string(ptr %sink, ptr %title)
  ret void
}

define void @_FortranAStopStatement(i32 %code, i1 zeroext %is.error, i1 zeroext %is.quiet) noinline noreturn {
entry:
  %sink = alloca [3 x i64], align 8
  call void @stop.begin(ptr %sink, i1 %is.error, i1 %is.quiet)
  %has.code = icmp ne i32 %code, 0
  br i1 %has.code, label %show, label %stop
show:
  call void @put.string(ptr %sink, ptr @before.code)
  call void @put.integer.32(ptr %sink, i32 %code)
  br label %stop
stop:
  call void @failure.end(ptr %sink)
  unreachable
}

define void @_FortranAStopStatementText(ptr %text, i64 %length, i1 zeroext %is.error, i1 zeroext %is.quiet) noinline noreturn {
  %sink = alloca [3 x i64], align 8
  call void @stop.begin(ptr %sink, i1 %is.error, i1 %is.quiet)
  call void @put.bytes(ptr %sink, ptr @before.code, i64 2)
  call void @put.bytes(ptr %sink, ptr %text, i64 %length)
  call void @failure.end(ptr %sink)
  unreachable
}

define void @_FortranAReportFatalUserError(ptr %message, ptr %file, i32 %line) noinline noreturn {
  %sink = alloca [3 x i64], align 8
  call void @failure.begin(ptr %sink)
  call void @put.string(ptr %sink, ptr @error.title)
  call void @put.string(ptr %sink, ptr %file)
  call void @put(ptr %sink, i8 58) ; ':'
  call void @put.integer.32(ptr %sink, i32 %line)
  call void @put.string(ptr %sink, ptr @after.source)
  call void @put.string(ptr %sink, ptr %message)
  call void @failure.end(ptr %sink)
  unreachable
}

define internal REAL @checked.remainder.fN(REAL %a, REAL %p, ptr %message, ptr %file, i32 %line) {
entry:
  %is.zero = fcmp oeq REAL %p, 0.0
  br i1 %is.zero, label %fail, label %divide
fail:
  call void @_FortranAReportFatalUserError(ptr %message, ptr %file, i32 %line)
  unreachable
divide:
  %remainder = frem REAL %a, %p
  ret REAL %remainder
}

define REAL @__ompir_mod.fN(REAL %a, REAL %p, ptr %file, i32 %line) {
  %remainder = call REAL @checked.remainder.fN(REAL %a, REAL %p, ptr @mod.by.zero, ptr %file, i32 %line)
  ret REAL %remainder
}
@_FortranAModReal4 = alias void (), ptr @__ompir_mod.f32
@_FortranAModReal8 = alias void (), ptr @__ompir_mod.f64

; The result has the sign of `%p`. As in flang, it is NaN if that is infinite.
define REAL @__ompir_modulo.fN(REAL %a, REAL %p, ptr %file, i32 %line) {
  %remainder = call REAL @checked.remainder.fN(REAL %a, REAL %p, ptr @modulo.by.zero, ptr %file, i32 %line)
  %signed = call REAL @llvm.copysign.fN(REAL %remainder, REAL %p)
  %has.other.sign = fcmp one REAL %signed, %remainder
  %moved = fadd REAL %remainder, %p
  %modulus = select i1 %has.other.sign, REAL %moved, REAL %signed
  %zero.or.nan = fsub REAL %p, %p
  %is.finite = fcmp oeq REAL %zero.or.nan, 0.0
  %result = select i1 %is.finite, REAL %modulus, REAL %zero.or.nan
  ret REAL %result
}
@_FortranAModuloReal4 = alias void (), ptr @__ompir_modulo.f32
@_FortranAModuloReal8 = alias void (), ptr @__ompir_modulo.f64

; A string goes on with blanks.
define internal i8 @padded.character(ptr %text, i64 %length, i64 %index) {
entry:
  %exists = icmp ult i64 %index, %length
  br i1 %exists, label %read, label %pad
read:
  %place = getelementptr inbounds i8, ptr %text, i64 %index
  %character = load i8, ptr %place
  ret i8 %character
pad:
  ret i8 32 ; ' '
}

define i32 @_FortranACharacterCompareScalar1(ptr %left, ptr %right, i64 %left.length, i64 %right.length) {
entry:
  %length = call i64 @llvm.umax.i64(i64 %left.length, i64 %right.length)
  br label %test
test:
  %index = phi i64 [ 0, %entry ], [ %next, %compare ]
  %more = icmp ult i64 %index, %length
  br i1 %more, label %compare, label %equal
compare:
  %left.character = call i8 @padded.character(ptr %left, i64 %left.length, i64 %index)
  %right.character = call i8 @padded.character(ptr %right, i64 %right.length, i64 %index)
  %next = add nuw i64 %index, 1
  %same = icmp eq i8 %left.character, %right.character
  br i1 %same, label %test, label %differ
differ:
  %is.less = icmp ult i8 %left.character, %right.character
  %order = select i1 %is.less, i32 -1, i32 1
  ret i32 %order
equal:
  ret i32 0
}
