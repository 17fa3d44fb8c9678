//! The pipeline from a host module to machine code that calls the built-in runtime.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use ompir_emit_native::Code;
use ompir_ir::{Error, Module, Signature, VerifiedModule};
use ompir_opt::Runner;
use ompir_runtime::{offload, openmp};

use super::bind::packed::{self, Packed};
use super::bind::{forks, imports, unwind};
use super::callback::{BoundCallback, Callback};
use crate::OptLevel;

/// What the user gives a module, by name.
pub(super) type Imports = HashMap<String, Import>;

#[derive(Clone, Debug)]
pub(super) enum Import {
    Function(Callback),
    Address(usize),
}

/// A function that Rust can call.
#[derive(Debug)]
pub(super) struct Export {
    pub(super) signature: Signature,
    pub(super) packed: Packed,
}

/// The machine code of the host or of the CPU device.
#[derive(Debug)]
pub(super) struct Native {
    pub(super) code: Code,
    /// `None` for a function whose parameters or result are not all scalars.
    pub(super) exports: HashMap<String, Option<Export>>,
    /// The code holds their addresses.
    _callbacks: Box<[BoundCallback]>,
}

impl Native {
    pub(super) fn compile(
        module: VerifiedModule,
        level: OptLevel,
        given: &Imports,
        program: &Arc<offload::Program>,
    ) -> Result<Self, Error> {
        let mut module = module.into_module();
        ompir_legalise::lower_computed_jumps(&mut module)?;
        optimise(&mut module, level)?;
        forks::run(&mut module);
        let callbacks = bind_imports(&mut module, given, program)?;
        let mut exports = Vec::new();
        for func in module.defined_functions() {
            if !module[func].symbol.linkage.is_local() {
                let name = module.symbol_name(func).to_owned();
                let signature = module.signature(func).clone();
                exports.push((name, signature, packed::add(&mut module, func)));
            }
        }
        let resolve = |name: &str| match given.get(name) {
            Some(&Import::Address(address)) => NonNull::new(address as *mut c_void),
            _ => openmp::symbol(name),
        };
        let code = ompir_emit_native::compile(module.finish()?, &resolve)?;
        let export = |(name, signature, packed): (_, _, Option<String>)| {
            let packed = packed.and_then(|packed| code.address(&packed));
            // SAFETY: `packed::add` made the function, with this type.
            let packed = packed.map(|at| unsafe { std::mem::transmute::<NonNull<_>, Packed>(at) });
            (name, packed.map(|packed| Export { signature, packed }))
        };
        Ok(Self {
            exports: exports.into_iter().map(export).collect(),
            code,
            _callbacks: callbacks,
        })
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        openmp::forget(&|address| self.code.holds(address));
    }
}

fn optimise(module: &mut Module, level: OptLevel) -> Result<(), Error> {
    let mut runner = Runner::new();
    match level {
        OptLevel::O0 => runner.run(module, ompir_opt::O0),
        OptLevel::O2 => {
            runner.run(module, &[ompir_openmp::OPENMP_OPT])?;
            runner.run(module, ompir_opt::O2)
        }
    }
}

/// Supplies the functions that can fail, and has their callers look out for that.
fn bind_imports(
    module: &mut Module,
    given: &Imports,
    program: &Arc<offload::Program>,
) -> Result<Box<[BoundCallback]>, Error> {
    let (mut offloading, mut callbacks) = (Vec::new(), Vec::new());
    for func in module
        .functions()
        .filter(|&func| module.is_declaration(func))
    {
        let name = module.symbol_name(func);
        match given.get(name) {
            Some(Import::Function(callback)) => callbacks.push((func, callback.clone())),
            Some(Import::Address(_)) => {}
            None => offloading.extend(offload::symbol(name).map(|entry| (func, entry))),
        }
    }
    callbacks.extend(unwind::catch_traps(module));
    let failing = offloading.iter().map(|pair| pair.0);
    unwind::run(module, failing.chain(callbacks.iter().map(|pair| pair.0)));

    for (func, entry) in offloading {
        imports::offloading(module, func, entry, program);
    }
    let bind = |(func, callback): &(_, Callback)| BoundCallback {
        name: module.symbol_name(*func).to_owned(),
        callback: callback.clone(),
        program: Arc::downgrade(program),
    };
    let bound: Box<[BoundCallback]> = callbacks.iter().map(bind).collect();
    for ((func, _), bound) in callbacks.iter().zip(&bound) {
        imports::callback(module, *func, bound)?;
    }
    Ok(bound)
}
