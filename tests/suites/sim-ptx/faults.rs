//! Each check fires: one small change to a kernel that runs right gives the fault that it should.

use ompir_simulator::{Device, Fault, FaultKind, Launch};

const THREADS: u32 = 64;

/// Each thread takes its mirror image's input through shared memory, and adds its neighbour's by a
/// shuffle. All count themselves under a lock.
const KERNEL: &str = "
.version 8.0
.target sm_80
.address_size 64
.const .u32 two = 2;
.shared .align 4 .u32 tile[64];
.shared .align 4 .u32 lock;
.shared .align 4 .u32 count;
.shared .align 8 .u64 pointer;

.func (.param .b32 result) twice(.param .b64 address) {
    .reg .b32 %r<2>;
    .reg .b64 %a;
    ld.param.b64 %a, [address];
    ld.u32 %r0, [%a];
    ld.const.u32 %r1, [two];
    mul.lo.u32 %r0, %r0, %r1;
    st.param.b32 [result], %r0;
    ret;
}

.visible .entry kernel(.param .u64 in, .param .u64 out) .maxntid 64 {
    .local .align 4 .b8 slot[4];
    .reg .pred %p<2>;
    .reg .b32 %t, %x, %y, %s, %unset;
    .reg .b64 %in, %out, %offset, %slot;
    mov.u32 %t, %tid.x;
    setp.eq.u32 %p0, %t, 0;
    mul.wide.u32 %offset, %t, 4;
    ld.param.u64 %in, [in];
    ld.param.u64 %out, [out];
    add.u64 %in, %in, %offset;
    ld.global.nc.u32 %x, [%in];
    mov.u32 %s, tile;
    mad.lo.u32 %s, %t, 4, %s;
    st.shared.u32 [%s], %x;
    @%p0 st.shared.u32 [lock], 0;
    @%p0 st.shared.u32 [count], 0;
    st.local.u32 [slot], %x;
    cvta.local.u64 %slot, slot;
    @%p0 st.shared.u64 [pointer], %slot;
    bar.sync 0;
    mad.lo.u32 %s, %t, -8, %s;
    ld.shared.u32 %x, [%s+252];
    shfl.sync.bfly.b32 %y, %x, 1, 31, -1;
    add.u32 %x, %x, %y;
acquire:
    atom.acquire.shared.cas.b32 %y, [lock], 0, 1;
    setp.ne.u32 %p1, %y, 0;
    @%p1 bra acquire;
    ld.shared.u32 %y, [count];
    add.u32 %y, %y, 1;
    st.shared.u32 [count], %y;
    st.release.cta.shared.u32 [lock], 0;
    barrier.sync 1;
    ld.shared.u32 %y, [count];
    add.u32 %x, %x, %y;
    {
        .param .b64 argument;
        .param .b32 returned;
        st.param.b64 [argument], %slot;
        call (returned), twice, (argument);
        ld.param.b32 %y, [returned];
    }
    add.u32 %x, %x, %y;
    add.u64 %out, %out, %offset;
    st.global.u32 [%out], %x;
    ret;
}";

fn run(ptx: &str, threads: u32, seed: u64) -> Result<Vec<u32>, Fault> {
    let mut device = Device::load(|memory| ompir_simulator::ptx::load(ptx, memory))?;
    let input = device.upload(&(0..THREADS).map(|t| t * t).collect::<Vec<_>>());
    let output = device.allocate::<u32>(THREADS as usize);
    let launch = Launch::new(1, threads)
        .argument(input)
        .argument(output)
        .seed(seed);
    device.launch(
        "kernel",
        &Launch {
            instruction_limit: 1 << 20,
            ..launch
        },
    )?;
    device.download(output, THREADS as usize)
}

fn mutant(from: &str, to: &str) -> String {
    assert!(KERNEL.contains(from), "the kernel has no `{from}`");
    KERNEL.replacen(from, to, 1)
}

#[test]
fn the_kernel_is_right_under_every_interleaving() {
    let expected: Vec<_> = (0..THREADS)
        .map(|t| (63 - t).pow(2) + (63 - (t ^ 1)).pow(2) + THREADS + 2 * t * t)
        .collect();
    for seed in 0..20 {
        assert_eq!(run(KERNEL, THREADS, seed).unwrap(), expected);
    }
}

#[test]
fn each_mutation_is_caught() {
    use FaultKind::*;
    let split =
        |first, second| format!("@%p0 bra other; {first}; bra both; other: {second}; both:");
    let mutations = [
        (
            UnknownInstruction,
            "add.u32 %x, %x, %y",
            "sum.u32 %x, %x, %y",
        ),
        (
            UnknownInstruction,
            "add.u32 %x, %x, %y",
            "add.odd.u32 %x, %x, %y",
        ),
        (InvalidModule, "add.u32 %x, %x, %y", "add.u32 %x, %x"),
        (InvalidModule, "%p<2>", "%p<1>"),
        (InvalidModule, "acquire:", ""),
        (InvalidModule, "ld.const.u32", "ld.shared.u32"),
        (
            InvalidModule,
            ".const .u32 two = 2",
            ".extern .const .u32 two",
        ),
        (InvalidLaunch, ".maxntid 64", ".maxntid 32"),
        (InvalidLaunch, ".maxntid 64", ".reqntid 8, 8"),
        (
            InvalidLaunch,
            ".param .u64 out",
            ".param .u64 out, .param .u8 more",
        ),
        (OutOfBounds, "[%out]", "[%out+4]"),
        (OutOfBounds, "[%in]", "[%in+-4]"),
        (OutOfBounds, "[%s+252]", "[%s+256]"),
        (OutOfBounds, "st.local.u32 [slot]", "st.local.u32 [slot+64]"),
        (OutOfBounds, "cvta.local.u64 %slot", "mov.u64 %slot"),
        (OutOfBounds, "ld.u32 %r0", "ld.local.u32 %r0"),
        (
            OutOfBounds,
            "bar.sync 0;",
            "bar.sync 0; ld.shared.u64 %slot, [pointer];",
        ),
        (
            OutOfBounds,
            "ld.const.u32 %r1, [two]",
            "cvta.const.u64 %a, two; st.u32 [%a], 1",
        ),
        (Misaligned, "%offset, %t, 4", "%offset, %t, 2"),
        (
            Misaligned,
            "ld.global.nc.u32 %x,",
            "ld.global.nc.v2.u32 {%x, %y},",
        ),
        (Undefined, "%offset, %t, 4", "%offset, %unset, 4"),
        (Undefined, "%p0, %t, 0", "%p0, %unset, 0"),
        (
            Undefined,
            "st.shared.u32 [count], 0",
            "st.shared.u32 [count], %unset; ld.shared.u64 %in, [pointer]; ld.u32 %x, [%in]",
        ),
        (Race, "bar.sync 0;", ""),
        (Race, "bar.sync 0;", "bar.warp.sync -1;"),
        (Race, "barrier.sync 1;", ""),
        (Race, "@%p1 bra acquire;", ""),
        (Race, "st.global.u32 [%out]", "st.global.u32 [%in]"),
        (Deadlock, "barrier.sync 1;", "barrier.sync 1, 96;"),
        (
            Deadlock,
            "barrier.sync 1;",
            &split("barrier.sync 1", "barrier.sync 2"),
        ),
        (
            Deadlock,
            "barrier.sync 1;",
            &split("barrier.sync 1", "bar.warp.sync -1"),
        ),
        (Deadlock, "st.release.cta.shared.u32 [lock], 0;", ""),
        (
            Illegal,
            "barrier.sync 1;",
            &split("bar.sync 1", "bar.sync 1"),
        ),
        (Illegal, "barrier.sync 1;", "barrier.sync 1, 48;"),
        (Illegal, "1, 31, -1", "1, 31, 0xffff"),
        (Illegal, ".param .b32 returned", ".param .b64 returned"),
        (Illegal, "twice, (argument)", "%slot, (argument), prototype"),
        (Illegal, "ld.u32 %r0, [%a]", "atom.add.u32 %r0, [%a], 1"),
        (
            BeyondDeclared,
            "ld.u32 %r0, [%a]",
            "call (result), twice, (address)",
        ),
        (BeyondDeclared, "ld.u32 %r0, [%a]", "alloca.u64 %a, 1000000"),
        (Trap, "bar.sync 0;", "bar.sync 0; @%p0 trap;"),
        (
            InstructionLimit,
            "bar.sync 0;",
            "bar.sync 0; again: add.u32 %x, %x, 1; @%p0 bra again;",
        ),
        (
            Deadlock,
            "bar.sync 0;",
            "bar.sync 0; again: @%p0 bra again;",
        ),
    ];
    for (kind, from, to) in mutations {
        // A race needs an interleaving that shows it.
        match (1..=4).find_map(|seed| run(&mutant(from, to), THREADS, seed).err()) {
            Some(fault) => assert_eq!(fault.kind(), kind, "`{from}` to `{to}`: {fault}"),
            None => panic!("`{from}` to `{to}` was not caught"),
        }
    }
}

#[test]
fn an_undefined_value_may_be_stored_but_reads_as_poison() {
    assert_eq!(
        run(&mutant("[%out], %x", "[%out], %unset"), THREADS, 0).unwrap()[0],
        0xa5a5_a5a5
    );
}

#[test]
fn lanes_do_not_run_in_lockstep() {
    let racy = "ld.global.u32 %x, [%out]; add.u32 %x, %x, 1; st.global.u32 [%out], %x; ret;";
    let ptx = mutant(
        "add.u64 %in, %in, %offset;",
        &format!("@%p0 st.global.u32 [%out], 0; bar.sync 0; {racy}"),
    );
    let totals: Vec<_> = (0..40)
        .map(|seed| run(&ptx, 32, seed).unwrap()[0])
        .collect();
    assert!(
        totals.contains(&1) && totals.iter().any(|&total| total > 1),
        "{totals:?}"
    );
}
