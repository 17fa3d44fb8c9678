//! What finishing a module does with the locals that were described.
//!
//! Without optimisation, LLVM can show a local only while it is in a stack slot. So on a host each
//! gets one, which an optimiser promotes as it would any other. No GPU back end describes locals,
//! so there they are forgotten, and leave the code as it would have been.

use hashbrown::HashMap;

use super::{Holder, Local};
use crate::{Access, Body, Flags, Inst, Module, Op, Type};

impl Module {
    pub(crate) fn settle_locals(&mut self) {
        if self.is_for_gpu() {
            return self.forget_locals();
        }
        if !self.has_described_locals() {
            return;
        }
        for func in self.defined_functions() {
            let mut body = self[func].body.take().expect("it is defined");
            self.give_slots(&mut body);
            self[func].body = Some(body);
        }
    }

    /// Removes the locals and the scopes that a builder described.
    #[doc(hidden)]
    pub fn forget_locals(&mut self) {
        if !self.has_described_locals() {
            return;
        }
        for func in self.defined_functions() {
            self.edit_body(func, |body, module| {
                for inst in body.all_insts().collect::<Vec<_>>() {
                    let details = body.details_mut(inst);
                    details.loc = details.loc.map(|loc| module.scoped_loc(loc, None));
                    if module.local_of(body.op(inst)).is_some() {
                        body.remove_inst(inst);
                    }
                }
            });
        }
    }

    fn give_slots(&mut self, body: &mut Body) {
        // A pass that ran before may have copied a record. The copies share the first one's slot.
        let mut slots: HashMap<Op, Inst> = HashMap::new();
        for record in body.insts_where(|inst| matches!(body.op(inst), Op::DebugRecord(..))) {
            let (op, Some(local)) = (body.op(record), self.local_of(body.op(record))) else {
                continue;
            };
            let operand = body.operand(record, 0);
            let holder = match (local.holder, body.definition(operand)) {
                _ if !matches!(op, Op::DebugRecord(kind, _) if kind == local.holder.record_kind()) =>
                {
                    continue;
                }
                (Holder::Slot | Holder::SlotOfAddress, _) => continue,
                (Holder::Address, Some((slot, Op::Alloca(..)))) if is_fixed(body, slot) => {
                    body.set_flags(slot, body.flags(slot) - Flags::VARIABLE);
                    let holder = Holder::Slot;
                    body.set_op(record, self.add_local(Local { holder, ..local }));
                    continue;
                }
                (Holder::Address, _) => Holder::SlotOfAddress,
                (Holder::Value, _) => Holder::Slot,
            };
            let ty = body.value_type(self, operand);
            let (align, is_first) = (self.align_of(ty), !slots.contains_key(&op));
            let slot = *slots.entry(op).or_insert_with(|| {
                let slot = body.create_inst(Op::Alloca(ty, align), Type::PTR, &[], &[]);
                body.details_mut(slot).name = Some(local.name);
                body.prepend_inst(slot, body.entry());
                slot
            });
            // It has no place in the source, so that no breakpoint stops before it.
            let operands = [operand, slot.into()];
            let store = body.create_inst(Op::Store(Access::new(align)), Type::VOID, &operands, &[]);
            body.insert_before(store, record);
            if is_first {
                let op = self.add_local(Local { holder, ..local });
                body.rewrite(record, op, &[slot.into()], &[]);
            } else {
                body.remove_inst(record);
            }
        }
    }
}

fn is_fixed(body: &Body, slot: Inst) -> bool {
    body.operands(slot).is_empty() && body.block_of(slot) == Some(body.entry())
}
