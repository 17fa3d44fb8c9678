//! The README's program: builds a parallel reduction as `./sum`, and runs it.

use ompir::openmp::{LoopRange, Operator, ParallelFor, Program};
use ompir::tools::Toolchain;
use ompir::{Builder, ModuleBuilder, Signature, Target, Type};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut program = Program::new("sum", Target::host().ok_or("unsupported host")?);
    program.function("main", Signature::new(Type::I32, []), |b| {
        let sum = b.variable(0_i64);
        let clauses = ParallelFor::new().reduction(Operator::Add, sum);
        b.parallel_for(clauses, LoopRange::up_to(1000_i64), |b, i| {
            b.update(sum, |b, old| b.add(old, i));
        });
        let sum = b.get(sum);
        b.printf("%lld\n", &[sum]);
        b.ret(0);
    });
    Toolchain::new().build_program(&program, &[], "./sum")?;
    std::process::Command::new("./sum").status()?; // prints 499500
    Ok(())
}
