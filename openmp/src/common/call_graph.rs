//! Who calls, and who else mentions, each function of a module.

use cranelift_entity::{EntitySet, SecondaryMap};
use ompir_ir::address_uses::{Role, address_uses};
use ompir_ir::{Body, ConstKind, Func, Inst, Module, Op, RuntimeCall, Symbol, SymbolFinder};
use smallvec::SmallVec;

use super::site::{Site, as_function, is_call};

/// A snapshot of the references to functions.
#[derive(Default)]
pub(crate) struct CallGraph {
    calls: SecondaryMap<Func, SmallVec<[Site; 1]>>,
    mentions: SecondaryMap<Func, SmallVec<[Site; 1]>>,
    in_data: EntitySet<Func>,
    escaping: EntitySet<Func>,
    called_by_choice: EntitySet<Func>,
    indirect_calls: Vec<Site>,
    runtime_calls_pointers: bool,
    runtime_calls: Vec<(RuntimeCall, Site)>,
}

impl CallGraph {
    pub(crate) fn new(module: &Module) -> Self {
        let (mut graph, mut data) = (Self::default(), SymbolFinder::default());
        for (func, body) in module.bodies() {
            body.all_insts()
                .for_each(|inst| graph.add_inst(module, body, Site { func, inst }, &mut data));
        }
        module
            .symbols()
            .for_each(|symbol| data.push_data(module, symbol));
        while let Some(symbol) = data.pop(module) {
            if let Symbol::Func(func) = symbol {
                graph.in_data.insert(func);
                graph.escaping.insert(func);
            }
        }
        graph
    }

    fn add_inst(&mut self, module: &Module, body: &Body, site: Site, data: &mut SymbolFinder) {
        let mut operands = body.operands(site.inst);
        let mut lends_to_runtime = false;
        if is_call(body, site.inst) {
            let target = operands[0];
            operands = &operands[1..];
            if let Some(callee) = as_function(module, target) {
                self.calls[callee].push(site);
                if let Some(call) = module[callee].runtime_call() {
                    self.runtime_calls.push((call, site));
                    lends_to_runtime = true;
                    self.runtime_calls_pointers |= match call {
                        RuntimeCall::Parallel51 | RuntimeCall::Parallel60 => operands
                            .get(5)
                            .is_some_and(|region| region.as_const().is_none()),
                        // A task's record holds its destructor.
                        call => call == RuntimeCall::OmpTaskAlloc,
                    };
                }
            } else if !matches!(module.kind_if_const(target), Some(ConstKind::InlineAsm(_))) {
                self.indirect_calls.push(site);
                target
                    .as_const()
                    .into_iter()
                    .for_each(|target| data.push(target));
            }
        }
        for constant in operands.iter().filter_map(|operand| operand.as_const()) {
            let func = match module.const_kind(constant) {
                &ConstKind::Symbol(Symbol::Func(func)) => func,
                ConstKind::Aggregate(_) | ConstKind::Expr(..) => {
                    data.push(constant);
                    continue;
                }
                _ => continue,
            };
            self.mentions[func].push(site);
            match body.op(site.inst) {
                Op::ICmp(_) => {}
                Op::Select | Op::Phi => match follow_choice(body, site.inst) {
                    Fate::Compared => {}
                    Fate::Called => _ = self.called_by_choice.insert(func),
                    Fate::Escapes => _ = self.escaping.insert(func),
                },
                _ if lends_to_runtime => {}
                _ => _ = self.escaping.insert(func),
            }
        }
    }

    /// The direct calls to `func`.
    pub(crate) fn calls(&self, func: Func) -> &[Site] {
        &self.calls[func]
    }

    /// The instructions that have `func` as an operand without calling it.
    pub(crate) fn mentions(&self, func: Func) -> &[Site] {
        &self.mentions[func]
    }

    /// Whether a function picks `func` from among others, and calls what it picked.
    pub(crate) fn is_called_by_choice(&self, func: Func) -> bool {
        self.called_by_choice.contains(func)
    }

    /// Whether the address of `func` may reach an indirect call in a function that does not name it.
    pub(crate) fn escapes(&self, func: Func) -> bool {
        self.escaping.contains(func)
    }

    pub(crate) fn is_referenced(&self, func: Func) -> bool {
        !self.calls(func).is_empty()
            || !self.mentions(func).is_empty()
            || self.in_data.contains(func)
    }

    /// The one instruction that refers to `func`, if nothing else in or outside the module can.
    pub(crate) fn sole_reference(&self, module: &Module, func: Func) -> Option<Site> {
        let mut references = self.calls(func).iter().chain(self.mentions(func));
        let is_private = module[func].symbol.linkage.is_local() && !self.in_data.contains(func);
        references
            .next()
            .copied()
            .filter(|_| is_private && references.next().is_none())
    }

    /// Whether the program, or the runtime for it, calls any function that it only has a pointer to.
    pub(crate) fn calls_pointers(&self) -> bool {
        self.runtime_calls_pointers || !self.indirect_calls.is_empty()
    }

    pub(crate) fn indirect_calls(&self) -> &[Site] {
        &self.indirect_calls
    }

    /// Every call to the OpenMP runtime, in the module's order.
    pub(crate) fn runtime_calls(&self) -> &[(RuntimeCall, Site)] {
        &self.runtime_calls
    }

    /// The functions that may lead to a runtime call that `wanted` accepts.
    pub(crate) fn reaching_runtime(&self, wanted: impl Fn(RuntimeCall) -> bool) -> EntitySet<Func> {
        self.reaching(self.callers_of(wanted))
    }

    /// The function of each runtime call that `wanted` accepts.
    pub(crate) fn callers_of(
        &self,
        wanted: impl Fn(RuntimeCall) -> bool,
    ) -> impl Iterator<Item = Func> {
        let calls = self.runtime_calls.iter();
        calls.filter_map(move |&(call, site)| wanted(call).then_some(site.func))
    }

    /// As [`CallGraph::reaching`], but only by the program's own calls, which stay in one region.
    pub(crate) fn callers(&self, targets: impl IntoIterator<Item = Func>) -> Callers {
        self.callers_by(targets, &self.indirect_calls)
    }

    /// As [`CallGraph::callers`], but not through pointers.
    pub(crate) fn direct_callers(&self, targets: impl IntoIterator<Item = Func>) -> Callers {
        self.callers_by(targets, &[])
    }

    fn callers_by(&self, targets: impl IntoIterator<Item = Func>, indirect: &[Site]) -> Callers {
        let mut pending: Vec<Func> = targets.into_iter().collect();
        let (mut functions, mut include_pointers) = (EntitySet::new(), false);
        while let Some(func) = pending.pop() {
            if !functions.insert(func) {
                continue;
            }
            pending.extend(self.calls(func).iter().map(|site| site.func));
            if !include_pointers && (self.escapes(func) || self.is_called_by_choice(func)) {
                include_pointers = !indirect.is_empty();
                pending.extend(indirect.iter().map(|site| site.func));
            }
        }
        Callers {
            functions,
            include_pointers,
        }
    }

    /// `targets`, and the functions that may lead to one: by a call, through a pointer, or by
    /// handing it to the runtime.
    pub(crate) fn reaching(&self, targets: impl IntoIterator<Item = Func>) -> EntitySet<Func> {
        let mut pending: Vec<Func> = targets.into_iter().collect();
        let mut indirect_calls = self.indirect_calls();
        let mut reaching = EntitySet::new();
        while let Some(func) = pending.pop() {
            if reaching.insert(func) {
                let through_pointer = if self.escapes(func) {
                    std::mem::take(&mut indirect_calls)
                } else {
                    &[]
                };
                let references = self
                    .calls(func)
                    .iter()
                    .chain(self.mentions(func))
                    .chain(through_pointer);
                pending.extend(references.map(|site| site.func));
            }
        }
        reaching
    }
}

/// Some functions, and those that may call one of them.
pub(crate) struct Callers {
    functions: EntitySet<Func>,
    /// Whether a call through a pointer may lead to one.
    include_pointers: bool,
}

impl Callers {
    pub(crate) fn contains(&self, func: Func) -> bool {
        self.functions.contains(func)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Func> {
        self.functions.iter()
    }

    /// Whether `inst` may be a call to one.
    pub(crate) fn may_be_called(&self, module: &Module, body: &Body, inst: Inst) -> bool {
        is_call(body, inst)
            && as_function(module, body.operand(inst, 0))
                .map_or(self.include_pointers, |callee| self.contains(callee))
    }
}

/// What becomes of a pointer.
enum Fate {
    Compared,
    Called,
    Escapes,
}

/// What becomes of the result of a `select` or `phi`.
fn follow_choice(body: &Body, choice: Inst) -> Fate {
    const MOST_USES: usize = 64;
    let mut fate = Fate::Compared;
    for (step, found) in address_uses(body, choice, &[Role::Copy]).enumerate() {
        match body.op(found.user) {
            _ if step == MOST_USES => return Fate::Escapes,
            Op::ICmp(_) | Op::Select | Op::Phi => {}
            Op::Call(..) | Op::Invoke(..) if found.index == 0 => fate = Fate::Called,
            _ => return Fate::Escapes,
        }
    }
    fate
}
