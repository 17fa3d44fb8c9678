//! How each target passes a C value. Where an ABI leaves the IR type open, it is clang's.

use hashbrown::HashSet;

use super::{CSignature, CType, extension_of};
use crate::target::CAbi;
use crate::{AddrSpace, Align, Attribute, AttributeFlag, Module, Type, TypeAttribute, TypeKind};

#[derive(Clone, Copy)]
pub(super) enum Passing {
    /// It takes no room.
    Nothing,
    /// As it is, perhaps widened in its register.
    Scalar(Option<AttributeFlag>),
    /// As its bytes, read as another type.
    As(Type, Option<Attribute>),
    /// Likewise, with each field of that struct type as an argument of its own.
    Spread(Type),
    /// As the address of a copy.
    Copy(Option<TypeAttribute>, Align, AddrSpace),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Result,
    Argument,
}

const WORD: u64 = 8;
/// How many registers an AMD function's arguments, or its result, may take.
const AMD_REGISTERS: u64 = 16;

/// Classifies one call's result and then its arguments, counting the registers left.
pub(super) struct Classifier {
    abi: Option<CAbi>,
    is_variadic: bool,
    integer_registers: u64,
    float_registers: u64,
}

impl Classifier {
    pub(super) fn new(abi: Option<CAbi>, signature: &CSignature) -> Self {
        let integer_registers = if abi == Some(CAbi::Amdgcn) {
            AMD_REGISTERS
        } else {
            6
        };
        Self {
            abi,
            is_variadic: signature.further.is_some(),
            integer_registers,
            float_registers: 8,
        }
    }

    pub(super) fn result(&mut self, module: &Module, ty: CType) -> Result<Passing, String> {
        if ty == CType::Void {
            Ok(Passing::Nothing)
        } else {
            self.classify(module, ty, Role::Result)
        }
    }

    pub(super) fn argument(&mut self, module: &Module, ty: CType) -> Result<Passing, String> {
        self.classify(module, ty, Role::Argument)
    }

    pub(super) fn further_argument(
        &mut self,
        module: &Module,
        ty: CType,
    ) -> Result<Passing, String> {
        let passing = self.argument(module, ty)?;
        Ok(match self.abi.filter(|_| ty.is_record()) {
            Some(CAbi::Amdgcn) => Passing::As(ty.ty(), None),
            Some(CAbi::Nvptx) => Passing::Spread(ty.ty()),
            _ => passing,
        })
    }

    fn classify(&mut self, module: &Module, ty: CType, role: Role) -> Result<Passing, String> {
        check(module, ty)?;
        if !ty.is_record() {
            return Ok(self.scalar(module, ty, role));
        }
        let record = ty.ty();
        let (size, align) = (module.size_of(record), module.align_of(record));
        let copy = |kind| Passing::Copy(kind, align, AddrSpace::GENERIC);
        let abi = self
            .abi
            .ok_or("how a struct is passed depends on the target, and the module has none")?;
        Ok(match abi {
            CAbi::SystemV => self.system_v(module, record, role),
            CAbi::Windows64 if matches!(size, 1 | 2 | 4 | 8) => Passing::As(int_of(size), None),
            CAbi::Windows64 => copy(None),
            CAbi::Aapcs | CAbi::AapcsApple | CAbi::AapcsWindows => {
                self.aarch64(module, record, role).unwrap_or(copy(None))
            }
            CAbi::Nvptx if role == Role::Result => Passing::As(record, None),
            CAbi::Nvptx => copy(Some(TypeAttribute::ByVal)),
            CAbi::Amdgcn => self.amdgcn(module, record, role),
        })
    }

    fn scalar(&mut self, module: &Module, ty: CType, role: Role) -> Passing {
        if role == Role::Argument {
            let (left, taken) = match self.abi {
                Some(CAbi::Amdgcn) => (&mut self.integer_registers, amd_registers(module, ty.ty())),
                _ if ty.ty().is_float() => (&mut self.float_registers, 1),
                _ => (&mut self.integer_registers, 1),
            };
            *left = left.saturating_sub(taken);
        }
        let is_widened = match self.abi {
            Some(CAbi::Aapcs | CAbi::AapcsWindows) => false,
            Some(CAbi::Windows64) => ty == CType::Bool,
            _ => ty.is_narrow(),
        };
        Passing::Scalar(is_widened.then(|| extension_of(ty)))
    }

    /// Each word of a small struct takes a register: a float one if it holds only floats.
    fn system_v(&mut self, module: &Module, record: Type, role: Role) -> Passing {
        let size = module.size_of(record);
        let is_aligned = |&(offset, ty): &(u64, Type)| offset.is_multiple_of(module.size_of(ty));
        let scalars = (size <= 2 * WORD)
            .then(|| scalars_of(module, record))
            .filter(|scalars| scalars.iter().all(is_aligned));
        let words: Vec<Type> = scalars.map_or_else(Vec::new, |scalars| {
            (0..size.div_ceil(WORD))
                .map(|word| word_carrier(module, record, &scalars, word))
                .collect()
        });
        let floats = words
            .iter()
            .filter(|&&word| module.scalar_type(word).is_float())
            .count() as u64;
        let integers = words.len() as u64 - floats;
        let align = module.align_of(record);
        if role == Role::Result && words.is_empty() {
            self.integer_registers -= 1;
            return Passing::Copy(None, align, AddrSpace::GENERIC);
        }
        if role == Role::Argument {
            if words.is_empty()
                || integers > self.integer_registers
                || floats > self.float_registers
            {
                // With no register left to catch it, an integer lands on the stack all the same.
                return if self.integer_registers == 0 && size <= WORD {
                    Passing::As(int_of(size), None)
                } else {
                    Passing::Copy(
                        Some(TypeAttribute::ByVal),
                        align.max(Align::covering(WORD)),
                        AddrSpace::GENERIC,
                    )
                };
            }
            self.integer_registers -= integers;
            self.float_registers -= floats;
        }
        match words[..] {
            [only] => Passing::As(only, None),
            _ => Passing::Spread(module.struct_type(words)),
        }
    }

    /// `None` for a struct that goes by address.
    fn aarch64(&self, module: &Module, record: Type, role: Role) -> Option<Passing> {
        let size = module.size_of(record);
        let scalars = (size <= 4 * WORD).then(|| scalars_of(module, record))?;
        let first = scalars[0].1;
        let count = size / module.size_of(first);
        // Windows passes all that a variadic function takes in integer registers.
        let has_float_registers =
            !(self.abi == Some(CAbi::AapcsWindows) && self.is_variadic && role == Role::Argument);
        let is_homogeneous = first.is_float() && scalars.iter().all(|scalar| scalar.1 == first);
        if has_float_registers && is_homogeneous && count <= 4 {
            let is_linux = self.abi == Some(CAbi::Aapcs);
            let stack_alignment = is_linux.then(|| Attribute::Other(module.name("alignstack(8)")));
            return Some(match role {
                Role::Result => Passing::As(record, None),
                Role::Argument => Passing::As(module.array_type(first, count), stack_alignment),
            });
        }
        match (size, role) {
            (..=WORD, Role::Result) => Some(Passing::As(int_of(size), None)),
            (..=WORD, Role::Argument) => Some(Passing::As(Type::I64, None)),
            (..=16, _) => Some(Passing::As(module.array_type(Type::I64, 2), None)),
            _ => None,
        }
    }

    fn amdgcn(&mut self, module: &Module, record: Type, role: Role) -> Passing {
        let size = module.size_of(record);
        let mut result_registers = AMD_REGISTERS;
        let left = if role == Role::Result {
            &mut result_registers
        } else {
            &mut self.integer_registers
        };
        if size <= WORD {
            if let Some(only) = only_scalar(module, record) {
                return Passing::As(only, None);
            }
            *left = left.saturating_sub(size.div_ceil(4));
            return Passing::As(
                if size <= 4 {
                    int_of(size.next_power_of_two())
                } else {
                    module.array_type(Type::I32, 2)
                },
                None,
            );
        }
        match left.checked_sub(amd_registers(module, record)) {
            Some(rest) => {
                *left = rest;
                Passing::Spread(record)
            }
            None => Passing::Copy(
                Some(TypeAttribute::ByRef),
                module.align_of(record),
                AddrSpace::PRIVATE,
            ),
        }
    }
}

fn int_of(bytes: u64) -> Type {
    Type::int(8 * bytes as u32)
}

/// The registers that `ty` counts for, or some number that is too many. Every member of a union counts.
fn amd_registers(module: &Module, ty: Type) -> u64 {
    let (mut count, mut pending) = (0_u64, vec![ty]);
    while let Some(ty) = pending.pop().filter(|_| count <= AMD_REGISTERS) {
        match (module.union_members(ty), module.type_kind(ty)) {
            (Some(members), _) => pending.extend(members),
            (None, TypeKind::Struct(parts)) => pending.extend(&parts.fields),
            _ => count = count.saturating_add(module.size_of(ty).div_ceil(4)),
        }
    }
    count
}

/// The type that carries one word of a record in a register.
fn word_carrier(module: &Module, record: Type, scalars: &[(u64, Type)], word: u64) -> Type {
    let inside = || scalars.iter().filter(|scalar| scalar.0 / WORD == word);
    let end = |&(offset, ty): &(u64, Type)| offset % WORD + module.size_of(ty);
    let used = inside().map(end).max().unwrap_or(WORD);
    let has_only_floats = inside().all(|scalar| scalar.1.is_float());
    match stored_at(module, record, word * WORD) {
        Some(first) if first.is_float() == has_only_floats && module.size_of(first) == used => {
            first
        }
        Some(Type::F32) if has_only_floats => module.vector_type(Type::F32, 2),
        _ if has_only_floats => Type::F64,
        _ => int_of(WORD.min(module.size_of(record) - word * WORD)),
    }
}

/// The scalar that starts at `offset` in the small type `ty`, with a union taken for its struct.
fn stored_at(module: &Module, mut ty: Type, mut offset: u64) -> Option<Type> {
    while let Some(count) = module.member_count(ty) {
        let starts_before = |&index: &u64| module.offset_of(ty, index) <= Some(offset);
        let index = (0..count).rfind(starts_before)?;
        offset -= module.offset_of(ty, index)?;
        ty = module.member_type(ty, index)?;
    }
    (offset == 0).then_some(ty)
}

/// The members of a record or an array, with their offsets.
fn members_of(module: &Module, ty: Type) -> Option<Vec<(u64, Type)>> {
    let member = |index| {
        module
            .offset_of(ty, index)
            .zip(module.member_type(ty, index))
    };
    match module.union_members(ty) {
        Some(members) => Some(members.iter().map(|&member| (0, member)).collect()),
        None => (0..module.member_count(ty)?).map(member).collect(),
    }
}

/// The scalar that a small record wraps, if it has nothing else.
fn only_scalar(module: &Module, mut ty: Type) -> Option<Type> {
    while let Some(members) = members_of(module, ty) {
        let [(_, only)] = members[..] else {
            return None;
        };
        ty = only;
    }
    Some(ty)
}

/// The scalars in a small record, with their offsets. Those of a union overlap.
fn scalars_of(module: &Module, record: Type) -> Vec<(u64, Type)> {
    let (mut scalars, mut pending, mut seen) = (Vec::new(), vec![(0, record)], HashSet::new());
    while let Some((offset, ty)) = pending.pop() {
        match members_of(module, ty) {
            _ if !seen.insert((offset, ty)) => {}
            Some(members) => {
                let placed = members.into_iter().map(|(inner, ty)| (offset + inner, ty));
                pending.extend(placed.rev());
            }
            None => scalars.push((offset, ty)),
        }
    }
    scalars
}

/// Refuses what standard C has no type for, and what the rules here do not cover.
fn check(module: &Module, ty: CType) -> Result<(), String> {
    let is_int = |ty| matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64);
    let refuse = |ty| {
        Err(format!(
            "{} cannot be passed to or from C in this way",
            module.display_type(ty)
        ))
    };
    let record = match ty {
        CType::Struct(record) if matches!(module.type_kind(record), TypeKind::Struct(_)) => record,
        CType::Union(record) if module.union_members(record).is_some() => record,
        CType::Union(other) => {
            let ty = module.display_type(other);
            return Err(format!("{ty} is no union; `Module::union_type` makes one"));
        }
        CType::Signed(int) | CType::Unsigned(int) if is_int(int) => return Ok(()),
        CType::Bool | CType::Float | CType::Double | CType::Pointer => return Ok(()),
        _ => return refuse(ty.ty()),
    };
    let (mut pending, mut seen) = (vec![record], HashSet::new());
    while let Some(ty) = pending.pop() {
        match module.type_kind(ty) {
            _ if !seen.insert(ty) => {}
            TypeKind::Struct(parts) if !parts.fields.is_empty() && module.size_of(ty) > 0 => {
                pending.extend(module.union_members(ty).unwrap_or(&parts.fields))
            }
            TypeKind::Array(element, 1..) => pending.push(element),
            _ if is_int(ty) || matches!(ty, Type::F32 | Type::F64 | Type::PTR) => {}
            _ => return refuse(ty),
        }
    }
    Ok(())
}
