//! Which of the user's calls a thread works for, and how that call has fared.

use std::collections::HashMap;
use std::sync::Arc;

use ompir_ir::Error;
use parking_lot::{Mutex, RwLock};

use super::failure;
use super::table::Ledger;
use crate::openmp;

/// Where a call's code runs.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Side {
    #[default]
    Host,
    /// It is a kernel on the CPU device.
    Device,
}

#[derive(Default)]
pub(super) struct Call {
    pub(super) side: Side,
    error: Mutex<Option<Error>>,
    pub(super) ledger: Mutex<Ledger>,
}

impl Call {
    pub(super) fn has_failed(&self) -> bool {
        self.error.lock().is_some()
    }

    /// Keeps the first error, since the others follow from it.
    pub(super) fn fail(&self, error: Error) {
        self.error.lock().get_or_insert(error);
    }
}

#[derive(Default)]
pub(super) struct Calls {
    /// By the number of its initial task.
    running: RwLock<HashMap<u64, Arc<Call>>>,
    /// Stands in for threads that the program has started by itself. The next call to end gets
    /// their error.
    other: Arc<Call>,
}

impl Calls {
    pub(super) fn current(&self) -> Arc<Call> {
        let known = openmp::initial_task_id().and_then(|id| self.running.read().get(&id).cloned());
        known.unwrap_or_else(|| self.other.clone())
    }

    /// Runs `body` as an initial task, and waits for the tasks that it leaves. Also gives what it
    /// has done to the table.
    pub(super) fn run<R>(
        &self,
        side: Side,
        body: impl FnOnce() -> R,
    ) -> (Result<R, Error>, Ledger) {
        let call = Arc::new(Call {
            side,
            ..Call::default()
        });
        let mut registration = Registration {
            calls: self,
            id: None,
        };
        let outcome = openmp::try_initial_task(|| {
            registration.id = openmp::initial_task_id();
            (self.running.write()).extend(registration.id.map(|id| (id, call.clone())));
            body()
        });
        let error = [&call, &self.other]
            .into_iter()
            .find_map(|call| call.error.lock().take());
        let outcome = match error {
            Some(error) => Err(error),
            None => outcome.map_err(|abandoned| failure(abandoned.to_string())),
        };
        (outcome, std::mem::take(&mut call.ledger.lock()))
    }
}

struct Registration<'a> {
    calls: &'a Calls,
    id: Option<u64>,
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.calls.running.write().remove(&id);
        }
    }
}
