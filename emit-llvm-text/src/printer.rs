//! The printer's state, and the order of a module's parts.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use hashbrown::{HashMap, HashSet};
use ompir_ir::{Error, Func, Module, Origin, Symbol, Target, Type};

use crate::LlvmVersion;
use crate::body::Locals;
use crate::debug_info::DebugInfo;
use crate::numbering::Nodes;
use crate::output::{Identifier, Quoted, put};
use crate::types::NamedTypes;

pub(crate) struct Printer<'m> {
    pub(crate) module: &'m Module,
    pub(crate) version: LlvmVersion,
    pub(crate) out: String,
    pub(crate) types: NamedTypes,
    pub(crate) nodes: Nodes<'m>,
    pub(crate) debug_info: DebugInfo,
    pub(crate) locals: Locals,
    /// The numbers of the symbols that have no name.
    pub(crate) symbol_numbers: HashMap<Symbol, u32>,
    /// Which functions the text has mentioned so far.
    pub(crate) is_mentioned: SecondaryMap<Func, bool>,
    /// The intrinsics that were called: result and parameter types by name.
    pub(crate) intrinsics: BTreeMap<String, (Type, Vec<Type>)>,
}

impl<'m> Printer<'m> {
    pub(crate) fn new(module: &'m Module, version: LlvmVersion) -> Self {
        let unnamed = module
            .symbols()
            .filter(|&symbol| module.symbol(symbol).is_unnamed);
        Self {
            module,
            version,
            out: String::new(),
            types: NamedTypes::default(),
            nodes: Nodes::new(module, version),
            debug_info: DebugInfo::default(),
            locals: Locals::default(),
            symbol_numbers: unnamed.zip(0..).collect(),
            is_mentioned: SecondaryMap::new(),
            intrinsics: BTreeMap::new(),
        }
    }

    pub(crate) fn print(mut self) -> Result<String, Error> {
        let module = self.module;
        self.plan_debug_info();
        self.name_addressed_blocks();

        self.paragraph(|printer| module.globals().for_each(|global| printer.variable(global)));
        self.paragraph(|printer| module.aliases().for_each(|alias| printer.alias(alias)));
        self.functions()?;
        self.paragraph(Self::named_metadata);
        self.paragraph(Self::numbered_nodes);

        // Types must be defined before their first use, and only now are they all known.
        let mut text = std::mem::take(&mut self.out);
        self.header();
        self.paragraph(Self::type_definitions);
        self.paragraph(Self::comdats);
        text.insert_str(0, &self.out);
        if text.starts_with('\n') {
            text.remove(0);
        }
        Ok(text)
    }

    /// Puts a blank line before what `print` prints, if it prints anything.
    fn paragraph(&mut self, print: impl FnOnce(&mut Self)) {
        self.out.push('\n');
        let start = self.out.len();
        print(self);
        if self.out.len() == start {
            self.out.pop();
        }
    }

    fn header(&mut self) {
        let (header, target) = (&self.module.header, self.module.target());
        // Text that names its own triple is left to name its own layout too, if the triple tells it.
        let target =
            target.filter(|target| header.triple.is_none() || matches!(target, Target::Custom(_)));
        let layout = header.data_layout.as_deref();
        let layout = layout.filter(|layout| !layout.is_empty() || target.is_none());
        let layout = layout.or(target.map(Target::data_layout));
        let triple = header.triple.as_deref().or(target.map(Target::triple));
        let mut line = |start: &str, text: Option<&str>| {
            if let Some(text) = text {
                put!(self, start, Quoted(text), "\n");
            }
        };
        line("source_filename = ", header.source_filename.as_deref());
        line("target datalayout = ", layout);
        line("target triple = ", triple);
        for text in &header.assembly {
            line("module asm ", Some(text));
        }
    }

    fn comdats(&mut self) {
        let module = self.module;
        let mut printed = HashSet::new();
        for symbol in module.symbols() {
            if let Some(comdat) = module.symbol(symbol).comdat
                && printed.insert(comdat.name)
            {
                put!(self, "$", Identifier(module.text(comdat.name)));
                put!(self, " = comdat ", comdat.selection.keyword(), "\n");
            }
        }
    }

    /// Whether `func` is a declaration that no text asked for. Those come last, and only if used.
    pub(crate) fn is_optional(&self, func: Func) -> bool {
        let function = &self.module[func];
        function.body.is_none()
            && !function.symbol.is_unnamed
            && !matches!(function.symbol.origin, Origin::Text { .. })
    }

    fn functions(&mut self) -> Result<(), Error> {
        let module = self.module;
        let (optional, required): (Vec<Func>, Vec<Func>) =
            module.functions().partition(|&func| self.is_optional(func));
        let mut follows_declaration = false;
        let mut start_item = |out: &mut String, is_declaration: bool| {
            if !(std::mem::replace(&mut follows_declaration, is_declaration) && is_declaration) {
                out.push('\n');
            }
        };
        for func in required {
            start_item(&mut self.out, module.is_declaration(func));
            self.function(func)
                .map_err(|error| error.in_function(module.symbol_name(func)))?;
        }
        for func in optional {
            if self.is_mentioned[func] || self.intrinsics.contains_key(module.symbol_name(func)) {
                start_item(&mut self.out, true);
                self.function(func)?;
            }
        }
        for (name, (result, params)) in std::mem::take(&mut self.intrinsics) {
            if module.find_symbol(&name).is_none() {
                start_item(&mut self.out, true);
                self.intrinsic_declaration(&name, result, &params);
            }
        }
        Ok(())
    }
}
