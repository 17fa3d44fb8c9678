//! Giving the image's heap the size that its kernels need. `library/heap.ll` says how it works.

use ompir_ir::{Error, ErrorKind, Module, Type};

use crate::common::{CallGraph, Site};

const MIB: u64 = 1 << 20;
const GRANULES: [u64; 4] = [16, 1 << 10, 64 << 10, 4 * MIB];
const GRANULES_IN_A_WORD: u64 = 64;

/// What is set aside where a size is not a constant: for a team, and for the pool.
const UNKNOWN_NEEDS: [[u64; 2]; 4] = [
    [2 * MIB, 8 * MIB],
    [16 * MIB, 8 * MIB],
    [32 * MIB, 8 * MIB],
    [0, 0],
];
/// The pools of a module that allocates for itself, with `omp_alloc` or the like.
const PROGRAM_POOLS: [u64; 4] = [8 * MIB, 8 * MIB, 8 * MIB, 32 * MIB];
/// A pool has room for a full GPU of about this size, or else is as large as it may be.
const RESIDENT_TEAMS: u64 = 4096;
const RESIDENT_THREADS: u64 = 1 << 19;
const LARGEST_POOL: u64 = 32 * MIB;
/// A reserve has room for a team's need several times over, for a recursion and against fragments.
const LEAST_RESERVE: u64 = 8 * MIB;
const LARGEST_RESERVE: u64 = 256 * MIB;

/// The bytes that are wanted of one arena.
#[derive(Clone, Copy, Default)]
struct Need {
    pool: u64,
    reserve: u64,
}

pub(super) fn lay_out(module: &mut Module) -> Result<(), Error> {
    let names = ["__ompir_heap", "__ompir_heap_taken", "__ompir_heap_parts"];
    let [heap, taken, Some(parts)] = names.map(|name| module.find_global(name)) else {
        return Ok(());
    };
    let (mut table, mut bytes, mut words) = (Vec::new(), 0, 0);
    for (Need { pool, reserve }, granule) in needs(module)?.into_iter().zip(GRANULES) {
        for wanted in [pool.min(LARGEST_POOL), reserve.min(LARGEST_RESERVE)] {
            let size = if wanted < granule {
                0
            } else {
                wanted.next_power_of_two()
            };
            table.extend(
                [bytes, size, words].map(|field| module.const_int(Type::I32, field.into())),
            );
            (bytes, words) = (
                bytes + size,
                words + size.div_ceil(granule * GRANULES_IN_A_WORD),
            );
        }
    }
    module[parts].initializer = Some(module.const_array(Type::I32, &table));
    for (array, element, count) in [(heap, Type::I8, bytes), (taken, Type::I64, words)] {
        if let Some(array) = array {
            let ty = module.array_type(element, count.max(1));
            (module[array].ty, module[array].initializer) = (ty, Some(module.const_zero(ty)));
        }
    }
    Ok(())
}

/// Every call counts as if all were live at once, in the largest block that a kernel takes.
fn needs(module: &Module) -> Result<[Need; 4], Error> {
    let graph = CallGraph::new(module);
    let calls_of = |name| {
        module
            .find_function(name)
            .map_or(&[][..], |func| graph.calls(func))
    };
    let kernels = module.functions().filter(|&func| module[func].is_kernel());
    let threads = kernels.map(|kernel| module[kernel].launch_bounds.max_threads.unwrap_or(1024));
    let threads = u64::from(threads.max().unwrap_or(1024));

    let mut needs = [Need::default(); 4];
    let mut is_unknown = false;
    for &site in calls_of("__ompir_heap_acquire") {
        let arguments = site.arguments(module);
        let Some(size) = module.as_unsigned(arguments[0]) else {
            is_unknown = true;
            continue;
        };
        let (in_team, resident) = match module.is_zero(arguments[1]) {
            true => (threads, RESIDENT_THREADS),
            false => (1, RESIDENT_TEAMS),
        };
        let block = block_for(module, site, size)?;
        let arena = GRANULES
            .iter()
            .position(|granule| block <= granule * GRANULES_IN_A_WORD);
        let need = &mut needs[arena.expect("a block fits in a reserve")];
        need.reserve = need.reserve.saturating_add(block * in_team);
        need.pool = need.pool.saturating_add(block * resident);
    }
    if !calls_of("__ompir_heap_try").is_empty() {
        for (need, pool) in needs.iter_mut().zip(PROGRAM_POOLS) {
            need.pool = need.pool.max(pool);
        }
    }
    for (need, [reserve, pool]) in needs.iter_mut().zip(UNKNOWN_NEEDS) {
        if need.reserve > 0 {
            need.reserve = need.reserve.saturating_mul(2).max(LEAST_RESERVE);
        }
        if is_unknown {
            need.reserve = need.reserve.saturating_add(reserve);
            need.pool = need.pool.max(pool);
        }
    }
    Ok(needs)
}

fn block_for(module: &Module, site: Site, size: u128) -> Result<u64, Error> {
    let block = size.max(GRANULES[0].into()).next_power_of_two();
    if block <= LARGEST_RESERVE.into() {
        return Ok(block as u64);
    }
    let message = format!(
        "a local of {size} bytes cannot be on the stack, and the heap takes none of over {LARGEST_RESERVE}"
    );
    Err(site.error(module, ErrorKind::Unsupported, message))
}
