//! The README's program: sums a slice on the best device.
#![allow(unsafe_code)]

use ompir::openmp::{LoopRange, Map, Operator, Place, Program, TargetLoop};
use ompir::run::Device;
use ompir::{Builder, Signature, Type};

fn main() -> Result<(), ompir::Error> {
    let mut program = Program::for_this_host("sum");
    let signature = Signature::new(Type::I64, [Type::PTR, Type::I64]);
    program.function("sum", signature, |b| {
        let (numbers, count, sum) = (b.param(0), b.param(1), b.variable(0_i64));
        let clauses = TargetLoop::new()
            .map(Map::to(Place::array(numbers, Type::I64, count)))
            .reduction(Operator::Add, sum);
        b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(count), |b, i| {
            let number = b.load_element(Type::I64, numbers, i);
            b.update(sum, |b, old| b.add(old, number));
        });
        let sum = b.get(sum);
        b.ret(sum);
    });

    let loaded = Device::best()?.load(&program)?; // CUDA, else HIP, else the CPU
    let (sum, numbers) = (loaded.function("sum")?, Vec::from_iter(0..1000_i64));
    // SAFETY: the function reads as many numbers as it is told to.
    let total: i64 = unsafe { sum.call_returning((&numbers[..], numbers.len()))? };
    println!("{total}"); // prints 499500
    Ok(())
}
