//! A real GPU behind the simulators' interface, so that one test serves both.

use std::collections::hash_map::{Entry, HashMap};

use ompir::Compiled;
use ompir::launch::ParamKind;
use ompir::run::{Argument, Device, Grid, Loaded};
use ompir_simulator::{Fault, FaultKind, Global, Kernel, Launch, Memory, Program, Report};

use crate::Outcome;

/// Each launch copies to the GPU the allocations that its arguments point to, and copies them back.
/// Addresses within them are not translated, and a module's variables cannot be reached.
struct Mirror {
    device: Device,
    loaded: Loaded,
}

/// Loads `compiled` on the first NVIDIA GPU.
pub fn load(compiled: &Compiled) -> Outcome<ompir_simulator::Device> {
    let device = super::device()?;
    let loaded = device.loader().load_compiled(compiled)?;
    Ok(ompir_simulator::Device::load(|_| {
        Ok(Mirror { device, loaded })
    })?)
}

impl Mirror {
    #[allow(unsafe_code)]
    fn run(&self, memory: &mut Memory, name: &str, launch: &Launch) -> Outcome {
        let kernel = self.loaded.kernel(name)?;
        let (mut copies, mut values) = (HashMap::new(), Vec::new());
        for param in &kernel.description().params {
            let mut value =
                launch.arguments[param.offset as usize..][..param.size as usize].to_vec();
            if param.kind == ParamKind::Pointer {
                let address = u64::from_le_bytes(value[..].try_into()?);
                let whole = memory.extent(address)?;
                if let Entry::Vacant(place) = copies.entry(whole.start) {
                    let bytes = memory.read(whole.start, (whole.end - whole.start) as usize)?;
                    place.insert(self.device.upload(bytes)?);
                }
                let copy = copies[&whole.start].address() + (address - whole.start);
                value = copy.to_le_bytes().into();
            }
            values.push(value);
        }
        let arguments: Vec<_> = values
            .iter()
            .map(|value| Argument::by_value(&value[..]))
            .collect();
        let grid = Grid::new(launch.grid, launch.block).shared_bytes(launch.dynamic_shared_bytes);
        // SAFETY: the kernel can reach device memory only, and the driver reports its faults.
        unsafe { kernel.launch(grid, arguments)? };
        for (start, copy) in copies {
            memory.write(start, &copy.to_vec()?)?;
        }
        Ok(())
    }
}

impl Program for Mirror {
    fn warp_size(&self) -> u32 {
        32
    }

    fn kernels(&self) -> &[Kernel] {
        &[]
    }

    fn globals(&self) -> &[Global] {
        &[]
    }

    fn launch(&self, memory: &mut Memory, kernel: &str, launch: &Launch) -> Result<Report, Fault> {
        let fault = |failed: crate::Failed| {
            Fault::new(FaultKind::Illegal, failed.message().unwrap_or_default())
        };
        self.run(memory, kernel, launch).map_err(fault)?;
        Ok(Report::default())
    }
}
