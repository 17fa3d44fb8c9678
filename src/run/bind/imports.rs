//! Gives bodies to the declared functions that are Rust code with state of its own.

use std::ffi::c_void;
use std::ptr::NonNull;

use ompir_ir::{
    Builder, CastOp, Error, ErrorKind, Func, FunctionBuilder, Linkage, Module, Signature, Type,
    Value, Visibility,
};
use ompir_runtime::offload;

use crate::run::callback::BoundCallback;

/// Makes `func` call `entry`, one of the offload runtime's, with `program` before its arguments.
pub(in crate::run) fn offloading(
    module: &mut Module,
    func: Func,
    entry: NonNull<c_void>,
    program: &offload::Program,
) {
    let Signature { result, params, .. } = module.signature(func).clone();
    let ty = module.function_type(Signature::new(
        result,
        std::iter::once(Type::PTR).chain(params.iter().copied()),
    ));
    supply(module, func, |b| {
        let mut arguments = vec![address(b, program)];
        arguments.extend((0..params.len()).map(|index| b.param(index)));
        let entry = address(b, entry.as_ptr());
        b.call_indirect(ty, entry, &arguments)
    });
}

/// Makes `func` call `bound`.
///
/// # Errors
///
/// If their types differ.
pub(in crate::run) fn callback(
    module: &mut Module,
    func: Func,
    bound: &BoundCallback,
) -> Result<(), Error> {
    let signature = &bound.callback.signature;
    if module.signature(func) != signature {
        let [declared, found] = [module[func].ty, module.function_type(signature.clone())]
            .map(|ty| module.display_type(ty).to_string());
        let message = format!(
            "@{} is declared as `{declared}`, but the Rust function is `{found}`",
            bound.name
        );
        return Err(Error::new(ErrorKind::Link, message).at(module[func].symbol.origin));
    }
    let count = signature.params.len();
    let words_type = module.array_type(Type::I64, count.max(1) as u64);
    let ty = module.function_type(Signature::new(Type::I64, [Type::PTR; 2]));
    supply(module, func, |b| {
        let words = b.stack_slot(words_type);
        for index in 0..count {
            let value = b.param(index);
            let word = super::packed::to_word(b, value);
            b.store_element(word, words, index);
        }
        let enter = address(b, BoundCallback::enter as *const c_void);
        let bound = address(b, bound);
        let word = b.call_indirect(ty, enter, &[bound, words]);
        super::packed::from_word(b, word, signature.result)
    });
    Ok(())
}

/// Defines the declared `func` to return what `build` gives.
fn supply(module: &mut Module, func: Func, build: impl FnOnce(&mut FunctionBuilder<'_>) -> Value) {
    let is_void = module.signature(func).result == Type::VOID;
    let symbol = &mut module[func].symbol;
    (symbol.linkage, symbol.visibility, symbol.dll_storage) =
        (Linkage::Internal, Visibility::Default, None);
    // A declaration's debug information is not a definition's.
    symbol.metadata = Default::default();
    module.define(func, |b| {
        let result = build(b);
        if is_void { b.ret_void() } else { b.ret(result) }
    });
}

fn address<T>(b: &mut FunctionBuilder<'_>, pointer: *const T) -> Value {
    let number = b.int(Type::I64, pointer.expose_provenance() as i128);
    b.cast(CastOp::IntToPtr, number, Type::PTR)
}
