//! Clang gives some of these operations as instructions, and leaves the calls to LLVM's back end.

use ompir_ir::{Access, Body, Builder, CastOp, Editor, Inst, Module, Op, Ordering, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::{Operation, SEQUENTIALLY_CONSISTENT};
use crate::common::Site;
use crate::device_runtime::entry::call_before;

/// Makes calls of the atomic loads, stores and comparisons that are too wide or not aligned.
pub(in crate::device_runtime) fn call_where_needed(module: &mut Module) {
    let mut found = Vec::new();
    for (func, body) in module.bodies() {
        let needs_call = |inst| Some((Site { func, inst }, beyond_hardware(module, body, inst)?));
        found.extend(body.all_insts().filter_map(needs_call));
    }
    for (site, (operation, access, ty)) in found {
        replace(module, site, operation, access, ty);
    }
}

fn beyond_hardware(module: &Module, body: &Body, inst: Inst) -> Option<(Operation, Access, Type)> {
    let (operation, access) = match body.op(inst) {
        Op::Load(access) => (Operation::Load, access),
        Op::Store(access) => (Operation::Store, access),
        Op::CmpXchg(access, _) => (Operation::CompareExchange, access),
        _ => return None,
    };
    access.ordering?;
    let ty = body.accessed_type(module, inst)?;
    (module.store_size_of(ty) > access.align.bytes().min(8)).then_some((operation, access, ty))
}

fn replace(module: &mut Module, site: Site, operation: Operation, access: Access, ty: Type) {
    let operands = site.body(module).operand_list(site.inst);
    let (object, given) = match operation {
        Operation::Store => (operands[1], &operands[..1]),
        _ => (operands[0], &operands[1..]),
    };
    let mut arguments: SmallVec<[Value; 6]> = smallvec![];
    site.edit(module, |b| {
        let generic =
            |b: &mut Editor<'_>, pointer| b.cast(CastOp::AddrSpaceCast, pointer, Type::PTR);
        arguments.push(b.int(Type::I64, b.module.store_size_of(ty).into()));
        arguments.push(generic(b, object));
        for index in 0..operation.buffers() {
            let buffer = b.stack_slot(ty);
            given
                .get(index)
                .into_iter()
                .for_each(|&value| b.store(value, buffer));
            arguments.push(generic(b, buffer));
        }
        let is_strongest = access.ordering == Some(Ordering::SeqCst);
        let order = b.int(
            Type::I32,
            i128::from(is_strongest) * SEQUENTIALLY_CONSISTENT.cast_signed(),
        );
        arguments.extend(std::iter::repeat_n(order, operation.orders()));
    });
    let succeeded = call_before(
        module,
        site,
        operation.name(),
        operation.result(),
        &arguments,
    );
    site.edit(module, |b| match operation {
        Operation::Store => b.remove(site.inst),
        Operation::CompareExchange => {
            let members = [b.load(ty, arguments[2]), succeeded];
            let half = b.insert_value(b.poison(b.body.ty(site.inst)), members[0], &[0]);
            let pair = b.insert_value(half, succeeded, &[1]);
            // A loop that retries is known by its branch on the call.
            for user in b
                .body
                .uses(site.inst)
                .map(|found| found.user)
                .collect::<Vec<_>>()
            {
                if let Op::ExtractValue(_) = b.body.op(user) {
                    b.body
                        .replace_inst(user, members[usize::from(b.body.ty(user) == Type::I1)]);
                }
            }
            b.replace(site.inst, pair);
        }
        _ => {
            let value = b.load(ty, arguments[2]);
            b.replace(site.inst, value);
        }
    });
}
