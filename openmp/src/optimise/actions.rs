//! What each instruction of sequential code means to the other threads, once all of them run it.

use ompir_ir::{Body, Effects, Inst, Module, Op, RuntimeCall, RuntimeEffect, Value};

use super::callees::{Callee, Summaries, has_effect, loop_body};
use super::guard::Action;
use super::provenance::{Memory, Provenance};
use crate::abi::region;
use crate::common::{Site, is_call, written_address};

/// Why a kernel cannot be converted, and what would help.
pub(super) type Blocker = &'static str;

pub(super) const UNKNOWN_FUNCTION: Blocker = "this calls code whose effects are unknown; define it in this module, or mark it `ompx_spmd_amenable` if all threads may run it";
pub(super) const UNKNOWN_POINTER: Blocker = "the callees of this call are unknown; list them with `!callees`, or mark the call `ompx_spmd_amenable` if all threads may run them";
pub(super) const THREAD_BOUND: Blocker = "this depends on which hardware thread runs it; move it into a parallel region, or into a kernel without any";
const NOT_GUARDABLE: Blocker = "one thread cannot do this for the others; move it into a parallel region, or into a function that has none and is given no address of a local";

/// What one function needs.
#[derive(Default)]
pub(super) struct Needs {
    /// The instructions that concern other threads.
    pub(super) actions: Vec<(Inst, Action)>,
    /// Those that cannot be guarded.
    pub(super) blockers: Vec<(Site, Blocker)>,
}

pub(super) fn find(module: &Module, summaries: &Summaries, provenance: &Provenance<'_>) -> Needs {
    let planner = Planner {
        module,
        summaries,
        provenance,
    };
    let (func, body) = (provenance.context.func, provenance.body);
    let (mut actions, mut blockers) = (Vec::new(), Vec::new());
    for inst in body.all_insts() {
        let action = if is_call(body, inst) {
            planner.call(body, inst)
        } else {
            planner.operation(body, inst)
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
    Needs { actions, blockers }
}

struct Planner<'a> {
    module: &'a Module,
    summaries: &'a Summaries,
    provenance: &'a Provenance<'a>,
}

impl Planner<'_> {
    fn operation(&self, body: &Body, inst: Inst) -> Result<Option<Action>, Blocker> {
        let module = self.module;
        let reads_shared = || {
            body.effects(module, inst).contains(Effects::READS)
                && body.operands(inst).iter().any(|&operand| {
                    !matches!(self.provenance.of(operand), Memory::Private | Memory::None)
                })
        };
        let written = written_address(body, inst).map(|address| self.provenance.of(address));
        Ok(match (written, body.op(inst)) {
            (Some(Memory::Either), _) => Some(Action::GuardUnlessPrivate),
            (Some(Memory::Shared | Memory::None), _) | (None, Op::Fence(..)) => Some(Action::Guard),
            (None, _) if has_effect(module, body, inst) => return Err(NOT_GUARDABLE),
            _ => reads_shared().then_some(Action::Read),
        })
    }

    fn call(&self, body: &Body, inst: Inst) -> Result<Option<Action>, Blocker> {
        Ok(Some(match Callee::of(self.module, body, inst) {
            Callee::Defined(callee)
                if self.summaries.have_effects.contains(callee)
                    && !self.provenance.is_team_call(self.summaries, inst, callee) =>
            {
                Action::Guard
            }
            Callee::Defined(_) | Callee::Reader | Callee::Amenable => Action::Read,
            Callee::Serial => Action::Guard,
            Callee::Runtime(call) => return self.runtime_call(body, inst, call),
            Callee::Unknown | Callee::UnknownSerial => return Err(UNKNOWN_FUNCTION),
        }))
    }

    fn runtime_call(
        &self,

        body: &Body,
        inst: Inst,
        call: RuntimeCall,
    ) -> Result<Option<Action>, Blocker> {
        use RuntimeCall::*;
        let is_private = |&argument: &Value| {
            argument.as_const().is_some()
                || matches!(self.provenance.of(argument), Memory::Private | Memory::None)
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
            | OmpSetSchedule
            | OmpSetDefaultAllocator
            | OmpSetMaxActiveLevels => Ok(None),
            AllocShared | FreeShared | Alloc | AlignedAlloc | Free | OmpAlloc | OmpAlignedAlloc
            | OmpCalloc | OmpAlignedCalloc | OmpRealloc | OmpDestroyAllocator | OmpFree | Flush
            | OmpGetWtime => Ok(Some(Action::Guard)),
            // The body of a callback loop is a callee like any other.
            DistributeStaticLoop(_) | ForStaticLoop(_)
                if loop_body(self.module, body, inst).is_some() =>
            {
                Ok(Some(Action::Read))
            }
            TeamsReduce if !self.provenance.context.has_leak => Ok(Some(Action::Guard)),
            _ if (call.effect() == RuntimeEffect::Local || matches!(call, DispatchNext(_)))
                && keeps_own_books() =>
            {
                Ok(None)
            }
            _ => Err(NOT_GUARDABLE),
        }
    }
}
