//! Initial tasks: of a call from Rust, of a target region, and of each team in a league.

use std::cell::OnceCell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::icvs::{Bind, Icvs, UNLIMITED};
use super::iterations::Seat;
use super::lent::Lent;
use super::member::{Caller, Member};
use super::places::Placement;
use super::pool::Crew;
use super::region::Region;
use super::settings::settings;
use super::{Abandoned, lock, task};

/// All the work that stems from one call of [`super::initial_task`]. It fails as a whole.
pub(super) struct Run {
    /// Never 0, and never used again.
    pub(super) id: u64,
    is_abandoned: AtomicBool,
    reason: OnceLock<String>,
    /// The defaults for `teams`, or 0.
    pub(super) teams: AtomicU32,
    pub(super) teams_thread_limit: AtomicU32,
}

impl Run {
    fn new() -> Self {
        static RUNS: AtomicU64 = AtomicU64::new(1);
        Self {
            id: RUNS.fetch_add(1, Relaxed),
            is_abandoned: AtomicBool::new(false),
            reason: OnceLock::new(),
            teams: AtomicU32::new(settings().teams),
            teams_thread_limit: AtomicU32::new(settings().teams_thread_limit),
        }
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Acquire)
    }

    /// Threads that wait for a teammate are woken when that one halts or leaves.
    pub(super) fn abandon(&self, reason: Option<String>) {
        if let Some(reason) = reason {
            let _ = self.reason.set(reason);
        }
        self.is_abandoned.store(true, Release);
        lock::wake_all();
        task::fulfil_all(self);
    }
}

/// A contention group: an initial thread and the threads that descend from it.
pub(super) struct Group {
    /// Its place in a league, if it is a team of one.
    pub(super) league: Option<Seat>,
    pub(super) thread_limit: u32,
    workers: AtomicU32,
}

impl Group {
    pub(super) fn new(league: Option<Seat>, thread_limit: u32) -> Self {
        Self {
            league,
            thread_limit,
            workers: AtomicU32::new(0),
        }
    }

    /// Takes as many of the `wanted` workers as the limit allows.
    pub(super) fn reserve(&self, wanted: u32) -> u32 {
        if self.thread_limit == UNLIMITED {
            return wanted;
        }
        let granted = |busy| wanted.min(self.thread_limit - 1 - busy);
        granted((self.workers).update(Relaxed, Relaxed, |busy| busy + granted(busy)))
    }

    pub(super) fn release(&self, workers: u32) {
        if self.thread_limit != UNLIMITED {
            self.workers.fetch_sub(workers, Relaxed);
        }
    }
}

/// The implicit parallel region around an initial task.
///
/// # Safety
///
/// `run` and `group` must outlive it.
pub(super) unsafe fn outermost(
    run: &Run,
    group: &Group,
    icvs: Icvs,
    placement: Option<Placement>,
) -> Region {
    // SAFETY: the caller's promise.
    let (run, group) = unsafe { (Lent::new(run), Lent::new(group)) };
    Region {
        run,
        group,
        parent: None,
        level: 0,
        active_level: 0,
        icvs,
        bind: Bind::Primary,
        placement,
    }
}

/// Runs `body` as the only thread of `region`, and waits for the tasks that it leaves.
pub(super) fn run_in<R>(region: Region, body: impl FnOnce() -> R) -> R {
    /// Tidies up after a panic too.
    struct Visit<'a>(&'a Member, Option<Lent<Member>>);
    impl Drop for Visit<'_> {
        fn drop(&mut self) {
            self.0.finish_implicit_task();
            Member::set_current(self.1);
        }
    }

    let crew = Crew::of(1);
    // SAFETY: the member is not used once the crew has gone.
    let member = unsafe { Member::new(&crew.team, 0, region, Caller::Runtime) };
    let visit = Visit(&member, Member::try_current());
    Member::set_current(Some(member.lend()));
    let result = body();
    drop(visit);
    if member.tidy_team() {
        crew.keep();
    }
    result
}

/// Runs `body` as a new [`Run`].
pub(super) fn run<R>(body: impl FnOnce() -> R) -> (R, Option<Abandoned>) {
    let (mut icvs, mut limit) = (settings().icvs, settings().thread_limit);
    let mut placement = Placement::initial();
    if let Some(outer) = Member::try_current() {
        // Each thread of the teams outside may be launching a region like this one.
        let peers = outer.ancestors().map(|member| member.team.size);
        icvs.threads = (icvs.threads / peers.fold(1, u32::saturating_mul)).max(1);
        limit = limit.min(outer.icvs().thread_limit);
        placement = outer.placement;
    }
    let (run, group) = (Run::new(), Group::new(None, limit));
    // SAFETY: the region ends with `run_in`.
    let result = run_in(unsafe { outermost(&run, &group, icvs, placement) }, body);
    let abandoned = run.is_abandoned().then(|| {
        lock::release_all_of(&run);
        Abandoned {
            reason: run.reason.into_inner(),
        }
    });
    (result, abandoned)
}

/// The initial task of a thread that has called an entry point outside any.
struct Adopted {
    member: Member,
    _lenders: (Box<(Run, Group)>, Crew),
}

impl Drop for Adopted {
    fn drop(&mut self) {
        Member::set_current(None);
    }
}

/// Gives the calling thread an initial task for the rest of its life.
#[cold]
pub(super) fn adopt_thread() -> Lent<Member> {
    thread_local!(static ADOPTED: OnceCell<Adopted> = const { OnceCell::new() });
    let adopt = || {
        let scope = Box::new((Run::new(), Group::new(None, settings().thread_limit)));
        let crew = Crew::of(1);
        // SAFETY: the run, the group and the team are on the heap, and are kept with the member.
        let member = unsafe {
            let region = outermost(&scope.0, &scope.1, settings().icvs, Placement::initial());
            Member::new(&crew.team, 0, region, Caller::Runtime)
        };
        Adopted {
            member,
            _lenders: (scope, crew),
        }
    };
    let member = ADOPTED.try_with(|adopted| adopted.get_or_init(adopt).member.lend());
    // A thread that is ending has nowhere to keep it.
    let member = member.unwrap_or_else(|_| Box::leak(Box::new(adopt())).member.lend());
    Member::set_current(Some(member));
    member
}

impl Member {
    /// Waits until nothing in an abandoned run can be using the stack that generated code is about
    /// to leave: all of it, up to the body that the runtime called.
    #[cold]
    pub(super) fn halt(&self) {
        for member in self.ancestors() {
            member.team.scheduler.wake();
            let mut explicit = member.explicit.get();
            while let Some(task) = explicit {
                member.finish_descendants(&task);
                if task.caller.get() == Caller::Runtime {
                    return;
                }
                explicit = task.suspended.get();
            }
            member.finish_descendants(&member.implicit);
            if member.caller == Caller::Runtime {
                if !member.has_halted.replace(true) {
                    member.barrier();
                }
                return;
            }
        }
    }
}
