//! The machine that this process runs on.

use std::sync::OnceLock;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use ompir_ir::{Error, ErrorKind, Module, Target};

use crate::Options;
use crate::abi::Abi;

const SETTINGS: [(&str, &str); 5] = [
    // Our optimiser has done its work, and Cranelift's knows nothing of `volatile`.
    ("opt_level", "none"),
    ("enable_probestack", "true"),
    ("probestack_strategy", "inline"),
    // Functions find their stack arguments from the frame pointer.
    ("preserve_frame_pointers", "true"),
    ("unwind_info", "false"),
];

pub(crate) struct Host {
    pub(crate) abi: Abi,
    pub(crate) isa: OwnedTargetIsa,
}

impl Host {
    /// Checks that `module` is for this machine, and makes it so if it is for none in particular.
    pub(crate) fn for_module(module: &mut Module, options: &Options) -> Result<Self, Error> {
        let refusal = |message: String| Error::new(ErrorKind::Unsupported, message);
        let Some((target, abi)) = Target::host().and_then(|host| Some((host, Abi::of(host)?)))
        else {
            let (cpu, system) = (std::env::consts::ARCH, std::env::consts::OS);
            return Err(refusal(format!(
                "running code on {cpu} {system} is not supported"
            )));
        };
        let stated = module
            .header
            .triple
            .as_deref()
            .or(module.target().map(Target::triple));
        if let Some(stated) = stated.filter(|_| module.target() != Some(target)) {
            return Err(refusal(format!(
                "the module is for {stated}, but this machine is {target}"
            )));
        }
        module.retarget(target);

        static ISAS: [OnceLock<Result<OwnedTargetIsa, String>>; 2] = [const { OnceLock::new() }; 2];
        let isa = ISAS[usize::from(options.verify)].get_or_init(|| describe_processor(options));
        let isa = isa
            .clone()
            .map_err(|why| refusal(format!("Cranelift refuses this processor: {why}")))?;
        Ok(Self { abi, isa })
    }
}

fn describe_processor(options: &Options) -> Result<OwnedTargetIsa, String> {
    let mut flags = settings::builder();
    let verifier = (
        "enable_verifier",
        if options.verify { "true" } else { "false" },
    );
    for (name, value) in SETTINGS.into_iter().chain([verifier]) {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    let isa = cranelift_native::builder()?.finish(settings::Flags::new(flags));
    isa.map_err(|error| error.to_string())
}
