//! Short answers to what ompir's own passes and back ends ask most often.

use smallvec::SmallVec;

use crate::{
    AddrSpace, Align, Attribute, AttributeList, AttributePlace, Block, Body, ConstKind, Func,
    Global, Inst, Module, Op, Symbol, Target, Type, TypeAttribute, Use, Value, ValueKind,
};

#[doc(hidden)]
impl Module {
    pub fn is_for_gpu(&self) -> bool {
        self.target().is_some_and(Target::is_gpu)
    }

    /// Whether threads may run in lockstep, as far as the target tells.
    pub fn may_be_for_gpu(&self) -> bool {
        matches!(self.target(), None | Some(Target::Custom(_))) || self.is_for_gpu()
    }

    /// The address space that the target wants for stack slots.
    pub fn stack_space(&self) -> AddrSpace {
        self.target()
            .map_or(AddrSpace::GENERIC, Target::stack_space)
    }

    /// The functions that have a body, to keep while the module changes.
    pub fn defined_functions(&self) -> Vec<Func> {
        self.bodies().map(|(func, _)| func).collect()
    }

    pub fn is_kernel(&self, symbol: Symbol) -> bool {
        symbol.as_func().is_some_and(|func| self[func].is_kernel())
    }

    /// The function, if `value` is exactly the address of one.
    #[track_caller]
    pub fn as_func(&self, value: impl Into<Value>) -> Option<Func> {
        self.as_symbol(value)?.as_func()
    }

    /// The variable, if `value` is exactly the address of one.
    #[track_caller]
    pub fn as_global(&self, value: impl Into<Value>) -> Option<Global> {
        self.as_symbol(value)?.as_global()
    }

    /// Whether `value` is exactly the address of a variable that is never written.
    pub fn is_constant_variable(&self, value: Value) -> bool {
        self.as_global(value)
            .is_some_and(|global| self[global].is_constant)
    }

    /// The alignment that `global` states, or else that of its type.
    pub fn variable_align(&self, global: Global) -> Align {
        let variable = &self[global];
        variable.symbol.align.unwrap_or(self.align_of(variable.ty))
    }

    /// The `align` that `list` gives to the parameter or argument of this number.
    pub fn param_align(&self, list: AttributeList, index: usize) -> Option<Align> {
        self.attributes(list, AttributePlace::Param(index as u32))
            .find_map(|attribute| match attribute {
                Attribute::Align(align) => Some(align),
                _ => None,
            })
    }

    /// The type and alignment of the copy, if `list` makes the parameter of this number `byval`.
    pub fn by_value(&self, list: AttributeList, index: usize) -> Option<(Type, Align)> {
        let place = AttributePlace::Param(index as u32);
        let ty = self.type_attribute(list, place, TypeAttribute::ByVal)?;
        let stated = self.param_align(list, index);
        Some((ty, stated.unwrap_or(self.align_of(ty))))
    }

    /// The types of the fields or elements of `ty`. A scalar has none.
    pub fn member_types(&self, ty: Type) -> impl Iterator<Item = Type> {
        (0..).map_while(move |index| self.member_type(ty, index))
    }
}

#[doc(hidden)]
impl Body {
    /// The instructions that are `wanted`, in order, to keep while the body changes.
    pub fn insts_where(&self, mut wanted: impl FnMut(Inst) -> bool) -> Vec<Inst> {
        self.all_insts().filter(|&inst| wanted(inst)).collect()
    }

    /// The instructions of `blocks`, in that order.
    pub fn insts_of(&self, blocks: &[Block]) -> impl Iterator<Item = Inst> + Clone {
        blocks.iter().flat_map(|&block| self.insts(block))
    }

    /// The instructions that follow `inst` in its block.
    pub fn insts_after(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.next_inst(inst), |&next| self.next_inst(next))
    }

    /// The last instruction of `block`, if it is an `op`.
    #[inline]
    pub fn ending(&self, block: Block, op: Op) -> Option<Inst> {
        self.last_inst(block).filter(|&last| self.op(last) == op)
    }

    /// The operands of `inst` that are not constants.
    #[inline]
    pub fn operand_insts(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        let operands = self.operands(inst).iter();
        operands.filter_map(|operand| operand.as_inst())
    }

    /// The types of the operands of `inst`, and then that of its result.
    #[inline]
    pub fn types_of(&self, module: &Module, inst: Inst) -> impl Iterator<Item = Type> {
        let operands = self.operands(inst).iter();
        operands
            .map(|&operand| self.value_type(module, operand))
            .chain([self.ty(inst)])
    }

    /// The operation that gives `value` and its operands, be it an instruction or a constant's.
    pub fn operation(&self, module: &Module, value: Value) -> Option<(Op, SmallVec<[Value; 6]>)> {
        match value.kind() {
            ValueKind::Inst(inst) => Some((self.op(inst), self.operand_list(inst))),
            ValueKind::Const(constant) => match module.const_kind(constant) {
                ConstKind::Expr(op, _, parts) => {
                    Some((*op, parts.iter().copied().map(Value::from).collect()))
                }
                _ => None,
            },
        }
    }

    /// The type in memory, if `inst` is a load, a store or an atomic update.
    #[inline]
    pub fn accessed_type(&self, module: &Module, inst: Inst) -> Option<Type> {
        Some(match self.op(inst) {
            Op::Load(_) => self.ty(inst),
            op => self.value_type(module, self.operand(inst, 1 - op.address_operand()?)),
        })
    }

    /// Whether `inst` is a stack slot whose size is a constant.
    pub fn is_fixed_slot(&self, inst: Inst) -> bool {
        matches!(self.op(inst), Op::Alloca(..)) && self.operand_insts(inst).next().is_none()
    }

    /// The block at which a use needs its value: for a phi, the one that the value comes from.
    pub fn use_block(&self, found: Use) -> Option<Block> {
        match self.op(found.user) {
            Op::Phi => Some(self.block_operands(found.user)[found.index]),
            _ => self.block_of(found.user),
        }
    }

    /// The attributes of the function that `call` names; none for an indirect call.
    pub fn callee_attributes(&self, module: &Module, call: Inst) -> AttributeList {
        let callee = module.direct_callee(self, call);
        callee.map_or(AttributeList::EMPTY, |func| module[func].attributes)
    }
}
