//! Commits a module to its GPU.

use ompir_ir::{
    AddrSpace, Arch, Attribute, Body, CastOp, Error, ErrorKind, Func, Intrinsic, Module, Op,
    Target, Type, parallel,
};

use super::{from_vendor, pointers};

/// Commits a verified module to its GPU. Doing so twice changes nothing.
///
/// The vendors' `llvm.nvvm.*` and `llvm.amdgcn.*` calls become portable intrinsics, those that
/// the chip decides become constants, and variables and stack slots that have no address space
/// get the one that the target wants.
///
/// # Errors
///
/// If no GPU has been chosen, or a variable is thread-local.
pub fn bind_target(module: &mut Module) -> Result<(), Error> {
    let arch = chosen_arch(module)?;
    place_globals(module)?;
    place_stack_slots(module);
    let vendor_calls = from_vendor::declarations(module);
    if arch.target() == Target::Amdgcn {
        for func in module.functions().collect::<Vec<_>>() {
            forget_unused_inputs(module, func);
        }
    }
    parallel::edit_all_bodies(module, |body, module, _| {
        from_vendor::translate(body, module, &vendor_calls, arch);
        bind_body(body, module, arch);
    });
    Ok(())
}

/// Puts the stack slots that have no address space in the one that the module's target demands.
/// [`bind_target`] does this too.
pub fn place_stack_slots(module: &mut Module) {
    let stack = module
        .target()
        .map_or(AddrSpace::GENERIC, Target::stack_space);
    if stack == AddrSpace::GENERIC {
        return;
    }
    for func in module.functions().collect::<Vec<_>>() {
        module.edit_body(func, |body, module| {
            let is_unplaced =
                |&inst: &_| matches!(body.op(inst), Op::Alloca(..)) && body.ty(inst) == Type::PTR;
            for inst in body.all_insts().filter(is_unplaced).collect::<Vec<_>>() {
                pointers::move_to_space(body, module, inst, stack);
            }
        });
    }
}

pub(super) fn chosen_arch(module: &Module) -> Result<Arch, Error> {
    module.arch().ok_or_else(|| {
        Error::new(
            ErrorKind::Invalid,
            "no GPU has been chosen for the module; call `Module::set_arch`",
        )
    })
}

fn place_globals(module: &mut Module) -> Result<(), Error> {
    let mut moved = hashbrown::HashMap::new();
    for global in module.globals().collect::<Vec<_>>() {
        let name = module.symbol_name(global);
        if module[global].thread_local.is_some() {
            let message = format!("the thread-local variable @{name} is not supported on a GPU");
            return Err(
                Error::new(ErrorKind::Unsupported, message).at(module[global].symbol.origin)
            );
        }
        if module[global].symbol.space == AddrSpace::GENERIC && !name.starts_with("llvm.") {
            let old = module.address_of(global);
            module[global].symbol.space = AddrSpace::GLOBAL;
            moved.insert(
                old,
                module.const_expr(
                    Op::Cast(CastOp::AddrSpaceCast),
                    Type::PTR,
                    &[module.address_of(global)],
                ),
            );
        }
    }
    if !moved.is_empty() {
        module.replace_constants(&moved);
    }
    Ok(())
}

/// LLVM notes which hidden inputs a function does not read. Linking may have made that false.
fn forget_unused_inputs(module: &mut Module, func: Func) {
    let is_note = |attribute| matches!(attribute, Attribute::String(key, _) if module.text(key).starts_with("amdgpu-no-"));
    let attributes = module[func].attributes;
    if module
        .attribute_entries(attributes)
        .iter()
        .any(|entry| is_note(entry.1))
    {
        module[func].attributes =
            module.retain_attributes(attributes, |_, attribute| !is_note(attribute));
    }
}

fn bind_body(body: &mut Body, module: &Module, arch: Arch) {
    let needs_binding = |&inst: &_| match body.op(inst) {
        Op::Intrinsic(intrinsic, _) => {
            matches!(intrinsic, Intrinsic::WarpSize | Intrinsic::IsDevice)
        }

        _ => false,
    };
    for inst in body.all_insts().filter(needs_binding).collect::<Vec<_>>() {
        match body.op(inst) {
            Op::Intrinsic(Intrinsic::WarpSize, _) => {
                body.replace_inst(inst, module.const_int(Type::I32, arch.warp_size().into()))
            }
            _ => body.replace_inst(inst, module.const_bool(true)),
        }
    }
}
