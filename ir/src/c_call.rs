//! Calls to C functions, described in C's terms and lowered as each target's ABI says.

mod classify;
mod union;

use self::classify::{Classifier, Passing};
use crate::{
    Attribute, AttributeFlag, AttributePlace, Builder, CallSite, CastOp, Error, ErrorKind,
    ModuleBuilder, Op, Origin, Signature, Signedness, Target, Type, TypeAttribute, Value,
};

/// The type of a C function's parameter or result.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum CType {
    /// `void`, for a result.
    Void,
    /// `bool`, whose values are [`Type::I1`].
    Bool,
    /// A signed integer of 8, 16, 32 or 64 bits.
    Signed(Type),
    /// An unsigned integer of 8, 16, 32 or 64 bits.
    Unsigned(Type),
    /// `float`
    Float,
    /// `double`
    Double,
    /// Any pointer.
    Pointer,
    /// A struct of those scalars, arrays, structs and unions. Its values are given by their addresses.
    Struct(Type),
    /// A union of the same, from [`Module::union_type`](crate::Module::union_type). Its values too
    /// are given by their addresses.
    Union(Type),
}

impl CType {
    /// `int`
    pub const INT: Self = Self::Signed(Type::I32);

    fn ty(self) -> Type {
        match self {
            Self::Void => Type::VOID,
            Self::Bool => Type::I1,
            Self::Float => Type::F32,
            Self::Double => Type::F64,
            Self::Pointer => Type::PTR,
            Self::Signed(ty) | Self::Unsigned(ty) | Self::Struct(ty) | Self::Union(ty) => ty,
        }
    }

    fn is_record(self) -> bool {
        matches!(self, Self::Struct(_) | Self::Union(_))
    }

    /// What C passes for this type where no parameter is declared.
    fn promoted(self) -> Self {
        match self {
            Self::Float => Self::Double,
            _ if self.is_narrow() => Self::INT,
            _ => self,
        }
    }

    fn is_narrow(self) -> bool {
        matches!(self.ty(), Type::I1 | Type::I8 | Type::I16)
    }

    fn signedness(self) -> Signedness {
        Signedness::signed_if(matches!(self, Self::Signed(_)))
    }
}

/// A C function's prototype, for [`ModuleBuilder::call_c`].
///
/// ```
/// use ompir::ir::{CSignature, CType};
/// use ompir::{Builder, Module, ModuleBuilder, Signature, Target, Type};
///
/// let mut module = Module::new(Target::X86_64Linux);
/// let div_t = module.struct_type([Type::I32, Type::I32]);
/// let div = CSignature::new(CType::Struct(div_t), [CType::INT, CType::INT]);
/// let remainder = module.declare_function("remainder_of", Signature::new(Type::I32, [Type::I32; 2]));
/// module.define(remainder, |b| {
///     let arguments = [b.param(0), b.param(1)];
///     let both = b.call_c("div", &div, &arguments);
///     let field = b.field_address(div_t, both, 1);
///     let result = b.load(Type::I32, field);
///     b.ret(result);
/// });
/// module.finish()?;
/// # Ok::<(), ompir::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct CSignature {
    result: CType,
    params: Vec<CType>,
    further: Option<Vec<CType>>,
}

impl CSignature {
    /// A prototype without `...`.
    pub fn new(result: CType, params: impl IntoIterator<Item = CType>) -> Self {
        Self {
            result,
            params: params.into_iter().collect(),
            further: None,
        }
    }

    /// The same prototype with `...`, for a call whose further arguments have these types. They
    /// are promoted as in C.
    #[must_use]
    pub fn variadic(self, further: impl IntoIterator<Item = CType>) -> Self {
        Self {
            further: Some(further.into_iter().collect()),
            ..self
        }
    }
}

/// A call in the IR's terms, ready but for its callee.
struct Lowered {
    signature: Signature,
    arguments: Vec<Value>,
    attributes: Vec<(AttributePlace, Attribute)>,
    /// Where a struct result ends up.
    result_slot: Option<Value>,
}

#[track_caller]
pub(crate) fn call_named(
    builder: &mut impl ModuleBuilder,
    name: &str,
    signature: &CSignature,
    arguments: &[Value],
) -> Value {
    if let Some(stand_in) = refuse_unknown_abi(builder) {
        return stand_in;
    }
    let call = match Lowered::new(builder, signature, arguments) {
        Ok(call) => call,
        Err(why) => return builder.cursor().misuse(why),
    };
    let module = builder.module_mut();
    let callee = module.declare_function(name, call.signature.clone());
    let is_declared = |place| !matches!(place, AttributePlace::Param(index) if index as usize >= call.signature.params.len());
    for &(place, attribute) in call.attributes.iter().filter(|entry| is_declared(entry.0)) {
        module.add_attribute(callee, place, attribute);
    }
    let address = builder.address_of(callee);
    call.emit(builder, address)
}

#[track_caller]
pub(crate) fn call_address(
    builder: &mut impl Builder,
    callee: Value,
    signature: &CSignature,
    arguments: &[Value],
) -> Value {
    if let Some(stand_in) = refuse_unknown_abi(builder) {
        return stand_in;
    }
    match Lowered::new(builder, signature, arguments) {
        Ok(call) => call.emit(builder, callee),
        Err(why) => builder.cursor().misuse(why),
    }
}

/// Gives a value to go on with, if the call cannot be made.
#[track_caller]
fn refuse_unknown_abi(builder: &impl Builder) -> Option<Value> {
    let module = builder.module();
    let triple = match module.target() {
        Some(target) => target.c_abi().is_none().then_some(target.triple()),
        None => module.header.triple.as_deref(),
    }?;
    let message = format!("ompir lacks the C ABI of {triple}, which `call_c` needs");
    module.record_error(Error::new(ErrorKind::Unsupported, message).at(Origin::caller()));
    Some(builder.poison(Type::I32))
}

impl Lowered {
    #[track_caller]
    fn new(
        builder: &mut impl Builder,
        signature: &CSignature,
        arguments: &[Value],
    ) -> Result<Self, String> {
        let further = signature.further.as_deref().unwrap_or_default();
        for ty in [&[signature.result], &signature.params[..], further].concat() {
            builder.module().own_type(ty.ty());
        }
        let wanted = signature.params.len() + further.len();
        if arguments.len() != wanted {
            return Err(format!(
                "the call has {} arguments, but the C signature has {wanted}",
                arguments.len()
            ));
        }
        let mut classifier =
            Classifier::new(builder.module().target().and_then(Target::c_abi), signature);
        let mut call = Self {
            signature: Signature::new(Type::VOID, []),
            arguments: Vec::new(),
            attributes: Vec::new(),
            result_slot: None,
        };
        let passing = classifier.result(builder.module(), signature.result)?;
        call.prepare_result(builder, signature.result, passing);

        let (fixed, rest) = arguments.split_at(signature.params.len());
        for (&param, &argument) in signature.params.iter().zip(fixed) {
            let argument = checked(builder, param, argument);
            let passing = classifier.argument(builder.module(), param)?;
            call.pass(builder, param, passing, argument);
        }
        call.signature.params = call
            .arguments
            .iter()
            .map(|&argument| builder.type_of(argument))
            .collect();
        call.signature.is_variadic = signature.further.is_some();
        for (&given, &argument) in further.iter().zip(rest) {
            let (param, mut argument) = (given.promoted(), checked(builder, given, argument));
            if param != given {
                argument = builder.convert(argument, param.ty(), given.signedness());
            }
            let passing = classifier.further_argument(builder.module(), param)?;
            call.pass(builder, param, passing, argument);
        }
        Ok(call)
    }

    #[track_caller]
    fn prepare_result(&mut self, builder: &mut impl Builder, result: CType, passing: Passing) {
        let ty = result.ty();
        if result.is_record() {
            let slot = roomy_slot(builder, ty);
            builder.cursor().note_pointee(slot, ty);
            self.result_slot = Some(slot);
        }
        match (passing, self.result_slot) {
            (Passing::Scalar(extension), _) => {
                self.signature.result = ty;
                self.attributes
                    .extend(extension.map(|flag| (AttributePlace::Result, flag.into())));
            }
            (Passing::As(carrier, _) | Passing::Spread(carrier), _) => {
                self.signature.result = carrier
            }
            (Passing::Copy(_, align, space), Some(slot)) => {
                let address = builder.cast(CastOp::AddrSpaceCast, slot, Type::ptr(space));
                self.push(
                    address,
                    [
                        Attribute::Typed(TypeAttribute::StructRet, ty),
                        Attribute::Align(align),
                    ],
                );
            }
            _ => {}
        }
    }

    #[track_caller]
    fn pass(
        &mut self,
        builder: &mut impl Builder,
        param: CType,
        passing: Passing,
        argument: Value,
    ) {
        let ty = param.ty();
        match passing {
            Passing::Nothing => {}
            Passing::Scalar(extension) => self.push(argument, extension.map(Attribute::Flag)),
            Passing::As(carrier, attribute) => {
                let copy = copy_of(builder, ty, argument);
                self.push(builder.load(carrier, copy), attribute);
            }
            Passing::Spread(carrier) => {
                let copy = copy_of(builder, ty, argument);
                let whole = builder.load(carrier, copy);
                for field in 0..builder.module().member_count(carrier).unwrap_or(0) {
                    self.push(builder.extract_value(whole, &[field as u32]), None);
                }
            }
            Passing::Copy(kind, align, space) => {
                let copy = copy_of(builder, ty, argument);
                let attributes =
                    kind.map(|kind| [Attribute::Typed(kind, ty), Attribute::Align(align)]);
                let address = builder.cast(CastOp::AddrSpaceCast, copy, Type::ptr(space));
                self.push(address, attributes.into_iter().flatten());
            }
        }
    }

    fn push(&mut self, argument: Value, attributes: impl IntoIterator<Item = Attribute>) {
        let place = AttributePlace::Param(self.arguments.len() as u32);
        self.attributes
            .extend(attributes.into_iter().map(|attribute| (place, attribute)));
        self.arguments.push(argument);
    }

    #[track_caller]
    fn emit(mut self, builder: &mut impl Builder, callee: Value) -> Value {
        let (module, result_type) = (builder.module(), self.signature.result);
        let site = CallSite::with_attributes(module.attribute_list(self.attributes));
        let op = Op::Call(module.function_type(self.signature), site);
        self.arguments.insert(0, callee);
        let result = Value::from(builder.emit(op, result_type, &self.arguments, &[]));
        if let Some(slot) = self.result_slot.filter(|_| result_type != Type::VOID) {
            builder.store(result, slot);
        }
        self.result_slot.unwrap_or(result)
    }
}

#[track_caller]
fn checked(builder: &mut impl Builder, param: CType, argument: Value) -> Value {
    let (ty, what) = match param {
        CType::Struct(_) => (Type::PTR, "the address of a struct argument"),
        CType::Union(_) => (Type::PTR, "the address of a union argument"),
        _ => (param.ty(), "the C parameter"),
    };
    builder.cursor().resolve_exactly(argument.into(), ty, what)
}

/// A slot for a `ty`, or for whatever carries one in registers: a whole number of 8-byte words.
#[track_caller]
fn roomy_slot(builder: &mut impl Builder, ty: Type) -> Value {
    let module = builder.module();
    builder.stack_slot(module.array_type(Type::I64, module.size_of(ty).div_ceil(8)))
}

#[track_caller]
fn copy_of(builder: &mut impl Builder, ty: Type, original: Value) -> Value {
    let (copy, module) = (roomy_slot(builder, ty), builder.module());
    let (size, align) = (module.size_of(ty), module.align_of(ty));
    builder.copy_memory(copy, original, size, align);
    copy
}

fn extension_of(ty: CType) -> AttributeFlag {
    match ty.signedness() {
        Signedness::Signed => AttributeFlag::SignExt,
        Signedness::Unsigned => AttributeFlag::ZeroExt,
    }
}
