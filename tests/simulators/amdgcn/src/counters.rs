//! The wait counters: which loads a wave has issued and cannot yet know to be complete.
//!
//! Memory operations take effect at once. What is checked is that the wave does not touch a
//! destination until a wait would cover it on any hardware schedule.

use ompir_simulator::{Fault, FaultKind};

use crate::register::Registers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counter {
    /// RDNA 4 calls these two `loadcnt` and `dscnt`.
    Vm,
    Lgkm,
    /// On RDNA 4, scalar loads and messages.
    Km,
}

/// Whether an operation completes after the earlier ordered ones of its counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    InOrder,
    /// Only a count of zero shows that it is complete.
    Any,
}

#[derive(Clone, Debug)]
struct Load {
    result: Registers,
    counter: Counter,
    /// Its place among the counter's ordered operations, if it is one.
    place: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Counters {
    issued: [u64; 3],
    outstanding: Vec<Load>,
}

impl Counters {
    /// A counter cannot go past this: the wave stalls instead.
    const CAPACITY: u32 = 63;

    pub(crate) fn issue(&mut self, counter: Counter, order: Order, results: &[Registers]) {
        let place = (order == Order::InOrder).then(|| {
            self.issued[counter as usize] += 1;
            self.issued[counter as usize]
        });
        self.wait(counter, Self::CAPACITY);
        self.outstanding.extend(results.iter().map(|&result| Load {
            result,
            counter,
            place,
        }));
    }

    /// Waits until at most `count` operations are outstanding.
    pub(crate) fn wait(&mut self, counter: Counter, count: u32) {
        let issued = self.issued[counter as usize];
        self.outstanding.retain(|load| {
            let complete = load
                .place
                .map_or(count == 0, |place| place + u64::from(count) <= issued);
            load.counter != counter || !complete
        });
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.outstanding.is_empty()
    }

    /// Checks a read or a write. A load that is ordered on the counter `behind` may overwrite the
    /// result of another such load.
    pub(crate) fn check(&self, used: Registers, behind: Option<Counter>) -> Result<(), Fault> {
        let conflicts = |load: &&Load| {
            // Vector memory returns its data in order, even where the count cannot be trusted.
            let is_ordered = load.place.is_some() || load.counter == Counter::Vm;
            load.result.overlaps(used) && !(is_ordered && behind == Some(load.counter))
        };
        let Some(load) = self.outstanding.iter().rev().find(conflicts) else {
            return Ok(());
        };
        let name = match load.counter {
            Counter::Vm => "vmcnt or loadcnt",
            Counter::Lgkm => "lgkmcnt or dscnt",
            Counter::Km => "kmcnt",
        };
        let count = load
            .place
            .map_or(0, |place| self.issued[load.counter as usize] - place);
        let message = format!(
            "a load into {} is outstanding: it needs {name} to be {count}",
            load.result
        );
        Err(Fault::new(FaultKind::MissingWait, message))
    }
}
