//! C's `div` and its kin. Each program has its own name for the struct that they give, so no `.ll`
//! source could define them.

use ompir_ir::{Body, Builder, Editor, Module, Type, Value};

const FUNCTIONS: [(&str, Type); 4] = [
    ("div", Type::I32),
    ("ldiv", Type::I64),
    ("lldiv", Type::I64),
    ("imaxdiv", Type::I64),
];

/// Defines those that the module declares.
pub(super) fn define(module: &mut Module) {
    for (name, int) in FUNCTIONS {
        let Some(func) = module.find_function(name) else {
            continue;
        };
        let signature = module.signature(func);
        let pair = signature.result;
        let is_as_in_c = signature.params[..] == [int; 2]
            && module.is_aggregate(pair)
            && module.member_types(pair).eq([int; 2]);
        if !(module.is_declaration(func) && is_as_in_c) {
            continue;
        }
        let mut body = Body::new(&signature.params);
        let params: Vec<Value> = body.params().map(Value::from).collect();
        let entry = body.append_new_block(None);
        let mut b = Editor::at_end(module, &mut body, entry);
        let (quotient, remainder) = (b.sdiv(params[0], params[1]), b.srem(params[0], params[1]));
        let half = b.insert_value(b.poison(pair), quotient, &[0]);
        let result = b.insert_value(half, remainder, &[1]);
        b.ret(result);
        module[func].body = Some(body);
        module[func].symbol.metadata = Default::default();
        ompir_opt::link::internalise(module, func);
    }
}
