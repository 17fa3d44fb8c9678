//! `y = a * x + y` on a device: one loop, built once, as host `.ll`, PTX and AMD assembly.
//!
//! ```sh
//! cargo run --release --example saxpy -- out
//! ```

mod common;

use ompir::ir::{FloatPredicate, Signedness};
use ompir::openmp::{LoopRange, Map, Place, TargetLoop};
use ompir::{Builder, Signature, Type};

fn main() -> common::Outcome {
    let mut program = common::program("saxpy");

    // void saxpy(long n, float a, float *x, float *y)
    let params = [Type::I64, Type::F32, Type::PTR, Type::PTR];
    let saxpy = program.function("saxpy", Signature::new(Type::VOID, params), |b| {
        let [n, a, x, y] = [0, 1, 2, 3].map(|index| b.param(index));
        let clauses = TargetLoop::new()
            .map(Map::to(Place::array(x, Type::F32, n).named("x")))
            .map(Map::tofrom(Place::array(y, Type::F32, n).named("y")));
        b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(n), |b, i| {
            let x_i = b.load_element(Type::F32, x, i);
            let y_i = b.load_element(Type::F32, y, i);
            let product = b.fmul(a, x_i);
            let sum = b.fadd(product, y_i);
            b.store_element(sum, y, i);
        });
        b.ret_void();
    });

    common::define_main(&mut program, |b| {
        let (n, a) = (b.value(10_000_i64), b.value(2.0_f32));
        let (x, y) = (b.stack_array(Type::F32, n), b.stack_array(Type::F32, n));
        b.for_range(0, n, |b, i| {
            let number = b.convert(i, Type::F32, Signedness::Signed);
            b.store_element(number, x, i);
            b.store_element(1.0_f32, y, i);
        });
        b.call(saxpy, &[n, a, x, y]);
        b.for_range(0, n, |b, i| {
            let twice = b.add(i, i);
            let odd = b.add(twice, 1);
            let expected = b.convert(odd, Type::F32, Signedness::Signed);
            let found = b.load_element(Type::F32, y, i);
            let is_right = b.fcmp(FloatPredicate::Oeq, found, expected);
            common::check(b, is_right, "y is wrong");
        });
    });

    common::write_and_run("saxpy", &program)
}
