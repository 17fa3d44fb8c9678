//! Expanding a library function at a call, with whatever is constant there folded on the way.
//!
//! The paths for other kinds of kernel and team leave no trace, at any level of optimisation, and a
//! callback that is a constant becomes a direct call.

use cranelift_entity::{EntitySet, SecondaryMap};
use ompir_ir::{
    Block, Body, Error, ErrorKind, Func, Inst, InstDetails, Module, Op, Target, Type, Value,
};
use ompir_opt::clone::{Client, Output, Purpose, clone_body};
use smallvec::SmallVec;

use crate::common::{as_function, body_of, is_call};

/// A function that the library declares and the linker answers; see `library/primitives.ll`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Primitive {
    Context,
    Enter,
    Lockstep,
    HasSettings,
    HasWideSettings,
    KnownZero,
}

impl Primitive {
    pub(super) const ALL: [(Self, &str); 6] = [
        (Self::Context, "__ompir_context"),
        (Self::Enter, "__ompir_enter"),
        (Self::Lockstep, "__ompir_lockstep"),
        (Self::HasSettings, "__ompir_has_settings"),
        (Self::HasWideSettings, "__ompir_has_wide_settings"),
        (Self::KnownZero, "__ompir_known_zero"),
    ];
}

/// The most that a kernel of the module keeps for its tasks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Settings {
    None,
    Narrow,
    Wide,
}

#[derive(Clone, Default)]
enum Role {
    #[default]
    Called,
    Expanded,
    Primitive(Primitive),
}

/// What becomes of a call to each function.
pub(super) struct Roles {
    of: SecondaryMap<Func, Role>,
    settings: Settings,
}

impl Roles {
    pub(super) fn new(module: &Module, expanded: &[Func], settings: Settings) -> Self {
        let mut roles = SecondaryMap::new();
        for &func in expanded {
            roles[func] = Role::Expanded;
        }
        for (primitive, name) in Primitive::ALL {
            if let Some(func) = module
                .find_function(name)
                .filter(|&func| module.is_declaration(func))
            {
                roles[func] = Role::Primitive(primitive);
            }
        }
        Self {
            of: roles,
            settings,
        }
    }

    pub(super) fn is_called(&self, func: Func) -> bool {
        matches!(self.of[func], Role::Called)
    }

    /// The functions that ask for their context.
    pub(super) fn context_primitive(&self) -> Option<Func> {
        self.of
            .iter()
            .find(|(_, role)| matches!(role, Role::Primitive(Primitive::Context)))
            .map(|(func, _)| func)
    }
}

/// Expands the library's functions throughout one body.
pub(super) struct Expander<'a> {
    output: Output<'a>,
    roles: &'a Roles,
    /// The details of the call being expanded, which all its code takes on.
    details: InstDetails,
    /// The context of the code being copied.
    context: Value,
    /// The context that `__ompir_enter` gave for the next call.
    entered: Option<Value>,
    /// The calls that remain, each with the context that it runs in.
    calls: Vec<(Inst, Value)>,
}

impl<'a> Expander<'a> {
    /// Gives the calls that remain, each with its context. `context_in` gives that of each block.
    pub(super) fn run(
        module: &'a Module,
        roles: &'a Roles,
        body: &'a mut Body,
        context_in: impl Fn(Block) -> Value,
    ) -> Result<Vec<(Inst, Value)>, Error> {
        let blocks: Vec<Block> = body.blocks().collect();
        let mut expander = Self {
            output: Output {
                module,
                block: body.entry(),
                body,
            },
            roles,
            context: context_in(blocks[0]),
            details: InstDetails::default(),
            entered: None,
            calls: Vec::new(),
        };
        for block in blocks {
            expander.context = context_in(block);
            expander.rebuild(block)?;
        }
        Ok(expander.calls)
    }

    /// From the first call that is expanded, moves the instructions of `block` one by one to wherever
    /// the code then goes on, which keeps a block with many such calls linear.
    fn rebuild(&mut self, block: Block) -> Result<(), Error> {
        let mut first = self.output.body.first_inst(block);
        while let Some(inst) = first.filter(|&inst| self.expanded_callee(inst).is_none()) {
            self.note_call(inst);
            first = self.output.body.next_inst(inst);
        }
        let rest: Vec<Inst> =
            std::iter::successors(first, |&inst| self.output.body.next_inst(inst)).collect();
        rest.iter().for_each(|&inst| self.output.body.unplace(inst));
        self.output.block = block;
        for inst in rest {
            if let Some(callee) = self.expanded_callee(inst) {
                self.expand_call(inst, callee)?;
            } else if block == self.output.body.entry() && self.is_fixed_slot(inst) {
                self.output.body.prepend_inst(inst, block);
            } else {
                self.output.body.append_inst(inst, self.output.block);
                self.note_call(inst);
            }
        }
        if self.output.block != block {
            let successors: SmallVec<[Block; 4]> =
                self.output.body.successors(self.output.block).into();
            let mut renamed = EntitySet::new();
            for successor in successors
                .into_iter()
                .filter(|&successor| renamed.insert(successor))
            {
                self.output
                    .body
                    .rename_predecessor(successor, block, self.output.block);
            }
        }
        Ok(())
    }

    fn is_fixed_slot(&self, inst: Inst) -> bool {
        matches!(self.output.body.op(inst), Op::Alloca(..))
            && self
                .output
                .body
                .operands(inst)
                .iter()
                .all(|count| count.as_const().is_some())
    }

    fn expanded_callee(&self, inst: Inst) -> Option<Func> {
        let Op::Call(..) = self.output.body.op(inst) else {
            return None;
        };
        as_function(self.output.module, self.output.body.operand(inst, 0))
            .filter(|&callee| !self.roles.is_called(callee))
    }

    fn note_call(&mut self, inst: Inst) {
        if is_call(self.output.body, inst) {
            self.calls
                .push((inst, self.entered.take().unwrap_or(self.context)));
        }
    }

    fn expand_call(&mut self, call: Inst, callee: Func) -> Result<(), Error> {
        let arguments: SmallVec<[Value; 12]> = self.output.body.call_arguments(call).into();
        let signature = self.output.module.signature(callee);
        let given = arguments
            .iter()
            .map(|&argument| self.output.body.value_type(self.output.module, argument));
        let gives_result =
            self.output.body.ty(call) == signature.result || !self.output.body.is_used(call);
        if !gives_result || !given.eq(signature.params.iter().copied()) {
            let message = format!(
                "the device runtime's function of this name is {}",
                self.output
                    .module
                    .display_type(self.output.module[callee].ty)
            );
            return Err(self.output.body.error_at(
                self.output.module,
                call,
                ErrorKind::Invalid,
                message,
            ));
        }
        let original = *self.output.body.details(call);
        self.details = InstDetails::default();
        (self.details.loc, self.details.origin) = (original.loc, original.origin);
        // A call that can be inlined must have a location if its function has debug information.
        let location = self
            .output
            .module
            .attachment(original.metadata, "dbg")
            .map(|node| (self.output.module.name("dbg"), node));
        self.details.metadata = self.output.module.attachments(location.as_slice());
        if let Some(result) = self.call(callee, &arguments) {
            self.output.body.replace_uses(call, result);
        }
        self.output.body.remove_inst(call);
        Ok(())
    }

    fn call(&mut self, callee: Func, arguments: &[Value]) -> Option<Value> {
        let context = self.entered.take().unwrap_or(self.context);
        let module = self.output.module;
        let truth = |value| Some(module.const_bool(value).into());
        match self.roles.of[callee] {
            Role::Primitive(Primitive::Context) => Some(context),
            Role::Primitive(Primitive::Lockstep) => truth(module.target() == Some(Target::Amdgcn)),
            Role::Primitive(Primitive::HasSettings) => truth(self.roles.settings != Settings::None),
            Role::Primitive(Primitive::HasWideSettings) => {
                truth(self.roles.settings == Settings::Wide)
            }
            Role::Primitive(Primitive::KnownZero) => truth(module.is_zero(arguments[0])),
            Role::Primitive(Primitive::Enter) => {
                self.entered = Some(arguments[0]);
                None
            }
            Role::Expanded => {
                let outer = std::mem::replace(&mut self.context, context);
                let returns = clone_body(self, body_of(module, callee), arguments);
                self.context = outer;
                self.output
                    .go_on_after(returns.iter().map(|&(block, _)| block));
                let result = module.signature(callee).result;
                (result != Type::VOID).then(|| self.output.result(result, &returns))
            }
            Role::Called => unreachable!("only the library's functions are expanded"),
        }
    }
}

impl<'a> Client<'a> for Expander<'a> {
    const PURPOSE: Purpose = Purpose::Expansion;

    fn output(&mut self) -> &mut Output<'a> {
        &mut self.output
    }

    fn create(
        &mut self,
        source: &Body,
        original: Inst,
        operands: &[Value],
        blocks: &[Block],
    ) -> Inst {
        let copy = self
            .output
            .body
            .create_inst_like(source, original, operands, blocks);
        let details = self.output.body.details_mut(copy);
        (details.metadata, details.loc, details.origin) =
            (self.details.metadata, self.details.loc, self.details.origin);
        copy
    }

    fn copy(&mut self, source: &Body, original: Inst, operands: &[Value]) -> Option<Value> {
        let (module, mut op) = (self.output.module, source.op(original));
        if let Op::Call(ty, site) = &mut op
            && let Some(callee) = as_function(module, operands[0])
        {
            // A program may pass anything as a callback.
            if !self.roles.is_called(callee) && *ty == module[callee].ty {
                return self.call(callee, &operands[1..]);
            }
            site.conv = module[callee].conv;
        }
        let copy = self.create(source, original, operands, &[]);
        self.output.body.set_op(copy, op);
        if self.is_fixed_slot(copy) {
            self.output
                .body
                .prepend_inst(copy, self.output.body.entry());
        } else {
            self.output.body.append_inst(copy, self.output.block);
        }
        self.note_call(copy);
        Some(copy.into())
    }
}
