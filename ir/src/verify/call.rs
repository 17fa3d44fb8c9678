//! The rules for calls and intrinsics that go beyond their types.

use super::{Verdict, Verifier, require};
use crate::{
    AttributeList, Body, CallSite, CastOp, ConstKind, DebugRecordKind, Inst, Intrinsic, Metadata,
    MetadataOperand, Op, TailCall, Type, Value,
};

/// Whether LLVM or ompir gives a meaning to any function called `name`.
pub(super) fn is_reserved(name: &str) -> bool {
    name.starts_with("llvm.") || name.starts_with("ompir.gpu.")
}

impl Verifier<'_> {
    /// `types` are those of all the operands.
    pub(super) fn call_site(
        &mut self,
        body: &Body,
        inst: Inst,
        site: CallSite,
        types: &[Type],
    ) -> Verdict {
        let module = self.module;
        let arguments = &types[types.len() - body.call_arguments(inst).len()..];
        let unbundled = self.unbundled(site, arguments);
        if unbundled.len() != arguments.len()
            && !matches!(body.op(inst), Op::Intrinsic(Intrinsic::Assume, _))
        {
            self.print_only("an operand bundle")?;
        }
        self.attributes(site.attributes, body.ty(inst), unbundled)?;
        if site.tail == Some(TailCall::Required) {
            let mut rest = body.insts_after(inst).map(|next| body.op(next));
            let next =
                rest.find(|op| !matches!(op, Op::DebugRecord(..) | Op::Cast(CastOp::Bitcast)));
            require!(
                next == Some(Op::Ret),
                "a `musttail` call must come just before a `ret`"
            );
        }
        if matches!(body.op(inst), Op::Intrinsic(..)) {
            return Ok(());
        }
        let direct = module.direct_callee(body, inst);
        require!(
            site.conv != crate::CallConv::Kernel
                && direct.is_none_or(|callee| !module[callee].is_kernel()),
            "a kernel is launched, not called"
        );
        let callee = module.as_func(body.operand(inst, 0));
        match callee.filter(|&callee| is_reserved(module.symbol_name(callee))) {
            Some(callee) => require!(
                direct.is_some(),
                "@{} is declared with another type",
                module.symbol_name(callee)
            ),
            None => require!(
                !arguments.contains(&Type::METADATA),
                "only an intrinsic can take metadata"
            ),
        }
        Ok(())
    }

    /// Inline assembly and intrinsics have no address.
    pub(super) fn addressable(&self, value: Value) -> Verdict {
        let module = self.module;
        match module.kind_if_const(value) {
            Some(ConstKind::InlineAsm(_)) => Err("inline assembly can only be called".into()),
            Some(&ConstKind::Symbol(symbol @ crate::Symbol::Func(_)))
                if is_reserved(module.symbol_name(symbol)) =>
            {
                Err(format!(
                    "the intrinsic @{} can only be called",
                    module.symbol_name(symbol)
                ))
            }
            _ => Ok(()),
        }
    }

    /// `arguments` without the operands of any bundles.
    pub(super) fn unbundled<'t>(&self, site: CallSite, arguments: &'t [Type]) -> &'t [Type] {
        if site.attributes == AttributeList::EMPTY {
            return arguments;
        }
        &arguments[..arguments
            .len()
            .saturating_sub(self.module.bundled_operands(site.attributes))]
    }

    /// Passes do not know some constructs, so only a module that they refuse may have those.
    pub(super) fn print_only(&self, what: &str) -> Verdict {
        require!(
            self.module.check_transformable().is_err(),
            "{what} can only come from `.ll` text"
        );
        Ok(())
    }

    pub(super) fn intrinsic(
        &self,
        intrinsic: Intrinsic,
        site: CallSite,
        result: Type,
        values: &[Value],
        types: &[Type],
    ) -> Verdict {
        use Intrinsic::*;
        let module = self.module;
        let arguments = self.unbundled(site, types);
        let is_elementwise = || {
            arguments
                .iter()
                .all(|&argument| module.member_count(argument) == module.member_count(result))
        };
        let result_bits = || module.scalar_type(result).as_int().unwrap_or(0);
        let fits = intrinsic.accepts(module, result, arguments)
            && match intrinsic {
                ByteSwap => result_bits().is_multiple_of(16),
                SCmp | UCmp => {
                    arguments[0] == arguments[1] && result_bits() >= 2 && is_elementwise()
                }
                FpToSiSat | FpToUiSat | Ldexp => is_elementwise(),
                PowI => arguments[1].is_int(),
                MemCpy | MemMove | MemSet => arguments[2].is_int(),
                PtrMask => arguments[1].is_int(),
                ReduceAdd | ReduceMul | ReduceAnd | ReduceOr | ReduceXor | ReduceSMax
                | ReduceSMin | ReduceUMax | ReduceUMin => result.is_int(),
                ReduceFAdd | ReduceFMul | ReduceFMax | ReduceFMin | ReduceFMaximum
                | ReduceFMinimum => result.is_float(),
                _ => true,
            };
        let list = || {
            Vec::from_iter(
                arguments
                    .iter()
                    .map(|&ty| module.display_type(ty).to_string()),
            )
            .join(", ")
        };
        require!(
            fits,
            "{} cannot take ({}) and give {}",
            intrinsic.name(),
            list(),
            module.display_type(result)
        );

        let limit = match intrinsic {
            Abs | LeadingZeros | TrailingZeros | MemCpy | MemMove | MemSet => 1,
            IsFpClass => 0x3ff,
            _ => return Ok(()),
        };
        let last = values
            .get(arguments.len() - 1)
            .and_then(|&last| module.as_unsigned(last));
        require!(
            last.is_some_and(|last| last <= limit),
            "the last argument of {} must be a constant from 0 to {limit}",
            intrinsic.name()
        );
        Ok(())
    }

    pub(super) fn debug_record(&self, kind: DebugRecordKind, arguments: Metadata) -> Verdict {
        const ANY: &str = "";
        let wanted: &[&str] = match kind {
            DebugRecordKind::Label => &["DILabel", "DILocation"],
            DebugRecordKind::Declare | DebugRecordKind::Value => {
                &[ANY, "DILocalVariable", "DIExpression", "DILocation"]
            }
            DebugRecordKind::Assign => &[
                ANY,
                "DILocalVariable",
                "DIExpression",
                "DIAssignID",
                ANY,
                "DIExpression",
                "DILocation",
            ],
        };
        let module = self.module;
        let is_kind = |operand, kind| matches!(operand, MetadataOperand::Node(node) if module.metadata_kind(node) == Some(kind));
        let found = &module.metadata(arguments).operands;
        require!(
            module.metadata_kind(arguments).is_none(),
            "its arguments must be a tuple"
        );
        require!(
            found.len() == wanted.len(),
            "it has {} arguments, not {}",
            found.len(),
            wanted.len()
        );
        for (index, (operand, &kind)) in found.iter().zip(wanted).enumerate() {
            require!(
                kind == ANY || is_kind(operand.1, kind),
                "argument {index} must be a `{kind}`"
            );
        }
        Ok(())
    }
}
