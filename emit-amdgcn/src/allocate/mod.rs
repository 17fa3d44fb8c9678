//! Register allocation: for each bank, spilling and then assignment.
//!
//! Scalar registers go first, because they spill to the lanes of vector registers.

mod affinity;
mod assign;
mod check;
mod liveness;
mod spill;

use std::ops::Range;

use crate::mir::{Bank, Function, PerBank, validate};

pub(crate) use assign::Edges;
pub(crate) use liveness::Liveness;

/// The fewest registers that hold the operands of any instruction, or the arguments of a call.
pub(crate) const SMALLEST_BUDGET: u16 = 24;

/// What the code after allocation needs to know.
#[derive(Default)]
pub(crate) struct Allocation {
    pub(crate) edges: PerBank<Edges>,
    /// The 32-bit words in each bank's spill slots.
    pub(crate) spilled_words: PerBank<u32>,
}

impl Allocation {
    /// The vector registers whose lanes hold spilled scalar registers.
    pub(crate) fn lane_registers(&self, function: &Function) -> u32 {
        self.spilled_words[Bank::Scalar].div_ceil(function.chip.wave_size())
    }

    /// Gives the temporaries of `bank` registers from `registers`, whose end must be a multiple of
    /// the widest tuple. `reserved` more will be taken after them. Fails only if a check does.
    pub(crate) fn run(
        &mut self,
        function: &mut Function,
        bank: Bank,
        registers: Range<u16>,
        reserved: u16,
        checked: bool,
    ) -> Result<(), String> {
        let mut liveness = Liveness::new(function, bank);
        let mut pressure = liveness.pressure(function);
        let budget = registers.len() as u32;
        if pressure.without_reuse > budget || pressure.crosses_call {
            self.spilled_words[bank] = spill::spill(function, bank, budget, &liveness);
            liveness = Liveness::new(function, bank);
            pressure = liveness.pressure(function);
            if checked && bank == Bank::Scalar {
                validate(function)?;
            }
        }
        let wanted = registers.start + pressure.peak as u16;
        let end = match bank {
            Bank::Scalar => registers.end,
            Bank::Vector => {
                (function.chip.occupancy_ceiling(wanted + reserved) - reserved).min(registers.end)
            }
        };
        let before = checked.then(|| function.clone());
        self.edges[bank] = assign::assign(
            function,
            bank,
            &liveness,
            registers.start..end,
            registers.end,
        );
        before.map_or(Ok(()), |before| {
            check::check(&before, function, bank, &self.edges[bank])
        })
    }
}
