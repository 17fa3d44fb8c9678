//! A program's code on its device, and launching it.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::NonNull;

use ompir_ir::{Error, ErrorKind};
use ompir_launch::{Kernel, LaunchDescription, Mode, ParamSource};

use super::device::{Allocation, Device, Launch, Module, Needs};
use super::sizing::Request;
use super::{invalid, output};

/// Where a GPU's image learns which device it is on: the words at 4 and 8 are the number of
/// devices, and its own.
const ENVIRONMENT: &str = "__omp_rtl_device_environment";

const WORD_BYTES: u64 = 8;

/// A program's code for one device.
#[derive(Clone, Copy)]
pub enum Image<'a> {
    /// Code for a GPU or the simulator.
    Gpu {
        /// PTX, or an AMD code object.
        code: &'a [u8],
        /// Its kernels.
        launch: &'a LaunchDescription,
    },
    /// Code in this process, as the address of each variable, and of `<kernel>.packed` for each
    /// kernel. That is an `extern "C" fn(*const u64)`, which calls it with the words there.
    Cpu(&'a dyn Fn(&str) -> Option<NonNull<c_void>>),
}

/// A kernel or a variable that both the host code and the image have.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// The host's variable, or the byte that stands for the kernel.
    pub host: NonNull<c_void>,
    /// Its name in the image.
    pub name: &'a str,
    /// The bytes in a variable; `None` for a kernel.
    pub size: Option<u64>,
}

pub(super) type CpuKernel = unsafe extern "C" fn(*const u64);

/// An image on a GPU.
pub(super) struct Loaded {
    device: Device,
    module: Box<dyn Module>,
    kernels: HashMap<String, Kernel>,
    output: Option<output::Buffer>,
    is_unified: bool,
}

impl Loaded {
    pub(super) fn new(
        device: &Device,
        code: &[u8],
        description: &LaunchDescription,
        is_unified: bool,
    ) -> Result<Self, Error> {
        let module = device.load(code)?;
        if let Some(environment) = module.variable(ENVIRONMENT)?
            && environment.end - environment.start >= 12
        {
            let numbers = [1_u32, 0].map(u32::to_le_bytes);
            let address = environment.start + 4;
            // SAFETY: Both words lie in the variable.
            unsafe { device.driver().write(address, numbers.as_flattened())? };
        }
        let named = |kernel: &Kernel| (kernel.name.clone(), kernel.clone());
        let mut loaded = Self {
            device: device.clone(),
            module,
            kernels: description.kernels.iter().map(named).collect(),
            output: None,
            is_unified,
        };
        if let Some(output) = &description.output {
            let variable = loaded.variable(&output.symbol, 16)?;
            // SAFETY: The variable has been found to have that size.
            loaded.output = Some(unsafe { output::Buffer::new(device, variable)? });
        }
        Ok(loaded)
    }

    /// The address of a variable that must have so many `bytes`.
    pub(super) fn variable(&self, name: &str, bytes: u64) -> Result<u64, Error> {
        let found = self.module.variable(name)?;
        let found = found.ok_or_else(|| lacking("variable", name))?;
        if found.end - found.start != bytes {
            return Err(invalid(format!(
                "`{name}` has {bytes} bytes on the host, and {} on the device",
                found.end - found.start
            )));
        }
        Ok(found.start)
    }

    pub(super) fn kernel(&self, name: &str) -> Result<&Kernel, Error> {
        (self.kernels.get(name)).ok_or_else(|| lacking("kernel", name))
    }

    /// Launches a target region's kernel, with one of `words` for each parameter.
    ///
    /// # Safety
    ///
    /// The kernel may do anything with them.
    pub(super) unsafe fn launch_region(
        &self,
        kernel: &Kernel,
        words: &[u64],
        request: Request,
        shared_bytes: u32,
    ) -> Result<(), Error> {
        if words.len() < kernel.params.len() {
            let (params, words) = (kernel.params.len(), words.len());
            let message = format!("the kernel has {params} parameters, and is given {words}");
            return Err(invalid(message));
        }
        let mut arguments = vec![0; argument_bytes(kernel)];
        for (param, word) in kernel.params.iter().zip(words) {
            let word = word.to_le_bytes();
            let bytes = word.get(..slot_bytes(kernel, param.size) as usize);
            let too_large = || invalid(format!("`{}` has more than 64 bits", param.name));
            let bytes = bytes.ok_or_else(too_large)?;
            arguments[param.offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        let (device, max_threads) = (&self.device, self.module.max_threads(kernel)?);
        let (blocks, threads) =
            (device.settings()).geometry(device.properties(), kernel, max_threads, request);
        let launch = Launch {
            blocks,
            threads,
            shared_bytes,
            arguments: &arguments,
        };
        // SAFETY: The caller vouches for the kernel.
        unsafe { self.launch(kernel, &launch) }
    }

    /// Gives the kernel its scratch buffers and its stack, and waits for it.
    ///
    /// # Safety
    ///
    /// The kernel may do anything with its arguments.
    pub(super) unsafe fn launch(&self, kernel: &Kernel, launch: &Launch<'_>) -> Result<(), Error> {
        check(kernel, launch, || self.module.max_threads(kernel))?;
        let mut arguments = launch.arguments.to_vec();
        let _scratch = self.add_scratch(kernel, &mut arguments)?;
        let launch = Launch {
            arguments: &arguments,
            ..*launch
        };
        let needs = Needs {
            stack_bytes: (self.device.settings()).stack_bytes(self.device.properties(), kernel),
            is_unified: self.is_unified,
        };
        // SAFETY: The caller vouches for the kernel.
        let run = || unsafe { self.module.launch(kernel, &launch, needs) };
        match &self.output {
            Some(buffer) => buffer.around(run),
            None => run(),
        }
    }

    fn add_scratch(&self, kernel: &Kernel, arguments: &mut [u8]) -> Result<Vec<Allocation>, Error> {
        let buffers = (kernel.scratch.iter())
            .map(|scratch| self.device.reserve(scratch.bytes, 0))
            .collect::<Result<Vec<_>, _>>()?;
        let addresses: Vec<u64> = buffers.iter().map(Allocation::address).collect();
        for (scratch, buffer) in kernel.scratch.iter().zip(&buffers) {
            buffer.fill(&scratch.contents(&addresses)?)?;
        }
        for param in &kernel.params {
            if let ParamSource::Scratch(number) = param.source {
                let place = arguments[param.offset as usize..].first_chunk_mut();
                let damaged = || invalid("the launch description is damaged");
                let (place, address) = place.zip(addresses.get(number)).ok_or_else(damaged)?;
                *place = address.to_le_bytes();
            }
        }
        Ok(buffers)
    }
}

pub(super) fn lacking(kind: &str, name: &str) -> Error {
    let message = format!("the device's image has no {kind} `{name}`");
    Error::new(ErrorKind::Link, message)
}

fn slot_bytes(kernel: &Kernel, size: u64) -> u64 {
    match kernel.mode {
        Mode::Bare => size,
        _ => size.max(WORD_BYTES),
    }
}

fn argument_bytes(kernel: &Kernel) -> usize {
    let params = kernel.params.iter();
    let ends = params.map(|param| param.offset + slot_bytes(kernel, param.size));
    ends.max().unwrap_or(0) as usize
}

/// Refuses what a driver would answer with "invalid value", or would run wrongly.
fn check(
    kernel: &Kernel,
    launch: &Launch<'_>,
    driver_limit: impl FnOnce() -> Result<u32, Error>,
) -> Result<(), Error> {
    let (blocks, threads) = (launch.blocks, launch.threads);
    let refuse = |message: String| Err(invalid(message));
    if blocks.contains(&0) || threads.contains(&0) {
        return refuse(format!("{blocks:?} blocks of {threads:?} threads are none"));
    }
    if kernel.mode != Mode::Bare && (blocks[1..] != [1, 1] || threads[1..] != [1, 1]) {
        return refuse("an OpenMP kernel takes blocks and threads along one axis".into());
    }
    if let Some(required) = kernel.block.required.filter(|&shape| shape != threads) {
        return refuse(format!(
            "the block is {threads:?}, and must be {required:?}"
        ));
    }
    // The description's limit holds however many registers the kernel has. The driver knows.
    let count = threads.into_iter().fold(1, u32::saturating_mul);
    if count > kernel.block.max_threads {
        let limit = driver_limit()?;
        if count > limit {
            return refuse(format!(
                "a block has {count} threads, and the limit is {limit}"
            ));
        }
    }
    if kernel.cluster.is_some_and(|shape| shape.contains(&0)) {
        let message = "a kernel that leaves the shape of its clusters open cannot be launched";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let (given, needed) = (launch.arguments.len(), argument_bytes(kernel));
    if given != needed {
        return refuse(format!(
            "{given} bytes of arguments, for {needed} of parameters"
        ));
    }
    Ok(())
}
