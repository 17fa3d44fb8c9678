//! Embedding device images in a host module, and registering them with libomptarget.
//!
//! The records have LLVM 19's layout, which later versions of the runtime convert.

use ompir_ir::{
    Align, Builder, Const, Error, Flags, Func, Global, Linkage, Module, ModuleBuilder, Op, Packing,
    RuntimeCall, Signature, Target, Type, VerifiedModule,
};

use crate::{Program, Requirement};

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
    pub(super) fn host_symbol(&self) -> String {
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

    pub(super) fn entries(&self) -> Vec<(OffloadEntry, Global)> {
        let kernels = self.kernels.iter().map(|kernel| {
            (
                OffloadEntry {
                    name: kernel.name.clone(),
                    size: None,
                },
                kernel.id,
            )
        });
        let mut seen = hashbrown::HashSet::new();
        let variables = self
            .exports
            .iter()
            .filter_map(|symbol| symbol.as_global())
            .filter(|&global| !self.module.is_declaration(global) && seen.insert(global));
        let describe = |global: Global| {
            (
                OffloadEntry {
                    name: self.device_name(global),
                    size: Some(self.module.size_of(self.module[global].ty)),
                },
                global,
            )
        };
        // The runtime takes an entry of size zero for a kernel.
        kernels
            .chain(
                variables
                    .map(describe)
                    .filter(|(entry, _)| entry.size != Some(0)),
            )
            .collect()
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
        let constructor = add_registration(&mut module, &entries, requirements, images);
        add_constructors(&mut module, &[constructor]);
    }
    module.finish()
}

/// Gives a function that starts libomptarget, as registering would. Without either, a launch crashes.
pub(super) fn add_start(module: &mut Module) -> Func {
    let signature = || Signature::new(Type::VOID, []);
    let func = module.add_function("omp.start", module.function_type(signature()));
    module[func].symbol.linkage = Linkage::Internal;
    module.define(func, |b| {
        b.call_external("__tgt_rtl_init", signature(), &[]);
        b.ret_void();
    });
    func
}

/// Gives the function that registers `images`, of which there is at least one.
pub(super) fn add_registration(
    module: &mut Module,
    entries: &[(OffloadEntry, Global)],
    requirements: &[Requirement],
    images: &[&[u8]],
) -> Func {
    let table = entry_table(module, entries, requirements);
    let [entries_start, entries_end] = add_table(module, "omp.entries", table);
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
    let [descriptor, _] = add_table(module, "omp.descriptor", descriptor);

    let unregister = add_caller(
        module,
        "omp.unregister",
        RuntimeCall::UnregisterLib,
        descriptor,
        None,
    );
    add_caller(
        module,
        "omp.register",
        RuntimeCall::RegisterLib,
        descriptor,
        Some(unregister),
    )
}

fn entry_table(
    module: &mut Module,
    entries: &[(OffloadEntry, Global)],
    requirements: &[Requirement],
) -> Const {
    const IS_REQUIREMENT: i128 = 0x10;
    let ty = module.struct_type_with(
        Some("struct.__tgt_offload_entry"),
        [Type::PTR, Type::PTR, Type::I64, Type::I32, Type::I32],
        Packing::Aligned,
    );
    let row = |module: &mut Module, address, name: &str, size: u64, flags, data| {
        let name = module.add_c_string(name);
        module.const_aggregate(
            ty,
            [
                address,
                name,
                module.const_int(Type::I64, size.into()),
                module.const_int(Type::I32, flags),
                module.const_int(Type::I32, data),
            ],
        )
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
    let required = requirements
        .iter()
        .fold(0, |all, &requirement| all | requirement as i128);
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
    [
        start,
        module.constant(
            Type::PTR,
            ompir_ir::ConstKind::Expr(Op::Gep(module[global].ty), Flags::empty(), operands.into()),
        ),
    ]
}

fn add_caller(
    module: &mut Module,
    name: &str,
    call: RuntimeCall,
    descriptor: Const,
    at_exit: Option<Func>,
) -> Func {
    let (func, callee) = (
        module.add_function(name, module.function_type(Signature::new(Type::VOID, []))),
        module.runtime_function(call),
    );
    module[func].symbol.linkage = Linkage::Internal;
    module.define(func, |b| {
        b.call(callee, &[descriptor.into()]);
        // A destructor would run after the plugins have shut down.
        if let Some(at_exit) = at_exit {
            b.call_external(
                "atexit",
                Signature::new(Type::I32, [Type::PTR]),
                &[b.address_of(at_exit)],
            );
        }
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
