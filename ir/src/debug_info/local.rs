//! Locals, parameters and the scopes that hold them.

use super::{DebugType, SCOPE};
use crate::{
    Builder, DebugRecordKind, Metadata, MetadataOperand, Module, ModuleBuilder, Name, Op, Type,
    Value, Variable,
};

pub(super) const KIND: &str = "ompir.local";

/// Where a debugger finds a local.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Storage {
    /// In memory, where it may change. [`Variable::at`] makes a variable of any address.
    Variable(Variable),
    /// It is this value.
    Value(Value),
}

impl From<Variable> for Storage {
    fn from(variable: Variable) -> Self {
        Self::Variable(variable)
    }
}

impl From<Value> for Storage {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

crate::keyword::keyword_enum! {
    /// What the operand of a local's record was when the record was made. Promoting a slot turns
    /// its record into one for each value, and leaves this as it is.
    Holder {
        /// The local's address, as the front end gave it.
        Address = "address",
        /// Its value, as the front end gave it.
        Value = "value",
        /// A stack slot that holds it.
        Slot = "slot",
        /// A stack slot that holds its address.
        SlotOfAddress = "slot-of-address",
    }
}

/// A local or a parameter of the source program.
#[derive(Clone, Copy, Debug)]
pub struct Local {
    /// Its name.
    pub name: Name,
    /// The node of its type.
    pub ty: MetadataOperand,
    /// Its number among the parameters, from 1.
    pub param: Option<u16>,
    /// How its record leads to it.
    pub holder: Holder,
}

#[doc(hidden)]
impl Module {
    /// The local that `op` is a record of, if a builder described it.
    pub fn local_of(&self, op: Op) -> Option<Local> {
        let Op::DebugRecord(_, node) = op else {
            return None;
        };
        self.metadata_kind(node).filter(|&kind| kind == KIND)?;
        let text = |label| match self.field(node, label)? {
            MetadataOperand::Literal(text) => Some(self.text(text)),
            _ => None,
        };
        Some(Local {
            name: self.field(node, "name")?.as_string()?,
            ty: self.field(node, "type")?,
            param: text("arg").and_then(|number| number.parse().ok()),
            holder: Holder::from_keyword(text("holder")?)?,
        })
    }

    /// The operation of a record for `local`, which to a debugger is a new one.
    pub fn add_local(&mut self, local: Local) -> Op {
        let fields = [
            ("name", MetadataOperand::String(local.name)),
            ("type", local.ty),
            ("holder", self.literal_operand(local.holder.keyword())),
        ];
        let number = local
            .param
            .map(|number| ("arg", self.literal_operand(number)));
        let node = self.add_metadata(self.debug_node(KIND, fields.into_iter().chain(number)));
        Op::DebugRecord(local.holder.record_kind(), node)
    }
}

impl Holder {
    pub(super) const fn record_kind(self) -> DebugRecordKind {
        match self {
            Self::Value => DebugRecordKind::Value,
            Self::Address | Self::Slot | Self::SlotOfAddress => DebugRecordKind::Declare,
        }
    }
}

#[track_caller]
pub(crate) fn describe(
    b: &mut impl ModuleBuilder,
    index: Option<usize>,
    name: &str,
    ty: DebugType,
    storage: Storage,
) {
    let (operand, stored, holder) = match storage {
        Storage::Variable(variable) => (variable.address(), variable.ty(), Holder::Address),
        Storage::Value(value) => (value, b.type_of(value), Holder::Value),
    };
    let param = index.and_then(|index| u16::try_from(index).ok()?.checked_add(1));
    let fault = if b.cursor().position.loc.is_none() {
        Some("has no place in the source; call `set_source_loc` first")
    } else if holder == Holder::Address && !b.type_of(operand).is_ptr() {
        Some("has an address that is no pointer")
    } else if stored == Type::VOID {
        Some("has no value")
    } else {
        (index.is_some() && param.is_none())
            .then_some("is past the 65,535 parameters of a debugger")
    };
    if let Some(fault) = fault {
        b.cursor().misuse(format!("`{name}` {fault}"));
        return;
    }
    let module = b.module_mut();
    module.check_describes(name, ty, stored);
    let record = module.add_local(Local {
        name: module.name(name),
        ty: module.type_operand(Some(ty)),
        param,
        holder,
    });
    b.emit(record, Type::VOID, &[operand], &[]);
}

pub(crate) fn in_new_scope<B: ModuleBuilder, R>(b: &mut B, body: impl FnOnce(&mut B) -> R) -> R {
    let outer = b.cursor().position.scope;
    let module = b.module_mut();
    let parent = outer.map(|outer| ("scope", MetadataOperand::Node(outer)));
    let scope = module.add_metadata(module.debug_node(SCOPE, parent));
    enter(b, Some(scope));
    let result = body(b);
    enter(b, outer);
    result
}

fn enter(b: &mut impl Builder, scope: Option<Metadata>) {
    let position = b.cursor().position;
    position.scope = scope;
    let loc = position.loc;
    b.set_source_loc(loc);
}
