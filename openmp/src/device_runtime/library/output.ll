; Text for the host. It goes straight to the host's memory, which can still be read when a trap has
; ended the kernel. `docs/launch.md` gives the layout of the buffer.

; The buffer's address and size, which the host fills in. Without them a kernel traps when it prints.
@__ompir_output = weak protected externally_initialized global [2 x i64] zeroinitializer, align 8

define internal ptr @output.buffer() {
  %buffer = load ptr, ptr @__ompir_output, align 8
  %exists = icmp ne ptr %buffer, null
  br i1 %exists, label %done, label %stop
stop:
  call void @llvm.trap()
  unreachable
done:
  ret ptr %buffer
}

; Opens `%sink` on a new record of `%length` bytes. If the buffer is full, it counts one as lost.
define internal i1 @output.begin(ptr %sink, i64 %length) {
entry:
  %buffer = call ptr @output.buffer()
  %size.field = getelementptr inbounds i64, ptr @__ompir_output, i32 1
  %size = load i64, ptr %size.field, align 8
  %over = add i64 %length, 7
  %bytes = and i64 %over, -4
  %used = atomicrmw add ptr %buffer, i64 %bytes monotonic, align 8
  %start = add i64 %used, 4096
  %end = add i64 %start, %bytes
  %fits = icmp ule i64 %end, %size
  br i1 %fits, label %open, label %lose
open:
  %header = getelementptr inbounds i8, ptr %buffer, i64 %start
  %narrow.length = trunc i64 %length to i32
  %shifted = shl i32 %narrow.length, 2
  %begun = or i32 %shifted, 1
  store atomic i32 %begun, ptr %header monotonic, align 4
  ; The host must never see text without the header before it.
  fence release
  %text = getelementptr inbounds i8, ptr %header, i32 4
  call void @sink.open(ptr %sink, ptr %text, i64 %length)
  ret i1 true
lose:
  %lost = getelementptr inbounds i8, ptr %buffer, i32 8
  %lost.before = atomicrmw add ptr %lost, i64 1 monotonic, align 8
  ret i1 false
}

define internal void @output.end(ptr %sink) {
  %text = load ptr, ptr %sink, align 8
  %length = call i64 @sink.room(ptr %sink)
  %narrow.length = trunc i64 %length to i32
  %shifted = shl i32 %narrow.length, 2
  %complete = or i32 %shifted, 3
  %header = getelementptr inbounds i8, ptr %text, i32 -4
  store atomic i32 %complete, ptr %header release, align 4
  ret void
}

; Opens `%sink` on the message of a failure. Only the first thread that fails gets any room.
define internal void @failure.begin(ptr %sink) noinline {
  %buffer = call ptr @output.buffer()
  %failures = getelementptr inbounds i8, ptr %buffer, i32 16
  %earlier = atomicrmw add ptr %failures, i32 1 monotonic, align 4
  %is.first = icmp eq i32 %earlier, 0
  %room = select i1 %is.first, i64 4072, i64 0
  %text = getelementptr inbounds i8, ptr %buffer, i32 24
  call void @sink.open(ptr %sink, ptr %text, i64 %room)
  ret void
}

; Ends the kernel. A trap stops every thread, so the others first give the first one time to finish.
define internal void @failure.end(ptr %sink) noinline noreturn {
entry:
  %buffer = call ptr @output.buffer()
  %length.field = getelementptr inbounds i8, ptr %buffer, i32 20
  %room = call i64 @sink.room(ptr %sink)
  %is.first = icmp ne i64 %room, 0
  br i1 %is.first, label %publish, label %wait
publish:
  %count = call i64 @sink.count(ptr %sink)
  %length = call i64 @llvm.umin.i64(i64 %count, i64 %room)
  %narrow.length = trunc i64 %length to i32
  store atomic i32 %narrow.length, ptr %length.field release, align 4
  br label %wait
wait:
  br label %look
look:
  %looks = phi i32 [ 0, %wait ], [ %next.looks, %pause ]
  %published = load atomic i32, ptr %length.field acquire, align 4
  %is.pending = icmp eq i32 %published, 0
  %is.patient = icmp ult i32 %looks, 65536
  %waits = and i1 %is.pending, %is.patient
  br i1 %waits, label %pause, label %stop
pause:
  call void @ompir.gpu.sleep(i32 4064)
  %next.looks = add i32 %looks, 1
  br label %look
stop:
  call void @llvm.trap()
  unreachable
}

define void @__ompir_fail(ptr %message) noinline noreturn {
  %sink = alloca [3 x i64], align 8
  call void @failure.begin(ptr %sink)
  call void @put.string(ptr %sink, ptr %message)
  call void @failure.end(ptr %sink)
  unreachable
}
