//! A strict simulator of NVIDIA PTX.
