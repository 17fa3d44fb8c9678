//! Giving each function a version for every context that it is called in.
//!
//! The walk starts at the kernels, whose context is known, and at whatever else can be reached from
//! outside. A function that asks for its context, itself or through others, is copied for each
//! known one that a direct call is in; most have one. A function that is called through a pointer
//! or from outside keeps its name and finds its context at run time, in a word of shared memory
//! that each thread sets before such a call. What the walk never meets is removed.

use std::collections::BTreeSet;

use cranelift_entity::{EntitySet, SecondaryMap};
use hashbrown::{HashMap, HashSet};
use ompir_ir::{
    Block, Body, Builder, CastOp, Const, Editor, Error, Func, Global, Inst, Intrinsic, Module,
    RuntimeCall, Signedness, Symbol, SymbolFinder, Type, Value,
};

use super::context::Context;
use super::expand::{Expander, Roles, Settings};
use crate::abi::kernel::MOST_THREADS;
use crate::common::edit::{add_shared_variable, copy_function, mark_synchronising, synchronising};
use crate::common::{CallGraph, as_function, body_of};

/// `expanded` are the library's functions, and `kernels` the contexts of OpenMP kernels.
pub(super) fn run(
    module: &mut Module,
    expanded: &[Func],
    kernels: &HashMap<Func, Context>,
    has_wide_settings: bool,
) -> Result<(), Error> {
    let settings = match kernels.values().any(|context| context.is_adjustable()) {
        true if has_wide_settings => Settings::Wide,
        true => Settings::Narrow,
        false => Settings::None,
    };
    let roles = Roles::new(module, expanded, settings);
    let graph = CallGraph::new(module);
    // The library passes its context on to its callbacks.
    let calling_back = graph
        .indirect_calls()
        .iter()
        .map(|site| site.func)
        .filter(|&func| !roles.is_called(func));
    let asking = graph.reaching(calling_back.chain(roles.context_primitive()));
    let roots: Vec<Symbol> = module
        .symbols()
        .filter(|&symbol| is_root(module, symbol))
        .collect();
    let mut walk = Walk {
        roles,
        asking,
        kernels,
        versions: HashMap::new(),
        first_versions: SecondaryMap::new(),
        met: HashSet::new(),
        finder: SymbolFinder::default(),
        pending: Vec::new(),
        dormant: Some(BTreeSet::new()),
        finished: Vec::new(),
        table: None,
        table_is_read: false,
    };
    roots.into_iter().for_each(|root| walk.meet(module, root));
    let mut next = 0;
    while let Some(&job) = walk.pending.get(next) {
        walk.specialise(module, job)
            .map_err(|error| error.in_function(module.symbol_name(job.source)))?;
        next += 1;
    }
    walk.finish(module);
    Ok(())
}

fn is_root(module: &Module, symbol: Symbol) -> bool {
    let is_kernel = symbol
        .as_func()
        .is_some_and(|func| module[func].is_kernel());
    !module.is_declaration(symbol) && (is_kernel || !module.symbol(symbol).linkage.is_discardable())
}

/// A body to make: that of `source`, for `target`.
#[derive(Clone, Copy)]
struct Job {
    source: Func,
    target: Func,
    context: Option<Context>,
}

impl Job {
    fn original(func: Func) -> Self {
        Self {
            source: func,
            target: func,
            context: None,
        }
    }
}

/// A body that has been made, and that waits until the originals are no longer needed.
struct Finished {
    func: Func,
    body: Body,
    /// The code that reads the function's own context at run time.
    lookup: Vec<Inst>,
    /// The calls whose callee may do the same, with what it must find.
    handovers: Vec<(Inst, Value)>,
}

struct Walk<'a> {
    roles: Roles,
    /// The functions that may ask for their context.
    asking: EntitySet<Func>,
    kernels: &'a HashMap<Func, Context>,
    versions: HashMap<(Func, Context), Func>,
    first_versions: SecondaryMap<Func, Option<Func>>,
    met: HashSet<Symbol>,
    finder: SymbolFinder,
    pending: Vec<Job>,
    /// Until a call through a pointer turns up: the functions of which only the address is needed.
    dormant: Option<BTreeSet<Func>>,
    finished: Vec<Finished>,
    /// Each thread's context, for the functions that look it up.
    table: Option<Global>,
    table_is_read: bool,
}

impl Walk<'_> {
    fn meet(&mut self, module: &Module, symbol: Symbol) {
        self.meet_constant(module, module.address_of(symbol));
    }

    fn meet_constant(&mut self, module: &Module, constant: Const) {
        self.finder.push(constant);
        while let Some(symbol) = self.finder.pop(module) {
            if !self.met.insert(symbol) || module.is_declaration(symbol) {
                continue;
            }
            self.finder.push_data(module, symbol);
            let Symbol::Func(func) = symbol else { continue };
            let context = module[func].is_kernel().then(|| {
                self.kernels
                    .get(&func)
                    .copied()
                    .unwrap_or(Context::WHOLE_BLOCK_REGION)
            });
            let is_dormant = context.is_none()
                && self.asking.contains(func)
                && module[func].symbol.linkage.is_local();
            match &mut self.dormant {
                Some(dormant) if is_dormant => _ = dormant.insert(func),
                _ => self.pending.push(Job {
                    context,
                    ..Job::original(func)
                }),
            }
        }
    }

    fn specialise(
        &mut self,
        module: &mut Module,
        Job {
            source,
            target,
            context,
        }: Job,
    ) -> Result<(), Error> {
        let is_copied = !self.roles.is_called(source)
            || self.asking.contains(source) && !module[source].is_kernel();
        let mut body = match &mut module[source].body {
            Some(body) if !is_copied => std::mem::take(body),
            _ => body_of(module, source).clone(),
        };
        if self.asking.contains(source) && !module[source].is_kernel() {
            module[target].attributes = synchronising(module, module[target].attributes);
        }
        let mut lookup = Vec::new();
        let own: Value = match context {
            Some(context) => module.const_int(Type::I32, context.bits()).into(),
            None if self.asking.contains(source) => {
                lookup = self.look_up_context(module, &mut body);
                lookup[0].into()
            }
            None => module.const_poison(Type::I32).into(),
        };
        let in_worker = worker_blocks(module, &body)
            .filter(|_| self.roles.is_called(source))
            .unwrap_or_default();
        let worker = context.map_or(Context::WORKER, Context::worker);
        let worker = module.const_int(Type::I32, worker.bits()).into();
        let calls = Expander::run(module, &self.roles, &mut body, |block| {
            if in_worker.contains(block) {
                worker
            } else {
                own
            }
        })?;
        self.table_is_read |= lookup.first().is_some_and(|&own| body.is_used(own));

        let mut handovers = Vec::new();
        for (call, context) in calls {
            let known = module.as_unsigned(context).and_then(Context::known);
            let callee = as_function(module, body.operand(call, 0));
            if callee.map_or(!module.is_undefined(context), |callee| {
                self.asking.contains(callee)
            }) {
                mark_synchronising(module, &mut body, call);
            }
            if callee.is_none() {
                let woken = self.dormant.take().unwrap_or_default();
                self.pending.extend(woken.into_iter().map(Job::original));
            }
            match (callee, known) {
                (Some(callee), _)
                    if !self.asking.contains(callee) || module[callee].is_kernel() => {}
                (Some(callee), Some(known)) => {
                    let version = self.version(module, callee, known);
                    body.set_operand(call, 0, module.address_of(version));
                }
                (Some(callee), None) => {
                    self.meet(module, callee.into());
                    let was_dormant = self
                        .dormant
                        .as_mut()
                        .is_some_and(|dormant| dormant.remove(&callee));
                    self.pending
                        .extend(was_dormant.then(|| Job::original(callee)));
                    handovers.push((call, context));
                }
                (None, _) => {
                    handovers.extend((!module.is_undefined(context)).then_some((call, context)))
                }
            }
        }
        for inst in body.all_insts() {
            body.operands(inst)
                .iter()
                .filter_map(|operand| operand.as_const())
                .for_each(|constant| self.meet_constant(module, constant));
        }
        self.finished.push(Finished {
            func: target,
            body,
            lookup,
            handovers,
        });
        Ok(())
    }

    fn version(&mut self, module: &mut Module, source: Func, context: Context) -> Func {
        *self.versions.entry((source, context)).or_insert_with(|| {
            let name = format!("{}.in.{}", module.symbol_name(source), context.bits());
            let target = copy_function(module, source, &name);
            self.met.insert(target.into());
            self.first_versions[source].get_or_insert(target);
            self.pending.push(Job {
                source,
                target,
                context: Some(context),
            });
            target
        })
    }

    /// Reads the context at the start of `body`. Gives the instructions, last first.
    fn look_up_context(&mut self, module: &mut Module, body: &mut Body) -> Vec<Inst> {
        let table = *self.table.get_or_insert_with(|| {
            add_shared_variable(
                module,
                "omp.contexts",
                module.array_type(Type::I16, MOST_THREADS.into()),
            )
        });
        let first = body
            .first_inst(body.entry())
            .expect("a block has a terminator");
        let mut b = Editor::before(module, body, first);
        let entry = table_entry(&mut b, table);
        let word = b.load(Type::I16, entry);
        let context = b.cast(CastOp::ZExt, word, Type::I32);
        b.named("context", context);
        std::iter::successors(body.previous_inst(first), |&inst| body.previous_inst(inst)).collect()
    }

    fn finish(mut self, module: &mut Module) {
        let table = self.table.filter(|_| self.table_is_read);
        self.met.extend(table.map(Symbol::Global));
        for Finished {
            func,
            mut body,
            lookup,
            handovers,
        } in self.finished
        {
            match table {
                Some(table) => handovers
                    .into_iter()
                    .for_each(|(call, context)| hand_over(module, &mut body, table, call, context)),
                None => lookup.into_iter().for_each(|inst| body.remove_inst(inst)),
            }
            module[func].body = Some(body);
        }
        for func in self.dormant.into_iter().flatten() {
            module[func].body = None;
            module.define(func, |b| b.trap());
        }
        for symbol in module
            .symbols()
            .filter(|symbol| !self.met.contains(symbol))
            .collect::<Vec<_>>()
        {
            module.remove_symbol(symbol);
        }
        for (&(source, _), &version) in &self.versions {
            // The first version takes the place of an original that nothing needs, and with it the
            // debug information, which only one function may have.
            if self.first_versions[source] == Some(version) && !module.contains(source) {
                let name = module.symbol_name(source).to_owned();
                module.rename(version, &name);
                module[version].symbol.metadata = module[source].symbol.metadata;
            }
        }
    }
}

fn table_entry(b: &mut Editor<'_>, table: Global) -> Value {
    let thread = b.intrinsic(Intrinsic::ThreadIdX, &[]);
    b.element_address(Type::I16, b.address_of(table), thread)
}

fn hand_over(module: &Module, body: &mut Body, table: Global, call: Inst, context: Value) {
    let mut b = Editor::before(module, body, call);
    let word = b.convert(context, Type::I16, Signedness::Unsigned);
    let entry = table_entry(&mut b, table);
    b.store(word, entry);
}

/// The blocks of a kernel's own state machine, if it has one: its regions may be inlined there.
fn worker_blocks(module: &Module, body: &Body) -> Option<EntitySet<Block>> {
    let join = module.find_function(RuntimeCall::KernelParallel.name())?;
    let call = body
        .all_insts()
        .find(|&inst| module.direct_callee(body, inst) == Some(join))?;
    let mut pending = vec![body.block_of(call)?];
    let mut blocks = EntitySet::new();
    while let Some(block) = pending.pop() {
        if blocks.insert(block) {
            pending.extend(body.successors(block));
        }
    }
    Some(blocks)
}
