//! What compiled code calls for the things that Cranelift and the C library lack.

pub(crate) mod atomics;
pub(crate) mod exit;
pub(crate) mod half;
pub(crate) mod side_stack;
pub(crate) mod thread_locals;

/// The address of the function of this name, if it is one that a front end expects of a library
/// that may not be installed.
pub(crate) fn find(name: &str) -> Option<usize> {
    atomics::find(name).map(<*const ()>::expose_provenance)
}

/// Ends the process, where C would crash with no word.
fn fail(why: impl std::fmt::Display) -> ! {
    eprintln!("ompir: {why}");
    std::process::abort()
}
