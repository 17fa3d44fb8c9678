//! Finding the loops around `__atomic_compare_exchange` that can run under one lock.

use hashbrown::HashSet;
use ompir_ir::{Block, Body, Effects, Inst, MathsFunction, Module, Op, Value};

use crate::common::{Site, is_call, is_own_slot, written_address};

/// A loop that retries an update is short. The bound also keeps the search linear.
const MOST_BLOCKS: usize = 32;

/// A loop that only computes a new value, and ends when it has exchanged that for the old one.
pub(super) struct RetryLoop {
    pub(super) exchange: Site,
    /// The load of the old value if that is just before the loop, and else the branch to it.
    pub(super) first: Inst,
    pub(super) exit: (Block, Block),
}

impl RetryLoop {
    pub(super) fn around(module: &Module, exchange: Site, loads: &HashSet<Site>) -> Option<Self> {
        let (body, arguments) = (exchange.body(module), exchange.arguments(module));
        let (object, buffers) = (arguments[1], &arguments[2..4]);
        let only_computes = |inst| only_computes(module, body, inst, buffers);
        let (cfg, block) = (body.cfg(), body.block_of(exchange.inst)?);
        let loops = cfg.loops();
        let id = loops
            .innermost(block)
            .filter(|&id| loops.is_innermost(id))?;
        let blocks = Some(loops.blocks(id)).filter(|blocks| blocks.len() <= MOST_BLOCKS)?;
        let branch = body.ending(block, Op::CondBr)?;
        let exit = (block, body.successors(block)[0]);
        let is_outside = |block: &&Block| !loops.contains(id, **block);
        let mut entries = cfg.predecessors(loops.header(id)).iter().filter(is_outside);
        let entry = body.ending(*entries.next()?, Op::Br)?;
        let is_retry = entries.next().is_none()
            && body.operand(branch, 0) == exchange.inst.into()
            && loops.exit_edges(&cfg, id).eq([exit])
            && (body.insts_of(blocks)).all(|inst| {
                Value::from(inst) != object && (inst == exchange.inst || only_computes(inst))
            });
        if !is_retry {
            return None;
        }
        let load = std::iter::successors(Some(entry), |&inst| body.previous_inst(inst))
            .find(|&inst| !only_computes(inst))
            .filter(|&inst| {
                loads.contains(&Site { inst, ..exchange }) && body.call_arguments(inst)[1] == object
            });
        Some(Self {
            exchange,
            first: load.unwrap_or(entry),
            exit,
        })
    }
}

/// Whether `inst` can neither wait for another thread nor be what one waits for.
fn only_computes(module: &Module, body: &Body, inst: Inst, buffers: &[Value]) -> bool {
    if is_call(body, inst) {
        let is_maths = |callee| {
            module.is_declaration(callee)
                && MathsFunction::named(module.symbol_name(callee)).is_some()
        };
        return module.direct_callee(body, inst).is_some_and(is_maths);
    }
    match written_address(body, inst) {
        Some(address) => buffers.contains(&address) || is_own_slot(module, body, address),
        None => !(body.effects(module, inst)).intersects(Effects::OBSERVABLE | Effects::CONVERGENT),
    }
}
