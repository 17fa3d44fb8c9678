//! Compiles ompir's IR to NVIDIA PTX.
