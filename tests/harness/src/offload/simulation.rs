//! Runs a host program with a simulator as its only device.

use std::ffi::OsString;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Failed, Outcome};
use ompir_simulator::{Races, Residency, Statistics};

use crate::offload::code::is_amd;
use crate::offload::driver::Driver;
use crate::offload::tools::compile_cached;

/// The simulated device.
#[derive(Clone, Debug)]
pub struct Simulation {
    pub(crate) arch: String,
    pub(crate) client: Client,
    pub(crate) defect: Option<Defect>,
    pub(crate) warp_size: u32,
    pub(crate) seed: u64,
    pub(crate) races: Races,
    pub(crate) block_limit: Option<u32>,
    pub(crate) residency: Residency,
    pub(crate) teams: Option<u32>,
    pub(crate) stack_bytes: Option<u32>,
}

/// The offload runtime of the program.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Client {
    Libomptarget,
    BuiltIn,
}

/// Something wrong with the driver.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Defect {
    /// It is installed, and finds no GPU.
    NoGpu,
    /// It fails to start, with a code that it has no name for.
    CannotStart,
    /// It loads no image.
    RefusesImages,
    /// Others have taken all but 48 MiB of its memory.
    Cramped,
    /// It calls `abort` when a kernel traps or faults, as that of ROCm 6 does.
    AbortsOnFaults,
}

/// How a program ended.
#[derive(Debug)]
pub struct Ending {
    /// Its exit status, and what it wrote unless the command was told to send that elsewhere.
    pub output: Output,
    /// The simulator's first fault, if there was one.
    pub fault: Option<Failed>,
    /// The kernels that ran to their end.
    pub launches: u64,
    /// What they cost.
    pub statistics: Statistics,
    /// The allocations and modules that it did not give back.
    pub left_behind: usize,
}

impl Simulation {
    /// The most teams that libomptarget launches unasked. That is more than any chip holds of its
    /// default blocks, and more than a reduction's buffer has slots.
    pub const MANY_TEAMS: u32 = 3200;

    /// A device of this architecture, with seed 0.
    pub fn new(arch: &str) -> Self {
        Self {
            arch: arch.to_owned(),
            client: Client::Libomptarget,
            defect: None,
            warp_size: if arch.starts_with("gfx9") { 64 } else { 32 },
            seed: 0,
            races: Races::All,
            block_limit: None,
            residency: Residency::Few,
            teams: None,
            stack_bytes: None,
        }
    }

    /// Serves ompir's own runtime, as CUDA or as HIP by the architecture. It takes ompir's images
    /// as they are, and answers a fault with the code that a driver would.
    #[must_use]
    pub fn built_in(self) -> Self {
        Self {
            client: Client::BuiltIn,
            ..self
        }
    }

    /// Gives the driver a defect.
    #[must_use]
    pub fn defect(self, defect: Defect) -> Self {
        Self {
            defect: Some(defect),
            ..self
        }
    }

    /// Chooses the interleaving of threads and the errors of approximate instructions.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Makes libomptarget launch blocks of this size wherever its default (128 on NVIDIA, 256 on
    /// AMD) and the program's own limits allow as many.
    #[must_use]
    pub fn block(self, threads: u32) -> Self {
        Self {
            block_limit: Some(threads),
            ..self
        }
    }

    /// Keeps as many blocks resident as a real chip does.
    #[must_use]
    pub fn full(self) -> Self {
        Self {
            residency: Residency::Full,
            ..self
        }
    }

    /// Launches this many teams wherever the program leaves their number to the runtime.
    #[must_use]
    pub fn teams(self, teams: u32) -> Self {
        Self {
            teams: Some(teams),
            ..self
        }
    }

    /// Raises each thread's stack from the driver's default, as a host must for deep recursion.
    #[must_use]
    pub fn stack(self, bytes: u32) -> Self {
        Self {
            stack_bytes: Some(bytes),
            ..self
        }
    }

    /// Runs a program, with offloading mandatory. Under libomptarget it must come from
    /// [`ompir_cc`](crate::offload::ompir_cc), or its image from
    /// [`stand_in_image`](crate::offload::stand_in_image).
    pub fn run(&self, command: &mut Command) -> Outcome<Ending> {
        const CUDA: &str = concat!(
            include_str!("interpose.c"),
            include_str!("connection.c"),
            include_str!("libcuda.c")
        );
        const HIP: &str = concat!(include_str!("connection.c"), include_str!("libamdhip64.c"));
        let (source, name) = match self.client {
            Client::BuiltIn if is_amd(&self.arch) => (HIP, "libamdhip64.so.7"),
            _ => (CUDA, "libcuda.so"),
        };
        let library = compile_cached(source, &["-shared", "-fPIC"], name)?;
        if self.client == Client::Libomptarget {
            command.env("LD_PRELOAD", name);
        }
        let mut search_path = OsString::from(library.with_file_name(""));
        let own = command
            .get_envs()
            .find(|(name, _)| *name == "LD_LIBRARY_PATH")
            .and_then(|(_, value)| value.map(OsString::from));
        if let Some(rest) = own.or_else(|| std::env::var_os("LD_LIBRARY_PATH")) {
            search_path.extend([":".into(), rest]);
        }
        let directory = tempfile::tempdir()?;
        let socket = directory.path().join("socket");
        let listener = UnixListener::bind(&socket)?;
        command
            .env("LD_LIBRARY_PATH", search_path)
            .env("OMPIR_SIMULATOR_SOCKET", &socket)
            .env("OMP_TARGET_OFFLOAD", "mandatory")
            // The runtime's pool would hide overruns and stale data.
            .env("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0");
        if let Some(bytes) = self.stack_bytes {
            command.env("LIBOMPTARGET_STACK_SIZE", bytes.to_string());
        }
        if let Some(teams) = self.teams {
            command.env("OMPIR_SIMULATOR_TEAMS", teams.to_string());
        }
        if let Some(threads) = self.block_limit {
            command.env(
                "LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT",
                threads.to_string(),
            );
        }

        let has_ended = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let program = scope.spawn(|| {
                let output = command.output();
                has_ended.store(true, Ordering::Release);
                // Ends the wait below.
                drop(UnixStream::connect(&socket));
                output
            });
            // Each process that opens the driver gets a device of its own.
            let mut clients = Vec::new();
            while !has_ended.load(Ordering::Acquire) {
                let (stream, _) = listener.accept()?;
                clients.push(scope.spawn(|| {
                    let mut driver = Driver::new(self);
                    let fault = driver.serve(stream).err();
                    let left_behind = driver.left_behind();
                    (
                        driver.reported.or(fault),
                        driver.launches,
                        driver.statistics,
                        left_behind,
                    )
                }));
            }
            let mut ending = Ending {
                output: program.join().expect("running a command does not panic")?,
                fault: None,
                launches: 0,
                statistics: Statistics::default(),
                left_behind: 0,
            };
            for client in clients {
                let (fault, launches, statistics, left_behind) =
                    client.join().map_err(|_| "the simulator panicked")?;
                ending.fault = ending.fault.or(fault);
                ending.launches += launches;
                ending.statistics += statistics;
                ending.left_behind += left_behind;
            }
            Ok(ending)
        })
    }
}

impl Ending {
    /// The standard output of a program that launched a kernel, met no fault and exited with 0.
    pub fn success(self) -> Outcome<String> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        let [stdout, stderr] =
            [&self.output.stdout, &self.output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        if !self.output.status.success() {
            return Err(format!("{}\n{stdout}{stderr}", self.output.status).into());
        }
        if self.launches == 0 {
            return Err("the program launched no kernel".into());
        }
        Ok(stdout.into_owned())
    }
}
