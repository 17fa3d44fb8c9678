//! What sets chips of one generation apart, or is spelt anew by each, on every chip.

use ompir::Arch;
use ompir::ir::Gfx;
use ompir_harness::{Llvm, Outcome, Run, Tool, Trial, code_object, trial};
use ompir_simulator::Launch;

use super::{Test, check, compile, hardware, kernel, load};

pub(super) fn trials() -> Vec<Trial> {
    let tests: [(&str, Test); 5] = [
        ("a_trap", hardware::a_trap_fails_the_launch),
        ("block_ids", block_ids),
        ("all_of_shared_memory", all_of_shared_memory),
        ("the_ends_of_offsets", the_ends_of_offsets),
        ("caches_as_with_llc", caches_as_with_llc),
    ];
    let needs = [
        &[Tool::Llc(Llvm::V22), Tool::LlvmObjdump(Llvm::V22)][..],
        &code_object::TOOLS,
    ]
    .concat();
    let on = |gfx| {
        let arch = Arch::Gfx(gfx);
        tests.map(|(name, test)| {
            trial(
                format!("amdgcn::chips::{name}::{arch}"),
                &needs,
                move || test(arch),
            )
        })
    };
    Gfx::ALL.into_iter().flat_map(on).collect()
}

/// Each block counts itself in the cell for the ids that it reads, in the kernel or in a function.
fn block_ids(arch: Arch) -> Outcome {
    const GRID: [u32; 3] = [2, 3, 4];
    let count = |axes: &str| {
        let id = |axis| match axes.contains(axis) {
            true => format!("%{axis} = call i32 @ompir.gpu.block.id.{axis}()\n"),
            false => format!("%{axis} = add i32 0, 0\n"),
        };
        ['x', 'y', 'z'].map(id).concat()
            + "%cell = getelementptr [3 x [2 x i32]], ptr addrspace(1) %cells, i32 %z, i32 %y, i32 %x
               atomicrmw add ptr addrspace(1) %cell, i32 1 monotonic"
    };
    let call = "call void @f(ptr addrspace(1) %cells)";
    for (axes, is_called) in [("xyz", false), ("y", false), ("z", false), ("xyz", true)] {
        let source = format!(
            "define internal void @f(ptr addrspace(1) %cells) {{ {} ret void }}
             define amdgpu_kernel void @k(ptr addrspace(1) %cells) {{ {} ret void }}
             declare i32 @ompir.gpu.block.id.x()
             declare i32 @ompir.gpu.block.id.y()
             declare i32 @ompir.gpu.block.id.z()",
            count(axes),
            if is_called { call.into() } else { count(axes) },
        );
        let mut device = load(&compile(arch, &source)?.image)?;
        let cells = device.upload(&[0_u32; 24]);
        let launch = Launch {
            grid: GRID,
            ..Launch::new(1, 1).argument(cells)
        };
        device.launch("k", &launch)?;
        let mut wanted = [0; 24];
        for block in 0..24 {
            let part = |axis, part| if axes.contains(axis) { part } else { 0 };
            wanted
                [part('x', block % 2) + part('y', block / 2 % 3 * 2) + part('z', block / 6 * 6)] +=
                1;
        }
        assert_eq!(device.download::<u32>(cells, 24)?, wanted, "{axes}");
    }
    Ok(())
}

fn all_of_shared_memory(arch: Arch) -> Outcome {
    let bytes = if arch == Arch::GFX950 {
        160 << 10
    } else {
        64 << 10
    };
    let source = |words: u32| {
        let body = format!(
            "%last = getelementptr i32, ptr addrspace(3) @s, i32 {}
             %back = sub i32 0, %id
             %slot = getelementptr i32, ptr addrspace(3) %last, i32 %back
             %flat = addrspacecast ptr addrspace(3) %slot to ptr
             store i32 %id, ptr %flat
             call void @ompir.gpu.barrier()
             %before = getelementptr i32, ptr addrspace(3) %last, i32 -5
             %five = load i32, ptr addrspace(3) %before
             %kept = load i32, ptr addrspace(3) %slot
             %result = add i32 %kept, %five",
            words - 1
        );
        format!(
            "{} @s = addrspace(3) global [{words} x i32] undef  declare void @ompir.gpu.barrier()",
            kernel(&body)
        )
    };
    check(arch, &compile(arch, &source(bytes / 4))?, |id| id + 5)?;
    let error = compile(arch, &source(bytes / 4 + 1))
        .err()
        .ok_or("it fits")?;
    assert!(error.message().contains(&bytes.to_string()), "{error}");
    Ok(())
}

/// Each load takes a large offset back off a pointer that has been moved by as much at run time.
fn the_ends_of_offsets(arch: Arch) -> Outcome {
    let ends = [12, 20, 23].into_iter().flat_map(|bits| {
        let end: i64 = 1 << bits;
        [end - 4, end, -end, -end - 4]
    });
    let mut body = String::from(
        "%zero = load i32, ptr addrspace(4) %in
         %row = getelementptr i32, ptr addrspace(4) %in, i32 %id
         %flat = addrspacecast ptr addrspace(4) %row to ptr
         %uniform = getelementptr i32, ptr addrspace(4) %in, i32 1
         %sum0 = add i32 0, 0\n",
    );
    let pointers = [
        ("ptr addrspace(4)", "%row"),
        ("ptr", "%flat"),
        ("ptr addrspace(4)", "%uniform"),
    ];
    let loads = ends.flat_map(|offset| pointers.map(|pointer| (offset, pointer)));
    for (n, (offset, (ptr, base))) in loads.enumerate() {
        let flag = if offset < 0 { "" } else { "nuw" };
        body += &format!(
            "%by{n} = sub i32 %zero, {offset}
             %moved{n} = getelementptr i8, {ptr} {base}, i32 %by{n}
             %back{n} = getelementptr {flag} i8, {ptr} %moved{n}, i64 {offset}
             %x{n} = load i32, {ptr} %back{n}
             %sum{} = add i32 %sum{n}, %x{n}\n",
            n + 1
        );
    }
    let assembly = compile(arch, &kernel(&(body + "%result = add i32 %sum36, 0")))?;
    let is_wide = arch.to_string().starts_with("gfx12");
    assert_eq!(assembly.text.contains("offset:-8388608"), is_wide);
    check(arch, &assembly, |id| {
        (2 * super::input(id) + super::input(1)).wrapping_mul(12)
    })
}

/// Each access and cache operation with its cache bits, but without registers.
fn cache_traffic(assembly: &str) -> Vec<String> {
    let summary = |line: &str| {
        let mut words = line.split_whitespace();
        let mnemonic = words.next()?;
        let is_bit = |word: &&str| {
            ["glc", "dlc", "sc", "th:"]
                .iter()
                .any(|bit| word.starts_with(bit))
        };
        let is_wanted = ["global_", "buffer_"]
            .iter()
            .any(|kind| mnemonic.starts_with(kind));
        is_wanted.then(|| {
            words
                .filter(is_bit)
                .fold(mnemonic.to_owned(), |all, bit| all + " " + bit)
        })
    };
    assembly.lines().filter_map(summary).collect()
}

/// The simulator does not see what another device would, so `llc` is the judge of every scope.
fn caches_as_with_llc(arch: Arch) -> Outcome {
    let mut operations = vec![
        "load volatile i32, POINTER".to_owned(),
        "store volatile i32 %x, POINTER".to_owned(),
    ];
    for scope in ["wavefront", "workgroup", "agent", ""] {
        let forms = [
            ("load atomic i32, POINTER ORDER, align 4", "acquire"),
            ("store atomic i32 %x, POINTER ORDER, align 4", "release"),
            ("atomicrmw xchg POINTER, i32 %x ORDER", "acq_rel"),
        ];
        let order = |ordering| format!("syncscope(\"{scope}\") {ordering}");
        for (form, own) in forms {
            operations
                .extend(["monotonic", own, "seq_cst"].map(|o| form.replace("ORDER", &order(o))));
        }
        operations.extend(["acquire", "release", "seq_cst"].map(|o| format!("fence {}", order(o))));
    }
    let function = |(n, operation): (usize, &String)| {
        let operation = operation.replace("POINTER", "ptr addrspace(1) %p");
        let body = match operation.starts_with(['l', 'a']) {
            true => format!("%r = {operation}  ret i32 %r"),
            false => format!("{operation}  ret i32 %x"),
        };
        format!("define i32 @f{n}(ptr addrspace(1) %p, i32 %x) {{ {body} }}\n")
    };
    let source: String = operations.iter().enumerate().map(function).collect();
    let theirs = (Tool::Llc(Llvm::V22).command())
        .args(["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={arch}")])
        .input(&source)
        .run()?;
    let ours = compile(arch, &source)?.text;
    let [ours, theirs] = [&ours, &theirs].map(|text| {
        text.split("\nf")
            .skip(1)
            .map(cache_traffic)
            .collect::<Vec<_>>()
    });
    assert_eq!([ours.len(), theirs.len()], [operations.len(); 2]);
    for (operation, (ours, theirs)) in operations.iter().zip(ours.iter().zip(&theirs)) {
        assert_eq!(ours, theirs, "{operation}");
    }
    Ok(())
}
