//! Removes what only optimisers and debuggers care about, and puts stack slots in their place.

use ompir_ir::{AddrSpace, Block, Body, Cfg, Error, Inst, Intrinsic, Linkage, Module, Op, Value};

use super::{pointers, unsupported};

/// Calls that tell an optimiser something and do nothing.
const HINTS: [&str; 8] = [
    "llvm.experimental.noalias.scope.decl",
    "llvm.dbg.",
    "llvm.donothing",
    "llvm.sideeffect",
    "llvm.prefetch",
    "llvm.invariant.",
    "llvm.var.annotation",
    "llvm.fake.use",
];

/// Calls that give back their first argument.
const IDENTITIES: [&str; 6] = [
    "llvm.launder.invariant.group",
    "llvm.strip.invariant.group",
    "llvm.expect.with.probability",
    "llvm.ptr.annotation",
    "llvm.annotation",
    "llvm.arithmetic.fence",
];

/// Resolves aliases, and drops the lists that keep symbols alive.
pub(super) fn symbols(module: &mut Module) {
    // Each round halves the chains of aliases to aliases.
    let aliases: Vec<_> = module.aliases().collect();
    for _ in 0..usize::BITS - aliases.len().leading_zeros() {
        let targets = aliases
            .iter()
            .map(|&alias| (module.address_of(alias), module[alias].aliasee))
            .collect();
        module.replace_constants(&targets);
    }
    aliases
        .into_iter()
        .for_each(|alias| module.remove_symbol(alias));
    for list in [
        "llvm.used",
        "llvm.compiler.used",
        "llvm.global.annotations",
        "llvm.embedded.module",
    ] {
        if let Some(global) = module.find_global(list) {
            module.remove_symbol(global);
        }
    }
    // Nothing is linked later, so a definition on loan is the only one.
    for symbol in module.symbols().collect::<Vec<_>>() {
        let linkage = &mut module.symbol_mut(symbol).linkage;
        if *linkage == Linkage::AvailableExternally {
            *linkage = Linkage::Internal;
        }
    }
}

pub(super) fn function(body: &mut Body, module: &Module) -> Result<(), Error> {
    for block in body.blocks().collect::<Vec<_>>() {
        simplify_terminator(body, block);
    }
    remove_unreachable(body);
    let mut slots = Vec::new();
    for inst in body.all_insts().collect::<Vec<_>>() {
        match body.op(inst) {
            Op::DebugRecord(..)
            | Op::Intrinsic(
                Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd | Intrinsic::Assume,
                _,
            ) => {
                body.remove_inst(inst);
            }
            Op::Intrinsic(Intrinsic::Expect, _) => body.replace_inst(inst, body.operand(inst, 0)),
            // A register holds one value, whatever it is.
            Op::Freeze => {
                let value = body.operand(inst, 0);
                body.replace_inst(
                    inst,
                    if module.is_undefined(value) {
                        module.const_zero(body.ty(inst)).into()
                    } else {
                        value
                    },
                );
            }
            Op::Call(..) => remove_hint(body, module, inst),
            Op::Alloca(..) => slots.push(inst),
            Op::Resume | Op::LandingPad => {
                return Err(unsupported(body, module, inst, "exception handling"));
            }
            _ => {}
        }
    }
    place_slots(body, module, &slots);
    Ok(())
}

/// Nothing unwinds on a GPU, so an `invoke` is a call.
fn simplify_terminator(body: &mut Body, block: Block) {
    let Some(terminator) = body.terminator(block) else {
        return;
    };
    match (body.op(terminator), body.block_operands(terminator)) {
        (Op::Invoke(ty, site), &[normal, unwind]) => {
            body.forget_predecessor(unwind, block);
            body.set_op(terminator, Op::Call(ty, site));
            body.set_block_operands(terminator, &[]);
            body.append_branch(block, normal);
        }
        (Op::CondBr, &[first, second]) if first == second => {
            body.rewrite(terminator, Op::Br, &[], &[first])
        }
        _ => {}
    }
}

fn remove_unreachable(body: &mut Body) {
    let cfg = Cfg::new(body);
    let dead: Vec<Block> = body
        .blocks()
        .filter(|&block| !cfg.is_reachable(block))
        .collect();
    if dead.is_empty() {
        return;
    }
    for &block in cfg.reverse_postorder() {
        for phi in body.phi_list(block) {
            body.retain_phi_entries(phi, |source, _| cfg.is_reachable(source));
        }
    }
    dead.into_iter().for_each(|block| body.remove_block(block));
}

fn remove_hint(body: &mut Body, module: &Module, call: Inst) {
    let Some(name) = module
        .direct_callee(body, call)
        .map(|callee| module.symbol_name(callee))
    else {
        return;
    };
    if !name.starts_with("llvm.") {
        return;
    }
    let ty = body.ty(call);
    let argument = |index: usize| body.call_arguments(call).get(index).copied();
    let is_among = |stems: &[&str]| stems.iter().any(|stem| name.starts_with(stem));
    let result: Option<Value> = if is_among(&HINTS) {
        Some(module.const_poison(ty).into())
    } else if is_among(&IDENTITIES) {
        argument(0).filter(|&value| body.value_type(module, value) == ty)
    } else if name.starts_with("llvm.is.constant") {
        Some(module.const_zero(ty).into())
    } else if name.starts_with("llvm.objectsize") && ty.is_int() {
        // The size is unknown: as small or as large as can be, whichever the caller finds safe.
        argument(1).map(|wants_least| {
            module
                .const_int(ty, -i128::from(module.is_zero(wants_least)))
                .into()
        })
    } else {
        None
    };
    if let Some(result) = result {
        body.replace_inst(call, result);
    }
}

/// Makes every slot private, and moves those of fixed size to where no expansion can split them
/// from the entry block.
fn place_slots(body: &mut Body, module: &Module, slots: &[Inst]) {
    let entry = body.blocks().next();
    for &slot in slots.iter().rev() {
        if body.ty(slot).as_ptr() != Some(AddrSpace::PRIVATE) {
            pointers::move_to_space(body, module, slot, AddrSpace::PRIVATE);
        }
        let has_fixed_size = body
            .operands(slot)
            .iter()
            .all(|&count| module.as_unsigned(count).is_some());
        if let Some(entry) = entry.filter(|_| has_fixed_size && body.block_of(slot) == entry) {
            body.prepend_inst(slot, entry);
        }
    }
}

/// Removes the lanes, limbs and addresses that expansions made and nothing wanted.
pub(super) fn remove_unused(body: &mut Body, module: &Module) {
    let mut pending: Vec<Inst> = body
        .all_insts()
        .filter(|&inst| !body.is_used(inst))
        .collect();
    while let Some(inst) = pending.pop() {
        if body.block_of(inst).is_some()
            && !body.is_used(inst)
            && body.effects(module, inst).is_removable()
        {
            pending.extend(
                body.operands(inst)
                    .iter()
                    .filter_map(|operand| operand.as_inst()),
            );
            body.remove_inst(inst);
        }
    }
}
