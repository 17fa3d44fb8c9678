//! Variables that are `declare target link`.
//!
//! The runtime stores the address of the mapped copy in a pointer that is named after the variable.
//! Flang's regions go through that pointer, but its procedures use a copy that nothing ever maps.

use hashbrown::HashMap;
use ompir_ir::{Builder, Editor, Global, Module, Type};

use super::addresses::{generic_base, rebase};

/// Makes all code reach a `link` variable through its pointer.
pub fn redirect_linked_variables(module: &mut Module) {
    let linked = |pointer| Some((variable_of(module, pointer)?, pointer));
    let pointers: HashMap<Global, Global> = module.globals().filter_map(linked).collect();
    if pointers.is_empty() {
        return;
    }
    for func in module.defined_functions() {
        module.edit_body(func, |body, module| {
            let insts: Vec<_> = body.all_insts().collect();
            let operands = insts.iter().flat_map(|&inst| body.operands(inst));
            let used = operands.filter_map(|operand| generic_base(module, operand.as_const()?));
            let used: Vec<Global> = used
                .filter(|global| pointers.contains_key(global))
                .collect();
            let (mut b, mut addresses) = (Editor::before(module, body, insts[0]), HashMap::new());
            for global in used {
                let pointer = module.address_of(pointers[&global]).into();
                addresses
                    .entry(global)
                    .or_insert_with(|| b.load(Type::PTR, pointer));
            }
            rebase(&mut b, &insts, &addresses);
        });
    }
}

fn variable_of(module: &Module, pointer: Global) -> Option<Global> {
    let name = module
        .symbol_name(pointer)
        .strip_suffix("_decl_tgt_ref_ptr")?;
    // The name has the file's number too if the variable is private to that file.
    let private = || name.rsplit_once('_').filter(|_| name.starts_with("_Q"));
    (module.find_global(name)).or_else(|| module.find_global(private()?.0))
}
