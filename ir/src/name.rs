//! Interned strings.

use crate::Module;
use crate::intern::interned_handle;

interned_handle! {
    /// An interned string: the name of a symbol, a value, a section or the like.
    Name
}

impl Module {
    /// Interns `text`.
    pub fn name(&self, text: &str) -> Name {
        Name::from_index(self.names.intern_with::<&str, str>(text, Box::from))
    }

    /// The name that spells `text`, if it has been interned.
    pub fn find_name(&self, text: &str) -> Option<Name> {
        self.names.find(text).map(Name::from_index)
    }

    /// What `name` spells.
    pub fn text(&self, name: Name) -> &str {
        self.names.get(name.index())
    }
}
