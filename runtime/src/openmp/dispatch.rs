//! Loops whose chunks the runtime hands out one at a time, and their `ordered` regions.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::iterations::{Iterations, Seat, chunk};
use super::member::Member;
use super::workshare::{Progress, Slot, Ticket};

/// How a loop is divided. A chunk size is at least 1.
#[derive(Clone, Copy, Debug)]
pub(super) enum Division {
    Blocks,
    Turns(u64),
    Dynamic(u64),
    Guided(u64),
}

/// One thread's view of a loop.
pub(super) struct Dispatch {
    iterations: Iterations,
    division: Division,
    /// A thread that is alone has none.
    ticket: Option<Ticket>,
    chunks_taken: u64,
    /// In an ordered loop, the iteration that this thread is in, and whether it has had its turn.
    iteration: u64,
    has_had_turn: bool,
}

impl Dispatch {
    fn take(&mut self, seat: Seat, slot: Option<&Slot>) -> Range<u64> {
        let (total, round) = (self.iterations.count, self.chunks_taken);
        self.chunks_taken += 1;
        match (self.division, slot) {
            (Division::Dynamic(size), Some(slot)) => {
                chunk(slot.next.fetch_add(1, Relaxed), size, total)
            }
            (Division::Guided(least), Some(slot)) => {
                let end_from = |start: u64| {
                    let rest = total - start;
                    start + (rest / (2 * u64::from(seat.count))).max(least).min(rest)
                };
                let start = slot.next.update(Relaxed, Relaxed, end_from);
                start..end_from(start)
            }
            (Division::Turns(size), Some(_)) => seat.turn_of(total, size, round),
            _ if round == 0 => seat.block_of(total),
            _ => 0..0,
        }
    }
}

impl Member {
    pub(super) fn seat(&self) -> Seat {
        Seat {
            number: self.number,
            count: self.team.size,
        }
    }

    pub(super) fn begin_dispatch(&self, iterations: Iterations, division: Division) {
        let progress = &mut *self.progress.borrow_mut();
        // A thread that cancels a loop does not ask for its end.
        self.end_dispatch(progress);
        let ticket = match self.team.size {
            1 => None,
            _ => match self.enter_loop(progress) {
                None => return,
                ticket => ticket,
            },
        };
        progress.dispatch = Some(Dispatch {
            iterations,
            division,
            ticket,
            chunks_taken: 0,
            iteration: 0,
            has_had_turn: false,
        });
    }

    fn end_dispatch(&self, progress: &mut Progress) {
        if let Some(ticket) = progress.dispatch.take().and_then(|it| it.ticket) {
            self.leave_loop(ticket);
        }
    }

    /// This thread's next chunk, and whether it ends the loop.
    #[inline]
    pub(super) fn next_chunk(&self) -> Option<(Iterations, bool)> {
        let progress = &mut *self.progress.borrow_mut();
        let dispatch = progress.dispatch.as_mut()?;
        let slot = dispatch.ticket.as_ref().map(|it| self.team.ring.slot(it));
        let range = dispatch.take(self.seat(), slot);
        if range.is_empty() {
            self.end_dispatch(progress);
            return None;
        }
        dispatch.iteration = range.start;
        let is_last = range.end == dispatch.iterations.count;
        Some((dispatch.iterations.part(range), is_last))
    }

    fn in_shared_loop(&self, act: impl FnOnce(&mut Dispatch, &Slot)) {
        if let Some(dispatch) = &mut self.progress.borrow_mut().dispatch
            && let Some(slot) = dispatch.ticket.as_ref().map(|it| self.team.ring.slot(it))
        {
            act(dispatch, slot);
        }
    }

    pub(super) fn begin_ordered(&self) {
        self.in_shared_loop(|dispatch, slot| {
            self.wait_until(|| slot.turn.load(Acquire) >= dispatch.iteration);
        });
    }

    pub(super) fn end_ordered(&self) {
        self.in_shared_loop(|dispatch, slot| {
            dispatch.has_had_turn = true;
            slot.turn.store(dispatch.iteration + 1, Release);
            self.team.scheduler.wake();
        });
    }

    /// An iteration that has skipped its `ordered` region must still pass the turn on.
    pub(super) fn end_ordered_iteration(&self) {
        let has_skipped = |it: &Dispatch| !it.has_had_turn;
        if (self.progress.borrow().dispatch.as_ref()).is_some_and(has_skipped) {
            self.begin_ordered();
            self.end_ordered();
        }
        self.in_shared_loop(|dispatch, _| {
            dispatch.iteration += 1;
            dispatch.has_had_turn = false;
        });
    }
}
