//! The OpenMP runtime's entry points.

/// An entry point of the OpenMP runtime.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum RuntimeCall {
    /// `__kmpc_global_thread_num`
    GlobalThreadNum,
}

impl RuntimeCall {
    /// The entry point that has this symbol name.
    pub fn from_name(name: &str) -> Option<Self> {
        (name == "__kmpc_global_thread_num").then_some(Self::GlobalThreadNum)
    }
}
