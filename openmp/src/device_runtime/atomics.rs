//! The `__atomic_*` calls, which front ends make for a complex number or another object that the
//! hardware has no atomic operations on.
//!
//! Each becomes a critical section, so that [`stretches`](super::stretches) sees to the lanes of an
//! AMD wave. A loop that retries an update becomes one section: if each attempt took the lock, a
//! thread could fail once for every other thread.

mod instructions;
mod retry_loop;

use hashbrown::HashSet;
use ompir_ir::{Builder, CastOp, GpuBuilder, Module, Op, Ordering, Scope, Target, Type, Value};
use smallvec::SmallVec;

pub(super) use self::instructions::call_where_needed;
use self::retry_loop::RetryLoop;
use super::entry::{call_before, replace_call};
use super::waits::{enter_section, leave_section};
use crate::common::{CallGraph, Site, base_of};

/// An operation, whose arguments are a size, the object, so many buffers, and memory orders.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Load,
    Store,
    Exchange,
    CompareExchange,
}

impl Operation {
    const ALL: [Self; 4] = [
        Self::Load,
        Self::Store,
        Self::Exchange,
        Self::CompareExchange,
    ];

    const fn name(self) -> &'static str {
        match self {
            Self::Load => "__atomic_load",
            Self::Store => "__atomic_store",
            Self::Exchange => "__atomic_exchange",
            Self::CompareExchange => "__atomic_compare_exchange",
        }
    }

    const fn buffers(self) -> usize {
        match self {
            Self::Load | Self::Store => 1,
            Self::Exchange | Self::CompareExchange => 2,
        }
    }

    const fn orders(self) -> usize {
        match self {
            Self::CompareExchange => 2,
            _ => 1,
        }
    }

    const fn result(self) -> Type {
        match self {
            Self::CompareExchange => Type::I1,
            _ => Type::VOID,
        }
    }

    fn suits(self, module: &Module, site: Site) -> bool {
        let (body, arguments) = (site.body(module), site.arguments(module));
        let types: SmallVec<[Type; 6]> = (arguments.iter())
            .map(|&argument| body.value_type(module, argument))
            .collect();
        matches!(body.op(site.inst), Op::Call(..))
            && body.ty(site.inst) == self.result()
            && types.len() == 2 + self.buffers() + self.orders()
            && types[0] == Type::I64
            && types[1..2 + self.buffers()].iter().all(|ty| ty.is_ptr())
    }
}

/// C's `memory_order_seq_cst`. A lock gives each weaker order by itself.
const SEQUENTIALLY_CONSISTENT: u128 = 5;

/// Says whether there were any.
pub(super) fn rewrite(module: &mut Module, graph: &CallGraph) -> bool {
    let mut calls = Vec::new();
    for operation in Operation::ALL {
        let declared = module.find_function(operation.name());
        let sites = declared.filter(|&func| module.is_declaration(func));
        let sites = sites.into_iter().flat_map(|func| graph.calls(func));
        calls.extend(
            sites
                .filter(|&&site| operation.suits(module, site))
                .map(|&site| (operation, site)),
        );
    }
    let loads: HashSet<Site> = (calls.iter())
        .filter_map(|&(operation, site)| (operation == Operation::Load).then_some(site))
        .collect();
    let retry_loop = |&(operation, site): &(Operation, Site)| {
        (operation == Operation::CompareExchange)
            .then(|| RetryLoop::around(module, site, &loads))?
    };
    let loops: Vec<RetryLoop> = calls.iter().filter_map(retry_loop).collect();
    for &(_, site) in &calls {
        mend_size(module, site);
    }
    let mut enclosed = HashSet::new();
    for retry in loops {
        let at = |inst| Site {
            inst,
            ..retry.exchange
        };
        let last = module.edit_body(retry.exchange.func, |body, _| {
            let way_out = body.split_edge(retry.exit.0, retry.exit.1);
            body.terminator(way_out)
        });
        let last = last.flatten().expect("the edge was split");
        enclose(module, retry.exchange, at(retry.first), at(last));
        enclosed.extend([retry.exchange, at(retry.first)]);
    }
    for &(operation, site) in &calls {
        if !enclosed.contains(&site) {
            let inst = site
                .body(module)
                .next_inst(site.inst)
                .expect("a call ends no block");
            enclose(module, site, site, Site { inst, ..site });
        }
        call_library(module, operation, site);
    }
    !calls.is_empty()
}

/// Holds the lock of the object of `call` from before `first` until before `after`.
fn enclose(module: &mut Module, call: Site, first: Site, after: Site) {
    let arguments = call.arguments(module);
    let is_weak = |&order: &Value| {
        module
            .as_unsigned(order)
            .is_some_and(|order| order < SEQUENTIALLY_CONSISTENT)
    };
    let is_order = |&&argument: &&Value| !call.body(module).value_type(module, argument).is_ptr();
    let needs_fences = !arguments[1..].iter().filter(is_order).all(is_weak);
    let fence = |module: &mut Module, site: Site| {
        if needs_fences {
            site.edit(module, |b| b.fence(Ordering::SeqCst, Scope::Device));
        }
    };
    let object = first.edit(module, |b| {
        b.cast(CastOp::AddrSpaceCast, arguments[1], Type::PTR)
    });
    let lock = call_before(module, first, "__ompir_atomic_lock", Type::PTR, &[object]);
    // Lanes that come together leave together, or one that polls could keep the lock from the rest.
    // On AMD the stretch sees to that.
    let lanes =
        (module.target() == Some(Target::Nvptx)).then(|| first.edit(module, |b| b.active_mask()));
    enter_section(module, first, lock);
    fence(module, first);
    fence(module, after);
    leave_section(module, after, lock);
    if let Some(lanes) = lanes {
        after.edit(module, |b| b.sync_warp(lanes));
    }
}

/// For the update of a `complex(8)`, flang 22 gives the size of a pointer. The buffer gives it away.
fn mend_size(module: &mut Module, site: Site) {
    let (body, arguments) = (site.body(module), site.arguments(module));
    let is_complex = |ty| ty == module.struct_type([Type::F64; 2]);
    let slot = body.definition(base_of(module, body, arguments[2]));
    let reads_whole = |next| {
        matches!(body.op(next), Op::Load(_))
            && body.operand(next, 0) == arguments[2]
            && is_complex(body.ty(next))
    };
    if module.as_unsigned(arguments[0]) == Some(8)
        && (matches!(slot, Some((_, Op::Alloca(ty, _))) if is_complex(ty))
            || body.next_inst(site.inst).is_some_and(reads_whole))
    {
        module.edit_body(site.func, |body, module| {
            body.set_operand(site.inst, 1, module.const_int(Type::I64, 16));
        });
    }
}

fn call_library(module: &mut Module, operation: Operation, site: Site) {
    let mut arguments = site.arguments(module);
    arguments.truncate(2 + operation.buffers());
    site.edit(module, |b| {
        for pointer in &mut arguments[1..] {
            *pointer = b.cast(CastOp::AddrSpaceCast, *pointer, Type::PTR);
        }
    });
    let name = operation.name().replacen("__", "__ompir_", 1);
    replace_call(module, site, &name, &arguments);
}
