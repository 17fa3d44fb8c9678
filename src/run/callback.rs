//! Rust functions that generated code calls.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

use ompir_ir::{Error, ErrorKind, Signature};
use ompir_runtime::offload;

use super::scalar::for_each_arity;
use super::{Returned, Scalar};

type InWords = dyn Fn(&[u64]) -> Result<u64, Error> + Send + Sync;

/// A Rust function, with its arguments and its result in words.
#[derive(Clone)]
pub struct Callback {
    pub(super) signature: Signature,
    run: Arc<InWords>,
}

impl Callback {
    pub(super) fn new(
        signature: Signature,
        run: impl Fn(&[u64]) -> Result<u64, Error> + Send + Sync + 'static,
    ) -> Self {
        let run = Arc::new(run);
        Self { signature, run }
    }
}

impl fmt::Debug for Callback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Callback").field(&self.signature).finish()
    }
}

/// A function or a closure of up to 16 [`Scalar`]s, for [`Loader::function`](super::Loader::function).
/// Any of the program's threads may call it.
pub trait RustFunction<Params>: Send + Sync + 'static {
    #[doc(hidden)]
    fn into_callback(self) -> Callback;
}

macro_rules! rust_function {
    ($($param:ident)*) => {
        impl<F, R, $($param),*> RustFunction<($($param,)*)> for F
        where
            F: Fn($($param),*) -> R + Send + Sync + 'static,
            R: Returned,
            $($param: Scalar,)*
        {
            #[allow(non_snake_case, reason = "each word is named after its type")]
            fn into_callback(self) -> Callback {
                Callback::new(Signature::new(R::TYPE, [$($param::TYPE),*]), move |words| {
                    let &[$($param),*] = words else {
                        unreachable!("the signature gives the number of words")
                    };
                    Ok(self($(<$param>::from_word($param)),*).to_word())
                })
            }
        }
    };
}
for_each_arity!(rust_function);

/// A callback of one loaded program, whose current call fails if the callback does.
#[derive(Debug)]
pub(super) struct BoundCallback {
    pub(super) name: String,
    pub(super) callback: Callback,
    pub(super) program: Weak<offload::Program>,
}

impl BoundCallback {
    /// What generated code calls.
    ///
    /// # Safety
    ///
    /// `words` holds one word for each of the callback's parameters.
    pub(super) unsafe extern "C" fn enter(&self, words: *const u64) -> u64 {
        let count = self.callback.signature.params.len();
        // SAFETY: the caller's promise.
        let words = unsafe { std::slice::from_raw_parts(words, count) };
        // A panic cannot pass through generated code.
        let outcome = catch_unwind(AssertUnwindSafe(|| (self.callback.run)(words)));
        outcome
            .unwrap_or_else(|panic| Err(self.panicked(&*panic)))
            .unwrap_or_else(|error| {
                if let Some(program) = self.program.upgrade() {
                    program.fail(error);
                }
                0
            })
    }

    fn panicked(&self, panic: &dyn Any) -> Error {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        let message = format!(
            "the Rust function @{} panicked: {}",
            self.name,
            text.unwrap_or("it gave no message")
        );
        Error::new(ErrorKind::Run, message)
    }
}
