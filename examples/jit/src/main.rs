//! Compiles a filter-and-sum query at run time, and runs it on a column that stays on the device.
//!
//! ```sh
//! cargo run --manifest-path examples/jit/Cargo.toml
//! ```

#![allow(unsafe_code)]

use ompir::ir::IntPredicate;
use ompir::openmp::{LoopRange, Operator, Program, TargetLoop};
use ompir::run::Device;
use ompir::{Builder, Error, Signature, Type};

fn sum_above(threshold: i64) -> Program {
    let mut program = Program::for_this_host("query");
    let signature = Signature::new(Type::I64, [Type::PTR, Type::I64]);
    program.function("query", signature, |b| {
        let (column, rows, total) = (b.param(0), b.param(1), b.variable(0_i64));
        let clauses = TargetLoop::new().reduction(Operator::Add, total);
        b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(rows), |b, row| {
            let value = b.load_element(Type::I64, column, row);
            let passes = b.icmp(IntPredicate::Sgt, value, threshold);
            b.if_then(passes, |b| b.update(total, |b, old| b.add(old, value)));
        });
        let total = b.get(total);
        b.ret(total);
    });
    program
}

fn main() -> Result<(), Error> {
    let device = Device::best()?;
    let column = device.upload(&Vec::from_iter(0..1000_i64))?;
    let loaded = device.load(&sum_above(997))?;
    let query = loaded.function("query")?;
    // SAFETY: the query reads as many rows as it is told to, on the device.
    let total: i64 = unsafe { query.call_returning((&column, column.len()))? };
    assert_eq!(total, 998 + 999);
    println!("ok");
    Ok(())
}
