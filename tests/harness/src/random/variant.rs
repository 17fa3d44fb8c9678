//! A GPU and a way to compile for it.

use std::fmt::{self, Display};
use std::process::Command;
use std::str::FromStr;

use crate::offload::DeviceCode;
use crate::{Llvm, Outcome, Run, Tool};

use crate::random::native;
use crate::random::program::Program;
use crate::random::write::{self, Layout, Machine, Operations};

/// A compiler that takes longer than this for one batch has hung.
pub(super) const COMPILE_SECONDS: &str = "300";

/// A GPU and a way to compile for it, written `ARCH:LEVEL[:OPTION]`.
///
/// `ARCH` may be `cpu`, for `ompir run`, with no option. `LEVEL` is `O0` or `O2`. `OPTION` is `llc` for LLVM in place of ompir, `vendor` for the vendor's
/// intrinsics in place of the portable ones, or one of ompir's debug switches.
#[derive(Clone, Debug)]
pub struct Variant {
    arch: String,
    level: String,
    option: Option<String>,
    tamper: Option<fn(String) -> String>,
}

impl FromStr for Variant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut words = text.splitn(3, ':').map(String::from);
        match (words.next(), words.next()) {
            (Some(arch), _) if arch == "cpu" && words.clone().next().is_some() => {
                Err("`cpu` takes no option".into())
            }
            (Some(arch), Some(level)) if level == "O0" || level == "O2" => Ok(Self {
                arch,
                level,
                option: words.next(),
                tamper: None,
            }),
            _ => Err("expected ARCH:O0 or ARCH:O2, and at most one option".into()),
        }
    }
}

impl Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.arch, self.level)?;
        self.option
            .iter()
            .try_for_each(|option| write!(f, ":{option}"))
    }
}

impl Variant {
    /// The same, with `tamper` applied to the assembly: a planted miscompile.
    #[must_use]
    pub fn tampering(self, tamper: fn(String) -> String) -> Self {
        Self {
            tamper: Some(tamper),
            ..self
        }
    }

    /// The module that the compiler is given for one program.
    pub fn source(&self, program: &Program) -> String {
        self.module(&[program]).0
    }

    /// The module that the compiler is given for a batch.
    pub fn source_of_all(&self, programs: &[Program]) -> String {
        self.module(&Vec::from_iter(programs)).0
    }

    /// Whether LLVM is the compiler.
    pub fn uses_llc(&self) -> bool {
        self.option.as_deref() == Some("llc")
    }

    /// The chip.
    pub fn arch(&self) -> &str {
        &self.arch
    }

    pub(crate) fn machine(&self) -> Machine {
        if self.arch == "cpu" {
            Machine::Host
        } else if self.arch.starts_with("gfx") {
            Machine::Amdgcn
        } else {
            Machine::Nvptx
        }
    }

    pub(crate) fn lanes(&self) -> u32 {
        if self.arch.starts_with("gfx9") {
            64
        } else {
            32
        }
    }

    pub(crate) fn module(&self, programs: &[&Program]) -> (String, Vec<Layout>) {
        if self.machine() == Machine::Host {
            return native::module(programs);
        }
        let operations = match self.option.as_deref() {
            Some("llc" | "vendor") => Operations::Vendor(self.lanes()),
            _ => Operations::Portable,
        };
        write::module(programs, self.machine(), operations)
    }

    /// The assembly that the `.ll` text `source` becomes.
    pub fn compile(&self, source: &str) -> Outcome<String> {
        let level = format!("-{}", self.level);
        let assembly = if self.uses_llc() {
            let cpu = format!("-mcpu={}", self.arch);
            let inlined = Tool::Opt(Llvm::V22)
                .command()
                .args([&cpu, "-passes=always-inline"])
                .input(source)
                .checked_output()?;
            let mut llc = Tool::Llc(Llvm::V22).command();
            if self.machine() == Machine::Nvptx {
                llc.arg("-mattr=+ptx80");
            }
            llc.env("LLVM_DISABLE_SYMBOLIZATION", "1");
            llc.args([&cpu, &level]).input(inlined.stdout).run()?
        } else {
            self.ompir()?.input(source).run()?
        };
        Ok(match self.tamper {
            Some(tamper) => tamper(assembly),
            None => assembly,
        })
    }

    /// What the programs in `source` write on the CPU, where a planted fault is in that text.
    pub(crate) fn run_on_cpu(&self, source: String, layouts: &[Layout]) -> Outcome<Vec<Vec<u8>>> {
        let source = self.tamper.unwrap_or(std::convert::identity)(source);
        native::run_in_process(&source, layouts, &format!("-{}", self.level), self.lanes())
    }

    /// The code object that ompir itself makes of `source`, if the variant has one.
    pub(crate) fn own_image(&self, source: &str) -> Outcome<Option<DeviceCode>> {
        if self.machine() != Machine::Amdgcn || self.uses_llc() || self.tamper.is_some() {
            return Ok(None);
        }
        let mut ompir = self.ompir()?;
        let output = ompir
            .args(["--emit", "image"])
            .input(source)
            .checked_output()?;
        Ok(Some(DeviceCode(output.stdout)))
    }

    fn ompir(&self) -> Outcome<Command> {
        let mut ompir = Command::new("timeout");
        ompir
            .arg(COMPILE_SECONDS)
            .arg(crate::offload::ompir_binary()?)
            .args(["compile", "-", "--verify-each", "--arch", &self.arch])
            .arg(format!("-{}", self.level));
        if let Some(switch) = self.option.as_deref().filter(|&option| option != "vendor") {
            ompir.args(["--debug", switch]);
        }
        Ok(ompir)
    }
}
