//! What the GPU's tests need from outside tools. A bundle has it in files.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ompir::run::Loaded;

use crate::offload::Build;
use crate::{Llvm, Outcome, Run, Tool, random, stem, tempdir};

/// The variable that names a bundle's folder of such files.
const FOLDER: &str = "OMPIR_PREPARED";

/// The oldest chip, whose IR and PTX suit every later one.
const ARCH: &str = "sm_70";

/// A text that outside tools make.
#[derive(Clone, Debug)]
pub enum Prepared {
    /// Clang's IR of a source file, for the host.
    HostIr(PathBuf),
    /// The same, for the GPU.
    DeviceIr(PathBuf),
    /// The PTX of a file of CUDA.
    Ptx(PathBuf),
    /// What the random programs of these seeds give on the host, through llc.
    Digests(Range<u64>),
}

/// The folder of prepared files, if this is a bundle.
pub fn prepared_folder() -> Option<PathBuf> {
    std::env::var_os(FOLDER).map(PathBuf::from)
}

impl Prepared {
    fn file_name(&self) -> String {
        match self {
            Self::HostIr(source) => format!("{}.host.ll", stem(source)),
            Self::DeviceIr(source) => format!("{}.device.ll", stem(source)),
            Self::Ptx(source) => format!("{}.ptx", stem(source)),
            Self::Digests(seeds) => format!("{}-{}.digests", seeds.start, seeds.end),
        }
    }

    /// The bundle's copy, or else a new one.
    pub fn text(&self) -> Outcome<String> {
        let Some(folder) = prepared_folder() else {
            return self.make();
        };
        let path = folder.join(self.file_name());
        fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()).into())
    }

    /// Makes it, for the bundle whose files are in `folder`.
    pub fn save(&self, folder: &Path) -> Outcome {
        Ok(fs::write(folder.join(self.file_name()), self.make()?)?)
    }

    fn make(&self) -> Outcome<String> {
        let folder = tempdir()?;
        let build = |source| Build::new(source, ARCH, folder.path());
        match self {
            Self::HostIr(source) => Ok(fs::read_to_string(build(source).host_ir()?)?),
            Self::DeviceIr(source) => Ok(fs::read_to_string(build(source).device_ir()?)?),
            Self::Ptx(source) => Tool::ClangCxx(Llvm::V22)
                .command()
                .args([
                    "-O3",
                    "-S",
                    "--cuda-device-only",
                    "-nocudainc",
                    "-nocudalib",
                ])
                .args([
                    &format!("--offload-arch={ARCH}"),
                    "--cuda-feature=+ptx80",
                    "-o",
                    "-",
                ])
                .arg(source)
                .run(),
            Self::Digests(seeds) => random::digests(seeds.clone()),
        }
    }
}

/// Loads an OpenMP program in C on the first NVIDIA GPU.
pub fn load_source(source: &Path) -> Outcome<Loaded> {
    let host = ompir::read(&Prepared::HostIr(source.into()).text()?)?;
    let device = ompir::read(&Prepared::DeviceIr(source.into()).text()?)?;
    Ok(super::device()?
        .loader()
        .load_with_device_module(host, device)?)
}
