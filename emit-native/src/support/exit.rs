//! What runs when a module ends.
//!
//! The C library would call a handler when the process ends, by when its code may be gone. So each
//! module has its own `atexit`, `__cxa_atexit` and `exit`, over a list of its own.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ompir_ir::{AttributeList, Body, Builder, Editor, Linkage, Module, Op, Signature, Type, Value};

use crate::Resolve;

/// A function of the module, and its argument. One that takes none ignores it, in each host's ABI.
#[derive(Clone, Copy)]
pub(crate) struct Handler {
    function: usize,
    argument: usize,
}

impl Handler {
    pub(crate) fn new(function: usize) -> Self {
        Self {
            function,
            argument: 0,
        }
    }

    /// # Safety
    ///
    /// The function's code is still there, and sound to run.
    pub(crate) unsafe fn run(self) {
        let address = std::ptr::with_exposed_provenance::<()>(self.function);
        // SAFETY: the caller says so.
        unsafe {
            std::mem::transmute::<*const (), unsafe extern "C" fn(usize)>(address)(self.argument)
        };
    }
}

/// What is still to run, the last first.
pub(crate) struct Handlers(Mutex<Vec<Handler>>);

impl Handlers {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::default()))
    }

    fn list(&self) -> MutexGuard<'_, Vec<Handler>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn push(&self, handler: Handler) {
        self.list().push(handler);
    }

    /// # Safety
    ///
    /// As for [`Handler::run`].
    pub(crate) unsafe fn run(&self) {
        // A handler may add another, so the lock is not held while it runs.
        for handler in std::iter::from_fn(|| self.list().pop()) {
            // SAFETY: the caller says so.
            unsafe { handler.run() };
        }
    }

    /// Defines those of the three functions that `module` declares and `resolve` does not know.
    /// Each passes this list and its arguments on.
    pub(crate) fn define_functions(self: &Arc<Self>, module: &mut Module, resolve: &Resolve<'_>) {
        let functions: [(_, *const (), _, &[_]); 3] = [
            ("atexit", at_exit as _, Type::I32, &[Type::PTR]),
            (
                "__cxa_atexit",
                at_exit_with as _,
                Type::I32,
                &[Type::PTR; 2],
            ),
            ("exit", exit as _, Type::VOID, &[Type::I32]),
        ];
        for (name, helper, result, params) in functions {
            let is_ours = |&func: &_| module.is_declaration(func) && resolve(name).is_none();
            let Some(func) = module.find_function(name).filter(is_ours) else {
                continue;
            };
            let params = params.iter().copied();
            module[func].ty = module.function_type(Signature::new(result, params.clone()));
            module[func].attributes = AttributeList::EMPTY;
            let mut body = Body::new(&params.collect::<Vec<_>>());
            let entry = body.append_new_block(None);
            let mut arguments: Vec<Value> = body.params().map(Value::from).collect();
            let mut b = Editor::at_end(module, &mut body, entry);
            arguments.insert(0, super::pointer(&mut b, Arc::as_ptr(self).cast()));
            let status = super::call(&mut b, helper, result, &arguments);
            let results = if result == Type::VOID {
                &[][..]
            } else {
                &[status]
            };
            b.emit(Op::Ret, Type::VOID, results, &[]);
            module[func].body = Some(body);
            module[func].symbol.linkage = Linkage::Internal;
        }
    }
}

extern "C" fn at_exit(handlers: &Handlers, function: usize) -> c_int {
    at_exit_with(handlers, function, 0)
}

extern "C" fn at_exit_with(handlers: &Handlers, function: usize, argument: usize) -> c_int {
    handlers.push(Handler { function, argument });
    0
}

unsafe extern "C" fn exit(handlers: &Handlers, status: c_int) {
    // SAFETY: the module is running, so its code is there, and it has asked for both.
    unsafe {
        handlers.run();
        libc::exit(status)
    }
}
