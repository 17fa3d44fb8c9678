//! For NVIDIA, clang tests and sets the guard of a local static as if there were one thread, and no
//! flag changes that. This adds the calls that it makes for other targets.

use hashbrown::HashMap;
use ompir_ir::{
    Access, Align, Block, Body, Builder, Editor, Inst, IntPredicate, Module, Op, Ordering, Scope,
    Signature, Target, Type, Value,
};

/// How the mangled name of a local static's guard starts.
const GUARD: &str = "_ZGVZ";

struct Initialisation {
    guard: Value,
    load: Inst,
    store: Inst,
    /// The block that tests the guard, the one that starts to initialise, and the one after it all.
    blocks: [Block; 3],
}

pub(super) fn add_calls(module: &mut Module) {
    let is_guard = |global| module.symbol_name(global).starts_with(GUARD);
    if module.target() != Some(Target::Nvptx) || !module.globals().any(is_guard) {
        return;
    }
    let found: Vec<_> = (module.bodies())
        .flat_map(|(func, body)| find(module, body).map(move |found| (func, found)))
        .collect();
    for (func, found) in found {
        let [acquire, release] = [
            ("__cxa_guard_acquire", Type::I32),
            ("__cxa_guard_release", Type::VOID),
        ]
        .map(|(name, result)| module.declare_function(name, Signature::new(result, [Type::PTR])));
        let [test, start, end] = found.blocks;
        module.edit_body(func, |body, module| {
            let access = Access::new(Align::ONE).atomic(Ordering::Acquire, Scope::Device);
            body.set_op(found.load, Op::Load(access));
            let again = body.split_edge(test, start);
            body.remove_inst(body.terminator(again).expect("the edge was split"));
            let mut b = Editor::at_end(module, body, again);
            let answer = b.call(acquire, &[found.guard]);
            let is_first = b.icmp(IntPredicate::Ne, answer, 0);
            b.cond_br(is_first, start, end);
            b.move_before(found.store);
            b.call(release, &[found.guard]);
            b.remove(found.store);
        });
    }
}

/// Those that are still as clang made them: one test, and one store.
fn find(module: &Module, body: &Body) -> impl Iterator<Item = Initialisation> + use<> {
    let guard_of = |inst| {
        let (Op::Load(access) | Op::Store(access)) = body.op(inst) else {
            return None;
        };
        let address = body.operand(inst, body.op(inst).address_operand()?);
        let is_guard = module
            .symbol_name(module.as_global(address)?)
            .starts_with(GUARD);
        (is_guard && access.is_plain() && body.value_type(module, address) == Type::PTR)
            .then_some(address)
    };
    let accesses: Vec<(Value, Inst)> = body
        .all_insts()
        .filter_map(|inst| Some((guard_of(inst)?, inst)))
        .collect();
    let mut by_guard: HashMap<Value, Vec<Inst>> = HashMap::new();
    for &(guard, inst) in &accesses {
        by_guard.entry(guard).or_default().push(inst);
    }
    let initialisation = |&(guard, inst): &(Value, Inst)| {
        let &[load, store] = &by_guard[&guard][..] else {
            return None;
        };
        let block = body.block_of(load)?;
        let test = body.operand(body.ending(block, Op::CondBr)?, 0).as_inst()?;
        let &[start, end] = body.successors(block) else {
            return None;
        };
        let is_as_made = inst == load
            && body.ty(load) == Type::I8
            && matches!(body.op(store), Op::Store(_))
            && body.op(test) == Op::ICmp(IntPredicate::Eq)
            && body.operand(test, 0) == load.into()
            && module.is_zero(body.operand(test, 1))
            && body.phis(end).next().is_none();
        is_as_made.then_some(Initialisation {
            guard,
            load,
            store,
            blocks: [block, start, end],
        })
    };
    accesses
        .iter()
        .filter_map(initialisation)
        .collect::<Vec<_>>()
        .into_iter()
}
