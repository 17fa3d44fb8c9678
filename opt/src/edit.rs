//! Small edits that several passes make.

use ompir_ir::{Body, Inst, Module};

/// Removes `inst`. Whatever still uses it, dead code or a debug record, gets poison instead.
pub(crate) fn erase(body: &mut Body, module: &Module, inst: Inst) {
    if body.is_used(inst) {
        body.replace_uses(inst, module.const_poison(body.ty(inst)));
    }
    body.remove_inst(inst);
}
