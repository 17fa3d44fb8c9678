//! The internal control variables of which each task has a copy.

use super::allocator::Handle;
use super::settings::settings;

/// What the routines of `omp.h` give for a count without a limit.
pub(super) const UNLIMITED: u32 = i32::MAX as u32;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Icvs {
    pub(super) threads: u32,
    /// That of a `target` construct, for the task that runs it.
    pub(super) thread_limit: u32,
    pub(super) max_active_levels: u32,
    pub(super) default_device: i32,
    pub(super) allocator: Handle,
    pub(super) schedule: Schedule,
    pub(super) is_dynamic: bool,
}

impl Icvs {
    /// What the implicit tasks of a region at `level` inherit.
    pub(super) fn at_level(self, level: u32) -> Self {
        let listed = settings().threads.get(level as usize);
        Self {
            threads: listed.copied().unwrap_or(self.threads),
            ..self
        }
    }
}

/// Numbered as `omp_sched_t`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum ScheduleKind {
    Static = 1,
    Dynamic,
    Guided,
    Auto,
}

impl ScheduleKind {
    pub(super) const NAMES: [(&str, Self); 4] = [
        ("static", Self::Static),
        ("dynamic", Self::Dynamic),
        ("guided", Self::Guided),
        ("auto", Self::Auto),
    ];
}

/// What `schedule(runtime)` stands for. Every schedule here is in fact monotonic.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Schedule {
    pub(super) kind: ScheduleKind,
    /// 0 gives each thread of a static schedule one block.
    pub(super) chunk: u32,
    pub(super) is_monotonic: bool,
}

impl Schedule {
    pub(super) fn new(kind: ScheduleKind, chunk: Option<u32>, is_monotonic: bool) -> Self {
        let chunk = match kind {
            ScheduleKind::Static => chunk.unwrap_or(0),
            ScheduleKind::Dynamic | ScheduleKind::Guided => chunk.unwrap_or(1),
            ScheduleKind::Auto => 1,
        };
        Self {
            kind,
            chunk,
            is_monotonic,
        }
    }
}

/// Numbered as `omp_proc_bind_t`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Bind {
    False,
    True,
    Primary,
    Close,
    Spread,
}

impl Bind {
    pub(super) const NAMES: [(&str, Self); 6] = [
        ("false", Self::False),
        ("true", Self::True),
        ("primary", Self::Primary),
        ("master", Self::Primary),
        ("close", Self::Close),
        ("spread", Self::Spread),
    ];
}
