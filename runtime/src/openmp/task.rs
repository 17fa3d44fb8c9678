//! Tasks: making them, running them and waiting for them.
//!
//! Every task stays on the thread that started it, as OpenMP allows even of an untied one.

mod dependences;
mod detach;
mod group;
mod record;
mod reduction;
mod spare;
mod taskloop;

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub(super) use self::dependences::Dependence;
use self::dependences::{Stage, Table};
use self::detach::Event;
pub(super) use self::detach::{fulfil, fulfil_all};
use self::group::Taskgroup;
pub(super) use self::record::{Explicit, Flags, Record, Routine};
pub(super) use self::reduction::ReductionInput;
pub(super) use self::taskloop::{Grain, Taskloop};
use super::icvs::Icvs;
use super::lent::Lent;
use super::member::{Caller, Member};
use super::scheduler::{Effort, Family, Runner};
use super::settings::settings;
use super::team::Team;

/// A thread with this many tasks in its queue runs new ones at once.
const BACKLOG: usize = 256;

/// An implicit or explicit task. Only one thread at a time has it.
pub(crate) struct Task {
    pub(super) icvs: Cell<Icvs>,
    pub(super) is_final: bool,
    pub(super) caller: Cell<Caller>,
    /// Whether the body has asked to be called again, as an untied one does for each of its parts.
    has_next_part: Cell<bool>,
    /// The explicit task that the thread was running when it started this one.
    pub(super) suspended: Cell<Option<Lent<Task>>>,
    /// The task that made it, which waits until this one has ended or been [counted](Self::count).
    creator: Option<Lent<Task>>,
    /// That one's family, once this task is counted in it.
    parent: OnceCell<Arc<Family>>,
    family: OnceCell<Arc<Family>>,
    /// The group that it was made in.
    group: Option<Arc<Taskgroup>>,
    /// Takes the place of `group` for its children, once it has opened one.
    opened_group: RefCell<Option<Arc<Taskgroup>>>,
    /// The stages that end with it.
    stages: Cell<Vec<Arc<Stage>>>,
    /// The dependences among its children.
    table: Cell<Option<Box<Table>>>,
    event: Cell<Option<Arc<Event>>>,
}

impl Task {
    pub(super) fn implicit(icvs: Icvs) -> Self {
        Self {
            icvs: Cell::new(icvs),
            is_final: false,
            caller: Cell::new(Caller::Runtime),
            has_next_part: Cell::new(false),
            suspended: Cell::new(None),
            creator: None,
            parent: OnceCell::new(),
            family: OnceCell::new(),
            group: None,
            opened_group: RefCell::new(None),
            stages: Cell::default(),
            table: Cell::new(None),
            event: Cell::new(None),
        }
    }

    fn child(&self, is_final: bool) -> Self {
        Self {
            is_final: is_final || self.is_final,
            // SAFETY: it is used only until the child is counted.
            creator: Some(unsafe { Lent::new(self) }),
            group: self.innermost_group(),
            ..Self::implicit(self.icvs.get())
        }
    }

    pub(super) fn is_cancelled(&self, team: &Team) -> bool {
        let groups = || self.group.iter().flat_map(|group| group.and_outer());
        settings().has_cancellation
            && (team.is_cancelled.load(Relaxed) || groups().any(|it| it.is_cancelled.load(Relaxed)))
    }

    /// The task scheduling constraint: a thread whose task waits may run only its descendants.
    fn may_give_way_to(&self, other: &Self) -> bool {
        let families = self.family.get().zip(other.parent.get());
        families.is_some_and(|(own, parent)| parent.is_close_kin_of(own))
    }

    fn family(&self) -> &Arc<Family> {
        let creators = || self.creator.map(|creator| creator.family().clone());
        (self.family).get_or_init(|| Family::new(self.parent.get().cloned().or_else(creators)))
    }

    /// Has its parent and its group wait for it. A task that is run at once and leaves nothing
    /// behind is never counted, and so touches no memory that other threads use.
    fn count(&self) {
        self.parent.get_or_init(|| {
            let creator = self.creator.expect("only explicit tasks are counted");
            let parent = creator.family().clone();
            parent.add_child();
            self.group.iter().for_each(|group| group.add_task());
            parent
        });
    }
}

impl Team {
    fn enqueue(&self, thread: usize, task: Explicit) {
        match task.priority() {
            0 => self.scheduler.push(thread, task),
            _ => self.scheduler.push_urgent(task, Explicit::priority),
        }
    }

    /// Lets go of all that waits for `task`. Its successors go to the queue of `thread`.
    fn complete(&self, thread: usize, task: Explicit) {
        let Some(parent) = task.parent.get() else {
            return;
        };
        let mut may_end_wait = false;
        for stage in task.stages.take() {
            may_end_wait |= stage.complete_task(|successor| self.enqueue(thread, successor));
        }
        may_end_wait |= task.group.as_ref().is_some_and(|it| it.complete_task());
        may_end_wait |= parent.complete_child(task.family.get().map(Arc::as_ref));
        drop(task);
        if may_end_wait {
            self.scheduler.wake();
        }
    }
}

impl Runner<Explicit> for Member {
    fn number(&self) -> usize {
        self.number as usize
    }

    fn run(&self, task: Explicit) {
        self.begin_task(&task);
        task.has_next_part.set(!task.is_cancelled(&self.team));
        self.end_task(task);
    }
}

impl Member {
    pub(super) fn new_task(
        &self,
        flags: Flags,
        record_size: usize,
        shared_size: usize,
        routine: Routine,
    ) -> Explicit {
        let task = self.task().child(flags.contains(Flags::FINAL));
        Explicit::new(task, flags, record_size, shared_size, routine)
    }

    /// Runs `task` now, or leaves it for any thread of the team.
    pub(super) fn submit(&self, task: Explicit) {
        if self.explicit.get() == Some(task.lend()) {
            // It is an untied task that submits itself, and already has an owner.
            task.has_next_part.set(true);
            task.into_record();
        } else if self.team.size == 1
            || self.task().is_final
            || task.may_start_lazy_reduction()
            || self.team.scheduler.backlog(self.number()) >= BACKLOG
        {
            self.run(task);
        } else {
            task.count();
            self.team.enqueue(self.number(), task);
        }
    }

    fn begin_task(&self, task: &Explicit) {
        task.suspended.set(self.explicit.replace(Some(task.lend())));
    }

    /// Runs what is left of the current task.
    fn end_task(&self, task: Explicit) {
        let is_live = || !self.region.run.is_abandoned();
        let call = |routine| {
            task.call(routine);
            self.end_stray_regions();
            self.end_stray_tasks(Some(task.lend()));
        };
        while task.has_next_part.take() && is_live() {
            call(task.routine());
        }
        if let Some(destructor) = task.destructor().filter(|_| is_live()) {
            call(destructor);
        }
        self.explicit.set(task.suspended.get());
        let event = task.event.take();
        let has_heirs = |family: &Arc<Family>| !family.are_descendants_complete();
        if event.is_some() || task.family.get().is_some_and(has_heirs) {
            task.count();
        }
        match event {
            Some(event) => event.complete_with(task),
            None => self.team.complete(self.number(), task),
        }
    }

    /// Makes `task` current, for generated code to call its body.
    pub(super) fn begin_undeferred(&self, task: Explicit) {
        task.caller.set(Caller::Code);
        self.begin_task(&task);
        task.into_record();
    }

    pub(super) fn end_undeferred(&self) {
        let task = (self.explicit.get()).filter(|task| task.caller.get() == Caller::Code);
        let task = task.expect("no undeferred task is open");
        task.caller.set(Caller::Runtime);
        // SAFETY: `begin_undeferred` gave up this task, and marked it so.
        self.end_task(unsafe { Explicit::from_task(task) });
    }

    /// Ends the undeferred tasks inside `task` that failing code has left open.
    pub(super) fn end_stray_tasks(&self, task: Option<Lent<Task>>) {
        while self.explicit.get() != task {
            self.end_undeferred();
        }
    }

    /// Runs descendants of the current task until `is_done`.
    fn work_until(&self, is_done: impl Fn() -> bool) {
        let task = self.task();
        (self.team.scheduler).work_until(self, is_done, |other| task.may_give_way_to(other));
    }

    pub(super) fn taskwait(&self) {
        let task = self.task();
        if let Some(family) = task.family.get() {
            self.work_until(|| family.are_children_complete());
            task.table.take();
        }
    }

    pub(super) fn taskyield(&self) {
        let (task, scheduler) = (self.task(), &self.team.scheduler);
        let may_run = |other: &Explicit| task.may_give_way_to(other);
        if let Some(other) = scheduler.take(self.number(), Effort::Glance, may_run) {
            self.run(other);
        }
    }

    /// Runs any task meanwhile, so it is for barriers and for abandoned runs.
    pub(super) fn finish_descendants(&self, task: &Task) {
        if let Some(family) = task.family.get() {
            (self.team.scheduler).work_until(self, || family.are_descendants_complete(), |_| true);
            task.table.take();
        }
    }
}
