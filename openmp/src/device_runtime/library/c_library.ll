; The few C library functions that every GPU can have.

define void @abort() {
  call void @llvm.trap()
  unreachable
}
@__cxa_pure_virtual = alias void (), ptr @abort
