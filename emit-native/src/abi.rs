//! Where each host's C ABI puts arguments and results.
//!
//! Cranelift knows neither variadic calls nor aggregates, so every register and stack offset is
//! chosen here, as LLVM would for the same types. Cranelift then sees only signatures that fill
//! its registers in order.

mod part;
mod plan;
pub(crate) mod thunk;

use cranelift_codegen::isa::CallConv;
use ompir_ir::Target;

pub(crate) use self::part::{Form, Part};
pub(crate) use self::plan::{Call, Location, Plan, Results};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Abi {
    /// x86-64 Linux.
    SystemV,
    /// x86-64 Windows.
    Windows,
    /// AArch64 Linux.
    Aapcs,
    /// macOS on Apple silicon.
    Apple,
}

/// A number of registers of each kind.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub(crate) struct Registers {
    pub(crate) integers: u32,
    pub(crate) floats: u32,
}

impl Registers {
    const fn new(integers: u32, floats: u32) -> Self {
        Self { integers, floats }
    }

    fn needed_by(parts: &[Part]) -> Self {
        let floats = parts.iter().filter(|part| part.is_float()).count();
        Self::new((parts.len() - floats) as u32, floats as u32)
    }
}

impl Abi {
    pub(crate) fn of(target: Target) -> Option<Self> {
        match target {
            Target::X86_64Linux => Some(Self::SystemV),
            Target::X86_64Windows => Some(Self::Windows),
            Target::Aarch64Linux => Some(Self::Aapcs),
            Target::Arm64MacOs => Some(Self::Apple),
            _ => None,
        }
    }

    pub(crate) fn is_x86(self) -> bool {
        matches!(self, Self::SystemV | Self::Windows)
    }

    pub(crate) fn convention(self) -> CallConv {
        match self {
            Self::SystemV | Self::Aapcs => CallConv::SystemV,
            Self::Windows => CallConv::WindowsFastcall,
            Self::Apple => CallConv::AppleAarch64,
        }
    }

    /// On Windows an argument uses up one register of each kind.
    pub(crate) fn argument_registers(self) -> Registers {
        match self {
            Self::SystemV => Registers::new(6, 8),
            Self::Windows => Registers::new(4, 4),
            Self::Aapcs | Self::Apple => Registers::new(8, 8),
        }
    }

    fn result_registers(self) -> Registers {
        match self {
            Self::SystemV => Registers::new(2, 2),
            Self::Windows => Registers::new(2, 1),
            Self::Aapcs | Self::Apple => Registers::new(8, 8),
        }
    }

    /// The room that a caller leaves below the stack arguments, for the callee to keep the others in.
    pub(crate) fn home_bytes(self) -> u64 {
        match self {
            Self::Windows => 32,
            Self::SystemV | Self::Aapcs | Self::Apple => 0,
        }
    }
}
