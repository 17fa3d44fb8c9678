//! Removes inline assembly that has no instructions, which programs write to hinder the optimiser.
//!
//! That has run, and Cranelift moves nothing. What is left is that an output holds the input that
//! is tied to it. Any other assembly stays, to be refused.

use ompir_ir::{
    Access, Align, Body, Builder, ConstKind, Editor, Inst, Module, Op, PassBuilder, Type, Value,
    parallel,
};

struct Output {
    /// Where it is stored, unless it is a result of the call.
    address: Option<Value>,
    tied_input: Option<Value>,
}

pub(crate) fn remove(module: &mut Module) {
    parallel::edit_all_bodies(module, |body, module, _| {
        for call in body.insts_where(|inst| matches!(body.op(inst), Op::Call(..))) {
            if let Some(outputs) = outputs(body, module, call) {
                replace(body, module, call, &outputs);
            }
        }
    });
}

/// `None` unless `call` is empty assembly that leaves the choice of registers to the compiler.
fn outputs(body: &Body, module: &Module, call: Inst) -> Option<Vec<Output>> {
    let ConstKind::InlineAsm(assembly) = module.kind_if_const(body.operand(call, 0))? else {
        return None;
    };
    module.text(assembly.text).trim().is_empty().then_some(())?;
    let mut arguments = body.call_arguments(call).iter().copied();
    let mut outputs = Vec::new();
    for constraint in module.text(assembly.constraints).split(',') {
        if constraint.is_empty() || constraint.starts_with('~') {
            continue;
        }
        if constraint.contains('{') {
            return None;
        }
        if constraint.starts_with('=') {
            let address = if constraint.contains('*') {
                Some(arguments.next()?)
            } else {
                None
            };
            outputs.push(Output {
                address,
                tied_input: None,
            });
            continue;
        }
        let input = arguments.next()?;
        if constraint.contains(|letter: char| letter.is_ascii_digit()) {
            let output: &mut Output = outputs.get_mut(constraint.parse::<usize>().ok()?)?;
            output.tied_input = Some(input);
        }
    }
    let results = outputs.iter().filter(|output| output.address.is_none());
    let types = result_types(module, body.ty(call));
    let fits = |(output, &ty): (&Output, &Type)| {
        let is_word = |ty: Type| ty.is_int() || ty.is_ptr();
        let input = output
            .tied_input
            .map(|input| body.value_type(module, input));
        input.is_none_or(|input| input == ty || is_word(input) && is_word(ty))
    };
    (results.clone().count() == types.len() && results.zip(&types).all(fits)).then_some(outputs)
}

fn result_types(module: &Module, result: Type) -> Vec<Type> {
    match result {
        Type::VOID => Vec::new(),
        _ if module.is_aggregate(result) => module.member_types(result).collect(),
        _ => vec![result],
    }
}

fn replace(body: &mut Body, module: &Module, call: Inst, outputs: &[Output]) {
    let ty = body.ty(call);
    let mut b = Editor::before(module, body, call);
    let mut types = (0..).zip(result_types(module, ty));
    let mut whole = None;
    for output in outputs {
        if let Some((address, input)) = output.address.zip(output.tied_input) {
            b.store_with(input, address, Access::new(Align::ONE));
        }
        let Some((index, own)) = output.address.is_none().then(|| types.next()).flatten() else {
            continue;
        };
        let value = match output.tied_input {
            Some(input) if b.type_of(input) == own => input,
            Some(input) => b.reinterpret(input, own),
            None => b.zero(own),
        };
        let so_far = whole.unwrap_or(b.poison(ty));
        whole = Some(if own == ty {
            value
        } else {
            b.insert_value(so_far, value, &[index])
        });
    }
    match whole {
        Some(whole) => b.replace(call, whole),
        None => b.remove(call),
    }
}
