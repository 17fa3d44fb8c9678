//! Improvements to the machine IR before register allocation.

mod dead;
mod hoist;
mod schedule;
mod widen;

use cranelift_entity::SecondaryMap;

use crate::allocate::Liveness;
use crate::flow::Shape;
use crate::mir::{Bank, Block, Function, PerBank};
use crate::select::Facts;

/// The registers of each bank that a block can take on without spilling or losing occupancy.
type Headroom = PerBank<SecondaryMap<Block, u32>>;

/// Left free, since live ranges do not pack perfectly.
const SLACK: u32 = 4;

/// `budgets` are the registers of each bank that may be allocated.
pub(crate) fn optimise(
    function: &mut Function,
    shape: &Shape,
    facts: &Facts,
    budgets: PerBank<u16>,
) {
    dead::remove(function);
    widen::merge_accesses(function, facts.arguments);

    let mut headroom = Headroom::default();
    for bank in [Bank::Scalar, Bank::Vector] {
        let pressure = Liveness::new(function, bank).pressure(function);
        let limit = match bank {
            Bank::Scalar => budgets[bank],
            Bank::Vector => budgets[bank].min(
                function
                    .chip
                    .occupancy_ceiling(pressure.peak.min(256) as u16),
            ),
        };
        for (block, &peak) in pressure.by_block.iter() {
            headroom[bank][block] = u32::from(limit).saturating_sub(peak + SLACK);
        }
    }
    // What is live across a call is spilled.
    if !facts.needs.has_calls {
        hoist::hoist_invariants(function, shape, &mut headroom);
    }
    schedule::issue_loads_early(function, &headroom);
}
