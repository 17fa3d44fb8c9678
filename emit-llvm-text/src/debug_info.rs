//! Debug locations and records.
//!
//! Debug metadata that was read is printed as long as it still belongs to its function. Where
//! there is none, or code has moved to another function, it is made from [`SourceLoc`]s and from
//! what a builder described.

mod locals;

use cranelift_entity::SecondaryMap;
use hashbrown::{HashMap, HashSet};
use ompir_ir::{
    Attachments, Body, DebugRecordKind, Func, Global, Inst, Metadata, MetadataNode,
    MetadataOperand, Name, SourceLoc, System, Target, Type, Value, syntax,
};

use self::locals::SourceLocals;
use crate::body::Typed;
use crate::output::{List, put, separator};
use crate::printer::Printer;

#[derive(Default)]
pub(crate) struct DebugInfo {
    subprograms: SecondaryMap<Func, Option<Subprogram>>,
    /// The compile unit of the subprograms that were made up.
    unit: Option<Metadata>,
    /// What stands for each description of a global; nothing on a GPU.
    pub(crate) globals: HashMap<(Global, Metadata), Option<Metadata>>,
    /// Those of them that the made-up unit lists.
    listed_globals: Vec<Metadata>,
    locals: SourceLocals,
    /// The subprogram that a location or a scope finally lies in.
    owners: HashMap<Metadata, Option<Metadata>>,
}

#[derive(Clone, Copy)]
struct Subprogram {
    node: Metadata,
    file: Option<Name>,
}

impl Printer<'_> {
    pub(crate) fn plan_debug_info(&mut self) {
        let module = self.module;
        let first_global_file = self.complete_globals();
        let mut claimed = HashSet::new();
        for func in module.functions() {
            let function = &module[func];
            let attached = module.attachment(function.symbol.metadata, "dbg");
            // A definition has a distinct subprogram, which a copy of it cannot share. Any other
            // is a builder's description.
            let description = attached.filter(|&node| !module.metadata(node).is_distinct);
            let own = match function.body {
                Some(_) => attached.filter(|&node| description.is_none() && claimed.insert(node)),
                None => description,
            };
            let subprogram = match (own, &function.body) {
                (Some(node), _) => Some(Subprogram {
                    node,
                    file: function.loc.map(|loc| module.source_position(loc).file),
                }),
                (None, Some(body)) => {
                    let loc = function
                        .loc
                        .or_else(|| body.all_insts().find_map(|inst| body.details(inst).loc));
                    loc.map(|loc| self.make_subprogram(func, loc, description))
                }
                (None, None) => None,
            };
            if let (Some(subprogram), Some(_)) = (subprogram, &function.body) {
                let name = self.printed_name(func.into());
                self.nodes.identify(subprogram.node, name);
            }
            self.debug_info.subprograms[func] = subprogram;
        }
        if let Some(file) = first_global_file {
            self.unit(file);
        }
    }

    /// Completes what a builder said of globals, and gives the file of the first.
    fn complete_globals(&mut self) -> Option<MetadataOperand> {
        let (module, mut first_file) = (self.module, None);
        for global in module.globals() {
            let Some(description) = module.attachment(module[global].symbol.metadata, "dbg") else {
                continue;
            };
            let field = |label| module.field(description, label);
            let (Some(MetadataOperand::String(path)), Some(name), Some(line), Some(ty)) =
                (field("file"), field("name"), field("line"), field("type"))
            else {
                continue;
            };
            let completed = (!module.is_for_gpu()).then(|| {
                let file = self.file(path);
                first_file.get_or_insert(file);
                let is_local = module[global].symbol.linkage.is_local();
                let is_definition = !module.is_declaration(global);
                let fields = [
                    ("name", name),
                    ("file", file),
                    ("line", line),
                    ("type", ty),
                    ("isLocal", module.literal_operand(is_local)),
                    ("isDefinition", module.literal_operand(is_definition)),
                ];
                let fields = [
                    ("var", self.make_operand("DIGlobalVariable", fields)),
                    ("expr", self.make_operand("DIExpression", [])),
                ];
                self.make_node("DIGlobalVariableExpression", fields)
            });
            self.debug_info.listed_globals.extend(completed);
            let key = (global, description);
            self.debug_info.globals.insert(key, completed);
        }
        first_file
    }

    pub(crate) fn subprogram(&self, func: Func) -> Option<Metadata> {
        self.debug_info.subprograms[func].map(|subprogram| subprogram.node)
    }

    fn make_node<'a>(
        &mut self,
        kind: &str,
        fields: impl IntoIterator<Item = (&'a str, MetadataOperand)>,
    ) -> Metadata {
        let mut node = self.module.debug_node(kind, fields);
        node.is_distinct = matches!(
            kind,
            "DICompileUnit" | "DISubprogram" | "DILexicalBlock" | "DIGlobalVariable"
        );
        self.nodes.add(node)
    }

    fn make_operand<'a>(
        &mut self,
        kind: &str,
        fields: impl IntoIterator<Item = (&'a str, MetadataOperand)>,
    ) -> MetadataOperand {
        MetadataOperand::Node(self.make_node(kind, fields))
    }

    fn file(&mut self, path: Name) -> MetadataOperand {
        let fields = [
            ("filename", MetadataOperand::String(path)),
            ("directory", self.module.string_operand("")),
        ];
        self.make_operand("DIFile", fields)
    }

    fn make_subprogram(
        &mut self,
        func: Func,
        loc: SourceLoc,
        description: Option<Metadata>,
    ) -> Subprogram {
        let module = self.module;
        let described = |label| module.field(description?, label);
        let position = module.source_position(loc);
        let file = self.file(position.file);
        let name = described("name").unwrap_or(module.string_operand(module.symbol_name(func)));
        let ty = described("type").unwrap_or_else(|| {
            let types = MetadataOperand::Node(self.nodes.add(MetadataNode::default()));
            self.make_operand("DISubroutineType", [("types", types)])
        });
        let fields = [
            ("name", name),
            ("scope", file),
            ("file", file),
            ("line", module.literal_operand(position.line)),
            ("type", ty),
            ("scopeLine", module.literal_operand(position.line)),
            ("spFlags", module.literal_operand("DISPFlagDefinition")),
            ("unit", MetadataOperand::Node(self.unit(file))),
        ];
        let flags = described("flags").map(|flags| ("flags", flags));
        Subprogram {
            node: self.make_node("DISubprogram", fields.into_iter().chain(flags)),
            file: Some(position.file),
        }
    }

    /// The made-up compile unit, which is named after the first `file` that needs it.
    fn unit(&mut self, file: MetadataOperand) -> Metadata {
        let module = self.module;
        if let Some(unit) = self.debug_info.unit {
            return unit;
        }
        // Anything more than `.loc` directives would make ptxas give up optimising.
        let emission = if module.target() == Some(Target::Nvptx) {
            "DebugDirectivesOnly"
        } else {
            "FullDebug"
        };
        let mut fields = vec![
            ("language", module.literal_operand("DW_LANG_C99")),
            ("file", file),
            ("producer", module.string_operand("ompir")),
            ("emissionKind", module.literal_operand(emission)),
        ];
        let globals = std::mem::take(&mut self.debug_info.listed_globals);
        if !globals.is_empty() {
            let list = MetadataNode::tuple(globals.into_iter().map(MetadataOperand::Node));
            fields.push(("globals", MetadataOperand::Node(self.nodes.add(list))));
        }
        let unit = self.make_node("DICompileUnit", fields);
        *self.debug_info.unit.insert(unit)
    }

    /// What the made-up compile unit adds to the module's named metadata.
    pub(crate) fn line_table_lists(&mut self) -> Vec<(&'static str, Vec<Metadata>)> {
        const WARN_ON_CONFLICT: i128 = 2;
        let module = self.module;
        let Some(unit) = self.debug_info.unit else {
            return Vec::new();
        };
        let is_windows = module.target().map(Target::system) == Some(System::Windows);
        let format = is_windows.then_some(("CodeView", 1));
        let int = |value| MetadataOperand::Const(module.const_int(Type::I32, value));
        let mut flags = Vec::new();
        for (key, value) in [("Debug Info Version", 3)].into_iter().chain(format) {
            if module.flag(key).is_none() {
                let flag = [
                    int(WARN_ON_CONFLICT),
                    module.string_operand(key),
                    int(value),
                ];
                flags.push(self.nodes.add(MetadataNode::tuple(flag)));
            }
        }
        vec![("llvm.dbg.cu", vec![unit]), (syntax::MODULE_FLAGS, flags)]
    }

    /// Whether `location` lies in the subprogram of `func`, through any inlining. LLVM lets a
    /// function that has none keep the locations of what was inlined into it.
    fn belongs_to(&mut self, func: Func, location: Metadata) -> bool {
        let Some(subprogram) = self.subprogram(func) else {
            return true;
        };
        let (module, owners) = (self.module, &mut self.debug_info.owners);
        let outer = |node| {
            module
                .node_field(node, "inlinedAt")
                .or_else(|| module.node_field(node, "scope"))
        };
        let (mut next, mut path) = (outer(location), Vec::new());
        let owner = loop {
            let Some(node) = next else { break None };
            if let Some(&known) = owners.get(&node) {
                break known;
            }
            // Noting the node first ends any cycle.
            owners.insert(node, None);
            path.push(node);
            if module.metadata_kind(node) == Some("DISubprogram") {
                break Some(node);
            }
            next = outer(node);
        };
        owners.extend(path.into_iter().map(|node| (node, owner)));
        owner == Some(subprogram)
    }

    /// Whether an instruction with these attachments is still where the front end put it.
    fn has_own_metadata(&mut self, func: Func, attachments: Attachments) -> bool {
        let module = self.module;
        self.subprogram(func) == module.attachment(module[func].symbol.metadata, "dbg")
            && module
                .attachment(attachments, "dbg")
                .is_none_or(|location| self.belongs_to(func, location))
    }

    /// Whether the locations that a loop's properties list are in `func`.
    fn loop_belongs_to(&mut self, func: Func, properties: Metadata) -> bool {
        let module = self.module;
        let operands = module.metadata(properties).operands.iter();
        operands
            .filter_map(|operand| operand.1.as_node())
            .all(|node| module.metadata(node).kind.is_none() || self.belongs_to(func, node))
    }

    #[inline]
    pub(crate) fn instruction_attachments(&mut self, func: Func, body: &Body, inst: Inst) {
        let module = self.module;
        let attachments = body.details(inst).metadata;
        if let Some(subprogram) = self.debug_info.subprograms[func] {
            let location = module.attachment(attachments, "dbg");
            match location.filter(|&location| self.belongs_to(func, location)) {
                Some(location) => {
                    put!(self, ", !dbg ");
                    self.attached_node(location);
                }
                None => self.made_up_location(subprogram, body, inst),
            }
        }
        if attachments == Attachments::EMPTY {
            return;
        }
        for &(kind, node) in module.attachment_entries(attachments) {
            match module.text(kind) {
                "dbg" if self.subprogram(func).is_some() => {}
                "DIAssignID" if !self.has_own_metadata(func, attachments) => {}
                "llvm.loop" if !self.loop_belongs_to(func, node) => {}
                _ => self.attachment(", ", kind, node),
            }
        }
    }

    fn made_up_location(&mut self, subprogram: Subprogram, body: &Body, inst: Inst) {
        let module = self.module;
        let Some(loc) = body.details(inst).loc else {
            // LLVM wants some location on a call that it might inline.
            if let Some(callee) = module.direct_callee(body, inst)
                && !module.is_declaration(callee)
                && !module[callee].symbol.linkage.is_interposable()
                && self.subprogram(callee).is_some()
            {
                let scope = subprogram.node;
                put!(self, ", !dbg !DILocation(line: 0, scope: ", scope, ")");
            }
            return;
        };
        put!(self, ", !dbg ");
        self.location(subprogram, loc);
    }

    fn location(&mut self, subprogram: Subprogram, loc: SourceLoc) {
        let position = self.module.source_position(loc);
        let mut scope = self.block_for(subprogram, position.scope);
        if subprogram.file != Some(position.file) {
            let fields = [
                ("scope", MetadataOperand::Node(scope)),
                ("file", self.file(position.file)),
                ("discriminator", self.module.literal_operand(0)),
            ];
            scope = self.make_node("DILexicalBlockFile", fields);
        }
        // LLVM has 16 bits for a column.
        let column = u16::try_from(position.column).map_or(0, u32::from);
        put!(self, "!DILocation(line: ", position.line);
        put!(self, ", column: ", column, ", scope: ", scope, ")");
    }

    pub(crate) fn debug_record(
        &mut self,
        func: Func,
        body: &Body,
        inst: Inst,
        kind: DebugRecordKind,
        arguments: Metadata,
    ) {
        if let Some(local) = self.module.local_of(body.op(inst)) {
            return self.local_record(func, body, inst, kind, local);
        }
        let arguments = &self.module.metadata(arguments).operands;
        if matches!(arguments.last(), Some(&(_, MetadataOperand::Node(location))) if self.belongs_to(func, location))
        {
            put!(self, "    ", kind.keyword());
            self.record_arguments(body, arguments, &mut body.operands(inst).iter());
            put!(self, "\n");
        }
    }

    fn record_arguments(
        &mut self,
        body: &Body,
        arguments: &[(Option<Name>, MetadataOperand)],
        values: &mut std::slice::Iter<'_, Value>,
    ) {
        let module = self.module;
        let is_list = |node| module.metadata_kind(node) == Some(syntax::ARGUMENT_LIST);
        put!(self, "(");
        for (index, &(_, argument)) in arguments.iter().enumerate() {
            put!(self, separator(index));
            match argument {
                MetadataOperand::Node(list) if index == 0 && is_list(list) => {
                    let listed = values.take(module.metadata(list).operands.len());
                    let listed = List(listed.map(|&value| Typed(body, value)));
                    put!(self, "!", syntax::ARGUMENT_LIST, "(", listed, ")");
                }
                MetadataOperand::Node(node)
                    if index + 1 == arguments.len()
                        || module.metadata(node).operands.is_empty() =>
                {
                    self.attached_node(node)
                }
                MetadataOperand::Node(node) => put!(self, node),
                _ => match values.next() {
                    Some(&value) => put!(self, Typed(body, value)),
                    None => put!(self, "!{}"),
                },
            }
        }
        put!(self, ")");
    }
}
