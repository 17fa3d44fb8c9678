; What the library is written in.

; Answered by the linker; see `specialise.rs`.

; Where the caller stands; `context.ll` gives the encoding.
declare i32 @__ompir_context()
; The next call runs in the given context.
declare void @__ompir_enter(i32)
; Whether the lanes of a warp share one program counter, so that a barrier counts warps.
declare i1 @__ompir_lockstep()
; Whether the value is known to be zero at link time.
declare i1 @__ompir_known_zero(i32)

; Answered by the back ends.

declare i32 @ompir.gpu.thread.id.x()
declare i32 @ompir.gpu.block.id.x()
declare i32 @ompir.gpu.block.dim.x()
declare i32 @ompir.gpu.grid.dim.x()
declare i32 @ompir.gpu.warp.size()
declare void @ompir.gpu.barrier()
declare void @ompir.gpu.warp.sync(i64)
declare i64 @ompir.gpu.active.mask()
declare i32 @ompir.gpu.shuffle(i64, i32, i32)
declare ptr addrspace(3) @ompir.gpu.dynamic.shared()
declare i1 @ompir.gpu.is.shared(ptr)

declare void @llvm.trap()
declare i32 @llvm.smax.i32(i32, i32)
declare i32 @llvm.smin.i32(i32, i32)
declare i32 @llvm.umax.i32(i32, i32)
declare i64 @llvm.umax.i64(i64, i64)
declare i32 @llvm.umin.i32(i32, i32)
declare i64 @llvm.umin.i64(i64, i64)
declare i32 @llvm.ctlz.i32(i32, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

; Stops the kernel unless the condition holds.
define internal void @require(i1 %condition) {
entry:
  br i1 %condition, label %done, label %stop
stop:
  call void @llvm.trap()
  unreachable
done:
  ret void
}
