//! A misuse of the builder is reported with its cause and the caller's line.

use ompir_ir::{Builder, Editor, FunctionBuilder, Module, Op, Origin, Signature, Target, Type};

/// Builds `f(i32, float) -> i32`, whose `body` gives the line that should be blamed.
#[track_caller]
fn assert_refused(part: &str, body: impl FnOnce(&mut FunctionBuilder<'_>) -> u32) {
    let mut module = Module::new(Target::X86_64Linux);
    let func = module.declare_function("f", Signature::new(Type::I32, [Type::I32, Type::F32]));
    let line = module.define(func, body);
    let error = module.finish().unwrap_err();
    assert!(error.message().contains(part), "{error}");
    let Origin::Rust(location) = error.origin() else {
        panic!("no location in: {error}")
    };
    assert_eq!(
        (location.file(), location.line()),
        (file!(), line),
        "{error}"
    );
}

/// Runs `$misuse`, returns 0 from the function, and gives the line.
macro_rules! blamed {
    ($b:ident, $misuse:expr) => {{
        $misuse;
        $b.ret(0);
        line!()
    }};
}

#[test]
fn operands_of_the_wrong_type_are_refused() {
    assert_refused("has type float, but i32 is expected", |b| {
        let (int, float) = (b.param(0), b.param(1));
        blamed!(b, b.add(int, float))
    });
    assert_refused("the condition has type i32", |b| {
        let int = b.param(0);
        blamed!(b, b.if_then(int, |_| ()))
    });
    assert_refused("the variable has type i64", |b| {
        let (int, variable) = (b.param(0), b.variable(0_i64));
        blamed!(b, b.set(variable, int))
    });
    assert_refused("has no field 2", |b| {
        let pair = b.module().struct_type([Type::I8, Type::I8]);
        blamed!(b, b.field_address(pair, b.zero(Type::PTR), 2))
    });
}

#[test]
fn literals_must_fit() {
    assert_refused("256 does not fit i8", |b| {
        let byte = b.int(Type::I8, 1);
        blamed!(b, b.add(byte, 256))
    });
    assert_refused("0.5 does not fit i32", |b| {
        let int = b.param(0);
        blamed!(b, b.mul(int, 0.5))
    });
}

#[test]
fn calls_must_match_the_callee() {
    assert_refused("0 arguments, but the callee takes 2", |b| {
        let itself = b.func();
        blamed!(b, b.call(itself, &[]))
    });
    assert_refused("no parameter 2", |b| blamed!(b, b.param(2)));
}

#[test]
fn control_flow_must_be_whole() {
    assert_refused("outside any loop", |b| blamed!(b, b.break_loop()));
    assert_refused("block %never, which is not in the function", |b| {
        let never = b.new_block("never");
        blamed!(b, b.br(never))
    });
    assert_refused("does not end in a terminator", |b| (b.add(1, 2), line!()).1);
    assert_refused("has not run on every path", |b| {
        let condition = b.value(true);
        let inner = b.if_then(condition, |b| b.add(1, 2));
        blamed!(b, b.add(inner, 1))
    });
}

#[test]
fn arms_that_all_return_need_nothing_after_them() {
    let mut module = Module::new(Target::X86_64Linux);
    let func = module.declare_function("f", Signature::new(Type::I32, [Type::I1]));
    module.define(func, |b| {
        let condition = b.param(0);
        b.if_else(condition, |b| b.ret(1), |b| b.repeat(|b| b.ret(2)));
    });
    module.finish().unwrap();
}

#[test]
fn an_editor_builds_control_flow_in_the_middle_of_a_block() {
    let mut module = Module::new(Target::X86_64Linux);
    let func = module.declare_function("f", Signature::new(Type::I32, [Type::I1]));
    let sum = module.define(func, |b| {
        let sum = b.add(1, 2);
        b.ret(sum);
        sum.as_inst().unwrap()
    });
    module.edit_body(func, |body, module| {
        let mut b = Editor::before(module, body, sum);
        let condition = b.param(0);
        let chosen = b.if_else_value(condition, |b| b.add(3, 4), |b| b.value(5));
        b.replace(sum, chosen);
    });
    let module = module.finish().unwrap();
    let body = module[func].body.as_ref().unwrap();
    let last: Vec<Op> = body
        .insts(body.blocks().last().unwrap())
        .map(|inst| body.op(inst))
        .collect();
    assert_eq!((body.blocks().count(), last), (4, vec![Op::Phi, Op::Ret]));
}
