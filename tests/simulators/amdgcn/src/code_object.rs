//! Loads a linked code object, as the HSA loader would.

use std::fmt::Display;
use std::ops::Range;

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{
    LittleEndian, Object, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationFlags,
    RelocationTarget, SymbolKind, elf,
};
use ompir_simulator::{Fault, FaultKind, Global, Kernel, Launch, Memory, Program, Report};

use crate::chip::Chip;
use crate::descriptor::{Descriptor, LaunchRules, Metadata};
use crate::instruction::Instruction;
use crate::{decode, dispatch, hazard};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

const NT_AMDGPU_METADATA: u32 = 32;
const R_AMDGPU_ABS32_LO: u32 = 1;
const R_AMDGPU_ABS32_HI: u32 = 2;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;
const PAGE: u64 = 4096;

fn invalid(reason: impl Display) -> Fault {
    Fault::new(FaultKind::InvalidModule, reason.to_string())
}

/// A code object that is loaded and ready to run.
pub struct CodeObject {
    pub(crate) chip: Chip,
    /// What loading added to its addresses.
    pub(crate) base: u64,
    pub(crate) read_only: Range<u64>,
    pub(crate) instructions: Vec<Instruction>,
    /// Each function's address and name, in order of address.
    functions: Vec<(u64, String)>,
    kernels: Vec<Kernel>,
    /// Each kernel's descriptor, rules and first instruction.
    entries: Vec<(Descriptor, LaunchRules, usize)>,
    globals: Vec<Global>,
}

impl CodeObject {
    /// Loads a code object into `memory`, given what `llvm-objdump -d` prints for it. The code must
    /// pass the hazard checker.
    pub fn with_listing(image: &[u8], listing: &str, memory: &mut Memory) -> Result<Self, Fault> {
        let file = Elf::parse(image).map_err(invalid)?;
        let header = file.elf_header();
        if header.e_machine(LittleEndian) != elf::EM_AMDGPU
            || header.e_type(LittleEndian) != elf::ET_DYN
        {
            return Err(invalid("this is not a linked AMDGPU code object"));
        }
        let chip = Chip::from_elf_flags(header.e_flags(LittleEndian))?;
        let (base, read_only) = map_segments(&file, memory)?;
        relocate(&file, base, memory)?;

        let mut functions: Vec<_> = symbols(file.symbols(), SymbolKind::Text)
            .map(|symbol| (symbol.address, symbol.name))
            .collect();
        functions.sort();
        let globals = symbols(file.dynamic_symbols(), SymbolKind::Data);
        let mut code = Self {
            chip,
            base,
            read_only,
            instructions: decode::listing(chip, listing)?,
            functions,
            kernels: Vec::new(),
            entries: Vec::new(),
            globals: globals
                .map(|global| Global {
                    address: base + global.address,
                    ..global
                })
                .collect(),
        };
        for metadata in metadata(&file, image)? {
            code.add_kernel(&metadata, memory)
                .map_err(|fault| fault.at(&metadata.symbol))?;
        }
        hazard::check(&code)?;
        Ok(code)
    }

    fn add_kernel(&mut self, metadata: &Metadata, memory: &Memory) -> Result<(), Fault> {
        let symbol = self
            .globals
            .iter()
            .find(|global| global.name == metadata.symbol);
        let address = symbol
            .ok_or_else(|| invalid("the descriptor is not exported"))?
            .address;
        let bytes = memory.read(address, 64)?.try_into().map_err(invalid)?;
        let descriptor = Descriptor::parse(self.chip, bytes).map_err(invalid)?;
        let entry = address.wrapping_add_signed(descriptor.entry_offset);
        if !address.is_multiple_of(64) || !entry.is_multiple_of(256) {
            return Err(invalid(
                "a descriptor must be aligned to 64 bytes, and its code to 256",
            ));
        }
        if (descriptor.argument_bytes as usize) < metadata.explicit_bytes {
            return Err(invalid("the descriptor leaves no room for the arguments"));
        }
        self.entries.push((
            descriptor,
            metadata.launch_rules.clone(),
            self.index_of(entry.wrapping_sub(self.base))?,
        ));
        self.kernels.push(Kernel {
            name: metadata
                .symbol
                .strip_suffix(".kd")
                .unwrap_or(&metadata.symbol)
                .into(),
            argument_bytes: metadata.explicit_bytes,
            max_threads: metadata.max_threads,
        });
        Ok(())
    }

    /// The instruction at an address of the file.
    pub(crate) fn index_of(&self, address: u64) -> Result<usize, Fault> {
        self.instructions
            .binary_search_by_key(&address, |instruction| instruction.address)
            .map_err(|_| {
                let message =
                    format!("a jump to {address:#x} of the file, where no instruction starts");
                Fault::new(FaultKind::Illegal, message)
            })
    }

    /// An instruction and its place, for a message.
    pub(crate) fn locate(&self, instruction: &Instruction) -> String {
        let Instruction { address, text, .. } = instruction;
        let before = self
            .functions
            .partition_point(|function| function.0 <= *address);
        let function = self.functions[..before]
            .last()
            .map_or("no function", |function| &function.1);
        format!("`{text}` ({address:#x}, in {function})")
    }
}

impl Program for CodeObject {
    fn warp_size(&self) -> u32 {
        self.chip.lanes()
    }

    fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    fn globals(&self) -> &[Global] {
        &self.globals
    }

    fn launch(&self, memory: &mut Memory, name: &str, launch: &Launch) -> Result<Report, Fault> {
        let found = self
            .kernels
            .iter()
            .zip(&self.entries)
            .find(|(kernel, _)| kernel.name == name);
        let (kernel, (descriptor, rules, entry)) = found
            .ok_or_else(|| Fault::new(FaultKind::InvalidLaunch, format!("no kernel `{name}`")))?;
        let statistics = dispatch::run(self, kernel, descriptor, rules, *entry, launch, memory);
        let statistics = statistics.map_err(|fault| fault.at(format_args!("kernel {name}")))?;
        Ok(Report {
            statistics,
            ..Report::default()
        })
    }
}

fn symbols<'a>(
    table: impl Iterator<Item = impl ObjectSymbol<'a>>,
    kind: SymbolKind,
) -> impl Iterator<Item = Global> {
    table
        .filter(move |symbol| symbol.kind() == kind && symbol.is_definition())
        .map(|symbol| Global {
            name: String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default()).into(),
            address: symbol.address(),
            size: symbol.size() as usize,
        })
}

/// Gives the load address, and the addresses that may not be written.
fn map_segments(file: &Elf, memory: &mut Memory) -> Result<(u64, Range<u64>), Fault> {
    let size = file
        .segments()
        .map(|segment| segment.address() + segment.size())
        .max()
        .unwrap_or(0);
    let align = file
        .segments()
        .map(|segment| segment.align())
        .fold(PAGE, u64::max);
    let base = memory.allocate_aligned(size as usize, align);
    let mut first_writable = size;
    for segment in file.segments() {
        let (start, data) = (base + segment.address(), segment.data().map_err(invalid)?);
        memory.write(start, &vec![0; segment.size() as usize])?;
        memory.write(start, data)?;
        if segment.elf_program_header().p_flags(LittleEndian) & elf::PF_W != 0 {
            first_writable = first_writable.min(segment.address());
        }
    }
    Ok((base, base..base + first_writable))
}

fn relocate(file: &Elf, base: u64, memory: &mut Memory) -> Result<(), Fault> {
    for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let mut target = base.wrapping_add_signed(relocation.addend());
        if let (RelocationTarget::Symbol(index), Some(table)) =
            (relocation.target(), file.dynamic_symbol_table())
        {
            let symbol = table.symbol_by_index(index).map_err(invalid)?;
            if symbol.is_undefined() {
                return Err(invalid(format!(
                    "`{}` is undefined",
                    symbol.name().map_err(invalid)?
                )));
            }
            target += symbol.address();
        }
        let bytes = target.to_le_bytes();
        let bytes = match relocation.flags() {
            RelocationFlags::Elf {
                r_type: R_AMDGPU_ABS64 | R_AMDGPU_RELATIVE64,
            } => &bytes[..],
            RelocationFlags::Elf {
                r_type: R_AMDGPU_ABS32_LO,
            } => &bytes[..4],
            RelocationFlags::Elf {
                r_type: R_AMDGPU_ABS32_HI,
            } => &bytes[4..],
            other => return Err(invalid(format!("the loader does not apply {other:?}"))),
        };
        memory.write(base + offset, bytes)?;
    }
    Ok(())
}

fn metadata(file: &Elf, image: &[u8]) -> Result<Vec<Metadata>, Fault> {
    let mut kernels = Vec::new();
    for header in file.elf_program_headers() {
        for note in header
            .notes(LittleEndian, image)
            .map_err(invalid)?
            .into_iter()
            .flatten()
        {
            let note = note.map_err(invalid)?;
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian) == NT_AMDGPU_METADATA {
                kernels.extend(Metadata::parse_all(note.desc()).map_err(invalid)?);
            }
        }
    }
    Ok(kernels)
}
