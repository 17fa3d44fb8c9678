//! Runs OpenMP programs on the GPU simulators, behind stock libomptarget.
//!
//! libomptarget's CUDA plugin opens a stand-in `libcuda.so`, which passes each request over a
//! socket to a [`Simulation`] in this process. So the real runtime maps the data, chooses the
//! geometry and makes the reduction buffers. AMD code runs behind the same plugin: the stand-in
//! reports the chip's wave size, and the image asks for the AMD plugin's default block.
//!
//! A [built-in](Simulation::built_in) simulation serves ompir's own runtime instead, through that
//! stand-in or through one for HIP.
//!
//! ```no_run
//! # use ompir_harness::offload::{Simulation, link_host, stand_in_image};
//! # fn emit_host(_: &[u8]) -> String { String::new() }
//! # fn example(ptx: &str, dir: &std::path::Path) -> ompir_harness::Outcome {
//! let host_ll = emit_host(&stand_in_image("sm_80", ptx)?);
//! let program = link_host(&host_ll, dir)?;
//! let ending = Simulation::new("sm_80").run(&mut std::process::Command::new(program))?;
//! assert_eq!(ending.success()?, "ok\n");
//! # Ok(()) }
//! ```

mod build;
mod code;
mod driver;
mod image;
mod pinned;
mod simulation;
mod tools;

pub use build::{BackEnd, Build, FrontEnd, Hardware, link_host, ompir_cc};
pub use code::DeviceCode;
pub use image::{stand_in_image, stand_in_image_of};
pub use simulation::{Defect, Ending, Simulation};
pub use tools::{TOOLS, ompir_binary};
