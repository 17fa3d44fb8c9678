//! The kernels and variables that a host module shares with its device image.

use ompir_ir::{Const, ConstKind, Error, ErrorKind, Global, Linkage, Module};
use ompir_openmp::Program;
use ompir_runtime::offload::Requirements;

/// Where clang 22 and clang 19 put their entries, with the numbers of the fields that hold the
/// address, the name, the size, the flags and the data.
const LAYOUTS: [(&str, [u64; 5]); 2] = [
    ("llvm_offload_entries", [4, 5, 6, 3, 7]),
    ("omp_offloading_entries", [0, 1, 2, 3, 4]),
];

/// The flag of an entry whose data are what the unit requires.
const IS_REQUIREMENT: u128 = 0x10;

/// The flag of a function whose host address a kernel may call.
const IS_INDIRECT: u128 = 0x8;

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) host_symbol: String,
    pub(super) name: String,
    /// `None` for a kernel.
    pub(super) size: Option<u64>,
}

#[derive(Debug)]
pub(super) struct Entries {
    pub(super) list: Vec<Entry>,
    pub(super) requirements: Requirements,
}

impl Entries {
    /// Those of the host module that `program` makes without images.
    pub(super) fn of_program(program: &Program) -> Self {
        let entry = |entry: ompir_openmp::OffloadEntry| Entry {
            host_symbol: entry.host_symbol(),
            name: entry.name,
            size: entry.size,
        };
        Self {
            list: program.offload_entries().into_iter().map(entry).collect(),
            requirements: Requirements::from_bits_retain(program.requirement_bits()),
        }
    }

    /// Those of a front end's host module, in which they become visible.
    pub(super) fn of_module(module: &mut Module) -> Result<Self, Error> {
        let (mut list, mut requirements) = (Vec::new(), Requirements::empty());
        for global in module.globals().collect::<Vec<_>>() {
            let section = module[global].symbol.section.map(|name| module.text(name));
            let Some(&(_, layout)) = LAYOUTS.iter().find(|layout| Some(layout.0) == section) else {
                continue;
            };
            let row = Row::read(module, global, layout).ok_or_else(|| {
                let message = format!("@{} is no offload entry", module.symbol_name(global));
                Error::new(ErrorKind::Invalid, message).at(module[global].symbol.origin)
            })?;
            match row {
                Row::Requires(bits) => requirements |= Requirements::from_bits_retain(bits),
                Row::Indirect => {
                    let message = "`declare target indirect` is not supported";
                    let error = Error::new(ErrorKind::Unsupported, message);
                    return Err(error.at(module[global].symbol.origin));
                }
                Row::Names(host, entry) => {
                    if module[host].symbol.linkage.is_local() {
                        module[host].symbol.linkage = Linkage::External;
                    }
                    list.push(entry);
                }
            }
        }
        Ok(Self { list, requirements })
    }
}

enum Row {
    Requires(u64),
    Indirect,
    Names(Global, Entry),
}

impl Row {
    fn read(module: &Module, global: Global, layout: [u64; 5]) -> Option<Self> {
        let row = module[global].initializer?;
        let [address, name, size, flags, data] = layout.map(|at| module.const_member(row, at));
        let flags = module.as_unsigned(flags?)?;
        if flags & IS_INDIRECT != 0 {
            return Some(Self::Indirect);
        }
        if flags & IS_REQUIREMENT != 0 {
            return Some(Self::Requires(module.as_unsigned(data?)? as u64));
        }
        let host = module.as_global(address?)?;
        let entry = Entry {
            host_symbol: module.symbol_name(host).to_owned(),
            name: c_string(module, name?)?,
            size: Some(module.as_unsigned(size?)? as u64).filter(|&size| size != 0),
        };
        Some(Self::Names(host, entry))
    }
}

fn c_string(module: &Module, address: Const) -> Option<String> {
    match module.const_kind(module[module.as_global(address)?].initializer?) {
        ConstKind::Bytes(bytes) => String::from_utf8(bytes.strip_suffix(&[0])?.to_vec()).ok(),
        _ => None,
    }
}
