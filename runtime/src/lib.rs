//! ompir's OpenMP runtime. It answers the same calls as libomp and libomptarget.

#![allow(
    unsafe_code,
    reason = "generated code calls this crate with raw addresses"
)]

pub mod offload;
pub mod openmp;
