//! How long a function's threads hold their locks, as far as counting them shows.

use cranelift_entity::SecondaryMap;
use hashbrown::{HashMap, HashSet};
use ompir_ir::{Block, Body, Inst, Module};

use super::waits::LockCall;

/// More than this are taken in a loop.
const MOST_HELD: u32 = 16;

pub(super) enum Tenure {
    /// Each lock is released before the next fence, and none is held after one of `last_unsets`.
    Counted { last_unsets: Vec<Inst> },
    /// A lock may be held at a fence, or released without having been taken since the last.
    Carried,
}

/// Bounds on the number of locks that a thread holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Held {
    /// If every test succeeded.
    fewest: u32,
    /// If none did.
    most_set: u32,
    /// If every test succeeded. Once at [`MOST_HELD`], it stays.
    most: u32,
}

impl Held {
    fn join(self, other: Self) -> Self {
        Self {
            fewest: self.fewest.min(other.fewest),
            most_set: self.most_set.max(other.most_set),
            most: self.most.max(other.most),
        }
    }

    /// `None` if the count is lost.
    fn after(self, call: LockCall) -> Option<Self> {
        let more = |count: u32| MOST_HELD.min(count + 1);
        Some(match call {
            LockCall::Set if self.most_set == MOST_HELD => return None,
            LockCall::Set | LockCall::Test => Self {
                fewest: more(self.fewest),
                most_set: self.most_set + u32::from(call == LockCall::Set),
                most: more(self.most),
            },
            LockCall::Unset => Self {
                fewest: self.fewest.checked_sub(1)?,
                most_set: self.most_set.saturating_sub(1),
                most: self.most - u32::from(self.most < MOST_HELD),
            },
        })
    }
}

impl Tenure {
    /// `fences` are what all lanes do together, returning included.
    pub(super) fn of(module: &Module, body: &Body, fences: &[Inst]) -> Self {
        let fences: HashSet<Inst> = fences.iter().copied().collect();
        let mut at_start: SecondaryMap<Block, Option<Held>> = SecondaryMap::new();
        let mut most_after = HashMap::new();
        let mut pending = vec![(body.entry(), Held::default())];
        while let Some((block, new)) = pending.pop() {
            let mut held = at_start[block].map_or(new, |old| old.join(new));
            if at_start[block].replace(held) == Some(held) {
                continue;
            }
            for inst in body.insts(block) {
                if let Some(call) = module.runtime_callee(body, inst).and_then(LockCall::of) {
                    let Some(after) = held.after(call) else {
                        return Self::Carried;
                    };
                    held = after;
                    most_after.insert(inst, held.most);
                } else if fences.contains(&inst) {
                    if held.most_set > 0 {
                        return Self::Carried;
                    }
                    held = Held::default();
                }
            }
            pending.extend(body.successors(block).iter().map(|&next| (next, held)));
        }
        let last_unsets = body.insts_where(|inst| most_after.get(&inst) == Some(&0));
        Self::Counted { last_unsets }
    }
}
