//! The OpenMP builder, lowering, device runtime and OpenMP-aware passes of ompir.
