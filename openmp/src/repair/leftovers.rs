//! What front ends and earlier links leave in a module, and an image must not have.

use ompir_ir::{Func, Linkage, Module, Reachable, RuntimeCall};

/// Flang emits a list of used symbols for each kernel, under names that mean nothing to LLVM.
pub(crate) fn remove_stray_lists(module: &mut Module) {
    let is_stray = |&global: &_| {
        module
            .symbol_name(global)
            .strip_prefix("llvm.compiler.used")
            .is_some_and(|suffix| !suffix.is_empty())
    };
    for global in module.globals().filter(is_stray).collect::<Vec<_>>() {
        module.remove_symbol(global);
    }
}

/// Two runtimes cannot share a kernel, so one that has been linked in already gives way.
pub(crate) fn remove_other_runtime(module: &mut Module) {
    let definitions: Vec<Func> = module
        .bodies()
        .map(|(func, _)| func)
        .filter(|&func| module[func].runtime_call().is_some())
        .collect();
    if definitions
        .iter()
        .any(|&func| module[func].runtime_call() == Some(RuntimeCall::TargetInit))
    {
        for func in definitions {
            let function = &mut module[func];
            (
                function.body,
                function.symbol.linkage,
                function.symbol.comdat,
            ) = (None, Linkage::External, None);
        }
    }
}

/// glibc's header has bodies for these, which write to `stdout`. A GPU has the functions, and no streams.
pub(crate) fn remove_inline_stdio(module: &mut Module) {
    let stdout = module.find_symbol("stdout");
    let Some(stdout) = stdout.filter(|&stdout| module.is_declaration(stdout)) else {
        return;
    };
    for name in ["putchar", "vprintf"] {
        if let Some(func) = module.find_function(name)
            && Reachable::new(module, [func.into()]).contains(stdout)
        {
            (module[func].body, module[func].symbol.linkage) = (None, Linkage::External);
            module[func].symbol.metadata = Default::default();
        }
    }
}
