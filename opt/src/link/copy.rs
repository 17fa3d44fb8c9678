//! Copying symbols from one module to another, with all the handles in them.

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use ompir_ir::{
    Attachments, Attribute, AttributeList, Body, Const, ConstKind, InlineAsm, Metadata,
    MetadataNode, MetadataOperand, Module, Name, Op, Scope, Signature, SourceLoc, Symbol, Type,
    TypeKind, Visibility,
};

use super::resolve::{Resolution, Take};

/// Carries out `plan`. Gives the symbols that it defined.
pub(super) fn apply(
    destination: &mut Module,
    source: &Module,
    plan: &[(Symbol, Resolution)],
    take: Take,
) -> Vec<Symbol> {
    let mut copier = Copier {
        from: source,
        to: destination,
        symbols: HashMap::new(),
        types: HashMap::new(),
        constants: Vec::new(),
        nodes: SecondaryMap::new(),
        unfilled_nodes: Vec::new(),
    };
    copier.copy_types();
    let mut superseded = HashMap::new();
    for &(symbol, resolution) in plan {
        let place = copier.make_place(symbol, resolution, &mut superseded);
        copier.symbols.insert(symbol, place);
    }
    copier.copy_constants();
    let mut defined = Vec::new();
    for &(symbol, resolution) in plan {
        match resolution {
            Resolution::Keep(_) => {}
            Resolution::Append(array) => copier.append(symbol, array),
            Resolution::Add | Resolution::Replace(_) => {
                copier.fill(symbol);
                defined.extend((!source.is_declaration(symbol)).then(|| copier.symbols[&symbol]));
            }
        }
    }
    copier.copy_named_metadata(take);
    copier.fill_nodes();
    destination
        .header
        .assembly
        .extend_from_slice(&source.header.assembly);
    if !superseded.is_empty() {
        destination.replace_constants(&superseded);
    }
    defined
}

struct Copier<'a> {
    from: &'a Module,
    to: &'a mut Module,
    symbols: HashMap<Symbol, Symbol>,
    types: HashMap<Type, Type>,
    /// By the index of the original; `None` for what refers to a symbol that is not linked.
    constants: Vec<Option<Const>>,
    nodes: SecondaryMap<Metadata, Option<Metadata>>,
    /// Nodes may form cycles, so they are made empty and filled in at the end.
    unfilled_nodes: Vec<(Metadata, Metadata)>,
}

impl Copier<'_> {
    fn name(&self, name: Name) -> Name {
        self.to.name(self.from.text(name))
    }

    fn ty(&self, ty: Type) -> Type {
        self.types.get(&ty).copied().unwrap_or(ty)
    }

    fn copy_types(&mut self) {
        for ty in self.from.composite_types() {
            let copy = match self.from.type_kind(ty) {
                TypeKind::Array(element, len) => self.to.array_type(self.ty(element), len),
                TypeKind::Vector(element, len) => self.to.vector_type(self.ty(element), len),
                TypeKind::Opaque(name) => self.to.opaque_type(self.from.text(name)),
                TypeKind::Struct(parts) => {
                    let name = parts.name.map(|name| self.from.text(name));
                    self.to.struct_type_with(
                        name,
                        parts.fields.iter().map(|&field| self.ty(field)),
                        parts.packing,
                    )
                }
                TypeKind::Function(signature) => {
                    let params = signature.params.iter().map(|&param| self.ty(param));
                    let mut copy = Signature::new(self.ty(signature.result), params);
                    copy.is_variadic = signature.is_variadic;
                    self.to.function_type(copy)
                }
                _ => ty,
            };
            self.types.insert(ty, copy);
        }
    }

    /// The symbol of the destination that stands for `symbol`, made if need be.
    fn make_place(
        &mut self,
        symbol: Symbol,
        resolution: Resolution,
        superseded: &mut HashMap<Const, Const>,
    ) -> Symbol {
        let (name, data) = (self.from.symbol_name(symbol), self.from.symbol(symbol));
        match resolution {
            Resolution::Keep(place) | Resolution::Append(place) => place,
            Resolution::Replace(place)
                if std::mem::discriminant(&place) == std::mem::discriminant(&symbol) =>
            {
                place
            }
            Resolution::Replace(other_kind) => {
                self.to.remove_symbol(other_kind);
                let place = self.add_symbol(symbol);
                superseded.insert(self.to.address_of(other_kind), self.to.address_of(place));
                place
            }
            Resolution::Add => {
                // A name that others can see is worth more than a local one, which steps aside.
                if let Some(local) = self
                    .to
                    .find_symbol(name)
                    .filter(|_| !data.linkage.is_local())
                {
                    self.to.rename(local, &format!("{name}.local"));
                }
                self.add_symbol(symbol)
            }
        }
    }

    fn add_symbol(&mut self, symbol: Symbol) -> Symbol {
        let (name, space) = (
            self.from.symbol_name(symbol),
            self.from.symbol(symbol).space,
        );
        let ty = self.ty(match symbol {
            Symbol::Func(func) => self.from[func].ty,
            Symbol::Global(global) => self.from[global].ty,
            Symbol::Alias(alias) => self.from[alias].ty,
        });
        let place: Symbol = match symbol {
            Symbol::Func(_) => self.to.add_function(name, ty).into(),
            Symbol::Global(_) => self.to.add_global(name, ty).into(),
            Symbol::Alias(_) => {
                let null = self.to.const_zero(Type::ptr(space));
                self.to.add_alias(name, ty, null).into()
            }
        };
        self.to.symbol_mut(place).space = space;
        place
    }

    fn copy_constants(&mut self) {
        for constant in self.from.constants() {
            let copy = self.copy_constant(constant);
            self.constants.push(copy);
        }
    }

    fn copy_constant(&mut self, constant: Const) -> Option<Const> {
        let parts = |copier: &Self, parts: &[Const]| {
            parts
                .iter()
                .map(|part| copier.constants[part.index()])
                .collect::<Option<Box<[Const]>>>()
        };
        let kind = match self.from.const_kind(constant) {
            ConstKind::Aggregate(members) => ConstKind::Aggregate(parts(self, members)?),
            ConstKind::Expr(op, flags, operands) => {
                ConstKind::Expr(self.op(*op), *flags, parts(self, operands)?)
            }
            ConstKind::Symbol(symbol) => ConstKind::Symbol(*self.symbols.get(symbol)?),
            ConstKind::InlineAsm(asm) => ConstKind::InlineAsm(InlineAsm {
                text: self.name(asm.text),
                constraints: self.name(asm.constraints),
                ..*asm
            }),
            &ConstKind::Metadata(node) => ConstKind::Metadata(self.node(node)),
            plain => plain.clone(),
        };
        Some(
            self.to
                .constant(self.ty(self.from.const_type(constant)), kind),
        )
    }

    fn constant(&self, constant: Const) -> Const {
        self.constants[constant.index()].expect("all that a linked symbol refers to is linked")
    }

    fn attributes(&self, list: AttributeList) -> AttributeList {
        let copy = |attribute| match attribute {
            Attribute::Typed(kind, ty) => Attribute::Typed(kind, self.ty(ty)),
            Attribute::String(key, value) => Attribute::String(self.name(key), self.name(value)),
            Attribute::Bundle(tag, count) => Attribute::Bundle(self.name(tag), count),
            Attribute::Other(text) => Attribute::Other(self.name(text)),
            plain => plain,
        };
        self.to.attribute_list(
            self.from
                .attribute_entries(list)
                .iter()
                .map(|&(place, attribute)| (place, copy(attribute))),
        )
    }

    fn node(&mut self, node: Metadata) -> Metadata {
        *self.nodes[node].get_or_insert_with(|| {
            let copy = self.to.add_metadata(MetadataNode::default());
            self.unfilled_nodes.push((node, copy));
            copy
        })
    }

    fn fill_nodes(&mut self) {
        while let Some((node, copy)) = self.unfilled_nodes.pop() {
            let mut contents = self.from.metadata(node).clone();
            contents.kind = contents.kind.map(|kind| self.name(kind));
            for (label, operand) in &mut contents.operands {
                *label = label.map(|label| self.name(label));
                *operand = match *operand {
                    MetadataOperand::Node(node) => MetadataOperand::Node(self.node(node)),
                    MetadataOperand::String(text) => MetadataOperand::String(self.name(text)),
                    MetadataOperand::Literal(text) => MetadataOperand::Literal(self.name(text)),
                    MetadataOperand::Const(constant) => self.constants[constant.index()]
                        .map_or(MetadataOperand::Null, MetadataOperand::Const),
                    plain => plain,
                };
            }
            *self.to.metadata_mut(copy) = contents;
        }
    }

    fn attachments(&mut self, list: Attachments) -> Attachments {
        if list == Attachments::EMPTY {
            return list;
        }
        let entries: Vec<_> = self
            .from
            .attachment_entries(list)
            .iter()
            .map(|&(kind, node)| (self.name(kind), self.node(node)))
            .collect();
        self.to.attachments(&entries)
    }

    /// Lists are joined, except that a module flag keeps its first value. Of a library, only the
    /// lists that its debug information needs are taken.
    fn copy_named_metadata(&mut self, take: Take) {
        let flag_key = |module: &Module, node| Some(module.as_flag(node)?.0.to_owned());
        let flag_number = |module: &Module, node| module.metadata_number(module.as_flag(node)?.1);
        for (list, nodes) in self.from.named_metadata() {
            let (name, is_flags) = (
                self.name(*list),
                self.from.text(*list) == ompir_ir::syntax::MODULE_FLAGS,
            );
            if take == Take::OnlyNeeded && !is_flags && self.from.text(*list) != "llvm.dbg.cu" {
                continue;
            }
            let index = self
                .to
                .named_metadata()
                .iter()
                .position(|entry| entry.0 == name)
                .unwrap_or_else(|| {
                    self.to.named_metadata_mut().push((name, Vec::new()));
                    self.to.named_metadata().len() - 1
                });
            let set_flags: Vec<Option<String>> = self.to.named_metadata()[index]
                .1
                .iter()
                .filter(|_| is_flags)
                .map(|&node| flag_key(self.to, node))
                .collect();
            for &node in nodes {
                let key = flag_key(self.from, node).filter(|_| is_flags);
                let place = set_flags
                    .iter()
                    .position(|set| set.is_some() && *set == key);
                let earlier = place.map(|place| self.to.named_metadata()[index].1[place]);
                // Code for the oldest version decides whether the back end can take the whole.
                let is_older = |earlier| {
                    key.as_ref()
                        .is_some_and(|key| key.ends_with("_code_object_version"))
                        && flag_number(self.from, node) < flag_number(self.to, earlier)
                };
                if earlier.is_none_or(is_older) {
                    let copy = self.node(node);
                    let nodes = &mut self.to.named_metadata_mut()[index].1;
                    match place {
                        Some(place) => nodes[place] = copy,
                        None => nodes.push(copy),
                    }
                }
            }
        }
    }

    fn loc(&mut self, loc: Option<SourceLoc>) -> Option<SourceLoc> {
        let position = self.from.source_position(loc?);
        let scope = position.scope.map(|scope| self.node(scope));
        let file = self.from.text(position.file);
        let loc = self.to.source_loc(file, position.line, position.column);
        Some(self.to.scoped_loc(loc, scope))
    }

    fn scope(&self, scope: Scope) -> Scope {
        if let Scope::Other(name) = scope {
            Scope::Other(self.name(name))
        } else {
            scope
        }
    }

    fn op(&mut self, mut op: Op) -> Op {
        if let Op::Alloca(ty, _) | Op::Gep(ty) | Op::Call(ty, _) | Op::Invoke(ty, _) = &mut op {
            *ty = self.ty(*ty);
        }
        match &mut op {
            Op::Load(access)
            | Op::Store(access)
            | Op::AtomicRmw(_, access)
            | Op::CmpXchg(access, _) => access.scope = self.scope(access.scope),
            Op::Fence(_, scope) => *scope = self.scope(*scope),
            Op::ExtractValue(path) | Op::InsertValue(path) => {
                *path = self.to.path(self.from.path_indices(*path))
            }
            Op::Call(_, site) | Op::Invoke(_, site) | Op::Intrinsic(_, site) => {
                site.attributes = self.attributes(site.attributes)
            }
            Op::DebugRecord(_, node) => *node = self.node(*node),
            _ => {}
        }
        op
    }

    fn body(&mut self, original: &Body) -> Body {
        let mut body = original.clone();
        body.compact();
        body.map_constants(|constant| self.constant(constant));
        for inst in body.params().chain(body.all_insts()).collect::<Vec<_>>() {
            body.set_op(inst, self.op(body.op(inst)));
            body.set_type(inst, self.ty(body.ty(inst)));
            let details = body.details_mut(inst);
            (details.name, details.loc) = (
                details.name.map(|name| self.name(name)),
                self.loc(details.loc),
            );
            details.metadata = self.attachments(details.metadata);
        }
        for block in body.blocks().collect::<Vec<_>>() {
            body.set_block_name(block, body.block_name(block).map(|name| self.name(name)));
        }
        body
    }

    /// Gives the place of `symbol` everything but its name.
    fn fill(&mut self, symbol: Symbol) {
        let (place, data) = (self.symbols[&symbol], self.from.symbol(symbol));
        let section = data.section.map(|name| self.name(name));
        let comdat = data.comdat.map(|comdat| ompir_ir::Comdat {
            name: self.name(comdat.name),
            ..comdat
        });
        let metadata = self.attachments(data.metadata);
        let copy = self.to.symbol_mut(place);
        (copy.section, copy.comdat, copy.metadata) = (section, comdat, metadata);
        copy.is_unnamed = data.is_unnamed;
        copy.dll_storage = data.dll_storage;
        copy.linkage = data.linkage;
        copy.is_dso_local = data.is_dso_local;
        copy.unnamed_addr = data.unnamed_addr;
        copy.align = data.align;
        copy.origin = data.origin;
        if data.visibility != Visibility::Default {
            copy.visibility = data.visibility;
        }
        match (symbol, place) {
            (Symbol::Func(func), Symbol::Func(place)) => {
                let original = &self.from[func];
                self.to[place].body = original.body.as_ref().map(|body| self.body(body));
                self.to[place].ty = self.ty(original.ty);
                self.to[place].attributes = self.attributes(original.attributes);
                self.to[place].personality = original.personality.map(|found| self.constant(found));
                self.to[place].loc = self.loc(original.loc);
                self.to[place].conv = original.conv;
                self.to[place].launch_bounds = original.launch_bounds;
            }
            (Symbol::Global(global), Symbol::Global(place)) => {
                let original = &self.from[global];
                self.to[place].ty = self.ty(original.ty);
                self.to[place].initializer = original.initializer.map(|value| self.constant(value));
                self.to[place].is_constant = original.is_constant;
                self.to[place].is_externally_initialized = original.is_externally_initialized;
                self.to[place].thread_local = original.thread_local;
                self.to[place].attributes = self.attributes(original.attributes);
            }
            (Symbol::Alias(alias), Symbol::Alias(place)) => {
                self.to[place].ty = self.ty(self.from[alias].ty);
                self.to[place].aliasee = self.constant(self.from[alias].aliasee);
                self.to[place].is_ifunc = self.from[alias].is_ifunc;
                self.to[place].thread_local = self.from[alias].thread_local;
            }
            _ => unreachable!("a place is of its symbol's kind"),
        }
    }

    fn append(&mut self, symbol: Symbol, array: Symbol) {
        let (Symbol::Global(theirs), Symbol::Global(ours)) = (symbol, array) else {
            unreachable!("only variables append")
        };
        let TypeKind::Array(element, _) = self.to.type_kind(self.to[ours].ty) else {
            unreachable!("only arrays append")
        };
        let parts = [
            self.to[ours].initializer,
            self.from[theirs]
                .initializer
                .map(|value| self.constant(value)),
        ];
        let module = &*self.to;
        let elements: Vec<Const> = parts
            .into_iter()
            .flatten()
            .flat_map(|part| (0..).map_while(move |index| module.const_member(part, index)))
            .collect();
        let joined = module.const_array(element, &elements);
        (self.to[ours].ty, self.to[ours].initializer) = (self.to.const_type(joined), Some(joined));
    }
}
