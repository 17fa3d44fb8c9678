//! Mending what front ends, and LLVM's optimiser after them, get wrong for a GPU.

mod addresses;
mod allocated_locals;
pub(crate) mod counters;
mod descriptor_copies;
pub(crate) mod foreign_guards;
pub(crate) mod leftovers;
pub(crate) mod linked_variables;
pub(crate) mod loop_barriers;
pub(crate) mod reduction_items;
mod scans;
mod static_guards;
pub(crate) mod untied_tasks;

use ompir_ir::Module;

/// Mends what the optimiser must not see as it is, and does nothing a second time.
pub(crate) fn before_optimising(module: &mut Module) {
    allocated_locals::restore(module);
    descriptor_copies::align(module);
    linked_variables::redirect_linked_variables(module);
    scans::mend(module);
    untied_tasks::keep_frames(module);
    reduction_items::mend_last_pieces(module);
    static_guards::add_calls(module);
}
