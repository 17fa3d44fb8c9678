//! Gives each part of a call's arguments a register or a place on the stack.

use cranelift_codegen::ir::{self as clif, AbiParam, ArgumentPurpose, types};
use ompir_ir::{
    Align, Attribute, AttributeFlag, AttributeList, AttributePlace, Module, Signature, Signedness,
    Type, TypeAttribute, TypeKind,
};

use super::part::Parts;
use super::{Abi, Form, Part, Registers};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Location {
    /// The argument register of this number.
    Integer(u32),
    Float(u32),
    /// So far above the stack pointer at the call.
    Stack(u64),
    /// AArch64's register for the address of a result, `x8`.
    ResultAddress,
}

#[derive(Debug)]
pub(crate) enum Results {
    Registers(Vec<Part>),
    /// Each scalar has 8 bytes of the caller's memory, whose address is passed here.
    Memory(Location),
}

/// A legalised call, or the call that a function expects.
pub(crate) struct Call<'a> {
    pub(crate) signature: &'a Signature,
    /// The variadic ones too.
    pub(crate) arguments: &'a [Type],
    /// The call's own, and those of its callee.
    pub(crate) attributes: [AttributeList; 2],
}

#[derive(Debug)]
pub(crate) struct Plan {
    abi: Abi,
    pub(crate) arguments: Vec<(Part, Location)>,
    pub(crate) results: Results,
    /// The address of a result in memory, which on x86 the callee gives back.
    pub(crate) returned_address: Option<Location>,
    /// The registers that further arguments cannot have.
    pub(crate) used: Registers,
    /// Where further arguments would start on the stack.
    pub(crate) stack_end: u64,
    /// Whether C's compilers agree with all this. Otherwise only our own functions do.
    pub(crate) follows_c: bool,
}

impl Call<'_> {
    fn typed(&self, module: &Module, place: AttributePlace, kind: TypeAttribute) -> Option<Type> {
        self.attributes
            .iter()
            .find_map(|&list| module.type_attribute(list, place, kind))
    }

    /// The type that the value at `place` had before legalisation, and its parts.
    fn parts(
        &self,
        module: &Module,
        abi: Abi,
        place: AttributePlace,
        ty: Type,
        first: usize,
    ) -> (Type, Parts) {
        let whole = self
            .typed(module, place, TypeAttribute::ElementType)
            .unwrap_or(ty);
        let is_signed = |&list| module.has_attribute(list, place, AttributeFlag::SignExt);
        let extension = Signedness::signed_if(self.attributes.iter().any(is_signed));
        (whole, Parts::of(module, abi, whole, extension, first))
    }
}

impl Plan {
    pub(crate) fn new(module: &Module, abi: Abi, call: &Call<'_>) -> Self {
        let result = call.signature.result;
        let (_, results) = call.parts(module, abi, AttributePlace::Result, result, 0);
        let (needed, limit) = (Registers::needed_by(&results.list), abi.result_registers());
        let mut plan = Self {
            abi,
            arguments: Vec::with_capacity(call.arguments.len()),
            results: Results::Registers(results.list),
            returned_address: None,
            used: Registers::default(),
            stack_end: abi.home_bytes(),
            follows_c: results.follows_c,
        };
        if needed.integers > limit.integers || needed.floats > limit.floats {
            let location = if abi.is_x86() {
                plan.take_register(false)
            } else {
                Location::ResultAddress
            };
            (plan.results, plan.follows_c) = (Results::Memory(location), false);
        }
        let mut index = 0;
        while let Some(&ty) = call.arguments.get(index) {
            let place = AttributePlace::Param(index as u32);
            let (whole, mut parts) = call.parts(module, abi, place, ty, index);
            let is_variadic = index >= call.signature.params.len();
            let is_result = result == Type::VOID
                && call
                    .typed(module, place, TypeAttribute::StructRet)
                    .is_some();
            if let Some((ty, align)) = call
                .attributes
                .iter()
                .find_map(|&list| module.by_value(list, index))
            {
                parts.list[0].form = Form::Bytes(module.size_of(ty), align);
            }
            (index, plan.follows_c) = (parts.end, plan.follows_c && parts.follows_c);
            match abi {
                Abi::Aapcs | Abi::Apple if is_result => {
                    plan.arguments
                        .push((parts.list.remove(0), Location::ResultAddress));
                }
                Abi::Aapcs | Abi::Apple => {
                    let is_aligned = |&list| {
                        let mut attributes = module.attributes(list, place);
                        attributes.any(|found| matches!(found, Attribute::Other(text) if module.text(text) == "alignstack(16)"))
                    };
                    let is_aligned = call.attributes.iter().any(is_aligned);
                    plan.place_for_arm(module, whole, parts.list, is_variadic, is_aligned);
                }
                Abi::SystemV => plan.place_for_system_v(whole, parts.list),
                Abi::Windows => plan.place_for_windows(module, whole, parts.list, is_variadic),
            }
            if is_result && abi.is_x86() {
                plan.returned_address = plan.arguments.last().map(|&(_, location)| location);
            }
        }
        plan.stack_end = plan.stack_end.next_multiple_of(8);
        plan
    }

    fn has_room_for(&self, parts: &[Part]) -> bool {
        let (needed, limit) = (Registers::needed_by(parts), self.abi.argument_registers());
        self.used.integers + needed.integers <= limit.integers
            && self.used.floats + needed.floats <= limit.floats
    }

    fn take_register(&mut self, is_float: bool) -> Location {
        let Registers { integers, floats } = self.used;
        let is_positional = self.abi == Abi::Windows;
        self.used.integers += u32::from(!is_float || is_positional);
        self.used.floats += u32::from(is_float || is_positional);
        if is_float {
            Location::Float(floats)
        } else {
            Location::Integer(integers)
        }
    }

    fn align_stack(&mut self, align: u64) {
        self.stack_end = self.stack_end.next_multiple_of(align);
    }

    /// Sizes stop at one that no call may have, so that their sum cannot wrap.
    fn put_on_stack(&mut self, part: Part, size: u64, align: u64) {
        self.align_stack(align);
        self.arguments.push((part, Location::Stack(self.stack_end)));
        self.stack_end += size.min(u32::MAX.into());
    }

    /// In the next register of its kind, or else in a slot of at least `least` bytes.
    fn put(&mut self, part: Part, least: u64) {
        if self.has_room_for(std::slice::from_ref(&part)) {
            let location = self.take_register(part.is_float());
            self.arguments.push((part, location));
        } else {
            let size = part.size().max(least);
            self.put_on_stack(part, size, size);
        }
    }

    fn place_for_system_v(&mut self, whole: Type, parts: Vec<Part>) {
        let is_torn = whole == Type::I128 && !self.has_room_for(&parts);
        if is_torn {
            self.align_stack(16);
        }
        for part in parts {
            match part.form {
                Form::Bytes(size, align) => {
                    // Cranelift keeps the stack aligned to 16 bytes and no more.
                    self.follows_c &= align <= Align::covering(16);
                    self.put_on_stack(part, size.max(1), align.bytes().max(8));
                    self.align_stack(8);
                }
                _ if is_torn => self.put_on_stack(part, 8, 8),
                _ => self.put(part, 8),
            }
        }
    }

    fn place_for_windows(
        &mut self,
        module: &Module,
        whole: Type,
        parts: Vec<Part>,
        is_variadic: bool,
    ) {
        // C passes these by address, and Cranelift would try to as well.
        self.follows_c &= module.as_vector(whole).is_none() && whole.as_int() <= Some(64);
        for part in parts {
            if part.size() > 8 {
                self.follows_c = false;
                self.used = self.abi.argument_registers();
                self.put_on_stack(part, 16, 8);
            } else if is_variadic && self.has_room_for(std::slice::from_ref(&part)) {
                // `va_arg` finds even a `double` in the integer register.
                let location = self.take_register(false);
                self.arguments.push((part, location));
            } else {
                self.put(part, 8);
            }
        }
    }

    fn place_for_arm(
        &mut self,
        module: &Module,
        whole: Type,
        parts: Vec<Part>,
        is_variadic: bool,
        is_aligned: bool,
    ) {
        // clang passes a pointer to its own copy, where LLVM would put `byval` bytes on the stack.
        self.follows_c &= !matches!(parts[0].form, Form::Bytes(..));
        let is_apple = self.abi == Abi::Apple;
        let least = if is_apple && !is_variadic { 1 } else { 8 };
        let is_block =
            whole == Type::I128 || matches!(module.type_kind(whole), TypeKind::Array(..));
        if whole == Type::I128 && !is_apple {
            self.used.integers = self.used.integers.next_multiple_of(2);
        }
        let wants_stack = is_apple && is_variadic;
        if !wants_stack && (!is_block || self.has_room_for(&parts)) {
            return parts.into_iter().for_each(|part| self.put(part, least));
        }
        // A block goes to the stack whole, and closes the registers of its kind.
        let limit = self.abi.argument_registers();
        match parts[0].is_float() {
            _ if wants_stack => {}
            true => self.used.floats = limit.floats,
            false => self.used.integers = limit.integers,
        }
        self.align_stack(if is_aligned || whole == Type::I128 {
            16
        } else {
            least
        });
        for part in parts {
            let size = part.size();
            self.put_on_stack(part, size, size);
        }
        self.align_stack(least);
    }

    /// The registers to name to Cranelift, in order: those that the plan uses, and at least `least`.
    pub(crate) fn registers(&self, least: Registers) -> Vec<(Location, AbiParam)> {
        let in_registers = || {
            self.arguments
                .iter()
                .filter(|entry| !matches!(entry.1, Location::Stack(_)))
        };
        let type_at = |location| {
            in_registers()
                .find(|entry| entry.1 == location)
                .map(|entry| entry.0.ty())
        };
        let integer = |number| {
            let ty = type_at(Location::Integer(number)).filter(|ty| ty.is_int());
            (
                Location::Integer(number),
                AbiParam::new(ty.unwrap_or(types::I64)),
            )
        };
        let float = |number, ty| (Location::Float(number), AbiParam::new(ty));
        let integers = 0..self.used.integers.max(least.integers);
        if self.abi == Abi::Windows {
            let either = |number| {
                type_at(Location::Float(number)).map_or(integer(number), |ty| float(number, ty))
            };
            return integers.map(either).collect();
        }
        let floats = (0..self.used.floats.max(least.floats)).map(|number| {
            float(
                number,
                type_at(Location::Float(number)).unwrap_or(types::I64X2),
            )
        });
        let has_address = type_at(Location::ResultAddress).is_some()
            || matches!(self.results, Results::Memory(Location::ResultAddress));
        let address = (
            Location::ResultAddress,
            AbiParam::special(types::I64, ArgumentPurpose::StructReturn),
        );
        integers
            .map(integer)
            .chain(floats)
            .chain(has_address.then_some(address))
            .collect()
    }

    /// Cranelift's signature, given its parameters.
    pub(crate) fn signature(&self, params: impl IntoIterator<Item = AbiParam>) -> clif::Signature {
        let mut signature = clif::Signature::new(self.abi.convention());
        signature.params.extend(params);
        if let Results::Registers(parts) = &self.results {
            signature
                .returns
                .extend(parts.iter().map(|part| AbiParam::new(part.ty())));
        }
        signature
            .returns
            .extend(self.returned_address.map(|_| AbiParam::new(types::I64)));
        signature
    }
}
