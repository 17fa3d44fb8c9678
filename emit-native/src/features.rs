//! What Cranelift selects by itself, for the shared legalisation.

use ompir_ir::{Error, Intrinsic, Module, RmwOp};
use ompir_legalise::{Feature, Legal};

pub(crate) fn legalise(module: &mut Module) -> Result<(), Error> {
    ompir_legalise::legalise(module, &Legal::new(&has, usize::MAX))
}

fn has(feature: Feature) -> bool {
    use Intrinsic::*;
    use RmwOp::{Add, And, Max, Min, Nand, Or, Xchg, Xor};
    match feature {
        Feature::NarrowArithmetic
        | Feature::Division64
        | Feature::MisalignedAccess
        | Feature::Pieces
        | Feature::AtomicLibrary
        | Feature::JumpTable
        | Feature::Transfers => true,
        Feature::Intrinsic(
            Abs | SMin | SMax | UMin | UMax | UMulHigh | SMulHigh | CountOnes | LeadingZeros
            | TrailingZeros | BitReverse | ByteSwap | FunnelShiftLeft | FunnelShiftRight | CopySign
            | Minimum | Maximum | FpToSiSat | FpToUiSat,
            _,
        ) => true,
        Feature::Atomic(
            Xchg | Add | And | Nand | Or | Xor | Min | Max | RmwOp::UMin | RmwOp::UMax,
            ty,
            _,
        ) => ty.is_int(),
        _ => false,
    }
}
