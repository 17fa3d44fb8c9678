//! One loaded program, and the constructs that it runs on its device.

use std::collections::HashMap;
use std::ffi::c_void;
use std::fmt;
use std::sync::OnceLock;

use ompir_ir::{Error, ErrorKind};
use parking_lot::Mutex;

use super::call::{Call, Calls, Side};
use super::construct::Construct;
use super::device::{Allocation, Device, Launch};
use super::image::{CpuKernel, Entry, Image, Loaded, lacking};
use super::item::Items;
use super::sizing::Request;
use super::table::{Storage, Table, host_bytes};
use super::{failure, invalid};
use crate::openmp;

bitflags::bitflags! {
    /// The clauses of `requires`, as libomptarget numbers them.
    #[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
    pub struct Requirements: u64 {
        /// `reverse_offload`, which is refused.
        const REVERSE_OFFLOAD = 0x2;
        /// `unified_address`.
        const UNIFIED_ADDRESS = 0x4;
        /// `unified_shared_memory`.
        const UNIFIED_SHARED_MEMORY = 0x8;
        /// `dynamic_allocators`.
        const DYNAMIC_ALLOCATORS = 0x10;
    }
}

/// A program's image, its mapped memory and what it has allocated on its device, which are all
/// freed with this. Any number of threads may call it at once.
pub struct Program {
    device: Option<Device>,
    policy: Policy,
    code: OnceLock<Code>,
    table: Mutex<Table>,
    /// What `omp_target_alloc` has given, by its address.
    pub(super) blocks: Mutex<HashMap<u64, Allocation>>,
    calls: Calls,
}

/// `OMP_TARGET_OFFLOAD`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    Default,
    Mandatory,
    Disabled,
}

impl Policy {
    fn from_environment() -> Self {
        let text = std::env::var("OMP_TARGET_OFFLOAD").unwrap_or_default();
        match text.trim().to_ascii_lowercase().as_str() {
            "mandatory" => Self::Mandatory,
            "disabled" => Self::Disabled,
            _ => Self::Default,
        }
    }
}

struct Code {
    gpu: Option<Loaded>,
    /// By the host's address that stands for each.
    regions: HashMap<u64, Region>,
    is_unified: bool,
}

struct Region {
    name: String,
    on_cpu: Option<CpuKernel>,
}

/// All of a target region's launch but its items.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub(super) region: u64,
    /// Whether the kernel takes a launch environment before its parameters.
    pub(super) has_environment: bool,
    pub(super) request: Request,
    pub(super) shared_bytes: u32,
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut record = f.debug_struct("Program");
        record.field("device", &self.device).finish_non_exhaustive()
    }
}

impl Program {
    /// A program whose device, if it has one, is number 0. With none, regions run on the host.
    pub fn new(device: Option<Device>) -> Self {
        Self {
            device,
            policy: Policy::from_environment(),
            code: OnceLock::new(),
            table: Mutex::default(),
            blocks: Mutex::default(),
            calls: Calls::default(),
        }
    }

    /// The device that it was made with.
    pub fn device(&self) -> Option<&Device> {
        self.device.as_ref()
    }

    /// Loads its image, before any of its code runs. Kernels that are only for
    /// [`Program::launch`] need no entries.
    ///
    /// # Safety
    ///
    /// The image is well-formed. The entries' variables, and an image for the CPU, stay until the
    /// program's code has run for the last time.
    ///
    /// # Errors
    ///
    /// If the device refuses the image or cannot meet the requirements, the image lacks a variable,
    /// or one is loaded already.
    pub unsafe fn load(
        &self,
        image: Image<'_>,
        entries: &[Entry<'_>],
        requirements: Requirements,
    ) -> Result<(), Error> {
        let device = (self.device()).ok_or_else(|| invalid("there is no device for the image"))?;
        check(device, requirements)?;
        let is_unified = requirements.contains(Requirements::UNIFIED_SHARED_MEMORY);
        let gpu = match image {
            Image::Gpu { code, launch } => Some(Loaded::new(device, code, launch, is_unified)?),
            Image::Cpu(_) if device.arch().is_none() => None,
            Image::Cpu(_) => return Err(invalid("a GPU cannot run the CPU's image")),
        };
        let on_cpu = |name: &str| match image {
            Image::Cpu(find) => find(name).map(|address| address.as_ptr()),
            Image::Gpu { .. } => None,
        };

        let (mut regions, mut table) = (HashMap::new(), Table::default());
        for &Entry { host, name, size } in entries {
            let host = host.as_ptr() as u64;
            let Some(bytes) = size else {
                // SAFETY: `Image::Cpu` says what type a kernel has.
                let as_kernel = |at| unsafe { std::mem::transmute::<*mut c_void, CpuKernel>(at) };
                let on_cpu = on_cpu(&format!("{name}.packed")).map(as_kernel);
                let name = name.to_owned();
                regions.insert(host, Region { name, on_cpu });
                continue;
            };
            let address = match &gpu {
                Some(gpu) => gpu.variable(name, bytes)?,
                None => on_cpu(name).ok_or_else(|| lacking("variable", name))? as u64,
            };
            let range = host..host + bytes;
            if range.is_empty() || table.find(&range).is_some() {
                continue;
            }
            if is_unified {
                // SAFETY: Both variables have this size. A front end declares only a pointer to
                // the host's own variable here, and this sets it.
                unsafe { device.driver().write(address, host_bytes(range.clone()))? };
            }
            table.insert(range, host, Storage::Declared(address));
        }
        let code = Code {
            gpu,
            regions,
            is_unified,
        };
        (self.code.set(code)).map_err(|_| invalid("the program has an image already"))?;
        *self.table.lock() = table;
        Ok(())
    }

    /// Runs `body`, which calls the program's code, as an initial task, and waits for the tasks
    /// that it leaves.
    ///
    /// # Errors
    ///
    /// The first failure of a thread that worked for it. What the call has mapped is then
    /// unmapped, and not copied back.
    pub fn call<R>(&self, body: impl FnOnce() -> R) -> Result<R, Error> {
        let (outcome, ledger) = self.calls.run(Side::Host, body);
        outcome.inspect_err(|_| self.table.lock().undo(ledger))
    }

    /// Makes the [call](Program::call) that this thread works for fail, and abandons its work.
    pub fn fail(&self, error: Error) {
        self.calls.current().fail(error);
        openmp::abandon();
    }

    /// Launches the kernel whose name in the IR is `kernel`, and waits for it. The parameters for
    /// its scratch buffers are filled in here.
    ///
    /// # Safety
    ///
    /// The kernel may do anything with its arguments.
    ///
    /// # Errors
    ///
    /// If the launch does not suit the kernel, or the kernel or the driver fails.
    pub unsafe fn launch(&self, kernel: &str, launch: &Launch<'_>) -> Result<(), Error> {
        let gpu = self.code.get().and_then(|code| code.gpu.as_ref());
        let no_gpu = || Error::new(ErrorKind::Unsupported, "only a GPU launches a grid");
        // SAFETY: The caller vouches for the kernel.
        let run = |gpu: &Loaded| unsafe { gpu.launch(gpu.kernel(kernel)?, launch) };
        (gpu.ok_or_else(no_gpu).and_then(run)).map_err(|error| error.in_function(kernel))
    }

    /// Does `work` for the current call, unless that has failed or now does.
    pub(super) fn attempt<R>(&self, work: impl FnOnce(&Call) -> Result<R, Error>) -> Option<R> {
        let call = self.calls.current();
        if call.has_failed() {
            return None;
        }
        work(&call).map_err(|error| self.fail(error)).ok()
    }

    pub(super) fn side(&self) -> Side {
        self.calls.current().side
    }

    /// The number of devices, which is also the host's own.
    pub(super) fn device_count(&self) -> i32 {
        self.offload_device().is_some().into()
    }

    fn offload_device(&self) -> Option<&Device> {
        self.device().filter(|_| self.policy != Policy::Disabled)
    }

    /// The device of a construct, or `None` for the host.
    pub(super) fn chosen(&self, number: i64) -> Result<Option<&Device>, Error> {
        const DEFAULT: i64 = -1;
        if self.device.is_none() && self.policy == Policy::Mandatory {
            let message = "OMP_TARGET_OFFLOAD is `mandatory`, and the program has no device";
            return Err(failure(message));
        }
        self.numbered(match number {
            DEFAULT => openmp::default_device().into(),
            _ => number,
        })
    }

    /// The device of this number, or `None` for the host.
    pub(super) fn numbered(&self, number: i64) -> Result<Option<&Device>, Error> {
        const INITIAL: i64 = -1;
        match (number, self.offload_device()) {
            (INITIAL | 1, Some(_)) | (_, None) => Ok(None),
            (0, device) => Ok(device),
            (_, Some(device)) => Err(failure(format!(
                "there is no device {number}: 0 is the {}, and 1 is the host",
                device.name()
            ))),
        }
    }

    pub(super) fn is_unified(&self) -> bool {
        self.code.get().is_some_and(|code| code.is_unified)
    }

    /// Lends the table to `work`, which runs none of the program's code.
    pub(super) fn with_table<R>(
        &self,
        device: &Device,
        call: &Call,
        work: impl FnOnce(&mut Construct<'_>) -> R,
    ) -> R {
        work(&mut Construct {
            device,
            is_unified: self.is_unified(),
            table: &mut self.table.lock(),
            ledger: &mut call.ledger.lock(),
        })
    }

    /// Runs a target region. `read` gives its items.
    ///
    /// # Safety
    ///
    /// The kernel may do anything with them.
    pub(super) unsafe fn run_target(
        &self,
        device: &Device,
        call: &Call,
        target: Target,
        read: impl FnOnce() -> Result<Items, Error>,
    ) -> Result<(), Error> {
        let code = self.code.get();
        let (code, region) = (code
            .and_then(|code| Some((code, code.regions.get(&target.region)?))))
        .ok_or_else(|| failure("a target region has no kernel in the device's image"))?;
        let run = || {
            let items = read()?;
            let parameters = self.with_table(device, call, |construct| {
                construct.enter(&items)?;
                construct.parameters(&items)
            })?;
            // As from libomptarget, all ones say that there is no environment.
            let environment = target.has_environment.then_some(u64::MAX);
            let words = [environment.as_slice(), &parameters.words].concat();
            match (&code.gpu, region.on_cpu) {
                // SAFETY: The caller vouches for the kernel.
                (Some(gpu), _) => unsafe {
                    let kernel = gpu.kernel(&region.name)?;
                    gpu.launch_region(kernel, &words, target.request, target.shared_bytes)?;
                },
                (None, Some(kernel)) => {
                    // SAFETY: Likewise.
                    let run = || unsafe { kernel(words.as_ptr()) };
                    let (outcome, _) = self.calls.run(Side::Device, run);
                    outcome.map_err(|error| in_kernel(error, region))?;
                }
                (None, None) => return Err(lacking("kernel", &region.name)),
            }
            self.with_table(device, call, |construct| construct.exit(&items))
        };
        run().map_err(|error| error.in_function(&region.name))
    }
}

/// Names the kernel in an error that names another function of the CPU's image.
fn in_kernel(error: Error, region: &Region) -> Error {
    match error.function().filter(|&function| function != region.name) {
        None => error,
        Some(function) => {
            let message = format!("{} in @{function}", error.message());
            Error::new(error.kind(), message).at(error.origin())
        }
    }
}

fn check(device: &Device, requirements: Requirements) -> Result<(), Error> {
    let unmet = if requirements.contains(Requirements::REVERSE_OFFLOAD) {
        "reverse_offload"
    } else if requirements.contains(Requirements::UNIFIED_SHARED_MEMORY)
        && !device.properties().can_unify
    {
        "unified_shared_memory"
    } else {
        return Ok(());
    };
    let name = device.name();
    let message = format!("the program requires `{unmet}`, which the {name} does not have");
    Err(Error::new(ErrorKind::Unsupported, message))
}
