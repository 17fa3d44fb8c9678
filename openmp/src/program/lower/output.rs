//! Having a host module print what its kernels write.

use ompir_ir::{Error, ErrorKind, Global, Module};
use ompir_opt::link::Take;

use super::OffloadEntry;
use crate::abi::output::{VARIABLE, VARIABLE_BYTES, has_variable, is_used_by};

/// If one of `images` needs a buffer for its output, adds the code that gives it one and empties it
/// after each launch. Gives the entry that must then be registered with the others.
///
/// # Errors
///
/// If another of the images lacks [the variable](crate::abi::output::add_variable).
pub(super) fn add_printing(
    module: &mut Module,
    images: &[&[u8]],
) -> Result<Option<(OffloadEntry, Global)>, Error> {
    if !images.iter().any(|image| is_used_by(image)) {
        return Ok(None);
    }
    if let Some(index) = images.iter().position(|image| !has_variable(image)) {
        let message = format!(
            "one image prints, so all need @{VARIABLE}, which image {index} lacks; make them all from the same program"
        );
        return Err(Error::new(ErrorKind::Link, message));
    }
    let mut code = ompir_read_llvm_text::read(include_str!("output.ll"))?;
    if let Some(target) = module.target() {
        code.retarget(target);
    }
    ompir_opt::link::link(module, &code, Take::Everything)?;
    let entry = OffloadEntry {
        name: VARIABLE.to_owned(),
        size: Some(VARIABLE_BYTES),
    };
    Ok(module
        .find_global(VARIABLE)
        .map(|variable| (entry, variable)))
}
