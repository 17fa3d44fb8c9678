//! The builder that front ends use to define a function.

use super::{Builder, Cursor, Position};
use crate::{
    Body, CSignature, DebugType, Func, Module, Signature, Storage, Value, c_call, debug_info,
};

/// A [`Builder`] that can also add to the module.
pub trait ModuleBuilder: Builder {
    /// The module, to declare or define something in it.
    fn module_mut(&mut self) -> &mut Module;

    /// The address of a C string.
    #[track_caller]
    fn c_string(&mut self, text: impl AsRef<[u8]>) -> Value {
        self.module_mut().add_c_string(text).into()
    }

    /// Calls the external function `name`, declaring it if need be.
    #[track_caller]
    fn call_external(&mut self, name: &str, signature: Signature, arguments: &[Value]) -> Value {
        let callee = self.module_mut().declare_function(name, signature);
        self.call(callee, arguments)
    }

    /// Calls the C function `name` as the target's ABI says, declaring it if need be. A struct
    /// or a union is given by its address, and as a result comes as the address of a stack slot.
    ///
    /// It is an error on a target whose C ABI ompir lacks.
    #[track_caller]
    fn call_c(&mut self, name: &str, signature: &CSignature, arguments: &[Value]) -> Value {
        c_call::call_named(self, name, signature, arguments)
    }

    /// Like [`ModuleBuilder::call_c`], for the function at the address `callee`.
    #[track_caller]
    fn call_c_indirect(
        &mut self,
        callee: Value,
        signature: &CSignature,
        arguments: &[Value],
    ) -> Value {
        c_call::call_address(self, callee, signature, arguments)
    }

    /// Calls C's `printf`. Each number is converted to what the format asks for, so `%d` reads an
    /// `i8` as signed and `%u` as unsigned. A missing argument is a misuse, and so is a float for
    /// an integer's conversion, or the reverse.
    #[track_caller]
    fn printf(&mut self, format: &str, arguments: &[Value]) -> Value {
        super::printf::call(self, format, arguments)
    }

    /// Tells debuggers that the source declares the local `name` at the current
    /// [place](Builder::set_source_loc). It is a [`Variable`](crate::Variable), or a value that
    /// never changes.
    ///
    /// On a host it stays in a stack slot until an optimiser promotes that. An OpenMP region that
    /// uses it shows it too, or its own copy. On a GPU this does nothing.
    #[track_caller]
    fn describe_local(&mut self, name: &str, ty: DebugType, storage: impl Into<Storage>) {
        debug_info::describe(self, None, name, ty, storage.into());
    }

    /// Like [`ModuleBuilder::describe_local`], for the source function's parameter `index`, from 0.
    #[track_caller]
    fn describe_param(
        &mut self,
        index: usize,
        name: &str,
        ty: DebugType,
        storage: impl Into<Storage>,
    ) {
        debug_info::describe(self, Some(index), name, ty, storage.into());
    }

    /// Runs `body` as a block of the source. To a debugger, the locals that it describes exist only
    /// in its code, and hide others of the same name.
    fn debug_scope<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        debug_info::in_new_scope(self, body)
    }
}

/// Builds the body of one function. [`Module::define`] lends one.
#[derive(Debug)]
pub struct FunctionBuilder<'m> {
    module: &'m mut Module,
    func: Func,
    body: Body,
    position: Position,
}

impl<'m> FunctionBuilder<'m> {
    /// Starts the body of `func`, for code that cannot use [`Module::define`]. The function has
    /// an empty body until [`FunctionBuilder::finish`].
    #[track_caller]
    pub fn new(module: &'m mut Module, func: Func) -> Self {
        let (body, position) = Position::start_body(module, func);
        Self {
            module,
            func,
            body,
            position,
        }
    }

    /// The function being built.
    pub fn func(&self) -> Func {
        self.func
    }

    /// Gives the body to the function. Blocks that nothing reaches need no terminator.
    pub fn finish(mut self) {
        self.body.close_unreached_blocks();
        self.module[self.func].body = Some(self.body);
    }
}

impl Module {
    /// Builds the body of `func`, and gives back what `build` does.
    #[track_caller]
    pub fn define<R>(
        &mut self,
        func: Func,
        build: impl FnOnce(&mut FunctionBuilder<'_>) -> R,
    ) -> R {
        let mut builder = FunctionBuilder::new(self, func);
        let result = build(&mut builder);
        builder.finish();
        result
    }
}

impl Builder for FunctionBuilder<'_> {
    fn module(&self) -> &Module {
        self.module
    }

    fn body(&self) -> &Body {
        &self.body
    }

    fn cursor(&mut self) -> Cursor<'_> {
        Cursor {
            module: self.module,
            body: &mut self.body,
            position: &mut self.position,
        }
    }
}

impl ModuleBuilder for FunctionBuilder<'_> {
    fn module_mut(&mut self) -> &mut Module {
        self.module
    }
}
