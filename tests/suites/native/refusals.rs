//! What cannot run gets an error that names it.

use ompir_harness::{Run, Trial, trial};

use crate::programs::CLANG;

/// What the message must hold, and the C that earns it.
const IN_C: &[(&str, &str)] = &[
    ("inline assembly", r#"void f(void) { __asm__("nop"); }"#),
    (
        "inline assembly",
        r#"int f(void) { int a; __asm__("" : "=a"(a) : "a"(1)); return a; }"#,
    ),
    ("inline assembly outside a function", r#"__asm__("nop");"#),
    ("`long double`", "double f(long double a) { return a; }"),
    (
        "`long double`",
        "#include <stdio.h>\nvoid f(void) { printf(\"%Lf\", 1.0L); }",
    ),
    (
        "`long double`",
        "long double a; void f(void) { a = __builtin_floorl(a); }",
    ),
    (
        "`long double`",
        "_Complex long double f(void); void g(void) { f(); }",
    ),
    (
        "returns twice",
        "#include <setjmp.h>\njmp_buf b; int f(void) { return setjmp(b); }",
    ),
    (
        "llvm.eh.sjlj.longjmp",
        "void *b[5]; void f(void) { __builtin_longjmp(b, 1); }",
    ),
    (
        "`musttail`",
        "int f(int a) { __attribute__((musttail)) return f(a); }",
    ),
    (
        "`preserve_mostcc`",
        "__attribute__((preserve_most)) void f(void) {}",
    ),
    (
        "llvm.returnaddress",
        "void *f(void) { return __builtin_return_address(1); }",
    ),
    (
        "@nowhere is used, but nothing defines it",
        "int nowhere(void); int f(void) { return nowhere(); }",
    ),
    (
        "@nowhere is used, but nothing defines it",
        "extern int nowhere; int *p = &nowhere;",
    ),
    (
        "thread-local variable of another module",
        "extern _Thread_local int t; int f(void) { return t; }",
    ),
    (
        "@at_quick_exit, whose handlers",
        "#include <stdlib.h>\nvoid f(void) { at_quick_exit(f); }",
    ),
    (
        "the section `.init_array`",
        r#"void f(void) {} __attribute__((section(".init_array"))) void (*p)(void) = f;"#,
    ),
    (
        "the frame takes more than",
        "void f(void) { volatile char a[1L << 31]; a[0] = 0; }",
    ),
    ("cannot allocate", "char a[1L << 60];"),
];

const IN_IR: &[(&str, &str)] = &[
    (
        "the module is for nvptx64",
        r#"target triple = "nvptx64-nvidia-cuda""#,
    ),
    (
        "the module is for riscv64",
        r#"target triple = "riscv64-unknown-linux-gnu""#,
    ),
    (
        "exception handling",
        "define void @f() personality ptr @f {
           invoke void @f() to label %next unwind label %pad
         pad: %caught = landingpad { ptr, i32 } cleanup br label %next
         next: ret void }",
    ),
    (
        "exception handling, here @__cxa_throw",
        "declare void @__cxa_throw() define void @f() { call void @__cxa_throw() unreachable }",
    ),
    ("fp128", "define fp128 @f(fp128 %a) { ret fp128 %a }"),
    (
        "address space 256",
        "define i8 @f(ptr addrspace(256) %a) { %b = load i8, ptr addrspace(256) %a ret i8 %b }",
    ),
    (
        "a long vector",
        "declare void @puts(<8 x float>) define void @f() { call void @puts(<8 x float> zeroinitializer) ret void }",
    ),
    (
        "needs @t to have one address",
        "@t = thread_local global i8 0 @p = global ptr @t",
    ),
];

pub(crate) fn trials() -> Vec<Trial> {
    let in_c = IN_C.iter().enumerate().map(|(index, &(name, source))| {
        trial(
            format!("refused in C: {index} {name}"),
            &[CLANG],
            move || {
                let flags = ["-xc", "-", "-w", "-S", "-emit-llvm", "-o", "-"];
                check(name, &CLANG.command().args(flags).input(source).run()?)
            },
        )
    });
    let in_ir = IN_IR
        .iter()
        .map(|&(name, text)| trial(format!("refused: {name}"), &[], move || check(name, text)));
    in_c.chain(in_ir).collect()
}

fn check(name: &str, text: &str) -> ompir_harness::Outcome {
    match ompir_emit_native::compile(ompir::read(text)?.finish()?, &|_| None) {
        Err(error) if error.message().contains(name) => Ok(()),
        other => Err(format!("{other:?}").into()),
    }
}
