//! An SSA IR with an OpenMP builder and optimiser, which prints LLVM IR, PTX and AMD assembly
//! without LLVM.

#[cfg(feature = "opt")]
mod compiler;
#[cfg(feature = "opt")]
pub mod launch;
#[cfg(feature = "tools")]
pub mod tools;

#[cfg(feature = "opt")]
pub use compiler::*;
#[cfg(feature = "amdgcn")]
pub use ompir_emit_amdgcn as amdgcn;
#[cfg(feature = "llvm-text")]
pub use ompir_emit_llvm_text as llvm_text;
#[cfg(feature = "ptx")]
pub use ompir_emit_ptx as ptx;
pub use ompir_ir as ir;
pub use ompir_ir::{
    Arch, Builder, Error, ErrorKind, Module, ModuleBuilder, Signature, Target, Type, Value,
    VerifiedModule,
};
#[cfg(feature = "openmp")]
pub use ompir_openmp as openmp;
#[cfg(feature = "opt")]
pub use ompir_opt as opt;
#[cfg(feature = "read")]
pub use ompir_read_llvm_text::{read, read_bytes};
