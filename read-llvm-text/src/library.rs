//! Text from which single symbols are read on demand.

use std::fmt;

use ompir_ir::{Error, ErrorKind, Module, Symbol, text};

use crate::Result;
use crate::cursor::Cursor;
use crate::outline::{ItemKind, Key, Outline};
use crate::reader::{ModuleAccess, Purpose, Reader};

/// A module's text, from which only the symbols that are needed get parsed.
///
/// ```
/// use ompir_read_llvm_text::{Library, read};
///
/// let library = Library::new("define i32 @one() { ret i32 1 }  define void @unused() { ret void }")?;
/// let mut module = read("declare i32 @one()")?;
/// library.import(&mut module, ["one"])?;
/// assert_eq!(module.bodies().count(), 1);
/// # Ok::<(), ompir_ir::Error>(())
/// ```
pub struct Library<'a>(Outline<'a>);

impl<'a> Library<'a> {
    /// Finds the items of `text` without parsing them.
    ///
    /// # Errors
    ///
    /// If brackets do not pair up or a name is defined twice.
    pub fn new(text: &'a str) -> Result<Self> {
        Outline::new(text).map(Outline::into_lasting).map(Self)
    }

    /// Whether the library has a body or an initialiser for `name`.
    pub fn defines(&self, name: &str) -> bool {
        self.find(name).is_some_and(|index| {
            let mut cursor = Cursor::at(self.0.source, self.0.items[index].offset);
            let is_function_declaration = cursor.word() == "declare";
            cursor.advance();
            !(is_function_declaration
                || cursor.eat(b'=') && matches!(cursor.word(), "external" | "extern_weak"))
        })
    }

    /// Reads `names`, and all that they refer to, into `module`. Returns the symbols that this defined.
    ///
    /// A declaration in the module is replaced, and a definition is kept. The library's private
    /// and internal symbols are added anew by each call.
    ///
    /// # Errors
    ///
    /// If the library lacks one of `names`, its text is malformed, or the module uses a name for
    /// another kind of symbol. The module is then left incomplete.
    pub fn import(
        &self,
        module: &mut Module,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Symbol>> {
        let mut reader = Reader::new(&self.0, ModuleAccess::Exclusive(module), Purpose::Import);
        for name in names {
            let name = name.as_ref();
            let item = self.find(name).ok_or_else(|| {
                Error::new(ErrorKind::Link, format!("the library has no @{name}"))
            })?;
            reader.symbol_of_item(item)?;
        }
        let mut symbols = reader.read_pending()?;
        symbols.retain(|&symbol| !module.is_declaration(symbol));
        Ok(symbols)
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.0
            .find(ItemKind::Symbol, Key::Name(text::to_bytes(name)))
    }
}

impl fmt::Debug for Library<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Library")
            .field("items", &self.0.items.len())
            .finish_non_exhaustive()
    }
}
