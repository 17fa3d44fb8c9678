//! The calls at which a thread waits for another: `critical`, locks, and the turns and sinks of loops.
//!
//! Each becomes a loop around an entry point that tries once. That is all for NVIDIA; AMD needs
//! [`stretches`](super::stretches) too.

use cranelift_entity::EntitySet;
use hashbrown::HashSet;
use ompir_ir::{
    Block, Body, Builder, Editor, Func, Inst, Module, RuntimeCall, Signature, Type, Value,
};

use super::doacross::Nests;
use super::entry::instruction;
use crate::common::Site;
use crate::common::flow::{block_of, start_block_at};

/// What a call does to a simple or a nestable lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LockCall {
    Set,
    Test,
    Unset,
}

impl LockCall {
    pub(super) fn of(call: RuntimeCall) -> Option<Self> {
        use RuntimeCall::*;
        match call {
            OmpSetLock | OmpSetNestLock => Some(Self::Set),
            OmpTestLock | OmpTestNestLock => Some(Self::Test),
            OmpUnsetLock | OmpUnsetNestLock => Some(Self::Unset),
            _ => None,
        }
    }
}

/// Where the threads in one function wait, and where they let others go on.
#[derive(Default)]
pub(super) struct Waits {
    /// The attempts to repeat until they give true.
    pub(super) attempts: Vec<Inst>,
    /// Those of them that open a critical section, each with its lock.
    pub(super) sections: Vec<(Inst, Value)>,
    /// Those of them that set a lock.
    pub(super) sets: Vec<Inst>,
    pub(super) tests: Vec<Inst>,
    pub(super) unsets: Vec<Inst>,
    /// The calls after which another thread can go on in this one's place.
    pub(super) releases: Vec<Inst>,
    /// Those after which another can go on beside it.
    pub(super) steps: Vec<Inst>,
    pub(super) nests: Nests,
}

impl Waits {
    /// Notes the locks among `calls`, all the runtime calls of one function, and replaces those that wait.
    pub(super) fn of_locks(module: &mut Module, calls: &[(RuntimeCall, Site)]) -> Self {
        use RuntimeCall::*;
        let is_clangs = calls.iter().any(|(call, _)| *call == WarpActiveThreadMask);
        let company = if is_clangs {
            Company::None
        } else {
            Company::ForOneLock
        };
        let mut waits = Self::default();
        for &(call, site) in calls {
            match (call, LockCall::of(call)) {
                (Critical | CriticalWithHint, _) => {
                    let lock = site.arguments(module)[2];
                    let company = lock.as_const().map_or(Company::ForAnyLocks, |_| company);
                    let attempt = try_instead(module, site, lock, Some(company));
                    waits.sections.push((attempt, lock));
                    waits.attempts.push(attempt);
                }
                (EndCritical, _) => waits.releases.push(site.inst),
                (_, Some(LockCall::Set)) => {
                    let company = (call == OmpSetLock).then_some(Company::ForAnyLocks);
                    let attempt = try_instead(module, site, site.arguments(module)[0], company);
                    waits.sets.push(attempt);
                    waits.attempts.push(attempt);
                }
                (_, Some(LockCall::Test)) => waits.tests.push(site.inst),
                (_, Some(LockCall::Unset)) => {
                    waits.unsets.push(site.inst);
                    waits.releases.push(site.inst);
                }
                (_, None) => {}
            }
        }
        waits
    }

    /// Lets each thread spin by itself.
    pub(super) fn spin(self, module: &mut Module, func: Func) {
        for attempt in self.attempts {
            module.edit_body(func, |body, module| repeat(module, body, attempt));
        }
    }
}

/// Starts a critical section before `site`, as a front end would.
pub(super) fn enter_section(module: &mut Module, site: Site, lock: Value) {
    call_on_lock(module, site, RuntimeCall::Critical, lock);
}

pub(super) fn leave_section(module: &mut Module, site: Site, lock: Value) {
    call_on_lock(module, site, RuntimeCall::EndCritical, lock);
}

fn call_on_lock(module: &mut Module, site: Site, call: RuntimeCall, lock: Value) {
    let callee = module.runtime_function(call);
    site.edit(module, |b| {
        b.call(callee, &[b.zero(Type::PTR), b.zero(Type::I32), lock])
    });
}

/// Which lanes of a warp may ask for a lock at once. It only decides how they take turns.
#[derive(Clone, Copy)]
enum Company {
    /// Clang lets one lane at a time go to a critical section.
    None = 0,
    ForOneLock = 1,
    ForAnyLocks = 2,
}

/// Replaces the call at `site` with one attempt to take `lock`. With no `company`, that is nestable.
fn try_instead(module: &mut Module, site: Site, lock: Value, company: Option<Company>) -> Inst {
    let (name, params): (_, &[Type]) = match company {
        Some(_) => ("__ompir_try_lock", &[Type::PTR, Type::PTR, Type::I32]),
        None => ("__ompir_try_nest_lock", &[Type::PTR, Type::PTR]),
    };
    let callee = module.declare_function(name, Signature::new(Type::I1, params.iter().copied()));
    let attempt = site.edit(module, |b| {
        let slept = b.stack_slot(Type::I32);
        b.store(0_i32, slept);
        let mut arguments = vec![lock, slept];
        arguments.extend(company.map(|company| b.int(Type::I32, company as i128)));
        b.call(callee, &arguments)
    });
    site.remove(module);
    instruction(attempt)
}

/// Gives `attempt` a block of its own, which repeats until it succeeds.
pub(super) fn repeat(module: &Module, body: &mut Body, attempt: Inst) -> Block {
    let block = start_block_at(body, attempt);
    let after = body.next_inst(attempt).expect("a call ends no block");
    let next = body.split_block_before(after, None);
    Editor::at_end(module, body, block).cond_br(attempt.into(), next, block);
    block
}

/// The blocks of the critical section that `attempt` opens, unless it goes on beyond the function. The
/// calls that close sections must end their blocks.
pub(super) fn section(
    module: &Module,
    body: &Body,
    (attempt, lock): (Inst, Value),
    doomed: &EntitySet<Block>,
) -> Option<HashSet<Block>> {
    let ends_section = |block| {
        let last = body
            .terminator(block)
            .and_then(|last| body.previous_inst(last));
        last.is_some_and(|last| {
            module.runtime_callee(body, last) == Some(RuntimeCall::EndCritical)
                && body.call_arguments(last)[2] == lock
        })
    };
    let (mut blocks, mut pending) = (HashSet::new(), vec![block_of(body, attempt)]);
    while let Some(block) = pending.pop() {
        if doomed.contains(block) || !blocks.insert(block) || ends_section(block) {
            continue;
        }
        if body.successors(block).is_empty() {
            return None;
        }
        pending.extend(body.successors(block));
    }
    Some(blocks)
}
