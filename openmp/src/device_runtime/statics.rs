//! C++'s local statics, which the first thread to come by initialises while the others wait.
//!
//! The code from `__cxa_guard_acquire` to `__cxa_guard_release` becomes a critical section. The
//! guard's first byte says that the variable is ready, as the Itanium ABI has it.

use hashbrown::HashMap;
use ompir_ir::{
    Access, Align, Block, Body, Builder, CastOp, Inst, IntPredicate, Linkage, Module, Op, Ordering,
    Scope, Type, Value,
};

use super::waits::{enter_section, leave_section};
use crate::common::{CallGraph, Site};

/// Says whether there were any. A call in a form that front ends do not give stays, and is refused by name.
pub(super) fn rewrite(module: &mut Module, graph: &CallGraph) -> bool {
    let calls_of = |module: &Module, name| -> Vec<Site> {
        let declared = module
            .find_function(name)
            .filter(|&func| module.is_declaration(func));
        let sites = declared.into_iter().flat_map(|func| graph.calls(func));
        let is_plain = |site: &&Site| matches!(site.body(module).op(site.inst), Op::Call(..));
        sites.filter(is_plain).copied().collect()
    };
    let mut locks = HashMap::new();
    for site in calls_of(module, "__cxa_guard_acquire") {
        if let (Some(guard), Some(skip)) = (guard_of(module, site), edge_when_ready(module, site)) {
            let lock = *locks.entry(guard).or_insert_with(|| new_lock(module));
            acquire(module, site, guard, lock, skip);
        }
    }
    for (name, is_ready) in [("__cxa_guard_release", true), ("__cxa_guard_abort", false)] {
        for site in calls_of(module, name) {
            let known = guard_of(module, site).and_then(|guard| locks.get_key_value(&guard));
            if let Some((&guard, &lock)) = known {
                let access = flag_access(Ordering::Release);
                site.edit(module, |b| {
                    b.store_with(b.int(Type::I8, is_ready.into()), guard, access)
                });
                leave_section(module, site, lock);
                site.remove(module);
            }
        }
    }
    // An image never exits, so no destructor runs.
    let registrations = calls_of(module, "__cxa_atexit");
    for &site in &registrations {
        site.replace(module, module.const_zero(site.body(module).ty(site.inst)));
    }
    !(locks.is_empty() && registrations.is_empty())
}

fn guard_of(module: &Module, site: Site) -> Option<Value> {
    match site.arguments(module)[..] {
        [guard] if module.const_type(guard.as_const()?).is_ptr() => Some(guard),
        _ => None,
    }
}

fn flag_access(ordering: Ordering) -> Access {
    Access::new(Align::ONE).atomic(ordering, Scope::Device)
}

fn new_lock(module: &mut Module) -> Value {
    let lock = module.add_global("guard.lock", Type::I32);
    module[lock].initializer = Some(module.const_zero(Type::I32));
    module[lock].symbol.linkage = Linkage::Internal;
    module.address_of(lock).into()
}

/// The edge that a thread takes when the call at `site` gives zero.
fn edge_when_ready(module: &Module, site: Site) -> Option<(Block, Block)> {
    let body: &Body = site.body(module);
    let block = body.block_of(site.inst)?;
    let test: Inst = body.operand(body.ending(block, Op::CondBr)?, 0).as_inst()?;
    let side = match body.op(test) {
        Op::ICmp(IntPredicate::Eq) => 0,
        Op::ICmp(IntPredicate::Ne) => 1,
        _ => return None,
    };
    let tests_result =
        body.operand(test, 0) == site.inst.into() && module.is_zero(body.operand(test, 1));
    (tests_result && body.ty(site.inst) == Type::I32).then(|| (block, body.successors(block)[side]))
}

fn acquire(module: &mut Module, site: Site, guard: Value, lock: Value, (from, to): (Block, Block)) {
    enter_section(module, site, lock);
    let is_first = site.edit(module, |b| {
        let ready = b.load_with(Type::I8, guard, flag_access(Ordering::Acquire));
        let is_first = b.icmp(IntPredicate::Eq, ready, 0);
        b.cast(CastOp::ZExt, is_first, Type::I32)
    });
    site.replace(module, is_first);
    let skip = module.edit_body(site.func, |body, _| {
        let skip = body.split_edge(from, to);
        body.terminator(skip)
    });
    let inst = skip.flatten().expect("the edge was split");
    leave_section(module, Site { inst, ..site }, lock);
}
