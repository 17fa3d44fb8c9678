//! The symbols that some symbols lead to, each with the way there.

use hashbrown::{HashMap, HashSet};
use ompir_ir::{Const, Func, Inst, Module, Symbol};

/// A breadth-first search over the references between symbols.
#[derive(Default)]
pub(super) struct Reachable {
    order: Vec<Symbol>,
    /// Who first referred to each symbol, and in which instruction; nobody, for a root.
    referrers: HashMap<Symbol, Option<(Symbol, Option<Inst>)>>,
    searched_constants: HashSet<Const>,
}

impl Reachable {
    /// Adds `roots` and what they lead to. Only the symbols that `enters` accepts are looked into.
    pub(super) fn extend(
        &mut self,
        module: &Module,
        roots: impl Iterator<Item = Symbol>,
        enters: impl Fn(Symbol) -> bool,
    ) {
        let mut next = self.order.len();
        roots.for_each(|root| self.add(root, None));
        while let Some(&symbol) = self.order.get(next) {
            next += 1;
            if enters(symbol) {
                self.search(module, symbol);
            }
        }
    }

    fn add(&mut self, symbol: Symbol, referrer: Option<(Symbol, Option<Inst>)>) {
        if self.referrers.try_insert(symbol, referrer).is_ok() {
            self.order.push(symbol);
        }
    }

    fn search(&mut self, module: &Module, symbol: Symbol) {
        let constant = match symbol {
            Symbol::Func(func) => module[func].personality,
            Symbol::Global(global) => module[global].initializer,
            Symbol::Alias(alias) => Some(module[alias].aliasee),
        };
        constant
            .into_iter()
            .for_each(|constant| self.search_constant(module, constant, (symbol, None)));
        let Some(body) = symbol.as_func().and_then(|func| module[func].body.as_ref()) else {
            return;
        };
        for inst in body.all_insts() {
            for constant in body
                .operands(inst)
                .iter()
                .filter_map(|operand| operand.as_const())
            {
                self.search_constant(module, constant, (symbol, Some(inst)));
            }
        }
    }

    fn search_constant(
        &mut self,
        module: &Module,
        constant: Const,
        referrer: (Symbol, Option<Inst>),
    ) {
        let mut pending: smallvec::SmallVec<[Const; 8]> = smallvec::smallvec![constant];
        while let Some(constant) = pending.pop() {
            let parts = module.const_operands(constant);
            if let Some(symbol) = module.as_symbol(constant) {
                self.add(symbol, Some(referrer));
            } else if !parts.is_empty() && self.searched_constants.insert(constant) {
                pending.extend(parts.iter().rev().copied());
            }
        }
    }

    /// What was found, nearest first.
    pub(super) fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.order.iter().copied()
    }

    pub(super) fn contains(&self, symbol: Symbol) -> bool {
        self.referrers.contains_key(&symbol)
    }

    /// The symbols from a root to `symbol`, both included.
    pub(super) fn chain_to(&self, symbol: Symbol) -> Vec<Symbol> {
        let mut chain: Vec<Symbol> =
            std::iter::successors(Some(symbol), |symbol| Some(self.referrers[symbol]?.0)).collect();
        chain.reverse();
        chain
    }

    /// The instruction through which `symbol` was found.
    pub(super) fn first_use(&self, symbol: Symbol) -> Option<(Func, Inst)> {
        let (referrer, inst) = self.referrers[&symbol]?;
        referrer.as_func().zip(inst)
    }
}
