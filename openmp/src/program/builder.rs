//! The builder, and the steps that all constructs are made of.

mod binding;
mod confine;
mod described;
mod directive;
mod ident;
mod integer;
mod nesting;
mod outline;
mod per_target;
mod rebind;
mod record;
mod region;
mod scope;
mod word;

use ompir_ir::{
    AttributeFlag, AttributePlace, Body, Builder, Cursor, Editor, Error, ErrorKind, Func, Inst,
    Intrinsic, Linkage, Module, ModuleBuilder, Op, Operand, Origin, Position, RuntimeCall,
    Signature, Type, Value,
};

pub(crate) use self::binding::{Binding, Extent};
use self::described::Described;
pub use self::directive::Directive;
pub(crate) use self::ident::Site;
pub(crate) use self::outline::{Fragment, Prologue};
pub use self::region::{Cancel, Cancellation};
pub(crate) use self::region::{Order, Region, Way};
pub(crate) use self::scope::Mark;
use self::scope::Scopes;
use crate::Program;

/// An array of [`Operand`]s, from values and literals.
macro_rules! operands {
    ($($operand:expr),* $(,)?) => { [$(ompir_ir::Operand::from($operand)),*] };
}
pub(crate) use operands;

/// A front end's closure, with its type erased so that each construct is compiled once. It is
/// given the values of the loop indices, if there are any.
pub(crate) type Code<'a, 'p> = Box<dyn FnOnce(&mut OmpBuilder<'p>, &[Value]) + 'a>;

/// Builds one function of a [`Program`]: instructions through [`Builder`], and OpenMP's
/// constructs through its own methods.
///
/// A construct takes its clauses and a closure, runs the closure once to build its body, and
/// gives back what the closure does. The body may use any value from outside it. It must not
/// branch out or return, and its own values end with it.
///
/// A clause such as `private` names memory by its address. Inside the body that same address
/// stands for the copy, and so does any address in the item that was computed from it.
///
/// A misuse is remembered with the caller's location, and reported when the program is lowered.
#[derive(Debug)]
pub struct OmpBuilder<'p> {
    pub(crate) program: &'p mut Program,
    func: Func,
    body: Body,
    position: Position,
    /// The finalization stack, innermost last.
    pub(crate) regions: Vec<Region>,
    scopes: Scopes,
    described: Described,
    /// The constant addresses that an open scope binds to something else.
    rebound_constants: Vec<Value>,
    /// Stands for the runtime's number of this thread until the function or fragment is complete.
    thread_id: Inst,
}

impl Program {
    /// Builds the body of `func`, and gives back what `build` does.
    #[track_caller]
    pub fn define<R>(&mut self, func: Func, build: impl FnOnce(&mut OmpBuilder<'_>) -> R) -> R {
        let mut builder = OmpBuilder::new(self, func);
        let result = build(&mut builder);
        builder.finish();
        result
    }

    /// Builds the function `name`, which other modules can see. To get a result from `build`, or
    /// for functions that call each other, use [`Module::declare_function`] and [`Program::define`].
    #[track_caller]
    pub fn function(
        &mut self,
        name: &str,
        signature: Signature,
        build: impl FnOnce(&mut OmpBuilder<'_>),
    ) -> Func {
        let func = self.module.declare_function(name, signature);
        self.define(func, build);
        func
    }

    /// Builds a function that other modules cannot see, such as a callback of an
    /// [`Item`](crate::Item). Its name gets a suffix if it is taken.
    #[track_caller]
    pub fn internal_function(
        &mut self,
        name: &str,
        signature: Signature,
        build: impl FnOnce(&mut OmpBuilder<'_>),
    ) -> Func {
        let func = self
            .module
            .add_function(name, self.module.function_type(signature));
        self.module[func].symbol.linkage = Linkage::Internal;
        self.define(func, build);
        func
    }

    /// Builds a function that the runtime calls back. Nothing may unwind out of it.
    pub(crate) fn callback(
        &mut self,
        name: &str,
        signature: Signature,
        build: impl FnOnce(&mut OmpBuilder<'_>),
    ) -> Func {
        let func = self.internal_function(name, signature, build);
        self.module
            .add_attribute(func, AttributePlace::Function, AttributeFlag::NoUnwind);
        func
    }
}

impl Builder for OmpBuilder<'_> {
    fn module(&self) -> &Module {
        &self.program.module
    }

    fn body(&self) -> &Body {
        &self.body
    }

    fn cursor(&mut self) -> Cursor<'_> {
        Cursor {
            module: &self.program.module,
            body: &mut self.body,
            position: &mut self.position,
        }
    }
}

impl ModuleBuilder for OmpBuilder<'_> {
    fn module_mut(&mut self) -> &mut Module {
        &mut self.program.module
    }
}

impl<'p> OmpBuilder<'p> {
    #[track_caller]
    pub(crate) fn new(program: &'p mut Program, func: Func) -> Self {
        let (mut body, position) = Position::start_body(&mut program.module, func);
        let thread_id = body.create_inst(Op::Freeze, Type::I32, &[], &[]);
        Self {
            program,
            func,
            described: Described::new(&body),
            body,
            position,
            regions: Vec::new(),
            scopes: Scopes::default(),
            rebound_constants: Vec::new(),
            thread_id,
        }
    }

    pub(crate) fn finish(mut self) {
        self.body
            .all_insts()
            .for_each(|inst| self.check_visibility(inst));
        self.body.close_unreached_blocks();
        if self.body.is_used(self.thread_id) {
            let site = self.ident(Site::Plain);
            let query = self
                .program
                .module
                .runtime_function(RuntimeCall::GlobalThreadNum);
            let entry = self.body.entry();
            let first = self
                .body
                .insts(entry)
                .find(|&inst| !matches!(self.body.op(inst), Op::Alloca(..)));
            let mut editor = match first {
                Some(first) => Editor::before(&self.program.module, &mut self.body, first),
                None => Editor::at_end(&self.program.module, &mut self.body, entry),
            };
            let thread_id = editor.call(query, &[site]);
            editor.named("thread", thread_id);
            self.body.replace_uses(self.thread_id, thread_id);
        }
        self.program.module[self.func].body = Some(self.body);
    }

    /// The function being built.
    pub fn func(&self) -> Func {
        self.func
    }

    /// The program, to build another function or to declare something meanwhile.
    pub fn program(&mut self) -> &mut Program {
        self.program
    }

    /// Whether this code runs on a device. Lowering makes it a constant and drops the branches
    /// that it rules out, so they may call what the other side lacks.
    #[track_caller]
    pub fn is_device(&mut self) -> Value {
        self.intrinsic(Intrinsic::IsDevice, &[])
    }

    /// Blames the caller for whatever `build` emits or gets wrong.
    #[track_caller]
    pub(crate) fn for_caller<R>(&mut self, build: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.position.origin;
        self.set_culprit(outer.or(Some(Origin::caller())));
        let result = build(self);
        self.set_culprit(outer);
        result
    }

    /// `None` has each method of the builder blame its own caller.
    pub(crate) fn set_culprit(&mut self, culprit: Option<Origin>) {
        self.position.origin = culprit;
        self.program.module.set_culprit(culprit);
    }

    /// Builds a directive that has no body.
    #[track_caller]
    pub(crate) fn directive<R>(
        &mut self,
        directive: Directive,
        build: impl FnOnce(&mut Self) -> R,
    ) -> R {
        self.for_caller(|b| {
            b.check_nesting(directive);
            build(b)
        })
    }

    /// Builds a construct around the front end's `body`, which `build` must run.
    #[track_caller]
    pub(crate) fn construct<R>(
        &mut self,
        directive: Directive,
        body: impl FnOnce(&mut Self, &[Value]) -> R,
        build: impl for<'a> FnOnce(&mut Self, Code<'a, 'p>),
    ) -> R {
        let mut result = None;
        self.directive(directive, |b| {
            build(b, Box::new(|b, indices| result = Some(body(b, indices))))
        });
        result.expect("every construct builds its body")
    }

    /// Like [`OmpBuilder::construct`], for a `body` that is no loop's.
    #[track_caller]
    pub(crate) fn around<R>(
        &mut self,
        directive: Directive,
        body: impl FnOnce(&mut Self) -> R,
        build: impl for<'a> FnOnce(&mut Self, Code<'a, 'p>),
    ) -> R {
        self.construct(directive, |b, _| body(b), build)
    }

    /// `value`; or a stand-in if it is of another function, which is a misuse.
    pub(crate) fn own(&self, value: Value) -> Value {
        self.body.own_value(self.module(), value)
    }

    pub(crate) fn origin(&self) -> Origin {
        self.position.origin.unwrap_or_default()
    }

    pub(crate) fn misuse(&self, message: impl Into<String>) {
        self.report(Error::new(ErrorKind::Invalid, message));
    }

    pub(crate) fn report(&self, error: Error) {
        self.module().record_error(
            error
                .at(self.origin())
                .in_function(self.module().symbol_name(self.func)),
        );
    }

    /// A name for a function or a variable that belongs to this function.
    pub(crate) fn derived_name(&self, role: &str) -> String {
        format!("{}.{role}", self.module().symbol_name(self.func))
    }

    /// Builds a function of this one that the runtime calls back. The same caller takes the blame.
    pub(crate) fn callback(
        &mut self,
        role: &str,
        signature: Signature,
        build: impl FnOnce(&mut OmpBuilder<'_>),
    ) -> Func {
        let (name, origin) = (self.derived_name(role), self.position.origin);
        self.program.callback(&name, signature, |b| {
            b.position.origin = origin;
            build(b);
        })
    }

    pub(crate) fn thread_id(&self) -> Value {
        self.thread_id.into()
    }

    /// Calls the runtime. A literal gets the type of its parameter, so `0` is also null.
    pub(crate) fn runtime(&mut self, call: RuntimeCall, arguments: &[Operand]) -> Value {
        let callee = self.program.module.runtime_function(call);
        let resolve = |(index, &argument): (usize, &Operand)| {
            let wanted = self.module().signature(callee).params.get(index).copied();
            self.cursor().resolve(argument, wanted)
        };
        let arguments: Vec<Value> = arguments.iter().enumerate().map(resolve).collect();
        self.call(callee, &arguments)
    }

    /// The address of `func`, or else null.
    pub(crate) fn address_or_null(&self, func: Option<Func>) -> Value {
        func.map_or(self.zero(Type::PTR), |func| self.address_of(func))
    }

    /// Like [`OmpBuilder::runtime_at`], for a call that is part of nothing special.
    pub(crate) fn kmpc(&mut self, call: RuntimeCall, rest: &[Operand]) -> Value {
        self.runtime_at(Site::Plain, call, rest)
    }

    /// Calls one of the many entry points that begin with a location and a thread.
    pub(crate) fn runtime_at(&mut self, site: Site, call: RuntimeCall, rest: &[Operand]) -> Value {
        let start = operands![self.ident(site), self.thread_id()];
        self.runtime(call, &[&start, rest].concat())
    }
}
