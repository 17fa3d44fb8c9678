//! The operands and the result that each operation calls for.

use super::{Verdict, Verifier, require};
use crate::{
    Access, CastOp, ConstKind, Module, Op, Ordering, PrintOnlyOp, RmwOp, Type, TypeKind, Value,
};

/// An instruction or a constant expression.
pub(super) struct Operation<'a> {
    pub(super) op: Op,
    pub(super) ty: Type,
    pub(super) values: &'a [Value],
    /// The types of `values`.
    pub(super) types: &'a [Type],
    pub(super) block_count: usize,
}

pub(super) fn same_type(module: &Module, what: &str, found: Type, wanted: Type) -> Verdict {
    require!(
        found == wanted,
        "{what} has type {}, but {} is expected",
        module.display_type(found),
        module.display_type(wanted)
    );
    Ok(())
}

/// What an operation wants of an operand's type. A plural allows a vector of them too.
#[derive(Clone, Copy)]
enum Class {
    Int,
    Ints,
    Floats,
    Ptr,
    Ptrs,
    IntOrPtr,
    Scalar,
    Vector,
    Value,
}

impl Verifier<'_> {
    /// `found`, if it is of the `class` that `op` wants of `what`.
    #[inline]
    fn of_class(&self, op: Op, what: &str, found: Type, class: Class) -> Result<Type, String> {
        let module = self.module;
        let (fits, wanted) = match class {
            Class::Int => (found.is_int(), "an integer"),
            Class::Ints => (module.scalar_type(found).is_int(), "an integer"),
            Class::Floats => (
                module.scalar_type(found).is_float(),
                "a floating-point number",
            ),
            Class::Ptr => (found.is_ptr(), "a pointer"),
            Class::Ptrs => (module.scalar_type(found).is_ptr(), "a pointer"),
            Class::IntOrPtr => (found.is_int() || found.is_ptr(), "an integer or a pointer"),
            Class::Scalar => (found.is_scalar(), "a scalar"),
            Class::Vector => (module.as_vector(found).is_some(), "a vector"),
            Class::Value => (self.types.is_value(found), "a value"),
        };
        require!(
            fits,
            "{what} has type {}, but `{}` needs {wanted}",
            module.display_type(found),
            op.keyword()
        );
        Ok(found)
    }

    pub(super) fn operation(&self, operation: &Operation<'_>) -> Verdict {
        let wanted_blocks = match operation.op {
            Op::Br | Op::PrintOnly(PrintOnlyOp::CatchRet) => 1,
            Op::CallBr(..) | Op::PrintOnly(PrintOnlyOp::CatchSwitch) => {
                operation.block_count.max(1)
            }
            Op::PrintOnly(PrintOnlyOp::CleanupRet) => operation.block_count.min(1),
            Op::PrintOnly(PrintOnlyOp::IndirectBr) => operation.block_count,
            Op::CondBr | Op::Invoke(..) => 2,
            Op::Phi | Op::Switch => operation.values.len(),
            _ => 0,
        };
        require!(
            operation.block_count == wanted_blocks,
            "it has {} block operands, not {wanted_blocks}",
            operation.block_count
        );
        self.types.well_formed(operation.ty)?;
        same_type(
            self.module,
            "the result",
            operation.ty,
            self.result_type(operation)?,
        )
    }

    /// Checks the operands, and gives the type that they imply.
    fn result_type(
        &self,
        &Operation {
            op,
            ty,
            values,
            types,
            ..
        }: &Operation<'_>,
    ) -> Result<Type, String> {
        let module = self.module;
        let same = |what, found, wanted| same_type(module, what, found, wanted);
        let class = |what, found, class| self.of_class(op, what, found, class);
        let pointer = |found| class("the address", found, Class::Ptr);
        let value = |what, found| class(what, found, Class::Value);
        let element_of =
            |found| class("the operand", found, Class::Vector).map(|_| module.scalar_type(found));
        let index = |found| class("the index", found, Class::Int);
        let member = |aggregate, path| {
            let found = module
                .path_type(aggregate, path)
                .filter(|_| !module.path_indices(path).is_empty());
            found.ok_or_else(|| {
                format!(
                    "{} has no member {:?}",
                    module.display_type(aggregate),
                    module.path_indices(path)
                )
            })
        };
        Ok(match (op, types) {
            (Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_), &[left, right]) => {
                let wanted = match op {
                    Op::Binary(binary) if binary.is_float() => Class::Floats,
                    Op::FCmp(_) => Class::Floats,
                    Op::ICmp(_) if module.scalar_type(left).is_ptr() => Class::Ptrs,
                    _ => Class::Ints,
                };
                class("the left operand", left, wanted)?;
                same("the right operand", right, left)?;
                match op {
                    Op::Binary(_) => left,
                    _ => module.with_scalar_type(left, Type::I1),
                }
            }
            (Op::FNeg, &[operand]) => class("the operand", operand, Class::Floats)?,
            (Op::Cast(cast), &[from]) => {
                let (shown_from, shown_to) = (module.display_type(from), module.display_type(ty));
                require!(
                    is_valid_cast(module, cast, from, ty),
                    "`{}` cannot convert {shown_from} to {shown_to}",
                    cast.keyword()
                );
                ty
            }
            (Op::Select, &[condition, first, second]) => {
                if condition != Type::I1 {
                    same(
                        "the condition",
                        condition,
                        module.with_scalar_type(first, Type::I1),
                    )?;
                }
                same("the second choice", second, first)?;
                value("the first choice", first)?
            }
            (Op::Freeze, &[operand]) => value("the operand", operand)?,
            (Op::Phi, _) => {
                types
                    .iter()
                    .try_for_each(|&entry| same("an entry", entry, ty))?;
                value("the result", ty)?
            }
            (Op::Alloca(element, _), [] | [_]) => {
                self.types.sized(element)?;
                if let &[count] = types {
                    class("the count", count, Class::Int)?;
                }
                pointer(ty)?
            }
            (Op::Load(access), &[address]) => {
                pointer(address)?;
                require!(
                    !matches!(access.ordering, Some(Ordering::Release | Ordering::AcqRel)),
                    "a load cannot release"
                );
                self.accessed(access, ty).map(|()| ty)?
            }
            (Op::Store(access), &[stored, address]) => {
                pointer(address)?;
                require!(
                    !matches!(access.ordering, Some(Ordering::Acquire | Ordering::AcqRel)),
                    "a store cannot acquire"
                );
                self.accessed(access, stored).map(|()| Type::VOID)?
            }
            (Op::Gep(element), &[base, ref indices @ ..]) => {
                class("the base", base, Class::Ptrs)?;
                for &found in indices {
                    class("an index", found, Class::Ints)?;
                }
                self.gep(element, values, types)?
            }
            (Op::AtomicRmw(update, access), &[address, operand]) => {
                pointer(address)?;
                let wanted = match update {
                    RmwOp::Xchg => Class::Scalar,
                    _ if update.is_float() => Class::Floats,
                    _ => Class::Int,
                };
                class("the operand", operand, wanted)?;
                self.updated(access, operand).map(|()| operand)?
            }
            (Op::CmpXchg(access, on_failure), &[address, expected, new]) => {
                pointer(address)?;
                class("the expected value", expected, Class::IntOrPtr)?;
                same("the new value", new, expected)?;
                require!(
                    matches!(
                        on_failure,
                        Ordering::Relaxed | Ordering::Acquire | Ordering::SeqCst
                    ),
                    "a failed exchange cannot be {}",
                    on_failure.keyword()
                );
                self.updated(access, expected)?;
                module.struct_type([expected, Type::I1])
            }
            (Op::Fence(ordering, _), []) => {
                require!(
                    ordering.acquires() || ordering.releases(),
                    "a fence cannot be {}",
                    ordering.keyword()
                );
                Type::VOID
            }
            (Op::ExtractValue(path), &[aggregate]) => member(aggregate, path)?,
            (Op::InsertValue(path), &[aggregate, new]) => {
                same("the member", new, member(aggregate, path)?).map(|()| aggregate)?
            }
            (Op::ExtractElement, &[vector, position]) => index(position).and(element_of(vector))?,
            (Op::InsertElement, &[vector, new, position]) => {
                index(position)?;
                same("the element", new, element_of(vector)?).map(|()| vector)?
            }
            (Op::ShuffleVector, &[first, second, mask]) => {
                let element = element_of(first)?;
                same("the second vector", second, first)?;
                same("a mask element", element_of(mask)?, Type::I32)?;
                self.shuffle_mask(values[2], 2 * module.member_count(first).unwrap_or(0))?;
                module.with_scalar_type(mask, element)
            }
            (
                Op::Call(function, site) | Op::Invoke(function, site) | Op::CallBr(function, site),
                &[callee, ref arguments @ ..],
            ) => {
                class("the callee", callee, Class::Ptr)?;
                self.call(function, self.unbundled(site, arguments))?
            }
            (Op::Intrinsic(intrinsic, site), _) => self
                .intrinsic(intrinsic, site, ty, values, types)
                .map(|()| ty)?,
            (Op::PrintOnly(PrintOnlyOp::IndirectBr), &[address]) => {
                pointer(address).map(|_| Type::VOID)?
            }
            (Op::PrintOnly(PrintOnlyOp::CatchRet | PrintOnlyOp::CleanupRet), [Type::TOKEN]) => {
                Type::VOID
            }
            (Op::PrintOnly(PrintOnlyOp::CatchSwitch), [Type::TOKEN])
            | (Op::PrintOnly(PrintOnlyOp::CatchPad | PrintOnlyOp::CleanupPad), [Type::TOKEN, ..]) => {
                Type::TOKEN
            }
            (Op::VaArg, &[list]) => pointer(list).and(value("the result", ty))?,
            (Op::LandingPad, _) => value("the result", ty)?,
            (Op::CondBr, &[condition]) => {
                same("the condition", condition, Type::I1).map(|()| Type::VOID)?
            }
            (Op::Switch, &[tested, ref cases @ ..]) => {
                class("the value", tested, Class::Int)?;
                cases
                    .iter()
                    .try_for_each(|&case| same("a case", case, tested))?;
                self.switch_cases(&values[1..]).map(|()| Type::VOID)?
            }
            (op @ Op::DebugRecord(..), [_]) if module.local_of(op).is_some() => Type::VOID,
            (Op::DebugRecord(kind, arguments), _) => {
                self.debug_record(kind, arguments).map(|()| Type::VOID)?
            }
            (Op::Ret, [] | [_]) | (Op::Br | Op::Unreachable, []) | (Op::Resume, [_]) => Type::VOID,
            _ => {
                return Err(format!(
                    "`{}` cannot stand here with {} operands",
                    op.keyword(),
                    types.len()
                ));
            }
        })
    }

    fn accessed(&self, access: Access, ty: Type) -> Verdict {
        self.types.sized(ty)?;
        let is_whole_bytes = || {
            self.module
                .bits_of(ty)
                .is_some_and(|bits| bits >= 8 && bits.is_power_of_two())
        };
        require!(
            access.ordering.is_none() || is_whole_bytes(),
            "{} cannot be accessed atomically",
            self.module.display_type(ty)
        );
        Ok(())
    }

    fn updated(&self, access: Access, ty: Type) -> Verdict {
        require!(
            !matches!(access.ordering, None | Some(Ordering::Unordered)),
            "an atomic update is at least monotonic"
        );
        self.accessed(access, ty)
    }

    fn gep(&self, element: Type, values: &[Value], types: &[Type]) -> Result<Type, String> {
        let module = self.module;
        self.types.sized(element)?;
        let mut ty = element;
        for (&index, &index_type) in values.iter().zip(types).skip(2) {
            ty = match module.type_kind(ty) {
                TypeKind::Array(member, _) | TypeKind::Vector(member, _) => member,
                TypeKind::Struct(_) => {
                    let Some(field) = module
                        .as_unsigned(index)
                        .filter(|_| index_type == Type::I32)
                    else {
                        return Err("a field's index must be an i32 constant".into());
                    };
                    module.member_type(ty, field as u64).ok_or_else(|| {
                        format!("{} has no field {field}", module.display_type(ty))
                    })?
                }
                _ => {
                    return Err(format!(
                        "{} has no members to index",
                        module.display_type(ty)
                    ));
                }
            };
        }
        let mut vectors = types
            .iter()
            .copied()
            .filter(|&operand| module.as_vector(operand).is_some());
        let Some(first) = vectors.next() else {
            return Ok(types[0]);
        };
        require!(
            vectors.all(|other| module.member_count(other) == module.member_count(first)),
            "the vector operands differ in length"
        );
        Ok(module.with_scalar_type(first, module.scalar_type(types[0])))
    }

    fn shuffle_mask(&self, mask: Value, choices: u64) -> Verdict {
        let module = self.module;
        let is_choice = |&element| {
            module.is_undefined(element)
                || module
                    .as_unsigned(element)
                    .is_some_and(|index| index < choices.into())
        };
        let is_valid = match module.kind_if_const(mask) {
            Some(ConstKind::Aggregate(elements)) => elements.iter().all(is_choice),
            Some(ConstKind::Zero | ConstKind::Undef | ConstKind::Poison) => true,
            _ => false,
        };
        require!(is_valid, "the mask must be constants below {choices}");
        Ok(())
    }

    fn call(&self, function: Type, arguments: &[Type]) -> Result<Type, String> {
        let module = self.module;
        let signature = self.types.signature(function)?;
        let (given, fixed) = (arguments.len(), signature.params.len());
        require!(
            given == fixed || given > fixed && signature.is_variadic,
            "the call has {given} arguments, but the callee takes {fixed}"
        );
        for (index, (&argument, &param)) in arguments.iter().zip(&signature.params).enumerate() {
            if argument != param {
                same_type(module, &format!("argument {index}"), argument, param)?;
            }
        }
        Ok(signature.result)
    }

    fn switch_cases(&self, cases: &[Value]) -> Verdict {
        let mut seen = hashbrown::HashSet::with_capacity(cases.len());
        for &case in cases {
            let Some(number) = self.module.as_signed(case) else {
                return Err(
                    "a case must be an integer constant of at most 128 significant bits".into(),
                );
            };
            require!(seen.insert(case), "case {number} appears twice");
        }
        Ok(())
    }
}

fn is_valid_cast(module: &Module, cast: CastOp, from: Type, to: Type) -> bool {
    let (source, target) = (module.scalar_type(from), module.scalar_type(to));
    let is_elementwise = module.as_vector(from).map(|vector| vector.1)
        == module.as_vector(to).map(|vector| vector.1);
    let (source_bits, target_bits) = (module.bits_of(source), module.bits_of(target));
    let (both_int, both_float) = (
        source.is_int() && target.is_int(),
        source.is_float() && target.is_float(),
    );
    let suits_elements = match cast {
        CastOp::Bitcast if source.is_ptr() || target.is_ptr() => source == target,
        CastOp::Bitcast => {
            return source_bits.is_some() && module.bits_of(from) == module.bits_of(to);
        }
        CastOp::Trunc => both_int && target_bits < source_bits,
        CastOp::ZExt | CastOp::SExt => both_int && target_bits > source_bits,
        CastOp::FpTrunc => both_float && target_bits < source_bits,
        CastOp::FpExt => both_float && target_bits > source_bits,
        CastOp::FpToUi | CastOp::FpToSi => source.is_float() && target.is_int(),
        CastOp::UiToFp | CastOp::SiToFp => source.is_int() && target.is_float(),
        CastOp::PtrToInt => source.is_ptr() && target.is_int(),
        CastOp::IntToPtr => source.is_int() && target.is_ptr(),
        CastOp::AddrSpaceCast => source.is_ptr() && target.is_ptr() && source != target,
    };
    is_elementwise && suits_elements
}
