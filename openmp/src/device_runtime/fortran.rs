//! The parts of flang's runtime that take descriptors.
//!
//! They are built here, and are not `.ll`, since most are wanted for many types and some depend on
//! the module's own derived types. Only those that the module calls are built. They may call the
//! [library](super::library), which has the rest of flang's runtime.

mod assign;
mod constructor;
mod derived;
mod descriptor;
mod inquiry;
mod number;
mod print;
mod reduce;

use ompir_ir::{
    AttributeFlag, AttributePlace, Builder, Error, ErrorKind, Func, FunctionBuilder, Linkage,
    Module, ModuleBuilder, Signature, Type, Value,
};

use self::derived::{DerivedTypes, Operation};
use self::descriptor::Descriptor;
use crate::abi::fortran::{Param, Routine};
use crate::common::CallGraph;

/// Inlining a routine folds its descriptors away, but each copy takes time to compile.
const MOST_INLINED_CALLS: usize = 3;

type Code<'a> = FunctionBuilder<'a>;

/// Defines the routines that the module calls. Says whether `graph` is then out of date.
pub(super) fn define(module: &mut Module, graph: &CallGraph) -> Result<bool, Error> {
    let prints = print::give_statements_room(module, graph)?;
    let wanted: Vec<(Func, Routine)> = module
        .functions()
        .filter(|&func| module.is_declaration(func) && graph.is_referenced(func))
        .filter_map(|func| Some((func, Routine::named(module.symbol_name(func))?)))
        .collect();
    if wanted.is_empty() {
        return Ok(prints);
    }
    let types = DerivedTypes::of(module)?;
    for (func, routine) in wanted {
        check_signature(module, func, routine.signature())?;
        module.define(func, |b| build(b, routine, &types));
        ompir_opt::link::internalise(module, func);
        let is_large = matches!(
            routine,
            Routine::Partial(_) | Routine::PrintArray | Routine::PushValue
        );
        if is_large || graph.calls(func).len() > MOST_INLINED_CALLS {
            module.add_attribute(func, AttributePlace::Function, AttributeFlag::NoInline);
        }
    }
    types.define_operations(module);
    Ok(true)
}

fn check_signature(module: &Module, func: Func, signature: Signature) -> Result<(), Error> {
    let expected = module.function_type(signature);
    if module[func].ty == expected {
        return Ok(());
    }
    let (name, expected) = (module.symbol_name(func), module.display_type(expected));
    let message = format!("in flang 22's runtime, @{name} is {expected}");
    Err(Error::new(ErrorKind::Invalid, message).at(module[func].symbol.origin))
}

fn build(b: &mut Code<'_>, routine: Routine, types: &DerivedTypes) {
    let given = Arguments(routine.params());
    let (result, array) = (Param::Result, Param::Array);
    match routine {
        Routine::Assign(assignment) => {
            let [to, from] = [result, array].map(|param| given.descriptor(b, param));
            assign::assign(b, types, to, from, assignment);
        }
        Routine::CopyIn => {
            let [copy, original] = [result, array].map(|param| given.descriptor(b, param));
            assign::duplicate(b, copy, original);
        }
        Routine::CopyOut => {
            let [original, copy] = [result, array].map(|param| given.descriptor(b, param));
            assign::copy_back(b, original, copy);
        }
        Routine::Initialise | Routine::Destroy => {
            let operation = match routine {
                Routine::Initialise => Operation::Initialise,
                _ => Operation::Destroy,
            };
            let object = given.descriptor(b, result);
            types.apply(b, operation, object);
        }
        Routine::BeginArray => constructor::begin(b, given),
        Routine::PushValue => constructor::push(b, given, types),
        Routine::PushBytes => constructor::push_bytes(b, given),
        Routine::IsContiguous => inquiry::is_contiguous(b, given),
        Routine::Size => inquiry::size(b, given),
        Routine::Extent => inquiry::extent(b, given),
        Routine::LowerBound => inquiry::lower_bound(b, given),
        Routine::Trim => inquiry::trim(b, given),
        Routine::PrintArray => print::array(b, given),
        Routine::Total(reduction, element) => reduce::total(b, given, reduction, element),
        Routine::Partial(reduction) => reduce::partial(b, given, reduction),
        Routine::DotProduct(element) => reduce::dot_product(b, given, element),
    }
    if !b.is_terminated() {
        b.ret_void();
    }
}

/// The parameters of the routine that is being built.
#[derive(Clone, Copy)]
struct Arguments(&'static [Param]);

impl Arguments {
    fn find(self, b: &mut Code<'_>, wanted: Param) -> Option<Value> {
        let index = self.0.iter().position(|&param| param == wanted)?;
        Some(b.param(index))
    }

    fn get(self, b: &mut Code<'_>, wanted: Param) -> Value {
        self.find(b, wanted).expect("the routine has the parameter")
    }

    fn descriptor(self, b: &mut Code<'_>, wanted: Param) -> Descriptor {
        Descriptor(self.get(b, wanted))
    }
}

/// Whether the optimiser may copy a shared function into its callers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Inlining {
    Allowed,
    Never,
}

/// Calls a function that several routines share. The first call has `build` make it, from its
/// parameters.
fn shared<const N: usize>(
    b: &mut Code<'_>,
    (name, result, inlining): (&str, Type, Inlining),
    arguments: [Value; N],
    build: impl FnOnce(&mut Code<'_>, [Value; N]),
) -> Value {
    let name = format!("__ompir_fortran.{name}");
    let signature = Signature::new(result, arguments.map(|argument| b.type_of(argument)));
    let module = b.module_mut();
    let func = module.declare_function(&name, signature);
    if module.is_declaration(func) {
        module[func].symbol.linkage = Linkage::Internal;
        if inlining == Inlining::Never {
            module.add_attribute(func, AttributePlace::Function, AttributeFlag::NoInline);
        }
        module.define(func, |b| {
            let params = std::array::from_fn(|index| b.param(index));
            build(b, params);
            if !b.is_terminated() {
                b.ret_void();
            }
        });
    }
    b.call(func, &arguments)
}

/// Calls a function of the library, which the module may have declared with another type.
fn call_library(b: &mut Code<'_>, name: &str, result: Type, arguments: &[Value]) -> Value {
    let params = arguments.iter().map(|&argument| b.type_of(argument));
    let ty = b.module().function_type(Signature::new(result, params));
    let declared = b.module().find_function(name);
    let callee = declared.unwrap_or_else(|| b.module_mut().add_function(name, ty));
    b.call_indirect(ty, b.address_of(callee), arguments)
}

/// Stops the kernel with a message.
fn fail(b: &mut Code<'_>, problem: &str) {
    let message = b.c_string(format!("fatal Fortran runtime error: {problem}"));
    call_library(b, "__ompir_fail", Type::VOID, &[message]);
    b.unreachable();
}

fn fail_if(b: &mut Code<'_>, condition: Value, problem: &str) {
    b.if_then(condition, |b| fail(b, problem));
}
