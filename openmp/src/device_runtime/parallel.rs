//! Parallel regions, as the library starts them: through a function that unpacks their arguments.

use hashbrown::HashMap;
use ompir_ir::{Align, Builder, Error, ErrorKind, Func, Module, Signature, Type};

use super::dispatch::SharedLoops;
use super::entry::replace_call;
use crate::abi::region::{
    Parallel, THREAD_PARAMS, add_internal, add_wrapper_around, argument_count, call_outlined,
    is_parallel, known_region,
};
use crate::common::{CallGraph, Site, as_function};

/// Adds a function that runs a region, given its argument array. A region that is only known at run
/// time follows its arguments there.
pub(super) fn add_unpacker(module: &mut Module, outlined: Option<Func>, count: u64) -> Func {
    let name = format!(
        "{}.unpack",
        outlined.map_or("region", |outlined| module.symbol_name(outlined))
    );
    let unpacker = add_internal(
        module,
        &name,
        module.function_type(Signature::new(Type::VOID, [Type::PTR])),
    );
    module.define(unpacker, |b| {
        let arguments = b.param(0);
        let (ty, callee) = match outlined {
            Some(outlined) => (b.module()[outlined].ty, b.address_of(outlined)),
            None => {
                let signature =
                    Signature::new(Type::VOID, vec![Type::PTR; THREAD_PARAMS + count as usize]);
                (
                    b.module().function_type(signature),
                    b.load_element(Type::PTR, arguments, count),
                )
            }
        };
        call_outlined(b, ty, callee, arguments, count);
        b.ret_void();
    });
    unpacker
}

/// Rewrites the calls that start regions. Gives the unpackers, which are expanded as the library is.
pub(super) fn rewrite(
    module: &mut Module,
    graph: &CallGraph,
    loops: &SharedLoops,
) -> Result<Vec<Func>, Error> {
    let mut unpackers = Vec::new();
    let mut made = HashMap::new();
    for &(call, site) in graph.runtime_calls() {
        if !is_parallel(call) || !site.exists(module) {
            continue;
        }
        let mut parallel = Parallel::at(module, site);
        let (outlined, count) = match (
            known_region(module, parallel),
            argument_count(module, parallel),
        ) {
            (Some((outlined, count)), _) => (Some(outlined), count),
            (None, Some(count)) if as_function(module, parallel.outlined).is_none() => {
                parallel = append_region(module, site, parallel, count);
                (None, count)
            }
            _ => {
                let message = "a parallel region needs a constant number of arguments, and a function that starts with two pointers";
                return Err(site.error(module, ErrorKind::Invalid, message));
            }
        };
        let (unpacker, own_wrapper) = made.entry((outlined, count)).or_insert_with(|| {
            unpackers.push(add_unpacker(module, outlined, count));
            (unpackers[unpackers.len() - 1], None)
        });
        if module.is_zero(parallel.wrapper) {
            let name = format!(
                "{}.wrapper",
                outlined.map_or("region", |outlined| module.symbol_name(outlined))
            );
            let wrapper = own_wrapper.get_or_insert_with(|| {
                add_wrapper_around(module, &name, |b, arguments| {
                    _ = b.call(*unpacker, &[arguments])
                })
            });
            parallel.wrapper = module.address_of(*wrapper).into();
        }
        let Parallel {
            condition,
            threads,
            wrapper,
            arguments,
            count,
            ..
        } = parallel;
        let region = module.address_of(*unpacker).into();
        let [has_desks, has_doacross] = loops.flags(module, outlined);
        replace_call(
            module,
            site,
            "__ompir_parallel",
            &[
                condition,
                threads,
                region,
                wrapper,
                arguments,
                count,
                has_desks,
                has_doacross,
            ],
        );
    }
    Ok(unpackers)
}

/// Copies the argument array, with the region's address as one more word.
fn append_region(module: &mut Module, site: Site, parallel: Parallel, count: u64) -> Parallel {
    site.edit(module, |b| {
        let arguments = b.stack_slot(b.module.array_type(Type::PTR, count + 1));
        b.copy_memory(arguments, parallel.arguments, count * 8, Align::covering(8));
        b.store_element(parallel.outlined, arguments, count);
        Parallel {
            arguments,
            count: b.int(Type::I64, (count + 1).into()),
            ..parallel
        }
    })
}
