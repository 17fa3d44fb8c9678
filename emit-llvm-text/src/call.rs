//! Calls, and the declarations of intrinsics.

use ompir_ir::{AttributePlace, Body, CallSite, Inst, Intrinsic, Op, TailCall, Type, TypeKind};
use smallvec::SmallVec;

use crate::LlvmVersion;
use crate::output::{Identifier, put, separator};
use crate::printer::Printer;

pub(crate) fn is_lifetime_marker(intrinsic: Intrinsic) -> bool {
    matches!(intrinsic, Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd)
}

impl Printer<'_> {
    pub(crate) fn call(&mut self, body: &Body, inst: Inst, function_type: Type, site: CallSite) {
        let callee = body.operand(inst, 0);
        let is_variadic = self
            .module
            .as_signature(function_type)
            .is_some_and(|signature| signature.is_variadic);
        put!(self, site.conv);
        self.attributes(site.attributes, AttributePlace::Result);
        put!(
            self,
            body.value_type(self.module, callee)
                .as_ptr()
                .unwrap_or_default()
        );
        put!(
            self,
            " ",
            if is_variadic {
                function_type
            } else {
                body.ty(inst)
            },
            " ",
            callee,
            "("
        );
        self.arguments(body, inst, site);
        self.end_params(
            body.call_arguments(inst).len(),
            is_variadic && site.tail == Some(TailCall::Required),
        );
        self.attributes(site.attributes, AttributePlace::Function);
    }

    fn arguments(&mut self, body: &Body, inst: Inst, site: CallSite) {
        for (index, &argument) in body.call_arguments(inst).iter().enumerate() {
            put!(
                self,
                separator(index),
                body.value_type(self.module, argument)
            );
            self.attributes(site.attributes, AttributePlace::Param(index as u32));
            put!(self, " ", argument);
        }
    }

    pub(crate) fn intrinsic_call(
        &mut self,
        body: &Body,
        inst: Inst,
        intrinsic: Intrinsic,
        site: CallSite,
    ) {
        let result = body.ty(inst);
        let mut params: SmallVec<[Type; 4]> = body
            .operands(inst)
            .iter()
            .map(|&value| body.value_type(self.module, value))
            .collect();
        self.attributes(site.attributes, AttributePlace::Result);
        put!(self, " ", result, " @");
        let start = self.out.len();
        put!(self, intrinsic.name());
        for ty in intrinsic.overloaded_types(result, &params) {
            put!(self, ".");
            self.mangle(ty);
        }
        let name = start..self.out.len();
        put!(self, "(");
        if is_lifetime_marker(intrinsic) && self.lifetime_markers_have_size() {
            params.insert(0, Type::I64);
            put!(
                self,
                "i64 ",
                self.marked_size(body, inst).map_or(-1, i128::from),
                ", "
            );
        }
        if !self.intrinsics.contains_key(&self.out[name.clone()]) {
            self.intrinsics
                .insert(self.out[name].to_owned(), (result, params.into_vec()));
        }
        self.arguments(body, inst, site);
        put!(self, ")");
        self.attributes(site.attributes, AttributePlace::Function);
    }

    fn mangle(&mut self, ty: Type) {
        match self.module.type_kind(ty) {
            TypeKind::Vector(element, len) => {
                put!(self, "v", len);
                self.mangle(element);
            }
            TypeKind::Ptr(space) => put!(self, "p", space.0),
            TypeKind::Float(_) if ty == Type::BF16 => put!(self, "bf16"),
            TypeKind::Float(format) => put!(self, "f", format.bits()),
            _ => put!(self, ty),
        }
    }

    /// LLVM supplies an intrinsic's attributes itself.
    pub(crate) fn intrinsic_declaration(&mut self, name: &str, result: Type, params: &[Type]) {
        put!(self, "declare ", result, " @", Identifier(name), "(");
        self.list(params.iter().copied());
        put!(self, ")\n");
    }

    pub(crate) fn lifetime_markers_have_size(&self) -> bool {
        self.version < LlvmVersion::V22
    }

    /// The size of the stack slot that a lifetime marker is about, if it is fixed.
    fn marked_size(&self, body: &Body, marker: Inst) -> Option<i64> {
        match body.definition(body.operand(marker, 0))? {
            (slot, Op::Alloca(ty, _)) if body.operands(slot).is_empty() => {
                self.module.size_of(ty).try_into().ok()
            }
            _ => None,
        }
    }

    /// LLVM 22 refuses a lifetime marker on anything but a stack slot itself.
    pub(crate) fn is_misplaced_lifetime_marker(&self, body: &Body, inst: Inst) -> bool {
        matches!(body.op(inst), Op::Intrinsic(intrinsic, _) if is_lifetime_marker(intrinsic))
            && !self.lifetime_markers_have_size()
            && !matches!(
                body.definition(body.operand(inst, 0)),
                Some((_, Op::Alloca(..)))
            )
    }
}
