//! Makes generated code return to its Rust caller once something has failed.
//!
//! A failure is recorded with the runtime, which then winds down the other threads of that call.
//! After each call in which that may have happened, the code asks, and returns if so. A module in
//! which nothing can fail is left as it is.

use std::collections::HashSet;

use ompir_ir::{
    Body, Builder, CallSite, Editor, Error, ErrorKind, Func, Inst, IntPredicate, Intrinsic, Module,
    Op, References, Signature, Symbol, TailCall, Type,
};
use ompir_runtime::openmp;

use crate::run::callback::Callback;

/// Turns each trap into a call of a new declaration, and gives that with the callback behind it.
pub(in crate::run) fn catch_traps(module: &mut Module) -> Option<(Func, Callback)> {
    let is_trap = |body: &Body, inst| matches!(body.op(inst), Op::Intrinsic(Intrinsic::Trap, _));
    let trapping: Vec<Func> = module
        .bodies()
        .filter(|(_, body)| body.all_insts().any(|inst| is_trap(body, inst)))
        .map(|(func, _)| func)
        .collect();
    trapping.first()?;
    let signature = Signature::new(Type::VOID, [Type::I64]);
    let ty = module.function_type(signature.clone());
    let report = module.add_function("ompir.trap", ty);
    let mut errors = Vec::new();
    for func in trapping {
        module.edit_body(func, |body, module| {
            for trap in body.insts_where(|inst| is_trap(body, inst)) {
                let number = module.const_int(Type::I64, errors.len() as i128);
                errors.push(describe_trap(module, func, body, trap));
                let operands = [module.address_of(report).into(), number.into()];
                body.rewrite(trap, Op::Call(ty, CallSite::default()), &operands, &[]);
            }
        });
    }
    let fail = move |words: &[u64]| Err(errors[words[0] as usize].clone());
    Some((report, Callback::new(signature, fail)))
}

fn describe_trap(module: &Module, func: Func, body: &Body, trap: Inst) -> Error {
    let details = body.details(trap);
    let error = match details.loc.map(|loc| module.source_position(loc)) {
        Some(at) => {
            let file = module.text(at.file);
            let message = format!("{file}:{}:{}: the program trapped", at.line, at.column);
            Error::new(ErrorKind::Run, message)
        }
        None => Error::new(ErrorKind::Run, "the program trapped").at(details.origin),
    };
    error.in_function(module.symbol_name(func))
}

/// Adds the checks, where calling one of the declarations in `failing` may fail.
pub(in crate::run) fn run(module: &mut Module, failing: impl IntoIterator<Item = Func>) {
    let mut interrupted: HashSet<Func> = failing.into_iter().collect();
    interrupted.extend(imports(module, openmp::can_abandon));
    if interrupted.is_empty() {
        return;
    }
    interrupted.extend(imports(module, openmp::may_fail));
    add_callers(module, &mut interrupted);
    let is_abandoned = module.declare_function("ompir_is_abandoned", Signature::new(Type::I32, []));
    for func in module.defined_functions() {
        if interrupted.contains(&func) {
            module.edit_body(func, |body, module| {
                let calls = body.insts_where(|inst| may_end(module, body, inst, &interrupted));
                let result = module.signature(func).result;
                add_checks(module, body, &calls, result, is_abandoned);
            });
        }
    }
}

/// The declarations whose names pass `test`.
fn imports(module: &Module, test: fn(&str) -> bool) -> impl Iterator<Item = Func> {
    (module.functions())
        .filter(move |&func| module.is_declaration(func) && test(module.symbol_name(func)))
}

/// Adds to `interrupted` what leads to one of them, or calls through a pointer that might.
fn add_callers(module: &Module, interrupted: &mut HashSet<Func>) {
    let references = References::new(module);
    let starts = |symbol: Symbol| {
        symbol.as_func().is_some_and(|func| {
            let calls_pointer = |body: &Body| {
                let mut calls = body.all_insts().filter(|&inst| is_call(body, inst));
                calls.any(|call| module.direct_callee(body, call).is_none())
            };
            interrupted.contains(&func) || module[func].body.as_ref().is_some_and(calls_pointer)
        })
    };
    let mut leads: Vec<bool> = references.symbols.iter().copied().map(starts).collect();
    for cycle in references.bottom_up().chunk_by(|a, b| a.1 == b.1) {
        let mut nodes = cycle.iter().map(|&(node, _)| node);
        if nodes.any(|node| leads[node] || references.of(node).iter().any(|&next| leads[next])) {
            cycle.iter().for_each(|&(node, _)| leads[node] = true);
        }
    }
    let leading = references.symbols.iter().zip(leads).filter(|pair| pair.1);
    interrupted.extend(leading.filter_map(|(symbol, _)| symbol.as_func()));
}

fn is_call(body: &Body, inst: Inst) -> bool {
    matches!(body.op(inst), Op::Call(_, site) if site.tail != Some(TailCall::Required))
}

/// Whether the program may have failed by the end of `inst`. A function that is an argument may be
/// called, as by `qsort`.
fn may_end(module: &Module, body: &Body, inst: Inst, interrupted: &HashSet<Func>) -> bool {
    let mut named = (body.operands(inst).iter()).filter_map(|&operand| module.as_func(operand));
    is_call(body, inst)
        && (module.direct_callee(body, inst).is_none()
            || named.any(|func| interrupted.contains(&func)))
}

fn add_checks(module: &Module, body: &mut Body, calls: &[Inst], result: Type, is_abandoned: Func) {
    if calls.is_empty() {
        return;
    }
    // A slot after a check would leave the entry block, and no longer be part of the frame.
    let entry = body.entry();
    let slots: Vec<Inst> = body
        .insts(entry)
        .filter(|&inst| body.is_fixed_slot(inst))
        .collect();
    for &slot in slots.iter().rev() {
        body.unplace(slot);
        body.prepend_inst(slot, entry);
    }
    let leave = body.append_new_block(None);
    let mut b = Editor::at_end(module, body, leave);
    if result == Type::VOID {
        b.ret_void();
    } else {
        b.ret(b.zero(result));
    }
    // From the end, so that no instruction moves twice.
    for &call in calls.iter().rev() {
        let block = body.block_of(call).expect("the call is in a block");
        let next = body.next_inst(call).expect("a call ends no block");
        let rest = body.split_block_before(next, None);
        let mut b = Editor::at_end(module, body, block);
        let answer = b.call(is_abandoned, &[]);
        let has_failed = b.icmp(IntPredicate::Ne, answer, 0);
        b.cond_br(has_failed, leave, rest);
    }
}
