//! A program in this process, from its constructors to its destructors.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use ompir_ir::{Error, ErrorKind};
use ompir_runtime::offload;

use super::native::Native;
use super::{Device, Function, Kernel, invalid};
use crate::launch::LaunchDescription;

/// A compiled program, which any number of threads may call at once.
///
/// Its constructors run before the first call. Dropping it runs its destructors, and frees its code
/// and its memory on the host and on the device.
#[derive(Debug)]
pub struct Loaded {
    /// It is dropped first, since it has addresses in the code.
    pub(super) program: Arc<offload::Program>,
    /// `None` if it offloads nothing.
    pub(super) device: Option<Device>,
    pub(super) host: Option<Native>,
    pub(super) cpu_image: Option<Native>,
    pub(super) launch: Option<LaunchDescription>,
    /// How its constructors ended, once they have run.
    pub(super) start: OnceLock<Result<(), Error>>,
}

impl Loaded {
    /// The host function of this name.
    ///
    /// # Errors
    ///
    /// If the program exports none, or its parameters and result are not all scalars.
    pub fn function(&self, name: &str) -> Result<Function<'_>, Error> {
        let exports = self.host.as_ref().map(|host| &host.exports);
        match exports.and_then(|exports| exports.get_key_value(name)) {
            Some((name, Some(export))) => Ok(Function {
                loaded: self,
                name,
                export,
            }),
            Some(_) => {
                let message = format!(
                    "@{name} is variadic, or takes or gives more than scalars; call it through its address"
                );
                Err(Error::new(ErrorKind::Unsupported, message))
            }
            None => {
                let message = format!("the program exports no host function @{name}");
                Err(Error::new(ErrorKind::Link, message))
            }
        }
    }

    /// The GPU kernel of this name.
    ///
    /// # Errors
    ///
    /// If the program has none.
    pub fn kernel(&self, name: &str) -> Result<Kernel<'_>, Error> {
        let description = self.launch.as_ref().and_then(|launch| launch.kernel(name));
        match (description, &self.device) {
            (Some(description), Some(device)) => Ok(Kernel {
                loaded: self,
                device,
                description,
            }),
            _ => {
                let message = format!("the program has no GPU kernel @{name}");
                Err(Error::new(ErrorKind::Link, message))
            }
        }
    }

    /// The address of the host's variable or function of this name, while this lives. Call such a
    /// function only within [`Loaded::enter`].
    pub fn address(&self, name: &str) -> Option<NonNull<c_void>> {
        self.host.as_ref()?.code.address(name)
    }

    /// Runs `body`, which calls the program's code by [address](Loaded::address), as one call.
    ///
    /// # Errors
    ///
    /// As for [`Function::call`]. After a failure, that code has returned early and without a result.
    ///
    /// # Safety
    ///
    /// The program's constructors run, if they have not yet, and may do anything.
    pub unsafe fn enter<R>(&self, body: impl FnOnce() -> R) -> Result<R, Error> {
        // SAFETY: the caller's promise.
        let start = || {
            self.natives()
                .for_each(|native| unsafe { native.code.start() })
        };
        self.start
            .get_or_init(|| self.program.call(start))
            .clone()?;
        let outcome = self.program.call(body);
        // C's buffer is apart from Rust's, whose next line would overtake it.
        // SAFETY: null stands for every stream.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        outcome
    }

    /// Runs the destructors, if the constructors have run.
    pub(super) fn finish(&mut self) -> Result<(), Error> {
        if self.start.take().is_none() {
            return Ok(());
        }
        // SAFETY: whoever had the constructors run has vouched for the program.
        let finish = || {
            self.natives()
                .rev()
                .for_each(|native| unsafe { native.code.finish() })
        };
        self.program.call(finish)
    }

    /// The device starts first, since the host's constructors may offload.
    fn natives(&self) -> impl DoubleEndedIterator<Item = &Native> {
        self.cpu_image.iter().chain(&self.host)
    }

    /// The address of `buffer`, the argument at `index` of `callee`.
    pub(super) fn address_of(
        &self,
        buffer: &offload::Buffer,
        callee: &str,
        index: usize,
    ) -> Result<u64, Error> {
        let is_reachable = match &self.device {
            Some(device) => device.0.is_same(buffer.device()),
            None => buffer.device().arch().is_none(),
        };
        if !is_reachable {
            return Err(invalid(format!(
                "argument {index} of @{callee} is a buffer on a device that this program does not use: {}",
                buffer.device().name()
            )));
        }
        Ok(buffer.address())
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // There is nobody to tell of a destructor's failure.
        let _ = self.finish();
    }
}
