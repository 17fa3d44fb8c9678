//! `y = a * x + y` on a device: one loop, built once, printed for three targets, and run.
//!
//! ```sh
//! cargo run --example saxpy -- out
//! ```

#![allow(unsafe_code)]

#[path = "common/output.rs"]
mod output;

use ompir::openmp::{LoopRange, Map, Place, Program, TargetLoop};
use ompir::run::Device;
use ompir::{Builder, Signature, Type};

fn main() -> output::Outcome {
    let mut program = Program::for_this_host("saxpy");

    // void saxpy(long n, float a, float *x, float *y)
    let params = [Type::I64, Type::F32, Type::PTR, Type::PTR];
    program.function("saxpy", Signature::new(Type::VOID, params), |b| {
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
    output::write_text(&program)?;

    let device = Device::best()?;
    println!("running on: {}", device.name());
    let loaded = device.load(&program)?;
    let saxpy = loaded.function("saxpy")?;
    let x: Vec<f32> = (0..10_000_u16).map(f32::from).collect();
    let mut y = vec![1.0_f32; x.len()];
    // SAFETY: both slices have as many elements as the function is told.
    unsafe { saxpy.call((x.len(), 2.0_f32, &x[..], &mut y[..]))? };
    assert!(x.iter().zip(y).all(|(x, y)| y == 2.0 * x + 1.0));
    println!("ok");
    Ok(())
}
