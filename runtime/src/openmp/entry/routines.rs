//! The routines of `omp.h` that read and change the runtime's settings.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::count;
use crate::openmp::icvs::{Schedule, ScheduleKind, UNLIMITED};
use crate::openmp::member::Member;
use crate::openmp::settings::settings;
use crate::openmp::{self, pool, warn};

const MONOTONIC: u32 = 1 << 31;

pub(super) extern "C" fn get_thread_num() -> u32 {
    Member::current().number
}

pub(super) extern "C" fn get_num_threads() -> u32 {
    Member::current().team.size
}

pub(super) extern "C" fn get_max_threads() -> u32 {
    Member::current().icvs().threads
}

pub(super) extern "C" fn set_num_threads(threads: i32) {
    Member::current().change_icvs(|icvs| icvs.threads = count(threads).unwrap_or(1));
}

pub(super) extern "C" fn get_thread_limit() -> u32 {
    let member = Member::current();
    (member.region.group.thread_limit).min(member.icvs().thread_limit)
}

pub(super) extern "C" fn get_num_procs() -> u32 {
    settings().processors
}

pub(super) extern "C" fn in_parallel() -> i32 {
    (get_active_level() > 0).into()
}

pub(super) extern "C" fn in_final() -> i32 {
    Member::current().task().is_final.into()
}

pub(super) extern "C" fn in_explicit_task() -> i32 {
    Member::current().explicit.get().is_some().into()
}

pub(super) extern "C" fn get_level() -> u32 {
    Member::current().region.level
}

pub(super) extern "C" fn get_active_level() -> u32 {
    Member::current().region.active_level
}

pub(super) extern "C" fn get_ancestor_thread_num(level: i32) -> i32 {
    (Member::current().ancestor(level)).map_or(-1, |member| member.number as i32)
}

pub(super) extern "C" fn get_team_size(level: i32) -> i32 {
    (Member::current().ancestor(level)).map_or(-1, |member| member.team.size as i32)
}

pub(super) extern "C" fn get_dynamic() -> i32 {
    Member::current().icvs().is_dynamic.into()
}

pub(super) extern "C" fn set_dynamic(is_dynamic: i32) {
    Member::current().change_icvs(|icvs| icvs.is_dynamic = is_dynamic != 0);
}

pub(super) extern "C" fn get_nested() -> i32 {
    (get_max_active_levels() > 1).into()
}

pub(super) extern "C" fn set_nested(is_nested: i32) {
    set_max_active_levels(if is_nested == 0 { 1 } else { i32::MAX });
}

pub(super) extern "C" fn get_max_active_levels() -> u32 {
    Member::current().icvs().max_active_levels
}

pub(super) extern "C" fn set_max_active_levels(levels: i32) {
    if let Ok(levels) = levels.try_into() {
        Member::current().change_icvs(|icvs| icvs.max_active_levels = levels);
    }
}

pub(super) extern "C" fn get_supported_active_levels() -> u32 {
    UNLIMITED
}

pub(super) extern "C" fn get_schedule(kind: &mut MaybeUninit<u32>, chunk: &mut MaybeUninit<u32>) {
    let schedule = Member::current().icvs().schedule;
    kind.write(schedule.kind as u32 | if schedule.is_monotonic { MONOTONIC } else { 0 });
    chunk.write(schedule.chunk);
}

pub(super) extern "C" fn set_schedule(code: u32, chunk: i32) {
    let mut kinds = ScheduleKind::NAMES.iter().map(|name| name.1);
    let Some(kind) = kinds.find(|&kind| kind as u32 == code & !MONOTONIC) else {
        return warn(format_args!(
            "ignoring `omp_set_schedule` of the unknown kind {code}"
        ));
    };
    let schedule = Schedule::new(kind, count(chunk), code & MONOTONIC != 0);
    Member::current().change_icvs(|icvs| icvs.schedule = schedule);
}

pub(super) extern "C" fn get_cancellation() -> i32 {
    settings().has_cancellation.into()
}

pub(super) extern "C" fn get_max_task_priority() -> u32 {
    settings().max_task_priority
}

pub(super) extern "C" fn get_team_num() -> u32 {
    Member::current().team_seat().number
}

pub(super) extern "C" fn get_num_teams() -> u32 {
    Member::current().team_seat().count
}

pub(super) extern "C" fn get_max_teams() -> u32 {
    Member::current().region.run.teams.load(Relaxed)
}

pub(super) extern "C" fn set_num_teams(teams: i32) {
    if let Some(teams) = count(teams) {
        Member::current().region.run.teams.store(teams, Relaxed);
    }
}

pub(super) extern "C" fn get_teams_thread_limit() -> u32 {
    (Member::current().region.run.teams_thread_limit).load(Relaxed)
}

pub(super) extern "C" fn set_teams_thread_limit(limit: i32) {
    if let Some(limit) = count(limit) {
        (Member::current().region.run.teams_thread_limit).store(limit, Relaxed);
    }
}

pub(super) extern "C" fn get_default_device() -> i32 {
    openmp::default_device()
}

pub(super) extern "C" fn set_default_device(device: i32) {
    Member::current().change_icvs(|icvs| icvs.default_device = device);
}

pub(super) extern "C" fn get_wtime() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_secs_f64()
}

pub(super) extern "C" fn get_wtick() -> f64 {
    if cfg!(windows) { 1e-7 } else { 1e-9 }
}

pub(super) extern "C" fn display_env(_is_verbose: i32) {
    eprint!("{}", settings());
}

pub(super) extern "C" fn pause_resource(kind: i32, _device: i32) -> i32 {
    pause_resource_all(kind)
}

/// Idle workers sleep anyway. A hard pause also lets other threads have this one's.
pub(super) extern "C" fn pause_resource_all(kind: i32) -> i32 {
    match kind {
        _ if get_level() > 0 => return 1,
        1 => {}
        2 => pool::dismiss_kept(),
        _ => return 1,
    }
    0
}

pub(super) extern "C" fn control_tool(_command: i32, _modifier: i32, _: *mut c_void) -> i32 {
    const NO_TOOL: i32 = -2;
    NO_TOOL
}
