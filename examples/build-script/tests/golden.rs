//! A golden-file test. ompir's output depends on its input alone, so any change to it is worth a
//! look. `UPDATE_GOLDENFILES=1 cargo test` accepts one.

use std::io::{Result, Write};

use goldenfile::Mint;
use ompir_example_build_script::{LAUNCH, PTX};

#[test]
fn the_kernel_is_unchanged() -> Result<()> {
    let mut mint = Mint::new("tests/expected");
    mint.new_goldenfile("polynomial.ptx")?
        .write_all(PTX.as_bytes())?;
    mint.new_goldenfile("polynomial.json")?
        .write_all(LAUNCH.as_bytes())
}
