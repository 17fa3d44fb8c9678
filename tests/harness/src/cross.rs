//! Running `.ll` that is for another platform, under qemu-user or Node, with that platform's C library.

use std::path::{Path, PathBuf};

use crate::{Llvm, Outcome, Run, Tool, tempdir};

const LLC: Tool = Tool::Llc(Llvm::V22);
const LLD: Tool = Tool::Lld(Llvm::V22);
const NODE: Tool = Tool::Program("node");
const WASI_LIBC: Tool = Tool::File("usr/lib/wasm32-wasi/libc.a");
const WASI_BUILTINS: Tool =
    Tool::File("usr/lib/llvm-22/lib/clang/22/lib/wasi/libclang_rt.builtins-wasm32.a");

const WASI_HOST: &str = "
    const wasi = new (require('node:wasi').WASI)({ version: 'preview1', returnOnExit: true });
    const code = new WebAssembly.Module(require('node:fs').readFileSync(process.argv[1]));
    const imports = { wasi_snapshot_preview1: wasi.wasiImport };
    process.exitCode = wasi.start(new WebAssembly.Instance(code, imports));";

/// A platform that programs can be run for.
#[derive(Clone, Copy, Debug)]
pub struct Platform {
    /// Its triple.
    pub triple: &'static str,
    /// Its data layout, if ompir must be told.
    pub layout: Option<&'static str>,
    host: Host,
}

#[derive(Clone, Copy, Debug)]
enum Host {
    Node,
    Qemu {
        program: Tool,
        /// The start-up code, beside the C library.
        start: Tool,
        loader: &'static str,
        llc_flags: &'static [&'static str],
    },
}

/// Between them they have both byte orders and both widths of pointer.
pub const PLATFORMS: [Platform; 4] = [
    Platform {
        triple: "wasm32-unknown-wasi",
        layout: None,
        host: Host::Node,
    },
    Platform {
        triple: "riscv64-unknown-linux-gnu",
        layout: None,
        host: Host::Qemu {
            program: Tool::Program("qemu-riscv64"),
            start: Tool::File("usr/riscv64-linux-gnu/lib/crt1.o"),
            loader: "/lib/ld-linux-riscv64-lp64d.so.1",
            llc_flags: &["-mattr=+m,+a,+d,+c", "-target-abi=lp64d"],
        },
    },
    Platform {
        triple: "i686-pc-linux-gnu",
        layout: None,
        host: Host::Qemu {
            program: Tool::Program("qemu-i386"),
            start: Tool::File("usr/i686-linux-gnu/lib/crt1.o"),
            loader: "/lib/ld-linux.so.2",
            llc_flags: &[],
        },
    },
    Platform {
        triple: "s390x-unknown-linux-gnu",
        layout: Some("E-m:e-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16-n32:64"),
        host: Host::Qemu {
            program: Tool::Program("qemu-s390x"),
            start: Tool::File("usr/s390x-linux-gnu/lib/crt1.o"),
            loader: "/lib/ld64.so.1",
            llc_flags: &[],
        },
    },
];

impl Platform {
    /// What [`Platform::run`] needs.
    pub fn tools(self) -> Vec<Tool> {
        match self.host {
            Host::Node => vec![LLC, LLD, NODE, WASI_LIBC, WASI_BUILTINS],
            Host::Qemu { program, start, .. } => vec![LLC, LLD, program, start],
        }
    }

    /// Compiles `llvm_text`, links it with C's library and runs it. Gives what it prints.
    pub fn run(self, llvm_text: &str) -> Outcome<String> {
        let folder = tempdir()?;
        let [object, executable] = ["main.o", "main"].map(|name| folder.path().join(name));
        let compile = |flags: &[&str]| {
            let mut llc = LLC.command();
            llc.args(["-O0", "-filetype=obj", "-o"]).arg(&object);
            llc.args(flags).input(llvm_text).run()
        };
        let mut linker = LLD.command();
        match self.host {
            Host::Node => {
                compile(&[])?;
                let libc = found(WASI_LIBC)?;
                linker.args(["-flavor", "wasm"]).arg(&object);
                linker.args([libc.with_file_name("crt1.o"), libc, found(WASI_BUILTINS)?]);
                linker.arg("-o").arg(&executable).run()?;
                let flags = ["--experimental-wasi-unstable-preview1", "-e", WASI_HOST];
                NODE.command().args(flags).arg(&executable).run()
            }
            Host::Qemu {
                program,
                start,
                loader,
                llc_flags,
            } => {
                compile(llc_flags)?;
                let start = found(start)?;
                let libraries = start.parent().unwrap_or(Path::new("/"));
                linker.args([&start, &object, &libraries.join("libc.so.6")]);
                linker
                    .args(["--dynamic-linker", loader, "-rpath"])
                    .arg(libraries);
                linker.arg("-o").arg(&executable).run()?;
                let mut qemu = program.command();
                qemu.arg("-L").arg(libraries.join(".."));
                qemu.args(["-U", "LD_LIBRARY_PATH"]).arg(&executable).run()
            }
        }
    }
}

fn found(file: Tool) -> Outcome<PathBuf> {
    Ok(file.path().ok_or(format!("{file} is missing"))?)
}
