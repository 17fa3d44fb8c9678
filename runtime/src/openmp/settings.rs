//! The `OMP_*` variables, which are read once.

mod display;
mod places;
mod values;

use std::sync::LazyLock;

use super::allocator::Handle;
use super::icvs::{Bind, Icvs, Schedule, ScheduleKind, UNLIMITED};
use super::{system, warn};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum WaitPolicy {
    Passive,
    Brief,
    Active,
}

#[derive(PartialEq, Debug)]
pub(super) struct Settings {
    /// What an initial task starts with.
    pub(super) icvs: Icvs,
    pub(super) processors: u32,
    /// By level of nesting. It may be empty.
    pub(super) threads: Vec<u32>,
    /// By level of nesting. The last holds for all deeper ones.
    binds: Vec<Bind>,
    /// The processors of each.
    pub(super) places: Vec<Vec<u32>>,
    pub(super) thread_limit: u32,
    /// 0 leaves these two to the runtime.
    pub(super) teams: u32,
    pub(super) teams_thread_limit: u32,
    pub(super) max_task_priority: u32,
    pub(super) stack_size: usize,
    pub(super) wait_policy: WaitPolicy,
    pub(super) has_cancellation: bool,
    pub(super) affinity_format: String,
    pub(super) displays_affinity: bool,
    displays_itself: bool,
}

#[inline]
pub(super) fn settings() -> &'static Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
        let variable = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
        let settings = Settings::read(&variable, &|complaint| warn(format_args!("{complaint}")));
        if settings.displays_itself {
            eprint!("{settings}");
        }
        settings
    });
    &SETTINGS
}

/// Where values come from, and where complaints about them go.
struct Environment<'a>(&'a dyn Fn(&str) -> Option<String>, &'a dyn Fn(String));

impl Environment<'_> {
    /// `parse` sees the value in lower case, and says what it expected if it fails.
    fn get<T>(&self, name: &str, parse: impl Fn(&str) -> values::Parsed<T>) -> Option<T> {
        let text = self.0(name).filter(|text| !text.trim().is_empty())?;
        let complain = |wanted| self.1(format!("ignoring {name}={text}: expected {wanted}"));
        parse(text.to_lowercase().trim()).map_err(complain).ok()
    }
}

impl Settings {
    fn read(variable: &dyn Fn(&str) -> Option<String>, complain: &dyn Fn(String)) -> Self {
        use values::{boolean, natural, positive};
        let env = Environment(variable, complain);
        let processors = std::thread::available_parallelism().map_or(1, |it| it.get() as u32);
        let threads = env.get("OMP_NUM_THREADS", |text| values::list(text, positive));
        let threads = threads.unwrap_or_default();

        let allowed = system::allowed_processors();
        let places = env.get("OMP_PLACES", |text| places::parse(text, &allowed));
        let unless_given = vec![places.as_ref().map_or(Bind::False, |_| Bind::True)];
        let binds = (env.get("OMP_PROC_BIND", values::binds)).unwrap_or(unless_given);
        let places = places.unwrap_or_else(|| match binds[0] {
            Bind::False => Vec::new(),
            _ => places::of_unit(system::Unit::Core, &allowed),
        });

        let is_nested = env.get("OMP_NESTED", boolean);
        let is_nested = is_nested.unwrap_or(threads.len() > 1 || binds.len() > 1);
        let icvs = Icvs {
            threads: threads.first().copied().unwrap_or(processors),
            thread_limit: UNLIMITED,
            max_active_levels: (env.get("OMP_MAX_ACTIVE_LEVELS", natural))
                .unwrap_or(if is_nested { UNLIMITED } else { 1 }),
            default_device: env.get("OMP_DEFAULT_DEVICE", values::device).unwrap_or(0),
            allocator: (env.get("OMP_ALLOCATOR", values::allocator)).unwrap_or(Handle::DEFAULT),
            schedule: (env.get("OMP_SCHEDULE", values::schedule)).unwrap_or(Schedule::new(
                ScheduleKind::Static,
                None,
                false,
            )),
            is_dynamic: env.get("OMP_DYNAMIC", boolean).unwrap_or(false),
        };
        let verbose_or_boolean = |text: &str| Ok(text == "verbose" || boolean(text)?);
        Self {
            icvs,
            processors,
            threads,
            binds,
            places,
            thread_limit: env.get("OMP_THREAD_LIMIT", positive).unwrap_or(UNLIMITED),
            teams: env.get("OMP_NUM_TEAMS", positive).unwrap_or(0),
            teams_thread_limit: env.get("OMP_TEAMS_THREAD_LIMIT", positive).unwrap_or(0),
            max_task_priority: env.get("OMP_MAX_TASK_PRIORITY", natural).unwrap_or(0),
            stack_size: (env.get("OMP_STACKSIZE", values::stack_size))
                .unwrap_or_else(system::default_stack_size),
            wait_policy: (env.get("OMP_WAIT_POLICY", values::wait_policy))
                .unwrap_or(WaitPolicy::Brief),
            has_cancellation: env.get("OMP_CANCELLATION", boolean).unwrap_or(false),
            affinity_format: variable("OMP_AFFINITY_FORMAT")
                .unwrap_or_else(|| "OMP: pid %P tid %i thread %n bound to OS proc set {%A}".into()),
            displays_affinity: env.get("OMP_DISPLAY_AFFINITY", boolean).unwrap_or(false),
            displays_itself: (env.get("OMP_DISPLAY_ENV", verbose_or_boolean)).unwrap_or(false),
        }
    }

    /// The policy for a team that a thread at `level` starts.
    pub(super) fn bind_at(&self, level: u32) -> Bind {
        self.binds[(level as usize).min(self.binds.len() - 1)]
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    fn read(variables: &[(&str, &str)]) -> (Settings, Vec<String>) {
        let complaints = RefCell::new(Vec::new());
        let variable = |name: &str| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned());
        let settings = Settings::read(&variable, &|it| complaints.borrow_mut().push(it));
        (settings, complaints.into_inner())
    }

    #[test]
    fn values_may_have_spaces_and_any_case() {
        let (settings, complaints) = read(&[
            ("OMP_NUM_THREADS", " 4, 3 "),
            ("OMP_SCHEDULE", "Monotonic : GUIDED , 7"),
            ("OMP_PROC_BIND", "spread,master"),
            ("OMP_STACKSIZE", "20 M"),
            ("OMP_DYNAMIC", ""),
        ]);
        assert_eq!(complaints, [""; 0]);
        assert_eq!((settings.icvs.threads, &settings.threads), (4, &vec![4, 3]));
        assert_eq!(settings.icvs.max_active_levels, UNLIMITED);
        let guided = Schedule::new(ScheduleKind::Guided, Some(7), true);
        assert_eq!(settings.icvs.schedule, guided);
        assert_eq!(settings.bind_at(5), Bind::Primary);
        assert_eq!(settings.stack_size, 20 << 20);
        assert_eq!(read(&[("OMP_STACKSIZE", "512")]).0.stack_size, 512 << 10);
    }

    #[test]
    fn a_bad_value_is_reported_and_changes_nothing() {
        for (name, values) in [
            (
                "OMP_NUM_THREADS",
                &["0", "-1", "4x", "4,", "4294967297"][..],
            ),
            (
                "OMP_SCHEDULE",
                &["fast", "static,0", "dynamic,2,3", "simd:guided"],
            ),
            ("OMP_PROC_BIND", &["near", "true,close"]),
            ("OMP_PLACES", &["{0", "{}", "{99999}", "cores(0)", "{0}:0"]),
            ("OMP_STACKSIZE", &["0", "1x", "M", "99999999999999999G"]),
            ("OMP_CANCELLATION", &["2", "truely"]),
            ("OMP_THREAD_LIMIT", &["0"]),
            ("OMP_WAIT_POLICY", &["busy"]),
            (
                "OMP_ALLOCATOR",
                &["malloc", "omp_default_mem_space:alignment=3"],
            ),
        ] {
            for value in values {
                let (settings, complaints) = read(&[(name, value)]);
                assert_eq!(settings, read(&[]).0, "{name}={value}");
                let start = format!("ignoring {name}={value}: expected ");
                assert!(
                    matches!(&complaints[..], [it] if it.starts_with(&start)),
                    "{start}"
                );
            }
        }
    }
}
