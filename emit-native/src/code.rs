//! A module that is ready to run.

use std::ffi::c_void;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use hashbrown::HashMap;
use ompir_ir::{Error, ErrorKind, Linkage, Module, Symbol};

use crate::data::Data;
use crate::places::Places;
use crate::support::exit::{Handler, Handlers};
use crate::text::Text;

/// A module's machine code and data, which are freed with this.
pub struct Code {
    exports: HashMap<Box<str>, usize>,
    constructors: Vec<Handler>,
    handlers: Arc<Handlers>,
    data: Data,
    _text: Text,
}

impl Code {
    pub(crate) fn new(
        module: &Module,
        places: &Places,
        text: Text,
        data: Data,
        handlers: Arc<Handlers>,
    ) -> Result<Self, Error> {
        let export = |symbol: Symbol| {
            let linkage = module.symbol(symbol).linkage;
            let is_own = !module.is_declaration(symbol) && linkage != Linkage::AvailableExternally;
            let address = match symbol {
                _ if !is_own || linkage.is_local() => return None,
                Symbol::Alias(alias) => places.value_of(module, module[alias].aliasee),
                _ => places.address(symbol),
            };
            Some((module.symbol_name(symbol).into(), address?))
        };
        for destructor in by_priority(module, places, "llvm.global_dtors")? {
            handlers.push(destructor);
        }
        Ok(Self {
            exports: module.symbols().filter_map(export).collect(),
            constructors: by_priority(module, places, "llvm.global_ctors")?,
            handlers,
            data,
            _text: text,
        })
    }

    /// The address of the function or the variable of this name, unless its linkage is local or
    /// each thread has its own.
    pub fn address(&self, name: &str) -> Option<NonNull<c_void>> {
        NonNull::new(std::ptr::with_exposed_provenance_mut(
            *self.exports.get(name)?,
        ))
    }

    /// Whether `address` is in one of the module's variables.
    pub fn holds(&self, address: *const c_void) -> bool {
        self.data.holds(address.addr())
    }

    /// Runs the module's constructors.
    ///
    /// # Safety
    ///
    /// They are the module's code, and may do anything.
    pub unsafe fn start(&self) {
        for constructor in &self.constructors {
            // SAFETY: the code lives as long as `self`, and the caller answers for what it does.
            unsafe { constructor.run() };
        }
    }

    /// Runs what the module gave to `atexit`, and then its destructors. A call of `exit` does so too.
    ///
    /// # Safety
    ///
    /// As for [`Code::start`].
    pub unsafe fn finish(&self) {
        // SAFETY: as in `start`.
        unsafe { self.handlers.run() };
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Code")
            .field("exports", &self.exports.keys())
            .finish_non_exhaustive()
    }
}

/// The functions in the list of this name, from the lowest priority up.
fn by_priority(module: &Module, places: &Places, name: &str) -> Result<Vec<Handler>, Error> {
    let Some(list) = module
        .find_global(name)
        .and_then(|list| module[list].initializer)
    else {
        return Ok(Vec::new());
    };
    let entry = |index| {
        let entry = module.const_member(list, index)?;
        let field = |index| places.value_of(module, module.const_member(entry, index)?);
        field(0).zip(field(1))
    };
    let count = module.member_count(module.const_type(list)).unwrap_or(0);
    let mut entries: Vec<_> = (0..count)
        .map(entry)
        .collect::<Option<_>>()
        .ok_or_else(|| {
            let message = format!("@{name} must be an array of priorities and functions");
            Error::new(ErrorKind::Invalid, message)
        })?;
    entries.sort_by_key(|&(priority, _)| priority);
    let functions = entries.into_iter().map(|(_, function)| function);
    Ok(functions
        .filter(|&function| function != 0)
        .map(Handler::new)
        .collect())
}
