//! Prints ompir's IR as LLVM's textual IR.
