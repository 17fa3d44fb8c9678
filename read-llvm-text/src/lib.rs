//! Reads LLVM's textual IR into ompir's IR.
