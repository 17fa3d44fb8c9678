//! A program with no OpenMP, built with the IR and the `.ll` printer alone.
//!
//! ```sh
//! cargo run --example plain > plain.ll
//! llc -relocation-model=pic plain.ll && cc plain.s -o plain && ./plain
//! ```
//!
//! Given a triple, it prints for that platform. One that ompir has no name for needs its data
//! layout too: `plain wasm32`, or `plain powerpc-unknown-linux-gnu E-m:e-p:32:32-Fn32-i64:64-n32`.

use ompir::ir::{Func, IntPredicate};
use ompir::{Builder, Error, ErrorKind, Module, ModuleBuilder, Signature, Target, Type, llvm_text};

/// Recursion, and an early return.
fn fibonacci(module: &mut Module) -> Func {
    let fibonacci = module.declare_function("fibonacci", Signature::new(Type::I64, [Type::I64]));
    module.define(fibonacci, |b| {
        let n = b.param(0);
        let is_small = b.icmp(IntPredicate::Slt, n, 2);
        b.if_then(is_small, |b| b.ret(n));
        let [last, before] = [1, 2].map(|back| {
            let earlier = b.sub(n, back);
            b.call(fibonacci, &[earlier])
        });
        let sum = b.add(last, before);
        b.ret(sum);
    });
    fibonacci
}

/// A `switch`, and strings.
fn last_digit_name(module: &mut Module) -> Func {
    let function =
        module.declare_function("last_digit_name", Signature::new(Type::PTR, [Type::I64]));
    module.define(function, |b| {
        let number = b.param(0);
        let digit = b.urem(number, 10);
        let arms = ["something else", "one", "five"].map(|name| (b.new_block(name), name));
        b.switch(digit, arms[0].0, &[(1, arms[1].0), (5, arms[2].0)]);
        for (block, name) in arms {
            b.switch_to(block);
            let text = b.c_string(name);
            b.ret(text);
        }
    });
    function
}

fn chosen_target() -> Result<Target, Error> {
    let mut arguments = std::env::args().skip(1);
    match (arguments.next(), arguments.next()) {
        (None, _) => Ok(Target::host().unwrap_or(Target::X86_64Linux)),
        (Some(triple), Some(layout)) => Target::custom(&triple, &layout),
        (Some(triple), None) => match Target::from_triple(&triple) {
            Some(known) => Target::custom(&triple, known.data_layout()),
            None => Err(Error::new(
                ErrorKind::Unsupported,
                format!("give the data layout of {triple} after it"),
            )),
        },
    }
}

fn main() -> Result<(), Error> {
    let mut module = Module::new(chosen_target()?);
    let (fibonacci, last_digit_name) = (fibonacci(&mut module), last_digit_name(&mut module));

    // A variable, a loop with a break, and `printf`.
    let main = module.declare_function("main", Signature::new(Type::I32, []));
    module.define(main, |b| {
        let sum = b.variable(0_i64);
        b.for_range(7, 100_i64, |b, n| {
            let number = b.call(fibonacci, &[n]);
            let is_too_large = b.icmp(IntPredicate::Sgt, number, 60);
            b.if_then(is_too_large, |b| b.break_loop());
            let name = b.call(last_digit_name, &[number]);
            b.printf("%lld ends in %s\n", &[number, name]);
            b.update(sum, |b, sum| b.add(sum, number));
        });
        let sum = b.get(sum);
        b.printf("They add up to %lld.\n", &[sum]);
        b.ret(0);
    });

    print!(
        "{}",
        llvm_text::emit(&module.finish()?, &llvm_text::Options::default())?
    );
    Ok(())
}
