//! Clang's `scan`.
//!
//! A first loop leaves each iteration's contribution in a buffer, ⌈log₂ n⌉ passes combine those, a
//! second loop reads them, and the last goes to the original. The passes never end for one iteration,
//! and for none there is no last. And unless the loop is combined with its `parallel`, each thread has
//! a buffer of its own, which only its own iterations fill.

use hashbrown::HashSet;
use ompir_ir::{
    Block, Body, Builder, CastOp, Editor, FloatPredicate, Func, Inst, IntPredicate, Intrinsic,
    Module, Op, RuntimeCall, Signature, Type, Value,
};

use crate::abi::call::matches_signature;
use crate::abi::region::{self, Parallel, add_internal};
use crate::common::flow::{block_of, connected_blocks, start_block_at};
use crate::common::{CallGraph, Site, as_function, base_of, body_of};

pub(super) fn mend(module: &mut Module) {
    if module.find_function(RuntimeCall::Barrier.name()).is_none() {
        return;
    }
    let (mut copier, mut combined) = (None, HashSet::new());
    for func in module.defined_functions() {
        for inst in body_of(module, func)
            .insts_where(|inst| is_intrinsic(body_of(module, func), inst, Intrinsic::Log2))
        {
            match Passes::find(module, Site { func, inst }) {
                Some(passes) if passes.buffers.is_empty() => {
                    passes.guard(module, None);
                    combined.insert(func);
                }
                Some(passes) => {
                    let copier = *copier.get_or_insert_with(|| add_copier(module));
                    passes.share_buffers(module, copier);
                }
                None => {}
            }
        }
    }
    if combined.is_empty() {
        return;
    }
    for &(call, site) in CallGraph::new(module).runtime_calls() {
        if region::is_parallel(call)
            && matches_signature(module, call, site)
            && as_function(module, Parallel::at(module, site).outlined)
                .is_some_and(|region| combined.contains(&region))
        {
            site.edit(module, |b| {
                let restore = (b.body.insts_after(site.inst))
                    .find(|&inst| is_intrinsic(b.body, inst, Intrinsic::StackRestore));
                restore.map(|restore| guard_result(b, site.inst, restore, None))
            });
        }
    }
}

/// The passes of one scan.
struct Passes {
    /// The logarithm that they start with.
    log: Site,
    /// The comparison that ends them, and where the code then goes on.
    test: Inst,
    exit: Block,
    /// The buffers that are in this function's own frame, and the calls that end them.
    buffers: Vec<Inst>,
    restores: Vec<Inst>,
}

impl Passes {
    fn find(module: &Module, log: Site) -> Option<Self> {
        let body = log.body(module);
        let only_user = |inst, op: &dyn Fn(Op) -> bool| {
            let mut users = body.users(inst);
            (users.next()).filter(|&user| op(body.op(user)) && users.next().is_none())
        };
        let ceiling = only_user(log.inst, &|op| {
            matches!(op, Op::Intrinsic(Intrinsic::Ceil, _))
        })?;
        let count = only_user(ceiling, &|op| op == Op::Cast(CastOp::FpToUi))?;
        let test = only_user(count, &|op| op == Op::ICmp(IntPredicate::Ne))?;
        let branch = only_user(test, &|op| op == Op::CondBr)?;
        let (home, exit) = (block_of(body, log.inst), body.block_operands(branch)[1]);
        let &[first] = body.successors(home) else {
            return None;
        };
        let blocks = connected_blocks(body, [first], |block| block != home && block != exit);
        let insts = blocks.iter().flat_map(|block| body.insts(block));
        let insts: HashSet<Inst> = insts.chain(body.insts_after(log.inst)).collect();
        // The two variables are the number of the pass, and how far apart the elements are that it combines.
        let is_clangs = first == body.block_operands(branch)[0]
            && follows_barrier(module, body, log.inst)
            && body.phis(first).count() == 2
            && body.phis(exit).next().is_none()
            && is_closed(body, &insts);
        if !is_clangs {
            return None;
        }
        let mut buffers = Vec::new();
        for inst in blocks.iter().flat_map(|block| body.insts(block)) {
            let buffer = buffer_of(module, body, inst);
            buffers.extend(buffer.filter(|buffer| !buffers.contains(buffer)));
        }
        let save =
            std::iter::successors(buffers.first().copied(), |&inst| body.previous_inst(inst))
                .find(|&inst| is_intrinsic(body, inst, Intrinsic::StackSave));
        let restores = body.insts_where(|inst| {
            is_intrinsic(body, inst, Intrinsic::StackRestore)
                && save.is_some_and(|save| is_copy(body, body.operand(inst, 0), save))
        });
        (buffers.is_empty() == restores.is_empty()).then_some(Self {
            log,
            test,
            exit,
            buffers,
            restores,
        })
    }

    fn at(&self, inst: Inst) -> Site {
        Site { inst, ..self.log }
    }

    /// Skips the passes unless there are several iterations, and `condition` holds.
    fn guard(&self, module: &mut Module, condition: Option<Value>) {
        self.log.edit(module, |b| {
            let has_several = b.fcmp(FloatPredicate::Ogt, b.body.operand(self.log.inst, 0), 1.0);
            let runs = condition.map_or(has_several, |condition| b.and(condition, has_several));
            skip_unless(b, runs, self.log.inst, self.exit);
            // It means the same, and tells a second look that this has been done.
            b.body.set_op(self.test, Op::ICmp(IntPredicate::Ult));
        });
    }

    /// Lets all threads use the buffers of the first, which alone combines them and gives the result.
    fn share_buffers(&self, module: &mut Module, copier: Func) {
        use RuntimeCall::{Barrier, Copyprivate, OmpGetThreadNum};
        let [thread_number, broadcast, barrier] =
            [OmpGetThreadNum, Copyprivate, Barrier].map(|call| module.runtime_function(call));
        let [location, thread] = [Type::PTR, Type::I32].map(|ty| module.const_zero(ty).into());
        let is_first = |b: &mut Editor<'_>| {
            let number = b.call(thread_number, &[]);
            b.icmp(IntPredicate::Eq, number, 0)
        };
        let combines = self.log.edit(module, is_first);
        self.guard(module, Some(combines));
        self.log.edit(module, |b| {
            b.move_before(
                b.body
                    .first_inst(self.exit)
                    .expect("a block has a terminator"),
            );
            b.call(barrier, &[location, thread]);
            for &restore in &self.restores {
                let start = b.body.first_inst(block_of(b.body, restore));
                guard_result(b, start.unwrap_or(restore), restore, Some(&is_first));
                b.move_before(restore);
                b.call(barrier, &[location, thread]);
            }
        });
        for &buffer in &self.buffers {
            self.at(buffer).edit(module, |b| {
                let (is_first, count) = (is_first(b), b.body.operand(buffer, 0));
                let own_count = b.select(is_first, count, b.zero(b.type_of(count)));
                b.body.set_operand(buffer, 0, own_count);
                // On AMD, all uses are of one cast to the generic address space.
                let cast = (b.body.users(buffer))
                    .find(|&user| b.body.op(user) == Op::Cast(CastOp::AddrSpaceCast));
                let own = cast
                    .filter(|_| b.body.ty(buffer) != Type::PTR)
                    .unwrap_or(buffer);
                b.move_after(own);
                let (list, has_it) = (
                    b.stack_slot(Type::PTR),
                    b.cast(CastOp::ZExt, is_first, Type::I32),
                );
                let (size, copier) = (b.int(Type::I64, 8), b.address_of(copier));
                let call = b.call(broadcast, &[location, thread, size, list, copier, has_it]);
                let shared = b.load(Type::PTR, list);
                b.body.replace_uses(own, shared);
                b.move_before(call.as_inst().expect("a call is an instruction"));
                b.store(Value::from(own), list);
            });
        }
    }
}

type Condition<'a> = &'a dyn Fn(&mut Editor<'_>) -> Value;

/// Between `start` and `restore` in one block, the buffers' last elements are copied out. Skips that
/// unless there are any, and `condition` holds.
fn guard_result(b: &mut Editor<'_>, start: Inst, restore: Inst, condition: Option<Condition<'_>>) {
    let (module, body) = (b.module, &*b.body);
    let end = (body.operand(restore, 0).as_inst())
        .filter(|&saved| body.next_inst(saved) == Some(restore))
        .unwrap_or(restore);
    let copying: Vec<Inst> = (body.insts_after(start))
        .skip_while(|&inst| inst != end && buffer_of(module, body, inst).is_none())
        .take_while(|&inst| inst != end)
        .collect();
    if let Some(&first) = copying.first()
        && let &[_, index] = body.operands(first)
        && is_closed(body, &copying.into_iter().collect())
    {
        let after = start_block_at(b.body, end);
        b.move_before(first);
        let mut runs = b.icmp(IntPredicate::Sge, index, 0);
        if let Some(condition) = condition {
            let holds = condition(b);
            runs = b.and(runs, holds);
        }
        skip_unless(b, runs, first, after);
    }
}

/// Goes to `after` instead of `inst`, unless `condition` holds.
fn skip_unless(b: &mut Editor<'_>, condition: Value, inst: Inst, after: Block) {
    let before = block_of(b.body, inst);
    let guarded = b.body.split_block_before(inst, None);
    b.switch_to(before);
    b.cond_br(condition, guarded, after);
}

/// The array on the stack that `inst` gives an element of.
fn buffer_of(module: &Module, body: &Body, inst: Inst) -> Option<Inst> {
    let base = base_of(module, body, inst.into()).as_inst()?;
    let is_array = matches!(body.op(base), Op::Alloca(..)) && !body.operands(base).is_empty();
    (is_array && matches!(body.op(inst), Op::Gep(_))).then_some(base)
}

/// Whether the last thing that the team did before `log` was to meet, and perhaps to pick its primary thread.
fn follows_barrier(module: &Module, body: &Body, log: Inst) -> bool {
    const FARTHEST: usize = 16;
    let cfg = body.cfg();
    let previous = |&inst: &Inst| match cfg.predecessors(block_of(body, inst)) {
        &[only] => body.previous_inst(inst).or(body.terminator(only)),
        _ => body.previous_inst(inst),
    };
    let calls = std::iter::successors(Some(log), previous).take(FARTHEST);
    let mut calls = calls.filter_map(|inst| module.runtime_callee(body, inst));
    calls.find(|&call| call != RuntimeCall::Master) == Some(RuntimeCall::Barrier)
}

/// Whether no value of `insts` is used elsewhere.
fn is_closed(body: &Body, insts: &HashSet<Inst>) -> bool {
    (insts.iter()).all(|&inst| body.users(inst).all(|user| insts.contains(&user)))
}

fn is_intrinsic(body: &Body, inst: Inst, wanted: Intrinsic) -> bool {
    matches!(body.op(inst), Op::Intrinsic(intrinsic, _) if intrinsic == wanted)
}

/// Whether `value` is the result of `source`, or is loaded from where that was stored.
fn is_copy(body: &Body, value: Value, source: Inst) -> bool {
    let Some((load, Op::Load(_))) = body.definition(value) else {
        return value == source.into();
    };
    body.users(source).any(|store| {
        matches!(body.op(store), Op::Store(_)) && body.operand(store, 1) == body.operand(load, 0)
    })
}

fn add_copier(module: &mut Module) -> Func {
    let ty = module.function_type(Signature::new(Type::VOID, [Type::PTR; 2]));
    let copier = add_internal(module, "scan.share", ty);
    module.define(copier, |b| {
        let (destination, source) = (b.param(0), b.param(1));
        let buffer = b.load(Type::PTR, source);
        b.store(buffer, destination);
        b.ret_void();
    });
    copier
}
