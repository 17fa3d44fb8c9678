//! The SSA IR of ompir, with its builder, verifier and analyses.
