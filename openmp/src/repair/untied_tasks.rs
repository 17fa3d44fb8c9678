//! Untied tasks that keep their frame.
//!
//! At each scheduling point such a task notes its next part, submits itself and returns. On a GPU
//! clang leaves its locals on the stack all the same, where they would be lost. Since a task runs at
//! once there, it starts over in place instead.

use hashbrown::HashSet;
use ompir_ir::{Body, Func, Inst, Module, Op, RuntimeCall, Type, Value};

use crate::common::flow::start_block_at;
use crate::common::{as_function, body_of, is_own_slot};

/// The flag of a task that never submits itself.
pub(crate) const TIED: u128 = 1;

pub(super) fn keep_frames(module: &mut Module) {
    if module.find_function(RuntimeCall::OmpTask.name()).is_none() {
        return;
    }
    let untied = untied_functions(module);
    for func in module
        .functions()
        .filter(|func| untied.contains(func))
        .collect::<Vec<_>>()
    {
        module.edit_body(func, |body, module| {
            let resubmits = |&inst: &Inst| {
                module.runtime_callee(body, inst) == Some(RuntimeCall::OmpTask)
                    && body.ty(inst) == Type::I32
                    && body
                        .call_arguments(inst)
                        .get(2)
                        .is_some_and(|&task| is_parameter(module, body, task))
            };
            let calls: Vec<Inst> = body.all_insts().filter(resubmits).collect();
            let Some(first) = body.first_inst(body.entry()).filter(|_| !calls.is_empty()) else {
                return;
            };
            let top = start_block_at(body, first);
            for call in calls {
                let block = body.block_of(call).expect("the call is in a block");
                body.split_block_before(call, None);
                body.append_branch(block, top);
                body.replace_inst(call, module.const_zero(Type::I32));
            }
        });
    }
}

/// The entry points of untied tasks, and the functions with their code, which they call.
fn untied_functions(module: &Module) -> HashSet<Func> {
    let mut entries = HashSet::new();
    for (_, body) in module.bodies() {
        for inst in body.all_insts() {
            if module.runtime_callee(body, inst) == Some(RuntimeCall::OmpTaskAlloc)
                && let &[_, _, flags, _, _, entry] = body.call_arguments(inst)
                && module
                    .as_unsigned(flags)
                    .is_none_or(|flags| flags & TIED == 0)
            {
                entries.extend(
                    as_function(module, entry).filter(|&entry| !module.is_declaration(entry)),
                );
            }
        }
    }
    let callees = entries.iter().flat_map(|&entry| {
        let body = body_of(module, entry);
        body.all_insts()
            .filter_map(|inst| module.direct_callee(body, inst))
    });
    callees.chain(entries.iter().copied()).collect()
}

/// Whether `value` is a parameter, or is loaded from the slots that unoptimised code keeps one in.
fn is_parameter(module: &Module, body: &Body, value: Value) -> bool {
    /// Even at `-O0` clang inlines a task's code into its entry point, and each has such a slot.
    const MOST_SLOTS: usize = 2;
    let source = |&value: &Value| {
        let (load, Op::Load(_)) = body.definition(value)? else {
            return None;
        };
        let slot = Some(body.operand(load, 0)).filter(|&slot| is_own_slot(module, body, slot))?;
        let users = body.users(slot.as_inst()?);
        let mut stores = users.filter(|&user| matches!(body.op(user), Op::Store(_)));
        let store = stores.next().filter(|_| stores.next().is_none())?;
        Some(body.operand(store, 0))
    };
    let mut sources = std::iter::successors(Some(value), source).take(1 + MOST_SLOTS);
    sources.any(|value| matches!(body.definition(value), Some((_, Op::Param(_)))))
}
