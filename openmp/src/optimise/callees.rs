//! What a call may do, and what each function does outside its parallel regions.

use std::collections::VecDeque;
use std::hash::Hash;

use cranelift_entity::{EntitySet, SecondaryMap};
use hashbrown::HashSet;
use ompir_ir::{
    AttributeFlag, Body, Effects, Func, Inst, Intrinsic, Module, Op, RuntimeCall, RuntimeEffect,
};

use super::optimiser::Optimiser;
use crate::abi::{fortran, region};
use crate::common::{Site, as_function, is_call, is_own_slot, written_address};

/// A search from one kernel passes no more functions than this, since all kernels may share them.
pub(super) const MOST_FUNCTIONS: usize = 1024;
/// Nor does it list more instructions of one kind.
pub(super) const MOST_SITES: usize = 64;

/// Whether the driver or the device runtime supplies this function of the C or C++ library, with side
/// effects but none on what its arguments point to.
fn is_serial(name: &str) -> bool {
    // These start the mangled names of `new` and `delete`.
    const OPERATORS: [&str; 4] = ["_Znwm", "_Znam", "_ZdlPv", "_ZdaPv"];
    matches!(
        name,
        "printf"
            | "vprintf"
            | "__llvm_omp_vprintf"
            | "puts"
            | "putchar"
            | "malloc"
            | "calloc"
            | "free"
            | "abort"
            | "__assert_fail"
            | "__assertfail"
    ) || OPERATORS.iter().any(|start| name.starts_with(start))
}

/// What the device runtime supplies without side effects, and front ends do not declare as such.
const READING_FUNCTIONS: [&str; 14] = [
    "bcmp", "memchr", "memcmp", "strchr", "strcmp", "strcoll", "strcspn", "strlen", "strncmp",
    "strnlen", "strpbrk", "strrchr", "strspn", "strstr",
];

/// What a call goes to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Callee {
    Defined(Func),
    Runtime(RuntimeCall),
    /// Code that we do not have, but that writes no memory.
    Reader,
    /// A function of the C library that has side effects and no parallel region.
    Serial,
    /// Code that the user has declared fit to run on all threads at once.
    Amenable,
    /// Anything else that is known, or declared, to be free of parallel regions.
    UnknownSerial,
    Unknown,
}

impl Callee {
    pub(super) fn of(module: &Module, body: &Body, call: Inst) -> Self {
        let callee = as_function(module, body.operand(call, 0));
        let lists = [
            body.op(call).call_site().map(|site| site.attributes),
            callee.map(|callee| module[callee].attributes),
        ];
        let assumptions = || {
            lists
                .into_iter()
                .flatten()
                .filter_map(|list| module.string_attribute(list, "llvm.assume"))
                .flat_map(|list| list.split(','))
        };
        let in_fortran = callee.and_then(|callee| fortran::Effect::of(module.symbol_name(callee)));
        match callee.filter(|_| {
            module.direct_callee(body, call).is_some()
                || callee.is_some_and(|callee| module.is_declaration(callee))
        }) {
            Some(callee) if module[callee].runtime_call().is_some() => module[callee]
                .runtime_call()
                .map_or(Self::Unknown, Self::Runtime),
            _ if assumptions().any(|assumption| assumption == "ompx_spmd_amenable") => {
                Self::Amenable
            }
            Some(callee)
                if !module.is_declaration(callee)
                    && !module[callee].symbol.linkage.is_interposable() =>
            {
                Self::Defined(callee)
            }
            Some(callee) if is_serial(module.symbol_name(callee)) => Self::Serial,
            _ if in_fortran == Some(fortran::Effect::None) => Self::Reader,
            _ if in_fortran == Some(fortran::Effect::Reports) => Self::Serial,
            _ if in_fortran.is_some() => Self::UnknownSerial,
            Some(callee)
                if is_scalar_maths(module, callee)
                    || READING_FUNCTIONS.contains(&module.symbol_name(callee)) =>
            {
                Self::Reader
            }
            _ if !body.effects(module, call).contains(Effects::WRITES) => Self::Reader,
            Some(callee) if writes_only_its_arguments(module.symbol_name(callee)) => {
                Self::UnknownSerial
            }
            _ if assumptions().any(|assumption| {
                matches!(
                    assumption,
                    "omp_no_openmp" | "omp_no_parallelism" | "omp_no_openmp_constructs"
                )
            }) =>
            {
                Self::UnknownSerial
            }
            _ => Self::Unknown,
        }
    }

    pub(super) fn may_hide_regions(self) -> bool {
        matches!(self, Self::Unknown | Self::Amenable)
    }
}

/// The rest of the maths library, such as `sincos`, and the atomic operations that are calls.
fn writes_only_its_arguments(name: &str) -> bool {
    ompir_ir::MathsFunction::named(name).is_some() || name.starts_with("__atomic_")
}

/// Front ends declare these as if they set `errno`, which a GPU has none of.
fn is_scalar_maths(module: &Module, func: Func) -> bool {
    let may_be_written = |(index, param): (usize, &ompir_ir::Type)| {
        param.is_ptr() && module.by_value(module[func].attributes, index).is_none()
    };
    ompir_ir::MathsFunction::named(module.symbol_name(func)).is_some()
        && !(module.signature(func).params.iter().enumerate()).any(may_be_written)
}

/// The functions that a runtime call other than a parallel region may run on the calling thread.
fn callbacks<'a>(
    module: &'a Module,
    body: &'a Body,
    call: Inst,
) -> impl Iterator<Item = Func> + 'a {
    body.call_arguments(call)
        .iter()
        .filter_map(|&argument| as_function(module, argument))
        .filter(|&func| !module.is_declaration(func))
}

/// The function that `inst` runs for each iteration, if it is a loop that takes one as a callback.
/// Its parameters are the iteration and the call's third argument.
pub(super) fn loop_body(module: &Module, body: &Body, inst: Inst) -> Option<Func> {
    let (RuntimeCall::DistributeStaticLoop(_) | RuntimeCall::ForStaticLoop(_)) =
        module.runtime_callee(body, inst)?
    else {
        return None;
    };
    as_function(module, body.call_arguments(inst)[1]).filter(|&func| !module.is_declaration(func))
}

/// What decides how a generic kernel can run.
#[derive(Default)]
pub(super) struct SequentialCode {
    pub(super) regions: Vec<Site>,
    /// The calls of code that we cannot see.
    pub(super) opaque_calls: Vec<(Site, Callee)>,
    /// What depends on which thread runs it, or on how many do.
    pub(super) thread_bound: Vec<Site>,
    /// Whether there may be more regions or calls than those listed.
    pub(super) is_partial: bool,
}

/// One function's own share of [`SequentialCode`].
#[derive(Clone, Default)]
struct Summary {
    /// The functions that it runs on the same thread, but for the helpers of a reduction.
    callees: Vec<Func>,
    regions: Vec<Inst>,
    opaque_calls: Vec<(Inst, Callee)>,
    thread_bound: Vec<Inst>,
}

pub(super) struct Summaries {
    own: SecondaryMap<Func, Summary>,
    /// The functions that lead to something that the whole team must meet.
    pub(super) need_team: EntitySet<Func>,
    /// The functions that may change anything outside their own frame.
    pub(super) have_effects: EntitySet<Func>,
    /// The functions that lead to a region, or to code that we cannot see.
    pub(super) may_start_regions: EntitySet<Func>,
    /// The functions that lead to something that no guard lets all threads run.
    pub(super) resist: EntitySet<Func>,
}

impl Summaries {
    pub(super) fn new(optimiser: &Optimiser<'_>) -> Self {
        let module = &*optimiser.module;
        let mut own: SecondaryMap<Func, Summary> = SecondaryMap::new();
        let mut callers: SecondaryMap<Func, Vec<Func>> = SecondaryMap::new();
        let (mut need_team, mut have_effects) = (Vec::new(), Vec::new());
        let (mut may_start_regions, mut resist) = (Vec::new(), Vec::new());
        for (func, body) in module.bodies() {
            let summary = &mut own[func];
            let (mut needs_team, mut has_effects) = (false, false);
            for inst in body.all_insts() {
                if !is_call(body, inst) {
                    has_effects |= has_effect(module, body, inst);
                    summary.thread_bound.extend(matches!(body.op(inst), Op::Intrinsic(intrinsic, _) if is_thread_bound(intrinsic)).then_some(inst));
                    continue;
                }
                let callee = Callee::of(module, body, inst);
                summary.add_call(module, body, inst, callee);
                needs_team |= callee == Callee::Amenable
                    || matches!(callee, Callee::Runtime(call) if is_for_team(call));
                has_effects |= match callee {
                    Callee::Defined(_) | Callee::Reader => false,
                    Callee::Runtime(call) => call.effect() > RuntimeEffect::Query,
                    _ => true,
                };
            }
            let mut seen = HashSet::new();
            summary.callees.retain(|&callee| seen.insert(callee));
            summary
                .callees
                .iter()
                .for_each(|&callee| callers[callee].push(func));
            need_team.extend(needs_team.then_some(func));
            have_effects.extend(has_effects.then_some(func));
            if !summary.regions.is_empty() || !summary.opaque_calls.is_empty() {
                may_start_regions.push(func);
            }
            let is_unknown = |&(_, callee): &(Inst, Callee)| callee != Callee::Amenable;
            if !summary.thread_bound.is_empty() || summary.opaque_calls.iter().any(is_unknown) {
                resist.push(func);
            }
        }
        let close = |start: Vec<Func>| {
            let mut set = EntitySet::new();
            set.extend(closure(start, |func| &callers[func]));
            set
        };
        let (may_start_regions, resist) = (close(may_start_regions), close(resist));
        for summary in own.values_mut() {
            summary
                .callees
                .retain(|&callee| may_start_regions.contains(callee) || resist.contains(callee));
        }
        Self {
            need_team: close(need_team),
            have_effects: close(have_effects),
            may_start_regions,
            resist,
            own,
        }
    }

    /// What the main thread of `kernel` may meet outside its regions.
    pub(super) fn sequential_code(&self, kernel: Func) -> SequentialCode {
        /// Adds as many of `found` as there is room for, and says whether any are left out.
        fn fill<T>(list: &mut Vec<T>, mut found: impl Iterator<Item = T>) -> bool {
            list.extend(found.by_ref().take(MOST_SITES - list.len()));
            found.next().is_some()
        }
        let mut code = SequentialCode::default();
        let mut functions = closure([kernel], |func| &self.own[func].callees);
        for func in functions.by_ref().take(MOST_FUNCTIONS) {
            let (summary, site) = (&self.own[func], |&inst: &Inst| Site { func, inst });
            let calls = summary.opaque_calls.iter();
            code.is_partial |= fill(&mut code.regions, summary.regions.iter().map(site));
            code.is_partial |= fill(
                &mut code.opaque_calls,
                calls.map(|(inst, callee)| (site(inst), *callee)),
            );
            fill(
                &mut code.thread_bound,
                summary.thread_bound.iter().map(site),
            );
        }
        code.is_partial |= functions.next().is_some();
        code
    }
}

impl Summary {
    fn add_call(&mut self, module: &Module, body: &Body, inst: Inst, callee: Callee) {
        use RuntimeCall::*;
        match callee {
            Callee::Defined(callee) => self.callees.push(callee),
            Callee::Runtime(call) if region::is_parallel(call) => self.regions.push(inst),
            Callee::Runtime(TeamsReduce | ParallelReduce) => {}
            Callee::Runtime(
                GetHardwareThreadIdInBlock
                | WarpActiveThreadMask
                | Syncwarp
                | ShuffleInt32
                | ShuffleInt64
                | BarrierSimpleSpmd
                | BarrierSimpleGeneric,
            ) => self.thread_bound.push(inst),
            Callee::Runtime(_) => self.callees.extend(callbacks(module, body, inst)),
            Callee::Amenable | Callee::Unknown | Callee::UnknownSerial => {
                self.opaque_calls.push((inst, callee))
            }
            Callee::Reader | Callee::Serial => {}
        }
    }
}

fn is_for_team(call: RuntimeCall) -> bool {
    region::is_parallel(call)
        || matches!(
            call,
            RuntimeCall::TargetInit
                | RuntimeCall::OmpSetNumThreads
                | RuntimeCall::OmpSetMaxActiveLevels
                | RuntimeCall::OmpSetNested
                | RuntimeCall::OmpSetSchedule
                | RuntimeCall::OmpSetDefaultAllocator
        )
}

fn is_thread_bound(intrinsic: Intrinsic) -> bool {
    matches!(intrinsic, Intrinsic::ThreadIdX | Intrinsic::LaneId)
        || intrinsic.effects().contains(Effects::CONVERGENT)
}

/// Whether `inst`, which is no call, changes anything outside its function's frame.
pub(super) fn has_effect(module: &Module, body: &Body, inst: Inst) -> bool {
    match body.op(inst) {
        Op::Intrinsic(
            Intrinsic::LifetimeStart
            | Intrinsic::LifetimeEnd
            | Intrinsic::StackSave
            | Intrinsic::StackRestore,
            _,
        ) => false,
        _ => {
            body.effects(module, inst).contains(Effects::WRITES)
                && !written_address(body, inst)
                    .is_some_and(|address| is_own_slot(module, body, address))
        }
    }
}

/// `start` and all that `next` leads to from there, breadth first. Only what is asked for is searched.
pub(super) fn closure<'a, T: Copy + Eq + Hash + 'a, I: IntoIterator<Item = &'a T>>(
    start: impl IntoIterator<Item = T>,
    next: impl Fn(T) -> I,
) -> impl Iterator<Item = T> {
    let (mut start, mut seen) = (start.into_iter().fuse(), HashSet::new());
    let mut pending: VecDeque<I::IntoIter> = VecDeque::new();
    std::iter::from_fn(move || {
        loop {
            match start
                .next()
                .or_else(|| pending.front_mut()?.next().copied())
            {
                Some(found) if seen.insert(found) => {
                    pending.push_back(next(found).into_iter());
                    return Some(found);
                }
                Some(_) => {}
                None => _ = pending.pop_front()?,
            }
        }
    })
}

/// Whether `func` promises that each of its loops ends.
pub(super) fn promises_progress(module: &Module, func: Func) -> bool {
    module.function_has(func, AttributeFlag::MustProgress)
        || module.function_has(func, AttributeFlag::WillReturn)
}
