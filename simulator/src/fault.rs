//! Why a simulator stopped.

use std::fmt;

/// The check that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The module is malformed, or breaks a static rule of its ISA.
    InvalidModule,
    /// An instruction or modifier that the simulator does not know.
    UnknownInstruction,
    /// The launch does not suit the kernel: its name, arguments or geometry.
    InvalidLaunch,
    /// An access outside every live allocation, or a write to read-only memory.
    OutOfBounds,
    /// An access whose address is not aligned as the instruction requires.
    Misaligned,
    /// An undefined bit decided an address, a branch or a lane mask, or is a kernel's result.
    Undefined,
    /// The result of a load was used before the wait that covers it.
    MissingWait,
    /// Two instructions are closer together than the chip allows.
    Hazard,
    /// A register or stack byte beyond what the kernel declared.
    BeyondDeclared,
    /// No thread can make progress.
    Deadlock,
    /// Two unordered accesses to one byte, one of them a write.
    Race,
    /// Something else that the ISA leaves undefined, such as a call with the wrong signature.
    Illegal,
    /// The program ran a trap instruction.
    Trap,
    /// The launch passed [`Launch::instruction_limit`](crate::Launch::instruction_limit).
    InstructionLimit,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InvalidModule => "invalid module",
            Self::UnknownInstruction => "not simulated",
            Self::InvalidLaunch => "invalid launch",
            Self::OutOfBounds => "access out of bounds",
            Self::Misaligned => "misaligned access",
            Self::Undefined => "undefined value",
            Self::MissingWait => "missing wait",
            Self::Hazard => "hazard",
            Self::BeyondDeclared => "limit exceeded",
            Self::Deadlock => "deadlock",
            Self::Race => "data race",
            Self::Illegal => "illegal operation",
            Self::Trap => "trap",
            Self::InstructionLimit => "instruction limit",
        })
    }
}

/// A failed check, with what happened and where.
#[derive(Clone, PartialEq, Eq)]
pub struct Fault(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: FaultKind,
    message: String,
    source: Option<String>,
    printed: Vec<u8>,
}

impl Fault {
    /// A fault of `kind`.
    #[cold]
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            source: None,
            printed: Vec::new(),
        }))
    }

    /// Adds a line that says where it happened: an instruction, a thread or a caller.
    #[cold]
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{}\n  at {place}", self.0.message);
        self
    }

    /// Names its place in the user's source, unless one is named already.
    #[cold]
    pub(crate) fn in_source(mut self, place: Option<String>) -> Self {
        self.0.source = self.0.source.take().or(place);
        self
    }

    /// Keeps what the kernel had printed.
    #[must_use]
    pub fn after_printing(mut self, printed: Vec<u8>) -> Self {
        self.0.printed = printed;
        self
    }

    /// The check that failed.
    pub fn kind(&self) -> FaultKind {
        self.0.kind
    }

    /// What happened, and then a line for each place that leads there.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// `file:line:column` in the user's source, if the module says.
    pub fn source_place(&self) -> Option<&str> {
        self.0.source.as_deref()
    }

    /// What the kernel had printed.
    pub fn printed(&self) -> &[u8] {
        &self.0.printed
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(source) = &self.0.source {
            write!(f, "{source}: ")?;
        }
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

// `unwrap` in a test should show the message with its line breaks.
impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Fault {}
