; The few C library functions that every GPU can have.

define void @abort() {
  call void @llvm.trap()
  unreachable
}
@__cxa_pure_virtual = alias void (), ptr @abort

define ptr @memcpy(ptr %to, ptr %from, i64 %size) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  ret ptr %to
}

define ptr @memmove(ptr %to, ptr %from, i64 %size) {
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  ret ptr %to
}

define ptr @memset(ptr %to, i32 %value, i64 %size) {
  %byte = trunc i32 %value to i8
  call void @llvm.memset.p0.i64(ptr %to, i8 %byte, i64 %size, i1 false)
  ret ptr %to
}

define i32 @memcmp(ptr %left, ptr %right, i64 %size) {
  %order = call i32 @bytes.compare(ptr %left, ptr %right, i64 %size)
  ret i32 %order
}

define internal i32 @bytes.compare(ptr %left, ptr %right, i64 %size) {
entry:
  br label %test
test:
  %index = phi i64 [ 0, %entry ], [ %next, %compare ]
  %more = icmp ult i64 %index, %size
  br i1 %more, label %compare, label %done
compare:
  %left.place = getelementptr inbounds i8, ptr %left, i64 %index
  %right.place = getelementptr inbounds i8, ptr %right, i64 %index
  %left.byte = load i8, ptr %left.place
  %right.byte = load i8, ptr %right.place
  %left.value = zext i8 %left.byte to i32
  %right.value = zext i8 %right.byte to i32
  %difference = sub nsw i32 %left.value, %right.value
  %next = add nuw i64 %index, 1
  %same = icmp eq i32 %difference, 0
  br i1 %same, label %test, label %done
done:
  %result = phi i32 [ 0, %test ], [ %difference, %compare ]
  ret i32 %result
}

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
@__nv_llabs = alias void (), ptr @labs

define i64 @strlen(ptr %text) {
entry:
  br label %scan
scan:
  %length = phi i64 [ 0, %entry ], [ %next, %scan ]
  %place = getelementptr inbounds i8, ptr %text, i64 %length
  %byte = load i8, ptr %place
  %next = add nuw i64 %length, 1
  %is.end = icmp eq i8 %byte, 0
  br i1 %is.end, label %done, label %scan
done:
  ret i64 %length
}

; The comparison stops at the first difference, and so never reads past the end of `%right`.
define i32 @strcmp(ptr %left, ptr %right) {
  %length = call i64 @strlen(ptr %left)
  %size = add nuw i64 %length, 1
  %order = call i32 @bytes.compare(ptr %left, ptr %right, i64 %size)
  ret i32 %order
}

define ptr @strcpy(ptr %to, ptr %from) {
  %length = call i64 @strlen(ptr %from)
  %size = add nuw i64 %length, 1
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  ret ptr %to
}
