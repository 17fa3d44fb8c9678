//! Reads a module in one pass: PTX declares everything but labels before its use.

mod decode;
mod function;
mod modifiers;
mod needs;
mod operands;
mod registers;
mod tokens;
mod variable;

use std::collections::BTreeSet;

use crate::{Fault, Memory};
use hashbrown::HashMap;

use self::tokens::{Tokens, invalid};
use crate::ptx::instruction::{Operand, Space};
use crate::ptx::module::{Body, Module, SharedVariable};

/// Decodes `ptx` and puts its variables in `memory`.
pub fn load(ptx: &str, memory: &mut Memory) -> Result<Module, Fault> {
    let shared = [
        ("null", 0),
        ("dynamic shared memory", dynamic_shared_align(ptx)),
    ];
    let shared = shared.map(|(name, start)| SharedVariable {
        name: name.into(),
        start,
        size: 0,
    });
    let mut loader = Loader {
        tokens: Tokens::new(ptx),
        memory,
        module: Module {
            source: ptx.into(),
            shared: shared.into(),
            constants: vec![0],
            ..Module::default()
        },
        scopes: vec![HashMap::new()],
        body: function::Draft::default(),
        called_functions: BTreeSet::new(),
        addressed_functions: BTreeSet::new(),
        undefined_variables: Vec::new(),
    };
    loader
        .module()
        .map_err(|fault| fault.at(loader.module.quote(loader.tokens.line)))?;
    let used = loader.called_functions.union(&loader.addressed_functions);
    let mut used = used.map(|&index| &loader.module.functions[index]);
    if let Some(missing) = used.find(|function| matches!(function.body, Body::Missing)) {
        return Err(invalid(format!(
            "function `{}` is used but not defined",
            missing.name
        )));
    }
    loader.measure_needs();
    Ok(loader.module)
}

/// All names for dynamic shared memory have one address, aligned as the strictest asks and no better.
fn dynamic_shared_align(ptx: &str) -> u64 {
    let declarations = ptx.split(".extern .shared .align ").skip(1);
    declarations
        .filter_map(|rest| rest.split_whitespace().next()?.parse().ok())
        .fold(16, u64::max)
}

#[derive(Clone, Copy)]
enum Symbol {
    /// `count` registers, or one that has no number. A `.b128` register takes two places.
    Registers {
        first: u32,
        count: Option<u32>,
        places: u32,
    },
    Variable {
        space: Space,
        address: Operand,
        size: u32,
    },
    Function(usize),
}

struct Loader<'a> {
    tokens: Tokens<'a>,
    memory: &'a mut Memory,
    module: Module,
    scopes: Vec<HashMap<&'a str, Symbol>>,
    body: function::Draft<'a>,
    called_functions: BTreeSet<usize>,
    addressed_functions: BTreeSet<usize>,
    /// The `.extern` variables that no definition has followed yet.
    undefined_variables: Vec<&'a str>,
}

impl<'a> Loader<'a> {
    fn module(&mut self) -> Result<(), Fault> {
        for directive in [".version", ".target"] {
            if self.tokens.peek() != directive {
                return Err(invalid(format!("expected `{directive}`")));
            }
            self.tokens.skip_line();
        }
        self.tokens.expect(".address_size")?;
        self.tokens.expect("64")?;
        loop {
            let is_extern = self.tokens.eat(".extern");
            if [".visible", ".weak", ".common"].contains(&self.tokens.peek()) {
                self.tokens.take();
            }
            match self.tokens.peek() {
                "" => {
                    let undefined = self.undefined_variables.first();
                    return undefined.map_or(Ok(()), |name| {
                        Err(invalid(format!("variable `{name}` is not defined")))
                    });
                }
                ".file" => self.tokens.skip_line(),
                ".section" => self.tokens.skip_past("}"),
                ".pragma" => self.tokens.skip_past(";"),
                ".alias" => self.alias()?,
                ".entry" | ".func" => self.function()?,
                _ => self.static_variable(is_extern)?,
            }
        }
    }

    fn alias(&mut self) -> Result<(), Fault> {
        self.tokens.take();
        let alias = self.tokens.identifier()?;
        self.tokens.expect(",")?;
        let target = self.tokens.identifier()?;
        let (Some(Symbol::Function(alias)), Some(Symbol::Function(target))) =
            (self.lookup(alias), self.lookup(target))
        else {
            return Err(invalid("an alias needs two declared functions"));
        };
        self.module.functions[alias] = self.module.functions[target].clone();
        self.tokens.expect(";")
    }

    fn declare(&mut self, name: &'a str, symbol: Symbol) -> Result<(), Fault> {
        match self
            .scopes
            .last_mut()
            .expect("the module's scope stays")
            .insert(name, symbol)
        {
            None => Ok(()),
            Some(_) => Err(invalid(format!("`{name}` is declared twice"))),
        }
    }

    /// Finds a name. One of a numbered range of registers comes back as a register by itself.
    fn lookup(&self, name: &str) -> Option<Symbol> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        self.scopes.iter().rev().find_map(|scope| {
            let exact = scope
                .get(name)
                .filter(|s| !matches!(s, Symbol::Registers { count: Some(_), .. }));
            exact.copied().or_else(|| {
                let &Symbol::Registers {
                    first,
                    count,
                    places,
                } = scope.get(stem)?
                else {
                    return None;
                };
                let index: u32 = name[stem.len()..].parse().ok()?;
                (index < count?).then_some(Symbol::Registers {
                    first: first + index * places,
                    count: None,
                    places,
                })
            })
        })
    }
}
