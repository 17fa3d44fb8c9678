; The host's side of a kernel's output, for libomptarget. `docs/launch.md` gives the buffer's layout.
;
; Each device gets a buffer in pinned memory before its first kernel. Any number of kernels may write
; to it, and it is emptied only while none runs. A kernel that traps makes libomptarget, or AMD's
; runtime, call `abort`, so a handler for that signal prints what is left.

declare i32 @__tgt_target_kernel_nowait(ptr, i64, i32, i32, ptr, ptr, i32, ptr, i32, ptr)
declare void @__tgt_target_data_update_mapper(ptr, i64, i32, ptr, ptr, ptr, ptr, ptr, ptr)
declare i32 @omp_get_default_device()
declare i32 @omp_get_num_devices()
declare ptr @omp_get_mapped_ptr(ptr, i32)
declare i32 @omp_target_memcpy(ptr, ptr, i64, i64, i64, i32, i32)
declare ptr @llvm_omp_target_alloc_host(i64, i32)

@stdout = external global ptr
@stderr = external global ptr
declare void @abort()
declare i32 @atexit(ptr)
declare i32 @fflush(ptr)
declare i32 @fprintf(ptr, ptr, ...)
declare i64 @fwrite(ptr, i64, i64, ptr)
declare ptr @getenv(ptr)
declare i32 @raise(i32)
declare i32 @sigaction(i32, ptr, ptr)
declare ptr @signal(i32, ptr)
declare i64 @strtoull(ptr, ptr, i32)
declare i32 @usleep(i32)

; Flang's runtime has a buffer of its own. The last of these empties it without waiting for a lock.
declare extern_weak ptr @_FortranAioBeginFlush(i32, ptr, i32)
declare extern_weak i32 @_FortranAioEndIoStatement(ptr)
declare extern_weak void @_ZN7Fortran7runtime2io18FlushOutputOnCrashERKNS0_10TerminatorE(ptr)

; The host's copy of the images' variable, which only gives it an address.
@__ompir_output = hidden global [2 x i64] zeroinitializer, align 8

; For each device: its buffer, the size of that, and how many kernels use it, or -1 while it is emptied.
@output.devices = internal global [1024 x { ptr, i64, i32 }] zeroinitializer, align 8
@output.attaching = internal global i32 0, align 4
@output.is.watching = internal global i1 false
@output.earlier.action = internal global [32 x i64] zeroinitializer, align 8
@output.nowhere = private constant [2 x i64] zeroinitializer, align 8

@output.size.name = private constant [19 x i8] c"OMPIR_OUTPUT_BYTES\00"
@output.loss = private constant [85 x i8] c"ompir: %llu messages from the GPU were lost; its buffer has OMPIR_OUTPUT_BYTES=%llu\0A\00"
@output.failure = private constant [6 x i8] c"%.*s\0A\00"
@output.unattached = private constant [58 x i8] c"ompir: device %d cannot be given a buffer for its output\0A\00"

; It is hidden, so it takes the calls of this executable or library alone. It reaches libomptarget's
; function of this name by that function's other one.
define hidden i32 @__tgt_target_kernel(ptr %site, i64 %number, i32 %teams, i32 %threads, ptr %region, ptr %arguments) {
entry:
  %default = call i32 @omp_get_default_device()
  %wide.default = sext i32 %default to i64
  %is.default = icmp eq i64 %number, -1
  %index = select i1 %is.default, i64 %wide.default, i64 %number
  %count = call i32 @omp_get_num_devices()
  %wide.count = sext i32 %count to i64
  %limit = call i64 @llvm.smin.i64(i64 %wide.count, i64 1024)
  %is.device = icmp ult i64 %index, %limit
  br i1 %is.device, label %prepare, label %pass.on
pass.on:
  %own.status = call i32 @__tgt_target_kernel_nowait(ptr %site, i64 %number, i32 %teams, i32 %threads, ptr %region, ptr %arguments, i32 0, ptr null, i32 0, ptr null)
  ret i32 %own.status
prepare:
  %device = getelementptr inbounds { ptr, i64, i32 }, ptr @output.devices, i64 %index
  %users = getelementptr inbounds i8, ptr %device, i32 16
  %narrow.index = trunc i64 %index to i32
  %buffer = call ptr @output.attach(ptr %device, i32 %narrow.index, i32 %count)
  ; Without `nowait` the call lasts as long as the kernel. A target task is on its own thread anyway.
  %flags.field = getelementptr inbounds i8, ptr %arguments, i32 64
  %flags = load i64, ptr %flags.field, align 8
  %waiting.flags = and i64 %flags, -2
  store i64 %waiting.flags, ptr %flags.field, align 8
  call void @output.lock(ptr %users, i1 true)
  %status = call i32 @__tgt_target_kernel_nowait(ptr %site, i64 %number, i32 %teams, i32 %threads, ptr %region, ptr %arguments, i32 0, ptr null, i32 0, ptr null)
  %used = load atomic i64, ptr %buffer acquire, align 8
  %users.before = atomicrmw sub ptr %users, i32 1 release, align 4
  %has.output = icmp ne i64 %used, 0
  br i1 %has.output, label %print, label %done
print:
  call void @output.lock(ptr %users, i1 false)
  call void @output.flush.fortran()
  call void @output.empty(ptr %device)
  store atomic i32 0, ptr %users release, align 4
  br label %done
done:
  ret i32 %status
}

define internal void @output.lock(ptr %users, i1 %is.shared) {
entry:
  br label %look
look:
  %seen = load atomic i32, ptr %users monotonic, align 4
  %most = select i1 %is.shared, i32 2147483646, i32 0
  %is.open = icmp ule i32 %seen, %most
  br i1 %is.open, label %take, label %wait
wait:
  %slept = call i32 @usleep(i32 50)
  br label %look
take:
  %more = add i32 %seen, 1
  %new = select i1 %is.shared, i32 %more, i32 -1
  %outcome = cmpxchg ptr %users, i32 %seen, i32 %new acquire monotonic, align 4
  %is.taken = extractvalue { i32, i1 } %outcome, 1
  br i1 %is.taken, label %done, label %look
done:
  ret void
}

; Gives the device's buffer, which it makes the first time.
define internal ptr @output.attach(ptr %device, i32 %number, i32 %host) {
entry:
  %value = alloca { ptr, i64 }, align 8
  %known = load atomic ptr, ptr %device acquire, align 8
  %is.known = icmp ne ptr %known, null
  br i1 %is.known, label %found, label %lock
found:
  ret ptr %known
lock:
  call void @output.lock(ptr @output.attaching, i1 false)
  %rival = load atomic ptr, ptr %device acquire, align 8
  %is.late = icmp ne ptr %rival, null
  br i1 %is.late, label %done, label %allocate
allocate:
  ; libomptarget 19 loads no image until a construct needs it, so here is one that does nothing.
  %wide.number = sext i32 %number to i64
  call void @__tgt_target_data_update_mapper(ptr null, i64 %wide.number, i32 0, ptr null, ptr null, ptr null, ptr null, ptr null, ptr null)
  %size = call i64 @output.size()
  %new = call ptr @llvm_omp_target_alloc_host(i64 %size, i32 %number)
  %variable = call ptr @omp_get_mapped_ptr(ptr @__ompir_output, i32 %number)
  %has.memory = icmp ne ptr %new, null
  br i1 %has.memory, label %tell, label %fail
tell:
  call void @llvm.memset.p0.i64(ptr %new, i8 0, i64 %size, i1 false)
  %value.size = getelementptr inbounds i8, ptr %value, i32 8
  store ptr %new, ptr %value, align 8
  store i64 %size, ptr %value.size, align 8
  %status = call i32 @omp_target_memcpy(ptr %variable, ptr %value, i64 16, i64 0, i64 0, i32 %number, i32 %host)
  %is.told = icmp eq i32 %status, 0
  br i1 %is.told, label %keep, label %fail
fail:
  %errors = load ptr, ptr @stderr, align 8
  %said = call i32 (ptr, ptr, ...) @fprintf(ptr %errors, ptr @output.unattached, i32 %number)
  call void @abort()
  unreachable
keep:
  call void @output.watch()
  %size.field = getelementptr inbounds i8, ptr %device, i32 8
  store i64 %size, ptr %size.field, align 8
  store atomic ptr %new, ptr %device release, align 8
  br label %done
done:
  %buffer = phi ptr [ %rival, %lock ], [ %new, %keep ]
  store atomic i32 0, ptr @output.attaching release, align 4
  ret ptr %buffer
}

; 4 MiB, or what the environment asks for, from 8 KiB to 1 GiB.
define internal i64 @output.size() {
entry:
  %text = call ptr @getenv(ptr @output.size.name)
  %is.set = icmp ne ptr %text, null
  br i1 %is.set, label %read, label %default
default:
  ret i64 4194304
read:
  %asked = call i64 @strtoull(ptr %text, ptr null, i32 10)
  %enough = call i64 @llvm.umax.i64(i64 %asked, i64 8192)
  %bounded = call i64 @llvm.umin.i64(i64 %enough, i64 1073741824)
  %size = and i64 %bounded, -4
  ret i64 %size
}

define internal void @output.flush.fortran() {
entry:
  %is.fortran = icmp ne ptr @_FortranAioBeginFlush, null
  br i1 %is.fortran, label %flush, label %done
flush:
  %statement = call ptr @_FortranAioBeginFlush(i32 6, ptr null, i32 0)
  %status = call i32 @_FortranAioEndIoStatement(ptr %statement)
  br label %done
done:
  ret void
}

; Prints the complete records and any failure, reports the rest as lost, and clears the buffer.
define internal void @output.empty(ptr %device) {
entry:
  %buffer = load ptr, ptr %device, align 8
  %size.field = getelementptr inbounds i8, ptr %device, i32 8
  %size = load i64, ptr %size.field, align 8
  %used = load i64, ptr %buffer, align 8
  %wanted = call i64 @llvm.uadd.sat.i64(i64 %used, i64 4096)
  %end = call i64 @llvm.umin.i64(i64 %wanted, i64 %size)
  %lost.field = getelementptr inbounds i8, ptr %buffer, i32 8
  %refused = load i64, ptr %lost.field, align 8
  %output = load ptr, ptr @stdout, align 8
  %errors = load ptr, ptr @stderr, align 8
  br label %test
test:
  %offset = phi i64 [ 4096, %entry ], [ %next, %skip ], [ %next, %print ]
  %lost = phi i64 [ %refused, %entry ], [ %more.lost, %skip ], [ %lost, %print ]
  %more = icmp ult i64 %offset, %end
  br i1 %more, label %read, label %flush
read:
  %place = getelementptr inbounds i8, ptr %buffer, i64 %offset
  %narrow.header = load i32, ptr %place, align 4
  %header = zext i32 %narrow.header to i64
  %length = lshr i64 %header, 2
  %over = add i64 %length, 7
  %bytes = and i64 %over, -4
  %next = add i64 %offset, %bytes
  %state = and i64 %header, 3
  %is.complete = icmp eq i64 %state, 3
  %fits = icmp ule i64 %next, %end
  %is.whole = and i1 %is.complete, %fits
  br i1 %is.whole, label %print, label %skip
print:
  %text = getelementptr inbounds i8, ptr %place, i32 4
  %written = call i64 @fwrite(ptr %text, i64 1, i64 %length, ptr %output)
  br label %test
skip:
  %was.begun = and i64 %header, 1
  %more.lost = add i64 %lost, %was.begun
  br label %test
flush:
  %flushed = call i32 @fflush(ptr %output)
  %has.lost = icmp ne i64 %lost, 0
  br i1 %has.lost, label %report, label %check
report:
  %reported = call i32 (ptr, ptr, ...) @fprintf(ptr %errors, ptr @output.loss, i64 %lost, i64 %size)
  br label %check
check:
  %message.length.field = getelementptr inbounds i8, ptr %buffer, i32 20
  %stated.length = load i32, ptr %message.length.field, align 4
  %message.length = call i32 @llvm.umin.i32(i32 %stated.length, i32 4072)
  %has.failed = icmp ne i32 %message.length, 0
  br i1 %has.failed, label %explain, label %clear
explain:
  %message = getelementptr inbounds i8, ptr %buffer, i32 24
  %explained = call i32 (ptr, ptr, ...) @fprintf(ptr %errors, ptr @output.failure, i32 %message.length, ptr %message)
  br label %clear
clear:
  call void @llvm.memset.p0.i64(ptr %buffer, i8 0, i64 %end, i1 false)
  ret void
}

; The signal is 6, `SIGABRT`. An action is kept as bytes, and starts with its handler.
define internal void @output.watch() {
entry:
  %is.watching = load i1, ptr @output.is.watching
  br i1 %is.watching, label %done, label %start
start:
  store i1 true, ptr @output.is.watching
  %saved = call i32 @sigaction(i32 6, ptr null, ptr @output.earlier.action)
  %earlier = call ptr @signal(i32 6, ptr @output.on.abort)
  %arranged = call i32 @atexit(ptr @output.stop.watching)
  br label %done
done:
  ret void
}

; This code may be in a library that is about to be unloaded.
define internal void @output.stop.watching() {
entry:
  %action = alloca [32 x i64], align 8
  %read = call i32 @sigaction(i32 6, ptr null, ptr %action)
  %handler = load ptr, ptr %action, align 8
  %is.ours = icmp eq ptr %handler, @output.on.abort
  br i1 %is.ours, label %restore, label %done
restore:
  %restored = call i32 @sigaction(i32 6, ptr @output.earlier.action, ptr null)
  br label %done
done:
  ret void
}

define internal void @output.on.abort(i32 %signal) {
entry:
  %restored = call i32 @sigaction(i32 6, ptr @output.earlier.action, ptr null)
  %is.fortran = icmp ne ptr @_ZN7Fortran7runtime2io18FlushOutputOnCrashERKNS0_10TerminatorE, null
  br i1 %is.fortran, label %flush, label %look
flush:
  call void @_ZN7Fortran7runtime2io18FlushOutputOnCrashERKNS0_10TerminatorE(ptr @output.nowhere)
  br label %look
look:
  %index = phi i32 [ 0, %entry ], [ 0, %flush ], [ %next, %go.on ]
  %device = getelementptr inbounds { ptr, i64, i32 }, ptr @output.devices, i32 %index
  %buffer = load atomic ptr, ptr %device acquire, align 8
  %has.buffer = icmp ne ptr %buffer, null
  br i1 %has.buffer, label %print, label %go.on
print:
  call void @output.empty(ptr %device)
  br label %go.on
go.on:
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, 1024
  br i1 %more, label %look, label %done
done:
  ; For the earlier handler, once this one has returned.
  %raised = call i32 @raise(i32 6)
  ret void
}
