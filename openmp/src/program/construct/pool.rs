//! Array reductions of run-time length, without a copy for each thread of a GPU.
//!
//! If the loop does nothing with its copy but apply the operator to elements, those updates can be
//! atomic, and threads can then share a copy: a *pool*. That is in the block's shared memory if it
//! fits, and is the original otherwise. The body is built after the choice is needed, so both forms
//! are built, under a test that is settled once the body is known. Lowering for a GPU then finds
//! each pool by a marker, and makes its updates atomic.

use ompir_ir::address_uses::{Role, address_uses};
use ompir_ir::{
    BinaryOp, Body, Builder, CastOp, Editor, Func, Inst, IntPredicate, Intrinsic, Module, Op,
    Ordering, PassBuilder, RmwOp, Scope, Signature, Type, Value,
};

use super::reduction::Reduction;
use super::{Crew, Object, Storage};
use crate::program::clause::Clauses;
use crate::program::kernel::ReductionOrder;
use crate::{Item, OmpBuilder, Operator};

/// The shared memory for all pools of one loop. With more, fewer blocks would be resident.
const POOL_BYTES: u64 = 4096;

/// An item of a combined target loop that may be pooled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pool {
    /// Its copy is the pool, or else the thread's own.
    pub(super) reduction: Reduction,
    /// True on a GPU, unless the body turns out to need copies.
    is_pooled: Value,
    /// The elements that fit in shared memory.
    capacity: u64,
    own_copy: Storage,
}

/// `store(op(load(address), operand), address)`
struct Update {
    load: Inst,
    operation: Inst,
    store: Inst,
    op: RmwOp,
    operand: Value,
}

impl OmpBuilder<'_> {
    /// Takes from the clauses of a combined target loop the items that may be pooled.
    pub(super) fn take_poolable(&self, clauses: &mut Clauses<'_>) -> Vec<(Operator, Item)> {
        // Floats are combined in a fixed order within a team, which shows if there is only one.
        let teams = clauses
            .num_teams
            .map(|teams| teams.as_integer(self.module()));
        let is_order_free = clauses.sharing.order == ReductionOrder::Any
            && teams.is_none_or(|teams| teams > Some(1));
        let may_pool = |&mut (operator, item): &mut (Operator, Item)| {
            let ty = self.module().own_type(item.ty);
            item.count
                .is_some_and(|count| count.as_integer(self.module()).is_none())
                && item.allocator.is_none()
                && item.lifecycle.destroy.is_none()
                && self.is_atomic_type(ty)
                && operator.atomic(ty).is_some()
                && (ty.is_int() || ty.is_float() && is_order_free)
        };
        clauses
            .sharing
            .reductions
            .extract_if(.., may_pool)
            .collect()
    }

    pub(super) fn open_pools(&mut self, items: &[(Operator, Item)]) -> Vec<Pool> {
        let bytes = POOL_BYTES / items.len().max(1) as u64;
        let open = |&(operator, item): &(Operator, Item)| {
            let original = self.object(item);
            self.open_pool(
                operator,
                original,
                bytes / self.module().size_of(original.ty),
            )
        };
        items.iter().map(open).collect()
    }

    fn open_pool(&mut self, operator: Operator, original: Object, capacity: u64) -> Pool {
        let (is_pooled, null) = (self.is_gpu(), self.zero(Type::PTR));
        let pooled = |b: &mut Self| {
            let ty = b.module().array_type(original.ty, capacity.max(1));
            let shared = b.new_shared_variable(&b.derived_name("omp.team.pool"), ty);
            let shared = b.generic_address(shared);
            let fits = b.fits(original, capacity);
            b.if_then(fits, |b| {
                b.share_elements(original, |b, index| {
                    let element = b.element_address(original.ty, shared, index);
                    b.store(b.identity(operator, original.ty), element);
                });
                b.gpu_barrier(Crew::League);
            });
            let pool = b.select(fits, shared, original.address);
            [b.mark_pool(pool), null]
        };
        let private = |b: &mut Self| {
            let Storage { address, stack, .. } = b.reserve(original.ty, original.count);
            let reduction = b.reduction(operator, original, address);
            b.start_reduction(reduction);
            [address, stack.unwrap_or(null)]
        };
        let [copy, stack] = self.values_if(is_pooled, pooled, private);
        self.named(&format!("{}.private", self.name_of(original.address)), copy);
        Pool {
            reduction: Reduction {
                operator,
                original,
                copy,
            },
            is_pooled,
            capacity,
            own_copy: Storage {
                address: copy,
                stack: Some(stack),
                allocator: None,
            },
        }
    }

    fn fits(&mut self, original: Object, capacity: u64) -> Value {
        let count = original.count.expect("a pool has a length");
        self.icmp(IntPredicate::Ule, count, capacity)
    }

    /// Shares out the indices of `array` among the threads of the block.
    fn share_elements(&mut self, array: Object, visit: impl FnOnce(&mut Self, Value)) {
        let seat = self.gpu_seat(Crew::League);
        let [thread, size] = seat.map(|number| self.cast(CastOp::ZExt, number, Type::I64));
        let count = array.count.expect("a pool has a length");
        self.for_each_stride(thread, count, size, visit);
    }

    /// Passes `address` through the placeholder by which lowering knows a pool.
    fn mark_pool(&mut self, address: Value) -> Value {
        let module = &mut self.program.module;
        let marker = *self.program.pool_marker.get_or_insert_with(|| {
            let ty = module.function_type(Signature::new(Type::PTR, [Type::PTR]));
            module.add_function("ompir.omp.pool", ty)
        });
        self.call(marker, &[address])
    }

    /// Once the body is built: gives each thread a copy after all, if the body does more than
    /// update it. Tells whether there is a pool.
    pub(super) fn settle_pool(&mut self, pool: &mut Pool) -> bool {
        if is_only_updated(self.body(), self.module(), pool.reduction) {
            return true;
        }
        let never = self.int(Type::I1, 0);
        if let Some(test) = std::mem::replace(&mut pool.is_pooled, never).as_inst() {
            self.cursor().body.replace_inst(test, never);
        }
        false
    }

    /// On a GPU, combines a pool in shared memory into the original. The whole block gets here.
    pub(super) fn drain_pool(&mut self, pool: &Pool) {
        let Reduction {
            operator,
            original,
            copy,
        } = pool.reduction;
        let fits = self.fits(original, pool.capacity);
        self.if_then(fits, |b| {
            b.gpu_barrier(Crew::League);
            b.share_elements(original, |b, index| {
                let [from, into] = [copy, original.address]
                    .map(|base| b.element_address(original.ty, base, index));
                let value = b.load(original.ty, from);
                let [bits, identity] =
                    [value, b.identity(operator, original.ty)].map(|value| b.as_bits(value));
                let has_changed = b.icmp(IntPredicate::Ne, bits, identity);
                let op = operator
                    .atomic(original.ty)
                    .expect("a pool's operator is atomic");
                b.if_then(has_changed, |b| {
                    b.atomic_rmw(op, into, value, Ordering::Relaxed, Scope::Device);
                });
            });
        });
    }

    pub(super) fn close_pool(&mut self, pool: &Pool) {
        self.if_else(pool.is_pooled, |_| {}, |b| b.release(pool.own_copy));
    }
}

/// Makes the updates of the pools in a GPU's `body` atomic, and removes their markers.
pub(crate) fn lower_pools(body: &mut Body, module: &Module, marker: Func) {
    let is_marker = |&inst: &Inst| {
        matches!(body.op(inst), Op::Call(..)) && module.direct_callee(body, inst) == Some(marker)
    };
    for pool in Vec::from_iter(body.all_insts().filter(is_marker)) {
        // The one load that starts no update is the one that drains the pool.
        let uses = address_uses(body, pool, &[Role::Offset, Role::Copy]);
        let updates =
            Vec::from_iter(uses.filter_map(|found| Update::starting_at(body, found.user)));
        for update in updates {
            let address = body.operand(update.store, 1);
            Editor::before(module, body, update.store).atomic_rmw(
                update.op,
                address,
                update.operand,
                Ordering::Relaxed,
                Scope::Device,
            );
            for inst in [update.store, update.operation, update.load] {
                body.remove_inst(inst);
            }
        }
        body.replace_inst(pool, body.call_arguments(pool)[0]);
    }
}

/// Whether all that uses a reduction's copy is updates of whole elements by its operator.
fn is_only_updated(body: &Body, module: &Module, reduction: Reduction) -> bool {
    let (ty, Some(copy)) = (reduction.original.ty, reduction.copy.as_inst()) else {
        return false;
    };
    let is_whole = |inst| {
        let access = body.op(inst).access();
        access.is_some_and(|access| access.is_plain() && access.align.bytes() >= module.size_of(ty))
    };
    let is_fit = |update: &Update| {
        let op = match update.op {
            RmwOp::Sub => RmwOp::Add,
            RmwOp::FSub => RmwOp::FAdd,
            other => other,
        };
        Some(op) == reduction.operator.atomic(ty)
            && body.ty(update.load) == ty
            && is_whole(update.load)
            && is_whole(update.store)
    };
    let (mut updates, mut stores) = (0, 0);
    for found in address_uses(body, copy, &[Role::Offset]) {
        match (found.role, body.op(found.user)) {
            (Role::Offset, _) => {}
            (Role::Write, Op::Store(_)) => stores += 1,
            _ if Update::starting_at(body, found.user)
                .as_ref()
                .is_some_and(is_fit) =>
            {
                updates += 1
            }
            _ => return false,
        }
    }
    stores == updates
}

impl Update {
    /// The update that `load` starts, if it is a load that starts one.
    fn starting_at(body: &Body, load: Inst) -> Option<Self> {
        let input = body
            .single_use(load)
            .filter(|_| matches!(body.op(load), Op::Load(_)))?;
        let (operation, op) = (input.user, atomic_form(body.op(input.user))?);
        let store = body
            .single_use(operation)
            .filter(|only| only.index == 0)?
            .user;
        // Another store in between could be to the same element, and would be lost.
        let mut later = std::iter::successors(Some(load), |&inst| body.next_inst(inst));
        let is_update = (input.index == 0 || !matches!(op, RmwOp::Sub | RmwOp::FSub))
            && later.find(|&inst| matches!(body.op(inst), Op::Store(_))) == Some(store)
            && is_same_address(body, body.operand(load, 0), body.operand(store, 1));
        is_update.then(|| Self {
            load,
            operation,
            store,
            op,
            operand: body.operand(operation, 1 - input.index),
        })
    }
}

fn atomic_form(op: Op) -> Option<RmwOp> {
    Some(match op {
        Op::Binary(BinaryOp::Add) => RmwOp::Add,
        Op::Binary(BinaryOp::Sub) => RmwOp::Sub,
        Op::Binary(BinaryOp::FAdd) => RmwOp::FAdd,
        Op::Binary(BinaryOp::FSub) => RmwOp::FSub,
        Op::Binary(BinaryOp::And) => RmwOp::And,
        Op::Binary(BinaryOp::Or) => RmwOp::Or,
        Op::Binary(BinaryOp::Xor) => RmwOp::Xor,
        Op::Intrinsic(Intrinsic::SMin, _) => RmwOp::Min,
        Op::Intrinsic(Intrinsic::SMax, _) => RmwOp::Max,
        Op::Intrinsic(Intrinsic::UMin, _) => RmwOp::UMin,
        Op::Intrinsic(Intrinsic::UMax, _) => RmwOp::UMax,
        _ => return None,
    })
}

/// `load_element` and `store_element` each compute the address.
fn is_same_address(body: &Body, left: Value, right: Value) -> bool {
    match (body.definition(left), body.definition(right)) {
        _ if left == right => true,
        (Some((left, op @ Op::Gep(_))), Some((right, other))) => {
            op == other && body.operands(left) == body.operands(right)
        }
        _ => false,
    }
}
