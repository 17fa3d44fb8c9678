//! Canonical loops, their transformations, and schedules.

use ompir::ir::{IntPredicate, Signedness};
use ompir::openmp::*;
use ompir::{Builder, Type, Value};

use crate::case::*;

pub(crate) fn portable() -> Vec<Case> {
    cases![
        constant_ranges,
        unsigned_literals,
        run_time_ranges,
        schedules,
        static_owners,
        collapse_and_tile,
        unroll_and_simd,
        ordered,
        ordered_keeps_owners,
        nowait_and_continue,
        doacross,
        scan
    ]
}

/// The bits of the index, whether it is signed, start, stop, step, and whether the stop is included.
type Range = (u32, bool, i128, i128, i64, bool);

const RANGES: [Range; 17] = [
    (32, true, -3, 10, 4, false),
    (32, true, 10, -3, -4, false),
    (32, true, 5, 5, 1, false),
    (32, true, 5, 5, -1, true),
    (32, true, 9, 2, 1, true),
    (32, true, 2, 9, -2, false),
    (32, true, i32::MAX as i128 - 5, i32::MAX as i128, 1, true),
    (32, true, i32::MIN as i128, i32::MAX as i128, 1 << 30, true),
    (32, false, u32::MAX as i128, 0, -(1 << 30), true),
    (8, true, -128, 127, 1, true),
    (8, false, 0, 255, 200, true),
    (16, false, 65_535, 65_000, -100, false),
    (64, true, i64::MIN as i128, i64::MAX as i128, i64::MAX, true),
    (64, true, i64::MAX as i128, i64::MIN as i128, i64::MIN, true),
    (64, true, 0, -7, 1, false),
    (64, false, u64::MAX as i128 - 9, u64::MAX as i128, 3, true),
    (64, false, 1, u64::MAX as i128, 1 << 62, false),
];

fn check_ranges(b: &mut B<'_>, c: &mut Checks, disguise: fn(&mut B<'_>, Value) -> Value) {
    for (bits, is_signed, start, stop, step, is_inclusive) in RANGES {
        let is_inside = |&index: &i128| {
            index == stop && is_inclusive || if step > 0 { index < stop } else { index > stop }
        };
        let indices: Vec<i128> =
            std::iter::successors(Some(start), |index| Some(index + i128::from(step)))
                .take_while(is_inside)
                .collect();

        let [start, stop, step] = [(bits, start), (bits, stop), (64, step.into())]
            .map(|(bits, number)| disguise(b, b.int(Type::int(bits), number)));
        let range = LoopRange::new(start, stop).step(step);
        let range = if is_signed { range } else { range.unsigned() };
        let range = if is_inclusive {
            range.inclusive()
        } else {
            range
        };
        let [count, sum, last] = zeros(b);
        b.parallel_for(ParallelFor::new().lastprivate(last), range, |b, index| {
            let wide = b.convert(
                index,
                Type::I64,
                if is_signed {
                    Signedness::Signed
                } else {
                    Signedness::Unsigned
                },
            );
            add_atomically(b, count, 1);
            add_atomically(b, sum, wide);
            b.set(last, wide);
        });
        c.holds(b, count, indices.len() as i64);
        c.holds(b, sum, indices.iter().sum::<i128>() as i64);
        c.holds(b, last, indices.last().copied().unwrap_or(0) as i64);
    }
}

fn constant_ranges(b: &mut B<'_>, c: &mut Checks) {
    check_ranges(b, c, |_, value| value);
}

fn run_time_ranges(b: &mut B<'_>, c: &mut Checks) {
    check_ranges(b, c, opaque);
}

fn schedules(b: &mut B<'_>, c: &mut Checks) {
    let (chunk, huge) = (opaque(b, 5), i64::MAX);
    let schedules = [
        Schedule::STATIC,
        Schedule::STATIC.chunk(chunk),
        Schedule::STATIC.chunk(huge),
        Schedule::DYNAMIC,
        Schedule::DYNAMIC.chunk(chunk).monotonic(),
        Schedule::GUIDED.chunk(2),
        Schedule::RUNTIME,
        Schedule::AUTO,
    ];
    for schedule in schedules {
        let [squares, last] = zeros(b);
        b.parallel(Parallel::new(), |b| {
            // An empty loop, one shorter than most teams, and a long one.
            b.canonical_loop(LoopRange::up_to(3_i64), |b, round| {
                let length = b.mul(round, round);
                let length = b.mul(length, length);
                let length = b.mul(length, round);
                b.for_loop(
                    For::new().schedule(schedule).lastprivate(last),
                    LoopRange::up_to(length),
                    |b, i| {
                        let next = b.add(i, 1);
                        let square = b.mul(next, next);
                        add_atomically(b, squares, square);
                        b.set(last, square);
                    },
                );
            });
        });
        c.holds(
            b,
            squares,
            1 + (1..=32).map(|number| number * number).sum::<i64>(),
        );
        c.holds(b, last, 1024);
    }
}

fn static_owners(b: &mut B<'_>, c: &mut Checks) {
    let ([faults], owners) = (zeros(b), array(b, &[0; 20]));
    b.parallel(Parallel::new(), |b| {
        let (thread, threads) = (b.query(Query::ThreadNum), b.query(Query::NumThreads));
        b.for_loop(
            For::new().schedule(Schedule::STATIC.chunk(3)),
            LoopRange::up_to(50),
            |b, i| {
                let chunk = b.udiv(i, 3);
                let owner = b.urem(chunk, threads);
                count_if_unequal(b, faults, owner, thread);
            },
        );
        b.for_loop(
            For::new().schedule(Schedule::STATIC),
            LoopRange::up_to(20),
            |b, i| {
                let owner = element(b, owners, i);
                add_to(b, owner, thread);
            },
        );
    });
    // Blocks are consecutive, and go to the threads in order.
    b.for_range(1, 20, |b, i| {
        let before = b.sub(i, 1);
        let [this, previous] = [i, before].map(|index| b.load_element(Type::I64, owners, index));
        let is_in_order = b.icmp(IntPredicate::Sge, this, previous);
        count_if_unequal(b, faults, is_in_order, true);
    });
    c.holds(b, faults, 0);
}

fn collapse_and_tile(b: &mut B<'_>, c: &mut Checks) {
    let expected: i64 = (0..5)
        .flat_map(|i| {
            [7, 4, 1].map(|j| (0..4).map(|k| (i + 1) * (j + 10) * (k + 100)).sum::<i64>())
        })
        .sum();
    let size = opaque(b, 2);
    let plain = [
        LoopRange::up_to(5),
        LoopRange::new(7, 0).step(-3),
        LoopRange::up_to(4),
    ];
    for nest in [
        plain,
        [plain[0].tile(size), plain[1].tile(2), plain[2]],
        [plain[0].tile(9), plain[1], plain[2].tile(3)],
    ] {
        let [sum, last] = zeros(b);
        b.parallel_for(
            ParallelFor::new()
                .reduction(Operator::Add, sum)
                .lastprivate(last),
            nest,
            |b, [i, j, k]| {
                let [i, j, k] = [b.add(i, 1), b.add(j, 10), b.add(k, 100)];
                let product = b.mul(i, j);
                let product = b.mul(product, k);
                add_to(b, sum, product);
                b.set(last, 0);
                add_to(b, last, product);
            },
        );
        c.holds(b, sum, expected);
        c.holds(b, last, 5 * 11 * 103);
    }
    let [order] = zeros(b);
    b.canonical_loop(&[LoopRange::up_to(3).tile(2); 2][..], |b, indices| {
        let row = b.mul(indices[0], 3);
        let cell = b.add(row, indices[1]);
        append_digit(b, order, cell);
    });
    c.holds(b, order, 13_425_678);
}

fn unroll_and_simd(b: &mut B<'_>, c: &mut Checks) {
    let [order, sum, last] = zeros(b);
    b.canonical_loop(
        [
            LoopRange::new(1, 3).unroll_fully(),
            LoopRange::up_to(3).unroll(2),
        ],
        |b, [i, j]| {
            let digit = b.add(i, j);
            append_digit(b, order, digit);
        },
    );
    c.holds(b, order, 123_234);
    b.simd(
        Simd::new()
            .simdlen(4)
            .reduction(Operator::Add, sum)
            .lastprivate(last),
        LoopRange::up_to(37_i64),
        |b, i| {
            add_to(b, sum, i);
            b.set(last, i);
        },
    );
    b.parallel_for(
        ParallelFor::new().safelen(8).reduction(Operator::Add, sum),
        LoopRange::up_to(37).unroll(4),
        |b, i| add_to(b, sum, i),
    );
    c.holds(b, sum, 36 * 37);
    c.holds(b, last, 36);
}

fn ordered(b: &mut B<'_>, c: &mut Checks) {
    for schedule in [
        Schedule::STATIC,
        Schedule::STATIC.chunk(1),
        Schedule::DYNAMIC,
        Schedule::GUIDED,
        Schedule::RUNTIME,
    ] {
        let [order] = zeros(b);
        b.parallel_for(
            ParallelFor::new().ordered().schedule(schedule),
            LoopRange::up_to(18),
            |b, i| {
                let (low, digit) = (b.and(i, 1), b.lshr(i, 1));
                let is_odd = b.icmp(IntPredicate::Ne, low, 0);
                b.if_then(is_odd, |b| b.ordered(|b| append_digit(b, order, digit)));
            },
        );
        c.holds(b, order, 12_345_678);
    }
}

fn ordered_keeps_owners(b: &mut B<'_>, c: &mut Checks) {
    let [next, faults] = zeros(b);
    let clauses = ParallelFor::new()
        .ordered()
        .schedule(Schedule::STATIC.chunk(2));
    b.parallel_for(clauses.num_threads(5), LoopRange::up_to(23), |b, i| {
        let (thread, threads) = (b.query(Query::ThreadNum), b.query(Query::NumThreads));
        let chunk = b.lshr(i, 1);
        let owner = b.urem(chunk, threads);
        count_if_unequal(b, faults, thread, owner);
        b.ordered(|b| {
            let (turn, i) = (b.get(next), b.convert(i, Type::I64, Signedness::Signed));
            count_if_unequal(b, faults, turn, i);
            add_to(b, next, 1);
        });
    });
    c.holds(b, next, 23);
    c.holds(b, faults, 0);
}

fn nowait_and_continue(b: &mut B<'_>, c: &mut Checks) {
    let [odd, all] = zeros(b);
    b.parallel(Parallel::new(), |b| {
        b.for_loop(
            For::new().nowait().reduction(Operator::Add, odd),
            LoopRange::up_to(100),
            |b, i| {
                let low = b.and(i, 1);
                let is_even = b.icmp(IntPredicate::Eq, low, 0);
                b.if_then(is_even, |b| b.continue_loop());
                add_to(b, odd, i);
            },
        );
        b.for_loop(
            For::new()
                .nowait()
                .schedule(Schedule::DYNAMIC)
                .reduction(Operator::Add, all),
            LoopRange::up_to(100),
            |b, i| add_to(b, all, i),
        );
    });
    c.holds(b, odd, 2500);
    c.holds(b, all, 4950);
}

/// Pascal's triangle, as a wavefront.
fn doacross(b: &mut B<'_>, c: &mut Checks) {
    for (shared, schedule) in [
        (1, None),
        (1, Some(Schedule::STATIC.chunk(2))),
        (2, Some(Schedule::STATIC)),
        (2, Some(Schedule::DYNAMIC)),
    ] {
        let grid = array(b, &[1; 144]);
        let clauses = ParallelFor::new().doacross(shared);
        b.parallel_for(
            schedule.into_iter().fold(clauses, ParallelFor::schedule),
            [LoopRange::new(12, 144).step(12), LoopRange::new(1, 12)],
            |b, [row, column]| {
                b.doacross_wait(&[-1, 0]);
                b.doacross_wait(&[0, -1]);
                b.doacross_wait(&[-1, 1]);
                let here = b.add(row, column);
                let [above, left] = [12, 1].map(|back| {
                    let index = b.sub(here, back);
                    b.load_element(Type::I64, grid, index)
                });
                let sum = b.add(above, left);
                b.store_element(sum, grid, here);
                b.doacross_post();
            },
        );
        let corner = element(b, grid, 143);
        c.holds(b, corner, 705_432);
    }
}

fn scan(b: &mut B<'_>, c: &mut Checks) {
    for prefix in [Prefix::Inclusive, Prefix::Exclusive] {
        let (sums, peaks, sum, peak) = (
            array(b, &[0; 20]),
            array(b, &[0; 20]),
            b.variable(100_i64),
            array(b, &[0, -1]),
        );
        let two = opaque(b, 2);
        b.parallel(Parallel::new(), |b| {
            let clauses = Scan::new()
                .reduction(Operator::Add, sum)
                .reduction(Operator::Max, Item::array(peak, Type::I64, two));
            let input = |b: &mut B<'_>, i| {
                add_to(b, sum, i);
                let scrambled = b.mul(i, 7);
                let scrambled = b.urem(scrambled, 23);
                b.store_element(scrambled, peak, 1);
            };
            b.for_scan(clauses, prefix, LoopRange::up_to(20_i64), input, |b, i| {
                let (sum, peak) = (b.get(sum), b.load_element(Type::I64, peak, 1));
                b.store_element(sum, sums, i);
                b.store_element(peak, peaks, i);
            });
        });
        let seen = |i: i64| 0..i + i64::from(prefix == Prefix::Inclusive);
        c.elements(
            b,
            sums,
            &(0..20)
                .map(|i| 100 + seen(i).sum::<i64>())
                .collect::<Vec<_>>(),
        );
        c.elements(
            b,
            peaks,
            &(0..20)
                .map(|i| seen(i).map(|j| j * 7 % 23).max().unwrap_or(-1))
                .collect::<Vec<_>>(),
        );
        c.holds(b, sum, 290);
    }
}

/// A literal in a clause keeps its value, although its highest bit is set.
fn unsigned_literals(b: &mut B<'_>, checks: &mut Checks) {
    let [sum] = zeros(b);
    b.canonical_loop(LoopRange::up_to(500_i64).step(200_u8), |b, index| {
        b.update(sum, |b, old| b.add(old, index));
    });
    checks.holds(b, sum, 600);
}
