//! The maths library of GPU images, in `f32` and `f64`.
//!
//! Each function is written once, for either precision, as Rust that builds IR, and is built only
//! if the module uses it. It needs nothing of a target but correctly rounded arithmetic, division,
//! square root and fused multiply-add, so it gives the same bits everywhere.
//!
//! A function's *routine* takes and gives plain scalars. A declaration that has them in another
//! form (`convention`) becomes an adapter that calls the routine.

mod algebraic;
mod bessel;
mod complex;
mod convention;
mod erf;
mod exponential;
mod fit;
mod gamma;
mod inverse_hyperbolic;
mod inverse_trigonometric;
mod logarithm;
mod method;
mod operations;
mod polynomial;
mod representation;
mod term;
mod trigonometric;
mod wide;

use ompir_ir::{
    Attribute, AttributeFlag, AttributeList, AttributePlace, Body, Builder, CallConv, Editor, Func,
    Linkage, MathsFunction, MemoryEffects, Module, Type, Value, Visibility,
};
use smallvec::SmallVec;

use self::convention::Convention;
use self::method::Method;
use self::term::{Draft, Need};

/// Supplies the maths functions that `module` uses.
///
/// Declarations under the names of C (`expf`), CUDA (`__nv_expf`), ROCm (`__ocml_exp_f32`) and
/// compilers' runtimes get bodies. `frem` and the intrinsics that no GPU has, such as `llvm.exp`,
/// become calls.
pub fn link(module: &mut Module) {
    let users = module.defined_functions();
    let known = |func| Some((func, MathsFunction::named(module.symbol_name(func))?));
    let declarations = module
        .functions()
        .filter(|&func| module.is_declaration(func));
    let declarations: Vec<_> = declarations.filter_map(known).collect();
    for &func in &users {
        module.edit_body(func, operations::multiply_out_powers);
    }
    let mut library = Library {
        module,
        routines: Vec::new(),
        reduction_table: None,
    };
    for (func, (function, ty)) in declarations {
        library.answer(func, function, ty);
    }
    for func in users {
        operations::replace(&mut library, func);
    }
}

struct Library<'m> {
    module: &'m mut Module,
    /// Those defined so far.
    routines: Vec<(MathsFunction, Type, Func)>,
    reduction_table: Option<Value>,
}

impl Library<'_> {
    /// Defines the declaration `func`, unless its signature does not suit its name.
    fn answer(&mut self, func: Func, function: MathsFunction, ty: Type) {
        let shape = Method::of(function).shape();
        let is_routine = *self.module.signature(func) == shape.signature(self.module, ty)
            && self.module[func].conv == CallConv::default();
        if is_routine && self.find(function, ty).is_none() {
            self.define(func, function, ty);
        } else if let Some(convention) = Convention::of(self.module, func, shape, ty) {
            let routine = self.routine(function, ty);
            let body = convention.adapter(self.module, routine);
            let is_passing = |place, _| place != AttributePlace::Function;
            let passing = (self.module).retain_attributes(self.module[func].attributes, is_passing);
            let name = symbol_name(self.module, function, ty) + "_adapter";
            self.install(
                func,
                &name,
                body,
                passing,
                AttributeFlag::AlwaysInline.into(),
            );
        }
    }

    fn find(&self, function: MathsFunction, ty: Type) -> Option<Func> {
        let mut routines = self.routines.iter();
        Some(
            routines
                .find(|found| (found.0, found.1) == (function, ty))?
                .2,
        )
    }

    fn routine(&mut self, function: MathsFunction, ty: Type) -> Func {
        self.find(function, ty).unwrap_or_else(|| {
            let signature = Method::of(function).shape().signature(self.module, ty);
            let func = (self.module).add_function("maths", self.module.function_type(signature));
            self.define(func, function, ty);
            func
        })
    }

    fn define(&mut self, func: Func, function: MathsFunction, ty: Type) {
        let signature = self.module.signature(func);
        let mut body = Body::new(&signature.params);
        let params: SmallVec<[Value; 4]> = body.params().map(Value::from).collect();
        let entry = body.append_new_block(None);
        let needs = {
            let draft = Draft::new(Editor::at_end(self.module, &mut body, entry));
            let params: SmallVec<[_; 4]> = params.iter().map(|&param| draft.term(param)).collect();
            let results = Method::of(function).compute(&draft, &params, ty);
            draft.finish(signature.result, &results)
        };
        for (placeholder, need) in needs {
            let address = match need {
                Need::Routine(function, ty) => {
                    let callee = self.routine(function, ty);
                    self.module.address_of(callee).into()
                }
                Need::ReductionTable => self.reduction_table(),
            };
            body.replace_inst(placeholder, address);
        }
        let (name, none) = (
            symbol_name(self.module, function, ty),
            AttributeList::default(),
        );
        self.install(
            func,
            &name,
            body,
            none,
            Attribute::Memory(MemoryEffects::empty()),
        );
        self.routines.push((function, ty, func));
    }

    fn install(
        &mut self,
        func: Func,
        name: &str,
        body: Body,
        kept: AttributeList,
        added: Attribute,
    ) {
        let module = &mut *self.module;
        module.rename(func, name);
        let attributes = [
            AttributeFlag::NoUnwind.into(),
            AttributeFlag::WillReturn.into(),
            added,
        ]
        .into_iter()
        .fold(kept, |list, attribute| {
            module.with_attribute(list, AttributePlace::Function, attribute)
        });
        let function = &mut module[func];
        (function.body, function.attributes) = (Some(body), attributes);
        (function.symbol.linkage, function.symbol.visibility) =
            (Linkage::Internal, Visibility::Default);
        function.symbol.metadata = Default::default();
    }

    fn reduction_table(&mut self) -> Value {
        let module = &mut *self.module;
        *self.reduction_table.get_or_insert_with(|| {
            let words = trigonometric::TWO_OVER_PI_BITS
                .map(|word| module.const_int(Type::I64, word.into()));
            let table = module
                .add_constant_data("__ompir_two_over_pi", module.const_array(Type::I64, &words));
            module.address_of(table).into()
        })
    }
}

/// Under a name of C's, LLVM's tools would take the body for the library's own.
fn symbol_name(module: &Module, function: MathsFunction, ty: Type) -> String {
    format!("__ompir_{}_f{}", function.name(), module.size_of(ty) * 8)
}

/// The struct or array of type `ty` that has these members.
fn aggregate(b: &mut Editor<'_>, ty: Type, members: impl IntoIterator<Item = Value>) -> Value {
    (0..)
        .zip(members)
        .fold(b.poison(ty), |so_far, (index, member)| {
            b.insert_value(so_far, member, &[index])
        })
}
