//! Calls to `printf`. An integer has no sign, so the format says how each is widened.

use super::ModuleBuilder;
use crate::{AddrSpace, Module, Signature, Signedness, System, Target, Type, Value};

/// What a conversion takes from the arguments.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Wanted {
    Integer(Length, Signedness),
    Float,
    Pointer,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Length {
    Int,
    Long,
    LongLong,
    /// That of `size_t` and `ptrdiff_t`.
    Size,
}

#[track_caller]
pub(super) fn call(b: &mut impl ModuleBuilder, format: &str, arguments: &[Value]) -> Value {
    if b.module().pointer_bits(AddrSpace::GENERIC) < 32 {
        let message = "`printf` needs a target whose `int` has 32 bits";
        return b.cursor().misuse(message);
    }
    let mut wanted = vec![None; arguments.len()];
    for (index, conversion) in conversions(format) {
        let Some(slot) = wanted.get_mut(index) else {
            let message = format!("the format has no argument {} to print", index + 1);
            return b.cursor().misuse(message);
        };
        slot.get_or_insert(conversion);
    }
    let mut promoted = vec![b.c_string(format)];
    for (index, (&argument, wanted)) in arguments.iter().zip(wanted).enumerate() {
        let ty = b.type_of(argument);
        if wanted.is_some_and(|wanted| (wanted == Wanted::Float) != ty.is_float()) {
            let (number, ty) = (index + 1, b.module().display_type(ty).to_string());
            let message = format!("argument {number} has type {ty}, which the format cannot print");
            return b.cursor().misuse(message);
        }
        let (passed, signedness) = promotion(ty, wanted, b.module());
        promoted.push(b.convert(argument, passed, signedness));
    }
    let signature = Signature::new(Type::I32, [Type::PTR]).variadic();
    b.call_external("printf", signature, &promoted)
}

/// The type that a `ty` is passed as, and how it gets there.
fn promotion(ty: Type, wanted: Option<Wanted>, module: &Module) -> (Type, Signedness) {
    match (ty, wanted) {
        (Type::F16 | Type::BF16 | Type::F32, _) => (Type::F64, Signedness::Signed),
        (_, Some(Wanted::Integer(length, signedness))) if ty.is_int() => {
            let passed = match (length, module.target().map(Target::system)) {
                (Length::Int, _) | (Length::Long, Some(System::Windows)) => Type::I32,
                (Length::Long | Length::Size, _) => module.pointer_int_type(AddrSpace::GENERIC),
                (Length::LongLong, _) => Type::I64,
            };
            (passed, signedness)
        }
        _ if ty.is_ptr() => (Type::PTR, Signedness::Unsigned),
        _ if ty.as_int().is_some_and(|bits| bits < 32) => (Type::I32, Signedness::Signed),
        _ => (ty, Signedness::Signed),
    }
}

/// What `format` takes, each with the number of its argument. The list ends at a conversion that
/// C does not have, since the library may give it any meaning.
fn conversions(format: &str) -> Vec<(usize, Wanted)> {
    let (mut found, mut rest) = (Vec::new(), format);
    while let Some((_, after)) = rest.split_once('%') {
        rest = after;
        let position = take_position(&mut rest);
        while let Some(after) = rest.strip_prefix(|c| "-+ #'.*0123456789".contains(c)) {
            if std::mem::replace(&mut rest, after).starts_with('*') {
                let index = take_position(&mut rest).unwrap_or(found.len());
                found.push((index, Wanted::Integer(Length::Int, Signedness::Signed)));
            }
        }
        let after = rest.trim_start_matches(['h', 'l', 'j', 'z', 't', 'L']);
        let length = match &rest[..rest.len() - after.len()] {
            "" | "h" | "hh" => Length::Int,
            "l" => Length::Long,
            "z" | "t" => Length::Size,
            _ => Length::LongLong,
        };
        let mut characters = after.chars();
        let wanted = match characters.next() {
            Some('%') => None,
            Some('d' | 'i') => Some(Wanted::Integer(length, Signedness::Signed)),
            Some('u' | 'o' | 'x' | 'X' | 'b' | 'B') => {
                Some(Wanted::Integer(length, Signedness::Unsigned))
            }
            Some('c') => Some(Wanted::Integer(Length::Int, Signedness::Unsigned)),
            Some('a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G') => Some(Wanted::Float),
            Some('s' | 'p' | 'n') => Some(Wanted::Pointer),
            _ => break,
        };
        found.extend(wanted.map(|wanted| (position.unwrap_or(found.len()), wanted)));
        rest = characters.as_str();
    }
    found
}

/// Takes POSIX's `N$` off the front of `text`, and gives the argument's number from 0.
fn take_position(text: &mut &str) -> Option<usize> {
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number: usize = text[..text.len() - after_digits.len()].parse().ok()?;
    *text = after_digits.strip_prefix('$')?;
    number.checked_sub(1)
}
