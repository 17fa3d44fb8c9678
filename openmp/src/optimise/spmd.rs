//! Converting a generic kernel to SPMD, where every thread runs its sequential code.
//!
//! All threads compute the same values, each on its own stack. What others could notice is left to
//! thread 0, and [`guard`](super::guard) orders the two. Functions that change, and that something
//! else calls too, are copied first.

use hashbrown::{HashMap, HashSet};
use ompir_ir::{
    Body, Builder, Effects, Func, Inst, IntPredicate, Intrinsic, Op, RuntimeCall, RuntimeEffect,
    Value,
};
use ompir_opt::RemarkKind;

use super::Optimiser;
use super::callees::{Callee, SequentialCode, Summaries, has_effect, loop_body};
use super::guard::{Action, Plan};
use super::provenance::{Memory, Provenance, written_address};
use crate::call_graph::{Site, body_of, is_call};
use crate::device_runtime::kernel::{Kernel, KernelMode};
use crate::device_runtime::{copy_function, edit_at, region};

/// Why a kernel cannot be converted, and what would help.
type Blocker = &'static str;

const UNKNOWN_FUNCTION: Blocker = "this calls code whose effects are unknown; define it in this module, or mark it `ompx_spmd_amenable` if all threads may run it";
const UNKNOWN_POINTER: Blocker = "the callees of this call are unknown; list them with `!callees`, or mark the call `ompx_spmd_amenable` if all threads may run them";
const THREAD_BOUND: Blocker = "this depends on which hardware thread runs it; move it into a parallel region, or into a kernel without any";
const NOT_GUARDABLE: Blocker = "one thread cannot do this for the others; move it into a parallel region, or into a function that has none and is given no address of a local";

/// Gives the guards that the kernel's functions still need, or `None` if it stays generic.
pub(super) fn convert(
    optimiser: &mut Optimiser<'_>,
    summaries: &Summaries,
    code: &SequentialCode,
    kernel: &mut Kernel,
) -> Option<Vec<Plan>> {
    let mut blockers: Vec<(Site, Blocker)> = Vec::new();
    for &(site, _) in code
        .opaque_calls
        .iter()
        .filter(|(_, callee)| *callee != Callee::Amenable)
    {
        let is_direct = site
            .body(optimiser.module)
            .operand(site.inst, 0)
            .as_const()
            .is_some();
        blockers.push((
            site,
            if is_direct {
                UNKNOWN_FUNCTION
            } else {
                UNKNOWN_POINTER
            },
        ));
    }
    let needs_all_threads = !code.regions.is_empty() || !code.opaque_calls.is_empty();
    if needs_all_threads {
        blockers.extend(code.thread_bound.iter().map(|&site| (site, THREAD_BOUND)));
    }
    let mut plans = Vec::new();
    if needs_all_threads && blockers.is_empty() {
        let provenance = Provenance::new(optimiser.module, summaries, kernel.func);
        let planner = Planner {
            optimiser,
            summaries,
            provenance: &provenance,
        };
        plans = provenance
            .functions
            .iter()
            .map(|&func| planner.plan(func, &mut blockers))
            .collect();
    }
    if !blockers.is_empty() {
        let name = optimiser.module.symbol_name(kernel.func).to_owned();
        for (site, why) in blockers {
            optimiser.remark(
                RemarkKind::Missed,
                "OMP121",
                site,
                format!("@{name} cannot run in SPMD mode: {why}"),
            );
        }
        return None;
    }
    optimiser.remark(
        RemarkKind::Applied,
        "OMP120",
        kernel.init,
        "converted a generic kernel to SPMD mode",
    );
    kernel.take_over(optimiser.module, KernelMode::Converted);
    if !needs_all_threads {
        dismiss_other_threads(optimiser, kernel);
    }
    Some(separate(optimiser, plans))
}

/// With no region to run, only thread 0 is needed.
fn dismiss_other_threads(optimiser: &mut Optimiser<'_>, kernel: &Kernel) {
    edit_at(optimiser.module, kernel.init, |b| {
        let init = kernel.init.inst;
        let uses: Vec<_> = b.body.uses(init).collect();
        b.move_after(init);
        let thread = b.intrinsic(Intrinsic::ThreadIdX, &[]);
        let is_main = b.icmp(IntPredicate::Eq, thread, 0);
        let role = b.select(is_main, Value::from(init), thread);
        uses.into_iter()
            .for_each(|found| b.body.set_operand(found.user, found.index, role));
    });
}

struct Planner<'a> {
    optimiser: &'a Optimiser<'a>,
    summaries: &'a Summaries,
    provenance: &'a Provenance<'a>,
}

impl Planner<'_> {
    fn plan(&self, func: Func, blockers: &mut Vec<(Site, Blocker)>) -> Plan {
        let body = body_of(self.optimiser.module, func);
        let mut actions = Vec::new();
        for inst in body.all_insts() {
            let action = if is_call(body, inst) {
                self.call(func, body, inst)
            } else {
                self.operation(func, body, inst)
            };
            match action {
                Ok(action)
                    if action.is_some_and(Action::is_guarded) && body.op(inst).is_terminator() =>
                {
                    blockers.push((Site { func, inst }, NOT_GUARDABLE))
                }
                Ok(action) => actions.extend(action.map(|action| (inst, action))),
                Err(why) => blockers.push((Site { func, inst }, why)),
            }
        }
        Plan { func, actions }
    }

    fn operation(&self, func: Func, body: &Body, inst: Inst) -> Result<Option<Action>, Blocker> {
        let module = &*self.optimiser.module;
        let reads_shared = || {
            body.effects(module, inst).contains(Effects::READS)
                && body.operands(inst).iter().any(|&operand| {
                    !matches!(
                        self.provenance.of(func, operand),
                        Memory::Private | Memory::None
                    )
                })
        };
        let written = written_address(body, inst).map(|address| self.provenance.of(func, address));
        Ok(match (written, body.op(inst)) {
            (Some(Memory::Either), _) => Some(Action::GuardUnlessPrivate),
            (Some(Memory::Shared | Memory::None), _) | (None, Op::Fence(..)) => Some(Action::Guard),
            (None, _) if has_effect(module, body, inst) => return Err(NOT_GUARDABLE),
            _ => reads_shared().then_some(Action::Read),
        })
    }

    fn call(&self, func: Func, body: &Body, inst: Inst) -> Result<Option<Action>, Blocker> {
        Ok(Some(match Callee::of(self.optimiser.module, body, inst) {
            Callee::Defined(callee)
                if self.summaries.have_effects.contains(callee)
                    && !self.provenance.contains(callee) =>
            {
                Action::Guard
            }
            Callee::Defined(_) | Callee::Reader | Callee::Amenable => Action::Read,
            Callee::Serial => Action::Guard,
            Callee::Runtime(call) => return self.runtime_call(func, body, inst, call),
            Callee::Unknown | Callee::UnknownSerial => return Err(UNKNOWN_FUNCTION),
        }))
    }

    fn runtime_call(
        &self,
        func: Func,
        body: &Body,
        inst: Inst,
        call: RuntimeCall,
    ) -> Result<Option<Action>, Blocker> {
        use RuntimeCall::*;
        let is_private = |&argument: &Value| {
            argument.as_const().is_some()
                || matches!(
                    self.provenance.of(func, argument),
                    Memory::Private | Memory::None
                )
        };
        let keeps_own_books = || body.call_arguments(inst).iter().all(is_private);
        match call {
            _ if region::is_parallel(call) => Ok(Some(Action::Synchronise)),
            _ if call.effect() <= RuntimeEffect::Query => Ok(None),
            // Each thread is a team of one here, and these leave it nothing to do or to wait for.
            TargetInit | TargetDeinit | Barrier | CancelBarrier | Cancel | CancellationPoint
            | Single | Ordered | EndOrdered | DispatchInit(_) | DispatchFini(_) => Ok(None),
            OmpTaskwait
            | EndTaskgroup
            | OmpSetNumThreads
            | OmpSetDynamic
            | OmpSetNested
            | OmpSetMaxActiveLevels => Ok(None),
            AllocShared | FreeShared | Alloc | AlignedAlloc | Free | OmpAlloc | OmpAlignedAlloc
            | OmpFree | Flush | OmpGetWtime => Ok(Some(Action::Guard)),
            // The body of a callback loop is a callee like any other.
            DistributeStaticLoop(_) | ForStaticLoop(_)
                if loop_body(self.optimiser.module, body, inst).is_some() =>
            {
                Ok(Some(Action::Read))
            }
            TeamsReduce if !self.provenance.has_leak => Ok(Some(Action::Guard)),
            _ if (call.effect() == RuntimeEffect::Local || matches!(call, DispatchNext(_)))
                && keeps_own_books() =>
            {
                Ok(None)
            }
            _ => Err(NOT_GUARDABLE),
        }
    }
}

/// Keeps the plans of the functions that change, and copies those that are not this kernel's alone.
fn separate(optimiser: &mut Optimiser<'_>, mut plans: Vec<Plan>) -> Vec<Plan> {
    let replicated: HashSet<Func> = plans.iter().map(|plan| plan.func).collect();
    let mut calls: Vec<(Site, Func)> = Vec::new();
    for Plan { func, actions } in &plans {
        let (module, body) = (&*optimiser.module, body_of(optimiser.module, *func));
        let callee = |inst| {
            module
                .direct_callee(body, inst)
                .filter(|callee| replicated.contains(callee))
                .or_else(|| loop_body(module, body, inst))
        };
        calls.extend(
            actions
                .iter()
                .filter_map(|&(inst, _)| Some((Site { func: *func, inst }, callee(inst)?))),
        );
    }
    let has_guards = plans
        .iter()
        .filter(|plan| plan.actions.iter().any(|&(_, action)| action.is_guarded()));
    let changing = spread(
        has_guards.map(|plan| plan.func),
        calls.iter().map(|&(site, callee)| (callee, site.func)),
    );
    let is_used_elsewhere = |&func: &Func| {
        let is_lent = optimiser.graph.mentions(func).iter().any(|site| {
            is_call(site.body(optimiser.module), site.inst)
                && !(replicated.contains(&site.func)
                    && loop_body(optimiser.module, site.body(optimiser.module), site.inst)
                        .is_some())
        });
        !optimiser.module[func].is_kernel()
            && (optimiser.has_unknown_callers(func)
                || is_lent
                || optimiser
                    .graph
                    .calls(func)
                    .iter()
                    .any(|site| !replicated.contains(&site.func)))
    };
    let shared = spread(
        replicated.iter().copied().filter(is_used_elsewhere),
        calls.iter().map(|&(site, callee)| (site.func, callee)),
    );

    plans.retain(|plan| changing.contains(&plan.func));
    let mut copies = HashMap::new();
    for plan in plans.iter_mut().filter(|plan| shared.contains(&plan.func)) {
        let name = format!("{}.spmd", optimiser.module.symbol_name(plan.func));
        let copy = copy_function(optimiser.module, plan.func, &name);
        optimiser.module[copy].body = optimiser.module[plan.func].body.clone();
        copies.insert(std::mem::replace(&mut plan.func, copy), copy);
    }
    for (site, callee) in calls {
        if let Some(&copy) = copies.get(&callee) {
            let caller = copies.get(&site.func).copied().unwrap_or(site.func);
            optimiser.module.edit_body(caller, |body, module| {
                let (old, new) = (
                    module.address_of(callee).into(),
                    module.address_of(copy).into(),
                );
                body.map_operands(
                    site.inst,
                    |operand| if operand == old { new } else { operand },
                );
            });
        }
    }
    plans
}

/// `start`, and all that `edges` lead to from there.
fn spread(
    start: impl Iterator<Item = Func>,
    edges: impl Iterator<Item = (Func, Func)>,
) -> HashSet<Func> {
    let mut next: HashMap<Func, Vec<Func>> = HashMap::new();
    edges.for_each(|(from, to)| next.entry(from).or_default().push(to));
    let (mut pending, mut reached): (Vec<Func>, _) = (start.collect(), HashSet::new());
    while let Some(func) = pending.pop() {
        if reached.insert(func) {
            pending.extend(next.remove(&func).unwrap_or_default());
        }
    }
    reached
}
