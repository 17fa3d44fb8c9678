//! The inside of a variadic function, with each host's `va_list`.
//!
//! | ABI | Fields |
//! |---|---|
//! | System V | Offsets of the next integer and float among the saved registers; the next stack argument; the saved registers |
//! | AAPCS | The next stack argument; the ends of the saved integers and floats; the offsets of the next from those |
//! | Apple, Windows | The next stack argument |

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use ompir_ir::{Align, Error, ErrorKind, Type, Value};

use super::memory::PLAIN;
use super::{Translator, register_type};
use crate::abi::{Abi, Location, Registers};

impl Translator<'_> {
    /// Where the integer and the float register of these numbers are saved.
    fn saved_at(&self, numbers: Registers) -> (i64, i64) {
        let floats = 8 * self.abi.argument_registers().integers;
        (
            (8 * numbers.integers).into(),
            (floats + 16 * numbers.floats).into(),
        )
    }

    /// Stores the registers that variadic arguments may be in, and gives where.
    pub(super) fn save_registers(
        &mut self,
        received: &[(Location, clif::Value)],
    ) -> Result<clif::Value, Error> {
        let area = match self.abi {
            Abi::Apple => return Ok(self.stack_argument(0)),
            Abi::Windows => self.stack_argument(0),
            Abi::SystemV | Abi::Aapcs => {
                let (_, size) = self.saved_at(self.abi.argument_registers());
                self.new_slot(size.cast_unsigned(), Align::covering(16))?
            }
        };
        let used = self.plan.used;
        for &(location, value) in received {
            let offset = match location {
                Location::Integer(integers) if integers >= used.integers => {
                    self.saved_at(Registers { integers, ..used }).0
                }
                Location::Float(floats) if floats >= used.floats => {
                    self.saved_at(Registers { floats, ..used }).1
                }
                _ => continue,
            };
            self.ins().store(PLAIN, value, area, offset as i32);
        }
        Ok(area)
    }

    pub(super) fn start_list(&mut self, list: clif::Value) -> Result<(), Error> {
        let area = self.frame.saved_registers.ok_or_else(|| {
            Error::new(ErrorKind::Invalid, "`va_start` needs a variadic function")
        })?;
        let limit = self.abi.argument_registers();
        let (next, end) = (self.saved_at(self.plan.used), self.saved_at(limit));
        let stack = self.stack_argument(self.plan.stack_end);
        let int = |this: &mut Self, number: i64| this.number(types::I32, number.cast_unsigned());
        let fields = match self.abi {
            Abi::SystemV => vec![int(self, next.0), int(self, next.1), stack, area],
            Abi::Aapcs => vec![
                stack,
                self.offset(area, end.0),
                self.offset(area, end.1),
                int(self, next.0 - end.0),
                int(self, next.1 - end.1),
            ],
            Abi::Windows if self.plan.used != limit => vec![self.offset(area, next.0)],
            Abi::Windows | Abi::Apple => vec![stack],
        };
        let mut offset = 0;
        for field in fields {
            self.ins().store(PLAIN, field, list, offset);
            offset += self.held_in(field).bytes().cast_signed();
        }
        Ok(())
    }

    pub(super) fn copy_list(&mut self, destination: clif::Value, source: clif::Value) {
        let size = match self.abi {
            Abi::SystemV => 24,
            Abi::Aapcs => 32,
            Abi::Windows | Abi::Apple => 8,
        };
        self.copy(destination, source, size);
    }

    pub(super) fn next_variadic(&mut self, list: Value, ty: Type) -> Result<clif::Value, Error> {
        let list = self.value(list)?;
        let end = self.saved_at(self.abi.argument_registers());
        // The fields for the stack, the saved registers and the offset; and where the offset stops.
        let (stack_field, registers) = match (self.abi, ty.is_float()) {
            (Abi::SystemV, false) => (8, Some((16, 0, end.0))),
            (Abi::SystemV, true) => (8, Some((16, 4, end.1))),
            (Abi::Aapcs, false) => (0, Some((8, 24, 0))),
            (Abi::Aapcs, true) => (0, Some((16, 28, 0))),
            (Abi::Windows | Abi::Apple, _) => (0, None),
        };
        let stack = self.ins().load(types::I64, PLAIN, list, stack_field);
        let (mut address, mut next_stack) = (stack, self.offset(stack, 8));
        if let Some((area_field, offset_field, limit)) = registers {
            let area = self.ins().load(types::I64, PLAIN, list, area_field);
            let offset = self.ins().sload32(PLAIN, list, offset_field);
            let is_saved = self.ins().icmp_imm_s(IntCC::SignedLessThan, offset, limit);
            let saved = self.ins().iadd(area, offset);
            let next = self.offset(offset, if ty.is_float() { 16 } else { 8 });
            let next = self.ins().select(is_saved, next, offset);
            self.ins().istore32(PLAIN, next, list, offset_field);
            address = self.ins().select(is_saved, saved, stack);
            next_stack = self.ins().select(is_saved, stack, next_stack);
        }
        self.ins().store(PLAIN, next_stack, list, stack_field);
        let value = self.ins().load(register_type(ty), PLAIN, address, 0);
        Ok(self.narrow_to(value, ty))
    }
}
