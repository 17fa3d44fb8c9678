//! What belongs to one loaded module, and goes with it.

#![allow(unsafe_code, reason = "the trials call what they compile")]

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Mutex;

use ompir_emit_native::{Code, Options};
use ompir_harness::{Outcome, Trial, trial};

/// `next` counts in a thread-local variable, by way of an array of run-time size.
const COUNTER: &str = r#"
@own = thread_local global i64 10
@ballast = thread_local global [1000000 x i8] zeroinitializer
@bulk = global [1000000 x i8] zeroinitializer
@table = constant [2 x i32] [i32 7, i32 8]
@second = alias i32, getelementptr (i32, ptr @table, i64 1)
@hidden = internal global i32 0
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @begin, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @end, ptr null }]
declare void @note(i64)
declare i32 @atexit(ptr)
declare void @nowhere()
define internal void @unreached() { call void @nowhere() ret void }
define internal void @handler() { call void @note(i64 2) ret void }
define internal void @end() { call void @note(i64 3) ret void }
define internal void @begin() {
  store i32 1, ptr @hidden
  call void @note(i64 1)
  call i32 @atexit(ptr @handler)
  ret void
}
define i64 @next() {
  call void @llvm.memset.p0.i64(ptr @ballast, i8 1, i64 1000000, i1 false)
  call void @llvm.memset.p0.i64(ptr @bulk, i8 1, i64 1000000, i1 false)
  %old = load i64, ptr @own
  %array = alloca [100000 x i8], i64 %old
  call void @llvm.memset.p0.i64(ptr %array, i8 1, i64 1000000, i1 true)
  %new = add i64 %old, 1
  store i64 %new, ptr @own
  ret i64 %new
}
"#;

pub(crate) fn trials() -> Vec<Trial> {
    vec![
        trial(
            "each module and thread has its own variables",
            &[],
            own_variables,
        ),
        trial(
            "variables go with their module or thread",
            &[],
            memory_is_freed,
        ),
        trial("exports have addresses", &[], exports),
        trial("handlers run once, and only when asked", &[], handlers),
    ]
}

extern "C" fn ignore(_: i64) {}

fn load(note: extern "C" fn(i64)) -> Outcome<Code> {
    let resolve = |name: &str| NonNull::new(note as *mut c_void).filter(|_| name == "note");
    let mut options = Options::default();
    options.verify = true;
    Ok(ompir_emit_native::compile_with(
        ompir::read(COUNTER)?.finish()?,
        &resolve,
        &options,
    )?)
}

fn next(code: &Code) -> i64 {
    let address = code.address("next").expect("it is exported");
    // SAFETY: that is its type, and `code` is alive.
    unsafe { std::mem::transmute::<NonNull<c_void>, extern "C" fn() -> i64>(address)() }
}

fn own_variables() -> Outcome {
    let (first, second) = (load(ignore)?, load(ignore)?);
    let count = || [next(&first), next(&second), next(&first)];
    assert_eq!(count(), [11, 11, 12]);
    for _ in 0..2 {
        assert_eq!(
            std::thread::scope(|scope| scope.spawn(count).join()).ok(),
            Some([11, 11, 12])
        );
    }
    assert_eq!(count(), [13, 12, 14]);
    drop((first, second));
    assert_eq!(next(&load(ignore)?), 11);
    Ok(())
}

/// Each round touches a megabyte of each kind of memory.
fn memory_is_freed() -> Outcome {
    let resident_bytes = || -> Outcome<usize> {
        let sizes = std::fs::read_to_string("/proc/self/statm")?;
        Ok(4096 * sizes.split(' ').nth(1).ok_or("no size")?.parse::<usize>()?)
    };
    let (lasting, before) = (load(ignore)?, resident_bytes()?);
    for _ in 0..100 {
        next(&load(ignore)?);
        assert_eq!(
            std::thread::scope(|scope| scope.spawn(|| next(&lasting)).join()).ok(),
            Some(11)
        );
    }
    let growth = resident_bytes()?.saturating_sub(before);
    assert!(growth < 50_000_000, "{growth} bytes more");
    Ok(())
}

fn exports() -> Outcome {
    let code = load(ignore)?;
    let second = code.address("second").ok_or("no alias")?;
    // SAFETY: it names an `i32` of the module, which is alive.
    assert_eq!(unsafe { second.cast::<i32>().read() }, 8);
    assert!(code.holds(second.as_ptr()) && !code.holds(std::ptr::from_ref(&code).cast()));
    for name in [
        "hidden",
        "begin",
        "own",
        "note",
        "atexit",
        "llvm.global_ctors",
    ] {
        assert_eq!(code.address(name), None, "{name}");
    }
    Ok(())
}

fn handlers() -> Outcome {
    static NOTES: Mutex<Vec<i64>> = Mutex::new(Vec::new());
    extern "C" fn note(number: i64) {
        NOTES.lock().unwrap().push(number);
    }
    let (finished, dropped) = (load(note)?, load(note)?);
    // SAFETY: the module only takes notes. If the second's handler outlived it, this suite would
    // crash at its end.
    unsafe {
        finished.start();
        dropped.start();
        drop(dropped);
        finished.finish();
        finished.finish();
    }
    assert_eq!(*NOTES.lock()?, [1, 1, 2, 3]);
    Ok(())
}
