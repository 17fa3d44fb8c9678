//! Answers the requests of `libcuda.c`.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;

use crate::Outcome;
use ompir_simulator::{HostMemory, Kernel, Launch, Limits, Memory, Process, Program, Statistics};

use crate::offload::{Simulation, image};

/// In the order of the enumeration in `libcuda.c`.
const REQUESTS: [Request; 12] = {
    use Request::*;
    [
        Unify,
        WarpSize,
        Load,
        Function,
        Global,
        Describe,
        AllowShared,
        Allocate,
        Free,
        Write,
        Read,
        Launch,
    ]
};

#[derive(Clone, Copy)]
enum Request {
    Unify,
    WarpSize,
    Load,
    Function,
    Global,
    Describe,
    AllowShared,
    Allocate,
    Free,
    Write,
    Read,
    Launch,
}

#[derive(Default)]
struct Reply {
    words: [u64; 2],
    bytes: Vec<u8>,
}

impl From<[u64; 2]> for Reply {
    fn from(words: [u64; 2]) -> Self {
        Self {
            words,
            bytes: Vec::new(),
        }
    }
}

struct Function {
    module: usize,
    kernel: Kernel,
    dynamic_shared_limit: Option<u32>,
}

/// One simulated device. A module's or function's handle is its index plus one.
pub(crate) struct Driver<'a> {
    settings: &'a Simulation,
    memory: Memory,
    /// The process, if it requires unified shared memory.
    unified: Option<u32>,
    modules: Vec<Box<dyn Program>>,
    functions: Vec<Function>,
    pub(crate) launches: u64,
    pub(crate) statistics: Statistics,
}

impl<'a> Driver<'a> {
    pub(crate) fn new(settings: &'a Simulation) -> Self {
        Self {
            settings,
            memory: Memory::new(),
            unified: None,
            modules: Vec::new(),
            functions: Vec::new(),
            launches: 0,
            statistics: Statistics::default(),
        }
    }

    /// Serves until the program hangs up. A fault ends the program.
    pub(crate) fn serve(&mut self, mut stream: UnixStream) -> Outcome {
        loop {
            let mut header = [[0; 8]; 12];
            match stream.read_exact(header.as_flattened_mut()) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
                other => other?,
            }
            let [kind, words @ .., size] = header.map(u64::from_le_bytes);
            let mut input = vec![0; size as usize];
            stream.read_exact(&mut input)?;
            let Reply {
                words: [first, second],
                bytes,
            } = self.answer(REQUESTS[kind as usize], words, input)?;
            stream.write_all(
                [first, second, bytes.len() as u64]
                    .map(u64::to_le_bytes)
                    .as_flattened(),
            )?;
            stream.write_all(&bytes)?;
        }
    }

    fn answer(&mut self, request: Request, words: [u64; 10], input: Vec<u8>) -> Outcome<Reply> {
        let handle = (words[0] as usize).wrapping_sub(1);
        Ok(match request {
            Request::Unify => {
                self.unified = Some(words[0] as u32);
                Reply::default()
            }
            Request::WarpSize => [self.settings.warp_size.into(), 0].into(),
            Request::Load => {
                let program = image::code_of(&input)?.load_into(&mut self.memory)?;
                if program.warp_size() != self.settings.warp_size {
                    return Err("the image is for another chip than the simulation".into());
                }
                self.modules.push(program);
                [self.modules.len() as u64, 0].into()
            }
            // libomptarget would go on to launch a kernel that it has not found.
            Request::Function => {
                let name = String::from_utf8_lossy(&input);
                let mut kernels = self.modules[handle].kernels().iter();
                let kernel = kernels.find(|kernel| kernel.name == name);
                let kernel = kernel.ok_or_else(|| format!("the image has no kernel `{name}`"))?;
                self.functions.push(Function {
                    module: handle,
                    kernel: kernel.clone(),
                    dynamic_shared_limit: None,
                });
                [self.functions.len() as u64, 0].into()
            }
            Request::Global => {
                let global = self.modules[handle]
                    .globals()
                    .iter()
                    .find(|global| global.name.as_bytes() == input);
                global
                    .map_or([0, 0], |global| [global.address, global.size as u64])
                    .into()
            }
            Request::Describe => {
                let kernel = &self.functions[handle].kernel;
                let threads = kernel
                    .max_threads
                    .min(self.settings.block_limit.unwrap_or(u32::MAX));
                [threads.into(), kernel.argument_bytes as u64].into()
            }
            Request::AllowShared => {
                self.functions[handle].dynamic_shared_limit = Some(words[1] as u32);
                Reply::default()
            }
            // Atomics on bytes work on the word around them.
            Request::Allocate => [
                self.memory
                    .allocate((words[0] as usize).next_multiple_of(4)),
                0,
            ]
            .into(),
            Request::Free => self.memory.free(words[0]).map(|()| Reply::default())?,
            Request::Write => {
                self.write(words[0], &input)?;
                Reply::default()
            }
            Request::Read => Reply {
                words: [0, 0],
                bytes: self.read(words[0], words[1] as usize)?,
            },
            Request::Launch => self.launch(handle, words, input)?,
        })
    }

    /// Under unified shared memory, a device pointer may point into the host's memory.
    fn host_at(&self, address: u64) -> Outcome<Option<Process>> {
        let id = self.unified.filter(|_| self.memory.is_host_address(address));
        Ok(id.map(Process::open).transpose()?)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Outcome {
        if let Some(host) = self.host_at(address)? {
            return Ok(host.write(address, bytes)?);
        }
        let outcome = self.memory.write(address, bytes);
        Ok(outcome.map_err(|fault| fault.at("a copy to the device"))?)
    }

    fn read(&self, address: u64, size: usize) -> Outcome<Vec<u8>> {
        if let Some(host) = self.host_at(address)? {
            let mut bytes = vec![0; size];
            host.read(address, &mut bytes)?;
            return Ok(bytes);
        }
        let bytes = self.memory.read(address, size);
        Ok(bytes
            .map_err(|fault| fault.at("a copy from the device"))?
            .into())
    }

    fn launch(&mut self, function: usize, words: [u64; 10], arguments: Vec<u8>) -> Outcome<Reply> {
        let [_, sizes @ .., heap_bytes] = words;
        let [gx, gy, gz, bx, by, bz, dynamic_shared_bytes, stack_bytes] =
            sizes.map(|size| size as u32);
        let Function {
            module,
            kernel,
            dynamic_shared_limit,
        } = &self.functions[function];
        let launch = Launch {
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            dynamic_shared_bytes,
            arguments,
            seed: self.settings.seed,
            races: self.settings.races,
            residency: self.settings.residency,
            limits: Limits {
                stack_bytes: (stack_bytes != 0).then_some(stack_bytes),
                heap_bytes: (heap_bytes != 0).then_some(heap_bytes),
                dynamic_shared_bytes: *dynamic_shared_limit,
            },
            ..Launch::new(1, 1)
        };
        let run = |memory: &mut Memory| self.modules[*module].launch(memory, &kernel.name, &launch);
        let report = match self.unified {
            Some(id) => self.memory.unified_with(Process::open(id)?, run),
            None => run(&mut self.memory),
        };
        let report = report
            .map_err(|fault| fault.at(format_args!("a launch of {gx} blocks of {bx} threads")))?;
        self.launches += 1;
        self.statistics += report.statistics;
        Ok(Reply {
            words: [0, 0],
            bytes: report.printed,
        })
    }
}
