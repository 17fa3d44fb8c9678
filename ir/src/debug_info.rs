//! What a front end tells debuggers: its types, functions, scopes and variables.
//!
//! Types are LLVM's own metadata. The rest belongs to no function or compile unit until it is
//! printed, so code can be outlined, copied and linked without a thought for it:
//!
//! | What | Is kept as |
//! |---|---|
//! | A function, a global | Its `!dbg`: a `DISubprogram` with no unit, a bare `DIGlobalVariable` |
//! | A scope | A node that names its parent, in the [`SourcePosition`] of each instruction in it |
//! | A local | A debug record whose node is a [`Local`], at the place of its declaration |

mod local;
mod settle;
mod types;

pub use self::local::{Holder, Local, Storage};
pub(crate) use self::local::{describe, in_new_scope};
pub use self::types::{DebugType, Encoding};
use crate::{
    Func, Global, Metadata, MetadataNode, MetadataOperand, Module, SourceLoc, SourcePosition,
    Symbol,
};

const SCOPE: &str = "ompir.scope";

impl Module {
    /// Tells debuggers the `name` that `func` has in the source, where it starts, and its type.
    /// `None` is a `result` of `void`.
    #[track_caller]
    pub fn describe_function(
        &mut self,
        func: Func,
        name: &str,
        loc: SourceLoc,
        result: impl Into<Option<DebugType>>,
        params: &[DebugType],
    ) {
        let mut types = vec![self.type_operand(result.into())];
        for &param in params {
            types.push(self.type_operand(Some(param)));
        }
        let types = self.shared_node(MetadataNode::tuple(types));
        let ty = self.debug_node(
            "DISubroutineType",
            [("types", MetadataOperand::Node(types))],
        );
        let fields = [
            ("name", self.string_operand(name)),
            ("type", MetadataOperand::Node(self.shared_node(ty))),
            ("flags", self.literal_operand("DIFlagPrototyped")),
        ];
        self.source_position(loc);
        self[func].loc = Some(loc);
        self.set_description(func.into(), self.debug_node("DISubprogram", fields));
    }

    /// Tells debuggers the `name` that `global` has in the source, where it is declared, and its type.
    #[track_caller]
    pub fn describe_global(&mut self, global: Global, name: &str, loc: SourceLoc, ty: DebugType) {
        self.check_describes(name, ty, self[global].ty);
        let SourcePosition { file, line, .. } = self.source_position(loc);
        let fields = [
            ("name", self.string_operand(name)),
            ("file", MetadataOperand::String(file)),
            ("line", self.literal_operand(line)),
            ("type", self.type_operand(Some(ty))),
        ];
        self.set_description(global.into(), self.debug_node("DIGlobalVariable", fields));
    }

    #[track_caller]
    fn set_description(&mut self, symbol: Symbol, description: MetadataNode) {
        let entry = (self.name("dbg"), self.add_metadata(description));
        let others = self.attachment_entries(self.symbol(symbol).metadata).iter();
        let others = others.copied().filter(|other| other.0 != entry.0);
        let entries: Vec<_> = others.chain([entry]).collect();
        self.symbol_mut(symbol).metadata = self.attachments(&entries);
    }

    /// A node with these contents, of which the module needs only one.
    fn shared_node(&mut self, contents: MetadataNode) -> Metadata {
        if let Some(&node) = self.shared_nodes.get(&contents) {
            return node;
        }
        let node = self.add_metadata(contents.clone());
        self.shared_nodes.insert(contents, node);
        node
    }

    /// `loc`, moved into `scope`.
    #[doc(hidden)]
    #[track_caller]
    pub fn scoped_loc(&self, loc: SourceLoc, scope: Option<Metadata>) -> SourceLoc {
        match self.source_position(loc) {
            position if position.scope == scope => loc,
            position => self.intern_position(SourcePosition { scope, ..position }),
        }
    }
}

#[doc(hidden)]
impl Module {
    /// The contents of a specialised node.
    pub fn debug_node<'a>(
        &self,
        kind: &str,
        fields: impl IntoIterator<Item = (&'a str, MetadataOperand)>,
    ) -> MetadataNode {
        let labelled = |(label, operand)| (Some(self.name(label)), operand);
        MetadataNode {
            kind: Some(self.name(kind)),
            is_distinct: false,
            operands: fields.into_iter().map(labelled).collect(),
        }
    }

    pub fn string_operand(&self, text: &str) -> MetadataOperand {
        MetadataOperand::String(self.name(text))
    }

    pub fn literal_operand(&self, spelling: impl ToString) -> MetadataOperand {
        MetadataOperand::Literal(self.name(&spelling.to_string()))
    }

    /// The scope around one that a builder opened; `None` for the whole function.
    pub fn outer_scope(&self, scope: Metadata) -> Option<Metadata> {
        self.node_field(scope, "scope")
    }

    /// Whether a builder may have described a scope or a local.
    pub fn has_described_locals(&self) -> bool {
        [SCOPE, local::KIND]
            .iter()
            .any(|kind| self.find_name(kind).is_some())
    }
}
