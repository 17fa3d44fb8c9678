//! A full device holds as many blocks as the real one, and a dynamic stack has the runtime's size.

use ompir_harness::{Outcome, Trial, trial};
use ompir_simulator::{Device, FaultKind, Launch, Residency};

use crate::{TOOLS, build};

/// `live` finds the most blocks that held something at once, though each gives it straight back.
/// In `wait`, block 0 counts for a long time while the others poll, and then stores `flag`.
const SOURCE: &str = r#"
define amdgpu_kernel void @live(ptr addrspace(1) %count) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %is_first = icmp eq i32 %thread, 0
  br i1 %is_first, label %hold, label %end
hold:
  %others = atomicrmw add ptr addrspace(1) %count, i32 1 syncscope("agent") acq_rel
  %held = atomicrmw sub ptr addrspace(1) %count, i32 1 syncscope("agent") acq_rel
  %all = add i32 %others, 1
  %most = getelementptr i32, ptr addrspace(1) %count, i32 1
  %old = atomicrmw umax ptr addrspace(1) %most, i32 %all syncscope("agent") monotonic, !amdgpu.no.remote.memory !{}
  br label %end
end:
  ret void
}

define amdgpu_kernel void @wait(ptr addrspace(1) %address, i32 %flag) {
entry:
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %counts = icmp eq i32 %block, 0
  br i1 %counts, label %count, label %poll
count:
  %step = phi i32 [ 0, %entry ], [ %next, %count ]
  %next = call i32 asm sideeffect "s_add_u32 $0, $1, 1", "=s,s,~{scc}"(i32 %step)
  %more = icmp ult i32 %next, 100000
  br i1 %more, label %count, label %raise
raise:
  store atomic i32 %flag, ptr addrspace(1) %address syncscope("agent") release, align 4
  ret void
poll:
  call void @llvm.amdgcn.s.sleep(i32 2)
  %raised = load atomic i32, ptr addrspace(1) %address syncscope("agent") acquire, align 4
  %is_down = icmp eq i32 %raised, 0
  br i1 %is_down, label %poll, label %end
end:
  ret void
}

define amdgpu_kernel void @grow(i32 %bytes) {
  %array = alloca i8, i32 %bytes, addrspace(5)
  %last = sub i32 %bytes, 1
  %end = getelementptr i8, ptr addrspace(5) %array, i32 %last
  store volatile i8 0, ptr addrspace(5) %end
  ret void
}"#;

/// The blocks of 256 threads that fit, without LDS and with 20 KiB of it.
const DEVICES: [(&str, [u32; 2]); 3] = [
    ("gfx90a", [110 * 8, 110 * 3]),
    ("gfx942", [304 * 8, 304 * 3]),
    ("gfx1100", [48 * 8, 48 * 6]),
];

fn load(chip: &str) -> Outcome<Device> {
    Ok(build::load(chip, &build::compile(chip, SOURCE)?)??)
}

fn fault_of(device: &mut Device, kernel: &str, launch: Launch) -> Option<FaultKind> {
    let outcome = device.launch(kernel, &launch);
    outcome.err().map(|fault| fault.kind())
}

fn holds(chip: &str, expected: [u32; 2]) -> Outcome {
    let mut device = load(chip)?;
    let mut most_live = |residency, lds_bytes| -> Outcome<u32> {
        let counts = device.upload(&[0u32; 2]);
        let launch = Launch::new(2500, 256).argument(counts).residency(residency);
        device.launch("live", &launch.dynamic_shared(lds_bytes))?;
        Ok(device.download(counts, 2)?[1])
    };
    assert_eq!(most_live(Residency::Full, 0)?, expected[0]);
    assert_eq!(most_live(Residency::Full, 20 << 10)?, expected[1]);
    assert!(most_live(Residency::Few, 0)? <= 3);
    Ok(())
}

fn waiting_is_no_deadlock() -> Outcome {
    let mut device = load("gfx942")?;
    for residency in [Residency::Few, Residency::Full] {
        for (flag, fault) in [(1_u32, None), (0, Some(FaultKind::Deadlock))] {
            let launch = Launch::new(300, 1).residency(residency);
            let launch = launch.argument(device.upload(&[0u32])).argument(flag);
            assert_eq!(fault_of(&mut device, "wait", launch), fault);
        }
    }
    Ok(())
}

fn stack_is_16_kibibytes() -> Outcome {
    let mut device = load("gfx942")?;
    let mut grow =
        |bytes: u32, launch: Launch| fault_of(&mut device, "grow", launch.argument(bytes));
    assert_eq!(grow(16_000, Launch::new(1, 1)), None);
    assert_eq!(
        grow(17_000, Launch::new(1, 1)),
        Some(FaultKind::BeyondDeclared)
    );
    assert_eq!(grow(17_000, Launch::new(1, 1).stack(20_000)), None);
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    let full = DEVICES.map(|(chip, expected)| {
        trial(format!("a full {chip}"), TOOLS, move || {
            holds(chip, expected)
        })
    });
    let others = [
        trial(
            "waiting is no deadlock while another can go on",
            TOOLS,
            waiting_is_no_deadlock,
        ),
        trial("a dynamic stack is 16 KiB", TOOLS, stack_is_16_kibibytes),
    ];
    full.into_iter().chain(others).collect()
}
