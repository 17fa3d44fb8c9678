//! Calls, returns, the stack, and the functions that the driver provides.

use crate::{Fault, FaultKind, Word};

use super::execute::Executor;
use super::history::Strength;
use super::thread::{Caller, Frame, decided};
use super::{illegal, limits, printf};
use crate::ptx::instruction::{Call, Instruction, Op, Operand, Slot, Type, same_shape};
use crate::ptx::module::{Body, SystemCall, window};

impl Executor<'_, '_> {
    pub(super) fn call(&mut self, call: &Call) -> Result<(), Fault> {
        let address = self.thread.decide(call.callee, !0, "a callee", self.grid)?;
        let functions = &self.grid.module.functions;
        let index = window::function_at(address).unwrap_or(usize::MAX);
        let callee = functions.get(index).filter(|callee| !callee.is_kernel);
        let callee = callee.ok_or_else(|| {
            illegal(format!(
                "a call to {address:#x}, which is no device function"
            ))
        })?;
        if !same_shape(&call.arguments, &callee.parameters)
            || !same_shape(&call.results, &callee.results)
        {
            return Err(illegal(format!(
                "the call does not match the signature of `{}`",
                callee.name
            )));
        }

        let thread = &mut *self.thread;
        let outer = thread.frame;
        thread.callers.push(Caller {
            frame: outer,
            pc: thread.pc,
            stack_size: thread.stack.size(),
            callee: index,
        });
        thread.enter(callee);
        self.check_stack(self.thread.stack.size() as u64)?;
        let inner = self.thread.frame;
        for (&argument, &parameter) in call.arguments.iter().zip(&callee.parameters) {
            self.copy(outer, argument, inner, parameter)?;
        }
        if let Body::System(system_call) = callee.body {
            let arguments = callee
                .parameters
                .iter()
                .map(|&slot| self.scalar(slot))
                .collect::<Result<Vec<_>, _>>()?;
            let result = Slot::Value(Operand::Immediate(
                self.system_call(system_call, &arguments)?,
            ));
            callee
                .results
                .iter()
                .try_for_each(|&slot| self.copy(inner, result, inner, slot))?;
            self.return_to_caller()?;
        }
        Ok(())
    }

    pub(super) fn return_to_caller(&mut self) -> Result<(), Fault> {
        let Some(caller) = self.thread.callers.pop() else {
            self.exit();
            return Ok(());
        };
        let (module, inner) = (self.grid.module, self.thread.frame);
        let Op::Call(call) = &module.code[caller.pc as usize - 1].op else {
            unreachable!("a caller stands after a call")
        };
        for (&result, &destination) in module.functions[caller.callee]
            .results
            .iter()
            .zip(&call.results)
        {
            self.copy(inner, result, caller.frame, destination)?;
        }
        self.thread.registers.truncate(inner.registers);
        self.thread.stack.resize(caller.stack_size);
        (self.thread.frame, self.thread.pc, self.thread.carry) = (caller.frame, caller.pc, None);
        Ok(())
    }

    /// Copies an argument or a result between two frames, and leaves the thread in the second.
    fn copy(
        &mut self,
        from_frame: Frame,
        from: Slot,
        to_frame: Frame,
        to: Slot,
    ) -> Result<(), Fault> {
        let size = from.size().or(to.size()).unwrap_or(8);
        for start in (0..size).step_by(8) {
            let length = (size - start).min(8) as usize;
            self.thread.frame = from_frame;
            let word = match from {
                Slot::Value(operand) => self.thread.read(operand, self.grid),
                Slot::Memory { offset, .. } => self
                    .thread
                    .stack
                    .load(from_frame.stack + u64::from(offset + start), length)?,
            };
            self.thread.frame = to_frame;
            match to {
                Slot::Value(Operand::Register(register)) => self.thread.write(register, word),
                Slot::Value(_) => return Err(illegal("a result needs a register or a parameter")),
                Slot::Memory { offset, .. } => self.thread.stack.store(
                    to_frame.stack + u64::from(offset + start),
                    length,
                    word,
                )?,
            }
        }
        Ok(())
    }

    fn check_stack(&self, size: u64) -> Result<(), Fault> {
        let limit = limits::stack_bytes(self.grid.kernel, self.grid.launch);
        if size > limit {
            return Err(Fault::new(
                FaultKind::BeyondDeclared,
                format!("a stack of {size} bytes exceeds the limit of {limit}"),
            ));
        }
        Ok(())
    }

    pub(super) fn alloca(&mut self, instruction: &Instruction) -> Result<Word, Fault> {
        let size = self.decide(instruction, 0, instruction.ty, "the size of an allocation")?;
        let align = if instruction.sources.len() > 1 {
            self.decide(instruction, 1, Type::U32, "an alignment")?
        } else {
            8
        };
        let start = (self.thread.stack.size() as u64).next_multiple_of(align.max(8));
        self.check_stack(start.saturating_add(size))?;
        self.thread.stack.resize((start + size) as usize);
        Ok(Word::defined(start))
    }

    pub(super) fn restore_stack(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        let size = self.decide(instruction, 0, instruction.ty, "the stack pointer")?;
        if !(self.thread.frame.stack..=self.thread.stack.size() as u64).contains(&size) {
            return Err(illegal(
                "the stack pointer is restored to a value outside the frame",
            ));
        }
        self.thread.stack.resize(size as usize);
        Ok(())
    }

    fn scalar(&self, slot: Slot) -> Result<u64, Fault> {
        let word = match slot {
            Slot::Value(operand) => self.thread.read(operand, self.grid),
            Slot::Memory { offset, size } => self.thread.stack.load(
                self.thread.frame.stack + u64::from(offset),
                size.min(8) as usize,
            )?,
        };
        decided(word, !0, "an argument of a system call")
    }

    fn system_call(&mut self, call: SystemCall, arguments: &[u64]) -> Result<u64, Fault> {
        match (call, arguments) {
            (SystemCall::Malloc, &[size]) => {
                let capacity = limits::heap_bytes(self.grid.launch);
                let address = self.grid.memory.allocate_on_heap(size, capacity);
                if address.is_some() {
                    self.grid.changes += 1;
                    self.grid.claims += 1;
                } else {
                    self.grid.polls += 1;
                }
                Ok(address.unwrap_or(0))
            }
            (SystemCall::Free, &[0]) => Ok(0),
            (SystemCall::Free, &[address]) => {
                self.grid.changes += 1;
                self.grid.memory.free_on_heap(address).map(|()| 0)
            }
            (SystemCall::Vprintf, &[format, values]) => {
                let (text, count) = printf::format(self, format, values)?;
                self.grid.report.printed.extend(text);
                Ok(count)
            }
            (SystemCall::AssertFail, &[message, file, line, function, _]) => {
                let mut text =
                    |address| Ok(String::from_utf8_lossy(&self.string(address)?).into_owned());
                let texts: [Result<String, Fault>; 3] = [message, file, function].map(&mut text);
                let [message, file, function] = texts;
                Err(Fault::new(
                    FaultKind::Trap,
                    format!(
                        "{}:{line}: {}: assertion `{}` failed",
                        file?, function?, message?
                    ),
                ))
            }
            _ => Err(illegal(
                "a system call is declared with the wrong parameters",
            )),
        }
    }

    /// Reads `size` defined bytes at a generic address.
    pub(super) fn fetch(&mut self, address: u64, size: usize) -> Result<u64, Fault> {
        let place = self.resolve_generic(address)?;
        decided(
            self.read(place, size, Strength::Weak)?,
            !0,
            "what is printed",
        )
    }

    pub(super) fn string(&mut self, address: u64) -> Result<Vec<u8>, Fault> {
        let bytes = (address..).map(|address| self.fetch(address, 1).map(|byte| byte as u8));
        bytes.take_while(|byte| *byte != Ok(0)).collect()
    }
}
