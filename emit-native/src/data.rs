//! A module's variables: first where they are, and once all addresses are known, what they hold.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use ompir_ir::{Align, Error, ErrorKind, Global, Linkage, Module};

use crate::pages::{Pages, page};
use crate::places::{Place, Places};
use crate::support::thread_locals::ThreadLocals;

pub(crate) struct Data {
    /// The constants, and from the next page on the other variables.
    pages: Pages,
    constant_bytes: usize,
    /// The offsets of each named section, whose variables are neighbours as after a link.
    sections: HashMap<Box<str>, Range<u64>>,
    pub(crate) thread_locals: Arc<ThreadLocals>,
}

/// Variables in a row.
struct Layout {
    size: u64,
    align: Align,
    offsets: Vec<(Global, u64)>,
}

impl Layout {
    fn new() -> Self {
        Self {
            size: 0,
            align: Align::ONE,
            offsets: Vec::new(),
        }
    }

    /// Gives the offsets that `global` covers.
    fn push(&mut self, module: &Module, global: Global) -> Range<u64> {
        let align = module.variable_align(global);
        let start = align.round_up(self.size);
        // Each variable has an address of its own, but a section has no gaps.
        let least = module[global].symbol.section.is_none().into();
        self.size = start.saturating_add(module.size_of(module[global].ty).max(least));
        self.align = self.align.max(align);
        self.offsets.push((global, start));
        start..self.size
    }
}

impl Data {
    pub(crate) fn allocate(module: &Module, places: &mut Places) -> Result<Self, Error> {
        let (mut shared, mut per_thread) = (Layout::new(), Layout::new());
        let (mut variables, mut in_sections) = (Vec::new(), Vec::new());
        for global in stored(module) {
            let variable = &module[global];
            match variable.symbol.section {
                _ if variable.thread_local.is_some() => _ = per_thread.push(module, global),
                Some(section) => in_sections.push((module.text(section), global)),
                None if variable.is_constant && !variable.is_externally_initialized => {
                    shared.push(module, global);
                }
                None => variables.push(global),
            }
        }
        let constant_bytes = shared.size as usize;
        shared.size = page().round_up(shared.size);
        let mut sections = HashMap::<Box<str>, Range<u64>>::new();
        in_sections.sort_by_key(|&(section, _)| section);
        for (section, global) in in_sections {
            let range = shared.push(module, global);
            sections.entry(section.into()).or_insert(range.clone()).end = range.end;
        }
        for global in variables {
            shared.push(module, global);
        }

        let pages = Pages::new(shared.size, shared.align)?;
        for (global, offset) in shared.offsets {
            places.set(global, Place::At(pages.range.start + offset as usize));
        }
        for (global, offset) in per_thread.offsets {
            places.set(global, Place::InThreadBlock(offset));
        }
        let thread_locals = ThreadLocals::new(per_thread.size, per_thread.align)?;
        Ok(Self {
            pages,
            constant_bytes,
            sections,
            thread_locals,
        })
    }

    /// The address of a symbol that a linker would define.
    pub(crate) fn linker_symbol(&self, name: &str) -> Option<usize> {
        let section = |prefix| self.sections.get(name.strip_prefix(prefix)?);
        let offset = match (section("__start_"), section("__stop_")) {
            (Some(section), _) => section.start,
            (_, Some(section)) => section.end,
            _ if name == "__dso_handle" => 0,
            _ => return None,
        };
        Some(self.pages.range.start + offset as usize)
    }

    pub(crate) fn initialise(&mut self, module: &Module, places: &Places) -> Result<(), Error> {
        let mut template = Vec::new();
        for global in stored(module) {
            match places.get(global) {
                Some(Place::InThreadBlock(offset)) => {
                    template.push((offset as usize, first_bytes(module, places, global)?));
                }
                // A definition on loan may have given way to the real one.
                Some(Place::At(address))
                    if (self.pages.range.start..=self.pages.range.end).contains(&address) =>
                {
                    let bytes = first_bytes(module, places, global)?;
                    self.pages.write(address - self.pages.range.start, &bytes);
                }
                _ => {}
            }
        }
        self.thread_locals.set_template(template);
        self.pages.protect(self.constant_bytes)
    }

    pub(crate) fn holds(&self, address: usize) -> bool {
        self.pages.range.contains(&address)
    }
}

/// The variables that need memory. Lists such as `llvm.used` only tell the compiler something.
fn stored(module: &Module) -> impl Iterator<Item = Global> {
    let is_list = |global: Global| {
        module[global].symbol.linkage == Linkage::Appending
            && module.symbol_name(global).starts_with("llvm.")
    };
    module
        .globals()
        .filter(move |&global| !module.is_declaration(global) && !is_list(global))
}

fn first_bytes(module: &Module, places: &Places, global: Global) -> Result<Vec<u8>, Error> {
    let addresses = |symbol| Some(places.address(symbol)? as u64);
    let first = ompir_legalise::loaded_bytes(module, global, &addresses)?;
    let Some(unknown) = first.relocations.first() else {
        return Ok(first.bytes);
    };
    let (name, other) = (
        module.symbol_name(global),
        module.symbol_name(unknown.symbol),
    );
    let message = format!("the initialiser of @{name} needs @{other} to have one address");
    Err(Error::new(ErrorKind::Unsupported, message).at(module[global].symbol.origin))
}
