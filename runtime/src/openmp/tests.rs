//! What no program can show by itself: failure at awkward moments, and what is left afterwards.
//! Closures stand in for generated code. The suites run real programs.

use std::ffi::c_void;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use super::dispatch::Division;
use super::iterations::Iterations;
use super::lock::Lock;
use super::member::Member;
use super::reduction::Delivery;
use super::region::Job;
use super::task::{Explicit, Flags, Record};
use super::{fail, forget, initial_task, threadprivate, try_initial_task};

type Body<'a> = &'a (dyn Fn(&Member) + Sync);

fn parallel(threads: u32, mut body: Body<'_>) {
    unsafe extern "C" fn call(_: &mut i32, _: &mut i32, body: *mut c_void) {
        // SAFETY: `parallel` passes its body.
        unsafe { (*body.cast::<Body<'_>>())(&Member::current()) };
    }
    let member = Member::current();
    member.change_icvs(|icvs| icvs.max_active_levels = 4);
    member.ask(|request| request.threads = Some(threads));
    // SAFETY: the body outlives the region.
    member.fork(unsafe { Job::new(call, (&raw mut body).cast()) });
}

/// The caller must wait for the task while `body` lives.
fn task(body: Body<'_>) -> Explicit {
    unsafe extern "C" fn call(_: i32, record: *mut Record) -> i32 {
        // SAFETY: `task` put the body after the record.
        unsafe { (*record.add(1).cast::<Body<'_>>())(&Member::current()) };
        0
    }
    let size = size_of::<Record>() + size_of::<Body<'_>>();
    let record = (Member::current().new_task(Flags::empty(), size, 0, call)).into_record();
    // SAFETY: the record has room for the body, and no other owner.
    unsafe {
        record.add(1).cast::<Body<'_>>().write(body);
        Explicit::from_record(record)
    }
}

/// What generated code does after a call that may fail.
fn has_failed() -> bool {
    let member = Member::current();
    member.region.run.is_abandoned() && (member.halt(), true).1
}

/// Long enough for waiting threads to fall asleep.
fn dawdle() {
    std::thread::sleep(Duration::from_millis(5));
}

/// Checks that `body` fails, and that the thread's teams work afterwards.
#[track_caller]
fn fails(body: impl FnOnce()) {
    let failure = try_initial_task(body).unwrap_err();
    assert_eq!(failure.reason(), Some("on purpose"));
    assert_eq!(try_initial_task(|| sum_by_team(6)).unwrap(), 4950);
}

fn give_up() {
    dawdle();
    fail("on purpose");
    assert!(has_failed());
}

fn sum_by_team(threads: u32) -> u32 {
    let (sum, lock) = (AtomicU32::new(0), Lock::default());
    parallel(threads, &|member| {
        let own = AtomicU32::new(0);
        member.begin_dispatch(Iterations::new(0, 99, 1), Division::Dynamic(3));
        while let Some((chunk, _)) = member.next_chunk() {
            let (first, last): (u32, u32) = chunk.bounds();
            own.fetch_add((first..=last).sum(), SeqCst);
        }
        // SAFETY: each thread's list is its `own`.
        let add = |other: *mut c_void| _ = own.fetch_add(unsafe { *other.cast() }, SeqCst);
        if member.begin_reduction(own.as_ptr().cast(), add, false, &lock) == Delivery::Plain {
            sum.store(sum.load(SeqCst) + own.load(SeqCst), SeqCst);
            member.end_reduction(&lock);
        }
    });
    sum.into_inner()
}

#[test]
fn failure_ends_every_kind_of_wait() {
    let waits: [Body<'_>; _] = [
        &|member| _ = member.barrier(),
        &|member| member.broadcast(None, |_| panic!("there is nothing to copy")),
        &|member| {
            _ = member.begin_reduction(std::ptr::dangling_mut(), |_| {}, true, &Lock::default())
        },
        &|member| {
            member.begin_dispatch(Iterations::new(0, 5, 1), Division::Blocks);
            member.next_chunk();
            member.begin_ordered();
        },
        &|member| {
            member.begin_doacross(vec![Iterations::new(0, 5, 1)]);
            member.await_iteration(|_| 0);
        },
        &|member| {
            for _ in 0..20 {
                member.begin_dispatch(Iterations::new(0, 5, 1), Division::Dynamic(1));
            }
        },
        &|member| {
            let detached = task(&|_| {});
            member.detach(&detached);
            member.submit(detached);
            member.taskwait();
        },
    ];
    for wait in waits {
        fails(|| {
            parallel(6, &|member| match member.number {
                0 => give_up(),
                _ => _ = (wait(member), has_failed()),
            });
        });
    }
}

#[test]
fn a_lock_is_free_once_its_failed_holder_has_ended() {
    let (lock, is_held) = (Lock::default(), AtomicBool::new(false));
    let acquire = || lock.acquire(&Member::current().region.run);
    std::thread::scope(|scope| {
        let bystander = scope.spawn(|| {
            while !is_held.load(SeqCst) {
                std::thread::yield_now();
            }
            try_initial_task(acquire)
        });
        fails(|| {
            parallel(2, &|_| {
                parallel(2, &|_| {
                    if acquire() {
                        assert!(!is_held.swap(true, SeqCst));
                        give_up();
                    }
                });
            });
        });
        assert!(bystander.join().unwrap().unwrap());
    });
}

#[test]
fn failing_code_keeps_its_stack_while_others_use_it() {
    let [has_started, has_ended, has_teammate_ended] = [(); 3].map(|()| AtomicBool::new(false));
    let slow: Body<'_> = &|_| {
        has_started.store(true, SeqCst);
        (0..4).for_each(|_| dawdle());
        has_ended.store(true, SeqCst);
    };
    fails(|| {
        parallel(3, &|member| match member.number {
            0 => {
                member.submit(task(slow));
                while !has_started.load(SeqCst) {
                    std::thread::yield_now();
                }
                // None of these is ever closed.
                member.begin_taskgroup();
                member.begin_undeferred(task(&|_| {}));
                member.begin_serial();
                Member::current().begin_undeferred(task(&|_| {}));
                give_up();
                assert!(has_ended.load(SeqCst) && has_teammate_ended.load(SeqCst));
            }
            1 => {
                (0..8).for_each(|_| dawdle());
                has_teammate_ended.store(true, SeqCst);
            }
            _ => {}
        });
    });
}

#[test]
fn tasks_do_not_start_after_a_failure() {
    fails(|| {
        parallel(3, &|member| {
            fail("on purpose");
            member.submit(task(&|_| panic!("it has started")));
        });
    });
}

#[test]
fn an_inner_run_fails_alone() {
    let outer = try_initial_task(|| parallel(3, &|_| fails(|| parallel(2, &|_| give_up()))));
    assert!(outer.is_ok());
}

#[test]
fn threads_that_come_and_go_reuse_the_workers() {
    let workers = parking_lot::Mutex::new(std::collections::HashSet::new());
    let user = || {
        for threads in [2, 3, 3, 5, 1] {
            assert_eq!(initial_task(|| sum_by_team(threads)), 4950);
        }
        // This one is outside any initial task.
        parallel(3, &|member| {
            if member.number > 0 {
                workers.lock().insert(std::thread::current().id());
            }
        });
    };
    for _ in 0..50 {
        std::thread::scope(|scope| {
            [(); 2]
                .map(|()| scope.spawn(user))
                .map(|it| it.join().unwrap())
        });
    }
    // Other tests share the pool. Without reuse there would be 200.
    assert!(workers.lock().len() < 80);
}

#[test]
fn forgotten_variables_lose_their_copies() {
    static DESTROYED: AtomicU32 = AtomicU32::new(0);
    unsafe extern "C" fn destroy(copy: *mut c_void) {
        // SAFETY: it is a copy of the variable.
        DESTROYED.fetch_add(unsafe { *copy.cast() }, SeqCst);
    }
    let variable = AtomicU32::new(0);
    // SAFETY: the variable and its copies have four bytes.
    let copy = || unsafe {
        AtomicU32::from_ptr(threadprivate::copy_of(variable.as_ptr().cast(), 4).cast())
    };
    for start in [10, 20] {
        variable.store(start, SeqCst);
        // SAFETY: the destructor suits the variable.
        unsafe { threadprivate::register(variable.as_ptr().cast(), None, Some(destroy)) };
        for round in 0..2 {
            initial_task(|| {
                parallel(3, &|_| {
                    assert_eq!(copy().fetch_add(1, SeqCst), start + round)
                })
            });
        }
        assert_eq!(variable.load(SeqCst), start + 2);
        forget(&|address| address == variable.as_ptr().cast());
        assert_eq!(DESTROYED.swap(0, SeqCst), 2 * (start + 2));
    }
}
