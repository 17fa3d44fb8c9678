//! What the latest store to each word overwrote, so that a load can be given a stale value.
//!
//! A load that is not bound to see a store gets the value from before it. That lasts for ever if
//! either is weak, or has a scope that leaves the other's thread out. Between morally strong
//! accesses it lasts for one load, and not at all for a read-modify-write.

use std::rc::Rc;

use crate::Word;
use hashbrown::HashMap;

use super::causality::{Agent, Epoch, Message};
use crate::ptx::instruction::Scope;

const WORDS_PER_LINE: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strength {
    Weak,
    Strong(Scope),
    /// Either half of a read-modify-write.
    Atomic(Scope),
}

impl Strength {
    fn scope(self) -> Option<Scope> {
        match self {
            Self::Weak => None,
            Self::Strong(scope) | Self::Atomic(scope) => Some(scope),
        }
    }
}

/// What a load gets.
pub(super) struct Perceived {
    pub(super) word: Word,
    /// It is stale, but the same load would not be so again.
    pub(super) is_late: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Issued,
    /// One morally strong load has missed it.
    Overdue,
    /// A morally strong read has seen it. All threads do from then on.
    Observed,
}

struct Store {
    epoch: Rc<Epoch>,
    /// `None` if it is weak.
    scope: Option<Scope>,
    progress: Progress,
    /// The size of the whole access, and where in this word it starts.
    size: u8,
    start: u8,
    previous: u32,
    previous_undefined: u32,
}

impl Store {
    fn is_seen(&mut self, reader: &Agent, strength: Strength, size: usize) -> bool {
        if self.progress == Progress::Observed || reader.follows(&self.epoch) {
            return true;
        }
        let is_morally_strong =
            self.scope.min(strength.scope()) >= Some(reader.distance_to(&self.epoch));
        // The manual leaves races of mixed sizes open, and atomics on bytes are built from them.
        let is_mixed = strength != Strength::Weak && size != usize::from(self.size);
        if !is_morally_strong && !is_mixed {
            return false;
        }
        self.progress = match (self.progress, strength) {
            (Progress::Issued, Strength::Strong(_)) if !is_mixed => Progress::Overdue,
            _ => Progress::Observed,
        };
        self.progress == Progress::Observed
    }
}

/// The stores that a launch has made to global memory, or a block to its shared memory.
#[derive(Default)]
pub(super) struct History {
    lines: HashMap<u64, Box<[Option<Store>; WORDS_PER_LINE]>>,
    /// For each word, all that strong stores to it have passed on.
    messages: HashMap<u64, Message>,
}

/// The line that an aligned access lies in, and its words there.
fn locate(address: u64, size: usize) -> (u64, std::ops::Range<usize>) {
    let first = (address / 4) as usize % WORDS_PER_LINE;
    (
        address / 4 / WORDS_PER_LINE as u64,
        first..first + size.div_ceil(4),
    )
}

fn low_bytes(count: usize) -> u64 {
    !0 >> (64 - 8 * count)
}

impl History {
    /// What `reader` gets from the `size` bytes at `address`, which now hold `word`.
    #[inline]
    pub(super) fn read(
        &mut self,
        reader: &Agent,
        strength: Strength,
        address: u64,
        size: usize,
        mut word: Word,
    ) -> Perceived {
        let (line, words) = locate(address, size);
        let stores = self
            .lines
            .get_mut(&line)
            .map_or(&mut [][..], |line| &mut line[words]);
        let mut is_late = false;
        for (index, store) in stores.iter_mut().enumerate() {
            let Some(store) = store else { continue };
            let shift = |bits: u64| bits << (32 * index) >> (8 * (address % 4)) & low_bytes(size);
            let mask = shift(low_bytes(store.size.min(4).into()) << (8 * store.start));
            let progress = store.progress;
            if mask != 0 && !store.is_seen(reader, strength, size) {
                word.bits = word.bits & !mask | shift(store.previous.into()) & mask;
                word.undefined =
                    word.undefined & !mask | shift(store.previous_undefined.into()) & mask;
                is_late |= store.progress != progress;
            }
        }
        Perceived { word, is_late }
    }

    /// Notes a store over `previous`.
    #[inline]
    pub(super) fn write(
        &mut self,
        writer: &mut Agent,
        strength: Strength,
        address: u64,
        size: usize,
        previous: Word,
    ) {
        let (line, words) = locate(address, size);
        let start = (address % 4) as u8;
        for (index, store) in self.lines.entry(line).or_default()[words]
            .iter_mut()
            .enumerate()
        {
            let shift = |bits: u64| (bits >> (32 * index) << (8 * start)) as u32;
            *store = Some(Store {
                epoch: writer.epoch(),
                scope: strength.scope(),
                progress: Progress::Issued,
                size: size as u8,
                start,
                previous: shift(previous.bits),
                previous_undefined: shift(previous.undefined),
            });
        }
    }

    pub(super) fn message_at(&self, address: u64) -> Message {
        self.messages
            .get(&(address / 4))
            .copied()
            .unwrap_or_default()
    }

    pub(super) fn leave_message(&mut self, address: u64, message: Message) {
        if message != Message::default() {
            let left = self.messages.entry(address / 4).or_default();
            *left = left.join(message);
        }
    }
}
