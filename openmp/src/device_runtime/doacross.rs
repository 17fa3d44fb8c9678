//! Doacross loops, as `library/doacross.ll` runs them.

use cranelift_entity::EntitySet;
use hashbrown::HashSet;
use ompir_ir::{
    Block, Body, Builder, Counter, Error, ErrorKind, Inst, IntPredicate, Module, RuntimeCall, Type,
    Value,
};

use super::dispatch::{STATIC_BLOCKS, STATIC_CHUNKED};
use super::entry::{call_before, for_counter, instruction};
use super::waits::Waits;
use crate::common::Site;
use crate::common::flow::{blocks_between, blocks_of, end_block_at};

/// The cells of a nest's state, before those of its loops.
const CELLS: u64 = 6;

/// The doacross nests of one function, by the calls that start and end them. Each ends its block.
#[derive(Default)]
pub(super) struct Nests {
    starts: Vec<Inst>,
    ends: Vec<Inst>,
}

impl Nests {
    pub(super) fn blocks(&self, body: &Body) -> EntitySet<Block> {
        if self.starts.is_empty() {
            return EntitySet::new();
        }
        let (starts, ends) = (blocks_of(body, &self.starts), blocks_of(body, &self.ends));
        blocks_between(
            body,
            starts.iter().map(|start| body.successors(start)[0]),
            |from, to| !ends.contains(from) && !starts.contains(to),
            ends.iter(),
        )
    }
}

/// Rewrites the doacross calls among `calls`, all the runtime calls of one function, and adds them to
/// `waits`. Nests do not lie in each other there, so one slot holds the state of all.
pub(super) fn rewrite(
    module: &mut Module,
    calls: &[(RuntimeCall, Site)],
    waits: &mut Waits,
) -> Result<(), Error> {
    use RuntimeCall::*;
    let calls: Vec<_> = (calls.iter().copied())
        .filter(|(call, _)| {
            matches!(
                call,
                DoacrossInit | DoacrossWait | DoacrossPost | DoacrossFini
            )
        })
        .collect();
    let Some(&(_, first)) = calls.first() else {
        return Ok(());
    };
    let starts = calls.iter().filter(|(call, _)| *call == DoacrossInit);
    let depths = starts.map(|(_, site)| module.as_unsigned(site.arguments(module)[2]));
    let depths = depths.collect::<Option<Vec<_>>>().unwrap_or_default();
    let Some(&deepest) = depths.iter().max().filter(|_| !depths.contains(&0)) else {
        let message = "on a GPU, a doacross nest must start in the function that uses it, with a constant number of loops";
        return Err(first.error(module, ErrorKind::Unsupported, message));
    };
    let state = first.edit(module, |b| {
        let slot = b.stack_slot(b.module.array_type(Type::I64, CELLS + deepest as u64));
        b.named("doacross.state", slot)
    });
    for (call, site) in calls {
        let arguments = [&[state], &site.arguments(module)[2..]].concat();
        let instead = |module: &mut Module, name| {
            instruction(call_before(module, site, name, Type::VOID, &arguments))
        };
        match call {
            DoacrossInit => {
                for (call, start) in loop_starts(module, site)? {
                    deal(module, call, start, state);
                }
                let start = instead(module, "__ompir_doacross_init");
                waits.nests.starts.push(start);
            }
            DoacrossWait => {
                let ty = module.struct_type([Type::I32, Type::I64]);
                let sink = call_before(module, site, "__ompir_doacross_sink", ty, &arguments);
                let wait =
                    call_before(module, site, "__ompir_doacross_try_wait", Type::I1, &[sink]);
                waits.attempts.push(instruction(wait));
            }
            DoacrossPost => waits.steps.push(instead(module, "__ompir_doacross_post")),
            _ => {
                let end = instead(module, "__ompir_doacross_fini");
                waits.nests.ends.push(end);
            }
        }
        site.remove(module);
    }
    module.edit_body(first.func, |body, _| {
        let Nests { starts, ends } = &waits.nests;
        (starts.iter().chain(ends)).for_each(|&call| end_block_at(body, call));
    });
    Ok(())
}

/// The calls that share out the nest that `init` starts: the first on each path from there.
fn loop_starts(module: &Module, init: Site) -> Result<Vec<(RuntimeCall, Site)>, Error> {
    use RuntimeCall::*;
    let body = init.body(module);
    let mut pending = Vec::from_iter(body.next_inst(init.inst));
    let (mut seen, mut starts) = (HashSet::new(), Vec::new());
    while let Some(inst) = pending.pop() {
        match module.runtime_callee(body, inst) {
            _ if !seen.insert(inst) => {}
            Some(call @ (ForStaticInit(_) | DispatchInit(_))) => {
                starts.push((call, Site { inst, ..init }))
            }
            Some(DoacrossFini) => {}
            _ if body.op(inst).is_terminator() => {
                let next = body.block_operands(inst).iter();
                pending.extend(next.filter_map(|&block| body.first_inst(block)));
            }
            _ => pending.extend(body.next_inst(inst)),
        }
    }
    if starts.is_empty() {
        let message =
            "on a GPU, the runtime must share out a doacross nest, in the function that starts it";
        return Err(init.error(module, ErrorKind::Unsupported, message));
    }
    Ok(starts)
}

/// Makes the schedule that starts at `site` a static one, and notes it in `state`. Chunks in turn are
/// one of the ways in which any other may fall out.
fn deal(module: &mut Module, call: RuntimeCall, site: Site, state: Value) {
    const SCHEDULE: usize = 2;
    let given = site.arguments(module);
    let ty = call.counter().map_or(Type::I64, Counter::ty);
    let arguments = site.edit(module, |b| {
        if let RuntimeCall::ForStaticInit(_) = call {
            let kind = b.and(given[SCHEDULE], 0xff);
            let is_chunked = b.icmp(IntPredicate::Ne, kind, b.int(Type::I32, STATIC_BLOCKS));
            let [lower, upper] = [given[4], given[5]].map(|bound| b.load(ty, bound));
            return [state, is_chunked, lower, upper, given[8]];
        }
        let stated = b.module.as_unsigned(given[SCHEDULE]);
        let is_chunked = stated.is_none_or(|kind| kind as i128 & 0xff != STATIC_BLOCKS);
        let kind = if is_chunked {
            STATIC_CHUNKED
        } else {
            STATIC_BLOCKS
        };
        let kind = b.int(Type::I32, kind);
        b.body.set_operand(site.inst, 1 + SCHEDULE, kind);
        let is_chunked = b.module.const_bool(is_chunked).into();
        [state, is_chunked, given[3], given[4], given[6]]
    });
    let name = for_counter("__ompir_doacross_deal", ty);
    call_before(module, site, &name, Type::VOID, &arguments);
}
