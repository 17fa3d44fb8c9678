//! AMD's GPUs, through the HIP runtime of ROCm 6 or later, which loads our code objects.

use std::ffi::{c_int, c_uint};
use std::sync::OnceLock;

use libloading::Library;
use ompir_ir::{Arch, Error};

use super::gpu::{Common, Find, Gpu, Handle, Status, Vendor, functions, text_of};
use super::{Device, OpenError, Properties};
use crate::offload::failure;
use crate::offload::sizing::Settings;

const LIBRARIES: &[&str] = if cfg!(windows) {
    &["amdhip64_7.dll", "amdhip64_6.dll"]
} else {
    &[
        "libamdhip64.so.7",
        "libamdhip64.so.6",
        "/opt/rocm/lib/libamdhip64.so.7",
        "/opt/rocm/lib/libamdhip64.so.6",
    ]
};

/// What `hipInit` answers on a machine that has the runtime and no GPU for it.
const INVALID_DEVICE: Status = Status(101);

functions! { Own {
    properties: ["hipGetDevicePropertiesR0600"], (*mut DeviceProperties, c_int);
    get_device: ["hipGetDevice"], (*mut c_int);
    set_device: ["hipSetDevice"], (c_int);
    load: ["hipModuleLoadData"], (*mut Handle, *const u8);
}}

/// `hipDeviceProp_tR0600`, as bytes.
#[repr(C, align(8))]
pub(super) struct DeviceProperties([u8; 1472]);

impl DeviceProperties {
    const NAME: usize = 0;
    const TOTAL_GLOBAL_MEM: usize = 288;
    const MULTI_PROCESSOR_COUNT: usize = 388;
    const MAX_THREADS_PER_MULTI_PROCESSOR: usize = 624;
    const PAGEABLE_MEMORY_ACCESS: usize = 672;
    const GCN_ARCH_NAME: usize = 1160;

    fn field<const BYTES: usize>(&self, offset: usize) -> [u8; BYTES] {
        std::array::from_fn(|index| self.0[offset + index])
    }

    fn describe(&self) -> Result<Properties, Error> {
        let text = |offset| text_of(&self.field::<256>(offset));
        let number = |offset| u32::from_ne_bytes(self.field(offset));
        let (name, chip) = (text(Self::NAME), text(Self::GCN_ARCH_NAME));
        Ok(Properties {
            arch: Some(chip.parse::<Arch>()?),
            name: if name.is_empty() { chip } else { name },
            memory_bytes: u64::from_ne_bytes(self.field(Self::TOTAL_GLOBAL_MEM)),
            units: number(Self::MULTI_PROCESSOR_COUNT),
            threads_per_unit: number(Self::MAX_THREADS_PER_MULTI_PROCESSOR),
            can_unify: number(Self::PAGEABLE_MEMORY_ACCESS) != 0,
        })
    }
}

struct Hip {
    common: Common,
    own: Own,
    ordinal: c_int,
}

/// The runtime has threads of its own, so it is never unloaded.
fn library() -> Option<&'static Library> {
    static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
    // SAFETY: This loads only the vendor's library.
    let open = |&name: &&str| unsafe { Library::new(name).ok() };
    (LIBRARY.get_or_init(|| LIBRARIES.iter().find_map(open))).as_ref()
}

impl Device {
    /// The AMD GPU of this number.
    ///
    /// # Errors
    ///
    /// If there is none that ompir can compile for, or the driver fails.
    pub fn hip(ordinal: usize) -> Result<Self, OpenError> {
        let absent = || OpenError::Absent(failure("there is no HIP runtime of ROCm 6 or 7"));
        let library = library().ok_or_else(absent)?;
        // SAFETY: The tables give each function its type before it is called.
        let find = |name: &str| unsafe { library.get(name.as_bytes()).ok().map(|found| *found) };
        let (common, own) = (Common::new(&find, 1)?, Own::new(&find, 0)?);
        let ordinal = common.start("HIP", ordinal, &[Status::NO_DEVICE, INVALID_DEVICE])?;

        let mut properties = DeviceProperties([0; _]);
        // SAFETY: The function's name fixes the size of the record.
        let status = unsafe { (own.properties)(&mut properties, ordinal) };
        (common.check(status, "describe the device")).map_err(OpenError::Failed)?;
        let properties = properties.describe().map_err(OpenError::Absent)?;
        let gpu = Gpu::new(Hip {
            common,
            own,
            ordinal,
        });
        Ok(Self::new(gpu, properties, Settings::from_environment()))
    }
}

impl Vendor for Hip {
    const END_OF_OPTIONS: usize = 3;
    const COHERENT: c_uint = 0x4000_0000;

    fn common(&self) -> &Common {
        &self.common
    }

    fn enter<R>(&self, work: impl FnOnce() -> Result<R, Error>) -> Result<R, Error> {
        let check = |status| self.common.check(status, "choose the device");
        let mut earlier = 0;
        // SAFETY: `earlier` can be written, and the driver checks the number.
        unsafe {
            check((self.own.get_device)(&mut earlier))?;
            check((self.own.set_device)(self.ordinal))?;
        }
        let result = work();
        // SAFETY: As above.
        let _ = unsafe { (self.own.set_device)(earlier) };
        result
    }

    fn load(&self, code: &[u8]) -> Result<Handle, Error> {
        let mut module = Handle::default();
        // SAFETY: Whoever loads a program vouches for its image, which outlives the module.
        let status = unsafe { (self.own.load)(&mut module, code.as_ptr()) };
        self.common.check(status, "load the code object")?;
        Ok(module)
    }

    fn allow_shared(&self, _: Handle, _: u32) -> Result<(), Error> {
        Ok(())
    }
}
