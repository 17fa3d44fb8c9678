//! Offloading: the `__tgt_*` calls and the routines for devices.
