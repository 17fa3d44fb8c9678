//! Finds undefined values among what a kernel leaves for the host.
//!
//! A store of undefined bits is no fault in itself, since copying a struct copies its padding. But
//! such a copy has defined bits too. So the fault is a place in the source at which a thread stores
//! nothing else, or an undefined number that is stored as floating-point.

use crate::ptx::source::Position;
use crate::{Fault, FaultKind};

/// For each place at which one thread has stored to the host's allocations, an instruction of it,
/// until it has stored a defined bit there.
#[derive(Clone, Default)]
pub(super) struct Results(Vec<(Position, Option<u32>)>);

impl Results {
    pub(super) fn note(&mut self, position: Position, pc: u32, is_undefined: bool) {
        match self.0.iter_mut().rev().find(|place| place.0 == position) {
            Some(_) if is_undefined => {}
            Some(place) => place.1 = None,
            None => self.0.push((position, is_undefined.then_some(pc))),
        }
    }

    /// At the thread's end, gives a store that is at fault.
    pub(super) fn finish(&mut self) -> Option<u32> {
        self.0.drain(..).find_map(|place| place.1)
    }
}

pub(super) fn undefined_result() -> Fault {
    Fault::new(
        FaultKind::Undefined,
        "an undefined value is stored in the host's data",
    )
}
