//! `scan`: prefix reductions over a worksharing loop.
//!
//! Each thread takes one block of iterations. It keeps their contributions and sums them; the
//! threads pass the running total on in order; then each walks its block again.

use ompir_ir::{Builder, RuntimeCall, Value};

use super::iteration::LoopBody;
use super::reduction::Reduction;
use super::{Crew, LoopNest, Space, Span};
use crate::program::builder::{Binding, Code, Site};
use crate::program::clause::{Clauses, Iteration};
use crate::{Allocator, Cancellation, Directive, OmpBuilder, Scan, Schedule};

/// Which contributions an iteration of a scan sees.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Prefix {
    /// Those of the earlier iterations, and its own.
    Inclusive,
    /// Those of the earlier iterations.
    Exclusive,
}

/// One scanned item, in one thread.
#[derive(Clone, Copy)]
struct Lane {
    /// Its copy holds the total of this thread's block.
    total: Reduction,
    /// The prefix so far.
    running: Value,
    /// The contribution of each iteration of the block.
    contributions: Value,
}

impl<'p> OmpBuilder<'p> {
    /// `for reduction(inscan, ..)` with a `scan` directive, for every item of a `reduction` clause.
    ///
    /// In `input` an item starts at the identity, and takes the iteration's contribution. In
    /// `output` it holds the original value combined with the `prefix` of the contributions,
    /// and must not be changed. A thread runs all its inputs before its first output.
    #[track_caller]
    pub fn for_scan<N: LoopNest, R, S>(
        &mut self,
        clauses: Scan<'_>,
        prefix: Prefix,
        nest: N,
        input: impl FnOnce(&mut Self, N::Indices) -> R,
        output: impl FnOnce(&mut Self, N::Indices) -> S,
    ) -> (R, S) {
        let mut scanned = None;
        let contributed = self.around_loop(Directive::For, nest, input, |b, ranges, input| {
            let space = b.space(ranges, ranges.len());
            b.emit_scan(
                &clauses.0,
                prefix,
                &space,
                input,
                Box::new(|b, indices| scanned = Some(output(b, N::gather(indices)))),
            );
        });
        (contributed, scanned.expect("a scan builds both phases"))
    }

    fn emit_scan(
        &mut self,
        clauses: &Clauses<'_>,
        prefix: Prefix,
        space: &Space,
        input: Code<'_, 'p>,
        output: Code<'_, 'p>,
    ) {
        if space.is_tiled() {
            self.misuse("a loop with a `scan` cannot be tiled");
        }
        self.enter_together();
        let privates = self.privatise(&clauses.sharing);
        let seat = self.thread_seat(Crew::Team);
        let block = self.block_for(seat, self.whole(space.total));
        let length = self.sub(block.end, block.first);
        let mut storage = Vec::new();
        let add_lane = |&total: &Reduction| {
            let (ty, count) = (total.original.ty, total.original.count);
            let all = count.map_or(length, |count| self.product(count, length));
            let (running, contributions) = (
                self.reserve(ty, count),
                self.reserve_from(Some(Allocator::Default), ty, Some(all)),
            );
            storage.extend([running, contributions]);
            self.start_reduction(Reduction {
                copy: running.address,
                ..total
            });
            Lane {
                total,
                running: running.address,
                contributions: contributions.address,
            }
        };
        let lanes: Vec<Lane> = privates.reductions.iter().map(add_lane).collect();
        let bind = |b: &Self, addresses: &[Value]| -> Vec<Binding> {
            let scanned = lanes
                .iter()
                .zip(addresses)
                .map(|(lane, &copy)| b.binding(lane.total.original, copy));
            privates.bindings.iter().copied().chain(scanned).collect()
        };

        let iteration = Iteration::default();
        let phase = |code| LoopBody::new(Directive::For, space, iteration, &privates, code);
        self.scan_phase(space, block, &lanes, |b, numbers, cells| {
            lanes
                .iter()
                .zip(cells)
                .for_each(|(lane, &copy)| b.start_reduction(Reduction { copy, ..lane.total }));
            b.run_iteration(phase(input), numbers, &bind(b, cells));
            lanes
                .iter()
                .zip(cells)
                .for_each(|(lane, &cell)| b.accumulate(lane, lane.total.copy, cell));
        });
        self.in_thread_order(|b| {
            for lane in &lanes {
                b.accumulate(lane, lane.running, lane.total.original.address);
                b.accumulate(lane, lane.total.original.address, lane.total.copy);
            }
        });
        let running: Vec<Value> = lanes.iter().map(|lane| lane.running).collect();
        self.scan_phase(space, block, &lanes, |b, numbers, cells| {
            let advance = |b: &mut Self| {
                for (lane, &cell) in lanes.iter().zip(cells) {
                    b.accumulate(lane, lane.running, cell);
                    b.destroy_object(lane.total.original.at(cell));
                }
            };
            if prefix == Prefix::Inclusive {
                advance(b);
            }
            b.run_iteration(phase(output), numbers, &bind(b, &running));
            if prefix == Prefix::Exclusive {
                advance(b);
            }
        });

        lanes
            .iter()
            .for_each(|lane| self.destroy_object(lane.total.original.at(lane.running)));
        storage
            .into_iter()
            .rev()
            .for_each(|storage| self.release(storage));
        self.destroy_privates(&privates);
        if !clauses.is_nowait {
            self.team_barrier(Site::ImplicitBarrier);
        }
    }

    fn accumulate(&mut self, lane: &Lane, into: Value, from: Value) {
        self.combine(lane.total.operator, lane.total.original.at(into), from);
    }

    /// Runs `run` with the numbers of each iteration of `block`, and the cell of each lane for it.
    fn scan_phase(
        &mut self,
        space: &Space,
        block: Span,
        lanes: &[Lane],
        run: impl FnOnce(&mut Self, &[Value], &[Value]),
    ) {
        let open = self.open_loop(block);
        let position = self.sub(open.counter, block.first);
        let cell = |lane: &Lane| {
            let offset = lane
                .total
                .original
                .count
                .map_or(position, |count| self.product(count, position));
            self.element_address(lane.total.original.ty, lane.contributions, offset)
        };
        let cells: Vec<Value> = lanes.iter().map(cell).collect();
        let (numbers, _) = self.open_inner_loops(space, open.counter);
        self.plain_region(Directive::For, |b| run(b, &numbers, &cells));
        self.close_loop(open);
    }

    /// Runs `run` on each thread of the team, one after the other.
    fn in_thread_order(&mut self, run: impl FnOnce(&mut Self)) {
        let threads = self.runtime(RuntimeCall::OmpGetNumThreads, &[]);
        let threads = self.integer(threads, ompir_ir::Type::I64);
        let how = self.worksharing(Site::Loop, Crew::Team, Cancellation::Forbidden);
        let iteration = Iteration {
            schedule: Some(Schedule::STATIC.chunk(1)),
            is_ordered: true,
            ..Iteration::default()
        };
        self.dispatch(self.whole(threads), how, iteration, |b, _| {
            b.kmpc(RuntimeCall::Ordered, &[]);
            run(b);
            b.kmpc(RuntimeCall::EndOrdered, &[]);
            b.runtime_at(
                Site::Loop,
                RuntimeCall::DispatchFini(ompir_ir::Counter::I64),
                &[],
            );
        });
    }
}
