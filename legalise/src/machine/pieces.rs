//! Takes arguments and results apart for a back end that places the pieces as C does.
//!
//! Unlike [`super::calls`], this decides nothing about passing. Attributes move with their values,
//! and the first piece of a value that was taken apart is marked with the type of the whole.

use ompir_ir::{
    Attribute, AttributeList, AttributePlace, Body, Error, Func, Inst, Module, Op, Signature, Type,
    TypeAttribute, Value,
};

use super::calls::{change_params, is_llvm_function, piece_types, put_together, take_apart};
use super::{aggregates, wide};
use crate::cursor::Cursor;
use crate::legal::is_legal_type;
use crate::step::{Budget, edit_all, unsupported};

pub(super) fn lower(module: &mut Module) -> Result<(), Error> {
    edit_all(module, lower_calls)?;
    for func in module.functions().collect::<Vec<_>>() {
        let (signature, attributes) = (module.signature(func), module[func].attributes);
        match Flat::of(module, signature, &signature.params, attributes) {
            Ok(Some(flat)) if !is_llvm_function(module, func) => lower_function(module, func, flat),
            // Only a call would make a declaration matter, and calls have been checked.
            Err(error) if !module.is_declaration(func) => {
                return Err(error
                    .at(module[func].symbol.origin)
                    .in_function(module.symbol_name(func)));
            }
            _ => {}
        }
    }
    Ok(())
}

/// The type and attributes of a function or a call, in pieces.
struct Flat {
    signature: Signature,
    attributes: AttributeList,
}

impl Flat {
    /// `None` if the result and all `arguments`, the variadic ones too, are legal as they are.
    fn of(
        module: &Module,
        signature: &Signature,
        arguments: &[Type],
        attributes: AttributeList,
    ) -> Result<Option<Self>, Error> {
        let is_split = |&ty: &Type| !is_legal_type(ty) && ty != Type::VOID;
        let types = arguments.iter().copied().chain([signature.result]);
        let mut split = types.filter(is_split).peekable();
        if split.peek().is_none() {
            return Ok(None);
        }
        for ty in split {
            aggregates::check_size(module, ty)?;
            wide::check_type(module.scalar_type(ty))?;
        }

        let mut entries = Vec::new();
        let mut carry = |from, to, ty| {
            let whole = is_split(&ty).then_some(Attribute::Typed(TypeAttribute::ElementType, ty));
            let all = module.attributes(attributes, from).chain(whole);
            entries.extend(all.map(|attribute| (to, attribute)));
        };
        carry(
            AttributePlace::Function,
            AttributePlace::Function,
            Type::VOID,
        );
        let (mut params, mut fixed) = (Vec::new(), 0);
        for (index, &ty) in arguments.iter().enumerate() {
            let first = params.len();
            piece_types(module, ty, &mut params);
            if params.len() > first {
                let [from, to] = [index, first].map(|index| AttributePlace::Param(index as u32));
                carry(from, to, ty);
            }
            if index < signature.params.len() {
                fixed = params.len();
            }
        }
        params.truncate(fixed);

        let mut results = Vec::new();
        piece_types(module, signature.result, &mut results);
        let result = match results[..] {
            [] => Type::VOID,
            [only] => only,
            _ => module.struct_type(results),
        };
        if result != Type::VOID {
            carry(
                AttributePlace::Result,
                AttributePlace::Result,
                signature.result,
            );
        }
        let mut flat = Signature::new(result, params);
        flat.is_variadic = signature.is_variadic;
        Ok(Some(Self {
            signature: flat,
            attributes: module.attribute_list(entries),
        }))
    }
}

fn lower_calls(body: &mut Body, module: &Module) -> Result<(), Error> {
    let budget = Budget::of(body);
    for inst in body.insts_where(|inst| matches!(body.op(inst), Op::Call(..) | Op::VaArg)) {
        if body.op(inst) == Op::VaArg && !is_legal_type(body.ty(inst)) {
            let what = format_args!("`va_arg` of {}", module.display_type(body.ty(inst)));
            return Err(unsupported(body, module, inst, what));
        }
        let lowered = lower_call(body, module, inst)
            .map_err(|error| body.error_at(module, inst, error.kind(), error.message()))?;
        if let Some(result) = lowered {
            budget.check(body, module, inst)?;
            body.replace_inst(inst, result);
        }
    }
    Ok(())
}

/// What replaces `call`, unless it stays.
fn lower_call(body: &mut Body, module: &Module, call: Inst) -> Result<Option<Value>, Error> {
    let callee = module.direct_callee(body, call);
    let (Op::Call(ty, mut site), false) = (
        body.op(call),
        callee.is_some_and(|callee| is_llvm_function(module, callee)),
    ) else {
        return Ok(None);
    };
    let signature = module.as_signature(ty).expect("the call is verified");
    let operands = body.operand_list(call);
    let c = Cursor::before(body, module, call);
    let types: Vec<Type> = c.types(&operands[1..]).collect();
    let Some(flat) = Flat::of(module, signature, &types, site.attributes)? else {
        return Ok(None);
    };
    let mut pieces = Vec::new();
    for &operand in &operands {
        take_apart(&c, operand, &mut pieces);
    }
    site.attributes = flat.attributes;
    let result = flat.signature.result;
    let op = Op::Call(module.function_type(flat.signature), site);
    let flat_call = c.emit_like(call, op, result, &pieces);
    pieces.clear();
    take_apart(&c, flat_call, &mut pieces);
    Ok(Some(put_together(
        &c,
        signature.result,
        &mut pieces.into_iter(),
    )))
}

fn lower_function(module: &mut Module, func: Func, flat: Flat) {
    module[func].attributes = flat.attributes;
    module[func].ty = module.function_type(flat.signature.clone());
    module.edit_body(func, |body, module| {
        let stand_ins = change_params(body, module, &flat.signature.params);
        let mut params = body.params().map(Value::from);
        for stand_in in stand_ins {
            let ty = body.ty(stand_in);
            let value = put_together(&Cursor::before(body, module, stand_in), ty, &mut params);
            body.replace_inst(stand_in, value);
        }
        for ret in body.insts_where(|inst| body.op(inst) == Op::Ret) {
            let (results, mut pieces) = (body.operand_list(ret), Vec::new());
            let c = Cursor::before(body, module, ret);
            for result in results {
                take_apart(&c, result, &mut pieces);
            }
            if pieces.len() > 1 {
                pieces = vec![c.composite(flat.signature.result, pieces)];
            }
            body.set_operands(ret, &pieces);
        }
    });
}
