//! Embedding device images in a host module, and registering them with libomptarget.

use ompir_ir::{
    Align, Builder, CastOp, Const, Error, Func, FunctionBuilder, Global, IntPredicate, Linkage,
    Module, ModuleBuilder, Op, RuntimeCall, Signature, Target, Type, Value, Variable,
    VerifiedModule, Visibility,
};

use super::output::add_printing;
use crate::{Program, Requirement};

/// How the table of kernels and variables is laid out.
#[doc(hidden)]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum EntryLayout {
    /// That of libomptarget 19, which later versions convert.
    Portable,
    /// That of libomptarget 22, on which 19 crashes.
    Current,
}

impl EntryLayout {
    /// The section in which clang and flang leave their entries.
    pub const fn section(self) -> &'static str {
        match self {
            Self::Portable => "omp_offloading_entries",
            Self::Current => "llvm_offload_entries",
        }
    }
}

/// A kernel or a variable that the host and a device image both have.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct OffloadEntry {
    /// Its symbol in the image.
    pub name: String,
    /// The bytes in a variable; `None` for a kernel.
    pub size: Option<u64>,
}

impl OffloadEntry {
    /// The symbol of its host address, in a host module that registers nothing itself.
    #[doc(hidden)]
    pub fn host_symbol(&self) -> String {
        if self.size.is_some() {
            self.name.clone()
        } else {
            format!("{}.region_id", self.name)
        }
    }
}

impl Program {
    /// The kernels and the variables that this program's device modules define.
    pub fn offload_entries(&self) -> Vec<OffloadEntry> {
        self.entries().into_iter().map(|(entry, _)| entry).collect()
    }

    /// What it requires, as the runtime's flags.
    #[doc(hidden)]
    pub fn requirement_bits(&self) -> u64 {
        bits_of(&self.requirements)
    }

    pub(super) fn entries(&self) -> Vec<(OffloadEntry, Global)> {
        let entry = |name, size, global| (OffloadEntry { name, size }, global);
        let kernels = self.kernels.iter();
        let mut entries: Vec<_> = kernels
            .map(|kernel| entry(kernel.name.clone(), None, kernel.id))
            .collect();
        let mut seen = hashbrown::HashSet::new();
        for global in self.exports.iter().filter_map(|symbol| symbol.as_global()) {
            let size = self.module.size_of(self.module[global].ty);
            // The runtime takes an entry of size zero for a kernel.
            if size != 0 && !self.module.is_declaration(global) && seen.insert(global) {
                entries.push(entry(self.device_name(global), Some(size), global));
            }
        }
        entries
    }
}

/// A host module that registers `images` for several units, whose device modules were linked
/// into each image. Link it with their [host modules](Program::host_module), made without images.
///
/// # Errors
///
/// If two entries disagree about one symbol.
pub fn registration_module(
    host: Target,
    entries: &[OffloadEntry],
    requirements: &[Requirement],
    images: &[&[u8]],
) -> Result<VerifiedModule, Error> {
    let mut module = Module::new(host);
    let declare = |entry: &OffloadEntry| {
        let ty = module.array_type(Type::I8, entry.size.unwrap_or(1));
        (
            entry.clone(),
            module.declare_global(&entry.host_symbol(), ty),
        )
    };
    let entries: Vec<_> = entries.iter().map(declare).collect();
    if !images.is_empty() {
        let constructor = add_registration(
            &mut module,
            &entries,
            requirements,
            images,
            EntryLayout::Portable,
        )?;
        add_constructors(&mut module, &[constructor]);
    }
    module.finish()
}

/// A host module that registers `images`, of which there is at least one, with the entries that
/// the linker gathers from clang's and flang's objects.
#[doc(hidden)]
pub fn section_registration_module(
    host: Target,
    layout: EntryLayout,
    images: &[&[u8]],
) -> Result<VerifiedModule, Error> {
    let mut module = Module::new(host);
    // The linker defines these if any object has the section. Each library must see its own.
    let entries = ["start", "stop"].map(|end| {
        let global = module.declare_global(&format!("__{end}_{}", layout.section()), Type::I8);
        let symbol = &mut module[global].symbol;
        (symbol.linkage, symbol.visibility) = (Linkage::ExternWeak, Visibility::Hidden);
        module.address_of(global)
    });
    if let Some(entry) = add_printing(&mut module, images)? {
        let row = entry_table(&mut module, &[entry], &[], layout);
        let row = module.define_global("omp.output.entry", row);
        let section = module.name(layout.section());
        let symbol = &mut module[row].symbol;
        (symbol.section, symbol.align) = (Some(section), Some(Align::covering(8)));
        symbol.visibility = Visibility::Hidden;
    }
    let constructor = register_images(&mut module, entries, images);
    add_constructors(&mut module, &[constructor]);
    module.finish()
}

/// Gives a function that starts libomptarget, as registering would. Without either, a launch crashes.
pub(super) fn add_start(module: &mut Module) -> Func {
    add_procedure(module, "omp.start", |b| {
        b.call_external("__tgt_rtl_init", Signature::new(Type::VOID, []), &[]);
    })
}

/// Gives the function that registers `images`, of which there is at least one.
pub(super) fn add_registration(
    module: &mut Module,
    entries: &[(OffloadEntry, Global)],
    requirements: &[Requirement],
    images: &[&[u8]],
    layout: EntryLayout,
) -> Result<Func, Error> {
    let mut entries = entries.to_vec();
    entries.extend(add_printing(module, images)?);
    let table = entry_table(module, &entries, requirements, layout);
    let entries = add_table(module, "omp.entries", table);
    Ok(register_images(module, entries, images))
}

fn register_images(module: &mut Module, entries: [Const; 2], images: &[&[u8]]) -> Func {
    let [entries_start, entries_end] = entries;
    let describe = |&bytes: &&[u8]| {
        let [start, end] = add_table(module, "omp.image", module.const_bytes(bytes));
        module.const_struct(&[start, end, entries_start, entries_end])
    };
    let images: Vec<Const> = images.iter().map(describe).collect();
    let [first_image, _] = add_table(
        module,
        "omp.images",
        module.const_array(module.const_type(images[0]), &images),
    );
    let descriptor = module.const_struct(&[
        module.const_int(Type::I32, images.len() as i128),
        first_image,
        entries_start,
        entries_end,
    ]);
    add_calls(module, descriptor, entries)
}

fn bits_of(requirements: &[Requirement]) -> u64 {
    (requirements.iter()).fold(0, |all, &requirement| all | requirement as u64)
}

fn entry_table(
    module: &mut Module,
    entries: &[(OffloadEntry, Global)],
    requirements: &[Requirement],
    layout: EntryLayout,
) -> Const {
    const IS_REQUIREMENT: i128 = 0x10;
    const VERSION: i128 = 1;
    const KIND_OPENMP: i128 = 1;
    let row = |module: &mut Module, address, name: &str, size: u64, flags, data| {
        let name = module.add_c_string(name);
        let int = |ty, number| module.const_int(ty, number);
        let (size, flags) = (int(Type::I64, size.into()), int(Type::I32, flags));
        let fields = match layout {
            EntryLayout::Portable => vec![address, name, size, flags, int(Type::I32, data)],
            EntryLayout::Current => vec![
                int(Type::I64, 0),
                int(Type::I16, VERSION),
                int(Type::I16, KIND_OPENMP),
                flags,
                address,
                name,
                size,
                int(Type::I64, data),
                module.const_zero(Type::PTR),
            ],
        };
        module.const_named_struct("struct.__tgt_offload_entry", &fields)
    };
    let mut rows: Vec<Const> = Vec::new();
    for (entry, global) in entries {
        rows.push(row(
            module,
            module.address_of(*global),
            &entry.name,
            entry.size.unwrap_or(0),
            0,
            0,
        ));
    }
    // Last, because libomptarget 22 knows the old layout by a first address that is not null.
    let required = i128::from(bits_of(requirements));
    if required != 0 && !rows.is_empty() {
        rows.push(row(
            module,
            module.const_zero(Type::PTR),
            "",
            0,
            IS_REQUIREMENT,
            required,
        ));
    }
    let ty = rows.first().map_or(Type::I8, |&row| module.const_type(row));
    module.const_array(ty, &rows)
}

/// The start and the end of a new constant that holds `contents`.
fn add_table(module: &mut Module, name: &str, contents: Const) -> [Const; 2] {
    let global = module.add_constant_data(name, contents);
    // The runtime skips an image at an odd address, and tells libraries apart by their tables.
    (
        module[global].symbol.align,
        module[global].symbol.unnamed_addr,
    ) = (Some(Align::covering(8)), None);
    let start = module.address_of(global);
    let operands = [start, module.const_int(Type::I64, 1)];
    let end = module.const_expr(Op::Gep(module[global].ty), Type::PTR, &operands);
    [start, end]
}

/// Gives the function that registers `descriptor`, and arranges for the reverse.
fn add_calls(module: &mut Module, descriptor: Const, entries: [Const; 2]) -> Func {
    let [original, _] = add_table(module, "omp.descriptor", descriptor);
    let registered = module.add_global("omp.registered", Type::PTR);
    module[registered].initializer = Some(original);
    module[registered].symbol.linkage = Linkage::Internal;
    let registered = Variable::at(module.address_of(registered).into(), Type::PTR);
    let call = |b: &mut FunctionBuilder<'_>, call| {
        let (callee, descriptor) = (b.module_mut().runtime_function(call), b.get(registered));
        b.call(callee, &[descriptor]);
    };
    let unregister = add_procedure(module, "omp.unregister", |b| {
        call(b, RuntimeCall::UnregisterLib)
    });
    add_procedure(module, "omp.register", |b| {
        // The runtime remembers both records by their addresses, even once they are unregistered.
        // A library that is loaded later may lie where this one did, so they move to memory that
        // is never used again.
        let descriptor_type = b.module().const_type(descriptor);
        let descriptor_bytes = b.module().size_of(descriptor_type);
        let [first, last] = entries.map(|end| b.cast(CastOp::PtrToInt, end.into(), Type::I64));
        let table_bytes = b.sub(last, first);
        let bytes = b.add(table_bytes, descriptor_bytes);
        let copy = call_library(b, "malloc", Type::PTR, bytes);
        let has_room = b.icmp(IntPredicate::Ne, copy, 0);
        b.if_then(has_room, |b| {
            let start = b.element_address(descriptor_type, copy, 1);
            let end = b.element_address(Type::I8, start, table_bytes);
            b.copy_memory(copy, original.into(), descriptor_bytes, Align::covering(8));
            b.copy_memory(start, entries[0].into(), table_bytes, Align::covering(8));
            for (field, address) in [(2, start), (3, end)] {
                let field = b.field_address(descriptor_type, copy, field);
                b.store(address, field);
            }
            b.set(registered, copy);
        });
        call(b, RuntimeCall::RegisterLib);
        // A destructor would run after the plugins have shut down.
        let at_exit = b.address_of(unregister);
        call_library(b, "atexit", Type::I32, at_exit);
    })
}

/// Calls a function of C's library, which the program may have declared with another type.
fn call_library(b: &mut FunctionBuilder<'_>, name: &str, result: Type, argument: Value) -> Value {
    let ty = b
        .module()
        .function_type(Signature::new(result, [b.type_of(argument)]));
    let declared = b.module().find_function(name);
    let callee = declared.unwrap_or_else(|| b.module_mut().add_function(name, ty));
    b.call_indirect(ty, b.address_of(callee), &[argument])
}

/// Adds an internal `void name(void)`.
fn add_procedure(
    module: &mut Module,
    name: &str,
    build: impl FnOnce(&mut FunctionBuilder<'_>),
) -> Func {
    let func = module.add_function(name, module.function_type(Signature::new(Type::VOID, [])));
    module[func].symbol.linkage = Linkage::Internal;
    module.define(func, |b| {
        build(b);
        b.ret_void();
    });
    func
}

/// Has `constructors` run before the program's own.
pub(super) fn add_constructors(module: &mut Module, constructors: &[Func]) {
    const LIST: &str = "llvm.global_ctors";
    const PRIORITY: i128 = 101;
    if constructors.is_empty() {
        return;
    }
    let mut rows: Vec<Const> = Vec::new();
    if let Some(earlier) = module.find_global(LIST) {
        rows.extend(
            (0..).map_while(|index| module.const_member(module[earlier].initializer?, index)),
        );
        module.remove_symbol(earlier);
    }
    let row = |&func: &Func| {
        module.const_struct(&[
            module.const_int(Type::I32, PRIORITY),
            module.address_of(func),
            module.const_zero(Type::PTR),
        ])
    };
    rows.extend(constructors.iter().map(row));
    let list = module.define_global(LIST, module.const_array(module.const_type(rows[0]), &rows));
    module[list].symbol.linkage = Linkage::Appending;
}
