; The start and end of a kernel, and the workers of a generic one.
;
; The main thread of a generic kernel is the first lane of the last warp, and the rest of that warp
; exits. The workers are the first `block - warp` threads. For each region they pass two barriers:
; one once the main thread has published it, one when it has ended.

; The region that the workers are to run, or null to dismiss them.
@work = internal addrspace(3) global ptr undef, align 8

; Stands for `__kmpc_target_init`, with what the linker knows of the kernel spelled out. Gives -1
; to the threads that run the kernel's body.
define i32 @__ompir_kernel_begin(ptr %launch, i1 %needs.state.machine, i1 %allocates, i1 %reduces) {
entry:
  %is.generic = call i1 @context.is.generic()
  br i1 %is.generic, label %generic, label %body
generic:
  %thread = call i32 @ompir.gpu.thread.id.x()
  %block = call i32 @ompir.gpu.block.dim.x()
  %warp = call i32 @ompir.gpu.warp.size()
  %last = sub i32 %block, 1
  %mask = sub i32 0, %warp
  %main = and i32 %last, %mask
  %is.main = icmp eq i32 %thread, %main
  br i1 %is.main, label %body, label %other
other:
  br i1 %needs.state.machine, label %choose, label %leave
choose:
  %workers = sub nsw i32 %block, %warp
  %is.worker = icmp slt i32 %thread, %workers
  br i1 %is.worker, label %work, label %leave
work:
  call void @state.machine()
  br label %leave
leave:
  ret i32 %thread
body:
  call void @kernel.prepare(ptr %launch, i1 %allocates, i1 %reduces)
  ret i32 -1
}

; Shared memory starts undefined: set those variables that this kernel uses.
define internal void @kernel.prepare(ptr %launch, i1 %allocates, i1 %reduces) {
entry:
  call void @settings.set(i32 0)
  call void @__ompir_set_wide_settings(i64 0)
  %any = or i1 %allocates, %reduces
  br i1 %any, label %choose, label %done
choose:
  %is.main = call i1 @is.main.thread()
  br i1 %is.main, label %stack, label %done
stack:
  br i1 %allocates, label %set.stack, label %reduction
set.stack:
  store i32 0, ptr addrspace(3) @stack.top, align 4
  br label %reduction
reduction:
  br i1 %reduces, label %set.reduction, label %done
set.reduction:
  store ptr %launch, ptr addrspace(3) @launch, align 8
  br label %done
done:
  ret void
}

define void @__kmpc_target_deinit() {
entry:
  %is.generic = call i1 @context.is.generic()
  br i1 %is.generic, label %dismiss, label %done
dismiss:
  store ptr null, ptr addrspace(3) @work, align 8
  call void @ompir.gpu.barrier()
  br label %done
done:
  ret void
}

; For kernels that come without a state machine of their own.
define internal void @state.machine() {
entry:
  %thread = call i32 @ompir.gpu.thread.id.x()
  %context = call i32 @context.of.region(i32 2)
  br label %wait
wait:
  call void @ompir.gpu.barrier()
  %region = load ptr, ptr addrspace(3) @work, align 8
  %dismissed = icmp eq ptr %region, null
  br i1 %dismissed, label %done, label %join
join:
  %is.member = call i1 @part.join()
  br i1 %is.member, label %run, label %ended
run:
  call void @__ompir_enter(i32 %context)
  call void %region(i16 zeroext 0, i32 %thread)
  call void @part.finish()
  br label %ended
ended:
  call void @ompir.gpu.barrier()
  br label %wait
done:
  ret void
}

; The steps of a kernel's own state machine.

define i1 @__kmpc_kernel_parallel(ptr %region.out) {
entry:
  %region = load ptr, ptr addrspace(3) @work, align 8
  store ptr %region, ptr %region.out, align 8
  %dismissed = icmp eq ptr %region, null
  br i1 %dismissed, label %done, label %join
join:
  %is.member = call i1 @part.join()
  ret i1 %is.member
done:
  ret i1 false
}

define void @__kmpc_kernel_end_parallel() {
  call void @part.finish()
  ret void
}

define i8 @__kmpc_is_spmd_exec_mode() {
  %is.generic = call i1 @context.is.generic()
  %spmd = select i1 %is.generic, i8 0, i8 1
  ret i8 %spmd
}
