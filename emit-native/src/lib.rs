//! Compiles ompir's IR to machine code in this process, through Cranelift.

#![allow(unsafe_code, reason = "this crate makes code and runs it")]

use std::ffi::c_void;
use std::ptr::NonNull;

use ompir_ir::{Error, ErrorKind, VerifiedModule};

/// Gives the address of a function or a variable that a module declares. What it does not know is
/// looked for in the C library.
pub type Resolve<'a> = dyn Fn(&str) -> Option<NonNull<c_void>> + 'a;

/// A module's machine code and data, which are freed with this.
#[derive(Debug)]
pub struct Code {}

/// Compiles `module`, which is for this host. None of it runs yet.
///
/// # Errors
///
/// If it uses a symbol that nothing defines, or what Cranelift cannot do.
pub fn compile(module: VerifiedModule, resolve: &Resolve<'_>) -> Result<Code, Error> {
    let _ = (module, resolve);
    Err(Error::new(ErrorKind::Unsupported, "host machine code"))
}

impl Code {
    /// The address of the function or the variable of this name, unless its linkage is local.
    pub fn address(&self, name: &str) -> Option<NonNull<c_void>> {
        let _ = name;
        None
    }

    /// Whether `address` is in one of the module's variables.
    pub fn holds(&self, address: *const c_void) -> bool {
        let _ = address;
        false
    }

    /// Runs the module's constructors.
    ///
    /// # Safety
    ///
    /// They are the module's code, and may do anything.
    pub unsafe fn start(&self) {}

    /// Runs what the module gave to `atexit`, and then its destructors. A call of `exit` does so too.
    ///
    /// # Safety
    ///
    /// As for [`Code::start`].
    pub unsafe fn finish(&self) {}
}
