//! What a link must know of an object file, or of the members of an archive.

use std::collections::HashSet;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object as _, ObjectKind, ObjectSection, ObjectSymbol};
use ompir_ir::Error;
use ompir_openmp::EntryLayout;

use super::bundle::{self, DeviceCode};
use crate::tools::{failure, read};

/// A library that code may call without the command naming it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) enum Runtime {
    Cxx,
    Fortran,
    Atomics,
    Offload,
}

impl Runtime {
    /// The one that may define `symbol`.
    pub(super) fn of(symbol: &str) -> Option<Self> {
        const STARTS: &[(&str, Option<Runtime>)] = &[
            ("__cxa_atexit", None),
            ("__cxa_finalize", None),
            ("__cxa_", Some(Runtime::Cxx)),
            ("__gxx_personality", Some(Runtime::Cxx)),
            ("__dynamic_cast", Some(Runtime::Cxx)),
            ("_Z", Some(Runtime::Cxx)),
            ("_Fortran", Some(Runtime::Fortran)),
            ("_Q", Some(Runtime::Fortran)),
            ("CFI_", Some(Runtime::Fortran)),
            ("__atomic_", Some(Runtime::Atomics)),
            ("__tgt_", Some(Runtime::Offload)),
            ("omp_target_", Some(Runtime::Offload)),
            ("llvm_omp_target_", Some(Runtime::Offload)),
            ("omp_get_mapped_ptr", Some(Runtime::Offload)),
            ("omp_get_num_devices", Some(Runtime::Offload)),
            ("omp_get_device_", Some(Runtime::Offload)),
            ("omp_get_initial_device", Some(Runtime::Offload)),
            ("omp_get_interop_", Some(Runtime::Offload)),
        ];
        STARTS
            .iter()
            .find(|(start, _)| symbol.starts_with(start))?
            .1
    }
}

pub(super) struct Object {
    /// As a linker would give it: `file.o`, or `archive.a(member.o)`.
    pub(super) name: String,
    /// `None` if its device code is from another compiler.
    pub(super) code: Option<Vec<DeviceCode>>,
    /// The form of its table of kernels and variables, if it has one.
    pub(super) entries: Option<EntryLayout>,
    pub(super) runtimes: HashSet<Runtime>,
    /// The symbols that it gives to others.
    pub(super) definitions: Vec<String>,
}

impl Object {
    /// `None` if `bytes` are no relocatable ELF file. The linker will judge those.
    pub(super) fn parse(name: String, bytes: &[u8]) -> Option<Self> {
        let file = ElfFile64::<Endianness>::parse(bytes).ok()?;
        if file.kind() != ObjectKind::Relocatable {
            return None;
        }
        let sections = file
            .sections()
            .filter(|section| section.name() == Ok(bundle::SECTION));
        let bundles: Option<Vec<_>> = sections
            .map(|section| bundle::read(section.data().ok()?))
            .collect();
        let undefined = file.symbols().filter(ObjectSymbol::is_undefined);
        Some(Self {
            name,
            code: bundles.map(|bundles| bundles.into_iter().flatten().collect()),
            entries: [EntryLayout::Current, EntryLayout::Portable]
                .into_iter()
                .find(|layout| file.section_by_name(layout.section()).is_some()),
            runtimes: undefined
                .filter_map(|symbol| Runtime::of(symbol.name().ok()?))
                .collect(),
            definitions: definitions(&file).collect(),
        })
    }
}

fn definitions<'a>(file: &'a ElfFile64<'_, Endianness>) -> impl Iterator<Item = String> + 'a {
    let defined = file
        .symbols()
        .filter(|symbol| symbol.is_global() && !symbol.is_undefined());
    defined.filter_map(|symbol| Some(symbol.name().ok()?.to_owned()))
}

/// The names of all symbols that a linked file defines, the hidden ones too.
pub(super) fn symbols_of(path: &Path) -> Result<HashSet<String>, Error> {
    let bytes = read(path)?;
    let file = ElfFile64::<Endianness>::parse(&*bytes).map_err(|error| unreadable(path, error))?;
    let defined = file.symbols().filter(|symbol| !symbol.is_undefined());
    Ok(defined
        .filter_map(|symbol| Some(symbol.name().ok()?.to_owned()))
        .collect())
}

/// The objects in an archive, each with the name of its file.
pub(super) fn members(path: &Path) -> Result<Vec<(String, Object)>, Error> {
    let bytes = read(path)?;
    let archive = ArchiveFile::parse(&*bytes).map_err(|error| unreadable(path, error))?;
    let mut objects = Vec::new();
    for member in archive.members() {
        let member = member.map_err(|error| unreadable(path, error))?;
        let name = String::from_utf8_lossy(member.name());
        let label = format!("{}({name})", path.display());
        let object = if member.is_thin() {
            Object::parse(label, &read(&path.with_file_name(&*name))?)
        } else {
            Object::parse(
                label,
                member
                    .data(&*bytes)
                    .map_err(|error| unreadable(path, error))?,
            )
        };
        objects.extend(object.map(|object| (file_name(&name).to_owned(), object)));
    }
    Ok(objects)
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn unreadable(path: &Path, error: object::Error) -> Error {
    failure(format!("cannot read {}: {error}", path.display()))
}
