//! What the functions of a module share: names, the call graph and the layout of LDS.

mod calls;
mod lds;

use hashbrown::HashMap;
use ompir_ir::{Dialect, Error, Gfx, Module, Name, Namer};

use crate::chip::Chip;
pub(crate) use calls::{CallGraph, Usage};

pub(crate) struct Program<'m> {
    pub(crate) module: &'m Module,
    pub(crate) gfx: Gfx,
    pub(crate) chip: Chip,
    pub(crate) names: Namer,
    pub(crate) calls: CallGraph,
    pub(crate) lds: lds::Layout,
    /// The source files of the line table, numbered from 1 in order of appearance.
    pub(crate) files: HashMap<Name, usize>,
}

impl<'m> Program<'m> {
    pub(crate) fn new(module: &'m Module, gfx: Gfx, chip: Chip) -> Result<Self, Error> {
        let calls = CallGraph::new(module)?;
        let lds = lds::Layout::new(module, chip, &calls)?;
        let mut files = HashMap::new();
        for (_, body) in module.bodies() {
            for loc in body.all_insts().filter_map(|inst| body.details(inst).loc) {
                let number = files.len() + 1;
                files
                    .entry(module.source_position(loc).file)
                    .or_insert(number);
            }
        }
        let names = Namer::new(
            module,
            Dialect {
                punctuation: ".$",
                is_reserved,
            },
        );
        Ok(Self {
            module,
            gfx,
            chip,
            names,
            calls,
            lds,
            files,
        })
    }
}

/// Whether the assembler could take a name for a register, an operand modifier or a descriptor.
fn is_reserved(name: &str) -> bool {
    const NUMBERED: &[&str] = &["v", "s", "a", "acc", "ttmp"];
    #[rustfmt::skip]
    const SPECIAL: &[&str] = &[
        "vcc", "vccz", "exec", "execz", "scc", "m0", "null", "pc", "flat_scratch", "xnack_mask",
        "tba", "tma", "lds_direct", "shared_base", "shared_limit", "private_base", "private_limit",
        "pops_exiting_wave_id", "flat_scratch_base", "off", "abs", "neg", "sext", "lit", "lit64",
    ];
    let without = |name, affixes: [&str; 4]| {
        affixes
            .iter()
            .find_map(|suffix| str::strip_suffix(name, suffix))
            .unwrap_or(name)
    };
    let stem = without(
        name.strip_prefix("src_").unwrap_or(name),
        [".l", ".h", "_lo", "_hi"],
    );
    let file = stem.trim_end_matches(|character: char| character.is_ascii_digit());
    file != stem && NUMBERED.contains(&file) || SPECIAL.contains(&stem) || name.ends_with(".kd")
}
