//! Finds what a module uses and does not define.

use ompir_ir::{Error, ErrorKind, Func, Linkage, Module, Reachable, Symbol};

use crate::data::Data;
use crate::places::{Place, Places};
use crate::{Resolve, c_library, refuse, support};

/// These would leave the process with the address of code that may have been freed.
const LASTING_REGISTRATIONS: [&str; 8] = [
    "__cxa_at_quick_exit",
    "__cxa_thread_atexit",
    "__cxa_thread_atexit_impl",
    "__register_atfork",
    "_tlv_atexit",
    "at_quick_exit",
    "on_exit",
    "pthread_atfork",
];

/// These would unwind through frames that have no tables for it.
const THROWERS: [&str; 4] = [
    "__cxa_throw",
    "__cxa_rethrow",
    "_CxxThrowException",
    "_Unwind_RaiseException",
];

pub(crate) fn place(
    module: &Module,
    used: &Reachable,
    resolve: &Resolve<'_>,
    data: &Data,
    places: &mut Places,
) -> Result<(), Error> {
    for symbol in used.symbols() {
        let (name, linkage) = (module.symbol_name(symbol), module.symbol(symbol).linkage);
        let is_on_loan = linkage == Linkage::AvailableExternally;
        if !(module.is_declaration(symbol) || is_on_loan) || name.starts_with("llvm.") {
            continue;
        }
        match find(module, symbol, resolve, data) {
            Ok(address) => places.set(symbol, Place::At(address)),
            // The module's own copy will do.
            Err(_) if is_on_loan => {}
            Err(error) => return Err(at_first_use(module, used, symbol, error)),
        }
    }
    Ok(())
}

fn find(
    module: &Module,
    symbol: Symbol,
    resolve: &Resolve<'_>,
    data: &Data,
) -> Result<usize, Error> {
    let name = module.symbol_name(symbol);
    let refusal = |what: String| Err(Error::new(ErrorKind::Unsupported, refuse::message(what)));
    if symbol
        .as_global()
        .is_some_and(|global| module[global].thread_local.is_some())
    {
        return refusal(format!(
            "@{name}, a thread-local variable of another module,"
        ));
    }
    if let Some(address) = resolve(name) {
        return Ok(address.as_ptr().expose_provenance());
    }
    if LASTING_REGISTRATIONS.contains(&name) {
        return refusal(format!("@{name}, whose handlers could outlive the module,"));
    }
    if THROWERS.contains(&name) {
        return refusal(format!("exception handling, here @{name},"));
    }
    let is_weak = module.symbol(symbol).linkage == Linkage::ExternWeak;
    (data.linker_symbol(name))
        .or_else(|| support::find(name))
        .or_else(|| c_library::find(name))
        .or(is_weak.then_some(0))
        .ok_or_else(|| {
            Error::new(
                ErrorKind::Link,
                format!("@{name} is used, but nothing defines it"),
            )
        })
}

fn at_first_use(module: &Module, used: &Reachable, symbol: Symbol, error: Error) -> Error {
    let in_code = |(func, inst): (Func, _)| {
        let body = module[func].body.as_ref()?;
        let located = body.error_at(module, inst, error.kind(), error.message());
        Some(located.in_function(module.symbol_name(func)))
    };
    let located = used.first_use(symbol).and_then(in_code);
    located.unwrap_or(error).at(module.symbol(symbol).origin)
}
