//! An SSA IR with an OpenMP builder and optimiser, and text back ends for LLVM, PTX and AMDGCN.
