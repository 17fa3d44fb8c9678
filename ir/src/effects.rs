//! What an instruction may do besides giving a result.

use crate::{AttributeFlag, AttributeList, AttributePlace, Body, Inst, MemoryEffects, Module, Op};

bitflags::bitflags! {
    /// What an instruction may do besides giving a result.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub struct Effects: u8 {
        /// It may read memory.
        const READS = 1 << 0;
        /// It may write memory, or order other threads' writes.
        const WRITES = 1 << 1;
        /// It matters which lanes of a warp reach it together.
        const CONVERGENT = 1 << 2;
        /// It must run even if nothing uses it: it may trap, unwind, never return or be waited for.
        const OBSERVABLE = 1 << 3;
        /// It may be undefined where it was not meant to run.
        const UNSPECULATABLE = 1 << 4;
    }
}

impl Effects {
    /// Whether an instruction with these effects may go when nothing uses it.
    pub const fn is_removable(self) -> bool {
        !self.intersects(Self::WRITES.union(Self::OBSERVABLE))
    }
}

impl Body {
    /// What `inst` may do besides giving a result.
    #[inline]
    pub fn effects(&self, module: &Module, inst: Inst) -> Effects {
        match self.op(inst) {
            Op::Binary(op) if !op.is_int_division() => Effects::empty(),
            Op::Cast(_) | Op::ICmp(_) | Op::Gep(_) | Op::Select => Effects::empty(),
            _ => self.rarer_effects(module, inst),
        }
    }

    #[inline(never)]
    fn rarer_effects(&self, module: &Module, inst: Inst) -> Effects {
        let ordered = Effects::all() - Effects::CONVERGENT;
        match self.op(inst) {
            Op::Binary(op) if op.is_int_division() => {
                let is_signed = op.is_signed();
                match module.as_signed(self.operand(inst, 1)) {
                    Some(divisor) if divisor != 0 && !(is_signed && divisor == -1) => {
                        Effects::empty()
                    }
                    _ => Effects::UNSPECULATABLE,
                }
            }
            Op::Phi | Op::Alloca(..) | Op::DebugRecord(..) => Effects::UNSPECULATABLE,
            Op::Load(access) if access.is_plain() => Effects::READS | Effects::UNSPECULATABLE,
            Op::Store(access) if access.is_plain() => Effects::WRITES | Effects::UNSPECULATABLE,
            Op::Load(_)
            | Op::Store(_)
            | Op::AtomicRmw(..)
            | Op::CmpXchg(..)
            | Op::Fence(..)
            | Op::VaArg
            | Op::CallBr(..)
            | Op::PrintOnly(_)
            | Op::LandingPad => ordered,
            Op::Intrinsic(intrinsic, _) => intrinsic.effects(),
            Op::Call(_, site) => self.call_effects(module, inst, site.attributes),
            Op::Invoke(_, site) => {
                self.call_effects(module, inst, site.attributes) | Effects::OBSERVABLE
            }
            op if op.is_terminator() => Effects::OBSERVABLE | Effects::UNSPECULATABLE,
            _ => Effects::empty(),
        }
    }

    fn call_effects(&self, module: &Module, call: Inst, site: AttributeList) -> Effects {
        let callee = self.callee_attributes(module, call);
        let has = |flag| {
            [site, callee]
                .into_iter()
                .any(|list| module.has_attribute(list, AttributePlace::Function, flag))
        };
        let memory = module.memory_effects(site) & module.memory_effects(callee);
        // Builders need not mark GPU functions, so any that may touch memory may hold a barrier.
        let may_synchronise = !memory.is_empty() && module.may_be_for_gpu();
        let mut effects = Effects::empty();
        effects.set(Effects::READS, memory.intersects(MemoryEffects::READ));
        effects.set(Effects::WRITES, memory.intersects(MemoryEffects::WRITE));
        effects.set(
            Effects::CONVERGENT,
            may_synchronise || has(AttributeFlag::Convergent),
        );
        effects.set(
            Effects::OBSERVABLE,
            !(has(AttributeFlag::WillReturn) && has(AttributeFlag::NoUnwind)),
        );
        effects.set(Effects::UNSPECULATABLE, !has(AttributeFlag::Speculatable));
        effects
    }
}
