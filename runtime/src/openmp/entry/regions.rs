//! Entry points for `parallel`, `teams` and failure.

use std::ffi::{c_char, c_void};

use super::{Site, count, text};
use crate::openmp::icvs::Bind;
use crate::openmp::member::{Member, global_number};
use crate::openmp::region::{Job, RegionBody};
use crate::openmp::{self, warn};

/// The severity of a message, other than which there is only a warning.
const FATAL: i32 = 2;

pub(super) extern "C" fn begin(_: Site, _flags: i32) {}

pub(super) extern "C" fn end(_: Site) {}

pub(super) extern "C" fn global_thread_num(_: Site) -> i32 {
    global_number()
}

pub(super) unsafe extern "C" fn fork(_: Site, body: RegionBody, shared: *mut c_void) {
    // SAFETY: generated code outlined the body for this.
    Member::current().fork(unsafe { Job::new(body, shared) });
}

pub(super) unsafe extern "C" fn fork_if(
    site: Site,
    _arguments: i32,
    body: RegionBody,
    condition: i32,
    shared: *mut c_void,
) {
    if condition == 0 {
        push_num_threads(site, 0, 1);
    }
    // SAFETY: as for `fork`.
    unsafe { fork(site, body, shared) };
}

pub(super) unsafe extern "C" fn fork_teams(_: Site, body: RegionBody, shared: *mut c_void) {
    // SAFETY: generated code outlined the body for this.
    Member::current().fork_teams(unsafe { Job::new(body, shared) });
}

pub(super) extern "C" fn serialized_parallel(_: Site, _: i32) {
    Member::current().begin_serial();
}

pub(super) extern "C" fn end_serialized_parallel(_: Site, _: i32) {
    Member::end_serial();
}

pub(super) extern "C" fn push_num_threads(_: Site, _: i32, threads: i32) {
    Member::current().ask(|it| (it.threads, it.is_strict) = (count(threads), false));
}

pub(super) extern "C" fn push_num_threads_strict(
    _: Site,
    _: i32,
    threads: i32,
    severity: i32,
    _message: *const c_char,
) {
    Member::current().ask(|it| (it.threads, it.is_strict) = (count(threads), severity == FATAL));
}

pub(super) extern "C" fn push_proc_bind(_: Site, _: i32, policy: i32) {
    let mut binds = Bind::NAMES.iter().map(|name| name.1);
    Member::current().ask(|it| it.bind = binds.find(|&bind| bind as i32 == policy));
}

pub(super) extern "C" fn push_num_teams(_: Site, _: i32, teams: i32, limit: i32) {
    Member::current().ask(|it| (it.teams, it.thread_limit) = (count(teams), count(limit)));
}

pub(super) extern "C" fn push_num_teams_between(site: Site, _: i32, _: i32, most: i32, limit: i32) {
    push_num_teams(site, 0, most, limit);
}

pub(super) extern "C" fn set_thread_limit(_: Site, _: i32, limit: i32) {
    if let Some(limit) = count(limit) {
        Member::current().change_icvs(|icvs| icvs.thread_limit = limit);
    }
}

pub(super) unsafe extern "C" fn error(_: Site, severity: i32, message: *const c_char) {
    // SAFETY: it is the directive's message, or null.
    let message = format!("`error` directive: {}", unsafe { text(message) });
    match severity {
        FATAL => openmp::fail(message),
        _ => warn(format_args!("{message}")),
    }
}

pub(super) extern "C" fn abandon() {
    openmp::abandon();
}

pub(super) extern "C" fn is_abandoned() -> i32 {
    let member = Member::try_current().filter(|member| member.region.run.is_abandoned());
    member.map(|member| member.halt()).is_some().into()
}
