//! Leaves the symbols of an image that stands alone, and that the host looks into by name.

use hashbrown::HashSet;
use ompir_ir::{
    AddrSpace, Alias, Const, ConstKind, Error, ErrorKind, Global, Linkage, Module, Op, Symbol,
    SymbolFinder, Visibility,
};

/// Refuses constructors, resolves aliases, and drops the lists that keep symbols alive.
pub(super) fn settle(module: &mut Module) -> Result<(), Error> {
    for list in ["llvm.global_ctors", "llvm.global_dtors"] {
        let Some(global) = module.find_global(list) else {
            continue;
        };
        if module.member_count(module[global].ty) != Some(0) {
            let message = format!(
                "@{list} is not supported on a GPU, where nothing runs before the first kernel or after the last"
            );
            return Err(
                Error::new(ErrorKind::Unsupported, message).at(module[global].symbol.origin)
            );
        }
        module.remove_symbol(global);
    }
    resolve_aliases(module)?;
    keep_used_variables(module);
    for list in [
        "llvm.used",
        "llvm.compiler.used",
        "llvm.global.annotations",
        "llvm.embedded.module",
    ] {
        if let Some(global) = module.find_global(list) {
            module.remove_symbol(global);
        }
    }
    // Nothing is linked later, so a definition on loan is the only one.
    for symbol in module.symbols().collect::<Vec<_>>() {
        let linkage = &mut module.symbol_mut(symbol).linkage;
        if *linkage == Linkage::AvailableExternally {
            *linkage = Linkage::Internal;
        }
    }
    Ok(())
}

/// The host looks up the variables in the lists of used symbols, whether code uses them or not.
fn keep_used_variables(module: &mut Module) {
    let mut used = SymbolFinder::default();
    for name in ["llvm.used", "llvm.compiler.used"] {
        if let Some(list) = module.find_global(name) {
            used.push_data(module, list.into());
        }
    }
    while let Some(symbol) = used.pop(module) {
        if let Symbol::Global(global) = symbol {
            let linkage = &mut module[global].symbol.linkage;
            *linkage = match *linkage {
                Linkage::LinkOnce => Linkage::Weak,
                Linkage::LinkOnceOdr => Linkage::WeakOdr,
                other => other,
            };
        }
    }
}

/// Replaces each alias by what it names. If the host may look for one, its variable takes its name.
pub(super) fn resolve_aliases(module: &mut Module) -> Result<(), Error> {
    crate::machine::aliases::bypass(module);
    let aliases: Vec<_> = module.aliases().collect();
    let entries = offload_entries(module);
    let is_sought = |&alias: &Alias| {
        let (data, name) = (&module[alias].symbol, module.symbol_name(alias));
        !data.linkage.is_local()
            && data.visibility == Visibility::Protected
            && entries.as_ref().is_none_or(|names| names.contains(name))
    };
    let (sought, others): (Vec<_>, Vec<_>) = aliases.into_iter().partition(is_sought);
    drop(entries);
    others
        .into_iter()
        .for_each(|alias| module.remove_symbol(alias));
    sought
        .into_iter()
        .try_for_each(|alias| bequeath_name(module, alias))
}

/// The names that the host registers with libomptarget, if the front end has listed them.
fn offload_entries(module: &Module) -> Option<HashSet<&str>> {
    let entries = module.metadata_list("omp_offload.info")?.iter();
    let fields = entries.flat_map(|&entry| &module.metadata(entry).operands);
    let names = fields.filter_map(|field| field.1.as_string());
    Some(names.map(|name| module.text(name)).collect())
}

/// Removes `alias`, and exports its variable under its name. PTX has no second name for a variable.
fn bequeath_name(module: &mut Module, alias: Alias) -> Result<(), Error> {
    let (name, data) = (module.symbol_name(alias).to_owned(), module[alias].clone());
    module.remove_symbol(alias);
    let in_memory = |&(global, _): &(Global, _)| module[global].symbol.space != AddrSpace::SHARED;
    let Some((global, is_start)) = variable_under(module, data.aliasee).filter(in_memory) else {
        return Ok(());
    };
    let is_whole = is_start && module.size_of(data.ty) == module.size_of(module[global].ty);
    if !is_whole || !module[global].symbol.linkage.is_local() {
        let target = module.symbol_name(global);
        let role = if is_whole {
            "a second name of"
        } else {
            "a part of"
        };
        let message = format!(
            "the exported alias @{name}, {role} the variable @{target}, is not supported on a GPU"
        );
        return Err(Error::new(ErrorKind::Unsupported, message).at(data.symbol.origin));
    }
    module.rename(global, &name);
    let symbol = &mut module[global].symbol;
    (symbol.linkage, symbol.visibility) = (data.symbol.linkage, data.symbol.visibility);
    Ok(())
}

/// The variable that `address` points into, and whether only casts lie between them.
fn variable_under(module: &Module, mut address: Const) -> Option<(Global, bool)> {
    let mut is_start = true;
    while let ConstKind::Expr(op, _, operands) = module.const_kind(address) {
        is_start &= matches!(op, Op::Cast(_));
        address = *operands.first()?;
    }
    Some((module.as_global(address)?, is_start))
}
