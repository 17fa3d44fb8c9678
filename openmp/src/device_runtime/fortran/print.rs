//! What list-directed output needs besides `library/fortran_print.ll`.

use ompir_ir::IntPredicate::Eq;
use ompir_ir::{Builder, Error, ErrorKind, Module, Signature, Type, Value};

use super::descriptor::{Field, type_code};
use super::number::{Class, Format, by_kind};
use super::{Arguments, Code, call_library, check_signature};
use crate::abi::fortran::Param;
use crate::common::CallGraph;
use crate::device_runtime::entry::replace_call;

const STATEMENT_WORDS: u64 = 14;
const STANDARD_OUTPUT: i128 = 6;

/// Keeps the state of each output statement in the frame of the function that has it. Says
/// whether there may be any.
pub(super) fn give_statements_room(module: &mut Module, graph: &CallGraph) -> Result<bool, Error> {
    let begin = module.find_function("_FortranAioBeginExternalListOutput");
    let Some(begin) = begin.filter(|&begin| module.is_declaration(begin)) else {
        return Ok(false);
    };
    check_signature(
        module,
        begin,
        Signature::new(Type::PTR, [Type::I32, Type::PTR, Type::I32]),
    )?;
    for &site in graph.calls(begin) {
        if module.direct_callee(site.body(module), site.inst).is_none() {
            continue;
        }
        let unit = site.arguments(module)[0];
        if let Some(other) = module
            .as_signed(unit)
            .filter(|&unit| unit != STANDARD_OUTPUT)
        {
            let message =
                format!("a kernel can write only to unit * or 6, and this writes to unit {other}");
            return Err(site.error(module, ErrorKind::Unsupported, message));
        }
        let statement = site.edit(module, |b| {
            b.stack_slot(b.module.array_type(Type::I64, STATEMENT_WORDS))
        });
        replace_call(module, site, "__ompir_print_begin", &[statement, unit]);
    }
    Ok(true)
}

/// Prints each element as a scalar.
pub(super) fn array(b: &mut Code<'_>, given: Arguments) {
    let (statement, array) = (
        given.get(b, Param::Statement),
        given.descriptor(b, Param::Array),
    );
    let print = |b: &mut Code<'_>, item: &str, values: &[Value]| {
        let name = format!("_FortranAioOutput{item}");
        call_library(b, &name, Type::I1, &[&[statement], values].concat());
    };
    let [code, bytes] = [Field::TypeCode, Field::ElementBytes].map(|field| array.get(b, field));
    array.for_each_element(b, [], |b, element, []| {
        let is_string = b.icmp(Eq, code, type_code::CHAR);
        b.if_then(is_string, |b| {
            print(b, "Ascii", &[element, bytes]);
            b.continue_loop();
        });
        let (is_narrow, is_wide) = (
            b.icmp(Eq, code, type_code::BOOL),
            array.has_type(b, type_code::WIDE_LOGICALS),
        );
        let is_logical = b.or(is_narrow, is_wide);
        b.if_then(is_logical, |b| {
            let truth = Format::of(b, array, Class::Integer).load_truth(b, element);
            print(b, "Logical", &[truth]);
            b.continue_loop();
        });
        let classes = [Class::Integer, Class::Real, Class::Complex];
        Class::choose(b, array, &classes, |b, format| {
            let class = format.class;
            if class == Class::Integer {
                let number = format.load(b, element);
                return print(b, "Integer64", &number);
            }
            by_kind(b, class, format.part_bytes, |b, ty| {
                let parts: Vec<Value> = (0..class.parts())
                    .map(|part| b.load_element(ty, element, part))
                    .collect();
                print(
                    b,
                    &format!("{class:?}{}", 8 * b.module().size_of(ty)),
                    &parts,
                );
                b.continue_loop();
            });
        });
    });
    b.ret(true);
}
