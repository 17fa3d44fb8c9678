//! Where real chips and runtimes do less than the ISA suggests: traps, PCIe, clocks and stacks.

use ompir::{Arch, Compiler};
use ompir_harness::Outcome;
use ompir_simulator::{FaultKind, Launch};

use super::{THREADS, Test, check, compile, kernel};

pub(super) const TESTS: &[(&str, Test)] = &[
    ("a_trap_fails_the_launch", a_trap_fails_the_launch),
    ("atomics_reach_host_memory", atomics_reach_host_memory),
    ("promises_keep_atomics_whole", promises_keep_atomics_whole),
    ("the_heap_needs_no_loops", the_heap_needs_no_loops),
    ("the_clock_after_a_load", the_clock_after_a_load),
    ("wall_time_is_in_seconds", wall_time_is_in_seconds),
    ("a_large_frame_with_recursion", a_large_frame_with_recursion),
];

/// In the kernel or in a function, and only if a lane reaches it.
pub(super) fn a_trap_fails_the_launch(arch: Arch) -> Outcome {
    for stop in ["@llvm.trap()  unreachable", "@stop()  br label %go"] {
        let body = format!(
            "%result = load i32, ptr addrspace(4) %in
             %fails = icmp eq i32 %id, %result
             br i1 %fails, label %stop, label %go
             stop: call void {stop}
             go:"
        );
        let others = "declare void @llvm.trap()
            define internal void @stop() { call void @llvm.trap()  ret void }";
        let assembly = compile(arch, &(kernel(&body) + others))?;
        let mut device = super::load(&assembly.image)?;
        for (failing, wanted) in [(THREADS, None), (67, Some(FaultKind::Trap))] {
            let launch = Launch::new(1, THREADS)
                .argument(device.allocate::<u32>(THREADS as usize))
                .argument(device.upload(&[failing]));
            let fault = device.launch("k", &launch).err();
            assert_eq!(
                fault.as_ref().map(|fault| fault.kind()),
                wanted,
                "{fault:?}"
            );
        }
    }
    Ok(())
}

type Update = fn(u64, u64) -> u64;

/// Operations whose outcome does not depend on the order of the threads.
const UPDATES: [(&str, Update); 11] = [
    ("add", |old, id| old + id),
    ("sub", |old, id| old - id),
    ("and", |old, id| old & id),
    ("or", |old, id| old | id),
    ("xor", |old, id| old ^ id),
    ("max", u64::max),
    ("min", u64::min),
    ("umax", u64::max),
    ("umin", u64::min),
    ("uinc_wrap", |old, _| old + 1),
    ("udec_wrap", |old, _| old - 1),
];

fn atomics_reach_host_memory(arch: Arch) -> Outcome {
    const FIRST: u64 = 0x0100_0020;
    const BIAS: u64 = 0x0100_0000;
    for (ty, space, scope) in [
        ("i32", "addrspace(1)", ""),
        ("i64", "", ""),
        ("i32", "", r#"syncscope("agent")"#),
        ("i64", "addrspace(1)", r#"syncscope("workgroup")"#),
    ] {
        let updates = UPDATES.iter().enumerate().map(|(index, (op, _))| {
            let value = if op.ends_with("wrap") { "-1" } else { "%value" };
            format!(
                "%p{index} = getelementptr i64, ptr {space} %cells, i32 {index}
                 atomicrmw {op} ptr {space} %p{index}, {ty} {value} {scope} monotonic\n"
            )
        });
        let source = format!(
            "define amdgpu_kernel void @k(ptr {space} %cells) {{
               %id = call i32 @ompir.gpu.thread.id.x()
               %wide = zext i32 %id to i128
               %own = trunc i128 %wide to {ty}
               %value = or {ty} %own, {BIAS}
               {} ret void
             }}
             declare i32 @ompir.gpu.thread.id.x()",
            updates.collect::<String>()
        );
        let mut device = super::load(&compile(arch, &source)?.image)?;
        let first = UPDATES.map(|(op, _)| if op == "sub" { u32::MAX.into() } else { FIRST });
        let cells = device.upload(&first);
        device.memory.move_to_host(cells)?;
        device.launch("k", &Launch::new(1, THREADS).argument(cells))?;
        let values = || (0..THREADS.into()).map(|id: u64| id | BIAS);
        let wanted: Vec<u64> = (UPDATES.iter().zip(first))
            .map(|((_, update), first)| values().fold(first, update))
            .collect();
        assert_eq!(device.download::<u64>(cells, UPDATES.len())?, wanted);
    }
    Ok(())
}

/// What `llc` takes to rule out PCIe lasts through inlining, and spares the loop.
fn promises_keep_atomics_whole(arch: Arch) -> Outcome {
    let stays_in_l2 = [Arch::GFX942, Arch::GFX1201].contains(&arch);
    for (operation, is_whole) in [
        ("max ptr %p, i32 5 monotonic", false),
        (
            r#"max ptr %p, i32 5 syncscope("agent") monotonic"#,
            stays_in_l2,
        ),
        (
            "max ptr %p, i32 5 monotonic, !amdgpu.no.fine.grained.memory !{}",
            true,
        ),
        (
            "max ptr %p, i32 5 monotonic, !amdgpu.no.remote.memory !{}",
            true,
        ),
        ("max ptr addrspace(3) @s, i32 5 monotonic", true),
        (
            "fadd ptr %p, float 5.0 monotonic, !amdgpu.no.remote.memory !{}",
            stays_in_l2,
        ),
        (
            "fadd ptr %p, float 5.0 monotonic, !amdgpu.no.fine.grained.memory !{}",
            arch != Arch::GFX90A,
        ),
    ] {
        let module = ompir::read(&format!(
            "@s = addrspace(3) global i32 undef
             define internal void @update(ptr %p) {{ atomicrmw {operation}  ret void }}
             define amdgpu_kernel void @k(ptr %p) {{ call void @update(ptr %p)  ret void }}"
        ))?;
        let assembly = Compiler::new(arch).compile(module)?.assembly;
        assert_eq!(!assembly.contains("_cmps"), is_whole, "{operation}");
    }
    Ok(())
}

fn the_heap_needs_no_loops(arch: Arch) -> Outcome {
    let body = "%block = call ptr @omp_alloc(i64 4, i64 0)
        store volatile i32 %id, ptr %block
        %result = load volatile i32, ptr %block
        call void @omp_free(ptr %block, i64 0)";
    let others = "declare ptr @omp_alloc(i64, i64)  declare void @omp_free(ptr, i64)";
    let compiled = Compiler::new(arch).compile(ompir::read(&(kernel(body) + others))?)?;
    // The one compare-and-swap gives up the reserve, and is tried once.
    let counts =
        ["_atomic_or", "_atomic_xor", "_cmps"].map(|op| compiled.assembly.matches(op).count());
    assert_eq!(counts, [1, 1, 1]);
    super::check_compiled(&compiled, "k", |id| id)
}

/// The counter would like the registers that held the address of the arguments.
fn the_clock_after_a_load(arch: Arch) -> Outcome {
    let source = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %now = call i64 @ompir.gpu.clock()
          store i64 %now, ptr addrspace(1) %out
          ret void
        }
        declare i64 @ompir.gpu.clock()";
    let mut device = super::load(&compile(arch, source)?.image)?;
    let out = device.allocate::<u64>(1);
    let report = device.launch("k", &Launch::new(1, 1).argument(out))?;
    assert!(device.download::<u64>(out, 1)?[0] < report.statistics.executed);
    Ok(())
}

/// On the simulator an instruction takes 10 ns, whatever the rate of the chip's counter.
fn wall_time_is_in_seconds(arch: Arch) -> Outcome {
    let module = ompir::read(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %trips) {
         entry:
           br label %loop
         loop:
           %trip = phi i32 [0, %entry], [%next, %loop]
           %now = call double @omp_get_wtime()
           store volatile double %now, ptr addrspace(1) %out
           %next = add i32 %trip, 1
           %again = icmp ne i32 %next, %trips
           br i1 %again, label %loop, label %done
         done:
           %tick = call double @omp_get_wtick()
           %second = getelementptr double, ptr addrspace(1) %out, i32 1
           store double %tick, ptr addrspace(1) %second
           ret void
         }
         declare double @omp_get_wtime()
         declare double @omp_get_wtick()",
    )?;
    let mut device = super::load(&Compiler::new(arch).compile(module)?.image)?;
    let out = device.allocate::<f64>(2);
    let report = device.launch("k", &Launch::new(1, 1).argument(out).argument(1000_u32))?;
    let measured = device.download::<f64>(out, 2)?;
    let elapsed = report.statistics.executed as f64 * 1e-8;
    assert!(
        (measured[0] / elapsed - 1.0).abs() < 0.01,
        "{measured:?} after {elapsed} s"
    );
    assert_eq!(measured[1], if arch == Arch::GFX90A { 4e-8 } else { 1e-8 });
    Ok(())
}

/// The simulator gives a kernel with the dynamic-stack bit 16 KiB in all, as libomptarget does.
fn a_large_frame_with_recursion(arch: Arch) -> Outcome {
    // The bytes of the kernel's own frame and of each level, and whether a launcher may choose.
    for (own, each, is_left_open) in [
        (2000, 2000, true),
        (16_000, 400, false),
        (20_000, 4, false),
        (4, 20_000, false),
    ] {
        let frame = |bytes: u32| {
            format!(
                "%frame = alloca [{bytes} x i8], align 4, addrspace(5)
                 %top = getelementptr i8, ptr addrspace(5) %frame, i32 {}
                 store i32 %id, ptr addrspace(5) %top",
                bytes - 4
            )
        };
        let add_kept = "%kept = load i32, ptr addrspace(5) %top  %result = add i32 %kept, %inner";
        let callee = format!(
            "define internal i32 @f(i32 %id, i32 %depth) {{
               {}
               %stops = icmp eq i32 %depth, 0
               br i1 %stops, label %stop, label %again
             stop: ret i32 0
             again:
               %less = sub i32 %depth, 1
               %inner = call i32 @f(i32 %id, i32 %less)
               {add_kept}
               ret i32 %result
             }}",
            frame(each)
        );
        let body = format!(
            "{}  %inner = call i32 @f(i32 %id, i32 4)  {add_kept}",
            frame(own)
        );
        let assembly = compile(arch, &(kernel(&body) + &callee))?;
        assert!(assembly.kernels[0].resources.has_dynamic_stack);
        assert_eq!(assembly.text.contains("uses_dynamic_stack 1"), is_left_open);
        check(arch, &assembly, |id| 5 * id)?;
    }
    Ok(())
}
