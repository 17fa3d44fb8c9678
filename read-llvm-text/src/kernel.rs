//! Turns the ways in which LLVM marks kernels and their launch bounds into the IR's one.

use hashbrown::HashMap;
use ompir_ir::syntax::{AMD_BLOCK_SIZES, NVVM_ANNOTATIONS, NVVM_MAX_THREADS};
use ompir_ir::{Attribute, CallConv, Func, Metadata, MetadataOperand, Module};

pub(crate) fn absorb_marks(module: &mut Module) {
    absorb_annotations(module);
    let kernels: Vec<Func> = module
        .functions()
        .filter(|&func| module[func].is_kernel())
        .collect();
    for kernel in kernels {
        absorb_bound_attributes(module, kernel);
    }
}

fn absorb_annotations(module: &mut Module) {
    let Some(list) = module
        .named_metadata()
        .iter()
        .position(|list| module.text(list.0) == NVVM_ANNOTATIONS)
    else {
        return;
    };
    let mut annotations = std::mem::take(&mut module.named_metadata_mut()[list].1);
    let mut block_sizes = HashMap::new();
    annotations.retain(|&node| !absorb_annotation(module, node, &mut block_sizes));
    for (kernel, dimensions) in block_sizes {
        module[kernel].launch_bounds.max_threads =
            dimensions.into_iter().try_fold(1, u32::checked_mul);
    }
    module.named_metadata_mut()[list].1 = annotations;
}

/// Takes what it can from `!{ptr @f, !"key", i32 value, ..}`, and says whether that was all.
fn absorb_annotation(
    module: &mut Module,
    node: Metadata,
    block_sizes: &mut HashMap<Func, [u32; 3]>,
) -> bool {
    let operands = module.metadata(node).operands.clone();
    let Some((&subject @ (_, MetadataOperand::Const(address)), pairs)) = operands.split_first()
    else {
        return false;
    };
    let Some(func) = module
        .as_symbol(address)
        .and_then(|symbol| symbol.as_func())
    else {
        return false;
    };
    let mut rest = vec![subject];
    for pair in pairs.chunks(2) {
        let entry = match *pair {
            [
                (_, MetadataOperand::String(key)),
                (_, MetadataOperand::Const(value)),
            ] => module
                .as_unsigned(value)
                .and_then(|value| u32::try_from(value).ok())
                .map(|value| (module.text(key), value)),
            _ => None,
        };
        let mut set_size =
            |axis: usize, size| block_sizes.entry(func).or_insert([1; 3])[axis] = size;
        match entry {
            Some(("kernel", 1)) => module[func].conv = CallConv::Kernel,
            Some(("maxntidx", size)) => set_size(0, size),
            Some(("maxntidy", size)) => set_size(1, size),
            Some(("maxntidz", size)) => set_size(2, size),
            _ => rest.extend(pair),
        }
    }
    let is_used_up = rest.len() == 1;
    module.metadata_mut(node).operands = rest;
    is_used_up
}

fn absorb_bound_attributes(module: &mut Module, kernel: Func) {
    let attributes = module[kernel].attributes;
    let numbers = |key| {
        module
            .string_attribute(attributes, key)?
            .split(',')
            .map(|part| part.trim().parse().ok())
            .collect::<Option<Vec<u32>>>()
    };
    // A least size other than 1 has no other place, so its attribute stays.
    let (max_threads, used_up) = match (
        numbers(NVVM_MAX_THREADS),
        numbers(AMD_BLOCK_SIZES).as_deref(),
    ) {
        (Some(sizes), _) => (
            sizes.into_iter().try_fold(1, u32::checked_mul),
            Some(NVVM_MAX_THREADS),
        ),
        (_, Some(&[least, most])) => (Some(most), (least == 1).then_some(AMD_BLOCK_SIZES)),
        _ => return,
    };
    module[kernel].launch_bounds.max_threads = max_threads;
    module[kernel].attributes = module.retain_attributes(attributes, |_, attribute| {
        !matches!(attribute, Attribute::String(key, _) if Some(module.text(key)) == used_up)
    });
}
