//! Making a body use a copy where it names the original.
//!
//! The body is built with the original's address, which is replaced afterwards. An address that
//! was computed from it before the body is computed again, from the copy.

use hashbrown::{HashMap, HashSet};
use ompir_ir::{
    BinaryOp, Builder, CastOp, Inst, IntPredicate, Intrinsic, Op, PassBuilder, Type, Value,
};

use super::{Binding, Extent, Mark, OmpBuilder};
use crate::common::base_of;
use crate::program::construct::Object;

/// What a value from before the body is inside it.
#[derive(Clone, Copy)]
struct Rebased {
    value: Value,
    /// Set if it is offset from the copy of a part, and so may lie outside it.
    part: Option<Binding>,
}

impl OmpBuilder<'_> {
    /// Binds `original`, and every address in it, to `copy`.
    pub(crate) fn binding(&self, original: Object, copy: Value) -> Binding {
        let extent = if self.is_whole_variable(original) {
            Extent::Variable
        } else {
            Extent::Part(original.ty, original.count)
        };
        Binding {
            original: original.address,
            copy,
            extent,
        }
    }

    fn is_whole_variable(&self, object: Object) -> bool {
        let (module, body) = (self.module(), self.body());
        let global = module.as_global(object.address);
        let (ty, count) = match (body.definition(object.address), global) {
            (Some((slot, Op::Alloca(ty, _))), _) => (ty, body.operands(slot).first().copied()),
            (_, Some(global)) => (module[global].ty, None),
            _ => return false,
        };
        let bytes = |ty, count: Option<Value>| {
            let count = count.map_or(Some(1), |count| module.as_unsigned(count))?;
            count.checked_mul(module.size_of(ty).into())
        };
        let unwidened = |count: Option<Value>| match body.definition(count?) {
            Some((cast, Op::Cast(CastOp::SExt | CastOp::ZExt))) => Some(body.operand(cast, 0)),
            _ => count,
        };
        match bytes(ty, count) {
            None => ty == object.ty && unwidened(count) == unwidened(object.count),
            whole => whole == bytes(object.ty, object.count),
        }
    }

    /// Makes what `code` builds use the copy of each binding for its original.
    pub(crate) fn rebinding<R>(
        &mut self,
        bindings: &[Binding],
        code: impl FnOnce(&mut Self) -> R,
    ) -> R {
        if bindings.is_empty() {
            return code(self);
        }
        let (start, anchor) = (self.mark(), self.emit(Op::Freeze, Type::I1, &[], &[]));
        let originals = bindings.iter().map(|binding| binding.original);
        let result = self.capturing_constants(originals, |b| b.showing_copies(bindings, code));
        let end = self.position;
        if let Some(block) = self.body.block_of(anchor) {
            (self.position.block, self.position.before) = (block, Some(anchor));
            self.substitute(bindings, start);
            self.body.remove_inst(anchor);
        }
        (self.position.block, self.position.before) = (end.block, end.before);
        result
    }

    /// Makes fragments in `code` capture what lies at `addresses` even if those are constants, so
    /// that they can still be replaced once the fragment has become a function.
    pub(crate) fn capturing_constants<R>(
        &mut self,
        addresses: impl Iterator<Item = Value>,
        code: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let outer = self.rebound_constants.len();
        self.rebound_constants
            .extend(addresses.filter(|address| address.as_const().is_some()));
        let result = code(self);
        self.rebound_constants.truncate(outer);
        result
    }

    /// Whether an open scope will replace the constant `value`.
    pub(super) fn is_rebound(&self, value: Value) -> bool {
        let constants = &self.rebound_constants;
        constants.contains(&value)
            || !constants.is_empty()
                && constants.contains(&base_of(self.module(), self.body(), value))
    }

    fn substitute(&mut self, bindings: &[Binding], start: Mark) {
        let users = self.insts_since(start);
        let mut replacements: HashMap<Value, Value> = HashMap::new();
        let mut rebased: HashMap<Value, Rebased> = HashMap::new();
        for &binding in bindings {
            replacements.insert(binding.original, binding.copy);
            let part = match binding.extent {
                Extent::AddressAlone => continue,
                Extent::Variable => None,
                Extent::Part(..) => Some(binding),
            };
            let value = binding.copy;
            rebased.insert(binding.original, Rebased { value, part });
        }
        let operands = users.iter().flat_map(|&user| self.body.operands(user));
        let addresses: Vec<Value> = operands
            .copied()
            .filter(|&operand| !start.precedes(operand) && self.type_of(operand).is_ptr())
            .collect();
        let lineage = self.lineage(&addresses, bindings);
        for &value in &lineage {
            if let Some(new) = self.rebase(value, &rebased) {
                rebased.insert(value, new);
            }
        }
        for &value in &lineage {
            self.check_phi(value, &rebased);
        }
        for address in addresses {
            if let (false, Some(&new)) =
                (replacements.contains_key(&address), rebased.get(&address))
            {
                replacements.insert(address, self.settle(address, new));
            }
        }
        for user in users {
            self.body.map_operands(user, |value| {
                replacements.get(&value).copied().unwrap_or(value)
            });
        }
    }

    /// The operation that gives `value` and its operands, if it may carry an address along.
    fn derivation(&self, value: Value) -> Option<(Op, smallvec::SmallVec<[Value; 6]>)> {
        use BinaryOp::{Add, And, Or, Sub};
        let (op, operands) = self.body.operation(self.module(), value)?;
        let carries = matches!(
            op,
            Op::Gep(_)
                | Op::Cast(_)
                | Op::Select
                | Op::Phi
                | Op::Freeze
                | Op::Binary(Add | Sub | And | Or)
                | Op::Intrinsic(Intrinsic::PtrMask, _)
        );
        carries.then_some((op, operands))
    }

    /// All that `addresses` are computed from, back to the originals: each after its operands.
    fn lineage(&self, addresses: &[Value], bindings: &[Binding]) -> Vec<Value> {
        enum Step {
            Enter(Value),
            Leave(Value),
        }
        let mut seen: HashSet<Value> = bindings.iter().map(|binding| binding.original).collect();
        let mut steps: Vec<Step> = addresses.iter().rev().copied().map(Step::Enter).collect();
        let mut order = Vec::new();
        while let Some(step) = steps.pop() {
            match step {
                Step::Leave(value) => order.push(value),
                Step::Enter(value) if !seen.insert(value) => {}
                Step::Enter(value) => {
                    if let Some((op, operands)) = self.derivation(value) {
                        steps.push(Step::Leave(value));
                        steps.extend(carriers(op, &operands).iter().copied().map(Step::Enter));
                    }
                }
            }
        }
        order
    }

    /// Computes `value` again, if one of its operands has been.
    fn rebase(&mut self, value: Value, rebased: &HashMap<Value, Rebased>) -> Option<Rebased> {
        let (op, mut operands) = self.derivation(value).filter(|found| found.0 != Op::Phi)?;
        let first = *carriers(op, &operands)
            .iter()
            .find_map(|operand| rebased.get(operand))?;
        let ty = self.type_of(value);
        let mut part = None;
        if let Op::Gep(_) = op {
            (operands[0], part) = (first.value, first.part);
        } else {
            for operand in &mut operands {
                if let Some(&new) = rebased.get(operand) {
                    *operand = self.settle(*operand, new);
                }
            }
        }
        let new = self.emit(op, ty, &operands, &[]);
        if let Some(old) = value.as_inst() {
            self.body.details_mut(new).name = self.body.details(old).name;
            if part.is_none() {
                self.body.set_flags(new, self.body.flags(old));
            }
        }
        let value = new.into();
        Some(Rebased { value, part })
    }

    /// What to use for `old`: its counterpart, unless that lies outside the copy.
    fn settle(&mut self, old: Value, new: Rebased) -> Value {
        let Some(Binding {
            original,
            copy,
            extent: Extent::Part(element, count),
        }) = new.part
        else {
            return new.value;
        };
        if old == original {
            return copy;
        }
        let [inside, start] = [new.value, copy].map(|address| self.as_bits(address));
        let offset = self.sub(inside, start);
        let bytes = self.bytes_on_any_target(element, count);
        let is_inside = self.icmp(IntPredicate::Ult, offset, bytes);
        self.select(is_inside, new.value, old)
    }

    /// A phi cannot be computed again, since the way that led to it is forgotten.
    fn check_phi(&self, value: Value, rebased: &HashMap<Value, Rebased>) {
        let is_affected = |phi: Inst| {
            let mut operands = self.body.operands(phi).iter();
            operands.any(|operand| rebased.contains_key(operand))
        };
        if matches!(self.body.definition(value), Some((phi, Op::Phi)) if is_affected(phi)) {
            self.misuse(
                "the region uses an address that a branch before it chose within an item that it makes private; choose inside the region, or with `select`",
            );
        }
    }
}

/// The operands of `op` through which an address reaches its result.
fn carriers(op: Op, operands: &[Value]) -> &[Value] {
    match op {
        Op::Gep(_) | Op::Intrinsic(..) => operands.get(..1),
        Op::Select => operands.get(1..),
        _ => Some(operands),
    }
    .unwrap_or_default()
}
