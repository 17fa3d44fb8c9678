//! What `OMP_DISPLAY_ENV` and `omp_display_env` print.

use std::fmt;

use super::{Settings, WaitPolicy};
use crate::openmp::allocator::Handle;
use crate::openmp::icvs::{Bind, ScheduleKind};

fn name_of<T: PartialEq>(value: T, names: &[(&'static str, T)]) -> &'static str {
    let name = names.iter().find(|name| name.1 == value);
    name.map_or("custom", |name| name.0)
}

fn joined(items: impl IntoIterator<Item: ToString>) -> String {
    let texts: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(",")
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let icvs = self.icvs;
        let threads = joined(
            [&icvs.threads]
                .into_iter()
                .chain(self.threads.iter().skip(1)),
        );
        let binds = joined(self.binds.iter().map(|&it| name_of(it, &Bind::NAMES)));
        let places = joined(self.places.iter().map(|it| format!("{{{}}}", joined(it))));
        let mut schedule = name_of(icvs.schedule.kind, &ScheduleKind::NAMES).to_owned();
        if icvs.schedule.chunk > 0 {
            schedule += &format!(",{}", icvs.schedule.chunk);
        }
        let wait_policy = match self.wait_policy {
            WaitPolicy::Active => "active",
            WaitPolicy::Brief | WaitPolicy::Passive => "passive",
        };
        let variables: [(&str, &dyn fmt::Display); _] = [
            ("AFFINITY_FORMAT", &self.affinity_format),
            ("ALLOCATOR", &name_of(icvs.allocator, &Handle::NAMES)),
            ("CANCELLATION", &self.has_cancellation),
            ("DEFAULT_DEVICE", &icvs.default_device),
            ("DISPLAY_AFFINITY", &self.displays_affinity),
            ("DYNAMIC", &icvs.is_dynamic),
            ("MAX_ACTIVE_LEVELS", &icvs.max_active_levels),
            ("MAX_TASK_PRIORITY", &self.max_task_priority),
            ("NUM_TEAMS", &self.teams),
            ("NUM_THREADS", &threads),
            ("PLACES", &places),
            ("PROC_BIND", &binds),
            ("SCHEDULE", &schedule),
            ("STACKSIZE", &format!("{}K", self.stack_size >> 10)),
            ("TEAMS_THREAD_LIMIT", &self.teams_thread_limit),
            ("THREAD_LIMIT", &self.thread_limit),
            ("WAIT_POLICY", &wait_policy),
        ];
        writeln!(f, "OPENMP DISPLAY ENVIRONMENT BEGIN\n  _OPENMP='202011'")?;
        for (name, value) in variables {
            writeln!(f, "  [host] OMP_{name}='{value}'")?;
        }
        writeln!(f, "OPENMP DISPLAY ENVIRONMENT END")
    }
}
