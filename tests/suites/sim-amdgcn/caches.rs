//! Passes a message between blocks with llc's code, and with each cache operation taken out.

use ompir_harness::{Outcome, Trial, trial};
use ompir_simulator::Launch;

use crate::{TOOLS, build};

/// Block 0 writes 42 and raises a flag. Block 1 waits for the flag, and copies what was written.
/// Block 0 then waits too, since its end could complete its stores.
const SOURCE: &str = r#"
define amdgpu_kernel void @k(ptr addrspace(1) %flag) {
  %data = getelementptr i32, ptr addrspace(1) %flag, i32 1
  %copy = getelementptr i32, ptr addrspace(1) %flag, i32 2
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %writes = icmp eq i32 %block, 0
  br i1 %writes, label %write, label %wait
write:
  store i32 42, ptr addrspace(1) %data
  store atomic i32 1, ptr addrspace(1) %flag syncscope("agent") release, align 4
  br label %linger
linger:
  %copied = load atomic i32, ptr addrspace(1) %copy syncscope("agent") monotonic, align 4
  %is_early = icmp eq i32 %copied, 0
  br i1 %is_early, label %linger, label %end
wait:
  %raised = load atomic i32, ptr addrspace(1) %flag syncscope("agent") acquire, align 4
  %is_down = icmp eq i32 %raised, 0
  br i1 %is_down, label %wait, label %read
read:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %data, i32 %thread
  %value = load i32, ptr addrspace(1) %own
  store atomic i32 %value, ptr addrspace(1) %copy syncscope("agent") monotonic, align 4
  br label %end
end:
  ret void
}"#;

const NEEDED: [(&str, &[&str]); 6] = [
    ("gfx90a", &["buffer_wbinvl1_vol"]),
    ("gfx942", &["buffer_wbl2", "buffer_inv"]),
    ("gfx950", &["buffer_wbl2", "buffer_inv"]),
    (
        "gfx1100",
        &["s_waitcnt_vscnt", "buffer_gl0_inv", "buffer_gl1_inv"],
    ),
    (
        "gfx1150",
        &["s_waitcnt_vscnt", "buffer_gl0_inv", "buffer_gl1_inv"],
    ),
    ("gfx1201", &["s_wait_storecnt", "global_inv"]),
];

pub(crate) fn trials() -> Vec<Trial> {
    let test = |(chip, needed): (&'static str, &'static [&'static str])| {
        trial(
            format!("a message needs its cache operations on {chip}"),
            TOOLS,
            move || {
                let assembly = build::compile(chip, SOURCE)?;
                assert_eq!(received(chip, &assembly)?, 42);
                for instruction in needed {
                    let mutated = assembly.replace(instruction, &format!("; {instruction}"));
                    assert_eq!(received(chip, &mutated)?, 7, "without {instruction}");
                }
                Ok(())
            },
        )
    };
    let mut trials: Vec<_> = NEEDED.map(test).into();
    trials.push(trial(
        "a message needs its scopes on gfx1201",
        TOOLS,
        scopes,
    ));
    trials
}

/// The scope that is enough within a block is not between two.
fn scopes() -> Outcome {
    let assembly = build::compile("gfx1201", SOURCE)?;
    let narrow_invalidation = assembly.replace("inv scope:SCOPE_DEV", "inv scope:SCOPE_SE");
    assert_eq!(received("gfx1201", &narrow_invalidation)?, 7);
    let error = received("gfx1201", &assembly.replace("SCOPE_DEV", "SCOPE_SE")).err();
    assert!(format!("{error:?}").contains("Deadlock"), "{error:?}");
    Ok(())
}

fn received(chip: &str, assembly: &str) -> Outcome<u32> {
    let mut device = build::load(chip, assembly)??;
    let buffer = device.upload(&[0u32, 7, 0]);
    device.launch("k", &Launch::new(2, 1).argument(buffer))?;
    Ok(device.download(buffer, 3)?[2])
}
