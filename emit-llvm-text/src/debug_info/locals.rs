//! The locals and scopes that a builder described, as those of the function that they ended up in.

use hashbrown::{HashMap, HashSet};
use ompir_ir::{Body, DebugRecordKind, Func, Holder, Inst, Local, Metadata, MetadataOperand, Op};

use super::Subprogram;
use crate::body::Typed;
use crate::output::put;
use crate::printer::Printer;

/// What is known of the function that is being printed.
#[derive(Default)]
pub(super) struct SourceLocals {
    /// The scopes that hold a local. Any other is not worth a block.
    inhabited: HashSet<Metadata>,
    blocks: HashMap<Metadata, Metadata>,
    /// The record that has each parameter's number. LLVM refuses a second.
    params: HashMap<u16, Op>,
}

impl Printer<'_> {
    pub(crate) fn start_source_locals(&mut self, body: &Body) {
        let module = self.module;
        if !module.has_described_locals() {
            return;
        }
        let records = body
            .all_insts()
            .filter(|&inst| module.local_of(body.op(inst)).is_some());
        let scope = |inst| module.source_position(body.details(inst).loc?).scope;
        self.debug_info.locals = SourceLocals {
            inhabited: records.filter_map(scope).collect(),
            ..SourceLocals::default()
        };
    }

    /// The lexical block or the subprogram that stands for a builder's `scope`.
    pub(super) fn block_for(
        &mut self,
        subprogram: Subprogram,
        scope: Option<Metadata>,
    ) -> Metadata {
        let (module, blocks) = (self.module, &self.debug_info.locals.blocks);
        let outwards = std::iter::successors(scope, |&scope| module.outer_scope(scope));
        let (mut block, mut new) = (subprogram.node, Vec::new());
        for scope in outwards {
            if let Some(&known) = blocks.get(&scope) {
                block = known;
                break;
            }
            new.push(scope);
        }
        for scope in new.into_iter().rev() {
            if self.debug_info.locals.inhabited.contains(&scope) {
                let file = subprogram.file.map(|path| ("file", self.file(path)));
                let outer = ("scope", MetadataOperand::Node(block));
                block = self.make_node("DILexicalBlock", [outer].into_iter().chain(file));
            }
            self.debug_info.locals.blocks.insert(scope, block);
        }
        block
    }

    pub(super) fn local_record(
        &mut self,
        func: Func,
        body: &Body,
        inst: Inst,
        kind: DebugRecordKind,
        local: Local,
    ) {
        let (module, op) = (self.module, body.op(inst));
        let subprogram = self.debug_info.subprograms[func];
        let Some((subprogram, loc)) = subprogram.zip(body.details(inst).loc) else {
            return;
        };
        let position = module.source_position(loc);
        let params = &mut self.debug_info.locals.params;
        let number = local
            .param
            .filter(|&number| *params.entry(number).or_insert(op) == op);
        let scope = self.block_for(subprogram, position.scope.filter(|_| number.is_none()));
        let fields = [
            ("name", MetadataOperand::String(local.name)),
            ("scope", MetadataOperand::Node(scope)),
            ("file", self.file(position.file)),
            ("line", module.literal_operand(position.line)),
            ("type", local.ty),
        ];
        let number = number.map(|number| ("arg", module.literal_operand(number)));
        let variable = self.make_node("DILocalVariable", fields.into_iter().chain(number));
        let steps = (local.holder == Holder::SlotOfAddress).then_some("DW_OP_deref");
        let holder = Typed(body, body.operand(inst, 0));
        put!(self, "    ", kind.keyword(), "(", holder, ", ", variable);
        put!(self, ", !DIExpression(", steps, "), ");
        self.location(subprogram, loc);
        put!(self, ")\n");
    }
}
