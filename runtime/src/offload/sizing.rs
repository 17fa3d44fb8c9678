//! Chooses the grid, the stack and the heap of a launch, from the device and the launch description.

use ompir_launch::{GridAdvice, Kernel, Mode};

use super::device::Properties;

/// The stack that recursion gets, unless that would take more than a share of the memory.
const RECURSION_BYTES: u64 = 32 << 10;
pub(super) const LEAST_RECURSION_BYTES: u64 = 2 << 10;
const STACKS_SHARE: u64 = 8;
/// What NVIDIA's chips allow, less the driver's own part.
const LARGEST_STACK: u64 = 511 << 10;

/// How often over a long loop fills the device, so that its last blocks leave little idle.
const ROUNDS: u64 = 4;

/// What the environment sets.
#[derive(Clone, Copy, Default)]
pub(super) struct Settings {
    teams: Option<u32>,
    team_threads: Option<u32>,
    stack_bytes: Option<u32>,
    #[cfg(any(feature = "cuda", feature = "simulator"))]
    heap_bytes: Option<u64>,
}

/// What the host code asks of a launch. Zero leaves a number open.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) teams: [u32; 3],
    pub(super) threads: [u32; 3],
    pub(super) iterations: u64,
}

impl Properties {
    fn resident_threads(&self) -> u64 {
        (u64::from(self.units) * u64::from(self.threads_per_unit)).max(1)
    }
}

impl Settings {
    #[cfg(any(feature = "cuda", feature = "hip", feature = "simulator"))]
    pub(super) fn from_environment() -> Self {
        fn positive<T: std::str::FromStr + Default + PartialOrd>(name: &str) -> Option<T> {
            let number = std::env::var(name).ok()?.trim().parse().ok();
            number.filter(|number| *number > T::default())
        }
        Self {
            teams: positive("OMP_NUM_TEAMS"),
            team_threads: positive("OMP_TEAMS_THREAD_LIMIT"),
            stack_bytes: positive("LIBOMPTARGET_STACK_SIZE"),
            #[cfg(any(feature = "cuda", feature = "simulator"))]
            heap_bytes: positive("LIBOMPTARGET_HEAP_SIZE"),
        }
    }

    /// The heap of NVIDIA's `malloc`.
    #[cfg(any(feature = "cuda", feature = "simulator"))]
    pub(super) fn heap_bytes(&self, device: &Properties) -> u64 {
        let share = (device.memory_bytes / 32).clamp(8 << 20, 1 << 30);
        self.heap_bytes.unwrap_or(share)
    }

    /// The stack of each thread, if the driver cannot know it. It sets that aside for every thread
    /// that the device can hold.
    pub(super) fn stack_bytes(&self, device: &Properties, kernel: &Kernel) -> Option<u32> {
        if !kernel.resources.has_dynamic_stack {
            return None;
        }
        let affordable = device.memory_bytes / STACKS_SHARE / device.resident_threads();
        let unknown = affordable.clamp(LEAST_RECURSION_BYTES, RECURSION_BYTES);
        let all = (kernel.resources.stack_bytes + unknown).next_multiple_of(16);
        let largest = match device.arch {
            // The least of any AMD chip. Their kernels ask for the rest by themselves.
            Some(ompir_ir::Arch::Gfx(_)) => 127 << 10,
            _ => LARGEST_STACK,
        };
        self.stack_bytes.or(Some(all.min(largest) as u32))
    }

    /// The blocks and their threads, of which the driver takes at most `max_threads`.
    pub(super) fn geometry(
        &self,
        device: &Properties,
        kernel: &Kernel,
        max_threads: u32,
        request: Request,
    ) -> ([u32; 3], [u32; 3]) {
        let given = |number: u32| (number != 0).then_some(number);
        let block = kernel.block;
        if kernel.mode == Mode::Bare {
            let [width, height, depth] = request.threads;
            let width = given(width).unwrap_or(block.preferred_threads);
            let threads = [width, height.max(1), depth.max(1)];
            let blocks = request.teams.map(|count| count.max(1));
            return (blocks, block.required.unwrap_or(threads));
        }

        let team = given(request.threads[0]).or(self.team_threads);
        let threads = team.map_or(block.preferred_threads, |team| {
            kernel.mode.block_for(team, block.warp_size)
        });
        let threads = threads.min(block.max_threads).min(max_threads).max(1);

        let full = (device.resident_threads() / u64::from(threads)).max(1);
        let blocks = match (given(request.teams[0]), kernel.grid, request.iterations) {
            (Some(teams), ..) => teams.into(),
            (None, GridAdvice::OneBlock, _) => 1,
            (None, ..) if let Some(teams) = self.teams => teams.into(),
            (None, _, 0) => full,
            (None, GridAdvice::ThreadPerIteration, iterations) => {
                iterations.div_ceil(threads.into()).min(ROUNDS * full)
            }
            (None, _, iterations) => iterations.min(ROUNDS * full),
        };
        // AMD counts a grid's threads in 32 bits, and NVIDIA its blocks in 31.
        let most = (u32::MAX / threads).min(i32::MAX as u32);
        ([blocks.min(most.into()) as u32, 1, 1], [threads, 1, 1])
    }
}
