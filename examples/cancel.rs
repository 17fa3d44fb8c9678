//! A parallel search that stops once a thread has found the needle. Its finalizers count their
//! runs, which shows that each runs once whichever way a thread leaves.
//!
//! ```sh
//! OMP_CANCELLATION=true cargo run --example cancel -- out
//! ```

mod common;

use ompir::ir::{IntPredicate, Ordering, RmwOp, Variable};
use ompir::openmp::{Cancel, For, LoopRange, OmpBuilder, Parallel, Program, Query, Schedule};
use ompir::{Builder, ModuleBuilder};

const HAYSTACK: i64 = 200_000;
const NEEDLE: i64 = 1_234;

fn count(b: &mut OmpBuilder<'_>, counter: Variable) {
    b.atomic_update(counter, RmwOp::Add, 1, Ordering::Relaxed);
}

fn main() -> common::Outcome {
    let mut program = Program::for_this_host("cancel");
    common::define_main(&mut program, |b| {
        let found = b.variable(-1_i64);
        let [
            threads,
            opened,
            closed,
            loops_left,
            regions_left,
            stragglers,
        ] = [0; 6].map(|zero: i32| b.variable(zero));

        let region = Parallel::new()
            .cancellable()
            .finalizer(|b| count(b, regions_left));
        b.parallel(region, |b| {
            count(b, threads);
            let search = For::new()
                .schedule(Schedule::DYNAMIC.chunk(500))
                .cancellable()
                .finalizer(|b| count(b, loops_left));
            b.for_loop(search, LoopRange::up_to(HAYSTACK), |b, candidate| {
                // Each try holds a resource, which a front end's destructor would give back.
                count(b, opened);
                let try_it = |b: &mut OmpBuilder<'_>| {
                    let square = b.mul(candidate, candidate);
                    let is_needle = b.icmp(IntPredicate::Eq, square, NEEDLE * NEEDLE);
                    b.if_then(is_needle, |b| {
                        b.atomic_write(found, candidate, Ordering::Relaxed)
                    });
                    b.cancel_if(Cancel::For, is_needle);
                };
                b.finally(try_it, |b| count(b, closed));
            });

            // Thread 0 calls the rest off. The others learn of it at the barrier.
            let thread = b.query(Query::ThreadNum);
            let is_first = b.icmp(IntPredicate::Eq, thread, 0);
            b.cancel_if(Cancel::Parallel, is_first);
            b.barrier();
            count(b, stragglers);
        });

        let [
            found,
            threads,
            opened,
            closed,
            loops_left,
            regions_left,
            stragglers,
        ] = [
            found,
            threads,
            opened,
            closed,
            loops_left,
            regions_left,
            stragglers,
        ]
        .map(|variable| b.get(variable));
        b.printf(
            "%d threads tried %d candidates and found %lld\n",
            &[threads, opened, found],
        );
        let is_enabled = b.query(Query::Cancellation);
        let is_enabled = b.icmp(IntPredicate::Ne, is_enabled, 0);
        let expected_stragglers = b.select(is_enabled, 0, threads);
        for (left, right, complaint) in [
            (found, b.value(NEEDLE), "the needle was missed"),
            (closed, opened, "a try was not finalized exactly once"),
            (
                loops_left,
                threads,
                "the loop was not finalized once for each thread",
            ),
            (
                regions_left,
                threads,
                "the region was not finalized once for each thread",
            ),
            (
                stragglers,
                expected_stragglers,
                "the wrong threads got past the barrier",
            ),
        ] {
            let is_right = b.icmp(IntPredicate::Eq, left, right);
            common::check(b, is_right, complaint);
        }
        let has_stopped_early = b.icmp(IntPredicate::Slt, opened, HAYSTACK);
        let is_right = b.icmp(IntPredicate::Eq, has_stopped_early, is_enabled);
        common::check(b, is_right, "the search did not end when it should have");
    });
    common::write_and_run("cancel", &program)
}
