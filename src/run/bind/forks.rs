//! Passes what a region shares as one record, since Rust cannot define a variadic function.

use ompir_ir::{
    Align, Builder, CallSite, Editor, Func, Inst, Module, Op, RuntimeCall, Signature, Type, Value,
};

use super::add_internal;

/// Each variadic call, and the one that takes `(ident, region, shared)` instead.
const FORKS: [(RuntimeCall, &str); 2] = [
    (RuntimeCall::ForkCall, "ompir_fork"),
    (RuntimeCall::ForkTeams, "ompir_fork_teams"),
];

/// The arguments before those that a region shares: the location, their count and the region.
const LEADING: usize = 3;

pub(in crate::run) fn run(module: &mut Module) {
    for (variadic, name) in FORKS {
        let sites: Vec<(Func, Inst)> = module
            .bodies()
            .flat_map(|(func, body)| {
                let forks = body.insts_where(|inst| {
                    module.runtime_callee(body, inst) == Some(variadic)
                        && body.call_arguments(inst).len() >= LEADING
                });
                forks.into_iter().map(move |inst| (func, inst))
            })
            .collect();
        if sites.is_empty() {
            continue;
        }
        let fork = module.declare_function(name, Signature::new(Type::VOID, [Type::PTR; 3]));
        for (func, call) in sites {
            replace(module, func, call, fork);
        }
    }
}

fn replace(module: &mut Module, func: Func, call: Inst, fork: Func) {
    let body = module[func].body.as_ref().expect("the call is in a body");
    let arguments = body.call_arguments(call).to_vec();
    let (ident, region, shared) = (arguments[0], arguments[2], &arguments[LEADING..]);
    let types: Vec<Type> = shared
        .iter()
        .map(|&value| body.value_type(module, value))
        .collect();
    let record = (types != [Type::PTR]).then(|| {
        let record = module.struct_type(std::iter::once(Type::PTR).chain(types.iter().copied()));
        (record, add_unpacker(module, record, &types))
    });
    module.edit_body(func, |body, module| {
        let (region, shared) = match record {
            None => (region, shared[0]),
            Some((record, unpacker)) => {
                let slot = body.create_inst(
                    Op::Alloca(record, Align::covering(16)),
                    Type::PTR,
                    &[module.const_int(Type::I32, 1).into()],
                    &[],
                );
                body.prepend_inst(slot, body.entry());
                let mut b = Editor::before(module, body, call);
                for (index, &value) in (0..).zip([&region].into_iter().chain(shared)) {
                    let field = b.field_address(record, slot.into(), index);
                    b.store(value, field);
                }
                (b.address_of(unpacker), slot.into())
            }
        };
        let operands: [Value; 4] = [module.address_of(fork).into(), ident, region, shared];
        let op = Op::Call(module[fork].ty, CallSite::default());
        body.rewrite(call, op, &operands, &[]);
    });
}

/// Adds a region that calls the one in `record` with the record's other fields, of these `types`.
fn add_unpacker(module: &mut Module, record: Type, types: &[Type]) -> Func {
    let params = [Type::PTR; 2].into_iter().chain(types.iter().copied());
    let region_type = module.function_type(Signature::new(Type::VOID, params));
    let signature = Signature::new(Type::VOID, [Type::PTR; 3]);
    let unpacker = add_internal(module, "ompir.region", signature);
    module.define(unpacker, |b| {
        let [global_number, number, shared] = [0, 1, 2].map(|index| b.param(index));
        let region = b.load(Type::PTR, shared);
        let mut arguments = vec![global_number, number];
        for (index, &ty) in (1..).zip(types) {
            let field = b.field_address(record, shared, index);
            arguments.push(b.load(ty, field));
        }
        b.call_indirect(region_type, region, &arguments);
        b.ret_void();
    });
    unpacker
}
