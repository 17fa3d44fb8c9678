//! The maths library of GPU images, in `f32` and `f64`.
//!
//! Each function is written once, for either precision, as Rust that builds IR, and is built only
//! if the module uses it. It needs nothing of a target but correctly rounded arithmetic, division,
//! square root and fused multiply-add, so it gives the same bits everywhere.

mod algebraic;
mod erf;
mod exponential;
mod inverse_trigonometric;
mod logarithm;
mod polynomial;
mod term;
mod trigonometric;
mod wide;

use std::cell::RefCell;

use ompir_ir::{
    Attribute, AttributeFlag, AttributePlace, BinaryOp, Body, Builder, CastOp, Editor, Func, Inst,
    Intrinsic, Linkage, MemoryEffects, Module, Op, Signature, Type, Value, Visibility,
};
use smallvec::SmallVec;

use self::term::Term;

/// How a function is computed.
#[derive(Clone, Copy)]
enum Method {
    Unary(fn(Term<'_>) -> Term<'_>),
    Binary(for<'a> fn(Term<'a>, Term<'a>) -> Term<'a>),
    /// Needs the address of [`trigonometric::TWO_OVER_PI_BITS`].
    Periodic(for<'a> fn(Term<'a>, Term<'a>) -> Term<'a>),
    /// An intrinsic with so many operands, which the back ends have.
    Native(Intrinsic, usize),
    /// A rounding intrinsic whose result becomes an `i64`.
    ToInteger(Intrinsic),
    /// `ldexp`
    Scale,
}

/// A function by its name in C, with the operation of the IR that means the same.
struct Routine(&'static str, Method, Option<Operation>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Intrinsic(Intrinsic),
    Remainder,
}

const ROUTINES: &[Routine] = {
    use Intrinsic as I;
    use Method::{Binary, Native, Periodic, Scale, ToInteger, Unary};
    const fn or(intrinsic: Intrinsic) -> Option<Operation> {
        Some(Operation::Intrinsic(intrinsic))
    }
    &[
        Routine("exp", Unary(exponential::exp), or(I::Exp)),
        Routine("exp2", Unary(exponential::exp2), or(I::Exp2)),
        Routine("expm1", Unary(exponential::expm1), None),
        Routine("sinh", Unary(exponential::sinh), or(I::Sinh)),
        Routine("cosh", Unary(exponential::cosh), or(I::Cosh)),
        Routine("tanh", Unary(exponential::tanh), or(I::Tanh)),
        Routine("log", Unary(logarithm::log), or(I::Log)),
        Routine("log2", Unary(logarithm::log2), or(I::Log2)),
        Routine("log10", Unary(logarithm::log10), or(I::Log10)),
        Routine("log1p", Unary(logarithm::log1p), None),
        Routine("pow", Binary(logarithm::pow), or(I::Pow)),
        Routine("sin", Periodic(trigonometric::sin), or(I::Sin)),
        Routine("cos", Periodic(trigonometric::cos), or(I::Cos)),
        Routine("tan", Periodic(trigonometric::tan), or(I::Tan)),
        Routine("asin", Unary(inverse_trigonometric::asin), or(I::Asin)),
        Routine("acos", Unary(inverse_trigonometric::acos), or(I::Acos)),
        Routine("atan", Unary(inverse_trigonometric::atan), or(I::Atan)),
        Routine("atan2", Binary(inverse_trigonometric::atan2), or(I::Atan2)),
        Routine("erf", Unary(erf::erf), None),
        Routine("cbrt", Unary(algebraic::cbrt), None),
        Routine("rsqrt", Unary(algebraic::rsqrt), None),
        Routine("hypot", Binary(algebraic::hypot), None),
        Routine("fdim", Binary(algebraic::fdim), None),
        Routine("fmod", Binary(algebraic::fmod), Some(Operation::Remainder)),
        Routine("sqrt", Native(I::Sqrt, 1), None),
        Routine("fabs", Native(I::FAbs, 1), None),
        Routine("floor", Native(I::Floor, 1), None),
        Routine("ceil", Native(I::Ceil, 1), None),
        Routine("trunc", Native(I::Trunc, 1), None),
        Routine("round", Native(I::Round, 1), None),
        Routine("roundeven", Native(I::RoundEven, 1), None),
        Routine("rint", Native(I::Rint, 1), None),
        Routine("nearbyint", Native(I::NearbyInt, 1), None),
        Routine("copysign", Native(I::CopySign, 2), None),
        Routine("fmin", Native(I::MinNum, 2), None),
        Routine("fmax", Native(I::MaxNum, 2), None),
        Routine("fma", Native(I::Fma, 3), None),
        Routine("lround", ToInteger(I::Round), None),
        Routine("llround", ToInteger(I::Round), None),
        Routine("lrint", ToInteger(I::Rint), None),
        Routine("llrint", ToInteger(I::Rint), None),
        Routine("ldexp", Scale, None),
        Routine("scalbn", Scale, None),
    ]
};

/// Supplies the maths functions that `module` uses.
///
/// Declarations under the names of C (`expf`), CUDA (`__nv_expf`) and ROCm (`__ocml_exp_f32`) get
/// bodies. `frem` and the intrinsics that no GPU has, such as `llvm.exp`, become calls.
pub fn link(module: &mut Module) {
    multiply_out_squares(module);
    let mut library = Library {
        module,
        routines: Vec::new(),
        reduction_table: None,
    };
    for func in library.module.functions().collect::<Vec<_>>() {
        if library.module.is_declaration(func) {
            library.define_if_known(func);
        } else {
            library.replace_operations(func);
        }
    }
}

/// Whether [`link`] gives a body to a declaration of this name.
pub fn defines(name: &str) -> bool {
    parse_name(name).is_some()
}

/// People write `pow(x, 2)` for `x * x`, which is exact where `pow` is only close. Once `pow` is
/// linked, the optimiser could no longer tell.
fn multiply_out_squares(module: &mut Module) {
    for func in module.functions().collect::<Vec<_>>() {
        module.edit_body(func, |body, module| {
            let is_pow = |callee| {
                module.is_declaration(callee)
                    && parse_name(module.symbol_name(callee))
                        .is_some_and(|(routine, _)| routine.0 == "pow")
            };
            let squared = |inst| {
                let &[base, exponent] = body.call_arguments(inst) else {
                    return None;
                };
                let is_call = match body.op(inst) {
                    Op::Intrinsic(Intrinsic::Pow, _) => true,
                    Op::Call(..) => module.direct_callee(body, inst).is_some_and(is_pow),
                    _ => false,
                };
                let is_square = is_call
                    && module.as_f64(exponent) == Some(2.0)
                    && body.ty(inst).is_float()
                    && body.value_type(module, base) == body.ty(inst);
                is_square.then_some((inst, base))
            };
            for (inst, base) in body.all_insts().filter_map(squared).collect::<Vec<_>>() {
                body.rewrite(inst, Op::Binary(BinaryOp::FMul), &[base, base], &[]);
            }
        });
    }
}

/// The function and precision that a symbol's name stands for.
fn parse_name(name: &str) -> Option<(&'static Routine, Type)> {
    let find = |stem: &str, ty| Some((ROUTINES.iter().find(|routine| routine.0 == stem)?, ty));
    let suffixed = |rest: &str, single, double| {
        let with = |suffix, ty| find(rest.strip_suffix(suffix)?, ty);
        with(double, Type::F64).or_else(|| with(single, Type::F32))
    };
    if let Some(rest) = name.strip_prefix("__ocml_") {
        suffixed(rest.strip_prefix("native_").unwrap_or(rest), "_f32", "_f64")
    } else if let Some(rest) = name.strip_prefix("llvm.") {
        suffixed(rest, ".i64.f32", ".i64.f64")
    } else {
        suffixed(
            ["__nv_fast_", "__nv_"]
                .iter()
                .find_map(|prefix| name.strip_prefix(prefix))
                .unwrap_or(name),
            "f",
            "",
        )
    }
}

impl Method {
    fn signature(self, ty: Type) -> Signature {
        match self {
            Self::Unary(_) | Self::Periodic(_) => Signature::new(ty, [ty]),
            Self::Binary(_) => Signature::new(ty, [ty, ty]),
            Self::Native(_, operands) => Signature::new(ty, vec![ty; operands]),
            Self::ToInteger(_) => Signature::new(Type::I64, [ty]),
            Self::Scale => Signature::new(ty, [ty, Type::I32]),
        }
    }
}

struct Library<'m> {
    module: &'m mut Module,
    /// The functions defined so far.
    routines: Vec<(&'static str, Type, Func)>,
    reduction_table: Option<Value>,
}

impl Library<'_> {
    fn define_if_known(&mut self, func: Func) {
        let Some((routine, ty)) = parse_name(self.module.symbol_name(func)) else {
            return;
        };
        if *self.module.signature(func) == routine.1.signature(ty) {
            self.define(func, routine, ty);
        }
    }

    fn function(&mut self, routine: &'static Routine, ty: Type) -> Func {
        if let Some(found) = self
            .routines
            .iter()
            .find(|found| (found.0, found.1) == (routine.0, ty))
        {
            return found.2;
        }
        let func = self
            .module
            .add_function("maths", self.module.function_type(routine.1.signature(ty)));
        self.define(func, routine, ty);
        func
    }

    fn define(&mut self, func: Func, &Routine(name, method, _): &Routine, ty: Type) {
        let table = matches!(method, Method::Periodic(_)).then(|| self.reduction_table());
        let module = &mut *self.module;
        let mut body = Body::new(&module.signature(func).params);
        let params: SmallVec<[Value; 3]> = body.params().map(Value::from).collect();
        let entry = body.append_new_block(None);
        let editor = RefCell::new(Editor::at_end(module, &mut body, entry));
        let param = |index: usize| Term::new(&editor, params[index]);
        let result = match method {
            Method::Unary(compute) => compute(param(0)).value(),
            Method::Binary(compute) => compute(param(0), param(1)).value(),
            Method::Periodic(compute) => {
                compute(param(0), Term::new(&editor, table.expect("made above"))).value()
            }
            Method::Native(intrinsic, _) => editor.borrow_mut().intrinsic(intrinsic, &params),
            Method::ToInteger(rounding) => param(0).apply(rounding, &[]).convert(Type::I64).value(),
            Method::Scale => editor.borrow_mut().intrinsic(Intrinsic::Ldexp, &params),
        };
        editor.borrow_mut().ret(result);

        // Under a name of C's, LLVM's tools would take the body for the library's own.
        module.rename(func, &format!("__ompir_{name}_f{}", module.size_of(ty) * 8));
        let flags = [AttributeFlag::NoUnwind, AttributeFlag::WillReturn].map(Attribute::from);
        let attributes = flags
            .into_iter()
            .chain([Attribute::Memory(MemoryEffects::empty())]);
        let attributes = module
            .attribute_list(attributes.map(|attribute| (AttributePlace::Function, attribute)));
        let function = &mut module[func];
        (function.body, function.attributes) = (Some(body), attributes);
        (function.symbol.linkage, function.symbol.visibility) =
            (Linkage::Internal, Visibility::Default);
        function.symbol.metadata = Default::default();
        self.routines.push((name, ty, func));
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

    fn replace_operations(&mut self, func: Func) {
        let Some(body) = &self.module[func].body else {
            return;
        };
        let needed = |inst| {
            let operation = match body.op(inst) {
                Op::Intrinsic(intrinsic, _) => Operation::Intrinsic(intrinsic),
                Op::Binary(BinaryOp::FRem) => Operation::Remainder,
                _ => return None,
            };
            let precision = match self.module.scalar_type(body.ty(inst)) {
                Type::F16 | Type::BF16 | Type::F32 => Type::F32,
                Type::F64 => Type::F64,
                _ => return None,
            };
            Some((
                inst,
                ROUTINES
                    .iter()
                    .find(|routine| routine.2 == Some(operation))?,
                precision,
            ))
        };
        for (inst, routine, precision) in body.all_insts().filter_map(needed).collect::<Vec<_>>() {
            let callee = self.function(routine, precision);
            self.module.edit_body(func, |body, module| {
                call_for_each_element(Editor::before(module, body, inst), inst, callee)
            });
        }
    }
}

fn call_for_each_element(mut editor: Editor<'_>, inst: Inst, callee: Func) {
    let (module, ty, operands) = (
        editor.module,
        editor.body.ty(inst),
        editor.body.operand_list(inst),
    );
    let call = |editor: &mut Editor<'_>, scalars: &[Value]| {
        let precision = module.signature(callee).result;
        let arguments: SmallVec<[Value; 2]> = scalars
            .iter()
            .map(|&scalar| editor.cast(CastOp::FpExt, scalar, precision))
            .collect();
        let result = editor.call(callee, &arguments);
        editor.cast(CastOp::FpTrunc, result, module.scalar_type(ty))
    };
    let result = match module.as_vector(ty) {
        None => call(&mut editor, &operands),
        Some((_, len)) => (0..len).fold(editor.poison(ty), |vector, index| {
            let scalars: SmallVec<[Value; 2]> = operands
                .iter()
                .map(|&operand| editor.extract_element(operand, index))
                .collect();
            let element = call(&mut editor, &scalars);
            editor.insert_element(vector, element, index)
        }),
    };
    editor.replace(inst, result);
}
