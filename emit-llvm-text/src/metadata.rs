//! Metadata nodes, attachments and named lists.

use ompir_ir::{Const, Fingerprint, Metadata, MetadataNode, MetadataOperand, Name, Symbol, syntax};

use crate::LlvmVersion;
use crate::constant::TypedConst;
use crate::numbering::is_leaf;
use crate::output::{List, MetadataName, Piece, Quoted, put};
use crate::printer::Printer;

/// A longer expression gets a number, lest many uses of it multiply the text.
const LONGEST_INLINE_EXPRESSION: usize = 64;

/// A reference to a node.
impl Piece for Metadata {
    fn put(self, printer: &mut Printer<'_>) {
        if !printer.nodes.has_number(self) {
            let contents = printer.nodes.get(self);
            if contents
                .kind
                .is_some_and(|kind| printer.module.text(kind) == "DIExpression")
                && contents.operands.len() <= LONGEST_INLINE_EXPRESSION
                && is_leaf(&contents)
            {
                return printer.node_contents(&contents);
            }
        }
        put!(printer, "!", printer.nodes.number(self));
    }
}

impl Printer<'_> {
    pub(crate) fn attachment(&mut self, separator: &str, kind: Name, node: Metadata) {
        put!(self, separator, MetadataName(self.module.text(kind)), " ");
        self.attached_node(node);
    }

    /// Locations and short lists of numbers read best in place, and then need no number.
    pub(crate) fn attached_node(&mut self, node: Metadata) {
        let contents = self.module.metadata(node);
        let is_number = |operand| self.module.metadata_number(operand).is_some();
        let is_short = match contents.kind {
            Some(kind) => self.module.text(kind) == "DILocation",
            None => {
                contents.operands.len() <= 2
                    && contents.operands.iter().all(|operand| is_number(operand.1))
            }
        };
        if is_short && !contents.is_distinct {
            self.node_contents(contents)
        } else {
            put!(self, node)
        }
    }

    pub(crate) fn metadata_argument(&mut self, node: Metadata) {
        match self.module.as_bare_metadata(node) {
            Some(operand) => self.metadata_operand(operand),
            None => put!(self, node),
        }
    }

    fn node_contents(&mut self, node: &MetadataNode) {
        let module = self.module;
        let kind = node.kind.map(|kind| module.text(kind));
        match kind {
            Some(kind) => put!(self, MetadataName(kind), "("),
            None => put!(self, "!{"),
        }
        let mut separator = "";
        for &(label, operand) in &node.operands {
            let label = label.map(|label| module.text(label));
            if kind
                .zip(label)
                .is_some_and(|(kind, label)| !is_known(kind, label, self.version))
            {
                continue;
            }
            put!(self, std::mem::replace(&mut separator, ", "));
            if let Some(label) = label {
                put!(self, label, ": ");
            }
            match operand {
                MetadataOperand::String(text) if kind.is_some() => {
                    put!(self, Quoted(module.text(text)))
                }
                _ => self.metadata_operand(operand),
            }
        }
        put!(self, if kind.is_some() { ")" } else { "}" });
    }

    fn metadata_operand(&mut self, operand: MetadataOperand) {
        match operand {
            MetadataOperand::Node(node) => put!(self, node),
            MetadataOperand::String(text) => put!(self, "!", Quoted(self.module.text(text))),
            MetadataOperand::Const(constant) if self.is_printable(constant) => {
                put!(self, TypedConst(constant))
            }
            MetadataOperand::Literal(spelling) => put!(self, self.module.text(spelling)),
            _ => put!(self, "null"),
        }
    }

    /// Metadata keeps no symbol alive.
    fn is_printable(&self, constant: Const) -> bool {
        match self.module.as_symbol(constant) {
            Some(Symbol::Func(func)) if self.is_optional(func) => self.is_mentioned[func],
            Some(symbol) => self.module.contains(symbol),
            None => self
                .module
                .const_operands(constant)
                .iter()
                .all(|&operand| self.is_printable(operand)),
        }
    }

    pub(crate) fn named_metadata(&mut self) {
        let module = self.module;
        let mut lists: Vec<(&str, Vec<Metadata>)> = module
            .named_metadata()
            .iter()
            .map(|list| (module.text(list.0), list.1.clone()))
            .collect();
        let annotations = [(syntax::NVVM_ANNOTATIONS, self.kernel_annotations())];
        for (name, nodes) in annotations
            .into_iter()
            .chain(self.line_table_lists())
            .filter(|list| !list.1.is_empty())
        {
            match lists.iter_mut().find(|list| list.0 == name) {
                Some(list) => list.1.extend(nodes),
                None => lists.push((name, nodes)),
            }
        }
        for (name, nodes) in lists {
            self.nodes.owner = Fingerprint::of("!").and(name);
            put!(self, MetadataName(name), " = !{", List(nodes), "}\n");
        }
    }

    /// They stand in the order of their numbers, so that a new one moves no other.
    pub(crate) fn numbered_nodes(&mut self) {
        let text = std::mem::take(&mut self.out);
        let mut lines = Vec::new();
        while let Some(&(node, owner)) = self.nodes.in_order.get(lines.len()) {
            self.nodes.owner = owner;
            let (contents, start) = (self.nodes.get(node), self.out.len());
            let number = self.nodes.number(node);
            let distinct = contents.is_distinct.then_some("distinct ");
            put!(self, "!", number, " = ", distinct);
            self.node_contents(&contents);
            put!(self, "\n");
            lines.push((number, start..self.out.len()));
        }
        lines.sort_unstable_by_key(|line| line.0);
        let unsorted = std::mem::replace(&mut self.out, text);
        self.out
            .extend(lines.into_iter().map(|line| &unsorted[line.1]));
    }
}

/// Whether `version` knows a field of a specialised node.
pub(crate) fn is_known(kind: &str, label: &str, version: LlvmVersion) -> bool {
    let since = match (kind, label) {
        (_, "num_extra_inhabitants") | ("DICompositeType", "specification") => LlvmVersion::V20,
        (_, "atomGroup" | "atomRank" | "keyInstructions" | "enumKind" | "bitStride")
        | ("DILabel", "column" | "isArtificial" | "coroSuspendIdx") => LlvmVersion::V21,
        (_, "dataSize" | "sourceLanguageVersion") => LlvmVersion::V22,
        _ => LlvmVersion::V19,
    };
    since <= version
}
