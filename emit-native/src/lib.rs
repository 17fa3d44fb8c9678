//! Compiles ompir's IR to machine code in this process, through Cranelift.
//!
//! The module is checked, pruned and legalised. Its variables and what it imports get their
//! addresses next, so that code holds those as plain numbers, however far away they are. Each
//! function is then translated and compiled by itself, and Cranelift's JIT links the functions to
//! each other. What Cranelift lacks, such as thread-local variables, is a call into `support`.
//!
//! ```
//! use ompir_ir::{Builder, Module, Signature, Type};
//!
//! let mut module = Module::without_target();
//! let twice = module.declare_function("twice", Signature::new(Type::I32, [Type::I32]));
//! module.define(twice, |b| {
//!     let number = b.param(0);
//!     let sum = b.add(number, number);
//!     b.ret(sum);
//! });
//! let code = ompir_emit_native::compile(module.finish()?, &|_| None)?;
//! // SAFETY: that is the function's type, and `code` outlives the call.
//! let twice: extern "C" fn(i32) -> i32 = unsafe { std::mem::transmute(code.address("twice")) };
//! assert_eq!(twice(21), 42);
//! # Ok::<(), ompir_ir::Error>(())
//! ```

#![allow(unsafe_code, reason = "this crate makes code and runs it")]

mod abi;
mod c_library;
mod code;
mod data;
mod empty_assembly;
mod features;
mod host;
mod imports;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod long_double;
mod pages;
mod places;
mod refuse;
mod support;
mod text;
mod translate;

use std::ffi::c_void;
use std::ptr::NonNull;

use ompir_ir::{Error, Linkage, Module, Reachable, Symbol, VerifiedModule};

pub use crate::code::Code;
use crate::data::Data;
use crate::host::Host;
use crate::places::Places;
use crate::support::exit::Handlers;
use crate::text::Text;

/// Gives the address of a function or a variable that a module declares. What it does not know is
/// looked for in the C library.
pub type Resolve<'a> = dyn Fn(&str) -> Option<NonNull<c_void>> + 'a;

/// How to compile.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Run Cranelift's verifier on each function.
    pub verify: bool,
}

/// Compiles `module`, which is for this host. None of it runs yet.
///
/// # Errors
///
/// If it uses a symbol that nothing defines, or what Cranelift cannot do.
pub fn compile(module: VerifiedModule, resolve: &Resolve<'_>) -> Result<Code, Error> {
    compile_with(module, resolve, &Options::default())
}

/// As [`compile`], with `options`.
///
/// # Errors
///
/// As for [`compile`].
pub fn compile_with(
    module: VerifiedModule,
    resolve: &Resolve<'_>,
    options: &Options,
) -> Result<Code, Error> {
    let mut module = module.into_module();
    let host = Host::for_module(&mut module, options)?;
    ompir_legalise::lower_computed_jumps(&mut module)?;
    module.check_transformable()?;
    reachable(&module).remove_the_rest(&mut module);
    empty_assembly::remove(&mut module);
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    long_double::lower(&mut module)?;
    refuse::check(&module)?;
    let handlers = Handlers::new();
    handlers.define_functions(&mut module, resolve);
    features::legalise(&mut module)?;

    let mut places = Places::default();
    let mut data = Data::allocate(&module, &mut places)?;
    imports::place(&module, &reachable(&module), resolve, &data, &mut places)?;
    let text = Text::compile(&module, &host, &data, &mut places)?;
    data.initialise(&module, &places)?;
    Code::new(&module, &places, text, data, handlers)
}

/// What the module exports or keeps in a section, and all that this leads to.
fn reachable(module: &Module) -> Reachable {
    let is_root = |&symbol: &Symbol| {
        let data = module.symbol(symbol);
        let is_exported = !data.linkage.is_local() && data.linkage != Linkage::AvailableExternally;
        !module.is_declaration(symbol) && (is_exported || data.section.is_some())
    };
    Reachable::new(module, module.symbols().filter(is_root))
}
