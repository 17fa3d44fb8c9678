//! A function's body: its instructions, their uses, and their order in blocks.
//!
//! An instruction is created apart from the layout and then placed. Handles are never reused,
//! so side tables stay valid while a pass edits; [`Body::compact`] drops what was removed.

mod compact;
mod control;
mod layout;
mod operands;

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;

use self::layout::Layout;
pub use self::operands::Use;
use self::operands::{Span, UseLink};
use crate::{
    Attachments, Block, Error, ErrorKind, Flags, Inst, Module, Name, Op, Origin, SourceLoc, Type,
    Value, ValueKind,
};

/// The instructions and blocks of one function.
#[derive(Clone, Debug, Default)]
pub struct Body {
    insts: PrimaryMap<Inst, InstData>,
    details: PrimaryMap<Inst, InstDetails>,
    block_names: PrimaryMap<Block, Option<Name>>,
    param_count: u32,
    operands: Vec<Value>,
    /// Parallel to `operands`.
    use_links: Vec<UseLink>,
    block_operands: Vec<Block>,
    layout: Layout,
}

#[derive(Clone, Debug)]
struct InstData {
    op: Op,
    ty: Type,
    flags: Flags,
    operands: Span,
    blocks: Span,
    first_use: PackedOption<operands::Slot>,
}

/// What an instruction carries that does not decide its result.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub struct InstDetails {
    /// The result's name. It need not be unique.
    pub name: Option<Name>,
    /// Its metadata.
    pub metadata: Attachments,
    /// Its place in the program's source, for line tables.
    pub loc: Option<SourceLoc>,
    /// Where it was made, for errors.
    pub origin: Origin,
}

impl Body {
    /// A body with parameters of these types, and no block yet.
    pub fn new(params: &[Type]) -> Self {
        let mut body = Self {
            param_count: params.len() as u32,
            ..Self::default()
        };
        for (index, &ty) in params.iter().enumerate() {
            body.create_inst(Op::Param(index as u32), ty, &[], &[]);
        }
        body
    }

    /// The parameters.
    pub fn params(&self) -> impl ExactSizeIterator<Item = Inst> + Clone + use<> {
        (0..self.param_count).map(Inst::from_u32)
    }

    /// The parameter of this number, if there is one.
    pub fn param(&self, index: usize) -> Option<Inst> {
        self.params().nth(index)
    }

    /// How many instructions have been created: a bound for side tables.
    pub fn inst_capacity(&self) -> usize {
        self.insts.len()
    }

    /// How many blocks have been created: a bound for side tables.
    pub fn block_capacity(&self) -> usize {
        self.block_names.len()
    }

    /// Creates an instruction that is not yet in a block. `ty` is [`Type::VOID`] if it has no result.
    pub fn create_inst(&mut self, op: Op, ty: Type, operands: &[Value], blocks: &[Block]) -> Inst {
        let (flags, first_use) = (Flags::empty(), None.into());
        let inst = self.insts.push(InstData {
            op,
            ty,
            flags,
            operands: Span::default(),
            blocks: Span::default(),
            first_use,
        });
        self.details.push(InstDetails::default());
        self.layout.add_inst();
        self.set_operands(inst, operands);
        self.set_block_operands(inst, blocks);
        inst
    }

    /// Creates an instruction with the operation, type, flags and details of `original`, which
    /// is in another body of the same module.
    #[doc(hidden)]
    pub fn create_inst_like(
        &mut self,
        source: &Body,
        original: Inst,
        operands: &[Value],
        blocks: &[Block],
    ) -> Inst {
        let inst = self.create_inst(source.op(original), source.ty(original), operands, blocks);
        self.insts[inst].flags = source.flags(original);
        self.details[inst] = source.details[original];
        inst
    }

    /// Creates a copy of `original` that is not yet in a block.
    pub fn duplicate_inst(&mut self, original: Inst) -> Inst {
        let operands = self.operand_list(original);
        let blocks: smallvec::SmallVec<[Block; 4]> = self.block_operands(original).into();
        let inst = self.create_inst(self.op(original), self.ty(original), &operands, &blocks);
        self.insts[inst].flags = self.flags(original);
        self.details[inst] = self.details[original];
        inst
    }

    /// Creates a block that is not yet in the layout.
    pub fn create_block(&mut self, name: Option<Name>) -> Block {
        self.layout.add_block();
        self.block_names.push(name)
    }

    /// What `inst` does.
    #[inline]
    pub fn op(&self, inst: Inst) -> Op {
        self.insts[inst].op
    }

    /// The instruction that gives `value` and its operation, unless `value` is a constant.
    #[inline]
    pub fn definition(&self, value: Value) -> Option<(Inst, Op)> {
        value.as_inst().map(|inst| (inst, self.op(inst)))
    }

    /// Changes what `inst` does, keeping its operands and flags.
    pub fn set_op(&mut self, inst: Inst, op: Op) {
        self.insts[inst].op = op;
    }

    /// Makes `inst` another operation of the same type in the same place, with no flags or
    /// metadata. Its uses stay.
    pub fn rewrite(&mut self, inst: Inst, op: Op, operands: &[Value], blocks: &[Block]) {
        (self.insts[inst].op, self.insts[inst].flags) = (op, Flags::empty());
        self.details[inst].metadata = Attachments::EMPTY;
        self.set_operands(inst, operands);
        self.set_block_operands(inst, blocks);
    }

    /// The type of the result of `inst`.
    #[inline]
    pub fn ty(&self, inst: Inst) -> Type {
        self.insts[inst].ty
    }

    /// Changes the type of the result of `inst`.
    pub fn set_type(&mut self, inst: Inst, ty: Type) {
        self.insts[inst].ty = ty;
    }

    /// The type of `value`.
    #[inline]
    pub fn value_type(&self, module: &Module, value: Value) -> Type {
        match value.kind() {
            ValueKind::Inst(inst) => self.ty(inst),
            ValueKind::Const(constant) => module.const_type(constant),
        }
    }

    /// The flags of `inst`.
    #[inline]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.insts[inst].flags
    }

    /// Replaces the flags of `inst`.
    pub fn set_flags(&mut self, inst: Inst, flags: Flags) {
        self.insts[inst].flags = flags;
    }

    /// The name, metadata and locations of `inst`.
    pub fn details(&self, inst: Inst) -> &InstDetails {
        &self.details[inst]
    }

    /// The name, metadata and locations of `inst`, to change.
    pub fn details_mut(&mut self, inst: Inst) -> &mut InstDetails {
        &mut self.details[inst]
    }

    /// The name of `block`. It need not be unique.
    pub fn block_name(&self, block: Block) -> Option<Name> {
        self.block_names[block]
    }

    /// Names `block`.
    pub fn set_block_name(&mut self, block: Block, name: Option<Name>) {
        self.block_names[block] = name;
    }

    /// The arguments of a call, an invoke or an intrinsic.
    pub fn call_arguments(&self, inst: Inst) -> &[Value] {
        match self.op(inst) {
            Op::Call(..) | Op::Invoke(..) | Op::CallBr(..) => {
                self.operands(inst).get(1..).unwrap_or_default()
            }
            _ => self.operands(inst),
        }
    }

    /// Takes `inst` out of its block and drops its operands. Its own uses must go too.
    pub fn remove_inst(&mut self, inst: Inst) {
        self.unplace(inst);
        self.set_operands(inst, &[]);
        self.set_block_operands(inst, &[]);
    }

    /// Gives every use of `inst` to `value`, and removes `inst`.
    pub fn replace_inst(&mut self, inst: Inst, value: impl Into<Value>) {
        self.replace_uses(inst, value);
        self.remove_inst(inst);
    }

    /// An error about `inst`. The caller adds the function, with [`Error::in_function`].
    pub fn error_at(
        &self,
        module: &Module,
        inst: Inst,
        kind: ErrorKind,
        message: impl Into<String>,
    ) -> Error {
        Error::new(kind, message)
            .at(self.details[inst].origin)
            .at_instruction(self.describe(module, inst))
    }

    /// A few words that identify `inst` in a message, such as `%sum = fadd` or `call @puts`.
    pub fn describe(&self, module: &Module, inst: Inst) -> String {
        let result = self.details[inst]
            .name
            .map(|name| format!("%{} = ", module.text(name)));
        let callee = match self.op(inst) {
            Op::Intrinsic(intrinsic, _) => Some(intrinsic.name()),
            _ => module
                .direct_callee(self, inst)
                .map(|func| module.symbol_name(func)),
        };
        let callee = callee.map(|name| format!(" @{name}"));
        format!(
            "{}{}{}",
            result.unwrap_or_default(),
            self.op(inst).keyword(),
            callee.unwrap_or_default()
        )
    }
}
