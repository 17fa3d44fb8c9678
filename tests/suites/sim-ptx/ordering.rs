//! Litmus tests of the memory model: each is right, and wrong once one fence, ordering or scope is
//! made weaker.

use ompir_simulator::{Device, Fault, FaultKind, Launch, Residency};

/// The code of two threads in one block, and of two in another. `{right|wrong}` marks the change.
///
/// `SEND` stores 42 over the 7 in `data`, and `RECEIVE` copies `data` to `result`. `AGAIN` starts
/// the thread's code afresh if `%x` is zero.
type Threads = [&'static str; 4];

const RELEASE: &str = "SEND; st.release.gpu.u32 [flag], 1";
const ACQUIRE: &str = "ld.acquire.gpu.u32 %x, [flag]; AGAIN; RECEIVE";

/// The receiver gets 7 once the change is made.
const STALE: &[Threads] = &[
    [
        "SEND; st.{release|relaxed}.gpu.u32 [flag], 1",
        "",
        ACQUIRE,
        "",
    ],
    [
        "SEND; atom.{release|acquire}.gpu.add.u32 %x, [flag], 1",
        "",
        ACQUIRE,
        "",
    ],
    [
        "SEND; {fence.acq_rel.gpu|}; st.relaxed.gpu.u32 [flag], 1",
        "",
        ACQUIRE,
        "",
    ],
    [
        "SEND; fence.acq_rel.{gpu|cta}; st.relaxed.gpu.u32 [flag], 1",
        "",
        ACQUIRE,
        "",
    ],
    [
        "SEND; fence.{release|acquire}.gpu; red.add.u32 [flag], 1",
        "",
        ACQUIRE,
        "",
    ],
    [
        "SEND; membar.{gl|cta}; st.volatile.u32 [flag], 1",
        "",
        ACQUIRE,
        "",
    ],
    [
        "{SEND; fence.sc.sys|fence.sc.sys; SEND}; st.relaxed.gpu.u32 [flag], 1",
        "",
        ACQUIRE,
        "",
    ],
    [
        RELEASE,
        "",
        "ld.{acquire|relaxed}.gpu.u32 %x, [flag]; AGAIN; RECEIVE",
        "",
    ],
    [
        RELEASE,
        "",
        "atom.{acq_rel|release}.gpu.or.b32 %x, [flag], 0; AGAIN; RECEIVE",
        "",
    ],
    [
        RELEASE,
        "",
        "ld.volatile.u32 %x, [flag]; AGAIN; fence.acq_rel.{gpu|cta}; RECEIVE",
        "",
    ],
    // A relaxed load of the data needs the ordering too.
    [
        "st.relaxed.gpu.u32 [data], 42; st.{release|relaxed}.gpu.u32 [flag], 1",
        "",
        "ld.acquire.gpu.u32 %x, [flag]; AGAIN; ld.relaxed.gpu.u32 %x, [data]; st.u32 [result], %x",
        "",
    ],
    // Bytes are tracked apart.
    [
        "st.u8 [data], 42; st.{release|relaxed}.gpu.u32 [flag], 1",
        "",
        ACQUIRE,
        "",
    ],
    // `red` is no part of an acquire pattern.
    [
        "SEND; st.release.gpu.u32 [flag], 1; st.relaxed.gpu.u32 [other], 1",
        "",
        "ld.relaxed.gpu.u32 %x, [other]; AGAIN; {atom.add.u32 %x,|red.add.u32} [flag], 1; fence.acq_rel.gpu; RECEIVE",
        "",
    ],
    // A release is passed on by another thread's relaxed read-modify-write, on its own location.
    [
        RELEASE,
        "",
        "atom.relaxed.gpu.cas.b32 %x, [flag], 1, 2; AGAIN; st.relaxed.gpu.u32 [other], 1",
        "ld.relaxed.gpu.u32 %x, [other]; AGAIN; ld.acquire.gpu.u32 %x, [{flag|other}]; RECEIVE",
    ],
    // Within a block.
    [
        "SEND; st.{release|relaxed}.cta.u32 [flag], 1",
        "ld.acquire.cta.u32 %x, [flag]; AGAIN; RECEIVE",
        "",
        "",
    ],
    [
        "SEND; {bar.warp.sync 3|vote.sync.all.pred %p, %p, 3}",
        "{bar.warp.sync 3|vote.sync.all.pred %p, %p, 3}; RECEIVE",
        "",
        "",
    ],
    [
        "st.shared.u32 [tile], 7; barrier.sync 0; st.shared.u32 [tile], 42; {fence.acq_rel.cta|}; st.volatile.u32 [flag], 1",
        "barrier.sync 0; wait: ld.acquire.cta.u32 %x, [flag]; setp.eq.u32 %p, %x, 0; @%p bra wait;
         ld.shared.u32 %x, [tile]; st.u32 [result], %x",
        "",
        "",
    ],
    // A release takes along what its thread has been bound to see, and so does a barrier.
    [
        "SEND; st.release.cta.u32 [other], 1",
        "ld.{acquire|relaxed}.cta.u32 %x, [other]; AGAIN; st.release.gpu.u32 [flag], 1",
        ACQUIRE,
        "",
    ],
    [
        "SEND; barrier.sync 0",
        "barrier.sync 0; st.release.gpu.u32 [flag], 1",
        "ld.{acquire|relaxed}.gpu.u32 %x, [flag]; AGAIN; barrier.sync 0",
        "barrier.sync 0; RECEIVE",
    ],
    [
        RELEASE,
        "",
        "ld.acquire.gpu.u32 %x, [flag]; AGAIN; st.{release|relaxed}.cta.u32 [other], 1",
        "ld.acquire.cta.u32 %x, [other]; AGAIN; RECEIVE",
    ],
];

/// The receiver never sees the flag once the change is made.
const UNSEEN: &[Threads] = &[
    ["SEND; st.release.{gpu|cta}.u32 [flag], 1", "", ACQUIRE, ""],
    [
        "SEND; fence.sc.gpu; st{.volatile|}.u32 [flag], 1",
        "",
        ACQUIRE,
        "",
    ],
    [
        RELEASE,
        "",
        "ld.acquire.{gpu|cta}.u32 %x, [flag]; AGAIN; RECEIVE",
        "",
    ],
    [
        RELEASE,
        "",
        "ld{.volatile|}.u32 %x, [flag]; AGAIN; fence.sc.gpu; RECEIVE",
        "",
    ],
];

#[derive(Clone, Copy)]
enum Variant {
    Right,
    Wrong,
}

fn choose(code: &str, variant: Variant) -> String {
    let Some((before, rest)) = code.split_once('{') else {
        return code.into();
    };
    let (choices, after) = rest.split_once('}').unwrap();
    let chosen = choices.split('|').nth(variant as usize).unwrap();
    format!("{before}{chosen}{after}")
}

/// The values of `result` and `other`, for several interleavings.
fn outcomes(threads: &Threads, variant: Variant) -> Vec<Result<[u32; 2], FaultKind>> {
    let mut ptx = String::from(
        ".version 8.6\n.target sm_90\n.address_size 64
        .global .u32 data = 7; .global .u32 flag; .global .u32 other; .global .u32 result;
        .shared .u32 tile;
        .entry kernel() {
            .reg .pred %p; .reg .b32 %x;
            setp.eq.u32 %p, 0, 0;
            mad.lo.u32 %x, %ctaid.x, 2, %tid.x;
            threads: .branchtargets thread0, thread1, thread2, thread3;
            brx.idx %x, threads;",
    );
    for (number, code) in threads.iter().enumerate() {
        let code = choose(code, variant)
            .replace("SEND", "st.u32 [data], 42")
            .replace("RECEIVE", "ld.u32 %x, [data]; st.u32 [result], %x")
            .replace(
                "AGAIN",
                &format!("setp.eq.u32 %p, %x, 0; @%p bra thread{number}"),
            );
        let statements = code
            .split(';')
            .filter(|statement| !statement.trim().is_empty());
        let code: String = statements
            .map(|statement| format!("{statement};\n"))
            .collect();
        ptx += &format!("thread{number}: {code} exit;\n");
    }
    ptx += "}";
    let run = |launch: Launch| -> Result<_, Fault> {
        let mut device = Device::load(|memory| ompir_simulator::ptx::load(&ptx, memory)).unwrap();
        device.launch("kernel", &launch)?;
        let value = |name| Ok(device.download(device.global(name)?.address, 1)?[0]);
        Ok([value("result")?, value("other")?])
    };
    let few = (0..4).map(|seed| Launch::new(2, 2).seed(seed));
    let launches = few.chain([Launch::new(2, 2).residency(Residency::Full)]);
    launches
        .map(|launch| run(launch).map_err(|fault| fault.kind()))
        .collect()
}

#[track_caller]
fn receives(threads: &Threads, variant: Variant, expected: Result<u32, FaultKind>) {
    for outcome in outcomes(threads, variant) {
        assert_eq!(outcome.map(|[result, _]| result), expected, "{threads:#?}");
    }
}

#[test]
fn a_message_arrives_when_it_is_ordered() {
    for threads in STALE.iter().chain(UNSEEN) {
        receives(threads, Variant::Right, Ok(42));
    }
}

#[test]
fn a_weaker_ordering_gives_the_stale_value() {
    for threads in STALE {
        receives(threads, Variant::Wrong, Ok(7));
    }
}

#[test]
fn a_flag_that_is_not_morally_strong_is_never_seen() {
    for threads in UNSEEN {
        receives(threads, Variant::Wrong, Err(FaultKind::Deadlock));
    }
}

#[test]
fn an_atomic_of_too_narrow_a_scope_loses_updates() {
    let add = "red.{gpu|cta}.add.u32 [result], 1";
    receives(&[add, "", add, ""], Variant::Right, Ok(2));
    receives(&[add, "", add, ""], Variant::Wrong, Ok(1));
    receives(&[add, add, "", ""], Variant::Wrong, Ok(2));
}

#[test]
fn only_sequential_fences_order_a_store_before_a_load() {
    for fence in ["fence.{sc|acq_rel}.gpu", "fence.sc.{gpu|cta}"] {
        let side = |mine, theirs, seen| -> &str {
            let code = format!(
                "st.relaxed.gpu.u32 [{mine}], 1; {fence}; ld.relaxed.gpu.u32 %x, [{theirs}]; st.u32 [{seen}], %x"
            );
            code.leak()
        };
        let threads = [
            side("data", "flag", "result"),
            "",
            side("flag", "data", "other"),
            "",
        ];
        let neither_saw_the_other = Ok([0, 7]);
        assert!(!outcomes(&threads, Variant::Right).contains(&neither_saw_the_other));
        assert!(outcomes(&threads, Variant::Wrong).contains(&neither_saw_the_other));
    }
}
