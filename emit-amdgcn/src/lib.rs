//! Compiles ompir's IR to AMD GPU assembly.
