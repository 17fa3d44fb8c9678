//! Alias analysis: whether two accesses may touch the same bytes.
//!
//! The evidence is constant distances, address spaces, distinct objects, objects whose address
//! never escapes, and the front end's `!tbaa` types.

pub(crate) mod types;

use cranelift_entity::SecondaryMap;
use ompir_ir::address_uses::{Role, escapes};
use ompir_ir::{
    AddrSpace, AttributeFlag, AttributePlace, Body, CastOp, Effects, Func, Inst, Intrinsic,
    MemoryEffects, Metadata, Module, Name, Op, Ordering, Value,
};

use crate::address::Address;

/// The bytes that an instruction accesses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    pub(crate) address: Address,
    /// `None` for any bytes of the object.
    pub(crate) size: Option<u64>,
    /// Its `!tbaa` tag.
    tag: Option<Metadata>,
    is_written: bool,
}

impl Location {
    /// Where this is in any iteration of any loop, and for any thread.
    pub(crate) fn anywhere_in_object(self) -> Self {
        Self { size: None, ..self }
    }

    /// These bytes at any time, whatever type they have then.
    pub(crate) fn of_any_type(self) -> Self {
        Self { tag: None, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    Slot(Inst),
    /// A `noalias` or `byval` parameter.
    Exclusive(Inst),
    Param,
    Global,
    /// A pointer that came from memory, a call or a choice.
    Opaque,
    /// A pointer that was not traced to its end.
    Unknown,
}

pub(crate) struct Aliases<'a> {
    module: &'a Module,
    func: Func,
    tbaa: Option<Name>,
    escapes: SecondaryMap<Inst, Option<bool>>,
}

impl<'a> Aliases<'a> {
    pub(crate) fn new(module: &'a Module, func: Func) -> Self {
        Self {
            module,
            func,
            tbaa: module.find_name("tbaa"),
            escapes: SecondaryMap::new(),
        }
    }

    /// What the load, store or atomic update `inst` accesses.
    pub(crate) fn location(&self, body: &Body, inst: Inst) -> Option<Location> {
        let op = body.op(inst);
        let address = Address::of(body, self.module, body.operand(inst, op.address_operand()?));
        let ty = body.accessed_type(self.module, inst)?;
        let tag = self
            .module
            .attachment_entries(body.details(inst).metadata)
            .iter()
            .find(|entry| Some(entry.0) == self.tbaa);
        Some(Location {
            address,
            size: Some(self.module.store_size_of(ty)),
            tag: tag.map(|entry| entry.1),
            is_written: !matches!(op, Op::Load(_)),
        })
    }

    /// Whether a store to `later` leaves memory with the type that it had after the access `earlier`.
    pub(crate) fn keeps_type(&self, earlier: Location, later: Location) -> bool {
        // A load may see memory of other types than its own.
        self.tbaa.is_none() || earlier.is_written && earlier.tag == later.tag
    }

    /// Whether nothing can change what `load` reads.
    pub(crate) fn is_invariant(&self, body: &Body, load: Inst, location: Location) -> bool {
        self.module.is_constant_variable(location.address.object)
            || self.module.is_for_gpu() && location.address.space == AddrSpace::CONSTANT
            || self
                .module
                .attachment(body.details(load).metadata, "invariant.load")
                .is_some()
    }

    /// Whether `inst` may write `location`, or make another thread's write to it visible.
    pub(crate) fn may_write(&mut self, body: &Body, inst: Inst, location: Location) -> bool {
        self.may_access(body, inst, location, Effects::WRITES, MemoryEffects::WRITE)
    }

    /// Whether `inst` may read `location`, or let another thread do so.
    pub(crate) fn may_read(&mut self, body: &Body, inst: Inst, location: Location) -> bool {
        self.may_access(body, inst, location, Effects::READS, MemoryEffects::READ)
    }

    fn may_access(
        &mut self,
        body: &Body,
        inst: Inst,
        location: Location,
        effect: Effects,
        kinds: MemoryEffects,
    ) -> bool {
        if !body.effects(self.module, inst).contains(effect) {
            return false;
        }
        let op = body.op(inst);
        if let Some((access, own)) = op.access().zip(self.location(body, inst)) {
            let is_ordered = access.is_volatile
                || !matches!(
                    access.ordering,
                    None | Some(Ordering::Unordered | Ordering::Relaxed)
                );
            let fails_ordered = matches!(op, Op::CmpXchg(_, on_failure) if on_failure.acquires());
            let own = if own.is_written && location.is_written {
                own.of_any_type()
            } else {
                own
            };
            return self.may_alias(body, own, location)
                || (is_ordered || fails_ordered) && !self.is_private(body, location);
        }
        let arguments = body.call_arguments(inst);
        let pointers = match op {
            Op::Intrinsic(Intrinsic::MemCpy | Intrinsic::MemMove, _)
                if effect == Effects::READS =>
            {
                &arguments[1..2]
            }
            Op::Intrinsic(
                Intrinsic::MemCpy
                | Intrinsic::MemMove
                | Intrinsic::MemSet
                | Intrinsic::LifetimeStart
                | Intrinsic::LifetimeEnd,
                _,
            ) => &arguments[..1],
            Op::Intrinsic(Intrinsic::StackRestore, _) => return true,
            Op::Call(_, site) | Op::Invoke(_, site) => {
                let callee = body.callee_attributes(self.module, inst);
                let touched = self.module.memory_effects(site.attributes)
                    & self.module.memory_effects(callee)
                    & kinds;
                let may_synchronise = !self.module.has_attribute(
                    callee,
                    AttributePlace::Function,
                    AttributeFlag::NoSync,
                );
                if may_synchronise
                    || touched.intersects(MemoryEffects::READ_OTHER | MemoryEffects::WRITE_OTHER)
                {
                    return !self.is_private(body, location);
                }
                if touched
                    .intersects(MemoryEffects::READ_ARGUMENTS | MemoryEffects::WRITE_ARGUMENTS)
                {
                    arguments
                } else {
                    &[]
                }
            }
            _ => return !self.is_private(body, location),
        };
        pointers.iter().any(|&pointer| {
            let is_pointer = self
                .module
                .scalar_type(body.value_type(self.module, pointer))
                .is_ptr();
            is_pointer
                && self.may_alias(
                    body,
                    Location {
                        address: Address::of(body, self.module, pointer),
                        size: None,
                        tag: None,
                        is_written: effect == Effects::WRITES,
                    },
                    location,
                )
        })
    }

    /// Whether only this function's own accesses can reach `location`.
    pub(crate) fn is_private(&mut self, body: &Body, location: Location) -> bool {
        location
            .address
            .slot(body)
            .is_some_and(|slot| !self.escapes(body, slot))
    }

    /// Whether the two may overlap. Distances count only if the values that both addresses are
    /// made from have not changed between the accesses.
    fn may_alias(&mut self, body: &Body, first: Location, second: Location) -> bool {
        let (a, b) = (first.address, second.address);
        if let (Some(first_size), Some(second_size)) = (first.size, second.size)
            && a.base == b.base
        {
            // Narrow pointers wrap, so only small distances are trusted.
            let distance = i128::from(b.offset) - i128::from(a.offset);
            let bits = self.module.pointer_bits(a.space).min(32);
            return distance.abs() >= 1 << (bits - 1)
                || distance < first_size.into() && -distance < second_size.into();
        }
        if a.object == b.object {
            return true;
        }
        let objects = [a, b].map(|address| self.object(body, address.object));
        let spaces =
            [(a, objects[0]), (b, objects[1])].map(|(address, object)| self.space(address, object));
        if self.module.is_for_gpu()
            && spaces[0]
                .zip(spaces[1])
                .is_some_and(|(first, second)| first != second)
        {
            return false;
        }
        let mut excludes = |own, other| match (own, other) {
            (_, Object::Unknown) => false,
            (Object::Slot(inst) | Object::Exclusive(inst), Object::Opaque) => {
                !self.escapes(body, inst)
            }
            (Object::Slot(_) | Object::Exclusive(_), _) | (Object::Global, Object::Global) => true,
            _ => false,
        };
        !(excludes(objects[0], objects[1])
            || excludes(objects[1], objects[0])
            || first
                .tag
                .zip(second.tag)
                .is_some_and(|(a, b)| types::differ(self.module, a, b) == Some(true)))
    }

    /// Which of a GPU's memories the address is in.
    fn space(&self, address: Address, object: Object) -> Option<AddrSpace> {
        match (address.space, object) {
            (_, Object::Slot(_)) => Some(AddrSpace::PRIVATE),
            (AddrSpace::GLOBAL | AddrSpace::CONSTANT, _) => Some(AddrSpace::GLOBAL),
            (AddrSpace::SHARED | AddrSpace::PRIVATE, _) => Some(address.space),
            (AddrSpace::GENERIC, Object::Param) if self.module[self.func].is_kernel() => {
                Some(AddrSpace::GLOBAL)
            }
            _ => None,
        }
    }

    fn object(&self, body: &Body, pointer: Value) -> Object {
        match body.definition(pointer) {
            Some((slot, Op::Alloca(..))) => Object::Slot(slot),
            Some((param, Op::Param(index))) => {
                let (attributes, place) = (
                    self.module[self.func].attributes,
                    AttributePlace::Param(index),
                );
                let is_copy = self.module.by_value(attributes, index as usize).is_some();
                if is_copy
                    || self
                        .module
                        .has_attribute(attributes, place, AttributeFlag::NoAlias)
                {
                    Object::Exclusive(param)
                } else {
                    Object::Param
                }
            }
            Some((_, Op::Gep(_) | Op::Cast(CastOp::AddrSpaceCast))) => Object::Unknown,
            Some(_) => Object::Opaque,
            None => match self.module.as_global(pointer) {
                // Declared shared variables all name the block's dynamic shared memory.
                Some(global)
                    if !(self.module.is_declaration(global)
                        && self.module[global].symbol.space == AddrSpace::SHARED) =>
                {
                    Object::Global
                }
                _ => Object::Opaque,
            },
        }
    }

    /// Whether a pointer that is not visibly computed from `object` may point into it.
    fn escapes(&mut self, body: &Body, object: Inst) -> bool {
        *self.escapes[object]
            .get_or_insert_with(|| escapes(body, object, Role::DERIVING, |_| false))
    }
}
