//! Times ompir's kernels on the first NVIDIA GPU, beside llc's and plain CUDA.

use ompir_harness::Outcome;
use ompir_harness::gpu::{self, time_kernels};
use ompir_harness::offload::{BackEnd, Hardware};

fn main() {
    if let Err(error) = run() {
        eprintln!("gpu-benchmark: {}", error.message().unwrap_or_default());
        std::process::exit(1);
    }
}

fn run() -> Outcome {
    let arch = gpu::arch()?.to_string();
    let ours = time_kernels(&arch, BackEnd::Ompir, Hardware::Gpu)?;
    let peers = time_kernels(&arch, BackEnd::Llc, Hardware::Gpu)?;
    println!("{} ({arch})\n", gpu::device()?.name());
    println!("| Kernel | ompir, ms | To llc | To CUDA |\n|---|---|---|---|");
    for (ours, peer) in ours.iter().zip(peers) {
        println!(
            "| {} | {:.3} | {:.2} | {:.2} |",
            ours.name,
            ours.openmp * 1e3,
            ours.openmp / peer.openmp,
            ours.openmp / ours.cuda
        );
    }
    Ok(())
}
