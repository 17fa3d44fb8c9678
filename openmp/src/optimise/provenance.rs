//! Whether a pointer leads to the calling thread's stack, or to memory that others see too.

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use ompir_ir::{
    AddrSpace, AttributePlace, Body, CastOp, Func, Inst, Intrinsic, Module, Op, TypeAttribute,
    Value,
};

use super::callees::{Callee, Summaries, loop_body};
use crate::call_graph::{body_of, is_call};

/// The one address that `inst` writes to, or reads in a way that others may notice.
pub(super) fn written_address(body: &Body, inst: Inst) -> Option<Value> {
    match body.op(inst) {
        Op::Load(access) if access.is_plain() => None,
        Op::Intrinsic(Intrinsic::MemCpy | Intrinsic::MemMove | Intrinsic::MemSet, _) => {
            Some(body.operand(inst, 0))
        }
        op => op.address_operand().map(|index| body.operand(inst, index)),
    }
}

/// The memory that a pointer may lead to.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Memory {
    /// None, as far as the analysis has come.
    #[default]
    None,
    Private,
    Shared,
    Either,
}

impl Memory {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            _ if self == other => self,
            _ => Self::Either,
        }
    }

    pub(super) fn may_be_private(self) -> bool {
        matches!(self, Self::Private | Self::Either)
    }
}

/// The functions that every thread runs once a kernel is SPMD, and where their pointers lead.
///
/// A callee is among them if the team must meet something in it, or if it has side effects and may
/// be given private memory. Any other has no effects, or can be left to one thread as a whole.
pub(super) struct Provenance<'a> {
    module: &'a Module,
    summaries: &'a Summaries,
    /// The kernel first.
    pub(super) functions: Vec<Func>,
    pointers: HashMap<Func, SecondaryMap<Inst, Memory>>,
    pending: Vec<Func>,
    /// The callers of each function that is not among them so far.
    waiting: HashMap<Func, Vec<Func>>,
    /// Whether a private address is put where we lose sight of it, so that any pointer may be it.
    pub(super) has_leak: bool,
}

impl<'a> Provenance<'a> {
    pub(super) fn new(module: &'a Module, summaries: &'a Summaries, kernel: Func) -> Self {
        let mut provenance = Self {
            module,
            summaries,
            functions: Vec::new(),
            pointers: HashMap::new(),
            pending: Vec::new(),
            waiting: HashMap::new(),
            has_leak: false,
        };
        provenance.enter(
            kernel,
            body_of(module, kernel).params().map(|_| Memory::Shared),
        );
        while let Some(func) = provenance.pending.pop() {
            let had_leak = provenance.has_leak;
            provenance.visit(func);
            if provenance.has_leak != had_leak {
                provenance.pending.clone_from(&provenance.functions);
            }
        }
        provenance
    }

    pub(super) fn contains(&self, func: Func) -> bool {
        self.pointers.contains_key(&func)
    }

    /// Where `pointer`, a value of `func`, leads.
    pub(super) fn of(&self, func: Func, pointer: Value) -> Memory {
        let body = body_of(self.module, func);
        match (
            self.module
                .scalar_type(body.value_type(self.module, pointer))
                .as_ptr(),
            pointer.as_inst(),
        ) {
            (None, _) => Memory::None,
            (Some(AddrSpace::PRIVATE), _) => Memory::Private,
            (Some(AddrSpace::GENERIC), Some(inst)) => self.pointers[&func][inst],
            _ if self.module.is_zero(pointer) || self.module.is_undefined(pointer) => Memory::None,
            _ => Memory::Shared,
        }
    }

    fn enter(&mut self, func: Func, arguments: impl Iterator<Item = Memory>) {
        let mut has_changed = !self.contains(func);
        self.functions.extend(has_changed.then_some(func));
        self.pending
            .extend(self.waiting.remove(&func).unwrap_or_default());
        let pointers = self.pointers.entry(func).or_default();
        for ((index, param), argument) in (0..)
            .zip(body_of(self.module, func).params())
            .zip(arguments)
        {
            let is_copy = self
                .module
                .type_attribute(
                    self.module[func].attributes,
                    AttributePlace::Param(index),
                    TypeAttribute::ByVal,
                )
                .is_some();
            let memory = if is_copy {
                Memory::Private
            } else {
                pointers[param].or(argument)
            };
            has_changed |= std::mem::replace(&mut pointers[param], memory) != memory;
        }
        self.pending.extend(has_changed.then_some(func));
    }

    fn visit(&mut self, func: Func) {
        let body = body_of(self.module, func);
        let mut pending: Vec<Inst> = body.all_insts().collect();
        pending.reverse();
        while let Some(inst) = pending.pop() {
            let memory = self.evaluate(func, body, inst);
            let pointers = self
                .pointers
                .get_mut(&func)
                .expect("the function was entered");
            if std::mem::replace(&mut pointers[inst], memory) != memory {
                pending.extend(body.users(inst));
            }
        }
    }

    fn evaluate(&mut self, func: Func, body: &Body, inst: Inst) -> Memory {
        let operands = if is_call(body, inst) {
            body.call_arguments(inst)
        } else {
            body.operands(inst)
        };
        let given = operands.iter().fold(Memory::None, |memory, &operand| {
            memory.or(self.of(func, operand))
        });
        let from_memory = if self.has_leak {
            Memory::Either
        } else {
            Memory::Shared
        };
        let stored = match body.op(inst) {
            Op::Alloca(..) => return Memory::Private,
            Op::Gep(_)
            | Op::Cast(CastOp::AddrSpaceCast | CastOp::Bitcast)
            | Op::Select
            | Op::Phi
            | Op::Freeze => return given,
            Op::Call(..) | Op::Invoke(..) | Op::Intrinsic(..) => {
                if let Some(Callee::Defined(callee)) =
                    is_call(body, inst).then(|| Callee::of(self.module, body, inst))
                {
                    let may_write_private = self.summaries.have_effects.contains(callee)
                        && (self.has_leak || given.may_be_private());
                    if may_write_private
                        || self.summaries.need_team.contains(callee)
                        || self.contains(callee)
                    {
                        let arguments: Vec<Memory> = operands
                            .iter()
                            .map(|&argument| self.of(func, argument))
                            .collect();
                        self.enter(callee, arguments.into_iter());
                    } else {
                        let callers = self.waiting.entry(callee).or_default();
                        callers.extend((callers.last() != Some(&func)).then_some(func));
                    }
                    let returns_more = self.module.is_aggregate(body.ty(inst));
                    self.has_leak |= returns_more && given.may_be_private();
                }
                if let Some(callee) = loop_body(self.module, body, inst) {
                    self.enter(
                        callee,
                        [Memory::None, self.of(func, operands[2])].into_iter(),
                    );
                }
                return from_memory.or(given);
            }
            Op::Store(_) => &operands[..1],
            Op::AtomicRmw(..) | Op::CmpXchg(..) => &operands[1..],
            Op::Cast(_) | Op::InsertValue(_) | Op::InsertElement => operands,
            _ => &[],
        };
        self.has_leak |= stored
            .iter()
            .any(|&value| self.of(func, value).may_be_private());
        from_memory
    }
}
