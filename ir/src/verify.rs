//! The verifier.

use crate::{Error, Module};

pub(crate) fn module(_module: &Module) -> Result<(), Error> {
    Ok(())
}
