//! The driver's default limits hold, and a full device holds as many blocks as an H100.

use ompir_simulator::{Device, Fault, FaultKind, Launch, Limits, Residency};

/// Runs `body` as a kernel, after `declarations`. `%out` points to four words, which are returned.
fn run(declarations: &str, body: &str, launch: Launch) -> Result<Vec<u32>, Fault> {
    let ptx = format!(
        ".version 8.0\n.target sm_80\n.address_size 64
        {declarations}
        .entry kernel(.param .u64 out) {{
            .reg .pred %p; .reg .b32 %t, %b, %x, %y; .reg .b64 %out, %a;
            ld.param.u64 %out, [out];
            mov.u32 %t, %tid.x;
            mov.u32 %b, %ctaid.x;
            {body}
        }}"
    );
    let mut device = Device::load(|memory| ompir_simulator::ptx::load(&ptx, memory))?;
    let out = device.upload(&[0u32; 4]);
    device.launch("kernel", &launch.argument(out))?;
    device.download(out, 4)
}

fn fault_of(outcome: Result<Vec<u32>, Fault>) -> Option<FaultKind> {
    outcome.err().map(|fault| fault.kind())
}

fn with(limits: Limits) -> Launch {
    Launch {
        limits,
        ..Launch::new(1, 1)
    }
}

const FUNCTIONS: &str = "
    .func large() { .local .align 64 .b8 frame[30000]; }
    .func outer() { .local .align 4 .b8 frame[5001]; call large; }
    .func down(.reg .b32 %n) {
        .local .align 4 .b8 frame[112];
        .reg .pred %p;
        sub.u32 %n, %n, 1;
        setp.ne.u32 %p, %n, 0;
        @%p call down, (%n);
    }";

#[test]
fn the_stack_is_one_kibibyte_unless_more_is_known_or_asked_for() {
    let overflows = |body: &str, launch| match fault_of(run(FUNCTIONS, body, launch)) {
        None => false,
        Some(FaultKind::BeyondDeclared) => true,
        Some(other) => panic!("{other:?} in `{body}`"),
    };
    for (body, by_default) in [
        ("call down, (7);", false),
        ("call down, (9);", true),
        ("alloca.u64 %a, 1000;", false),
        ("alloca.u64 %a, 1025;", true),
        ("call outer;", false),
        (
            "mov.u64 %a, outer; p: .callprototype _(); call %a, p;",
            false,
        ),
        // What is known takes the place of the default, and is not added to it.
        (".local .b8 frame[2000]; call down, (1);", true),
        // Beside a recursion, only the kernel's own frame is known.
        ("call outer; call down, (1);", true),
    ] {
        assert_eq!(overflows(body, Launch::new(1, 1)), by_default, "{body}");
        assert!(!overflows(body, Launch::new(1, 1).stack(40_000)), "{body}");
    }
}

#[test]
fn malloc_has_eight_mebibytes() {
    let declarations = "
        .extern .func (.reg .b64 %r) malloc(.reg .b64 %n);
        .extern .func free(.reg .b64 %a);";
    let body = "call (%a), malloc, (4096);
        setp.ne.u64 %p, %a, 0;
        @%p red.add.u32 [%out], 1;
        call free, (%a);";
    let served = |heap_bytes, residency| {
        let mut launch = Launch::new(100, 32).residency(residency);
        launch.limits.heap_bytes = heap_bytes;
        run(declarations, body, launch).unwrap()[0]
    };
    assert_eq!(served(None, Residency::Few), 3200);
    assert_eq!(served(None, Residency::Full), 2048);
    assert_eq!(served(Some(12 << 20), Residency::Full), 3072);
    let foreign = run(declarations, "call free, (%out);", Launch::new(1, 1));
    assert_eq!(fault_of(foreign), Some(FaultKind::OutOfBounds));
}

#[test]
fn a_block_has_48_kibibytes_of_shared_memory_unless_it_asks_for_more() {
    let is_refused = |second: u32, dynamic, dynamic_shared_bytes| {
        let declarations = format!(
            ".shared .b8 first[40960]; .shared .b8 second[{second}]; .shared .b8 unused[40960];
            .func callee() {{ st.shared.u8 [second], 0; }}"
        );
        let launch = with(Limits {
            dynamic_shared_bytes,
            ..Limits::default()
        });
        let body = "st.shared.u8 [first], 0; call callee;";
        let fault = fault_of(run(&declarations, body, launch.dynamic_shared(dynamic)));
        fault
            .inspect(|&kind| assert_eq!(kind, FaultKind::InvalidLaunch))
            .is_some()
    };
    assert!(!is_refused(8192, 0, None));
    assert!(is_refused(8193, 0, None));
    assert!(is_refused(8192, 1, None));
    assert!(!is_refused(8192, 179 << 10, Some(200 << 10)));
    assert!(is_refused(8192, 180 << 10, Some(200 << 10)));
}

/// The most threads that held something at once, though each gives it straight back.
fn most_live(launch: Launch) -> u32 {
    let body = "atom.add.u32 %x, [%out], 1; add.u32 %x, %x, 1;
        red.add.u32 [%out], -1; red.max.u32 [%out+4], %x;";
    run("", body, launch).unwrap()[1]
}

#[test]
fn a_full_device_holds_what_an_h100_does() {
    let full = |threads| Launch::new(5000, threads).residency(Residency::Full);
    assert_eq!(most_live(full(128)), 132 * 2048);
    assert_eq!(most_live(full(1)), 132 * 32);
    assert_eq!(most_live(full(1).dynamic_shared(20 << 10)), 132 * 10);
    assert!(most_live(Launch::new(5000, 1)) <= 3);
}

/// Each block tries each of `slots` once, and traps if all are taken.
#[test]
fn a_heap_with_too_few_blocks_runs_out() {
    let outcome = |slots: u32, residency| {
        let body = format!(
            "mov.u32 %y, 0;
            try: setp.eq.u32 %p, %y, {slots}; @%p trap;
                add.u32 %x, %b, %y; rem.u32 %x, %x, {slots}; add.u32 %y, %y, 1;
                mov.u64 %a, taken; mad.wide.u32 %a, %x, 4, %a;
                atom.global.exch.b32 %x, [%a], 1; setp.ne.u32 %p, %x, 0; @%p bra try;
            st.relaxed.gpu.global.u32 [%a], 0;"
        );
        let launch = Launch::new(3000, 1).residency(residency);
        fault_of(run(".global .u32 taken[3000];", &body, launch))
    };
    assert_eq!(outcome(3000, Residency::Full), None);
    assert_eq!(outcome(2999, Residency::Full), Some(FaultKind::Trap));
    assert_eq!(outcome(2999, Residency::Few), None);
}

#[test]
fn a_lock_passes_through_a_full_device_in_linear_time() {
    let body =
        "again: atom.acquire.gpu.cas.b32 %x, [%out], 0, 1; setp.ne.u32 %p, %x, 0; @%p bra again;
        ld.u32 %x, [%out+4]; add.u32 %x, %x, 1; st.u32 [%out+4], %x;
        st.release.gpu.u32 [%out], 0;";
    let launch = Launch {
        instruction_limit: 200 * 2 * 5000,
        ..Launch::new(5000, 2).residency(Residency::Full)
    };
    assert_eq!(run("", body, launch).unwrap()[1], 2 * 5000);
}

/// Block 0 counts for a long time, with no store, while the others poll and back off.
#[test]
fn waiting_is_a_deadlock_only_if_nothing_else_can_go_on() {
    let outcome = |flag: u32, launch: &Launch| {
        let body = format!(
            "mov.u32 %y, 1; or.b32 %x, %b, %t; setp.eq.u32 %p, %x, 0; @%p bra count;
            poll: nanosleep.u32 %y; add.u32 %y, %y, %y; min.u32 %y, %y, 256;
                ld.acquire.gpu.u32 %x, [%out]; setp.eq.u32 %p, %x, 0; @%p bra poll;
            exit;
            count: add.u32 %y, %y, 1; setp.lt.u32 %p, %y, 200000; @%p bra count;
            st.release.gpu.u32 [%out], {flag};"
        );
        fault_of(run("", &body, launch.clone()))
    };
    for launch in [
        Launch::new(3, 40),
        Launch::new(300, 2).residency(Residency::Full),
    ] {
        assert_eq!(outcome(1, &launch), None);
        assert_eq!(outcome(0, &launch), Some(FaultKind::Deadlock));
    }
}
