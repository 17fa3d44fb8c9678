//! Tasks that are complete only once an event is fulfilled too.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Explicit, Task};
use crate::openmp::initial::Run;
use crate::openmp::member::Member;
use crate::openmp::team::Team;

/// The task and the registry each hold a reference. Whoever lets go last completes the task.
pub(super) struct Event {
    team: Arc<Team>,
    run: u64,
    /// Set once its body has ended.
    task: Mutex<Option<Explicit>>,
}

/// Handles are numbers that are never used again, so that one which outlives a failed run is harmless.
struct Registry {
    last_handle: usize,
    unfulfilled: BTreeMap<usize, Arc<Event>>,
}

static EVENTS: Mutex<Registry> = Mutex::new(Registry {
    last_handle: 0,
    unfulfilled: BTreeMap::new(),
});

impl Event {
    pub(super) fn complete_with(self: Arc<Self>, task: Explicit) {
        *self.task.lock() = Some(task);
        self.let_go();
    }

    fn let_go(self: Arc<Self>) {
        if let Some(event) = Arc::into_inner(self)
            && let Some(task) = event.task.into_inner()
        {
            event.team.complete(0, task);
        }
    }
}

/// Any thread may call this.
pub(crate) fn fulfil(handle: usize) {
    let event = EVENTS.lock().unfulfilled.remove(&handle);
    event.into_iter().for_each(Event::let_go);
}

/// The code that would have fulfilled the events of an abandoned run may never get there.
pub(crate) fn fulfil_all(run: &Run) {
    let is_its = |_: &usize, event: &mut Arc<Event>| event.run == run.id;
    let events: Vec<_> = EVENTS.lock().unfulfilled.extract_if(.., is_its).collect();
    events.into_iter().for_each(|(_, event)| event.let_go());
}

impl Member {
    /// Gives the handle of the event.
    pub(crate) fn detach(&self, task: &Task) -> usize {
        let event = Arc::new(Event {
            team: self.team.share(),
            run: self.region.run.id,
            task: Mutex::new(None),
        });
        let mut events = EVENTS.lock();
        events.last_handle += 1;
        let handle = events.last_handle;
        if !self.region.run.is_abandoned() {
            task.event.set(Some(event.clone()));
            events.unfulfilled.insert(handle, event);
        }
        handle
    }
}
