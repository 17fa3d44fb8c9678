//! Schedules: which iterations a thread or a team gets.

use ompir_ir::{
    Builder, CastOp, Counter, IntPredicate, Intrinsic, Operand, RuntimeCall, Type, Value,
};

use super::iteration::LoopBody;
use super::{Crew, Span};
use crate::program::builder::{Site, operands};
use crate::program::clause::{Iteration, Schedule, ScheduleKind};
use crate::{Cancellation, OmpBuilder};

const STATIC_CHUNKED: i32 = 33;
/// Added to a kind, gives its ordered form.
const ORDERED: i32 = 32;
const MONOTONIC: i32 = 1 << 29;
const NONMONOTONIC: i32 = 1 << 30;

impl Iteration {
    /// Whether the runtime hands out the chunks one at a time.
    pub(crate) fn is_dispatched(&self) -> bool {
        self.is_ordered
            || self.doacross.is_some()
            || self
                .schedule
                .is_some_and(|schedule| schedule.kind != ScheduleKind::Static)
    }
}

/// One of several who share some work. Both numbers are `i64`s.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seat {
    pub(super) number: Value,
    pub(super) count: Value,
}

/// How one thread takes part in a worksharing loop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Worksharing {
    pub(crate) site: Site,
    pub(crate) crew: Crew,
    pub(crate) cancellation: Cancellation,
    /// The slots through which the runtime gives a chunk: whether it is the last, its lower and
    /// upper bound, and the stride.
    bounds: [Value; 4],
}

impl<'p> OmpBuilder<'p> {
    fn seat(&mut self, numbers: [Value; 2]) -> Seat {
        let [number, count] = numbers.map(|value| self.cast(CastOp::ZExt, value, Type::I64));
        Seat { number, count }
    }

    pub(crate) fn thread_seat(&mut self, crew: Crew) -> Seat {
        let ask = |b: &mut Self| {
            [RuntimeCall::OmpGetThreadNum, RuntimeCall::OmpGetNumThreads]
                .map(|query| b.runtime(query, &[]))
        };
        let numbers = self.values_per_target(ask, |b| b.gpu_seat(crew));
        self.seat(numbers)
    }

    fn team_seat(&mut self) -> Seat {
        let numbers = self.values_per_target(
            |b| {
                [RuntimeCall::OmpGetTeamNum, RuntimeCall::OmpGetNumTeams]
                    .map(|query| b.runtime(query, &[]))
            },
            |b| [Intrinsic::BlockIdX, Intrinsic::GridDimX].map(|query| b.intrinsic(query, &[])),
        );
        self.seat(numbers)
    }

    /// One of `seat.count` blocks of `range`, whose sizes differ by at most one.
    pub(crate) fn block_for(&mut self, seat: Seat, range: Span) -> Span {
        let total = self.difference(range.end, range.first);
        let size = self.udiv(total, seat.count);
        let shared_evenly = self.mul(size, seat.count);
        let extras = self.sub(total, shared_evenly);
        let start_of = |b: &mut Self, number| {
            let (even, extra) = (
                b.mul(number, size),
                b.intrinsic(Intrinsic::UMin, &[number, extras]),
            );
            let offset = b.add(even, extra);
            b.sum(range.first, offset)
        };
        let next = self.add(seat.number, 1);
        let (first, end) = (start_of(self, seat.number), start_of(self, next));
        self.between(first, end)
    }

    /// Every `seat.count`th iteration of `range`.
    pub(crate) fn turns_for(&mut self, seat: Seat, range: Span) -> Span {
        Span {
            first: self.sum(range.first, seat.number),
            end: range.end,
            step: seat.count,
        }
    }

    /// Runs `run` for every `seat.count`th chunk of `range`.
    fn chunks_for(
        &mut self,
        seat: Seat,
        range: Span,
        size: Operand,
        run: impl FnOnce(&mut Self, Span),
    ) {
        let size = self.positive(size, "a chunk's size");
        let total = self.difference(range.end, range.first);
        let chunks = self.quotient_rounded_up(total, size);
        let open = self.open_loop(Span {
            first: seat.number,
            end: chunks,
            step: seat.count,
        });
        let offset = self.product(open.counter, size);
        let first = self.sum(range.first, offset);
        let end = self.end_of_chunk(first, size, range.end);
        run(self, self.between(first, end));
        self.close_loop(open);
    }

    fn span_per_target(
        &mut self,
        cpu: impl FnOnce(&mut Self) -> Span,
        gpu: impl FnOnce(&mut Self) -> Span,
    ) -> Span {
        let parts = |span: Span| [span.first, span.end, span.step];
        let [first, end, step] = self.values_per_target(|b| parts(cpu(b)), |b| parts(gpu(b)));
        Span { first, end, step }
    }

    /// Runs `run` for each run of consecutive iterations that this team gets.
    pub(crate) fn share_among_teams(
        &mut self,
        total: Value,
        chunk: Option<Operand>,
        run: impl FnOnce(&mut Self, Span),
    ) {
        let (seat, range) = (self.team_seat(), self.whole(total));
        match chunk {
            Some(size) => self.chunks_for(seat, range, size, run),
            None => {
                let block = self.block_for(seat, range);
                run(self, block);
            }
        }
    }

    /// Shares a whole loop among the threads of all teams.
    pub(crate) fn share_among_league(&mut self, how: Worksharing, body: LoopBody<'_, 'p>) {
        let Iteration {
            schedule,
            dist_chunk,
            ..
        } = body.iteration;
        if how.crew == Crew::Team || schedule.is_some() || dist_chunk.is_some() {
            return self.share_among_teams(body.space.total, dist_chunk, |b, range| {
                b.share_among_threads(range, how, body)
            });
        }
        let (team, range) = (self.team_seat(), self.whole(body.space.total));
        let two_levels = |b: &mut Self| {
            let block = b.block_for(team, range);
            b.static_block(block, how)
        };
        let grid_stride = |b: &mut Self| {
            let thread = b.thread_seat(how.crew);
            let before = b.mul(team.number, thread.count);
            let seat = Seat {
                number: b.add(before, thread.number),
                count: b.mul(team.count, thread.count),
            };
            b.turns_for(seat, range)
        };
        let span = self.span_per_target(two_levels, grid_stride);
        self.iterate(span, body);
        self.end_static(how);
    }

    pub(crate) fn worksharing(
        &mut self,
        site: Site,
        crew: Crew,
        cancellation: Cancellation,
    ) -> Worksharing {
        let slots = [
            ("is_last", Type::I32),
            ("lower", Type::I64),
            ("upper", Type::I64),
            ("stride", Type::I64),
        ];
        let bounds = slots.map(|(name, ty)| {
            let slot = self.stack_slot(ty);
            self.named(name, slot)
        });
        Worksharing {
            site,
            crew,
            cancellation,
            bounds,
        }
    }

    /// Shares the consecutive iterations in `range` among the threads of the team.
    pub(crate) fn share_among_threads(
        &mut self,
        range: Span,
        how: Worksharing,
        body: LoopBody<'_, 'p>,
    ) {
        let schedule = body.iteration.schedule;
        if let Some(Schedule {
            kind: ScheduleKind::Runtime | ScheduleKind::Auto,
            chunk: Some(_),
            ..
        }) = schedule
        {
            self.misuse("a runtime or auto schedule takes no chunk size");
        }
        if body.iteration.is_dispatched() {
            let is_ordered = body.iteration.is_ordered;
            return self.dispatch(range, how, body.iteration, |b, chunk| {
                b.iterate_with(chunk, body, |b| {
                    if is_ordered {
                        b.runtime_at(how.site, RuntimeCall::DispatchFini(Counter::I64), &[]);
                    }
                });
            });
        }
        if let Some(size) = schedule.and_then(|schedule| schedule.chunk) {
            let seat = self.thread_seat(how.crew);
            return self.chunks_for(seat, range, size, |b, chunk| b.iterate(chunk, body));
        }
        let on_gpu = |b: &mut Self| {
            let seat = b.thread_seat(how.crew);
            if schedule.is_some() {
                b.block_for(seat, range)
            } else {
                b.turns_for(seat, range)
            }
        };
        let span = self.span_per_target(|b| b.static_block(range, how), on_gpu);
        self.iterate(span, body);
        self.end_static(how);
    }

    fn static_block(&mut self, range: Span, how: Worksharing) -> Span {
        let [is_last, lower, upper, stride] = how.bounds;
        let last = self.difference(range.end, range.step);
        self.store(0, is_last);
        self.store(range.first, lower);
        self.store(last, upper);
        self.store(range.step, stride);
        self.runtime_at(
            how.site,
            RuntimeCall::ForStaticInit(Counter::I64),
            &operands![
                ScheduleKind::Static as i32,
                is_last,
                lower,
                upper,
                stride,
                1,
                1
            ],
        );
        let block = self.load_bounds(how.bounds);
        Span {
            end: self.intrinsic(Intrinsic::SMin, &[block.end, range.end]),
            ..block
        }
    }

    fn end_static(&mut self, how: Worksharing) {
        self.on_cpu(|b| b.runtime_at(how.site, RuntimeCall::ForStaticFini, &[]));
    }

    fn load_bounds(&mut self, [_, lower, upper, _]: [Value; 4]) -> Span {
        let (first, last) = (self.load(Type::I64, lower), self.load(Type::I64, upper));
        let end = self.add(last, 1);
        self.between(first, end)
    }

    /// Runs `run` for each chunk of `range` that the runtime hands to this thread.
    pub(crate) fn dispatch(
        &mut self,
        range: Span,
        how: Worksharing,
        iteration: Iteration,
        run: impl FnOnce(&mut Self, Span),
    ) {
        let schedule = iteration.schedule.unwrap_or(Schedule::STATIC);
        let kind = if schedule.kind == ScheduleKind::Static && schedule.chunk.is_some() {
            STATIC_CHUNKED
        } else {
            schedule.kind as i32
        };
        // Work stealing would let a thread wait for an iteration that it holds itself.
        let keeps_order = schedule.is_monotonic
            || iteration.doacross.is_some()
            || how.cancellation == Cancellation::Allowed;
        let kind = match (iteration.is_ordered, keeps_order) {
            (true, _) => kind + ORDERED,
            (false, true) => kind | MONOTONIC,
            (false, false) => kind | NONMONOTONIC,
        };
        // Blocks of iterations would leave a GPU's threads little to do side by side.
        let kind = self.int(Type::I32, kind.into());
        let [kind] = match iteration.schedule {
            None => {
                let in_turns = STATIC_CHUNKED + if iteration.is_ordered { ORDERED } else { 0 };
                self.values_per_target(|_| [kind], |b| [b.int(Type::I32, in_turns.into())])
            }
            Some(_) => [kind],
        };
        let chunk = schedule
            .chunk
            .map_or(range.step, |size| self.positive(size, "a chunk's size"));
        let last = self.difference(range.end, range.step);
        self.runtime_at(
            how.site,
            RuntimeCall::DispatchInit(Counter::I64),
            &operands![kind, range.first, last, 1, chunk],
        );
        self.while_loop(
            |b| b.next_chunk(how),
            |b| {
                let chunk = b.load_bounds(how.bounds);
                run(b, chunk);
            },
        );
        self.runtime_at(how.site, RuntimeCall::DispatchDeinit, &[]);
    }

    fn next_chunk(&mut self, how: Worksharing) -> Value {
        let call = RuntimeCall::DispatchNext(Counter::I64);
        let has_chunk = self.runtime_at(how.site, call, &how.bounds.map(Operand::from));
        self.is_nonzero(has_chunk)
    }

    /// Tidies up after a thread that has left a cancelled loop.
    pub(crate) fn abandon_loop(&mut self, how: Worksharing, iteration: Iteration) {
        if iteration.is_dispatched() {
            // libomp reuses a loop's state only once every thread has been told that it is over.
            self.while_loop(|b| b.next_chunk(how), |_| {});
        } else if iteration
            .schedule
            .is_none_or(|schedule| schedule.chunk.is_none())
        {
            self.end_static(how);
        }
        // A team's next barrier forgets the request, but a lone thread's plain barrier does not.
        let size = self.runtime(RuntimeCall::OmpGetNumThreads, &[]);
        let is_alone = self.icmp(IntPredicate::Eq, size, 1);
        self.if_then(is_alone, |b| {
            b.runtime_at(Site::ImplicitBarrier, RuntimeCall::CancelBarrier, &[])
        });
    }
}
