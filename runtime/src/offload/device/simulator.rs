//! The PTX simulator as a device.

use std::ops::Range;
use std::sync::Arc;

use ompir_ir::{Arch, Error, Sm};
use ompir_launch::Kernel;
use ompir_simulator::{self as simulator, Fault, Limits, Memory, Process, Program as _, ptx};
use parking_lot::Mutex;

use super::{Device, Driver, Extent, Launch, Module, Needs, Properties, no_room};
use crate::offload::sizing::Settings;
use crate::offload::{failure, invalid, output};

/// The host takes twice as much, to know which bits are defined.
const MEMORY_BYTES: u64 = 4 << 30;

/// How the simulator runs kernels.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct SimulatorOptions {
    /// The chip to compile for. By default it is `sm_80`.
    pub arch: Sm,
    /// Decides how threads interleave, and the errors of approximate instructions.
    pub seed: u64,
    /// A launch fails after so many instructions of warps. By default that is 2<sup>28</sup>.
    pub instruction_limit: u64,
}

impl Default for SimulatorOptions {
    fn default() -> Self {
        Self {
            arch: Sm::new(80).expect("ompir knows the A100"),
            seed: 0,
            instruction_limit: 1 << 28,
        }
    }
}

struct Simulator {
    options: SimulatorOptions,
    heap_bytes: u64,
    state: Mutex<State>,
}

struct State {
    memory: Memory,
    free_bytes: u64,
}

impl Device {
    /// A simulated NVIDIA GPU, on which a race, a stray access or an undefined value is an error.
    pub fn simulator(options: SimulatorOptions) -> Self {
        // A small chip, since each thread costs time even if it has no work.
        let properties = Properties {
            name: "PTX simulator".into(),
            arch: Some(Arch::Sm(options.arch)),
            memory_bytes: MEMORY_BYTES,
            units: 2,
            threads_per_unit: 512,
            can_unify: cfg!(target_os = "linux"),
        };
        let settings = Settings::from_environment();
        let simulator = Simulator {
            options,
            heap_bytes: settings.heap_bytes(&properties),
            state: Mutex::new(State {
                memory: Memory::beyond_the_host(),
                free_bytes: MEMORY_BYTES,
            }),
        };
        Self::new(simulator, properties, settings)
    }
}

fn error_of(fault: Fault) -> Error {
    let place = fault.source_place().map(|place| format!("{place}: "));
    let (place, kind) = (place.unwrap_or_default(), fault.kind());
    failure(format!("{place}{kind}: {}", fault.message()))
}

impl Driver for Simulator {
    fn allocate(&self, Extent { bytes, skew }: Extent) -> Result<u64, Error> {
        let state = &mut *self.state.lock();
        state.free_bytes = (state.free_bytes.checked_sub(bytes)).ok_or_else(|| no_room(bytes))?;
        Ok(state.memory.allocate_skewed(bytes as usize, skew))
    }

    unsafe fn free(&self, address: u64, extent: Extent) {
        let state = &mut *self.state.lock();
        state.free_bytes += extent.bytes;
        state.memory.free(address).expect("it was allocated");
    }

    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let outcome = self.state.lock().memory.write(address, bytes);
        outcome.map_err(|fault| error_of(fault.at("a copy to the device")))
    }

    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let state = self.state.lock();
        let found = state.memory.read(address, bytes.len());
        bytes.copy_from_slice(found.map_err(|fault| error_of(fault.at("a copy to the host")))?);
        Ok(())
    }

    fn load(self: Arc<Self>, code: &[u8]) -> Result<Box<dyn Module>, Error> {
        let text = str::from_utf8(code).map_err(|_| invalid("the simulator takes only PTX"))?;
        let module = ptx::load(text, &mut self.state.lock().memory).map_err(error_of)?;
        Ok(Box::new(Loaded {
            simulator: self,
            module,
        }))
    }

    fn reports_source_lines(&self) -> bool {
        true
    }
}

struct Loaded {
    simulator: Arc<Simulator>,
    module: ptx::Module,
}

impl Module for Loaded {
    fn variable(&self, symbol: &str) -> Result<Option<Range<u64>>, Error> {
        let mut globals = self.module.globals().iter();
        let found = globals.find(|global| global.name == symbol);
        Ok(found.map(|global| global.address..global.address + global.size as u64))
    }

    fn max_threads(&self, kernel: &Kernel) -> Result<u32, Error> {
        let mut kernels = self.module.kernels().iter();
        let found = kernels.find(|found| found.name == kernel.symbol);
        Ok(found.map_or(kernel.block.max_threads, |found| found.max_threads))
    }

    unsafe fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch<'_>,
        needs: Needs,
    ) -> Result<(), Error> {
        let Simulator {
            options,
            heap_bytes,
            state,
        } = &*self.simulator;
        let launch = simulator::Launch {
            grid: launch.blocks,
            block: launch.threads,
            dynamic_shared_bytes: launch.shared_bytes,
            arguments: launch.arguments.into(),
            seed: options.seed,
            instruction_limit: options.instruction_limit,
            limits: Limits {
                stack_bytes: needs.stack_bytes,
                heap_bytes: Some(*heap_bytes),
                dynamic_shared_bytes: Some(launch.shared_bytes),
            },
            checks_global_memory: true,
            ..simulator::Launch::new(1, 1)
        };
        let run = |memory: &mut Memory| self.module.launch(memory, &kernel.symbol, &launch);
        let memory = &mut state.lock().memory;
        let outcome = if needs.is_unified {
            let host = Process::open(std::process::id()).map_err(|error| {
                failure(format!(
                    "the simulator cannot reach the host's memory: {error}"
                ))
            })?;
            memory.unified_with(host, run)
        } else {
            run(memory)
        };
        output::print(match &outcome {
            Ok(report) => &report.printed,
            Err(fault) => fault.printed(),
        });
        outcome.map(drop).map_err(error_of)
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.module.unload(&mut self.simulator.state.lock().memory);
    }
}
