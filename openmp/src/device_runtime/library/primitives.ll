; What the library is written in, besides the portable `ompir.gpu.*` operations.
;
; In every file, a one-line `alias` gives a function another name; its type is not read. The
; functions declared here are answered by the linker: see `expand.rs`.

; Where the caller stands; `context.ll` gives the encoding.
declare i32 @__ompir_context()
; The next call runs in the given context.
declare void @__ompir_enter(i32)
; Whether the lanes of a warp share one program counter, so that a barrier counts warps.
declare i1 @__ompir_lockstep()
; Whether any kernel of the module keeps settings.
declare i1 @__ompir_has_settings()
; Whether any sets a schedule or a default allocator.
declare i1 @__ompir_has_wide_settings()
; Whether the value is known to be zero at link time.
declare i1 @__ompir_known_zero(i32)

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
