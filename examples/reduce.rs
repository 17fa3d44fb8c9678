//! Reductions on a device: a sum, a maximum and a user-defined one at once, and then one inside
//! each team of a generic kernel.
//!
//! ```sh
//! cargo run --example reduce -- out
//! ```

mod common;

use ompir::ir::{FloatPredicate, IntPredicate, Intrinsic, Signedness, Variable};
use ompir::openmp::{
    Distribute, LoopRange, OmpBuilder, Operator, ParallelFor, Program, TargetLoop, TargetTeams,
};
use ompir::{Builder, Signature, Type, Value};

const ROWS: i64 = 12;
const COLUMNS: i64 = 250;

/// A scrambled number, which is least at one index only.
const fn sample(index: i64) -> i64 {
    (index * 389 + 71) % 1009 + index / 1009
}

/// `declare reduction` over `{ i64 value, i64 index }`: keeps the pair of the least value.
fn least_pair(program: &mut Program, pair: Type) -> Operator {
    let signature = || Signature::new(Type::VOID, [Type::PTR, Type::PTR]);
    let init = program.internal_function("no_pair", signature(), |b| {
        let copy = b.param(0);
        b.store_element(i64::MAX, copy, 0);
        b.store_element(-1_i64, copy, 1);
        b.ret_void();
    });
    let combine = program.internal_function("keep_least", signature(), |b| {
        let (into, from) = (b.param(0), b.param(1));
        let candidate = b.load(pair, from);
        let [value, index] = [0, 1].map(|field| b.extract_value(candidate, &[field]));
        offer(b, into, value, index);
        b.ret_void();
    });
    Operator::Custom { init, combine }
}

fn offer(b: &mut OmpBuilder<'_>, pair: Value, value: Value, index: Value) {
    let least = b.load_element(Type::I64, pair, 0);
    let is_less = b.icmp(IntPredicate::Slt, value, least);
    b.if_then(is_less, |b| {
        b.store_element(value, pair, 0);
        b.store_element(index, pair, 1);
    });
}

fn expect(b: &mut OmpBuilder<'_>, found: Value, expected: i64, what: &str) {
    let is_right = b.icmp(IntPredicate::Eq, found, expected);
    common::check(b, is_right, &format!("{what} is wrong"));
}

fn main() -> common::Outcome {
    let samples: Vec<i64> = (0..ROWS * COLUMNS).map(sample).collect();
    let total: i64 = samples.iter().sum();
    let (least, least_at) = samples.iter().copied().zip(0..).min().unwrap_or_default();
    let row_sums = samples.chunks(COLUMNS as usize).map(|row| row.iter().sum());
    let greatest_row_sum: i64 = row_sums.max().unwrap_or_default();

    let mut program = Program::for_this_host("reduce");
    let module = program.module_mut();
    let pair = module.struct_type([Type::I64, Type::I64]);
    let constants: Vec<_> = samples
        .iter()
        .map(|&sample| module.const_int(Type::I64, sample.into()))
        .collect();
    let table = module.define_global("samples", module.const_array(Type::I64, &constants));
    let least_pair = least_pair(&mut program, pair);

    common::define_main(&mut program, |b| {
        // A global array that no clause names is mapped `tofrom`.
        let table = b.address_of(table);
        let (sum, greatest) = (b.variable(0.0), b.variable(i64::MIN));
        let best = b.stack_slot(pair);
        b.store_element(i64::MAX, best, 0);
        let clauses = TargetLoop::new()
            .reduction(Operator::Add, sum)
            .reduction(Operator::Max, greatest)
            .reduction(least_pair, Variable::at(best, pair));
        b.target_teams_distribute_parallel_for(
            clauses,
            LoopRange::up_to(ROWS * COLUMNS),
            |b, i| {
                let sample = b.load_element(Type::I64, table, i);
                let number = b.convert(sample, Type::F64, Signedness::Signed);
                b.update(sum, |b, old| b.fadd(old, number));
                b.update(greatest, |b, old| {
                    b.intrinsic(Intrinsic::SMax, &[old, sample])
                });
                offer(b, best, sample, i);
            },
        );
        let (sum, greatest) = (b.get(sum), b.get(greatest));
        let is_right = b.fcmp(FloatPredicate::Oeq, sum, total as f64);
        common::check(b, is_right, "the sum is wrong");
        expect(
            b,
            greatest,
            samples.iter().copied().max().unwrap_or_default(),
            "the maximum",
        );
        let [value, index] = [0, 1].map(|field| b.load_element(Type::I64, best, field));
        expect(b, value, least, "the minimum");
        expect(b, index, least_at, "the place of the minimum");

        // Each team takes rows. Its main thread shares a local with the others, which sum a row.
        let heaviest = b.variable(0_i64);
        let clauses = TargetTeams::new()
            .num_teams(2)
            .reduction(Operator::Max, heaviest);
        b.target_teams(clauses, |b| {
            b.distribute(Distribute::new(), LoopRange::up_to(ROWS), |b, row| {
                let (row_sum, start) = (b.variable(0_i64), b.mul(row, COLUMNS));
                let clauses = ParallelFor::new().reduction(Operator::Add, row_sum);
                b.parallel_for(clauses, LoopRange::up_to(COLUMNS), |b, column| {
                    let index = b.add(start, column);
                    let sample = b.load_element(Type::I64, table, index);
                    b.update(row_sum, |b, old| b.add(old, sample));
                });
                let row_sum = b.get(row_sum);
                b.update(heaviest, |b, old| {
                    b.intrinsic(Intrinsic::SMax, &[old, row_sum])
                });
            });
        });
        let heaviest = b.get(heaviest);
        expect(b, heaviest, greatest_row_sum, "the heaviest row");
    });

    common::write_and_run("reduce", &program)
}
