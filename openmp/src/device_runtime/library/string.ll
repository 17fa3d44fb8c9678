; `<string.h>`, less what needs a heap, a locale or a state of its own.

define ptr @memcpy(ptr %to, ptr %from, i64 %size) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  ret ptr %to
}

define ptr @mempcpy(ptr %to, ptr %from, i64 %size) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  %end = getelementptr inbounds i8, ptr %to, i64 %size
  ret ptr %end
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

; Comparing

define internal i32 @bytes.compare(ptr %left, ptr %right, i64 %size, i1 %is.text) {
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
  %differs = icmp ne i32 %difference, 0
  %is.zero = icmp eq i8 %left.byte, 0
  %ends = and i1 %is.text, %is.zero
  %stops = or i1 %differs, %ends
  br i1 %stops, label %done, label %test
done:
  %result = phi i32 [ 0, %test ], [ %difference, %compare ]
  ret i32 %result
}

define i32 @memcmp(ptr %left, ptr %right, i64 %size) {
  %order = call i32 @bytes.compare(ptr %left, ptr %right, i64 %size, i1 false)
  ret i32 %order
}
@bcmp = alias void (), ptr @memcmp

define i32 @strncmp(ptr %left, ptr %right, i64 %size) {
  %order = call i32 @bytes.compare(ptr %left, ptr %right, i64 %size, i1 true)
  ret i32 %order
}

define i32 @strcmp(ptr %left, ptr %right) {
  %order = call i32 @bytes.compare(ptr %left, ptr %right, i64 -1, i1 true)
  ret i32 %order
}
@strcoll = alias void (), ptr @strcmp

; Searching

; The index of the first `%wanted` or `%also` among `%size` bytes, or else `%size`.
define internal i64 @bytes.find(ptr %bytes, i64 %size, i8 %wanted, i8 %also) {
entry:
  br label %test
test:
  %index = phi i64 [ 0, %entry ], [ %next, %look ]
  %more = icmp ult i64 %index, %size
  br i1 %more, label %look, label %done
look:
  %place = getelementptr inbounds i8, ptr %bytes, i64 %index
  %byte = load i8, ptr %place
  %next = add nuw i64 %index, 1
  %is.wanted = icmp eq i8 %byte, %wanted
  %is.other = icmp eq i8 %byte, %also
  %stops = or i1 %is.wanted, %is.other
  br i1 %stops, label %done, label %test
done:
  ret i64 %index
}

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

define i64 @strnlen(ptr %text, i64 %most) {
  %length = call i64 @bytes.find(ptr %text, i64 %most, i8 0, i8 0)
  ret i64 %length
}

define ptr @memchr(ptr %bytes, i32 %value, i64 %size) {
  %wanted = trunc i32 %value to i8
  %index = call i64 @bytes.find(ptr %bytes, i64 %size, i8 %wanted, i8 %wanted)
  %place = getelementptr i8, ptr %bytes, i64 %index
  %is.found = icmp ult i64 %index, %size
  %result = select i1 %is.found, ptr %place, ptr null
  ret ptr %result
}

define ptr @strchr(ptr %text, i32 %value) {
  %wanted = trunc i32 %value to i8
  %index = call i64 @bytes.find(ptr %text, i64 -1, i8 %wanted, i8 0)
  %place = getelementptr inbounds i8, ptr %text, i64 %index
  %byte = load i8, ptr %place
  %is.found = icmp eq i8 %byte, %wanted
  %result = select i1 %is.found, ptr %place, ptr null
  ret ptr %result
}

define ptr @strrchr(ptr %text, i32 %value) {
entry:
  %wanted = trunc i32 %value to i8
  br label %scan
scan:
  %place = phi ptr [ %text, %entry ], [ %next, %scan ]
  %earlier = phi ptr [ null, %entry ], [ %last, %scan ]
  %byte = load i8, ptr %place
  %is.found = icmp eq i8 %byte, %wanted
  %last = select i1 %is.found, ptr %place, ptr %earlier
  %next = getelementptr inbounds i8, ptr %place, i64 1
  %is.end = icmp eq i8 %byte, 0
  br i1 %is.end, label %done, label %scan
done:
  ret ptr %last
}

; How many characters at the start of `%text` are in `%set`, or are not.
define internal i64 @text.span(ptr %text, ptr %set, i1 %of.members) {
entry:
  br label %test
test:
  %index = phi i64 [ 0, %entry ], [ %next, %look ]
  %place = getelementptr inbounds i8, ptr %text, i64 %index
  %byte = load i8, ptr %place
  %is.end = icmp eq i8 %byte, 0
  br i1 %is.end, label %done, label %look
look:
  %value = zext i8 %byte to i32
  %member = call ptr @strchr(ptr %set, i32 %value)
  %is.member = icmp ne ptr %member, null
  %next = add nuw i64 %index, 1
  %stops = xor i1 %is.member, %of.members
  br i1 %stops, label %done, label %test
done:
  ret i64 %index
}

define i64 @strspn(ptr %text, ptr %set) {
  %length = call i64 @text.span(ptr %text, ptr %set, i1 true)
  ret i64 %length
}

define i64 @strcspn(ptr %text, ptr %set) {
  %length = call i64 @text.span(ptr %text, ptr %set, i1 false)
  ret i64 %length
}

define ptr @strpbrk(ptr %text, ptr %set) {
  %index = call i64 @text.span(ptr %text, ptr %set, i1 false)
  %place = getelementptr inbounds i8, ptr %text, i64 %index
  %byte = load i8, ptr %place
  %is.end = icmp eq i8 %byte, 0
  %result = select i1 %is.end, ptr null, ptr %place
  ret ptr %result
}

define ptr @strstr(ptr %text, ptr %wanted) {
entry:
  %length = call i64 @strlen(ptr %wanted)
  br label %try
try:
  %place = phi ptr [ %text, %entry ], [ %next, %advance ]
  %order = call i32 @bytes.compare(ptr %place, ptr %wanted, i64 %length, i1 false)
  %is.found = icmp eq i32 %order, 0
  br i1 %is.found, label %done, label %advance
advance:
  %byte = load i8, ptr %place
  %next = getelementptr inbounds i8, ptr %place, i64 1
  %is.end = icmp eq i8 %byte, 0
  br i1 %is.end, label %done, label %try
done:
  %result = phi ptr [ %place, %try ], [ null, %advance ]
  ret ptr %result
}

; Copying text

; Copies `%length` characters, and ends the text after them. Gives that end.
define internal ptr @text.copy(ptr %to, ptr %from, i64 %length) {
  %end = call ptr @mempcpy(ptr %to, ptr %from, i64 %length)
  store i8 0, ptr %end
  ret ptr %end
}

define ptr @stpcpy(ptr %to, ptr %from) {
  %length = call i64 @strlen(ptr %from)
  %end = call ptr @text.copy(ptr %to, ptr %from, i64 %length)
  ret ptr %end
}

define ptr @strcpy(ptr %to, ptr %from) {
  %end = call ptr @stpcpy(ptr %to, ptr %from)
  ret ptr %to
}

define ptr @strncpy(ptr %to, ptr %from, i64 %size) {
  %length = call i64 @strnlen(ptr %from, i64 %size)
  %end = call ptr @mempcpy(ptr %to, ptr %from, i64 %length)
  %rest = sub nuw i64 %size, %length
  call void @llvm.memset.p0.i64(ptr %end, i8 0, i64 %rest, i1 false)
  ret ptr %to
}

define ptr @strncat(ptr %to, ptr %from, i64 %most) {
  %offset = call i64 @strlen(ptr %to)
  %start = getelementptr inbounds i8, ptr %to, i64 %offset
  %length = call i64 @strnlen(ptr %from, i64 %most)
  %end = call ptr @text.copy(ptr %start, ptr %from, i64 %length)
  ret ptr %to
}

define ptr @strcat(ptr %to, ptr %from) {
  %result = call ptr @strncat(ptr %to, ptr %from, i64 -1)
  ret ptr %result
}
