//! Running a program from its `main`, as the operating system would.

use std::ffi::{CString, OsStr, c_char};

use ompir_ir::{Error, Type};

use super::{Argument, Loaded, invalid};

/// A list of C strings that ends with null. C lets `main` change both.
struct Strings {
    _texts: Vec<Vec<u8>>,
    pointers: Vec<*mut c_char>,
}

impl Strings {
    fn new(texts: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Self, Error> {
        let terminate = |text: &OsStr| {
            let text = CString::new(text.as_encoded_bytes());
            text.map_err(|_| invalid("an argument of @main has a zero byte in it"))
        };
        let mut texts = (texts.into_iter())
            .map(|text| terminate(text.as_ref()).map(CString::into_bytes_with_nul))
            .collect::<Result<Vec<_>, _>>()?;
        let pointers = texts.iter_mut().map(|text| text.as_mut_ptr().cast());
        Ok(Self {
            pointers: pointers.chain([std::ptr::null_mut()]).collect(),
            _texts: texts,
        })
    }
}

impl Loaded {
    /// Runs the program: its constructors, its `main`, and its destructors. The first of
    /// `arguments` is its name. Gives what `main` returns; a call of `exit` ends this process.
    ///
    /// # Errors
    ///
    /// If it has no `main` like C's, or as for [`Function::call`](super::Function::call).
    ///
    /// # Safety
    ///
    /// The program must have no undefined behaviour.
    pub unsafe fn run_main(
        mut self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<i32, Error> {
        let variables = std::env::vars_os().map(|(name, value)| [name, value].join("=".as_ref()));
        let (mut arguments, mut variables) = (Strings::new(arguments)?, Strings::new(variables)?);
        let count = arguments.pointers.len() as i32 - 1;
        let mut all: Vec<Argument<'_>> = vec![
            count.into(),
            arguments.pointers.as_mut_ptr().into(),
            variables.pointers.as_mut_ptr().into(),
        ];
        let main = self.function("main")?;
        all.truncate(main.signature().params.len());
        let is_void = main.signature().result == Type::VOID;
        // SAFETY: the caller's promise. The strings outlive the destructors.
        let status = unsafe { main.call_with(all) };
        let finished = self.finish();
        let status = status?;
        finished.map(|()| if is_void { 0 } else { status as i32 })
    }
}
