//! Analyses of a body's control flow. Each is a snapshot: ask again after the flow changes.

mod cfg;
mod dominators;
mod groups;
mod loops;

pub use cfg::Cfg;
pub use dominators::Dominators;
pub use loops::{Loop, Loops};
