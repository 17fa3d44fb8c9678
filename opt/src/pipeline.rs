//! The table of passes, and the pipelines made of them.

use crate::{Pass, dce};

const DCE: Pass = Pass::on_bodies("dce", "Remove instructions that nothing needs", dce::run);

/// Every pass of this crate.
pub const PASSES: &[Pass] = &[DCE];

/// What `-O0` runs.
pub const O0: &[Pass] = &[];

/// What `-O2` runs.
pub const O2: &[Pass] = &[DCE];
