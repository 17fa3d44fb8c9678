//! The locals that clang makes variables of the module, because of their allocator.
//!
//! With `omp_const_mem_alloc` that is in constant memory, where its first value cannot be stored.
//! With `omp_large_cap_mem_alloc` or `omp_cgroup_mem_alloc` all threads of the device share it, and
//! with `omp_pteam_mem_alloc` those of the team, even where each should have its own. They become
//! locals again, but for a team's own in shared memory. Only they start as `poison`.
//!
//! Clang also drops their `align` clause, so they get an alignment that meets any usual one.

use hashbrown::HashMap;
use ompir_ir::{
    AddrSpace, Align, Builder, Editor, Func, Global, Linkage, Module, Op, Reachable, Symbol,
    SymbolFinder, Type,
};

use super::addresses::{generic_base, rebase};
use crate::abi::region::{self, Parallel};
use crate::common::{CallGraph, as_function, body_of};

const ALIGN: u64 = 256;

pub(super) fn restore(module: &mut Module) {
    let is_candidate = |&global: &Global| {
        let variable = &module[global];
        variable.symbol.linkage == Linkage::Internal
            && !variable.is_constant
            && variable.initializer == Some(module.const_poison(variable.ty))
            && [AddrSpace::GENERIC, AddrSpace::CONSTANT, AddrSpace::SHARED]
                .contains(&variable.symbol.space)
    };
    let candidates: Vec<Global> = module.globals().filter(is_candidate).collect();
    if candidates.is_empty() {
        return;
    }
    let (owners, in_regions) = (owners(module, &candidates), reached_by_regions(module));
    let mut locals: HashMap<Func, Vec<Global>> = HashMap::new();
    for global in candidates {
        // LLVM's optimiser names so the locals that it moves to shared memory.
        if !module.symbol_name(global).contains("_shared") {
            let stated = module[global].symbol.align;
            module[global].symbol.align = stated.max(Some(Align::covering(ALIGN)));
        }
        if let Some(&Some(func)) = owners.get(&global)
            && (module[global].symbol.space != AddrSpace::SHARED
                || in_regions.contains(func.into()))
        {
            locals.entry(func).or_default().push(global);
        }
    }
    for func in module.functions().collect::<Vec<_>>() {
        if let Some(globals) = locals.get(&func) {
            move_to_stack(module, func, globals);
            globals
                .iter()
                .for_each(|&global| module.remove_symbol(global));
        }
    }
}

fn reached_by_regions(module: &Module) -> Reachable {
    let graph = CallGraph::new(module);
    let starts = graph.runtime_calls().iter().filter(|&&(call, site)| {
        region::is_parallel(call) && crate::abi::call::matches_signature(module, call, site)
    });
    let regions =
        starts.filter_map(|&(_, site)| as_function(module, Parallel::at(module, site).outlined));
    Reachable::new(module, regions.map(Symbol::Func))
}

/// The one function that uses each of `candidates`, if it only ever takes its generic address.
fn owners(module: &Module, candidates: &[Global]) -> HashMap<Global, Option<Func>> {
    let mut owners = HashMap::new();
    let mut others = SymbolFinder::default();
    module
        .symbols()
        .for_each(|symbol| others.push_data(module, symbol));
    for (func, body) in module.bodies() {
        let operands = body.all_insts().flat_map(|inst| body.operands(inst));
        for constant in operands.filter_map(|operand| operand.as_const()) {
            match generic_base(module, constant) {
                Some(global) => {
                    let owner = owners.entry(global).or_insert(Some(func));
                    *owner = owner.filter(|&owner| owner == func);
                }
                None => others.push(constant),
            }
        }
    }
    while let Some(symbol) = others.pop(module) {
        owners.extend(symbol.as_global().map(|global| (global, None)));
    }
    candidates
        .iter()
        .filter_map(|global| Some((*global, *owners.get(global)?)))
        .collect()
}

fn move_to_stack(module: &mut Module, func: Func, globals: &[Global]) {
    let body = body_of(module, func);
    let insts: Vec<_> = body.all_insts().collect();
    module.edit_body(func, |body, module| {
        let mut b = Editor::before(module, body, insts[0]);
        let mut slots = HashMap::new();
        for &global in globals {
            let (ty, stated) = (module[global].ty, module[global].symbol.align);
            let align = stated.unwrap_or(module.align_of(ty));
            let slot = b.emit(Op::Alloca(ty, align), Type::PTR, &[], &[]);
            slots.insert(global, b.named(module.symbol_name(global), slot.into()));
        }
        rebase(&mut b, &insts, &slots);
    });
}
