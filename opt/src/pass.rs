//! Passes, and the driver that gives each of them dumps, verification and timing.

use std::fmt;
use std::time::{Duration, Instant};

use ompir_ir::{AttributeFlag, Body, Error, ErrorKind, Func, Module, Revision, parallel};
use smallvec::SmallVec;

use crate::Remark;

/// A transformation of a whole module. It may leave remarks.
pub type ModulePass = fn(&mut Module, &mut Vec<Remark>) -> Result<(), Error>;

/// An optimisation of the body of one function, which is out of the module meanwhile.
pub type BodyPass = fn(&mut Body, &Module, Func);

/// A named transformation.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    name: &'static str,
    summary: &'static str,
    action: Action,
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Module(ModulePass),
    Body(BodyPass),
    CleanUp(BodyPass),
}

impl Pass {
    /// A pass over the whole module.
    pub const fn on_module(name: &'static str, summary: &'static str, run: ModulePass) -> Self {
        Self {
            name,
            summary,
            action: Action::Module(run),
        }
    }

    /// A pass over each body that is not marked `optnone`. It must not look at other bodies.
    pub const fn on_bodies(name: &'static str, summary: &'static str, run: BodyPass) -> Self {
        Self {
            name,
            summary,
            action: Action::Body(run),
        }
    }

    /// A pass over each body that has little to do on its own result. Within a series of such
    /// passes it skips a body that has not been revised since it last saw it.
    pub(crate) const fn cleaning(name: &'static str, summary: &'static str, run: BodyPass) -> Self {
        Self {
            name,
            summary,
            action: Action::CleanUp(run),
        }
    }

    /// Its name on the command line.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// What it does, in one line.
    pub const fn summary(&self) -> &'static str {
        self.summary
    }

    fn is_on_bodies(&self) -> bool {
        !matches!(self.action, Action::Module(_))
    }

    fn run_on_body(&self, body: &mut Body, module: &Module, func: Func, cleaned: &mut Cleaned) {
        match self.action {
            Action::Body(run) => run(body, module, func),
            Action::CleanUp(run) if !cleaned.contains(&(self.name, body.revision())) => {
                run(body, module, func);
                cleaned.retain(|&mut (_, revision)| revision == body.revision());
                cleaned.push((self.name, body.revision()));
            }
            Action::CleanUp(_) | Action::Module(_) => {}
        }
    }
}

/// The clean-up passes that have run on one body, and how each left it.
type Cleaned = SmallVec<[(&'static str, Revision); 4]>;

/// What running passes has to say.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The passes' remarks, in order.
    pub remarks: Vec<Remark>,
    /// Each run of a pass and its time, summed over threads, if [`Runner::timed`] asked for it.
    pub timings: Vec<(&'static str, Duration)>,
}

type Observer<'a> = Box<dyn FnMut(&Pass, &Module) + 'a>;

/// Runs passes over a module that has passed [`Module::verify`].
///
/// ```
/// use ompir_ir::{Arch, Module};
/// use ompir_opt::{O2, Runner};
///
/// let mut module = Module::for_arch(Arch::SM_80);
/// let mut runner = Runner::new().verify_each(true).timed(true);
/// runner.run(&mut module, O2)?;
/// assert_eq!(runner.into_report().timings.len(), O2.len());
/// # Ok::<(), ompir_ir::Error>(())
/// ```
#[derive(Default)]
pub struct Runner<'a> {
    verifies_each: bool,
    is_timed: bool,
    observer: Option<Observer<'a>>,
    report: Report,
}

impl<'a> Runner<'a> {
    /// A runner that only runs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to verify the module after each pass.
    #[must_use]
    pub fn verify_each(self, verifies_each: bool) -> Self {
        Self {
            verifies_each,
            ..self
        }
    }

    /// Whether to time each pass.
    #[must_use]
    pub fn timed(self, is_timed: bool) -> Self {
        Self { is_timed, ..self }
    }

    /// Shows the module to `observer` after each pass, for instance to print it.
    #[must_use]
    pub fn after_each(self, observer: impl FnMut(&Pass, &Module) + 'a) -> Self {
        Self {
            observer: Some(Box::new(observer)),
            ..self
        }
    }

    /// Runs `passes` in order.
    ///
    /// # Errors
    ///
    /// If a pass fails or, with [`Runner::verify_each`], breaks a rule of the IR.
    pub fn run(&mut self, module: &mut Module, passes: &[Pass]) -> Result<(), Error> {
        if !passes.is_empty() {
            module.check_transformable()?;
            check_layout_is_known(module)?;
        }
        // Unless someone looks in between, a body goes through a series of passes while it is in cache.
        let is_watched = self.verifies_each || self.observer.is_some();
        let fuses = |first: &Pass, second: &Pass| {
            !is_watched && first.is_on_bodies() && second.is_on_bodies()
        };
        let mut cleaned = Vec::new();
        for series in passes.chunk_by(fuses) {
            let first = &series[0];
            let times = match first.action {
                Action::Module(run) => {
                    cleaned.clear();
                    let start = self.is_timed.then(Instant::now);
                    run(module, &mut self.report.remarks)?;
                    start.iter().map(Instant::elapsed).collect()
                }
                Action::Body(_) | Action::CleanUp(_) => {
                    self.run_on_bodies(module, series, &mut cleaned)
                }
            };
            self.report
                .timings
                .extend(series.iter().map(Pass::name).zip(times));
            if let Some(observer) = &mut self.observer {
                observer(first, module);
            }
            if self.verifies_each {
                let blame = |error| {
                    Error::new(
                        ErrorKind::Internal,
                        format!("the pass `{}` broke the module: {error}", first.name),
                    )
                };
                module.verify().map_err(blame)?;
            }
        }
        Ok(())
    }

    fn run_on_bodies(
        &self,
        module: &mut Module,
        series: &[Pass],
        cleaned: &mut Vec<Cleaned>,
    ) -> Vec<Duration> {
        let funcs: Vec<Func> = module
            .bodies()
            .map(|(func, _)| func)
            .filter(|&func| is_optimisable(module, func))
            .collect();
        let is_timed = self.is_timed;
        cleaned.resize(funcs.len(), Cleaned::new());
        let work = funcs.into_iter().zip(cleaned);
        let times = parallel::edit_bodies_with(module, work, |body, module, func, cleaned| {
            let mut times = Vec::new();
            for pass in series {
                let start = is_timed.then(Instant::now);
                pass.run_on_body(body, module, func, cleaned);
                times.extend(start.map(|start| start.elapsed()));
            }
            times
        });
        let timed_passes = if is_timed { series.len() } else { 0 };
        (0..timed_passes)
            .map(|pass| times.iter().map(|times| times[pass]).sum())
            .collect()
    }

    /// What all the runs had to say.
    pub fn into_report(self) -> Report {
        self.report
    }
}

impl fmt::Debug for Runner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner")
            .field("report", &self.report)
            .finish_non_exhaustive()
    }
}

/// Passes fold sizes and offsets, which would be wrong for a platform that lays data out otherwise.
fn check_layout_is_known(module: &Module) -> Result<(), Error> {
    match (&module.header.triple, module.target()) {
        (Some(triple), None) => Err(Error::new(
            ErrorKind::Unsupported,
            format!("ompir can read and print a module for {triple}, but not optimise it"),
        )),
        _ => Ok(()),
    }
}

pub(crate) fn is_optimisable(module: &Module, func: Func) -> bool {
    !module.function_has(func, AttributeFlag::OptNone)
}
