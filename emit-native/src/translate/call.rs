//! Calls.

use cranelift_codegen::ir::{self as clif, AbiParam, ArgumentPurpose, InstBuilder, types};
use ompir_ir::{Align, AttributeList, CallSite, Error, ErrorKind, Inst, Type};
use smallvec::SmallVec;

use super::memory::PLAIN;
use super::{Translator, Values, register_type, unsupported};
use crate::abi::thunk::Thunk;
use crate::abi::{Abi, Call, Form, Location, Part, Plan, Registers, Results};
use crate::places::Place;
use crate::text;

/// Cranelift's limit is twice this.
const MAX_STACK_ARGUMENT_BYTES: u64 = 64 << 20;

/// More bytes than this are put on the stack by `memcpy`.
const MAX_BYTES_AS_WORDS: u64 = 128;

/// The stack arguments of a call so far. Cranelift gets them once no integer register is free.
struct Stack {
    arguments: Vec<(AbiParam, clif::Value)>,
    end: u64,
}

impl Stack {
    fn push_word(&mut self, word: clif::Value) {
        self.arguments.push((AbiParam::new(types::I64), word));
        self.end += 8;
    }
}

impl Translator<'_> {
    pub(super) fn call(
        &mut self,
        inst: Inst,
        ty: Type,
        site: CallSite,
    ) -> Result<Option<clif::Value>, Error> {
        let (module, body) = (self.module, self.body);
        let callee = module.as_func(body.operand(inst, 0));
        let name = callee.map_or("", |callee| module.symbol_name(callee));
        if name.starts_with("llvm.") {
            return self.unlisted(inst, name);
        }
        let signature = module.as_signature(ty).expect("the call is verified");
        let types: SmallVec<[Type; 8]> = body
            .call_arguments(inst)
            .iter()
            .map(|&value| self.type_of(value))
            .collect();
        // Old C may call a function by another type than its own.
        let declared = callee
            .filter(|&callee| module[callee].ty == ty)
            .map_or(AttributeList::EMPTY, |callee| module[callee].attributes);
        let plan = Plan::new(
            module,
            self.abi,
            &Call {
                signature,
                arguments: &types,
                attributes: [site.attributes, declared],
            },
        );
        let place = callee.and_then(|callee| self.environment.places.get(callee));
        if !plan.follows_c && (signature.is_variadic || matches!(place, Some(Place::At(_)))) {
            let kind = if signature.is_variadic {
                "a variadic"
            } else {
                "an external"
            };
            let what = "a long vector, a large aggregate or an unusual `byval`";
            return Err(unsupported(format_args!(
                "passing {what} to or from {kind} function"
            )));
        }
        if plan.stack_end > MAX_STACK_ARGUMENT_BYTES {
            let message = format!(
                "the arguments take more than {MAX_STACK_ARGUMENT_BYTES} bytes, which is the limit"
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }

        let result_types: SmallVec<[Type; 4]> = match signature.result {
            Type::VOID => SmallVec::new(),
            scalar if scalar.is_scalar() => std::iter::once(scalar).collect(),
            flat => module.member_types(flat).collect(),
        };
        let (mut in_registers, mut stack) = self.arguments(inst, &plan)?;
        let mut result_slot = None;
        if let Results::Memory(location) = plan.results {
            let slot = self.new_slot(8 * result_types.len() as u64, Align::covering(8))?;
            in_registers.push((location, *result_slot.insert(slot)));
        }

        let target = match place {
            Some(Place::Function(number)) => Target::Named(text::FUNCTIONS, number),
            _ if signature.is_variadic && self.abi == Abi::SystemV => {
                let thunk = Thunk {
                    vector_registers: plan.used.floats,
                    words: (stack.end / 8) as u32,
                };
                stack.push_word(self.value(body.operand(inst, 0))?);
                Target::Named(text::THUNKS, thunk.index())
            }
            _ => Target::At(self.value(body.operand(inst, 0))?),
        };
        let returned = self.emit_call(&plan, target, &in_registers, stack);

        let mut results = Values::new();
        if let Results::Registers(parts) = &plan.results {
            for (part, value) in parts.iter().zip(returned) {
                results.extend(self.unpack(part, value, &result_types));
            }
        } else if let Some(slot) = result_slot {
            let load =
                |(index, &ty): (i32, _)| self.ins().load(register_type(ty), PLAIN, slot, 8 * index);
            results.extend((0..).zip(&result_types).map(load));
        }
        if module.is_aggregate(signature.result) {
            self.members.insert(inst, results);
            return Ok(None);
        }
        Ok(results.first().copied())
    }

    /// What goes in registers, and what goes on the stack.
    fn arguments(
        &mut self,
        call: Inst,
        plan: &Plan,
    ) -> Result<(Vec<(Location, clif::Value)>, Stack), Error> {
        let pieces = self.all(self.body.call_arguments(call))?;
        let mut in_registers = Vec::new();
        let mut stack = Stack {
            arguments: Vec::new(),
            end: self.abi.home_bytes(),
        };
        for (part, location) in &plan.arguments {
            let mut value = self.pack(part, &pieces);
            // Whole words are read from the bytes that go on the stack.
            if let Form::Bytes(size, align) = part.form
                && (self.abi != Abi::SystemV || size % 8 != 0)
            {
                let copy = self.new_slot(size.saturating_add(7) & !7, align)?;
                self.copy(copy, std::mem::replace(&mut value, copy), size);
            }
            match *location {
                Location::Stack(offset) => self.push(&mut stack, offset, part, value),
                register => in_registers.push((register, value)),
            }
        }
        self.pad(&mut stack, plan.stack_end);
        Ok((in_registers, stack))
    }

    fn pad(&mut self, stack: &mut Stack, end: u64) {
        while stack.end < end {
            stack.push_word(self.number(types::I64, 0));
        }
    }

    fn push(&mut self, stack: &mut Stack, offset: u64, part: &Part, value: clif::Value) {
        self.pad(stack, offset & !7);
        match part.form {
            Form::Bytes(size, _) if self.abi == Abi::SystemV && size > MAX_BYTES_AS_WORDS => {
                let size = size.next_multiple_of(8);
                let purpose = ArgumentPurpose::StructArgument(size as u32);
                stack
                    .arguments
                    .push((AbiParam::special(types::I64, purpose), value));
                stack.end += size;
            }
            Form::Bytes(size, _) if self.abi == Abi::SystemV => {
                for start in (0..size as i32).step_by(8) {
                    stack.push_word(self.ins().load(types::I64, PLAIN, value, start));
                }
            }
            // On AArch64 several small values may share a word.
            _ if offset < stack.end => {
                let shift = 8 * (offset % 8).cast_signed();
                let (_, word) = stack
                    .arguments
                    .last_mut()
                    .expect("the word has been started");
                let below = self.ins().band_imm_u(*word, (1 << shift) - 1);
                let own = self.reinterpret(value, types::I64);
                let own = self.ins().ishl_imm_u(own, shift);
                *word = self.ins().bor(below, own);
            }
            _ => self
                .words(value)
                .into_iter()
                .for_each(|word| stack.push_word(word)),
        }
    }

    fn emit_call(
        &mut self,
        plan: &Plan,
        target: Target,
        in_registers: &[(Location, clif::Value)],
        stack: Stack,
    ) -> Values {
        let mut least = Registers::default();
        if !stack.arguments.is_empty() {
            least.integers = self.abi.argument_registers().integers;
        }
        let register = |(location, param): (Location, AbiParam)| {
            let value = match in_registers.iter().find(|entry| entry.0 == location) {
                Some(&(_, value)) => self.reinterpret(value, param.value_type),
                None if param.value_type.is_vector() => {
                    let zero = self.number(types::I64, 0);
                    self.ins().splat(param.value_type, zero)
                }
                None => self.number(param.value_type, 0),
            };
            (param, value)
        };
        let (params, arguments): (Vec<_>, Values) = plan
            .registers(least)
            .into_iter()
            .map(register)
            .chain(stack.arguments)
            .unzip();
        self.call_target(target, plan.signature(params), &arguments)
    }

    fn call_target(
        &mut self,
        target: Target,
        signature: clif::Signature,
        arguments: &[clif::Value],
    ) -> Values {
        let call = match target {
            Target::Named(namespace, index) => {
                let function = self.import(namespace, index, signature);
                self.ins().call(function, arguments)
            }
            Target::At(address) => {
                let signature = self.cursor.func.import_signature(signature);
                self.ins().call_indirect(signature, address, arguments)
            }
        };
        Values::from_slice(self.cursor.func.dfg.inst_results(call))
    }

    pub(super) fn import(
        &mut self,
        namespace: u32,
        index: u32,
        signature: clif::Signature,
    ) -> clif::FuncRef {
        let func = &mut *self.cursor.func;
        let name =
            func.declare_imported_user_function(clif::UserExternalName::new(namespace, index));
        let signature = func.import_signature(signature);
        func.import_function(clif::ExtFuncData {
            name: clif::ExternalName::user(name),
            signature,
            colocated: true,
            patchable: false,
        })
    }

    /// Calls a C function whose few parameters and result fill their registers.
    pub(super) fn call_helper(
        &mut self,
        function: *const (),
        arguments: &[clif::Value],
        result: Option<clif::Type>,
    ) -> Values {
        let mut signature = clif::Signature::new(self.abi.convention());
        signature.params.extend(
            arguments
                .iter()
                .map(|&argument| AbiParam::new(self.held_in(argument))),
        );
        signature.returns.extend(result.map(AbiParam::new));
        let address = self.pointer(function.expose_provenance());
        self.call_target(Target::At(address), signature, arguments)
    }

    /// Like [`Translator::call_helper`], for one that gives a `result`.
    pub(super) fn call_for(
        &mut self,
        result: clif::Type,
        function: *const (),
        arguments: &[clif::Value],
    ) -> clif::Value {
        self.call_helper(function, arguments, Some(result))[0]
    }
}

#[derive(Clone, Copy)]
enum Target {
    /// Something in the module's own text, by its namespace and number.
    Named(u32, u32),
    At(clif::Value),
}
