//! Declarations of variables, and their initialisers.

use crate::{Fault, Global};

use super::tokens::invalid;
use super::{Loader, Symbol};
use crate::ptx::instruction::{Operand, Space, Type};
use crate::ptx::module::{CONSTANT_STRIDE, DYNAMIC_SHARED, SHARED_STRIDE, SharedVariable, window};

/// What follows the state space in a declaration.
pub(super) struct Declaration<'a> {
    pub(super) name: &'a str,
    pub(super) element: Type,
    pub(super) align: u32,
    /// None for `name[]`.
    pub(super) size: Option<usize>,
}

impl<'a> Loader<'a> {
    pub(super) fn declaration(&mut self) -> Result<Declaration<'a>, Fault> {
        let (mut align, mut element, mut count) = (None, None, Some(1));
        let mut describes_pointee = false;
        while let Some(words) = self.tokens.peek().strip_prefix('.') {
            self.tokens.take();
            for word in words.split('.') {
                match word {
                    "ptr" => describes_pointee = true,
                    "global" | "const" | "shared" | "local" if describes_pointee => {}
                    "align" if describes_pointee => drop(self.tokens.integer()?),
                    "align" => align = Some(self.tokens.integer()? as u32),
                    "v2" => count = Some(2),
                    "v4" => count = Some(4),
                    _ => {
                        element = Some(
                            Type::named(word)
                                .ok_or_else(|| invalid(format!("`.{word}` is not a type")))?,
                        )
                    }
                }
            }
        }
        let element = element.ok_or_else(|| invalid("a declaration needs a type"))?;
        let align = align.unwrap_or(element.bytes().max(1) as u32 * count.unwrap_or(1) as u32);
        if !align.is_power_of_two() {
            return Err(invalid("an alignment must be a power of two"));
        }
        let name = self.tokens.identifier()?;
        while self.tokens.eat("[") {
            let length = if self.tokens.at_number() {
                Some(self.tokens.integer()? as usize)
            } else {
                None
            };
            count = count.zip(length).map(|(count, length)| count * length);
            self.tokens.expect("]")?;
        }
        Ok(Declaration {
            name,
            element,
            align,
            size: count.map(|count| count * element.bytes()),
        })
    }

    /// A variable in global, constant or shared memory.
    pub(super) fn static_variable(&mut self, is_extern: bool) -> Result<(), Fault> {
        let space = match self.tokens.take() {
            ".global" => Space::Global,
            ".const" => Space::Const,
            ".shared" => Space::Shared,
            other => return Err(invalid(format!("unexpected `{other}`"))),
        };
        if space == Space::Global && self.tokens.eat(".attribute") {
            for token in ["(", ".managed", ")"] {
                self.tokens.expect(token)?;
            }
        }
        let declaration = self.declaration()?;
        if space == Space::Shared {
            self.shared_variable(&declaration, is_extern)?;
        } else {
            self.global_variable(space, &declaration, is_extern)?;
        }
        self.tokens.expect(";")
    }

    fn declare_at(
        &mut self,
        name: &'a str,
        space: Space,
        address: u64,
        size: usize,
    ) -> Result<(), Fault> {
        self.declare(
            name,
            Symbol::Variable {
                space,
                address: Operand::Immediate(address),
                size: size as u32,
            },
        )
    }

    fn shared_variable(
        &mut self,
        &Declaration { name, size, .. }: &Declaration<'a>,
        is_extern: bool,
    ) -> Result<(), Fault> {
        if is_extern {
            return self.declare_at(
                name,
                Space::Shared,
                DYNAMIC_SHARED as u64 * SHARED_STRIDE + self.module.shared[DYNAMIC_SHARED].start,
                0,
            );
        }
        let size = size.filter(|&size| size as u64 <= SHARED_STRIDE);
        let size =
            size.ok_or_else(|| invalid(format!("`{name}` does not fit in shared memory")))?;
        let address = self.module.shared.len() as u64 * SHARED_STRIDE;
        self.module.shared.push(SharedVariable {
            name: name.into(),
            start: 0,
            size,
        });
        self.declare_at(name, Space::Shared, address, size)
    }

    fn global_variable(
        &mut self,
        space: Space,
        &Declaration {
            name,
            element,
            align,
            size,
        }: &Declaration<'a>,
        is_extern: bool,
    ) -> Result<(), Fault> {
        let size = size.unwrap_or_else(|| self.initialiser_length() * element.bytes());
        let announced = self
            .undefined_variables
            .extract_if(.., |other| *other == name)
            .count()
            > 0;
        let address = match self.lookup(name) {
            Some(Symbol::Variable {
                address: Operand::Immediate(address),
                size: before,
                ..
            }) if announced && before as usize == size => self.generic_address(space, address),
            _ => {
                // Atomics on bytes work on the word around them.
                let address = self
                    .memory
                    .allocate_zeroed(size.next_multiple_of(4), align.max(4).into());
                self.module.allocations.push(address);
                let mut own = address;
                if space == Space::Const {
                    own = self.module.constants.len() as u64 * CONSTANT_STRIDE;
                    self.module.constants.push(address);
                }
                self.declare_at(name, space, own, size)?;
                address
            }
        };
        if is_extern {
            self.undefined_variables.push(name);
            return Ok(());
        }

        let mut bytes = Vec::new();
        if self.tokens.eat("=") {
            self.initialiser(element, &mut bytes)?;
        }
        if bytes.len() > size {
            return Err(invalid(format!("the initialiser of `{name}` is too long")));
        }
        self.memory.write(address, &bytes)?;
        if space == Space::Const {
            self.memory.protect(address)?;
        }
        self.module.globals.push(Global {
            name: name.into(),
            address,
            size,
        });
        Ok(())
    }

    fn generic_address(&self, space: Space, address: u64) -> u64 {
        match space {
            Space::Const => self.module.constant_to_generic(address),
            _ => address,
        }
    }

    fn initialiser_length(&self) -> usize {
        let mut ahead = self.tokens.clone();
        let tokens =
            std::iter::from_fn(|| Some(ahead.take()).filter(|token| !["", ";"].contains(token)));
        1 + tokens.filter(|&token| token == ",").count()
    }

    fn initialiser(&mut self, element: Type, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        let is_list = self.tokens.eat("{");
        loop {
            let value = u128::from(self.initial_value(element)?);
            bytes.extend(&value.to_le_bytes()[..element.bytes()]);
            if !is_list || self.tokens.eat("}") {
                return Ok(());
            }
            self.tokens.expect(",")?;
        }
    }

    fn initial_value(&mut self, element: Type) -> Result<u64, Fault> {
        if !self.tokens.at_number() {
            return self.initial_address();
        }
        let number = self.tokens.number()?.bits(element.bits);
        if !self.tokens.eat("(") {
            return Ok(number);
        }
        // `0xFF00(address)` picks one byte of an address.
        let address = self.initial_address()?;
        self.tokens.expect(")")?;
        Ok((address & number).unbounded_shr(number.trailing_zeros()))
    }

    fn initial_address(&mut self) -> Result<u64, Fault> {
        let is_generic = self.tokens.eat("generic") && self.tokens.eat("(");
        let name = self.tokens.identifier()?;
        if is_generic {
            self.tokens.expect(")")?;
        }
        let address = match self.lookup(name) {
            Some(Symbol::Variable {
                space: space @ (Space::Global | Space::Const),
                address: Operand::Immediate(address),
                ..
            }) => {
                if is_generic {
                    self.generic_address(space, address)
                } else {
                    address
                }
            }
            Some(Symbol::Function(index)) => self.function_address(index),
            _ => {
                return Err(invalid(format!(
                    "an initialiser cannot hold the address of `{name}`"
                )));
            }
        };
        Ok(address.wrapping_add(self.tokens.displacement()?))
    }

    pub(super) fn function_address(&mut self, index: usize) -> u64 {
        self.addressed_functions.insert(index);
        window::address_of_function(index)
    }
}
