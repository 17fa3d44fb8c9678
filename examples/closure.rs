//! A generic loop that runs a closure on a device, as this C++ does:
//!
//! ```cpp
//! template <class Body> void for_each(long n, Body &body) {
//! #pragma omp target teams distribute parallel for map(always, to: body)
//!   for (long i = 0; i < n; ++i) body(i);
//! }
//! for_each(n, [scale, &offset, numbers](long i) { numbers[i] = scale * i + offset; });
//! ```
//!
//! ```sh
//! cargo run --example closure -- out
//! ```

mod common;

use ompir::ir::{Func, IntPredicate};
use ompir::openmp::{Captured, LoopRange, Map, Place, Program, TargetData, TargetLoop};
use ompir::{Builder, Signature, Type};

const COUNT: i64 = 1000;

/// `for_each` for one type of closure, which `call` runs.
fn instantiate_for_each(program: &mut Program, closure: Type, call: Func) -> Func {
    program.function(
        "for_each",
        Signature::new(Type::VOID, [Type::I64, Type::PTR]),
        |b| {
            let (n, body) = (b.param(0), b.param(1));
            let clauses =
                TargetLoop::new().map(Map::to(Place::new(body, closure).named("body")).always());
            b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(n), |b, i| {
                b.call(call, &[body, i])
            });
            b.ret_void();
        },
    )
}

fn main() -> common::Outcome {
    let mut program = Program::for_this_host("closure");
    let captures = [
        Captured::Value(Type::I64),
        Captured::Reference(Type::I64),
        Captured::Pointer,
    ];
    let closure = program.closure_type("fill", &captures);
    let call = program.internal_function(
        "fill.call",
        Signature::new(Type::VOID, [Type::PTR, Type::I64]),
        |b| {
            let (this, i) = (b.param(0), b.param(1));
            let fields = b.load(closure, this);
            let [scale, offset, numbers] = [0, 1, 2].map(|field| b.extract_value(fields, &[field]));
            let (scaled, offset) = (b.mul(scale, i), b.load(Type::I64, offset));
            let number = b.add(scaled, offset);
            b.store_element(number, numbers, i);
            b.ret_void();
        },
    );
    let for_each = instantiate_for_each(&mut program, closure, call);

    common::define_main(&mut program, |b| {
        let (count, offset) = (b.value(COUNT), b.variable(7_i64));
        let (numbers, body) = (b.stack_array(Type::I64, count), b.stack_slot(closure));
        let fields = [0, 1, 2].map(|field| b.field_address(closure, body, field));
        b.store(1_i64, fields[0]);
        b.store(offset.address(), fields[1]);
        b.store(numbers, fields[2]);

        // The closure stays mapped, so only `always` brings its new scale to the device.
        let data = TargetData::new()
            .map(Map::from(Place::array(numbers, Type::I64, count)))
            .map(Map::to(Place::new(body, closure)));
        b.target_data(data, |b| {
            b.store(3_i64, fields[0]);
            b.call(for_each, &[count, body]);
        });

        b.for_range(0, count, |b, i| {
            let (scaled, found) = (b.mul(i, 3), b.load_element(Type::I64, numbers, i));
            let expected = b.add(scaled, 7);
            let is_right = b.icmp(IntPredicate::Eq, found, expected);
            common::check(b, is_right, "a number is wrong");
        });
    });
    common::write_and_run("closure", &program)
}
