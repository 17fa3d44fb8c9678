//! The program's table of kernels.

use ompir_ir::{Builder, Func, Global, Linkage, Type};

use crate::{OmpBuilder, Program};

/// A kernel that the program launches.
#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    /// Its symbol in a device image.
    pub(crate) name: String,
    /// The host byte whose address stands for it.
    pub(crate) id: Global,
    /// The function that the kernel calls, and that the host falls back on. A front end's own
    /// kernel has none.
    pub(crate) region: Option<Func>,
    pub(crate) mode: RegionMode,
    pub(crate) has_teams: bool,
    pub(crate) thread_limit: ThreadLimit,
    /// How many parameters it has after those of `region`.
    pub(crate) hidden_parameters: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum RegionMode {
    /// One thread of each team runs the region, and wakes the others for parallel regions.
    Generic,
    /// All threads run the region, which is nothing but a parallel one.
    Spmd,
    /// Like `Spmd`, for a loop that needs no runtime unless its `body` calls for one. Lowering
    /// answers the placeholder `needs_runtime`.
    Loop { body: Func, needs_runtime: Func },
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum ThreadLimit {
    None,
    Known(u32),
    Unknown,
}

impl Program {
    /// Registers a kernel that the front end puts into the device images by itself, under the
    /// symbol `name`. Gives the variable whose address stands for it in a [`KernelLaunch`](crate::KernelLaunch).
    pub fn external_kernel(&mut self, name: &str) -> Global {
        self.add_kernel(name.to_owned(), None, RegionMode::Generic)
    }

    pub(super) fn add_kernel(
        &mut self,
        name: String,
        region: Option<Func>,
        mode: RegionMode,
    ) -> Global {
        let id = self
            .module
            .add_global(&format!("{name}.region_id"), Type::I8);
        self.module[id].initializer = Some(self.module.const_zero(Type::I8));
        (self.module[id].is_constant, self.module[id].symbol.linkage) = (true, Linkage::Internal);
        self.kernels.push(Kernel {
            name,
            id,
            region,
            mode,
            has_teams: false,
            thread_limit: ThreadLimit::None,
            hidden_parameters: 0,
        });
        id
    }
}

impl OmpBuilder<'_> {
    /// Like clang's, but from the unit and the function instead of an inode and a line. It is a
    /// C identifier, so that it is the same in every image.
    pub(super) fn kernel_name(&self, region: Func) -> String {
        let stem = crate::lower::identifier(&format!(
            "__omp_offloading_{}_{}",
            self.program.unit,
            self.module().symbol_name(region)
        ));
        let is_free = |name: &String| {
            self.module()
                .find_symbol(&format!("{name}.region_id"))
                .is_none()
        };
        let mut candidates =
            std::iter::once(stem.clone()).chain((1..).map(|number| format!("{stem}_{number}")));
        candidates
            .find(is_free)
            .expect("there is no end of numbers")
    }
}
