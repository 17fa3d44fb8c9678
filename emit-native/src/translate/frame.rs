//! A function's entry, its stack slots and its returns.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{self as clif, InstBuilder, StackSlotData, StackSlotKind, types};
use ompir_ir::{Align, Error, ErrorKind, Inst, Op, Signature, Type, Value};

use super::memory::PLAIN;
use super::{Translator, Values};
use crate::abi::{Abi, Form, Location, Registers, Results};
use crate::support::arrays;
use crate::support::thread_locals::ThreadLocals;

/// Cranelift addresses a frame with 32 signed bits.
const MAX_FRAME_BYTES: u64 = 1 << 30;

/// The alignment of every host's stack pointer.
const STACK_ALIGN: u64 = 16;

/// The caller's frame pointer and the return address lie between a frame and its stack arguments.
const LINK_BYTES: u64 = 16;

/// What a function works out once, when it starts.
#[derive(Default)]
pub(super) struct Frame {
    bytes: u64,
    /// The jump that ends the block of all this.
    end_of_prologue: Option<clif::Inst>,
    /// The address that results are stored to, or that is given back.
    result_address: Option<clif::Value>,
    /// The address of the head of the list of arrays of run-time size.
    arrays: Option<clif::Value>,
    thread_block: Option<clif::Value>,
    /// Where a variadic function has saved the argument registers.
    pub(super) saved_registers: Option<clif::Value>,
}

impl Translator<'_> {
    pub(super) fn enter(&mut self, signature: &Signature) -> Result<(), Error> {
        let (plan, body) = (self.plan, self.body);
        let least = if signature.is_variadic {
            self.abi.argument_registers()
        } else {
            Registers::default()
        };
        let registers = plan.registers(least);
        self.cursor.func.signature = plan.signature(registers.iter().map(|&(_, param)| param));
        let prologue = self.cursor.func.dfg.make_block();
        self.append(prologue);
        let dfg = &mut self.cursor.func.dfg;
        let receive = |&(location, param): &(Location, clif::AbiParam)| {
            (location, dfg.append_block_param(prologue, param.value_type))
        };
        let received: Vec<_> = registers.iter().map(receive).collect();
        let at = |this: &mut Self, location, ty| match location {
            Location::Stack(offset) => {
                let address = this.stack_argument(offset);
                this.ins().load(ty, PLAIN, address, 0)
            }
            _ => {
                received
                    .iter()
                    .find(|entry| entry.0 == location)
                    .expect("the plan names its registers")
                    .1
            }
        };
        if signature.is_variadic {
            self.frame.saved_registers = Some(self.save_registers(&received)?);
        }

        let mut params = body.params();
        for (part, location) in &plan.arguments {
            let value = match (part.form, *location) {
                (Form::Bytes(size, align), Location::Stack(offset)) if self.abi == Abi::SystemV => {
                    let mut address = self.stack_argument(offset);
                    if align.bytes() > STACK_ALIGN {
                        let aligned = self.new_slot(size, align)?;
                        self.copy(aligned, std::mem::replace(&mut address, aligned), size);
                    }
                    address
                }
                _ => at(self, *location, part.ty()),
            };
            for (piece, param) in self
                .unpack(part, value, &signature.params)
                .into_iter()
                .zip(&mut params)
            {
                self.values[param] = Some(piece);
            }
        }
        let result_address = match plan.results {
            Results::Memory(location) => Some(location),
            Results::Registers(_) => plan.returned_address,
        };
        self.frame.result_address = result_address.map(|location| at(self, location, types::I64));

        let is_dynamic =
            |inst| matches!(body.op(inst), Op::Alloca(..)) && self.fixed_count(inst).is_none();
        if body.all_insts().any(is_dynamic) {
            let (head, none) = (self.new_slot(8, Align::covering(8))?, self.pointer(0));
            self.ins().store(PLAIN, none, head, 0);
            self.frame.arrays = Some(head);
        }
        let entry = self.block(body.entry());
        self.frame.end_of_prologue = Some(self.ins().jump(entry, &[]));
        Ok(())
    }

    pub(super) fn leave(&mut self, result: Option<Value>) -> Result<(), Error> {
        let pieces = result.map_or(Ok(Values::new()), |result| self.scalars(result))?;
        let none = self.pointer(0);
        self.restore_stack(none);
        let mut results = Values::new();
        match (&self.plan.results, self.frame.result_address) {
            (Results::Memory(_), Some(address)) => {
                for (index, piece) in (0..).zip(pieces) {
                    self.ins().store(PLAIN, piece, address, 8 * index);
                }
            }
            (Results::Registers(parts), None) => {
                results.extend(parts.iter().map(|part| self.pack(part, &pieces)))
            }
            (_, address) => results.extend(address),
        }
        self.ins().return_(&results);
        Ok(())
    }

    /// The address that was `offset` above the stack pointer at the call.
    pub(super) fn stack_argument(&mut self, offset: u64) -> clif::Value {
        let frame = self.ins().get_frame_pointer(types::I64);
        self.offset(frame, (LINK_BYTES + offset).cast_signed())
    }

    /// The address of this thread's copy of the module's thread-local variables.
    pub(super) fn thread_block(&mut self) -> clif::Value {
        if let Some(block) = self.frame.thread_block {
            return block;
        }
        let position = self.cursor.position();
        self.cursor.goto_inst(
            self.frame
                .end_of_prologue
                .expect("the prologue uses no variable"),
        );
        let all =
            self.pointer(std::ptr::from_ref(self.environment.thread_locals).expose_provenance());
        let block = self.call_for(types::I64, ThreadLocals::block as _, &[all]);
        self.cursor.set_position(position);
        *self.frame.thread_block.insert(block)
    }

    /// The number of elements of an `alloca` that runs once and has a constant size.
    fn fixed_count(&self, slot: Inst) -> Option<u64> {
        let count = self
            .body
            .operands(slot)
            .first()
            .map_or(Some(1), |&count| self.module.as_unsigned(count))?;
        (self.body.block_of(slot) == Some(self.body.entry())).then_some(count as u64)
    }

    pub(super) fn stack_slot(
        &mut self,
        slot: Inst,
        element: Type,
        align: Align,
    ) -> Result<clif::Value, Error> {
        let size = self.module.size_of(element);
        if let Some(count) = self.fixed_count(slot) {
            return self.new_slot(size.saturating_mul(count), align);
        }
        let count = match self.body.operands(slot).first() {
            Some(&count) => self.value(count)?,
            None => self.number(types::I64, 1),
        };
        let count = self.resize(count, types::I64);
        let [size, align] =
            [size, align.bytes().max(STACK_ALIGN)].map(|bytes| self.number(types::I64, bytes));
        let head = self.frame.arrays.expect("the prologue has seen this array");
        Ok(self.call_for(
            types::I64,
            arrays::allocate as _,
            &[head, count, size, align],
        ))
    }

    pub(super) fn save_stack(&mut self) -> clif::Value {
        match self.frame.arrays {
            Some(head) => self.ins().load(types::I64, PLAIN, head, 0),
            None => self.pointer(0),
        }
    }

    pub(super) fn restore_stack(&mut self, saved: clif::Value) {
        if let Some(head) = self.frame.arrays {
            self.call_helper(arrays::release as _, &[head, saved], None);
        }
    }

    /// The address of `size` more bytes of the frame.
    pub(super) fn new_slot(&mut self, size: u64, align: Align) -> Result<clif::Value, Error> {
        let slack = align.bytes().saturating_sub(STACK_ALIGN);
        let size = size.max(1).saturating_add(slack);
        self.frame.bytes = self
            .frame
            .bytes
            .saturating_add(size)
            .saturating_add(STACK_ALIGN);
        if self.frame.bytes > MAX_FRAME_BYTES {
            let message =
                format!("the frame takes more than {MAX_FRAME_BYTES} bytes, which is the limit");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let shift = align.log2().min(STACK_ALIGN.ilog2()) as u8;
        let slot = self.cursor.func.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            size as u32,
            shift,
        ));
        let address = self.ins().stack_addr(types::I64, slot, slack as i32);
        if slack == 0 {
            return Ok(address);
        }
        Ok(self.ins().band_imm_s(address, -align.bytes().cast_signed()))
    }
}
