//! The `llvm.*` functions that clang emits for hosts, and that the table of intrinsics lacks.
//!
//! Nothing has checked their signatures, so one that does not fit is refused like one that is unknown.

use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use ompir_ir::{Error, Inst, Type};
use smallvec::{SmallVec, smallvec};

use super::memory::PLAIN;
use super::{Translator, unsupported};

impl Translator<'_> {
    pub(super) fn unlisted(
        &mut self,
        call: Inst,
        name: &str,
    ) -> Result<Option<clif::Value>, Error> {
        use Type as T;
        let (operands, result) = (self.body.call_arguments(call), self.body.ty(call));
        let types: SmallVec<[Type; 4]> = operands
            .iter()
            .map(|&operand| self.type_of(operand))
            .collect();
        let refusal = || unsupported(format_args!("`{name}`"));
        let arguments = self.all(operands).map_err(|_| refusal())?;
        let is_own_frame = || self.module.is_zero(operands[0]);
        let is_pair_of = |ty| result == self.module.struct_type([ty, ty]);
        Ok(match (stem(name), &types[..], result) {
            ("va_start", [T::PTR], T::VOID) => self.start_list(arguments[0]).map(|()| None)?,
            ("va_copy", [T::PTR, T::PTR], T::VOID) => {
                self.copy_list(arguments[0], arguments[1]);
                None
            }
            ("va_end", [T::PTR], T::VOID) => None,
            ("threadlocal.address", [T::PTR], T::PTR) => Some(arguments[0]),
            ("load.relative", &[T::PTR, index @ (T::I32 | T::I64)], T::PTR) => {
                let offset = self.sign_extend(arguments[1], index, types::I64);
                let entry = self.ins().iadd(arguments[0], offset);
                let distance = self.ins().sload32(PLAIN, entry, 0);
                Some(self.ins().iadd(arguments[0], distance))
            }
            ("frameaddress", [T::I32], T::PTR) if is_own_frame() => {
                Some(self.ins().get_frame_pointer(types::I64))
            }
            ("returnaddress", [T::I32], T::PTR) if is_own_frame() => {
                Some(self.ins().get_return_address(types::I64))
            }
            ("exp10", &[ty @ (T::F32 | T::F64)], _) if ty == result => {
                Some(self.call_maths("exp10", &arguments)?)
            }
            ("sincos", &[ty @ (T::F32 | T::F64)], _) if is_pair_of(ty) => {
                let both = smallvec![
                    self.call_maths("sin", &arguments)?,
                    self.call_maths("cos", &arguments)?
                ];
                self.members.insert(call, both);
                None
            }
            _ => return Err(refusal()),
        })
    }
}

/// The name without `llvm.`, and without the type that it is overloaded on.
fn stem(name: &str) -> &str {
    let name = name.trim_start_matches("llvm.");
    match name.rsplit_once('.') {
        Some((stem, "p0" | "i32" | "i64" | "f32" | "f64")) => stem,
        _ => name,
    }
}
