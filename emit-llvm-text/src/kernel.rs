//! How each target and version of LLVM marks a kernel and its launch bounds.

use ompir_ir::syntax::{AMD_BLOCK_SIZES, NVVM_MAX_THREADS};
use ompir_ir::{CallConv, Func, Metadata, MetadataNode, MetadataOperand, Target, Type};

use crate::LlvmVersion;
use crate::output::{Piece, put};
use crate::printer::Printer;

/// A calling convention after a space; nothing for C's.
impl Piece for CallConv {
    fn put(self, printer: &mut Printer<'_>) {
        match (self, self.keyword(), printer.module.target()) {
            (CallConv::C, ..) => {}
            (CallConv::Kernel, _, Some(Target::Amdgcn)) => put!(printer, " amdgpu_kernel"),
            // A host calls its kernels like any function.
            (CallConv::Kernel, _, Some(target)) if !target.is_gpu() => {}
            (_, Some(keyword), _) => put!(printer, " ", keyword),
            (CallConv::Other(number), ..) => put!(printer, " cc ", u32::from(number)),
            _ => {}
        }
    }
}

impl Printer<'_> {
    /// A module without a target is printed as if for NVIDIA.
    fn marks_like_nvptx(&self) -> bool {
        self.module
            .target()
            .is_none_or(|target| target == Target::Nvptx)
    }

    pub(crate) fn launch_bound_attributes(&mut self, func: Func) {
        let function = &self.module[func];
        let Some(max_threads) = function.launch_bounds.max_threads else {
            return;
        };
        let (key, value) = match self.module.target() {
            Some(Target::Amdgcn) if function.is_kernel() => {
                (AMD_BLOCK_SIZES, format!("1,{max_threads}"))
            }
            _ if self.marks_like_nvptx() && self.version >= LlvmVersion::V21 => {
                (NVVM_MAX_THREADS, max_threads.to_string())
            }
            _ => return,
        };
        if self
            .module
            .string_attribute(function.attributes, key)
            .is_none()
        {
            self.string_attribute(key, &value);
        }
    }

    /// The entries of `!nvvm.annotations` that older versions need.
    pub(crate) fn kernel_annotations(&mut self) -> Vec<Metadata> {
        let module = self.module;
        let mut annotations = Vec::new();
        if self.marks_like_nvptx() && self.version < LlvmVersion::V21 {
            for (func, _) in module.bodies() {
                let bound = module[func]
                    .launch_bounds
                    .max_threads
                    .map(|threads| ("maxntidx", threads));
                for (key, value) in module[func]
                    .is_kernel()
                    .then_some(("kernel", 1))
                    .into_iter()
                    .chain(bound)
                {
                    annotations.push(self.nodes.add(MetadataNode::tuple([
                        MetadataOperand::Const(module.address_of(func)),
                        MetadataOperand::String(module.name(key)),
                        MetadataOperand::Const(module.const_int(Type::I32, value.into())),
                    ])));
                }
            }
        }
        annotations
    }
}
