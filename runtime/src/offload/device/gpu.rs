//! A real GPU. HIP's interface for modules is a copy of CUDA's, so one table and one [`Driver`]
//! serve both.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ops::Range;
use std::ptr::{self, NonNull, null_mut};
use std::sync::{Arc, OnceLock};

use ompir_ir::Error;
use ompir_launch::Kernel;
use parking_lot::Mutex;

use super::pool::{self, Pool};
use super::{Driver, Extent, Launch, Module, Needs, OpenError, no_room};
use crate::offload::sizing::LEAST_RECURSION_BYTES;
use crate::offload::{failure, invalid, output};

/// What a driver's function returns. A newer driver has codes that no list of ours would.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub(super) struct Status(pub(super) c_uint);

impl Status {
    pub(super) const SUCCESS: Self = Self(0);
    const OUT_OF_MEMORY: Self = Self(2);
    pub(super) const NO_DEVICE: Self = Self(100);
    const NOT_FOUND: Self = Self(500);
}

/// A context, a module, a function or a stream.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub(super) struct Handle(usize);

const STACK_LIMIT: c_uint = 0;
const MAX_THREADS_ATTRIBUTE: c_uint = 0;

/// Finds a function in a driver's library.
pub(super) type Find<'a> = dyn Fn(&str) -> Option<unsafe extern "C" fn()> + 'a;

/// Defines a struct of a driver's functions, each with its name in every library that has it.
macro_rules! functions {
    ($table:ident { $($field:ident: $names:expr, ($($param:ty),*);)* }) => {
        pub(super) struct $table {
            $(pub(super) $field: unsafe extern "C" fn($($param),*) -> Status,)*
        }

        impl $table {
            /// Looks each up by its name of this number.
            pub(super) fn new(find: &Find<'_>, name: usize) -> Result<Self, OpenError> {
                Ok(Self {$($field: {
                    let name: &str = $names[name];
                    let lack = || failure(format!("the GPU's driver is too old: it lacks {name}"));
                    let found = find(name).ok_or_else(|| OpenError::Failed(lack()))?;
                    type Declared = unsafe extern "C" fn($($param),*) -> Status;
                    // SAFETY: The vendor's header declares it with this signature.
                    unsafe { std::mem::transmute::<unsafe extern "C" fn(), Declared>(found) }
                },)*})
            }
        }
    };
}
pub(super) use functions;

functions! { Common {
    init: ["cuInit", "hipInit"], (c_uint);
    error_name: ["cuGetErrorName", "hipDrvGetErrorName"], (Status, *mut *const c_char);
    error_text: ["cuGetErrorString", "hipDrvGetErrorString"], (Status, *mut *const c_char);
    count: ["cuDeviceGetCount", "hipGetDeviceCount"], (*mut c_int);
    get_limit: ["cuCtxGetLimit", "hipDeviceGetLimit"], (*mut usize, c_uint);
    set_limit: ["cuCtxSetLimit", "hipDeviceSetLimit"], (c_uint, usize);
    allocate: ["cuMemAlloc_v2", "hipMalloc"], (*mut u64, usize);
    free: ["cuMemFree_v2", "hipFree"], (u64);
    pin: ["cuMemHostAlloc", "hipHostMalloc"], (*mut *mut u8, usize, c_uint);
    unpin: ["cuMemFreeHost", "hipHostFree"], (*mut u8);
    write: ["cuMemcpyHtoD_v2", "hipMemcpyHtoD"], (u64, *const u8, usize);
    read: ["cuMemcpyDtoH_v2", "hipMemcpyDtoH"], (*mut u8, u64, usize);
    unload: ["cuModuleUnload", "hipModuleUnload"], (Handle);
    function: ["cuModuleGetFunction", "hipModuleGetFunction"], (*mut Handle, Handle, *const c_char);
    variable: ["cuModuleGetGlobal_v2", "hipModuleGetGlobal"],
        (*mut u64, *mut usize, Handle, *const c_char);
    attribute: ["cuFuncGetAttribute", "hipFuncGetAttribute"], (*mut c_int, c_uint, Handle);
    launch: ["cuLaunchKernel", "hipModuleLaunchKernel"], (
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *mut c_void, *mut *mut c_void
    );
    synchronise: ["cuCtxSynchronize", "hipDeviceSynchronize"], ();
}}

impl Common {
    /// The error for a `status` that is no success, which says what the driver failed `to` do.
    pub(super) fn check(&self, status: Status, to: &str) -> Result<(), Error> {
        if status == Status::SUCCESS {
            return Ok(());
        }
        let reason = self.explain(status);
        Err(failure(format!("the driver failed to {to}: {reason}")))
    }

    fn explain(&self, status: Status) -> String {
        let [name, text] = [self.error_name, self.error_text].map(|describe| {
            let mut text = ptr::null();
            // SAFETY: It gives a static string, or leaves null for a code that it does not know.
            unsafe {
                let is_known = describe(status, &mut text) == Status::SUCCESS && !text.is_null();
                is_known.then(|| CStr::from_ptr(text).to_string_lossy())
            }
        });
        match name.zip(text) {
            Some((name, text)) => format!("{text} ({name})"),
            None => format!("error {}", status.0),
        }
    }

    /// Starts the driver, which answers with one of `absent` if it has no GPU. Gives `ordinal`.
    pub(super) fn start(
        &self,
        vendor: &str,
        ordinal: usize,
        absent: &[Status],
    ) -> Result<c_int, OpenError> {
        let mut count = 0;
        // SAFETY: Zero is the only value of the flags, and `count` can be written.
        let status = unsafe {
            match (self.init)(0) {
                Status::SUCCESS => (self.count)(&mut count),
                failed => failed,
            }
        };
        if !absent.contains(&status) {
            self.check(status, "start").map_err(OpenError::Failed)?;
        }
        let found = c_int::try_from(ordinal).ok().filter(|&found| found < count);
        let message = || format!("there is no {vendor} device {ordinal}: the driver has {count}");
        found.ok_or_else(|| OpenError::Absent(failure(message())))
    }

    /// Asks for so many `bytes` of stack. If memory is short, it settles for less of the part that
    /// the kernel is not known to need.
    fn reserve_stack(&self, kernel: &Kernel, bytes: u32) -> Result<(), Error> {
        let (known, mut bytes) = (kernel.resources.stack_bytes, u64::from(bytes));
        loop {
            let status = self.raise_limit(STACK_LIMIT, bytes as usize);
            let half = bytes.saturating_sub(known) / 2;
            if status != Status::OUT_OF_MEMORY || half < LEAST_RECURSION_BYTES {
                return self.check(status, &format!("give each thread {bytes} bytes of stack"));
            }
            bytes = (known + half).next_multiple_of(16);
        }
    }

    /// Raises a limit of the current device. Other code in the process may rely on a higher one.
    pub(super) fn raise_limit(&self, limit: c_uint, bytes: usize) -> Status {
        let mut current = 0;
        // SAFETY: `current` can be written.
        unsafe {
            match (self.get_limit)(&mut current, limit) {
                Status::SUCCESS if current < bytes => (self.set_limit)(limit, bytes),
                status => status,
            }
        }
    }
}

/// What differs between CUDA and HIP.
pub(super) trait Vendor: Send + Sync + 'static {
    /// What ends the list of a launch's extra options.
    const END_OF_OPTIONS: usize;
    /// The flags for pinned memory that the device does not cache.
    const COHERENT: c_uint;

    fn common(&self) -> &Common;

    /// Runs `work` with this device current on the thread, and then restores the one that was.
    fn enter<R>(&self, work: impl FnOnce() -> Result<R, Error>) -> Result<R, Error>;

    /// Loads `code`, which ends with a zero byte and outlives the module.
    fn load(&self, code: &[u8]) -> Result<Handle, Error>;

    /// Lets `function` be launched with so much dynamic shared memory.
    fn allow_shared(&self, function: Handle, bytes: u32) -> Result<(), Error>;
}

pub(super) struct Gpu<V: Vendor> {
    vendor: V,
    pool: Pool,
    /// Held from setting a kernel's limits until it ends, so that a fault is known to be its own.
    launching: Mutex<()>,
    /// The kernel whose fault has made the driver refuse all further work.
    lost_to: OnceLock<String>,
}

impl<V: Vendor> Gpu<V> {
    pub(super) fn new(vendor: V) -> Self {
        Self {
            vendor,
            pool: Pool::default(),
            launching: Mutex::default(),
            lost_to: OnceLock::new(),
        }
    }

    fn with<R>(&self, work: impl FnOnce(&Common) -> Result<R, Error>) -> Result<R, Error> {
        if let Some(kernel) = self.lost_to.get() {
            return Err(failure(format!(
                "the device is lost to this process, since the kernel `{kernel}` failed on it"
            )));
        }
        self.vendor.enter(|| work(self.vendor.common()))
    }

    /// Frees blocks that nothing uses. Nobody could act on a failure.
    fn release(&self, blocks: impl Iterator<Item = u64>) {
        let _ = self.with(|common| {
            // SAFETY: Each came from `allocate`, and has no owner left.
            blocks.for_each(|block| _ = unsafe { (common.free)(block) });
            Ok(())
        });
    }
}

impl<V: Vendor> Drop for Gpu<V> {
    fn drop(&mut self) {
        self.release(self.pool.take_all());
    }
}

impl<V: Vendor> Driver for Gpu<V> {
    fn allocate(&self, Extent { bytes, skew }: Extent) -> Result<u64, Error> {
        if let Some(block) = self.pool.take(bytes + skew) {
            return Ok(block + skew);
        }
        self.with(|common| {
            let (mut block, size) = (0, pool::block_bytes(bytes + skew) as usize);
            // SAFETY: `block` can be written.
            let mut attempt = || unsafe { (common.allocate)(&mut block, size) };
            let mut status = attempt();
            if status == Status::OUT_OF_MEMORY {
                self.release(self.pool.take_all());
                status = attempt();
            }
            if status == Status::OUT_OF_MEMORY {
                return Err(no_room(bytes));
            }
            common.check(status, "allocate memory")?;
            Ok(block + skew)
        })
    }

    unsafe fn free(&self, address: u64, Extent { bytes, skew }: Extent) {
        if !self.pool.offer(address - skew, bytes + skew) {
            self.release(std::iter::once(address - skew));
        }
    }

    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.with(|common| {
            // SAFETY: The caller vouches for the address. The driver is done with `bytes` on return.
            let status = unsafe { (common.write)(address, bytes.as_ptr(), bytes.len()) };
            common.check(status, "copy to the device")
        })
    }

    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.with(|common| {
            // SAFETY: As for `write`.
            let status = unsafe { (common.read)(bytes.as_mut_ptr(), address, bytes.len()) };
            common.check(status, "copy from the device")
        })
    }

    fn pin(&self, bytes: usize) -> Result<Option<NonNull<u8>>, Error> {
        self.with(|common| {
            let mut memory = null_mut();
            // SAFETY: `memory` can be written.
            let status = unsafe { (common.pin)(&mut memory, bytes, V::COHERENT) };
            common.check(status, "allocate host memory")?;
            Ok(NonNull::new(memory))
        })
    }

    unsafe fn unpin(&self, memory: NonNull<u8>) {
        // SAFETY: The caller vouches for the memory. Nobody could act on a failure.
        let _ = self.with(|common| Ok(unsafe { (common.unpin)(memory.as_ptr()) }));
    }

    fn load(self: Arc<Self>, code: &[u8]) -> Result<Box<dyn Module>, Error> {
        let code = [code, &[0]].concat();
        Ok(Box::new(Loaded {
            handle: self.with(|_| self.vendor.load(&code))?,
            may_print: std::str::from_utf8(&code).is_ok_and(|ptx| ptx.contains("vprintf")),
            functions: Mutex::default(),
            _code: code,
            gpu: self,
        }))
    }
}

struct Loaded<V: Vendor> {
    gpu: Arc<Gpu<V>>,
    handle: Handle,
    /// A driver that loads lazily goes on reading this.
    _code: Vec<u8>,
    may_print: bool,
    functions: Mutex<HashMap<String, Handle>>,
}

fn c_name(symbol: &str) -> Result<CString, Error> {
    CString::new(symbol).map_err(|_| invalid(format!("the name {symbol:?} has a zero byte")))
}

impl<V: Vendor> Loaded<V> {
    fn function(&self, common: &Common, kernel: &Kernel) -> Result<Handle, Error> {
        let mut functions = self.functions.lock();
        if let Some(&known) = functions.get(&kernel.symbol) {
            return Ok(known);
        }
        let (mut function, name) = (Handle::default(), c_name(&kernel.symbol)?);
        // SAFETY: The module is loaded, and `function` can be written.
        let status = unsafe { (common.function)(&mut function, self.handle, name.as_ptr()) };
        common.check(status, "find the kernel")?;
        functions.insert(kernel.symbol.clone(), function);
        Ok(function)
    }
}

impl<V: Vendor> Module for Loaded<V> {
    fn variable(&self, symbol: &str) -> Result<Option<Range<u64>>, Error> {
        self.gpu.with(|common| {
            let (mut address, mut bytes, name) = (0, 0, c_name(symbol)?);
            // SAFETY: The module is loaded, and both results can be written.
            let status =
                unsafe { (common.variable)(&mut address, &mut bytes, self.handle, name.as_ptr()) };
            if status == Status::NOT_FOUND {
                return Ok(None);
            }
            common.check(status, "find a variable")?;
            Ok(Some(address..address + bytes as u64))
        })
    }

    fn max_threads(&self, kernel: &Kernel) -> Result<u32, Error> {
        self.gpu.with(|common| {
            let (mut threads, function) = (0, self.function(common, kernel)?);
            // SAFETY: The function's module is loaded, and `threads` can be written.
            let status =
                unsafe { (common.attribute)(&mut threads, MAX_THREADS_ATTRIBUTE, function) };
            common.check(status, "describe the kernel")?;
            Ok(threads as u32)
        })
    }

    unsafe fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch<'_>,
        needs: Needs,
    ) -> Result<(), Error> {
        const ARGUMENTS: usize = 1;
        const ARGUMENT_BYTES: usize = 2;
        let _alone = self.gpu.launching.lock();
        self.gpu.with(|common| {
            let function = self.function(common, kernel)?;
            if let Some(bytes) = needs.stack_bytes {
                common.reserve_stack(kernel, bytes)?;
            }
            let shared = launch.shared_bytes;
            if shared != 0 {
                self.gpu.vendor.allow_shared(function, shared)?;
            }
            let ([gx, gy, gz], [bx, by, bz]) = (launch.blocks, launch.threads);
            let mut bytes = launch.arguments.len();
            let mut options: [*mut c_void; 5] = [
                ptr::without_provenance_mut(ARGUMENTS),
                launch.arguments.as_ptr().cast_mut().cast(),
                ptr::without_provenance_mut(ARGUMENT_BYTES),
                (&raw mut bytes).cast(),
                ptr::without_provenance_mut(V::END_OF_OPTIONS),
            ];
            let options = match launch.arguments {
                [] => null_mut(),
                _ => options.as_mut_ptr(),
            };
            let (run, stream, no_list) = (common.launch, Handle::default(), null_mut());
            // SAFETY: The options are as the driver documents them, and it only reads the
            // arguments. The caller vouches for the kernel.
            let status = unsafe {
                run(
                    function, gx, gy, gz, bx, by, bz, shared, stream, no_list, options,
                )
            };
            common.check(status, "launch the kernel")?;
            // SAFETY: The device is current.
            let status = unsafe { (common.synchronise)() };
            if self.may_print {
                output::flush();
            }
            if status != Status::SUCCESS {
                self.gpu.lost_to.get_or_init(|| kernel.name.clone());
                let reason = common.explain(status);
                return Err(failure(format!("the kernel trapped or faulted: {reason}")));
            }
            Ok(())
        })
    }
}

impl<V: Vendor> Drop for Loaded<V> {
    fn drop(&mut self) {
        // SAFETY: The module is loaded, and none of its kernels runs.
        let _ = (self.gpu).with(|common| Ok(unsafe { (common.unload)(self.handle) }));
    }
}

/// The text before the first zero of what a driver has filled in.
pub(super) fn text_of(bytes: &[u8]) -> String {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}
