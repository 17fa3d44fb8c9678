//! A decoded module.

use crate::{Fault, FaultKind, Global, Kernel, Launch, Memory, Program, Report};

use crate::ptx::instruction::{Instruction, Slot};
use crate::ptx::source::SourceMap;

/// Where each state space appears among generic addresses. No window starts at a multiple of
/// 4 GiB, so an address that was not converted is out of bounds even when cut to 32 bits.
pub(crate) mod window {
    pub(crate) const SIZE: u64 = 1 << 31;
    pub(crate) const SHARED: u64 = 0x1_8000_0000;
    pub(crate) const LOCAL: u64 = 0x3_8000_0000;
    pub(crate) const PARAM: u64 = 0x5_8000_0000;
    pub(crate) const CODE: u64 = 0x7_8000_0000;

    pub(crate) fn address_of_function(index: usize) -> u64 {
        CODE + 16 * index as u64
    }

    pub(crate) fn function_at(address: u64) -> Option<usize> {
        let offset = address.checked_sub(CODE)?;
        offset.is_multiple_of(16).then_some(offset as usize / 16)
    }
}

/// Every frame starts with this much room, so that address 0 is no variable's and recursion has an
/// end. It is also the least alignment of a frame.
pub(crate) const FRAME_GAP: u32 = 16;

/// Each shared variable has this much of the shared space to itself, so an overrun hits nothing.
pub(crate) const SHARED_STRIDE: u64 = 1 << 18;

/// Likewise for each variable in the constant space.
pub(crate) const CONSTANT_STRIDE: u64 = 1 << 17;

/// The index of dynamic shared memory in [`Module::shared`]. Index 0 is the null page.
pub(crate) const DYNAMIC_SHARED: usize = 1;

pub(crate) struct SharedVariable {
    pub(crate) name: String,
    /// Where it starts in its stride.
    pub(crate) start: u64,
    pub(crate) size: usize,
}

/// The functions that the driver provides.
#[derive(Clone, Copy)]
pub(crate) enum SystemCall {
    Vprintf,
    Malloc,
    Free,
    AssertFail,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Body {
    #[default]
    Missing,
    /// The index of the first instruction.
    Code(u32),
    System(SystemCall),
}

#[derive(Clone, Default)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) body: Body,
    /// The index after its last instruction.
    pub(crate) end: u32,
    pub(crate) is_kernel: bool,
    pub(crate) parameters: Vec<Slot>,
    pub(crate) results: Vec<Slot>,
    pub(crate) registers: u32,
    /// Local variables, parameters, and the arguments of the calls it makes.
    pub(crate) frame_size: u32,
    pub(crate) frame_align: u32,
    /// The stack that a call of it takes, apart from recursion and `alloca`.
    pub(crate) known_stack: u64,
    /// The shared variables that it names.
    pub(crate) shared_variables: Vec<usize>,
    /// For a kernel, the bytes of all that it and its callees name.
    pub(crate) shared_bytes: u64,
    pub(crate) argument_bytes: u32,
    pub(crate) max_threads: Option<u32>,
    pub(crate) max_registers: Option<u32>,
    /// The shape of a cluster, in blocks.
    pub(crate) cluster: Option<[u32; 3]>,
    pub(crate) required_block: Option<[u32; 3]>,
}

/// A PTX module, decoded and with its variables in memory.
#[derive(Default)]
pub struct Module {
    pub(crate) source: String,
    pub(crate) source_map: SourceMap,
    pub(crate) code: Vec<Instruction>,
    pub(crate) functions: Vec<Function>,
    pub(crate) shared: Vec<SharedVariable>,
    /// The generic address of each stride of the constant space. The first is the null page.
    pub(crate) constants: Vec<u64>,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) globals: Vec<Global>,
    /// The address of each of its variables in memory.
    pub(crate) allocations: Vec<u64>,
    pub(crate) has_non_coherent_loads: bool,
}

impl Module {
    /// Frees its variables, in the memory that it was loaded into.
    pub fn unload(&mut self, memory: &mut Memory) {
        for address in self.allocations.drain(..) {
            // The caller may have freed it.
            let _ = memory.free(address);
        }
    }

    /// Quotes the instruction at `pc`, with its place in the user's source.
    pub(crate) fn describe(&self, pc: u32) -> String {
        let quoted = self.quote(self.code[pc as usize].line);
        match self.source_map.describe(pc) {
            Some(place) => format!("{place}, PTX {quoted}"),
            None => quoted,
        }
    }

    /// Names a line of the PTX and quotes it.
    pub(crate) fn quote(&self, line: u32) -> String {
        let text = self
            .source
            .lines()
            .nth(line as usize - 1)
            .unwrap_or_default();
        format!(
            "line {line}: {}",
            text.split_whitespace().collect::<Vec<_>>().join(" ")
        )
    }
}

impl Program for Module {
    fn warp_size(&self) -> u32 {
        32
    }

    fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    fn globals(&self) -> &[Global] {
        &self.globals
    }

    fn launch(&self, memory: &mut Memory, kernel: &str, launch: &Launch) -> Result<Report, Fault> {
        let index = self
            .functions
            .iter()
            .position(|f| f.is_kernel && f.name == kernel);
        let index = index
            .ok_or_else(|| Fault::new(FaultKind::InvalidLaunch, format!("no kernel `{kernel}`")))?;
        crate::ptx::run::launch(self, &self.functions[index], memory, launch)
    }
}

impl Module {
    /// The generic address of `address` in the constant space.
    pub(crate) fn constant_to_generic(&self, address: u64) -> u64 {
        let base = self.constants.get((address / CONSTANT_STRIDE) as usize);
        base.unwrap_or(&0) + address % CONSTANT_STRIDE
    }

    pub(crate) fn constant_from_generic(&self, generic: u64) -> u64 {
        let within = |(index, &base): (u64, &u64)| {
            let offset = generic.wrapping_sub(base);
            (offset < CONSTANT_STRIDE).then(|| index * CONSTANT_STRIDE + offset)
        };
        (0..).zip(&self.constants).find_map(within).unwrap_or(0)
    }
}
