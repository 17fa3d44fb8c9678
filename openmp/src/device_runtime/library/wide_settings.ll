; The settings that have no room in the word of `settings.ll`, and are kept and inherited as that is.
; Only a module that changes one of them has these words. All zero is how a kernel starts.
;
;   bits 0-28   the chunk size of `schedule(runtime)`, with the lowest bit inverted. 0 is none
;   bits 29-30  its kind, less one
;   bit  31     it is monotonic
;   bits 32-63  the default allocator, or 0

@wide.settings = internal addrspace(3) global [1024 x i64] undef, align 8

define internal i1 @wide.settings.exist() {
entry:
  %may = call i1 @__ompir_has_wide_settings()
  br i1 %may, label %ask, label %none
ask:
  %adjustable = call i1 @context.is.adjustable()
  ret i1 %adjustable
none:
  ret i1 false
}

define i64 @__ompir_wide_settings() {
entry:
  %exist = call i1 @wide.settings.exist()
  br i1 %exist, label %load, label %initial
load:
  %thread = call i32 @ompir.gpu.thread.id.x()
  %place = getelementptr inbounds i64, ptr addrspace(3) @wide.settings, i32 %thread
  %word = load i64, ptr addrspace(3) %place, align 8
  ret i64 %word
initial:
  ret i64 0
}

define internal void @wide.settings.store(i32 %thread, i64 %word) {
entry:
  %exist = call i1 @wide.settings.exist()
  br i1 %exist, label %store, label %done
store:
  %place = getelementptr inbounds i64, ptr addrspace(3) @wide.settings, i32 %thread
  store i64 %word, ptr addrspace(3) %place, align 8
  br label %done
done:
  ret void
}

define void @__ompir_set_wide_settings(i64 %word) {
entry:
  %exist = call i1 @wide.settings.exist()
  br i1 %exist, label %store, label %done
store:
  %thread = call i32 @ompir.gpu.thread.id.x()
  call void @wide.settings.store(i32 %thread, i64 %word)
  br label %done
done:
  ret void
}

define internal i32 @settings.allocator() {
  %word = call i64 @__ompir_wide_settings()
  %high = lshr i64 %word, 32
  %allocator = trunc i64 %high to i32
  ret i32 %allocator
}

define internal void @settings.set.allocator(i32 %allocator) {
  %old = call i64 @__ompir_wide_settings()
  %schedule = and i64 %old, 4294967295
  %wide = zext i32 %allocator to i64
  %high = shl i64 %wide, 32
  %new = or i64 %high, %schedule
  call void @__ompir_set_wide_settings(i64 %new)
  ret void
}

; As `omp_sched_t` has it.
define internal i32 @settings.schedule() {
  %word = call i64 @__ompir_wide_settings()
  %low = trunc i64 %word to i32
  %modifier = and i32 %low, -2147483648
  %shifted = lshr i32 %low, 29
  %less.one = and i32 %shifted, 3
  %kind = add nuw nsw i32 %less.one, 1
  %schedule = or i32 %kind, %modifier
  ret i32 %schedule
}

define internal i32 @settings.chunk() {
  %word = call i64 @__ompir_wide_settings()
  %low = trunc i64 %word to i32
  %field = and i32 %low, 536870911
  %chunk = xor i32 %field, 1
  ret i32 %chunk
}

; A kind that OpenMP does not define changes nothing. Only `static` can do without a chunk size.
define void @omp_set_schedule(i32 %schedule, i32 %asked) {
entry:
  %kind = and i32 %schedule, 2147483647
  %less.one = sub i32 %kind, 1
  %is.known = icmp ult i32 %less.one, 4
  br i1 %is.known, label %set, label %done
set:
  %is.chunked = icmp ne i32 %kind, 1
  %least = zext i1 %is.chunked to i32
  %is.auto = icmp eq i32 %kind, 4
  %most = select i1 %is.auto, i32 1, i32 536870911
  %raised = call i32 @llvm.smax.i32(i32 %asked, i32 %least)
  %chunk = call i32 @llvm.smin.i32(i32 %raised, i32 %most)
  %chunk.bits = xor i32 %chunk, 1
  %kind.bits = shl i32 %less.one, 29
  %modifier = and i32 %schedule, -2147483648
  %plain = or i32 %chunk.bits, %kind.bits
  %low = or i32 %plain, %modifier
  %wide = zext i32 %low to i64
  %old = call i64 @__ompir_wide_settings()
  %allocator = and i64 %old, -4294967296
  %new = or i64 %allocator, %wide
  call void @__ompir_set_wide_settings(i64 %new)
  br label %done
done:
  ret void
}

define void @omp_get_schedule(ptr %schedule.out, ptr %chunk.out) {
  %schedule = call i32 @settings.schedule()
  %chunk = call i32 @settings.chunk()
  store i32 %schedule, ptr %schedule.out, align 4
  store i32 %chunk, ptr %chunk.out, align 4
  ret void
}
