//! Runs the source of the host runtime's barriers, queues and sleeping under loom. That tries every
//! interleaving up to a few preemptions, with the stale values that the memory model allows. It
//! reports a lost wake-up as a deadlock, and a missing ordering as a race on a [`Datum`].

mod primitives;

#[path = "../../runtime/src/openmp"]
mod openmp {
    pub(crate) use crate::primitives;
    pub(crate) mod scheduler;
}

use std::process::Command;
use std::sync::Arc;

use self::openmp::scheduler::{Family, Runner, Scheduler};

/// Plain memory of the program's.
type Datum = loom::cell::Cell<u32>;

struct Task {
    parent: Arc<Family>,
    region: u32,
    /// It adds one to this datum. Unless it is a leaf, it has a child that does so to the next.
    datum: usize,
    is_leaf: bool,
}

struct Team {
    scheduler: Scheduler<Task>,
    data: [Datum; 4],
}

struct Thread {
    team: Arc<Team>,
    number: usize,
    region: u32,
    family: Arc<Family>,
}

impl Runner<Task> for Thread {
    fn number(&self) -> usize {
        self.number
    }

    fn run(&self, task: Task) {
        assert_eq!(task.region, self.region);
        self.bump(task.datum);
        let own = (!task.is_leaf).then(|| Family::new(Some(task.parent.clone())));
        if let Some(own) = &own {
            self.push(self.child_of(own, task.datum + 1, true));
        }
        if task.parent.complete_child(own.as_deref()) {
            self.scheduler().wake();
        }
    }
}

impl Thread {
    fn scheduler(&self) -> &Scheduler<Task> {
        &self.team.scheduler
    }

    fn get(&self, datum: usize) -> u32 {
        self.team.data[datum].get()
    }

    fn bump(&self, datum: usize) {
        self.team.data[datum].set(self.get(datum) + 1);
    }

    fn child_of(&self, parent: &Arc<Family>, datum: usize, is_leaf: bool) -> Task {
        parent.add_child();
        Task {
            parent: parent.clone(),
            region: self.region,
            datum,
            is_leaf,
        }
    }

    fn push(&self, task: Task) {
        self.scheduler().push(self.number, task);
    }

    fn finish_descendants(&self) {
        let is_done = || self.family.are_descendants_complete();
        self.scheduler().work_until(self, is_done, |_| true);
    }

    fn barrier(&self, verdict: bool) -> bool {
        self.finish_descendants();
        self.scheduler().barrier(self, || verdict)
    }
}

/// Checks `body` on each of `size` threads.
#[allow(
    clippy::arc_with_non_send_sync,
    reason = "loom's threads are coroutines"
)]
fn check(size: usize, preemptions: usize, body: fn(Thread)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(preemptions);
    model.check(move || {
        let team = Arc::new(Team {
            scheduler: Scheduler::new(size as u32),
            data: Default::default(),
        });
        let thread = |number| Thread {
            team: team.clone(),
            number,
            region: 0,
            family: Family::new(None),
        };
        for other in (1..size).map(thread) {
            loom::thread::spawn(move || body(other));
        }
        body(thread(0));
    });
}

#[test]
fn barriers_order_what_threads_do() {
    check(2, 4, |thread| {
        thread.bump(thread.number);
        assert!(thread.barrier(true));
        thread.bump(1 - thread.number);
        assert!(!thread.barrier(false));
        assert_eq!([thread.get(0), thread.get(1)], [2, 2]);
    });
}

#[test]
fn a_thread_that_has_left_holds_up_no_barrier() {
    check(3, 2, |thread| {
        thread.bump(thread.number);
        if thread.number == 2 {
            return thread.scheduler().leave(|| true);
        }
        assert!(thread.barrier(true));
        assert_eq!([0, 1, 2].map(|datum| thread.get(datum)), [1; 3]);
    });
}

#[test]
fn a_barrier_waits_for_grandchildren() {
    check(2, 2, |thread| {
        if thread.number == 0 {
            thread.push(thread.child_of(&thread.family, 0, false));
            thread.finish_descendants();
            assert_eq!(thread.get(1), 1);
        }
        thread.barrier(false);
        assert_eq!([thread.get(0), thread.get(1)], [1, 1]);
    });
}

#[test]
fn two_thieves_share_a_queue() {
    check(3, 1, |thread| {
        if thread.number == 0 {
            (0..3).for_each(|datum| thread.push(thread.child_of(&thread.family, datum, true)));
            let urgent = thread.child_of(&thread.family, 3, true);
            thread.scheduler().push_urgent(urgent, |_| 1);
        }
        thread.barrier(false);
        assert_eq!([0, 1, 2, 3].map(|datum| thread.get(datum)), [1; 4]);
    });
}

/// The other thread has queued a child behind more strangers than a glance sees past.
#[test]
fn a_waiting_task_finds_its_child_and_runs_no_stranger() {
    check(2, 2, |thread| {
        if thread.number == 0 {
            let (child, team) = (
                thread.child_of(&thread.family, 0, true),
                thread.team.clone(),
            );
            let strangers = Family::new(None);
            (0..4).for_each(|_| team.scheduler.push(1, thread.child_of(&strangers, 1, true)));
            loom::thread::spawn(move || team.scheduler.push(1, child));
            let is_done = || thread.family.are_children_complete();
            let is_kin = |task: &Task| task.parent.is_close_kin_of(&thread.family);
            thread.scheduler().work_until(&thread, is_done, is_kin);
            assert_eq!([thread.get(0), thread.get(1)], [1, 0]);
            assert_eq!(thread.scheduler().backlog(1), 4);
        }
    });
}

/// Datum 2 stands for the notice of a region, and the third start for dismissal.
#[test]
fn regions_follow_each_other_and_keep_their_tasks() {
    check(2, 2, |mut thread| {
        let team = thread.team.clone();
        let scheduler = &team.scheduler;
        if thread.number == 1 {
            scheduler.wait_until(|| scheduler.regions() != 0);
        }
        for region in 1..=3 {
            thread.region = region;
            if thread.number == 0 {
                thread.bump(2);
                scheduler.start_region();
            }
            assert_eq!(thread.get(2), region);
            if region == 3 {
                return;
            }
            if thread.number == 0 {
                thread.push(thread.child_of(&thread.family, 0, true));
                thread.finish_descendants();
                scheduler.leave(|| false);
                scheduler.join(&thread);
                assert_eq!([thread.get(0), thread.get(1)], [region; 2]);
            } else {
                thread.bump(1);
                scheduler.leave(|| false);
                scheduler.await_region(&thread, region);
            }
        }
    });
}

#[test]
fn mutations_are_caught() {
    for (mutation, test, complaint) in [
        ("no fences", "barriers_order", "deadlock"),
        ("blind parking", "barriers_order", "deadlock"),
        ("relaxed arrival", "barriers_order", "Causality violation"),
        (
            "relaxed completion",
            "a_barrier_waits",
            "Causality violation",
        ),
    ] {
        // Loom may abort the process when it finds a fault.
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([test, "--nocapture"]);
        let output = command
            .env(primitives::MUTATION, mutation)
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success(), "{mutation} goes unseen");
        assert!(said.contains(complaint), "{mutation}: {said}");
    }
}
