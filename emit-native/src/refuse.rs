//! Names what cannot run in this process, while it still looks as its author wrote it.

use ompir_ir::{
    AttributeFlag, AttributeList, AttributePlace, Body, CallConv, ConstKind, Error, ErrorKind,
    FloatType, Func, Inst, Module, Op, Symbol, TailCall, Type,
};

/// Attributes that ask for a way of passing, or a kind of function, that C does not have.
const FOREIGN_ATTRIBUTES: [&str; 7] = [
    "inalloca",
    "naked",
    "nest",
    "preallocated",
    "swiftasync",
    "swifterror",
    "swiftself",
];

/// Sections whose entries only the system's loader would call.
const LOADER_SECTIONS: [&str; 8] = [
    ".init_array",
    ".fini_array",
    ".preinit_array",
    ".ctors",
    ".dtors",
    ".CRT$",
    "__DATA,__mod_init_func",
    "__DATA,__mod_term_func",
];

/// From here on, x86's address spaces are segments and 32-bit pointers.
const FIRST_SPECIAL_SPACE: u32 = 256;

pub(crate) fn message(what: impl std::fmt::Display) -> String {
    format!("{what} is not supported in code that runs in this process")
}

pub(crate) fn at(module: &Module, func: Func, body: &Body, inst: Inst, what: &str) -> Error {
    let error = body.error_at(module, inst, ErrorKind::Unsupported, message(what));
    error
        .at(module[func].symbol.origin)
        .in_function(module.symbol_name(func))
}

pub(crate) fn check(module: &Module) -> Result<(), Error> {
    let refusal = |what| Error::new(ErrorKind::Unsupported, message(what));
    if module
        .header
        .assembly
        .iter()
        .any(|line| !line.trim().is_empty())
    {
        return Err(refusal("inline assembly outside a function".to_owned()));
    }
    for symbol in module.symbols() {
        if let Some(what) = in_symbol(module, symbol) {
            let what = format!("{what}, which @{} has,", module.symbol_name(symbol));
            return Err(refusal(what).at(module.symbol(symbol).origin));
        }
    }
    for (func, body) in module.bodies() {
        for inst in body.params().chain(body.all_insts()) {
            if let Some(what) = in_instruction(module, body, inst) {
                return Err(at(module, func, body, inst, &what));
            }
        }
    }
    Ok(())
}

fn in_symbol(module: &Module, symbol: Symbol) -> Option<String> {
    if let Some(func) = symbol
        .as_func()
        .filter(|&func| !module.is_declaration(func))
    {
        return in_convention(module, module[func].conv, module[func].attributes);
    }
    let section = module.text(module.symbol(symbol).section?);
    let is_for_loader = LOADER_SECTIONS
        .iter()
        .any(|start| section.starts_with(start));
    is_for_loader.then(|| format!("the section `{section}`"))
}

fn in_convention(module: &Module, conv: CallConv, attributes: AttributeList) -> Option<String> {
    if !matches!(conv, CallConv::C | CallConv::Fast | CallConv::Cold) {
        let name = conv
            .keyword()
            .map_or_else(|| format!("{conv:?}"), str::to_owned);
        return Some(format!("the calling convention `{name}`"));
    }
    let entries = module.attribute_entries(attributes).iter();
    let mut keywords = entries.map(|entry| module.attribute_keyword(entry.1));
    let foreign = keywords.find(|keyword| FOREIGN_ATTRIBUTES.contains(keyword))?;
    Some(format!("the attribute `{foreign}`"))
}

fn in_instruction(module: &Module, body: &Body, inst: Inst) -> Option<String> {
    let in_operation = match body.op(inst) {
        Op::Invoke(..) | Op::Resume | Op::LandingPad => Some("exception handling".to_owned()),
        Op::Call(_, site) => {
            let returns_twice = |list| {
                module.has_attribute(list, AttributePlace::Function, AttributeFlag::ReturnsTwice)
            };
            if let Some(ConstKind::InlineAsm(_)) = module.kind_if_const(body.operand(inst, 0)) {
                Some("inline assembly".to_owned())
            } else if site.tail == Some(TailCall::Required) {
                Some("`musttail`".to_owned())
            } else if returns_twice(site.attributes)
                || returns_twice(body.callee_attributes(module, inst))
            {
                Some("a call that returns twice, as `setjmp` does,".to_owned())
            } else {
                in_convention(module, site.conv, site.attributes)
            }
        }
        Op::DebugRecord(..) => return None,
        _ => None,
    };
    in_operation.or_else(|| {
        body.types_of(module, inst)
            .find_map(|ty| in_type(module, ty))
    })
}

fn in_type(module: &Module, ty: Type) -> Option<String> {
    match (ty.as_float(), ty.as_ptr()) {
        (Some(format @ (FloatType::F80 | FloatType::F128)), _) => Some(format!(
            "`long double` or `__float128`, here {},",
            format.keyword()
        )),
        (_, Some(space)) if space.0 >= FIRST_SPECIAL_SPACE => {
            Some(format!("address space {}", space.0))
        }
        _ if ty.is_scalar() => None,
        // A complex number has its parts' type first. Legalisation refuses what lies deeper.
        _ => in_type(module, module.member_type(ty, 0)?),
    }
}
