; What a task can set, and what it knows of itself.
;
; A thread runs one task at a time, so it has one word. Whoever starts a task or a region on the
; thread keeps the old word, and puts it back afterwards. A kernel that neither sets nor asks has none.
;
;   bits 0-11  what `omp_set_num_threads` asked for, or 0
;   bit  12    `omp_set_max_active_levels` allows none
;   bit  13    the task is final
;   bit  14    the task is explicit

@settings = internal addrspace(3) global [1024 x i16] undef, align 2

define internal ptr addrspace(3) @settings.of(i32 %thread) {
  %word = getelementptr inbounds i16, ptr addrspace(3) @settings, i32 %thread
  ret ptr addrspace(3) %word
}

define internal i32 @settings.get() {
entry:
  %adjustable = call i1 @context.is.adjustable()
  br i1 %adjustable, label %load, label %initial
load:
  %thread = call i32 @ompir.gpu.thread.id.x()
  %place = call ptr addrspace(3) @settings.of(i32 %thread)
  %narrow = load i16, ptr addrspace(3) %place, align 2
  %word = zext i16 %narrow to i32
  ret i32 %word
initial:
  ret i32 0
}

define internal void @settings.set(i32 %word) {
entry:
  %adjustable = call i1 @context.is.adjustable()
  br i1 %adjustable, label %store, label %done
store:
  %thread = call i32 @ompir.gpu.thread.id.x()
  %place = call ptr addrspace(3) @settings.of(i32 %thread)
  %narrow = trunc i32 %word to i16
  store i16 %narrow, ptr addrspace(3) %place, align 2
  br label %done
done:
  ret void
}

; Replaces the bits of `%mask` with `%bits`, and gives the old word.
define internal i32 @settings.change(i32 %mask, i32 %bits) {
  %old = call i32 @settings.get()
  %others = xor i32 %mask, -1
  %kept = and i32 %old, %others
  %new = or i32 %kept, %bits
  call void @settings.set(i32 %new)
  ret i32 %old
}

define internal i32 @settings.bit(i32 %number) {
  %word = call i32 @settings.get()
  %shifted = lshr i32 %word, %number
  %bit = and i32 %shifted, 1
  ret i32 %bit
}

; An implicit task inherits the settings, but is neither final nor explicit.
define internal i32 @settings.enter.region() {
  %old = call i32 @settings.change(i32 24576, i32 0)
  ret i32 %old
}

; The main thread of a generic kernel gives its settings to the first `%workers` threads.
define internal void @settings.hand.down(i32 %workers) {
entry:
  %adjustable = call i1 @context.is.adjustable()
  br i1 %adjustable, label %start, label %done
start:
  %word = call i32 @settings.get()
  %narrow = trunc i32 %word to i16
  %wide = call i64 @__ompir_wide_settings()
  br label %store
store:
  %worker = phi i32 [ 0, %start ], [ %next, %store ]
  %place = call ptr addrspace(3) @settings.of(i32 %worker)
  store i16 %narrow, ptr addrspace(3) %place, align 2
  call void @wide.settings.store(i32 %worker, i64 %wide)
  %next = add nuw nsw i32 %worker, 1
  %more = icmp ult i32 %next, %workers
  br i1 %more, label %store, label %done
done:
  ret void
}

; `%flags` are those of `__kmpc_omp_task_alloc`, where 2 is final. The children of a final task are too.
define i32 @ompx_task_enter(i32 %flags) {
  %flag = and i32 %flags, 2
  %final = shl i32 %flag, 12
  %bits = or i32 %final, 16384
  %old = call i32 @settings.change(i32 0, i32 %bits)
  ret i32 %old
}

define void @ompx_task_leave(i32 %old) {
  call void @settings.set(i32 %old)
  ret void
}

define i32 @omp_in_final() {
  %bit = call i32 @settings.bit(i32 13)
  ret i32 %bit
}

define i32 @omp_in_explicit_task() {
  %bit = call i32 @settings.bit(i32 14)
  ret i32 %bit
}

define internal i32 @settings.threads() {
  %word = call i32 @settings.get()
  %threads = and i32 %word, 4095
  ret i32 %threads
}

define void @omp_set_num_threads(i32 %threads) {
  %positive = call i32 @llvm.smax.i32(i32 %threads, i32 1)
  %fitted = call i32 @llvm.smin.i32(i32 %positive, i32 4095)
  %old = call i32 @settings.change(i32 4095, i32 %fitted)
  ret void
}

define i32 @omp_get_max_threads() {
  %set = call i32 @settings.threads()
  %is.set = icmp ne i32 %set, 0
  %limit = call i32 @team.limit()
  %threads = select i1 %is.set, i32 %set, i32 %limit
  ret i32 %threads
}

; One active level is all that a GPU has. A negative number changes nothing.
define void @omp_set_max_active_levels(i32 %levels) {
  %is.valid = icmp sge i32 %levels, 0
  %mask = select i1 %is.valid, i32 4096, i32 0
  %is.none = icmp eq i32 %levels, 0
  %bits = select i1 %is.none, i32 4096, i32 0
  %old = call i32 @settings.change(i32 %mask, i32 %bits)
  ret void
}

define i32 @omp_get_max_active_levels() {
  %none = call i32 @settings.bit(i32 12)
  %levels = xor i32 %none, 1
  ret i32 %levels
}

; Enabling allows every level that there is. Disabling only lowers a bound that is over one.
define void @omp_set_nested(i32 %enabled) {
  %is.enabled = icmp ne i32 %enabled, 0
  %levels = select i1 %is.enabled, i32 1, i32 -1
  call void @omp_set_max_active_levels(i32 %levels)
  ret void
}
