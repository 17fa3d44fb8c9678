//! Copies and fills: a few accesses if they are short, and else the C library's.

use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use ompir_ir::{Error, Intrinsic, Value};

use super::memory::{PLAIN, flags};
use super::{Translator, Values};

const MAX_INLINE_BYTES: u64 = 128;

/// The offsets and types of the fewest accesses that cover `size` bytes without overlap.
fn accesses(size: u64) -> impl Iterator<Item = (i32, clif::Type)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let bytes = 1 << (size - offset).min(16).checked_ilog2()?;
        let ty = if bytes == 16 {
            types::I8X16
        } else {
            clif::Type::int_with_byte_size(bytes as u16)?
        };
        offset += bytes;
        Some(((offset - bytes) as i32, ty))
    })
}

impl Translator<'_> {
    pub(super) fn transfer(
        &mut self,
        intrinsic: Intrinsic,
        operands: &[Value],
    ) -> Result<(), Error> {
        let [destination, source, size] = self.operands(operands)?;
        let flags = flags(!self.module.is_zero(operands[3]));
        let short = self
            .module
            .as_unsigned(operands[2])
            .map(|size| size as u64)
            .filter(|&size| size <= MAX_INLINE_BYTES);
        match (intrinsic, short) {
            (Intrinsic::MemSet, Some(size)) => self.fill_inline(destination, source, size, flags),
            (_, Some(size)) => self.copy_inline(destination, source, size, flags),
            _ => {
                let (function, source): (*const (), _) = match intrinsic {
                    Intrinsic::MemSet => (libc::memset as _, self.resize(source, types::I32)),
                    Intrinsic::MemCpy => (libc::memcpy as _, source),
                    _ => (libc::memmove as _, source),
                };
                let size = self.resize(size, types::I64);
                self.call_helper(function, &[destination, source, size], None);
            }
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, destination: clif::Value, source: clif::Value, size: u64) {
        if size <= MAX_INLINE_BYTES {
            return self.copy_inline(destination, source, size, PLAIN);
        }
        let size = self.number(types::I64, size);
        self.call_helper(libc::memcpy as _, &[destination, source, size], None);
    }

    /// All the loads come first, so the areas may overlap.
    fn copy_inline(
        &mut self,
        destination: clif::Value,
        source: clif::Value,
        size: u64,
        flags: MemFlagsData,
    ) {
        let values: Values = accesses(size)
            .map(|(offset, ty)| self.ins().load(ty, flags, source, offset))
            .collect();
        for ((offset, _), value) in accesses(size).zip(values) {
            self.ins().store(flags, value, destination, offset);
        }
    }

    fn fill_inline(
        &mut self,
        destination: clif::Value,
        byte: clif::Value,
        size: u64,
        flags: MemFlagsData,
    ) {
        let word = self.resize(byte, types::I64);
        let word = self.ins().imul_imm_u(word, (u64::MAX / 0xff).cast_signed());
        for (offset, ty) in accesses(size) {
            let value = if ty.is_vector() {
                self.ins().splat(ty, byte)
            } else {
                self.resize(word, ty)
            };
            self.ins().store(flags, value, destination, offset);
        }
    }
}
