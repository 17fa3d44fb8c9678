//! List items: the pieces of memory that clauses name.

use ompir_ir::{Func, Global, Module, Operand, Type, Value, Variable};

/// Memory that a clause names: one object, or an array whose length may be known only at run
/// time. A [`Variable`] converts into one.
///
/// Callbacks work on one element, and return nothing. Without them a new copy is left
/// undefined, is copied byte by byte, and needs no destruction.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub(crate) address: Value,
    pub(crate) ty: Type,
    pub(crate) count: Option<Operand>,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) allocator: Option<Allocator>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Lifecycle {
    pub(crate) init: Option<Func>,
    pub(crate) copy: Option<Func>,
    pub(crate) destroy: Option<Func>,
}

impl Lifecycle {
    pub(crate) fn callbacks(self) -> impl Iterator<Item = Func> {
        [self.init, self.copy, self.destroy].into_iter().flatten()
    }
}

impl Item {
    /// The `ty` at `address`.
    pub fn new(address: Value, ty: Type) -> Self {
        Self {
            address,
            ty,
            count: None,
            lifecycle: Lifecycle::default(),
            allocator: None,
        }
    }

    /// `count` elements from `address` on.
    pub fn array(address: Value, element: Type, count: impl Into<Operand>) -> Self {
        Self {
            count: Some(count.into()),
            ..Self::new(address, element)
        }
    }

    /// A global variable.
    #[track_caller]
    pub fn global(module: &Module, global: Global) -> Self {
        Self::new(module.address_of(global).into(), module[global].ty)
    }

    /// Has `init(ptr element)` construct each element of a new copy.
    #[must_use]
    pub fn init(mut self, init: Func) -> Self {
        self.lifecycle.init = Some(init);
        self
    }

    /// Has `copy(ptr destination, ptr source)` assign one constructed element to another.
    #[must_use]
    pub fn copy(mut self, copy: Func) -> Self {
        self.lifecycle.copy = Some(copy);
        self
    }

    /// Has `destroy(ptr element)` end the life of each element of a copy.
    #[must_use]
    pub fn destroy(mut self, destroy: Func) -> Self {
        self.lifecycle.destroy = Some(destroy);
        self
    }

    /// The `allocate` clause: private copies come from `allocator` instead of the stack. The
    /// firstprivate copies of a task stay in the task.
    #[must_use]
    pub fn allocate(self, allocator: Allocator) -> Self {
        Self {
            allocator: Some(allocator),
            ..self
        }
    }
}

impl From<Variable> for Item {
    fn from(variable: Variable) -> Self {
        Self::new(variable.address(), variable.ty())
    }
}

/// Where `allocate` gets its memory. A GPU uses its stack or its shared memory for all the predefined ones.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Allocator {
    /// `omp_default_mem_alloc`
    Default,
    /// `omp_large_cap_mem_alloc`
    LargeCapacity,
    /// `omp_const_mem_alloc`
    Constant,
    /// `omp_high_bw_mem_alloc`
    HighBandwidth,
    /// `omp_low_lat_mem_alloc`
    LowLatency,
    /// `omp_cgroup_mem_alloc`
    ContentionGroup,
    /// `omp_pteam_mem_alloc`
    Team,
    /// `omp_thread_mem_alloc`
    Thread,
    /// A handle from `omp_init_allocator`, as an integer or a pointer.
    Handle(Value),
}
