//! Fewer parallel regions.

use hashbrown::{HashMap, HashSet};
use ompir_ir::{
    Body, Builder, Effects, Func, Inst, Intrinsic, Linkage, Module, Op, RuntimeCall, RuntimeEffect,
    Signature, Type, Value,
};
use ompir_opt::RemarkKind;

use super::callees::{Callee, has_effect, promises_progress};
use super::optimiser::Optimiser;
use crate::abi::region::{self, Parallel, THREAD_PARAMS};
use crate::common::{Site, as_function, body_of, is_call, is_own_slot};

/// Where the arguments of a host region start, in `__kmpc_fork_call(location, count, function, ...)`.
const FORK_ARGUMENTS: usize = 3;

pub(super) fn is_fork(call: RuntimeCall) -> bool {
    call == RuntimeCall::ForkCall || region::is_parallel(call)
}

/// The function of the region that `site` starts, if this module has it for certain.
fn outlined(module: &Module, call: RuntimeCall, site: Site) -> Option<Func> {
    let address = if call == RuntimeCall::ForkCall {
        site.arguments(module)[2]
    } else {
        Parallel::at(module, site).outlined
    };
    as_function(module, address).filter(|&func| {
        !module.is_declaration(func) && !module[func].symbol.linkage.is_interposable()
    })
}

/// The calls that set a clause for the next region, by the region that they precede.
struct Clauses {
    of_region: HashMap<Site, Vec<Inst>>,
    /// The functions in which that region is in another block, and so could be any.
    unclear: HashSet<Func>,
}

impl Clauses {
    fn new(optimiser: &Optimiser<'_>) -> Self {
        let mut clauses = Self {
            of_region: HashMap::new(),
            unclear: HashSet::new(),
        };
        for (_, site) in optimiser.sites(|call| {
            matches!(
                call,
                RuntimeCall::PushNumThreads | RuntimeCall::PushProcBind
            )
        }) {
            let body = site.body(optimiser.module);
            let is_fork = |&inst: &Inst| {
                optimiser
                    .module
                    .runtime_callee(body, inst)
                    .is_some_and(is_fork)
            };
            match std::iter::successors(Some(site.inst), |&inst| body.next_inst(inst)).find(is_fork)
            {
                Some(inst) => clauses
                    .of_region
                    .entry(Site { inst, ..site })
                    .or_default()
                    .push(site.inst),
                None => _ = clauses.unclear.insert(site.func),
            }
        }
        clauses
    }
}

pub(super) fn delete_useless(optimiser: &mut Optimiser<'_>) {
    let Clauses {
        mut of_region,
        unclear,
    } = Clauses::new(optimiser);
    let mut verdicts = HashMap::new();
    let forks: Vec<_> = optimiser
        .sites(is_fork)
        .filter(|(_, site)| !unclear.contains(&site.func))
        .collect();
    for (call, site) in forks {
        let region = outlined(optimiser.module, call, site);
        if region.is_some_and(|func| does_nothing(optimiser.module, func, &mut verdicts, 0)) {
            optimiser.remark(
                RemarkKind::Applied,
                "OMP160",
                site,
                "removed a parallel region that has no effect",
            );
            let calls = of_region
                .remove(&site)
                .into_iter()
                .flatten()
                .chain([site.inst]);
            optimiser.module.edit_body(site.func, |body, _| {
                calls.for_each(|call| body.remove_inst(call))
            });
        }
    }
}

/// Whether `func` returns, having changed nothing outside its frame.
fn does_nothing(
    module: &Module,
    func: Func,
    verdicts: &mut HashMap<Func, bool>,
    depth: usize,
) -> bool {
    const DEEPEST_CALL: usize = 16;
    if let Some(&verdict) = verdicts.get(&func) {
        return verdict;
    }
    // A recursion finds this.
    verdicts.insert(func, false);
    let body = body_of(module, func);
    let is_harmless = |inst: Inst| match is_call(body, inst).then(|| Callee::of(module, body, inst))
    {
        None => {
            !has_effect(module, body, inst)
                && !matches!(
                    body.op(inst),
                    Op::Intrinsic(Intrinsic::Trap, _) | Op::Resume
                )
        }
        Some(Callee::Defined(callee)) => {
            depth < DEEPEST_CALL && does_nothing(module, callee, verdicts, depth + 1)
        }
        Some(Callee::Runtime(call))
            if call.effect() <= RuntimeEffect::Local || call == RuntimeCall::Barrier =>
        {
            let is_own = |&argument: &Value| {
                argument.as_const().is_some()
                    || !body.value_type(module, argument).is_ptr()
                    || is_own_slot(module, body, argument)
            };
            call != RuntimeCall::OmpGetSchedule && body.call_arguments(inst).iter().all(is_own)
        }
        Some(_) => body.effects(module, inst).is_removable(),
    };
    let has_cycle = || {
        let cfg = body.cfg();
        cfg.reverse_postorder().iter().any(|&block| {
            cfg.successors(block)
                .iter()
                .any(|&next| cfg.position(next) <= cfg.position(block))
        })
    };
    let verdict =
        body.all_insts().all(is_harmless) && (promises_progress(module, func) || !has_cycle());
    verdicts.insert(func, verdict);
    verdict
}

/// Host regions with only computation between them become one, with a barrier where they met.
pub(super) fn merge_adjacent(optimiser: &mut Optimiser<'_>) {
    use RuntimeCall::*;
    if optimiser.sites(|call| call == ForkCall).nth(1).is_none() {
        return;
    }
    let clauses = Clauses::new(optimiser);
    // A cancellation would end both, and a setting would outlast its region.
    let unmergeable = optimiser.graph.reaching_runtime(|call| {
        matches!(
            call,
            Cancel
                | CancellationPoint
                | CancelBarrier
                | OmpSetNumThreads
                | OmpSetDynamic
                | OmpSetNested
                | OmpSetSchedule
                | OmpSetMaxActiveLevels
                | OmpSetDefaultDevice
                | OmpSetDefaultAllocator
        )
    });
    let module = &*optimiser.module;
    let can_merge = |&(call, site): &(RuntimeCall, Site)| {
        let passed = site
            .arguments(module)
            .into_iter()
            .skip(FORK_ARGUMENTS)
            .map(|argument| site.body(module).value_type(module, argument));
        let fits = |func: Func| {
            module
                .signature(func)
                .params
                .iter()
                .copied()
                .eq([Type::PTR; THREAD_PARAMS].into_iter().chain(passed.clone()))
        };
        !clauses.unclear.contains(&site.func)
            && !clauses.of_region.contains_key(&site)
            && outlined(module, call, site)
                .is_some_and(|func| fits(func) && !unmergeable.contains(func))
    };
    let forks: Vec<Site> = optimiser
        .sites(|call| call == ForkCall)
        .filter(can_merge)
        .map(|(_, site)| site)
        .collect();
    let are_adjacent = |first: &Site, second: &Site| {
        first.func == second.func
            && next_that_matters(module, first.body(module), first.inst) == Some(second.inst)
    };
    let runs: Vec<&[Site]> = forks
        .chunk_by(are_adjacent)
        .filter(|run| run.len() > 1)
        .collect();
    runs.iter().for_each(|run| merge(optimiser, run));
    if !runs.is_empty() {
        optimiser.refresh();
    }
}

/// The next instruction in the block that is more than computation.
fn next_that_matters(module: &Module, body: &Body, inst: Inst) -> Option<Inst> {
    let mut following = std::iter::successors(body.next_inst(inst), |&inst| body.next_inst(inst));
    following.find(|&inst| !(body.effects(module, inst) - Effects::UNSPECULATABLE).is_empty())
}

fn merge(optimiser: &mut Optimiser<'_>, run: &[Site]) {
    let (first, last) = (run[0], run[run.len() - 1]);
    optimiser.remark(
        RemarkKind::Applied,
        "OMP150",
        first,
        format!("merged {} adjacent parallel regions", run.len()),
    );
    let module = &mut *optimiser.module;
    let parts: Vec<_> = run.iter().map(|site| site.arguments(module)).collect();
    let passed: Vec<Value> = parts
        .iter()
        .flat_map(|part| &part[FORK_ARGUMENTS..])
        .copied()
        .collect();
    let types = passed
        .iter()
        .map(|&argument| first.body(module).value_type(module, argument));
    let ty = module.function_type(Signature::new(
        Type::VOID,
        [Type::PTR; THREAD_PARAMS].into_iter().chain(types),
    ));
    let merged = module.add_function(&format!("{}.merged", module.symbol_name(first.func)), ty);
    module[merged].symbol.linkage = Linkage::Internal;
    let barrier = module.runtime_function(RuntimeCall::Barrier);
    module.define(merged, |b| {
        let thread_params = [b.param(0), b.param(1)];
        let thread = b.load(Type::I32, thread_params[0]);
        let mut next_param = THREAD_PARAMS;
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                b.call(
                    barrier,
                    &[
                        if part[0].as_const().is_some() {
                            part[0]
                        } else {
                            b.zero(Type::PTR)
                        },
                        thread,
                    ],
                );
            }
            let own = next_param..next_param + part.len() - FORK_ARGUMENTS;
            next_param = own.end;
            let arguments: Vec<Value> = thread_params
                .into_iter()
                .chain(own.map(|index| b.param(index)))
                .collect();
            b.call(
                as_function(b.module(), part[2]).expect("only known regions are merged"),
                &arguments,
            );
        }
        b.ret_void();
    });
    last.edit(module, |b| {
        let head = [
            b.body.operand(last.inst, 0),
            parts[0][0],
            b.int(Type::I32, passed.len() as i128),
            b.address_of(merged),
        ];
        let Op::Call(ty, _) = b.body.op(last.inst) else {
            unreachable!("the signature was checked")
        };
        b.call_indirect(ty, head[0], &[&head[1..], &passed].concat());
        run.iter().for_each(|site| b.body.remove_inst(site.inst));
    });
}
