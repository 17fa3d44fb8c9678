//! Writes a kernel's PTX and launch description for the crate to include.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use ompir::ir::{GpuBuilder, Intrinsic};
use ompir::{Arch, Builder, Compiler, Module, Type};

/// Highest power first. The kernel is specialised for them.
const COEFFICIENTS: [f64; 3] = [3.0, -2.0, 0.5];

fn main() -> Result<(), Box<dyn Error>> {
    let mut module = Module::for_arch(Arch::SM_70);
    let kernel = module.declare_kernel("polynomial", [Type::PTR, Type::I64]);
    module.define(kernel, |b| {
        let (data, count) = (b.param(0), b.param(1));
        b.named("data", data);
        b.named("count", count);
        b.for_each_in_grid(count, |b, i| {
            let x = b.load_element(Type::F32, data, i);
            let [first, rest @ ..] =
                COEFFICIENTS.map(|coefficient| b.float(Type::F32, coefficient));
            let y = rest.into_iter().fold(first, |sum, next| {
                b.intrinsic(Intrinsic::Fma, &[sum, x, next])
            });
            b.store_element(y, data, i);
        });
        b.ret_void();
    });
    let compiled = Compiler::new(Arch::SM_70).compile(module)?;

    let folder = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(folder.join("polynomial.ptx"), compiled.assembly)?;
    fs::write(folder.join("polynomial.json"), compiled.launch.to_json())?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
