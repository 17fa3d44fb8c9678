//! NVIDIA's GPUs, through the CUDA driver, which compiles our PTX.
//!
//! `cudarc` finds the library and names its constants. Its own wrappers are not called: they panic
//! if a function is missing, and take results as an enum that a newer driver outgrows.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr;

use cudarc::driver::sys::{
    self, CUdevice_attribute as Attribute, CUfunction_attribute, CUjit_option, CUlimit, CUresult,
};
use ompir_ir::{Arch, Error, ErrorKind, Sm};

use super::gpu::{Common, Find, Gpu, Handle, Status, Vendor, functions, text_of};
use super::{Device, OpenError, Properties};
use crate::offload::failure;
use crate::offload::sizing::Settings;

/// The driver keeps only the end of a launch's output, by default 1 MiB of it.
const PRINTED_BYTES: usize = 16 << 20;

functions! { Own {
    device: ["cuDeviceGet"], (*mut c_int, c_int);
    name: ["cuDeviceGetName"], (*mut u8, c_int, c_int);
    attribute: ["cuDeviceGetAttribute"], (*mut c_int, Attribute, c_int);
    memory: ["cuDeviceTotalMem_v2"], (*mut usize, c_int);
    retain: ["cuDevicePrimaryCtxRetain"], (*mut Handle, c_int);
    release: ["cuDevicePrimaryCtxRelease_v2"], (c_int);
    push: ["cuCtxPushCurrent_v2"], (Handle);
    pop: ["cuCtxPopCurrent_v2"], (*mut Handle);
    load: ["cuModuleLoadDataEx"], (*mut Handle, *const u8, c_uint, *mut CUjit_option, *mut *mut c_void);
    set_attribute: ["cuFuncSetAttribute"], (Handle, CUfunction_attribute, c_int);
}}

/// A device's primary context, which is the one that other CUDA libraries use too.
struct Cuda {
    common: Common,
    own: Own,
    device: c_int,
    context: Handle,
}

impl Device {
    /// The NVIDIA GPU of this number.
    ///
    /// # Errors
    ///
    /// If there is none that ompir can compile for, or the driver fails.
    pub fn cuda(ordinal: usize) -> Result<Self, OpenError> {
        // SAFETY: This loads only the vendor's library, which then stays for good.
        let Some(library) = (unsafe { sys::is_culib_present().then(|| sys::culib()) }) else {
            return Err(OpenError::Absent(failure("there is no CUDA driver")));
        };
        // SAFETY: The tables give each function its type before it is called.
        let find = |name: &str| unsafe { library.get(name.as_bytes()).ok().map(|found| *found) };
        let (common, own) = (Common::new(&find, 0)?, Own::new(&find, 0)?);
        let stub = Status(CUresult::CUDA_ERROR_STUB_LIBRARY as c_uint);
        let ordinal = common.start("CUDA", ordinal, &[Status::NO_DEVICE, stub])?;

        let mut device = 0;
        // SAFETY: `device` can be written.
        let status = unsafe { (own.device)(&mut device, ordinal) };
        (common.check(status, "find the device")).map_err(OpenError::Failed)?;
        let properties = describe(&common, &own, device)?;
        let settings = Settings::from_environment();
        let cuda = Cuda::new(common, own, device).map_err(OpenError::Failed)?;
        (cuda.size_buffers(settings.heap_bytes(&properties))).map_err(OpenError::Failed)?;
        Ok(Self::new(Gpu::new(cuda), properties, settings))
    }
}

fn describe(common: &Common, own: &Own, device: c_int) -> Result<Properties, OpenError> {
    let check = |status| (common.check(status, "describe the device")).map_err(OpenError::Failed);
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: `value` can be written.
        check(unsafe { (own.attribute)(&mut value, attribute, device) }).map(|()| value as u32)
    };
    let (mut name, mut memory_bytes) = ([0; 256], 0);
    // SAFETY: The name has as much room as the driver is told, and `memory_bytes` can be written.
    unsafe {
        check((own.name)(name.as_mut_ptr(), name.len() as c_int, device))?;
        check((own.memory)(&mut memory_bytes, device))?;
    }
    let name = text_of(&name);
    let number = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    // The driver compiles PTX for any later chip.
    let Some(sm) = (0..=number).rev().find_map(Sm::new) else {
        let message = format!("{name} is an sm_{number}, and ompir needs sm_70 or later");
        let error = Error::new(ErrorKind::Unsupported, message);
        return Err(OpenError::Absent(error));
    };
    Ok(Properties {
        name,
        arch: Some(Arch::Sm(sm)),
        memory_bytes: memory_bytes as u64,
        units: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        threads_per_unit: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        can_unify: attribute(Attribute::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)? != 0,
    })
}

impl Cuda {
    fn new(common: Common, own: Own, device: c_int) -> Result<Self, Error> {
        let mut context = Handle::default();
        // SAFETY: `context` can be written.
        let status = unsafe { (own.retain)(&mut context, device) };
        common.check(status, "make a context")?;
        Ok(Self {
            common,
            own,
            device,
            context,
        })
    }

    /// Both sizes are fixed once a kernel has used them. If another library's has, they stay.
    fn size_buffers(&self, heap_bytes: u64) -> Result<(), Error> {
        self.enter(|| {
            for (limit, bytes) in [
                (CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE, heap_bytes as usize),
                (CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE, PRINTED_BYTES),
            ] {
                let _ = self.common.raise_limit(limit as c_uint, bytes);
            }
            Ok(())
        })
    }
}

impl Vendor for Cuda {
    const END_OF_OPTIONS: usize = 0;
    const COHERENT: c_uint = 0;

    fn common(&self) -> &Common {
        &self.common
    }

    fn enter<R>(&self, work: impl FnOnce() -> Result<R, Error>) -> Result<R, Error> {
        // SAFETY: The context lives as long as `self`.
        let status = unsafe { (self.own.push)(self.context) };
        self.common.check(status, "enter the device's context")?;
        let result = work();
        // SAFETY: This pops what was pushed above, into a place that can be written.
        let _ = unsafe { (self.own.pop)(&mut Handle::default()) };
        result
    }

    fn load(&self, code: &[u8]) -> Result<Handle, Error> {
        let (mut module, mut log) = (Handle::default(), vec![0_u8; 1 << 14]);
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut(log.len()),
        ];
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: The text ends with a zero, and both options have their values.
        let status = unsafe { (self.own.load)(&mut module, code.as_ptr(), 2, options, values) };
        let with_log = |error: Error| {
            let message = format!("{}\n{}", error.message(), text_of(&log));
            failure(message.trim_end())
        };
        (self.common.check(status, "compile the PTX")).map_err(with_log)?;
        Ok(module)
    }

    fn allow_shared(&self, function: Handle, bytes: u32) -> Result<(), Error> {
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let value = c_int::try_from(bytes).unwrap_or(c_int::MAX);
        // SAFETY: The function's module is loaded.
        let status = unsafe { (self.own.set_attribute)(function, attribute, value) };
        let to = format!("give each block {bytes} bytes of dynamic shared memory");
        self.common.check(status, &to)
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // SAFETY: This gives up the reference that `new` took.
        let _ = unsafe { (self.own.release)(self.device) };
    }
}
