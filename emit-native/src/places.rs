//! Where each symbol is.

use hashbrown::HashMap;
use ompir_ir::{Const, Module, Symbol};

#[derive(Clone, Copy)]
pub(crate) enum Place {
    /// A variable of the module, or anything outside it. A weak symbol that is missing is at zero.
    At(usize),
    /// The function of this number, which has no address until all are compiled.
    Function(u32),
    /// So far into each thread's block.
    InThreadBlock(u64),
}

#[derive(Default)]
pub(crate) struct Places(HashMap<Symbol, Place>);

impl Places {
    pub(crate) fn set(&mut self, symbol: impl Into<Symbol>, place: Place) {
        self.0.insert(symbol.into(), place);
    }

    pub(crate) fn get(&self, symbol: impl Into<Symbol>) -> Option<Place> {
        self.0.get(&symbol.into()).copied()
    }

    pub(crate) fn address(&self, symbol: Symbol) -> Option<usize> {
        match self.get(symbol)? {
            Place::At(address) => Some(address),
            Place::Function(_) | Place::InThreadBlock(_) => None,
        }
    }

    /// The number that `constant` is, given the addresses so far.
    pub(crate) fn value_of(&self, module: &Module, constant: Const) -> Option<usize> {
        let addresses = |symbol| Some(self.address(symbol)? as u64);
        Some(ompir_legalise::loaded_value(module, constant, &addresses)? as usize)
    }
}
