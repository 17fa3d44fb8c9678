//! What ompir reads and prints but does not transform: computed and assembly jumps, and
//! Windows' exception handling.

use hashbrown::HashMap;
use ompir_ir::{Block, Const, ConstKind, Flags, Op, PrintOnlyOp, Symbol, Type};

use crate::Result;
use crate::body::{BodyReader, Parsed};
use crate::cursor::Cursor;
use crate::lexer::{Kind, Token};
use crate::outline::{ItemKind, Key};
use crate::reader::Reader;

/// The blocks whose addresses are taken. A body creates these first, so their handles are known
/// before it is read.
#[derive(Default)]
pub(crate) struct AddressedBlocks<'a> {
    /// By the item of their function.
    labels: HashMap<usize, Vec<Token<'a>>>,
    handles: HashMap<(usize, Key<'a>), Block>,
}

impl AddressedBlocks<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }
}

impl<'a> Reader<'a, '_> {
    pub(crate) fn note_print_only(&mut self, token: Token<'_>, what: &str) -> Result<()> {
        if self.module.check_transformable().is_ok() {
            let error = self.cursor.unsupported(
                token,
                &format!("optimising, linking or compiling a module with {what}"),
            );
            self.module.edit()?.mark_print_only(error);
        }
        Ok(())
    }

    pub(crate) fn find_addressed_blocks(&mut self) -> Result<()> {
        if memchr::memmem::find(self.outline.source.as_bytes(), b"blockaddress").is_none() {
            return Ok(());
        }
        let mut cursor = Cursor::new(self.outline.source);
        while cursor.token.kind != Kind::End {
            if !cursor.eat_word("blockaddress") {
                cursor.advance();
                continue;
            }
            let (function, label) = block_reference(&mut cursor)?;
            let item = self.find_item(ItemKind::Symbol, function)?;
            let labels = self.addressed_blocks.labels.entry(item).or_default();
            self.addressed_blocks
                .handles
                .entry((item, Key::of(label)))
                .or_insert_with(|| {
                    labels.push(label);
                    Block::from_u32(labels.len() as u32 - 1)
                });
        }
        Ok(())
    }

    pub(crate) fn block_address(&mut self) -> Result<Const> {
        let keyword = self.cursor.advance();
        self.note_print_only(keyword, "`blockaddress`")?;
        let (function, label) = block_reference(&mut self.cursor)?;
        let item = self.find_item(ItemKind::Symbol, function)?;
        match (
            self.symbol_of_item(item)?,
            self.addressed_blocks.handles.get(&(item, Key::of(label))),
        ) {
            (Symbol::Func(func), Some(&block)) => Ok(self.module.constant(
                Type::ptr(self.module[func].symbol.space),
                ConstKind::BlockAddress(func, block),
            )),
            _ => Err(self.cursor.undefined(label)),
        }
    }
}

/// `(@function, %block)`
fn block_reference<'a>(cursor: &mut Cursor<'a>) -> Result<(Token<'a>, Token<'a>)> {
    cursor.expect(b'(')?;
    let function = cursor
        .eat_kind(Kind::GlobalNumber)
        .map_or_else(|| cursor.expect_kind(Kind::Global, "a function"), Ok)?;
    cursor.expect(b',')?;
    let label = cursor
        .eat_kind(Kind::LocalNumber)
        .map_or_else(|| cursor.expect_kind(Kind::Local, "a block"), Ok)?;
    cursor.expect(b')')?;
    Ok((function, label))
}

impl<'a> BodyReader<'a, '_, '_> {
    pub(crate) fn create_addressed_blocks(&mut self, item: usize) -> Result<()> {
        let labels = self.reader.addressed_blocks.labels.remove(&item);
        labels
            .into_iter()
            .flatten()
            .try_for_each(|label| self.block(label).map(drop))
    }

    pub(crate) fn print_only_instruction(
        &mut self,
        opcode: Token<'a>,
        op: PrintOnlyOp,
    ) -> Result<Parsed> {
        self.reader
            .note_print_only(opcode, &format!("`{}`", opcode.text))?;
        let mut parsed = Parsed::new(Op::PrintOnly(op), Type::VOID);
        match op {
            PrintOnlyOp::IndirectBr => {
                self.typed_operand()?;
                self.reader.cursor.expect(b',')?;
                self.bracketed(Self::destination)?;
            }
            PrintOnlyOp::CatchRet => {
                self.pad("from")?;
                self.reader.cursor.expect_word("to")?;
                self.destination()?;
            }
            PrintOnlyOp::CleanupRet => {
                self.pad("from")?;
                parsed.flags = self.unwind_destination()?;
            }
            PrintOnlyOp::CatchSwitch => {
                self.pad("within")?;
                self.bracketed(Self::destination)?;
                (parsed.ty, parsed.flags) = (Type::TOKEN, self.unwind_destination()?);
            }
            _ => {
                self.pad("within")?;
                self.bracketed(|body| body.typed_operand().map(drop))?;
                parsed.ty = Type::TOKEN;
            }
        }
        Ok(parsed)
    }

    pub(crate) fn bracketed(&mut self, element: fn(&mut Self) -> Result<()>) -> Result<()> {
        self.reader.cursor.expect(b'[')?;
        let mut count = 0;
        while self.reader.cursor.list_continues(b']', count)? {
            element(self)?;
            count += 1;
        }
        Ok(())
    }

    fn pad(&mut self, preposition: &str) -> Result<()> {
        self.reader.cursor.expect_word(preposition)?;
        self.operand(Type::TOKEN)
    }

    fn unwind_destination(&mut self) -> Result<Flags> {
        self.reader.cursor.expect_word("unwind")?;
        if self.reader.cursor.eat_word("to") {
            self.reader
                .cursor
                .expect_word("caller")
                .map(|()| Flags::empty())
        } else {
            self.destination().map(|()| Flags::UNWINDS)
        }
    }
}
