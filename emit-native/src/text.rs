//! Compiles a module's functions, and has Cranelift's JIT link them in executable memory.

use std::sync::Mutex;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::{CodegenError, MachTrap, ir as clif};
use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use cranelift_module::{FuncId, Module as _, ModuleReloc, ModuleRelocTarget};
use hashbrown::HashMap;
use ompir_ir::{Align, Body, Error, ErrorKind, Func, Module, parallel};

use crate::abi::thunk::Thunk;
use crate::c_library;
use crate::data::Data;
use crate::host::Host;
use crate::pages::page;
use crate::places::{Place, Places};
use crate::translate::{self, Environment};

/// The namespaces of the names in Cranelift's relocations.
pub(crate) const FUNCTIONS: u32 = 0;
pub(crate) const THUNKS: u32 = 1;

const FUNCTION_ALIGN: u64 = 32;

/// On AArch64 the JIT keeps this much room for each call, in case it does not reach.
const VENEER_BYTES: u64 = 24;

/// Executable memory. The lock is there only because the JIT is not `Sync`.
pub(crate) struct Text(Mutex<Option<JITModule>>);

/// One function's machine code.
struct Blob {
    bytes: Vec<u8>,
    align: u64,
    relocations: Vec<ModuleReloc>,
}

impl Text {
    /// Compiles each function that has no place yet, and gives it one.
    pub(crate) fn compile(
        module: &Module,
        host: &Host,
        data: &Data,
        places: &mut Places,
    ) -> Result<Self, Error> {
        let bodies: Vec<_> = module
            .bodies()
            .filter(|&(func, _)| places.get(func).is_none())
            .collect();
        for (number, &(func, _)) in (0..).zip(&bodies) {
            places.set(func, Place::Function(number));
        }
        let environment = Environment {
            module,
            abi: host.abi,
            places,
            thread_locals: &data.thread_locals,
        };
        let size = bodies.iter().map(|(_, body)| body.inst_capacity()).sum();
        let compile = |context: &mut Context, (func, body)| {
            compile_function(context, host, &environment, func, body).map_err(|error| {
                error
                    .at(module[func].symbol.origin)
                    .in_function(module.symbol_name(func))
            })
        };
        let blobs = parallel::map_with(bodies.clone(), size, Context::new, compile);
        let mut blobs: Vec<Blob> = blobs.into_iter().collect::<Result<_, _>>()?;
        add_thunks(&mut blobs);

        let (text, addresses) = Self::link(host, &blobs).map_err(|error| {
            Error::new(
                ErrorKind::Limit,
                format!("cannot put code in memory: {error}"),
            )
        })?;
        for ((func, _), address) in bodies.into_iter().zip(addresses) {
            places.set(func, Place::At(address));
        }
        Ok(text)
    }

    fn link(host: &Host, blobs: &[Blob]) -> Result<(Self, Vec<usize>), Box<dyn std::error::Error>> {
        let room = |blob: &Blob| {
            blob.bytes.len() as u64 + blob.align + VENEER_BYTES * blob.relocations.len() as u64
        };
        // The arena grows by whole functions and pages. What it does not need is never mapped in.
        let size = 2 * (blobs.iter().map(room).sum::<u64>() + page().bytes());
        let mut builder =
            JITBuilder::with_isa(host.isa.clone(), cranelift_module::default_libcall_names());
        builder.memory_provider(Box::new(ArenaMemoryProvider::new_with_size(size as usize)?));
        builder.symbol_lookup_fn(Box::new(|name| {
            c_library::find(name).map(std::ptr::with_exposed_provenance)
        }));
        let mut text = Self(Mutex::new(None));
        let jit = text.jit().insert(JITModule::new(builder));
        // Each call has a signature of its own, so this one is never looked at.
        let signature = clif::Signature::new(host.isa.default_call_conv());
        let mut ids = Vec::with_capacity(blobs.len());
        for blob in blobs {
            let id = jit.declare_anonymous_function(&signature)?;
            jit.define_function_bytes(id, blob.align, &blob.bytes, &blob.relocations)?;
            ids.push(id);
        }
        jit.finalize_definitions()?;
        let addresses = ids
            .into_iter()
            .map(|id| jit.get_finalized_function(id).expose_provenance())
            .collect();
        Ok((text, addresses))
    }

    fn jit(&mut self) -> &mut Option<JITModule> {
        self.0.get_mut().expect("the lock is never taken")
    }
}

impl Drop for Text {
    fn drop(&mut self) {
        if let Some(jit) = self.jit().take() {
            // SAFETY: whoever calls an address from `Code` must keep that alive meanwhile.
            unsafe { jit.free_memory() };
        }
    }
}

fn compile_function(
    context: &mut Context,
    host: &Host,
    environment: &Environment<'_>,
    func: Func,
    body: &Body,
) -> Result<Blob, Error> {
    let align = environment.module[func].symbol.align.unwrap_or(Align::ONE);
    if align > page() {
        let message = "a function's alignment is limited to that of a page";
        return Err(Error::new(ErrorKind::Limit, message));
    }
    context.clear();
    translate::function(environment, func, body, &mut context.func)?;
    if let Err(error) = context.compile(&*host.isa, &mut ControlPlane::default()) {
        return Err(match error.inner {
            CodegenError::ImplLimitExceeded | CodegenError::CodeTooLarge => {
                Error::new(ErrorKind::Limit, "the function is too large for Cranelift")
            }
            other => Error::new(ErrorKind::Internal, format!("Cranelift failed: {other:?}")),
        });
    }
    let buffer = &context
        .compiled_code()
        .expect("it has just been compiled")
        .buffer;
    let Some(Place::Function(number)) = environment.places.get(func) else {
        unreachable!("functions are numbered before they are compiled");
    };
    let relocation =
        |found| ModuleReloc::from_mach_reloc(found, &context.func, FuncId::from_u32(number));
    let mut bytes = buffer.data().to_vec();
    if host.abi.is_x86() {
        fault_as_division(&mut bytes, buffer.traps());
    }
    Ok(Blob {
        bytes,
        align: align
            .bytes()
            .max(buffer.alignment.into())
            .max(FUNCTION_ALIGN),
        relocations: buffer.relocs().iter().map(relocation).collect(),
    })
}

/// Cranelift answers a signed division by zero with an illegal instruction, where a C program
/// gets the processor's divide error. `div %ah` is as long, and always gives that.
fn fault_as_division(code: &mut [u8], traps: &[MachTrap]) {
    const UD2: [u8; 2] = [0x0f, 0x0b];
    const DIVIDE_BY_AH: [u8; 2] = [0xf6, 0xf4];
    for trap in traps {
        if trap.code == clif::TrapCode::INTEGER_DIVISION_BY_ZERO
            && let Some(instruction) = code[trap.offset as usize..].first_chunk_mut()
            && *instruction == UD2
        {
            *instruction = DIVIDE_BY_AH;
        }
    }
}

/// Makes each thunk that is called one more function.
fn add_thunks(blobs: &mut Vec<Blob>) {
    let (first, mut numbers, mut thunks) = (blobs.len(), HashMap::new(), Vec::new());
    for relocation in blobs.iter_mut().flat_map(|blob| &mut blob.relocations) {
        if let ModuleRelocTarget::User {
            namespace: THUNKS,
            index,
        } = relocation.name
        {
            let number = *numbers.entry(index).or_insert_with(|| {
                thunks.push(Thunk::from_index(index));
                first + thunks.len() - 1
            });
            relocation.name = ModuleRelocTarget::user(FUNCTIONS, number as u32);
        }
    }
    blobs.extend(thunks.into_iter().map(|thunk| Blob {
        bytes: thunk.machine_code(),
        align: FUNCTION_ALIGN,
        relocations: Vec::new(),
    }));
}
