//! Calling host functions.

use ompir_ir::{Error, Signature, Type};

use super::argument::{Passed, check_count, mismatch, type_name};
use super::native::Export;
use super::{Argument, Arguments, Loaded, Returned, invalid};

/// A host function of a [`Loaded`] program.
#[derive(Clone, Copy, Debug)]
pub struct Function<'a> {
    pub(super) loaded: &'a Loaded,
    pub(super) name: &'a str,
    pub(super) export: &'a Export,
}

impl Function<'_> {
    /// The types of its parameters and its result.
    pub fn signature(&self) -> &Signature {
        &self.export.signature
    }

    /// Calls it, and waits for its tasks and kernels. Its result, if it has one, is dropped.
    ///
    /// # Errors
    ///
    /// If `arguments` do not match its signature. Also if the program traps, a kernel or its driver
    /// fails, or a Rust function that it calls panics; it then stops, and what it was to write may
    /// be incomplete.
    ///
    /// # Safety
    ///
    /// Only the types are checked. With these arguments the program must stay within each slice,
    /// write through no shared reference, keep no pointer past the call, follow a
    /// [`Buffer`](super::Buffer) only on the device, and have no other undefined behaviour.
    pub unsafe fn call<'a>(&self, arguments: impl Arguments<'a>) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.call_with(arguments.into_list()) }.map(drop)
    }

    /// Like [`Function::call`], and gives its result.
    ///
    /// # Errors
    ///
    /// As for [`Function::call`], and if its result is no `R`.
    ///
    /// # Safety
    ///
    /// As for [`Function::call`].
    pub unsafe fn call_returning<'a, R: Returned>(
        &self,
        arguments: impl Arguments<'a>,
    ) -> Result<R, Error> {
        let result = self.signature().result;
        if result != R::TYPE {
            let [result, asked] = [result, R::TYPE].map(type_name);
            let name = self.name;
            return Err(invalid(format!("@{name} returns {result}, not {asked}")));
        }
        // SAFETY: the caller's promise.
        unsafe { self.call_with(arguments.into_list()) }.map(R::from_word)
    }

    /// # Safety
    ///
    /// As for [`Function::call`].
    pub(super) unsafe fn call_with(&self, arguments: Vec<Argument<'_>>) -> Result<u64, Error> {
        let params = &self.signature().params;
        check_count(self.name, params.len(), arguments.len())?;
        let word = |(index, (Argument(passed), &ty))| match (passed, ty) {
            (Passed::Scalar(given, word), _) if given == ty => Ok(word),
            (Passed::Read(bytes), Type::PTR) => Ok(bytes.as_ptr() as u64),
            (Passed::Written(bytes), Type::PTR) => Ok(bytes.as_mut_ptr() as u64),
            (Passed::Buffer(buffer), Type::PTR) => self.loaded.address_of(buffer, self.name, index),
            (passed, _) => Err(mismatch(self.name, index, &type_name(ty), &passed)),
        };
        let words = arguments.into_iter().zip(params).enumerate().map(word);
        let words = words.collect::<Result<Vec<u64>, Error>>()?;
        // SAFETY: there is a word of the right type for each parameter; the rest is the caller's promise.
        unsafe { self.loaded.enter(|| (self.export.packed)(words.as_ptr())) }
    }
}
