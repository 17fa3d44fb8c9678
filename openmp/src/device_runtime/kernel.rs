//! OpenMP kernels, and the environments that tell libomptarget and the runtime how each one runs.

use ompir_ir::{CastOp, Const, ConstKind, Error, ErrorKind, Func, Global, Module, Op, RuntimeCall};

use crate::call_graph::{CallGraph, Site};

/// Which threads run a kernel's sequential code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Mode {
    /// One, while the others wait for its parallel regions.
    Generic = 1,
    /// All, each on its own copies.
    Spmd = 2,
    /// All, in a kernel that was written as a generic one and is launched with a grid like one's.
    Converted = 3,
}

/// A field of the configuration that starts every layout of the environment.
#[derive(Clone, Copy)]
enum Field {
    UsesGenericStateMachine = 0,
    Mode = 2,
}

/// A kernel that starts the runtime.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kernel {
    pub(crate) func: Func,
    /// Its call of `__kmpc_target_init`. With debug information that is in a function of its own.
    pub(crate) init: Site,
    pub(crate) mode: Mode,
    /// Whether its workers need the runtime's state machine.
    pub(crate) uses_generic_state_machine: bool,
    environment: Global,
}

/// The kernels of `module` that call `__kmpc_target_init`.
pub(crate) fn find(module: &Module, graph: &CallGraph) -> Result<Vec<Kernel>, Error> {
    let inits = graph
        .runtime_calls()
        .iter()
        .filter(|(call, _)| *call == RuntimeCall::TargetInit);
    let read = |&(_, init): &(RuntimeCall, Site)| {
        let invalid = |message| super::rewrite::error_at(module, init, ErrorKind::Invalid, message);
        let func = sole_kernel_calling(module, graph, init.func)
            .ok_or_else(|| invalid("only a kernel may start the OpenMP runtime"))?;
        Kernel::read(module, func, init).ok_or_else(|| invalid("the first argument must be a kernel environment that this module defines, with mode 1, 2 or 3"))
    };
    inits.map(read).collect()
}

/// The kernel that `func` is, or from which the only chain of calls to it starts.
pub(crate) fn sole_kernel_calling(module: &Module, graph: &CallGraph, func: Func) -> Option<Func> {
    // Front ends put a function or two in between; the bound also ends a cycle.
    const LONGEST_CHAIN: usize = 8;
    let caller = |&func: &Func| {
        graph
            .sole_reference(module, func)
            .filter(|_| graph.mentions(func).is_empty())
            .map(|site| site.func)
    };
    std::iter::successors(Some(func), caller)
        .take(LONGEST_CHAIN)
        .find(|&func| module[func].is_kernel())
}

impl Kernel {
    fn read(module: &Module, func: Func, init: Site) -> Option<Self> {
        let address = init.arguments(module).first()?.as_const()?;
        let environment = module
            .as_symbol(without_cast(module, address))?
            .as_global()?;
        let configuration = module.const_member(module[environment].initializer?, 0)?;
        let field =
            |field: Field| module.as_unsigned(module.const_member(configuration, field as u64)?);
        let mode = match field(Field::Mode)? {
            1 => Mode::Generic,
            // 6 adds the promise that the grid covers the loop.
            2 | 6 => Mode::Spmd,
            3 => Mode::Converted,
            _ => return None,
        };
        Some(Self {
            func,
            init,
            mode,
            uses_generic_state_machine: field(Field::UsesGenericStateMachine)? != 0,
            environment,
        })
    }

    /// Records that the kernel runs in `mode`, and without the runtime's state machine.
    pub(crate) fn take_over(&mut self, module: &mut Module, mode: Mode) {
        (self.mode, self.uses_generic_state_machine) = (mode, false);
        self.set(module, Field::Mode, mode as i128);
        self.set(module, Field::UsesGenericStateMachine, 0);
    }

    fn set(&self, module: &mut Module, field: Field, value: i128) {
        let updated = module[self.environment].initializer.map(|environment| {
            with_member(module, environment, 0, |configuration| {
                with_member(module, configuration, field as u64, |old| {
                    module.const_int(module.const_type(old), value)
                })
            })
        });
        module[self.environment].initializer = updated;
    }
}

fn without_cast(module: &Module, address: Const) -> Const {
    match module.const_kind(address) {
        ConstKind::Expr(Op::Cast(CastOp::AddrSpaceCast), _, operands) => operands[0],
        _ => address,
    }
}

fn with_member(
    module: &Module,
    aggregate: Const,
    changed: u64,
    change: impl Fn(Const) -> Const,
) -> Const {
    let members = (0..).map_while(|index| Some((index, module.const_member(aggregate, index)?)));
    module.const_aggregate(
        module.const_type(aggregate),
        members.map(|(index, old)| if index == changed { change(old) } else { old }),
    )
}
