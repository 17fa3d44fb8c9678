//! Makes everything that refers to an alias refer to what that names.

use ompir_ir::Module;

pub(crate) fn bypass(module: &mut Module) {
    // Each round halves the chains of aliases to aliases.
    let aliases: Vec<_> = module.aliases().collect();
    for _ in 0..usize::BITS - aliases.len().leading_zeros() {
        let targets = aliases
            .iter()
            .map(|&alias| (module.address_of(alias), module[alias].aliasee))
            .collect();
        module.replace_constants(&targets);
    }
}
