//! Private copies and reductions.

use ompir::ir::{IntPredicate, Intrinsic, RuntimeCall, Signedness, Variable};
use ompir::openmp::*;
use ompir::{Builder, Type, Value};

use crate::case::*;

pub(crate) fn portable() -> Vec<Case> {
    cases![
        private_and_firstprivate,
        first_and_last_at_once,
        run_time_sizes,
        callbacks,
        private_global,
        copyprivate,
        operators,
        array_reductions,
        custom_reduction,
        allocate,
        own_allocator,
        type_that_amd_packs_tighter
    ]
}

pub(crate) fn host_only() -> Vec<Case> {
    cases![threadprivate]
}

/// An item whose callbacks count the copies that are alive, and add 1 in each assignment.
pub(crate) fn tracked(b: &mut B<'_>, item: Item) -> (Item, Variable, Variable) {
    let (made, destroyed) = (device_counter(b), device_counter(b));
    let init = callback(b, |b, [element]| {
        b.store(500_i64, element);
        add_atomically(b, made, 1);
    });
    let copy = callback(b, |b, [destination, source]| {
        let value = b.load(Type::I64, source);
        let value = b.add(value, 1);
        b.store(value, destination);
    });
    let destroy = callback(b, |b, [_]| _ = add_atomically(b, destroyed, 1));
    (item.init(init).copy(copy).destroy(destroy), made, destroyed)
}

/// Keeps the pair `{ i64 key, i64 index }` of the greatest key.
pub(crate) fn greatest_pair(b: &mut B<'_>) -> (Operator, Type) {
    let pair = b.module().struct_type([Type::I64, Type::I64]);
    let init = callback(b, |b, [copy, _]| b.store(b.zero(pair), copy));
    let combine = callback(b, |b, [into, from]| {
        let [key, index] = [0, 1].map(|field| b.load_element(Type::I64, from, field));
        offer(b, into, key, index);
    });
    (Operator::Custom { init, combine }, pair)
}

fn offer(b: &mut B<'_>, pair: Value, key: Value, index: Value) {
    let greatest = b.load(Type::I64, pair);
    let is_greater = b.icmp(IntPredicate::Sgt, key, greatest);
    b.if_then(is_greater, |b| {
        b.store_element(key, pair, 0);
        b.store_element(index, pair, 1);
    });
}

/// Offers a key that is greatest, at 100, where `index` is 30.
pub(crate) fn offer_scrambled(b: &mut B<'_>, pair: Value, index: Value) {
    let key = b.mul(index, 37);
    let key = b.urem(key, 101);
    offer(b, pair, key, index);
}

fn private_and_firstprivate(b: &mut B<'_>, c: &mut Checks) {
    let (scratch, seed, [faults]) = (b.variable(11_i32), b.variable(22_i32), zeros(b));
    b.parallel(Parallel::new().private(scratch).firstprivate(seed), |b| {
        let thread = b.query(Query::ThreadNum);
        b.set(scratch, thread);
        add_to(b, seed, thread);
        b.barrier();
        b.single(Single::new().firstprivate(seed), |b| add_to(b, seed, 1000));
        let (scratch, seed, expected) = (b.get(scratch), b.get(seed), b.add(thread, 22));
        count_if_unequal(b, faults, scratch, thread);
        count_if_unequal(b, faults, seed, expected);
    });
    for (variable, expected) in [(scratch, 11), (seed, 22), (faults, 0)] {
        c.holds(b, variable, expected);
    }
}

fn first_and_last_at_once(b: &mut B<'_>, c: &mut Checks) {
    let (both, [faults]) = (b.variable(5_i64), zeros(b));
    b.parallel(Parallel::new(), |b| {
        b.for_loop(
            For::new().firstprivate(both).lastprivate(both),
            LoopRange::up_to(40),
            |b, i| {
                let seen = b.get(both);
                count_if_unequal(b, faults, seen, 5);
                let is_last = b.icmp(IntPredicate::Eq, i, 39);
                b.if_then(is_last, |b| add_to(b, both, 100));
            },
        );
    });
    c.holds(b, both, 105);
    c.holds(b, faults, 0);
}

fn run_time_sizes(b: &mut B<'_>, c: &mut Checks) {
    let (first, last, length) = (array(b, &[1, 2, 3, 4]), array(b, &[0; 4]), opaque(b, 3));
    let [first_item, last_item] =
        [first, last].map(|address| Item::array(address, Type::I64, length));
    b.parallel_for(
        ParallelFor::new()
            .firstprivate(first_item)
            .lastprivate(last_item),
        LoopRange::up_to(10_i64),
        |b, i| {
            b.for_range(0, length, |b, index| {
                let value = b.load_element(Type::I64, first, index);
                let value = b.mul(value, i);
                b.store_element(value, last, index);
            });
        },
    );
    c.elements(b, last, &[9, 18, 27, 0]);
}

fn callbacks(b: &mut B<'_>, c: &mut Checks) {
    let (first, fresh, last) = (array(b, &[10, 20]), b.variable(0_i64), b.variable(0_i64));
    let (first_item, made, destroyed) = tracked(b, Item::array(first, Type::I64, 2));
    let ((fresh_item, fresh_made, fresh_destroyed), (last_item, ..)) =
        (tracked(b, fresh.into()), tracked(b, last.into()));
    let [threads] = zeros(b);
    let clauses = ParallelFor::new()
        .firstprivate(first_item)
        .private(fresh_item)
        .lastprivate(last_item)
        .finalizer(|b| _ = add_atomically(b, threads, 2));
    b.parallel_for(clauses, LoopRange::up_to(9), |b, _| {
        let (copied, constructed) = (b.load_element(Type::I64, first, 1), b.get(fresh));
        let sum = b.add(copied, constructed);
        b.set(last, sum);
    });
    c.holds(b, last, 21 + 500 + 1);
    c.equal(b, made, threads);
    c.equal(b, destroyed, threads);
    c.equal(b, fresh_made, fresh_destroyed);
}

/// The global's address is a constant, which the inner regions must not use as it is.
fn private_global(b: &mut B<'_>, c: &mut Checks) {
    let (counter, [faults]) = (device_counter(b), zeros(b));
    b.parallel(Parallel::new().firstprivate(counter), |b| {
        b.parallel(Parallel::new().num_threads(1), |b| add_to(b, counter, 1));
        b.task(Task::new().firstprivate(counter), |b| {
            add_to(b, counter, 10)
        });
        b.taskwait();
        let mine = b.get(counter);
        count_if_unequal(b, faults, mine, 1);
    });
    c.holds(b, counter, 0);
    c.holds(b, faults, 0);
}

fn copyprivate(b: &mut B<'_>, c: &mut Checks) {
    let ([faults], length) = (zeros(b), opaque(b, 2));
    b.parallel(Parallel::new(), |b| {
        let (scalar, list) = (b.variable(0_i8), array(b, &[0; 3]));
        b.single(
            Single::new()
                .copyprivate(scalar)
                .copyprivate(Item::array(list, Type::I64, length)),
            |b| {
                b.set(scalar, 42);
                b.store_element(7_i64, list, 1);
            },
        );
        let (scalar, second) = (b.get(scalar), b.load_element(Type::I64, list, 1));
        count_if_unequal(b, faults, scalar, 42);
        count_if_unequal(b, faults, second, 7);
    });
    c.holds(b, faults, 0);
}

/// An operator, a type, the value before, the value of each iteration, and the result.
type Row = (Operator, Type, i64, fn(i64) -> i64, i64);

const ROWS: [Row; 16] = [
    (Operator::Add, Type::I8, 1, |_| 1, 71),
    (Operator::Add, Type::F32, 1, |i| i, 2416),
    (Operator::Add, Type::F64, -1, |i| -i, -2416),
    (Operator::Add, Type::I128, 5, |i| i << 40, 5 + (2415 << 40)),
    (
        Operator::Mul,
        Type::I64,
        3,
        |i| 1 + i64::from(i % 7 == 0),
        3 << 10,
    ),
    (
        Operator::Mul,
        Type::F64,
        -1,
        |i| 1 + i64::from(i % 7 == 0),
        -1 << 10,
    ),
    (Operator::And, Type::I32, 0xff, |i| !(2 << (i % 3)), 0xf1),
    (Operator::Or, Type::I16, 0x100, |i| 2 << (i % 3), 0x10e),
    (Operator::Xor, Type::I64, 1, |i| i, 0),
    (Operator::LogicalAnd, Type::I32, 8, |i| i + 1, 1),
    (
        Operator::LogicalOr,
        Type::F32,
        0,
        |i| 5 * i64::from(i == 69),
        1,
    ),
    (Operator::Min, Type::I16, 999, |i| 100 + (i - 50).abs(), 100),
    (
        Operator::Max,
        Type::I64,
        -999,
        |i| -100 - (i - 50).abs(),
        -100,
    ),
    (Operator::Min, Type::F32, 999, |i| 300 - i, 231),
    (Operator::UnsignedMin, Type::I32, -1, |i| -2 - i, -71),
    (Operator::UnsignedMax, Type::I8, 1, |i| i - 3, -1),
];
pub(crate) const OPERATOR_ITERATIONS: i64 = 70;

/// Has `reduce` run a loop with the given reductions, and checks each result.
pub(crate) fn check_operators(
    b: &mut B<'_>,
    c: &mut Checks,
    reduce: impl Fn(&mut B<'_>, &[(Operator, Variable)], &dyn Fn(&mut B<'_>, Value)),
) {
    for rows in ROWS.chunks(4) {
        let mut reductions = Vec::new();
        let mut tables = Vec::new();
        for &(operator, ty, before, term, _) in rows {
            let constant = |number: i64| {
                if ty.is_float() {
                    b.module().const_float(ty, number as f64)
                } else {
                    b.module().const_int(ty, number.into())
                }
            };
            let (before, terms) = (
                constant(before),
                (0..OPERATOR_ITERATIONS)
                    .map(term)
                    .map(constant)
                    .collect::<Vec<_>>(),
            );
            let table = b.module().const_array(ty, &terms);
            tables.push(b.program().module_mut().add_constant_data("terms", table));
            reductions.push((operator, b.variable(before)));
        }
        reduce(b, &reductions, &|b, i| {
            for (&(operator, variable), &table) in reductions.iter().zip(&tables) {
                let term = b.load_element(variable.ty(), b.address_of(table), i);
                b.update(variable, |b, old| apply(b, operator, old, term));
            }
        });
        for (&(_, variable), row) in reductions.iter().zip(rows) {
            c.holds(b, variable, row.4);
        }
    }
}

fn apply(b: &mut B<'_>, operator: Operator, old: Value, term: Value) -> Value {
    let ty = b.type_of(old);
    match (operator, ty.is_float()) {
        (Operator::Add, false) => b.add(old, term),
        (Operator::Add, true) => b.fadd(old, term),
        (Operator::Mul, false) => b.mul(old, term),
        (Operator::Mul, true) => b.fmul(old, term),
        (Operator::And, _) => b.and(old, term),
        (Operator::Or, _) => b.or(old, term),
        (Operator::Xor, _) => b.xor(old, term),
        (Operator::Min, false) => b.intrinsic(Intrinsic::SMin, &[old, term]),
        (Operator::Min, true) => b.intrinsic(Intrinsic::MinNum, &[old, term]),
        (Operator::Max, _) => b.intrinsic(Intrinsic::SMax, &[old, term]),
        (Operator::UnsignedMin, _) => b.intrinsic(Intrinsic::UMin, &[old, term]),
        (Operator::UnsignedMax, _) => b.intrinsic(Intrinsic::UMax, &[old, term]),
        _ => {
            let [old, term] = [old, term].map(|value| {
                let number = b.convert(value, Type::I64, Signedness::Signed);
                b.icmp(IntPredicate::Ne, number, 0)
            });
            let truth = if operator == Operator::LogicalAnd {
                b.and(old, term)
            } else {
                b.or(old, term)
            };
            b.convert(truth, ty, Signedness::Unsigned)
        }
    }
}

fn operators(b: &mut B<'_>, c: &mut Checks) {
    check_operators(b, c, |b, reductions, body| {
        let clauses = reductions
            .iter()
            .fold(ParallelFor::new(), |clauses, &(operator, variable)| {
                clauses.reduction(operator, variable)
            });
        b.parallel_for(clauses, LoopRange::up_to(OPERATOR_ITERATIONS), body);
    });
}

fn array_reductions(b: &mut B<'_>, c: &mut Checks) {
    let (fixed, varying, length) = (
        array(b, &[1, 2, 3, 4]),
        array(b, &[0, 0, 0, 9]),
        opaque(b, 3),
    );
    let square = b
        .module()
        .array_type(b.module().array_type(Type::I64, 2), 2);
    b.parallel(
        Parallel::new().reduction(Operator::Add, Item::new(fixed, square)),
        |b| {
            b.for_loop(
                For::new().reduction(Operator::Add, Item::array(varying, Type::I64, length)),
                LoopRange::up_to(60),
                |b, i| {
                    for (list, modulus) in [(fixed, 4), (varying, 3)] {
                        let index = b.urem(i, modulus);
                        let cell = element(b, list, index);
                        add_to(b, cell, i);
                    }
                },
            );
        },
    );
    c.elements(b, fixed, &[421, 437, 453, 469]);
    c.elements(b, varying, &[570, 590, 610, 9]);
}

fn custom_reduction(b: &mut B<'_>, c: &mut Checks) {
    let ((operator, pair), best, [count]) = (greatest_pair(b), array(b, &[0, 0]), zeros(b));
    b.parallel_for(
        ParallelFor::new()
            .reduction(operator, Item::new(best, pair))
            .reduction(Operator::Add, count),
        LoopRange::up_to(101_i64),
        |b, i| {
            offer_scrambled(b, best, i);
            add_to(b, count, 1);
        },
    );
    c.elements(b, best, &[100, 30]);
    c.holds(b, count, 101);
}

fn allocate(b: &mut B<'_>, c: &mut Checks) {
    let (length, seed, [sum]) = (opaque(b, 6_i64), b.variable(3_i64), zeros(b));
    b.allocate(Allocator::Default, Type::I64, length, |b, cells| {
        b.parallel_for(
            ParallelFor::new().firstprivate(Item::from(seed).allocate(Allocator::Thread)),
            LoopRange::up_to(length),
            |b, i| {
                let seed = b.get(seed);
                let value = b.mul(seed, i);
                b.store_element(value, cells, i);
            },
        );
        b.for_range(0, length, |b, i| {
            let value = b.load_element(Type::I64, cells, i);
            add_to(b, sum, value);
        });
    });
    c.holds(b, sum, 45);
}

fn own_allocator(b: &mut B<'_>, c: &mut Checks) {
    const ALIGNMENT_TRAIT: i64 = 2;
    let (traits, [faults]) = (array(b, &[ALIGNMENT_TRAIT, 512]), zeros(b));
    let handle = b.call_runtime(
        RuntimeCall::OmpInitAllocator,
        &[0.into(), 1.into(), traits.into()],
    );
    b.parallel(Parallel::new().num_threads(3), |b| {
        b.allocate(Allocator::Handle(handle), Type::I64, 3, |b, cells| {
            b.store_element(1_i64, cells, 2);
            let address = b.convert(cells, Type::I64, Signedness::Unsigned);
            let excess = b.and(address, 511);
            count_if_unequal(b, faults, excess, b.zero(Type::I64));
        })
    });
    b.call_runtime(RuntimeCall::OmpDestroyAllocator, &[handle.into()]);
    c.holds(b, faults, 0);
}

fn threadprivate(b: &mut B<'_>, c: &mut Checks) {
    let [plain, constructed] =
        [global(b, 8), global(b, 500)].map(|global| Item::global(b.module(), global));
    let (constructed, made, _) = tracked(b, constructed);
    let [plain, constructed] = [plain, constructed].map(|item| b.program().threadprivate(item));
    let mine = |b: &mut B<'_>, variable| Variable::at(b.threadprivate(variable), Type::I64);
    let expect = |b: &mut B<'_>, faults, variable, expected: Value| {
        let (copy, expected) = (
            mine(b, variable),
            b.convert(expected, Type::I64, Signedness::Signed),
        );
        let found = b.get(copy);
        count_if_unequal(b, faults, found, expected);
    };
    let [faults, others] = zeros(b);
    b.parallel(Parallel::new(), |b| {
        expect(b, faults, plain, b.int(Type::I64, 8));
        expect(b, faults, constructed, b.int(Type::I64, 500));
        let (copy, thread) = (mine(b, plain), b.query(Query::ThreadNum));
        add_to(b, copy, thread);
        count_if_unequal(b, others, thread, 0);
    });
    b.parallel(Parallel::new(), |b| {
        let thread = b.query(Query::ThreadNum);
        let expected = b.add(thread, 8);
        expect(b, faults, plain, expected);
    });
    let primary = mine(b, plain);
    b.set(primary, 99);
    b.parallel(Parallel::new().copyin(plain), |b| {
        expect(b, faults, plain, b.int(Type::I64, 99))
    });
    c.holds(b, faults, 0);
    c.equal(b, made, others);
}

fn type_that_amd_packs_tighter(b: &mut B<'_>, c: &mut Checks) {
    let ty = b.module().struct_type([Type::I8, Type::I128]);
    let wide = |b: &mut B<'_>, record| Variable::at(b.field_address(ty, record, 1), Type::I128);
    let init = callback(b, |b, [copy, _]| b.store(b.zero(ty), copy));
    let combine = callback(b, |b, [into, from]| {
        let (into, from) = (wide(b, into), wide(b, from));
        let amount = b.get(from);
        add_to(b, into, amount);
    });
    let [step, sum] = [3, 0].map(|number| {
        let value = b.insert_value(b.zero(ty), number, &[1]);
        b.variable(value)
    });
    b.parallel_for(
        ParallelFor::new()
            .firstprivate(step)
            .reduction(Operator::Custom { init, combine }, sum),
        LoopRange::up_to(80),
        |b, _| {
            b.call(combine, &[sum.address(), step.address()]);
        },
    );
    let sum = wide(b, sum.address());
    c.holds(b, sum, 240);
}
