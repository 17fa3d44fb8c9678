//! Calling the library's own entry points.

use ompir_ir::{Builder, Inst, Module, Signature, Type, Value};

use crate::common::Site;

/// Puts a call of the library's entry point `name` before the instruction at `site`.
pub(super) fn call_before(
    module: &mut Module,
    site: Site,
    name: &str,
    result: Type,
    arguments: &[Value],
) -> Value {
    let params = arguments
        .iter()
        .map(|&argument| site.body(module).value_type(module, argument));
    let signature = Signature::new(result, params);
    let callee = module.declare_function(name, signature);
    site.edit(module, |b| b.call(callee, arguments))
}

/// Replaces the call at `site` with one of the library's entry point `name`.
pub(super) fn replace_call(module: &mut Module, site: Site, name: &str, arguments: &[Value]) {
    let result = call_before(
        module,
        site,
        name,
        site.body(module).ty(site.inst),
        arguments,
    );
    site.replace(module, result);
}

pub(super) fn instruction(call: Value) -> Inst {
    call.as_inst().expect("a call is an instruction")
}

/// The name of the version of a template entry point for a counter of type `counter`.
pub(super) fn for_counter(stem: &str, counter: Type) -> String {
    format!("{stem}.{counter:?}")
}
