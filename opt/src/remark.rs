//! What a pass tells the user about its decisions.

use std::fmt;

use ompir_ir::{Body, Func, Inst, Module, Origin};

/// Whether a [`Remark`] is good news.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum RemarkKind {
    /// An optimisation was made.
    Applied,
    /// An optimisation could not be made.
    Missed,
    /// A finding that explains another remark.
    Analysis,
}

/// What a pass did or could not do, and where.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Remark {
    /// Whether it is good news.
    pub kind: RemarkKind,
    /// A stable name for this sort of remark, such as `OMP120`.
    pub code: &'static str,
    /// What happened and, if something was missed, what would help.
    pub message: String,
    /// The name of the function that it is about.
    pub function: String,
    /// A short description of the instruction that it is about.
    pub instruction: Option<String>,
    /// Where that instruction or else that function came from.
    pub origin: Origin,
}

impl Remark {
    /// A remark about `func`.
    pub fn new(
        kind: RemarkKind,
        code: &'static str,
        module: &Module,
        func: Func,
        message: impl Into<String>,
    ) -> Self {
        let (function, origin) = (
            module.symbol_name(func).to_owned(),
            module[func].symbol.origin,
        );
        Self {
            kind,
            code,
            message: message.into(),
            function,
            instruction: None,
            origin,
        }
    }

    /// The same remark, about one instruction of its function.
    #[must_use]
    pub fn at(self, module: &Module, body: &Body, inst: Inst) -> Self {
        let origin = Some(body.details(inst).origin)
            .filter(|&origin| origin != Origin::Unknown)
            .unwrap_or(self.origin);
        Self {
            instruction: Some(body.describe(module, inst)),
            origin,
            ..self
        }
    }
}

/// Everything but the origin, whose file only the caller knows.
impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            code,
            message,
            function,
            ..
        } = self;
        match &self.instruction {
            Some(instruction) => {
                write!(f, "{message} (at `{instruction}` in @{function}) [{code}]")
            }
            None => write!(f, "{message} (in @{function}) [{code}]"),
        }
    }
}
