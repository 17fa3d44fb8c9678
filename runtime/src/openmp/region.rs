//! Parallel regions.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use super::icvs::{Bind, Icvs};
use super::initial::{Group, Run};
use super::lent::Lent;
use super::member::{Caller, Member, global_number};
use super::places::Placement;
use super::pool::Crew;
use super::settings::settings;
use super::team::Team;
use super::{affinity_format, fail};

pub(super) type RegionBody = unsafe extern "C" fn(&mut i32, &mut i32, *mut c_void);

/// An outlined body, with what it shares.
#[derive(Clone, Copy)]
pub(super) struct Job {
    body: RegionBody,
    shared: *mut c_void,
}

impl Job {
    /// # Safety
    ///
    /// Any thread must be able to call `body` with `shared`, for as long as the job is in use.
    pub(super) unsafe fn new(body: RegionBody, shared: *mut c_void) -> Self {
        Self { body, shared }
    }

    pub(super) fn call(self, number: u32) {
        // SAFETY: promised to `new`.
        unsafe { (self.body)(&mut global_number(), &mut (number as i32), self.shared) };
    }
}

impl PartialEq for Job {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::fn_addr_eq(self.body, other.body) && self.shared == other.shared
    }
}

/// What all threads of a region start from.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Region {
    pub(super) run: Lent<Run>,
    pub(super) group: Lent<Group>,
    /// The primary thread, in the region around this one.
    pub(super) parent: Option<Lent<Member>>,
    pub(super) level: u32,
    pub(super) active_level: u32,
    pub(super) icvs: Icvs,
    pub(super) bind: Bind,
    /// The primary thread's.
    pub(super) placement: Option<Placement>,
}

/// The clauses of the next `parallel` or `teams` construct, which come in calls of their own.
#[derive(Clone, Copy, Default)]
pub(super) struct Request {
    pub(super) threads: Option<u32>,
    /// Whether it is a failure to get fewer threads.
    pub(super) is_strict: bool,
    pub(super) bind: Option<Bind>,
    pub(super) teams: Option<u32>,
    pub(super) thread_limit: Option<u32>,
}

/// A region that [`Member::begin_serial`] has opened. Until it ends, only the member's address is kept.
#[repr(C)]
struct Serial {
    member: Member,
    crew: Crew,
}

impl Member {
    pub(super) fn ask(&self, change: impl FnOnce(&mut Request)) {
        let mut request = self.request.get();
        change(&mut request);
        self.request.set(request);
    }

    pub(super) fn inner_region(&self, size: u32, bind: Option<Bind>) -> Region {
        let level = self.region.level + 1;
        Region {
            parent: Some(self.lend()),
            level,
            active_level: self.region.active_level + u32::from(size > 1),
            icvs: self.icvs().at_level(level),
            bind: bind.unwrap_or_else(|| settings().bind_at(self.region.level)),
            placement: self.placement,
            ..self.region
        }
    }

    pub(super) fn fork(&self, job: Job) {
        let (request, icvs) = (self.request.take(), self.icvs());
        let wanted = request.threads.unwrap_or(icvs.threads);
        let allowed = match self.region.active_level < icvs.max_active_levels {
            false => 1,
            true if icvs.is_dynamic && !request.is_strict => wanted.min(settings().processors),
            true => wanted,
        };
        let workers = (self.region.group).reserve(allowed.min(icvs.thread_limit) - 1);
        let crew = Crew::of(workers + 1);
        let size = crew.team.size;
        if request.is_strict && size < wanted {
            fail(format!(
                "a region needs {wanted} threads, and can have {size}"
            ));
        }
        lead(crew, job, self.inner_region(size, request.bind));
        self.region.group.release(workers);
    }

    /// Opens a region of one thread, whose body the caller runs.
    pub(super) fn begin_serial(&self) {
        let (crew, region) = (Crew::of(1), self.inner_region(1, self.request.take().bind));
        // SAFETY: the crew is kept beside the member, and dropped after it.
        let member = unsafe { Self::new(&crew.team, 0, region, Caller::Code) };
        let serial = NonNull::from(Box::leak(Box::new(Serial { member, crew })));
        // SAFETY: the member comes first, and `end_serial` makes another current before it frees it.
        Self::set_current(Some(unsafe { Lent::at(serial.cast()) }));
    }

    pub(super) fn end_serial() {
        let member = Self::current();
        assert_eq!(member.caller, Caller::Code, "no serial region is open");
        member.finish_implicit_task();
        Self::set_current(member.region.parent);
        // SAFETY: only `begin_serial` makes a member whose caller is generated code.
        let serial = unsafe { Box::from_raw(member.address().cast::<Serial>().as_ptr()) };
        if serial.member.tidy_team() {
            serial.crew.keep();
        }
    }

    /// Ends the serial regions inside this one that failing code has left open.
    pub(super) fn end_stray_regions(&self) {
        while Self::current() != self.lend() {
            Self::end_serial();
        }
    }

    pub(super) fn finish_implicit_task(&self) {
        self.end_stray_regions();
        self.end_stray_tasks(None);
        self.finish_descendants(&self.implicit);
    }

    /// Makes the team ready for another region once all have left, or says that it is not fit for one.
    pub(super) fn tidy_team(&self) -> bool {
        self.progress.borrow().reset(&self.team);
        !self.team.settle_cancellation() && !self.region.run.is_abandoned()
    }

    /// Does this thread's part of a region. It stays current, to help with the others' tasks.
    fn take_part(&self, job: Job) {
        Self::set_current(Some(self.lend()));
        if let Some(placement) = self.placement {
            placement.bind_thread();
        }
        if settings().displays_affinity {
            affinity_format::display_if_changed(self);
        }
        if !self.region.run.is_abandoned() {
            job.call(self.number);
        }
        self.finish_implicit_task();
        if self.team.size > 1 {
            if self.may_be_deserted() {
                self.team.scheduler.wake();
            }
            (self.team.scheduler).leave(|| self.team.is_cancelled.load(Relaxed));
        }
    }
}

/// Runs a region as its primary thread.
pub(super) fn lead(crew: Crew, job: Job, region: Region) {
    let team = &*crew.team;
    if team.size > 1 {
        // SAFETY: this thread holds the crew, and has joined each region that it started.
        unsafe { team.announce(Some((job, region))) };
    }
    // SAFETY: the member is not used once the crew has gone.
    let member = unsafe { Member::new(team, 0, region, Caller::Runtime) };
    member.take_part(job);
    if team.size > 1 {
        team.scheduler.join(&member);
    }
    Member::set_current(region.parent);
    if member.tidy_team() {
        crew.keep();
    }
}

/// Works in the regions of `team`, until dismissed.
pub(super) fn serve(team: &Team, number: u32) {
    team.scheduler.wait_until(|| team.scheduler.regions() != 0);
    // SAFETY: each wait in this function ends with the start of a region.
    while let Some((job, region)) = unsafe { team.notice() } {
        let serial = team.scheduler.regions();
        // SAFETY: the team is borrowed for longer.
        let member = unsafe { Member::new(team, number, region, Caller::Runtime) };
        member.take_part(job);
        // What `region` points to may be gone now, unless there is a task to run.
        team.scheduler.await_region(&member, serial);
        Member::set_current(None);
    }
}
