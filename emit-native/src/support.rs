//! What compiled code calls for the things that Cranelift and the C library lack.

pub(crate) mod arrays;
mod atomics;
pub(crate) mod exit;
pub(crate) mod half;
pub(crate) mod thread_locals;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub(crate) mod x87;

use ompir_ir::{Builder, CastOp, Editor, Signature, Type, Value};

fn pointer(b: &mut Editor<'_>, address: *const ()) -> Value {
    let number = b.int(Type::I64, address.expose_provenance() as i128);
    b.cast(CastOp::IntToPtr, number, Type::PTR)
}

/// Writes a call of one of these functions into a module that is still to be legalised.
pub(crate) fn call(
    b: &mut Editor<'_>,
    function: *const (),
    result: Type,
    arguments: &[Value],
) -> Value {
    let params = arguments.iter().map(|&argument| b.type_of(argument));
    let ty = b.module.function_type(Signature::new(result, params));
    let callee = pointer(b, function);
    b.call_indirect(ty, callee, arguments)
}

/// The address of the function of this name, if it is one that a front end expects of a library
/// that may not be installed.
pub(crate) fn find(name: &str) -> Option<usize> {
    atomics::find(name).map(<*const ()>::expose_provenance)
}

/// Ends the process, where C would crash with no word.
fn fail(why: impl std::fmt::Display) -> ! {
    eprintln!("ompir: {why}");
    std::process::abort()
}
