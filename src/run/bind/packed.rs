//! Lets Rust call a function of any scalar parameters through one type: `u64 (const u64 *)`.

use ompir_ir::{
    Builder, CastOp, Func, FunctionBuilder, Module, Signature, Signedness, Type, Value,
};

use crate::run::scalar::fits_a_word;

/// What [`add`] makes.
pub(in crate::run) type Packed = unsafe extern "C" fn(*const u64) -> u64;

/// Adds a function that calls `func` with a word for each parameter, and gives its result as a
/// word. Gives its name, or `None` if words cannot hold those.
pub(in crate::run) fn add(module: &mut Module, func: Func) -> Option<String> {
    let Signature {
        result,
        params,
        is_variadic,
        ..
    } = module.signature(func).clone();
    let is_copied = |index| module.by_value(module[func].attributes, index).is_some();
    if is_variadic
        || !(result == Type::VOID || fits_a_word(result))
        || !params.iter().copied().all(fits_a_word)
        || (0..params.len()).any(is_copied)
    {
        return None;
    }
    let name = format!("{}.packed", module.symbol_name(func));
    let ty = module.function_type(Signature::new(Type::I64, [Type::PTR]));
    let packed = module.add_function(&name, ty);
    module.define(packed, |b| {
        let words = b.param(0);
        let mut arguments = Vec::new();
        for (index, &ty) in params.iter().enumerate() {
            let word = b.load_element(Type::I64, words, index);
            arguments.push(from_word(b, word, ty));
        }
        let returned = b.call(func, &arguments);
        if result == Type::VOID {
            b.ret(0)
        } else {
            let word = to_word(b, returned);
            b.ret(word)
        }
    });
    Some(module.symbol_name(packed).to_owned())
}

pub(super) fn to_word(b: &mut FunctionBuilder<'_>, value: Value) -> Value {
    let bits = match b.type_of(value).as_float() {
        Some(format) => b.bitcast(value, Type::int(format.bits())),
        None => value,
    };
    b.convert(bits, Type::I64, Signedness::Unsigned)
}

/// The value of type `ty` in `word`. For `void` it is the word.
pub(super) fn from_word(b: &mut FunctionBuilder<'_>, word: Value, ty: Type) -> Value {
    match ty {
        Type::VOID | Type::I64 => word,
        Type::PTR => b.cast(CastOp::IntToPtr, word, ty),
        Type::F64 => b.bitcast(word, ty),
        Type::F32 => {
            let bits = b.cast(CastOp::Trunc, word, Type::I32);
            b.bitcast(bits, ty)
        }
        _ => b.cast(CastOp::Trunc, word, ty),
    }
}
