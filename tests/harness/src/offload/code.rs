//! Device code in the form that a simulator takes.

use std::fs;

use crate::{Llvm, Outcome, Run, Tool};
use ompir::Compiled;
use ompir_simulator::{Device, Fault, Memory, Program};

use crate::offload::tools::command;

/// PTX text, or a linked AMD code object.
#[derive(Clone)]
pub struct DeviceCode(pub Vec<u8>);

pub(crate) fn is_amd(arch: &str) -> bool {
    arch.starts_with("gfx")
}

impl DeviceCode {
    /// The PTX, or ompir's own code object.
    pub fn of(compiled: &Compiled) -> Self {
        let text = || compiled.assembly.clone().into();
        Self(compiled.image.clone().unwrap_or_else(text))
    }

    /// Takes PTX as it is, and puts AMD assembly through `llvm-mc` and `ld.lld`.
    pub fn assemble(arch: &str, assembly: &str) -> Outcome<Self> {
        if !is_amd(arch) {
            return Ok(Self(assembly.into()));
        }
        let directory = tempfile::tempdir()?;
        let [source, object, linked] =
            ["device.s", "device.o", "device.so"].map(|name| directory.path().join(name));
        fs::write(&source, assembly)?;
        let target = [
            "-triple=amdgcn-amd-amdhsa",
            "-filetype=obj",
            &format!("-mcpu={arch}"),
        ];
        command(Tool::LlvmMc(Llvm::V22))?
            .args(target)
            .arg(&source)
            .arg("-o")
            .arg(&object)
            .run()?;
        command(Tool::Lld(Llvm::V22))?
            .args(["-shared", "--no-undefined"])
            .arg(&object)
            .arg("-o")
            .arg(&linked)
            .run()?;
        Ok(Self(fs::read(linked)?))
    }

    pub(crate) fn is_amd(&self) -> bool {
        self.0.starts_with(b"\x7fELF")
    }

    /// Whether it names `arch` as its target.
    pub(crate) fn is_for(&self, arch: &str) -> bool {
        let start = if self.is_amd() {
            "amdgcn-amd-amdhsa--"
        } else {
            ".target "
        };
        let text = String::from_utf8_lossy(&self.0);
        let target = text
            .split_once(start)
            .and_then(|(_, rest)| rest.strip_prefix(arch));
        target.is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
    }

    /// Loads it on its simulator, with memory of its own.
    pub fn load(&self) -> Result<Device, Fault> {
        let mut memory = Memory::new();
        let program = self.load_into(&mut memory)?;
        Ok(Device { memory, program })
    }

    pub(crate) fn load_into(&self, memory: &mut Memory) -> Result<Box<dyn Program>, Fault> {
        if self.is_amd() {
            return Ok(Box::new(ompir_sim_amdgcn::load(&self.0, memory)?));
        }
        Ok(Box::new(ompir_simulator::ptx::load(
            &String::from_utf8_lossy(&self.0),
            memory,
        )?))
    }
}
