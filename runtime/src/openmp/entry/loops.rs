//! Entry points for loops. Each has a version for each type of counter.

use super::{Site, slice};
use crate::openmp::dispatch::Division;
use crate::openmp::icvs::ScheduleKind;
use crate::openmp::iterations::{Counter, Iterations, Seat};
use crate::openmp::member::Member;

/// Who divides a loop.
enum Among {
    Threads,
    Teams,
}

/// Reads libomp's `sched_type`.
fn schedule(member: &Member, code: i32, chunk: i64, total: u64) -> (Among, Division) {
    const MODIFIERS: i32 = 3 << 29;
    const ORDERED: i32 = 32;
    let size = chunk.max(1) as u64;
    let in_multiples = |least: u64| least.max(1).div_ceil(size).saturating_mul(size);
    let division = match code & !MODIFIERS {
        91 => return (Among::Teams, Division::Turns(size)),
        92 => return (Among::Teams, Division::Blocks),
        ordered @ 65..=71 => return schedule(member, ordered - ORDERED, chunk, total),
        33 => Division::Turns(size),
        34 => Division::Blocks,
        35 => Division::Dynamic(size),
        // With the `simd` modifier, the chunk is the width of a vector.
        45 => Division::Turns(in_multiples(total.div_ceil(member.team.size.into()))),
        37 | 47 => {
            let chosen = member.icvs().schedule;
            let size = in_multiples(chosen.chunk.into());
            match chosen.kind {
                ScheduleKind::Static if chosen.chunk == 0 => Division::Blocks,
                ScheduleKind::Static => Division::Turns(size),
                ScheduleKind::Dynamic => Division::Dynamic(size),
                ScheduleKind::Guided | ScheduleKind::Auto => Division::Guided(size),
            }
        }
        _ => Division::Guided(size),
    };
    (Among::Threads, division)
}

/// What one seat gets of a static loop.
struct Share {
    first_chunk: Iterations,
    /// From the start of one of its chunks to the next, in the counter's units.
    stride: i128,
    has_last: bool,
}

impl Share {
    fn of(all: Iterations, division: Division, seat: Seat) -> Self {
        let (total, seats) = (all.count, u64::from(seat.count));
        let (range, stride, has_last) = match division {
            Division::Turns(size) if total > 0 => {
                let (size, chunks) = (size.min(total), total.div_ceil(size));
                let has_last = (chunks - 1) % seats == u64::from(seat.number);
                let stride = size.saturating_mul(seats.min(chunks));
                (seat.turn_of(total, size, 0), stride, has_last)
            }
            _ => {
                let block = seat.block_of(total);
                let has_last = !block.is_empty() && block.end == total;
                (block, total.max(1), has_last)
            }
        };
        Self {
            first_chunk: all.part(range),
            stride: i128::from(stride) * i128::from(all.step),
            has_last,
        }
    }
}

pub(super) extern "C" fn static_init<C: Counter>(
    _: Site,
    _: i32,
    code: i32,
    has_last: Option<&mut i32>,
    lower: &mut C,
    upper: &mut C,
    stride: &mut C::Step,
    step: C::Step,
    chunk: C::Step,
) {
    let (member, all) = (
        Member::current(),
        Iterations::new(*lower, *upper, step.into()),
    );
    let share = match schedule(&member, code, chunk.into(), all.count) {
        (Among::Threads, division) => Share::of(all, division, member.seat()),
        (Among::Teams, division) => Share::of(all, division, member.team_seat()),
    };
    (*lower, *upper) = share.first_chunk.bounds();
    *stride = Counter::wrap(share.stride);
    has_last
        .into_iter()
        .for_each(|it| *it = share.has_last.into());
}

/// Divides a loop among the teams, and this team's block among its threads.
pub(super) extern "C" fn league_static_init<C: Counter>(
    _: Site,
    _: i32,
    code: i32,
    has_last: Option<&mut i32>,
    lower: &mut C,
    upper: &mut C,
    team_upper: &mut C,
    stride: &mut C::Step,
    step: C::Step,
    chunk: C::Step,
) {
    let (member, all) = (
        Member::current(),
        Iterations::new(*lower, *upper, step.into()),
    );
    let team = Share::of(all, Division::Blocks, member.team_seat());
    let (_, division) = schedule(&member, code, chunk.into(), team.first_chunk.count);
    let share = Share::of(team.first_chunk, division, member.seat());
    (_, *team_upper) = team.first_chunk.bounds();
    (*lower, *upper) = share.first_chunk.bounds();
    *stride = Counter::wrap(share.stride);
    (has_last.into_iter()).for_each(|it| *it = (team.has_last && share.has_last).into());
}

pub(super) extern "C" fn dispatch_init<C: Counter>(
    _: Site,
    _: i32,
    code: i32,
    lower: C,
    upper: C,
    step: C::Step,
    chunk: C::Step,
) {
    let (member, all) = (
        Member::current(),
        Iterations::new(lower, upper, step.into()),
    );
    let (_, division) = schedule(&member, code, chunk.into(), all.count);
    member.begin_dispatch(all, division);
}

pub(super) extern "C" fn dispatch_next<C: Counter>(
    _: Site,
    _: i32,
    is_last: Option<&mut i32>,
    lower: &mut C,
    upper: &mut C,
    step: Option<&mut C::Step>,
) -> i32 {
    let Some((chunk, ends_loop)) = Member::current().next_chunk() else {
        return 0;
    };
    (*lower, *upper) = chunk.bounds();
    is_last.into_iter().for_each(|it| *it = ends_loop.into());
    (step.into_iter()).for_each(|it| *it = Counter::wrap(chunk.step.into()));
    1
}

pub(super) extern "C" fn end_ordered_iteration(_: Site, _: i32) {
    Member::current().end_ordered_iteration();
}

pub(super) extern "C" fn ordered(_: Site, _: i32) {
    Member::current().begin_ordered();
}

pub(super) extern "C" fn end_ordered(_: Site, _: i32) {
    Member::current().end_ordered();
}

pub(super) unsafe extern "C" fn doacross_init(_: Site, _: i32, depth: i32, loops: *const [i64; 3]) {
    // SAFETY: each loop of the nest has its bounds and its step there.
    let loops = unsafe { slice(loops, depth) }.iter();
    let dimensions = loops.map(|&[lower, upper, step]| Iterations::new(lower, upper, step));
    Member::current().begin_doacross(dimensions.collect());
}

pub(super) unsafe extern "C" fn doacross_wait(_: Site, _: i32, indices: *const i64) {
    // SAFETY: each loop of the nest has an index there.
    Member::current().await_iteration(|depth| unsafe { *indices.add(depth) });
}

pub(super) unsafe extern "C" fn doacross_post(_: Site, _: i32, indices: *const i64) {
    // SAFETY: each loop of the nest has an index there.
    Member::current().post_iteration(|depth| unsafe { *indices.add(depth) });
}

pub(super) extern "C" fn doacross_fini(_: Site, _: i32) {
    Member::current().end_doacross();
}
