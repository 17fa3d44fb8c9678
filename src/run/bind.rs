//! The steps that fit an optimised host module to the built-in runtime and to its Rust callers.

pub(super) mod forks;
pub(super) mod imports;
pub(super) mod packed;
pub(super) mod unwind;

use ompir_ir::{Func, Linkage, Module, Signature};

/// Adds a function that only this module sees, under `name` or one like it.
fn add_internal(module: &mut Module, name: &str, signature: Signature) -> Func {
    let func = module.add_function(name, module.function_type(signature));
    module[func].symbol.linkage = Linkage::Internal;
    func
}
