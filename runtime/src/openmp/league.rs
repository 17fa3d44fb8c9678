//! `teams`. Teams cannot wait for each other, so a few threads take turns to lead any number.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::icvs::{Bind, Icvs};
use super::initial::{self, Group};
use super::iterations::Seat;
use super::member::Member;
use super::pool::Crew;
use super::region::{self, Job};

struct League {
    job: Job,
    teams: u32,
    thread_limit: u32,
    icvs: Icvs,
    /// The first team that no leader has taken. Each leader starts with that of its own number.
    next: AtomicU32,
}

impl Member {
    pub(super) fn fork_teams(&self, job: Job) {
        let (request, icvs, run) = (self.request.take(), self.icvs(), self.region.run);
        let default = |setting: &AtomicU32| Some(setting.load(Relaxed)).filter(|&it| it > 0);
        let limit = (request.thread_limit).or_else(|| default(&run.teams_thread_limit));
        // Many small teams keep all cores busy whether or not they start parallel regions.
        let teams = (request.teams.or_else(|| default(&run.teams)))
            .unwrap_or((icvs.threads / limit.unwrap_or(1)).max(1));
        let crew = Crew::of(teams.min(icvs.threads));
        let leaders = crew.team.size;
        let league = League {
            job,
            teams,
            thread_limit: limit.unwrap_or(self.region.group.thread_limit),
            icvs: Icvs {
                threads: icvs.threads / leaders,
                ..icvs
            },
            next: AtomicU32::new(leaders),
        };
        // SAFETY: `lead_teams` takes a league, and this one outlives the region.
        let job = unsafe { Job::new(lead_teams, (&raw const league).cast_mut().cast()) };
        region::lead(crew, job, self.inner_region(leaders, Some(Bind::Spread)));
    }

    /// This team's place in its league.
    pub(super) fn team_seat(&self) -> Seat {
        self.region.group.league.unwrap_or(Seat::ONLY)
    }
}

unsafe extern "C" fn lead_teams(_: &mut i32, _: &mut i32, league: *mut c_void) {
    // SAFETY: `fork_teams` passes its league.
    let league = unsafe { &*league.cast::<League>() };
    let leader = Member::current();
    let (run, count, mut number) = (leader.region.run, league.teams, leader.number);
    while number < count && !run.is_abandoned() {
        let group = Group::new(Some(Seat { number, count }), league.thread_limit);
        // SAFETY: the region ends with `run_in`.
        let region = unsafe { initial::outermost(&run, &group, league.icvs, leader.placement) };
        initial::run_in(region, || league.job.call(0));
        number = league.next.fetch_add(1, Relaxed);
    }
}
