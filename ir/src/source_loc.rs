//! Places in the source of the program being compiled.

use crate::intern::interned_handle;
use crate::owner::Stray;
use crate::{Metadata, Module, Name, Origin};

interned_handle! {
    /// An interned [`SourcePosition`].
    SourceLoc
}

/// A place in the source of the program being compiled.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub struct SourcePosition {
    /// The file's path.
    pub file: Name,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1; 0 if it is unknown.
    pub column: u32,
    /// The scope that a builder had open; `None` for the whole function.
    #[doc(hidden)]
    pub scope: Option<Metadata>,
}

impl Module {
    /// Interns a place in the source.
    pub fn source_loc(&self, file: &str, line: u32, column: u32) -> SourceLoc {
        let file = self.name(file);
        self.intern_position(SourcePosition {
            file,
            line,
            column,
            scope: None,
        })
    }

    pub(crate) fn intern_position(&self, position: SourcePosition) -> SourceLoc {
        SourceLoc::from_bits(self.source_positions.intern(self.owner.0, position))
    }

    /// Gives each instruction that has no place in a source that of its [`Origin`]: the call of the
    /// builder, or its line in the text, which is called `text_name`. Line tables then show those.
    pub fn locate_by_origin(&mut self, text_name: &str) {
        let locate = |module: &Self, origin| match origin {
            Origin::Unknown => None,
            Origin::Text { line, column } => Some(module.source_loc(text_name, line, column)),
            Origin::Rust(call) => Some(module.source_loc(call.file(), call.line(), call.column())),
        };
        for func in self.defined_functions() {
            self.edit_body(func, |body, module| {
                for inst in body.all_insts().collect::<Vec<_>>() {
                    let details = body.details_mut(inst);
                    details.loc = details.loc.or_else(|| locate(module, details.origin));
                }
            });
        }
    }

    /// The place that `loc` stands for.
    #[track_caller]
    pub fn source_position(&self, loc: SourceLoc) -> SourcePosition {
        let found = self.source_positions.get(loc.bits()).copied();
        self.or_refuse(found, Stray::SourceLoc)
            .unwrap_or_else(|| SourcePosition {
                file: self.name(""),
                line: 0,
                column: 0,
                scope: None,
            })
    }
}
