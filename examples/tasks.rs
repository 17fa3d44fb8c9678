//! Tasks: a recursive Fibonacci number, a chain of dependences, and a taskloop with a reduction.
//!
//! ```sh
//! cargo run --example tasks -- out
//! ```

mod common;

use ompir::ir::{Func, IntPredicate};
use ompir::openmp::{Depend, LoopRange, Operator, Parallel, Program, Single, Task, Taskloop};
use ompir::{Builder, Signature, Type};

fn fibonacci(program: &mut Program) -> Func {
    program.function("fibonacci", Signature::new(Type::I64, [Type::I64]), |b| {
        let (n, itself) = (b.param(0), b.func());
        let is_trivial = b.icmp(IntPredicate::Slt, n, 2);
        b.if_then(is_trivial, |b| b.ret(n));

        let is_small = b.icmp(IntPredicate::Slt, n, 12);
        let parts = [1, 2].map(|back| {
            let part = b.unset_variable(Type::I64);
            b.task(Task::new().final_when(is_small), |b| {
                let earlier = b.sub(n, back);
                let number = b.call(itself, &[earlier]);
                b.set(part, number);
            });
            part
        });
        b.taskwait();
        let [first, second] = parts.map(|part| b.get(part));
        let sum = b.add(first, second);
        b.ret(sum);
    })
}

fn main() -> common::Outcome {
    let mut program = Program::for_this_host("tasks");
    let fibonacci = fibonacci(&mut program);
    common::define_main(&mut program, |b| {
        let [number, digits, squares] = [0_i64; 3].map(|zero| b.variable(zero));
        b.parallel(Parallel::new(), |b| {
            b.single(Single::new(), |b| {
                let twentieth = b.call(fibonacci, &[b.int(Type::I64, 20)]);
                b.set(number, twentieth);

                // The dependence makes the tasks append their digits in order.
                b.for_range(1, 10_i64, |b, digit| {
                    b.task(Task::new().depend(Depend::InOut, digits), |b| {
                        b.update(digits, |b, old| {
                            let shifted = b.mul(old, 10);
                            b.add(shifted, digit)
                        });
                    });
                });

                let clauses = Taskloop::new()
                    .grainsize(50)
                    .reduction(Operator::Add, squares);
                b.taskloop(clauses, LoopRange::new(1, 1000_i64).inclusive(), |b, i| {
                    let square = b.mul(i, i);
                    b.update(squares, |b, old| b.add(old, square));
                });
            });
        });
        for (variable, expected, what) in [
            (number, 6765, "the Fibonacci number"),
            (digits, 123_456_789, "the order of the digits"),
            (squares, 1000 * 1001 * 2001 / 6, "the sum of the squares"),
        ] {
            let found = b.get(variable);
            let is_right = b.icmp(IntPredicate::Eq, found, expected);
            common::check(b, is_right, &format!("{what} is wrong"));
        }
    });
    common::write_and_run("tasks", &program)
}
