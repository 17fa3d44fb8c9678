//! Functions: their headers, scopes, labels and calls.

use crate::{Fault, Kernel};
use hashbrown::HashMap;

use super::tokens::invalid;
use super::{Loader, Symbol, registers};
use crate::ptx::instruction::{Call, Instruction, Op, Operand, SINK, Slot, Space, Type};
use crate::ptx::module::{Body, FRAME_GAP, Function, SystemCall, window};

/// The function being read.
#[derive(Default)]
pub(super) struct Draft<'a> {
    pub(super) function: Function,
    /// The frame bytes that the open scopes use.
    frame_top: u32,
    /// Labels are numbered at their first mention, and replaced by positions at the end.
    label_numbers: HashMap<&'a str, u32>,
    label_positions: Vec<(&'a str, Option<u32>)>,
    branch_tables: HashMap<&'a str, Box<[u32]>>,
}

impl<'a> Loader<'a> {
    pub(super) fn function(&mut self) -> Result<(), Fault> {
        let is_kernel = self.tokens.take() == ".entry";
        let function = Function {
            is_kernel,
            registers: SINK + 1,
            frame_align: FRAME_GAP,
            ..Function::default()
        };
        self.body = Draft {
            function,
            ..Draft::default()
        };
        self.scopes.push(HashMap::new());
        self.body.function.results = self.parameters()?;
        let name = self.tokens.identifier()?;
        self.body.function.name = name.into();
        self.body.function.parameters = self.parameters()?;
        self.tuning_directives()?;

        let fresh = Symbol::Function(self.module.functions.len());
        let Symbol::Function(index) = *self.scopes[0].entry(name).or_insert(fresh) else {
            return Err(invalid(format!("`{name}` is declared twice")));
        };
        if index == self.module.functions.len() {
            let body = system_call(name).map_or(Body::Missing, Body::System);
            self.module.functions.push(Function {
                body,
                ..self.body.function.clone()
            });
        }
        if !self.tokens.eat(";") {
            if matches!(self.module.functions[index].body, Body::Code(_)) {
                return Err(invalid(format!("`{name}` is defined twice")));
            }
            self.definition()?;
            let function = std::mem::take(&mut self.body.function);
            if is_kernel {
                let required = function.required_block.map(|block| block.iter().product());
                self.module.kernels.push(Kernel {
                    name: name.into(),
                    argument_bytes: function.argument_bytes as usize,
                    max_threads: required.or(function.max_threads).unwrap_or(1024).min(1024),
                });
            }
            self.module.functions[index] = function;
        }
        self.scopes.pop();
        Ok(())
    }

    /// A list in parentheses, which may be empty or absent.
    fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let mut items = Vec::new();
        if self.tokens.eat("(") {
            while !self.tokens.eat(")") {
                if !items.is_empty() {
                    self.tokens.expect(",")?;
                }
                items.push(item(self)?);
            }
        }
        Ok(items)
    }

    fn parameters(&mut self) -> Result<Vec<Slot>, Fault> {
        self.list(|loader| match loader.tokens.take() {
            ".param" if loader.body.function.is_kernel => loader.frame_variable(Space::Param),
            ".param" => loader.frame_variable(Space::Local),
            ".reg" => {
                let declaration = loader.declaration()?;
                Ok(Slot::Value(Operand::Register(
                    loader.registers(declaration.name, declaration.element)?,
                )))
            }
            other => Err(invalid(format!("expected a parameter, found `{other}`"))),
        })
    }

    fn frame_variable(&mut self, space: Space) -> Result<Slot, Fault> {
        let declaration = self.declaration()?;
        let size = declaration
            .size
            .ok_or_else(|| invalid("an array needs a size here"))? as u32;
        let Draft {
            function,
            frame_top,
            ..
        } = &mut self.body;
        let top = if space == Space::Param {
            &mut function.argument_bytes
        } else {
            &mut *frame_top
        };
        let offset = top.next_multiple_of(declaration.align);
        *top = offset + size;
        function.frame_size = function.frame_size.max(frame_top.next_multiple_of(4));
        function.frame_align = function.frame_align.max(declaration.align);
        let address = if space == Space::Param {
            Operand::Immediate
        } else {
            Operand::Frame
        }(offset.into());
        self.declare(
            declaration.name,
            Symbol::Variable {
                space,
                address,
                size,
            },
        )?;
        Ok(Slot::Memory { offset, size })
    }

    /// Declares `name` or `name<count>`, and gives the first register.
    fn registers(&mut self, name: &'a str, ty: Type) -> Result<u32, Fault> {
        let mut count = None;
        if self.tokens.eat("<") {
            count = Some(self.tokens.integer()? as u32);
            self.tokens.expect(">")?;
        }
        let (first, places) = (self.body.function.registers, ty.bits.div_ceil(64));
        self.body.function.registers += count.unwrap_or(1) * places;
        self.declare(
            name,
            Symbol::Registers {
                first,
                count,
                places,
            },
        )?;
        Ok(first)
    }

    fn tuning_directives(&mut self) -> Result<(), Fault> {
        while self.tokens.peek().starts_with('.') {
            let directive = self.tokens.take();
            let mut extent = [1; 3];
            for value in &mut extent {
                if self.tokens.at_number() {
                    *value = self.tokens.integer()? as u32;
                    self.tokens.eat(",");
                }
            }
            match directive {
                ".maxntid" => self.body.function.max_threads = Some(extent.iter().product()),
                ".reqntid" => self.body.function.required_block = Some(extent),
                ".reqnctapercluster" => self.body.function.cluster = Some(extent),
                ".maxnreg" => self.body.function.max_registers = Some(extent[0]),
                ".minnctapersm" | ".explicitcluster" | ".maxclusterrank" | ".noreturn" => {}
                ".pragma" => self.tokens.skip_past(";"),
                _ => return Err(invalid(format!("unknown directive `{directive}`"))),
            }
        }
        Ok(())
    }

    fn definition(&mut self) -> Result<(), Fault> {
        let start = self.module.code.len();
        self.body.function.body = Body::Code(start as u32);
        self.module.source_map.start_run(start, None);
        self.tokens.expect("{")?;
        self.statements()?;
        self.module.code.push(Instruction {
            op: Op::Return,
            ty: Type::U32,
            guard: None,
            destinations: [].into(),
            sources: [].into(),
            ends_run: true,
            line: self.tokens.line,
        });
        for instruction in &mut self.module.code[start..] {
            let targets = match &mut instruction.op {
                Op::Branch(target) => std::slice::from_mut(target),
                Op::BranchIndexed(targets) => targets,
                _ => continue,
            };
            for target in targets {
                let (name, position) = self.body.label_positions[*target as usize];
                *target =
                    position.ok_or_else(|| invalid(format!("label `{name}` is not defined")))?;
            }
        }
        self.body.function.end = self.module.code.len() as u32;
        registers::pack(
            &mut self.body.function,
            &mut self.module.code[start..],
            start,
        );
        Ok(())
    }

    /// The statements of a scope, and its closing brace.
    fn statements(&mut self) -> Result<(), Fault> {
        while !self.tokens.eat("}") {
            match self.tokens.peek() {
                "{" => {
                    self.tokens.take();
                    let frame_top = self.body.frame_top;
                    self.scopes.push(HashMap::new());
                    self.statements()?;
                    self.scopes.pop();
                    self.body.frame_top = frame_top;
                }
                ".reg" => {
                    self.tokens.take();
                    let declaration = self.declaration()?;
                    self.registers(declaration.name, declaration.element)?;
                    while self.tokens.eat(",") {
                        let name = self.tokens.identifier()?;
                        self.registers(name, declaration.element)?;
                    }
                    self.tokens.expect(";")?;
                }
                ".local" | ".param" => {
                    self.tokens.take();
                    self.frame_variable(Space::Local)?;
                    self.tokens.expect(";")?;
                }
                ".shared" | ".global" | ".const" => self.static_variable(false)?,
                ".loc" => self.location()?,
                ".pragma" => self.tokens.skip_past(";"),
                _ => self.label_or_instruction()?,
            }
        }
        Ok(())
    }

    fn label_or_instruction(&mut self) -> Result<(), Fault> {
        let guard = if self.tokens.eat("@") {
            Some(self.operand(1)?)
        } else {
            None
        };
        let word = self.tokens.take();
        if guard.is_some() || !self.tokens.eat(":") {
            let instruction = self.instruction(word, guard)?;
            self.module.code.push(instruction);
            return self.tokens.expect(";");
        }
        match self.tokens.peek() {
            // A call is checked against the function that it reaches.
            ".callprototype" | ".calltargets" => self.tokens.skip_past(";"),
            ".branchtargets" => {
                let mut targets = Vec::new();
                while self.tokens.take() != ";" {
                    targets.push(self.label()?);
                }
                self.body.branch_tables.insert(word, targets.into());
            }
            _ => {
                let number = self.label_number(word) as usize;
                if self.body.label_positions[number]
                    .1
                    .replace(self.module.code.len() as u32)
                    .is_some()
                {
                    return Err(invalid(format!("label `{word}` is defined twice")));
                }
                if let Some(previous) = self.module.code.last_mut() {
                    previous.ends_run = true;
                }
            }
        }
        Ok(())
    }

    fn label_number(&mut self, name: &'a str) -> u32 {
        let positions = &mut self.body.label_positions;
        *self.body.label_numbers.entry(name).or_insert_with(|| {
            positions.push((name, None));
            positions.len() as u32 - 1
        })
    }

    pub(super) fn label(&mut self) -> Result<u32, Fault> {
        let name = self.tokens.identifier()?;
        Ok(self.label_number(name))
    }

    pub(super) fn branch_table(&mut self) -> Result<Box<[u32]>, Fault> {
        let name = self.tokens.identifier()?;
        self.body
            .branch_tables
            .get(name)
            .cloned()
            .ok_or_else(|| invalid(format!("no branch table `{name}`")))
    }

    /// The operands of `call`.
    pub(super) fn call(&mut self) -> Result<Call, Fault> {
        let results = self.list(Self::slot)?;
        self.tokens.eat(",");
        let callee = if let Some(Symbol::Function(index)) = self.lookup(self.tokens.peek()) {
            self.tokens.take();
            self.called_functions.insert(index);
            Operand::Immediate(window::address_of_function(index))
        } else {
            self.operand(64)?
        };
        self.tokens.eat(",");
        let arguments = self.list(Self::slot)?;
        self.tokens.eat(",");
        if matches!(callee, Operand::Register(_)) {
            self.tokens.identifier()?;
        }
        Ok(Call {
            callee,
            arguments,
            results,
        })
    }

    fn slot(&mut self) -> Result<Slot, Fault> {
        if let Some(Symbol::Variable {
            address: Operand::Frame(offset),
            size,
            ..
        }) = self.lookup(self.tokens.peek())
        {
            self.tokens.take();
            return Ok(Slot::Memory {
                offset: offset as u32,
                size,
            });
        }
        Ok(Slot::Value(self.operand(0)?))
    }
}

fn system_call(name: &str) -> Option<SystemCall> {
    match name {
        "vprintf" => Some(SystemCall::Vprintf),
        "malloc" => Some(SystemCall::Malloc),
        "free" => Some(SystemCall::Free),
        "__assertfail" => Some(SystemCall::AssertFail),
        _ => None,
    }
}
