//! The worker threads.
//!
//! A thread that starts a team keeps it afterwards, with its workers waiting for the next region.
//! So the next region starts quickly, and finds the same `threadprivate` copies. The workers go
//! back to the common pool when a team of another size is wanted, or when their employer ends.

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Once};

use parking_lot::Mutex;

use super::settings::settings;
use super::team::Team;
use super::{region, warn};

/// Takes the team that a worker is to join, and its number there.
type Worker = Sender<(Arc<Team>, u32)>;

static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());
/// The threads in teams of more than one.
static EMPLOYED: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// The crews that this thread is not using: those with workers, and those without. The last
    /// is for the outermost region.
    static KEPT: [RefCell<Vec<Crew>>; 2] = const { [const { RefCell::new(Vec::new()) }; 2] };
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// Whether a thread that spins is likely to keep another from running.
pub(super) fn is_crowded() -> bool {
    EMPLOYED.load(Relaxed) > settings().processors
}

pub(super) fn is_worker() -> bool {
    IS_WORKER.get()
}

/// Sends back the workers that this thread has kept.
pub(super) fn dismiss_kept() {
    let _ = KEPT.try_with(|kept| kept[0].take());
}

/// A team and its workers, as the primary thread holds them.
pub(super) struct Crew {
    pub(super) team: Arc<Team>,
    workers: Vec<Worker>,
}

impl Crew {
    /// One of `size` threads, or fewer if the system has no more.
    pub(super) fn of(size: u32) -> Self {
        let kept = KEPT.try_with(|kept| kept[usize::from(size == 1)].borrow_mut().pop());
        let fitting = kept.ok().flatten().filter(|crew| crew.team.size == size);
        fitting.unwrap_or_else(|| Self::hire(size))
    }

    fn hire(size: u32) -> Self {
        let idle = || IDLE.lock().pop();
        let workers: Vec<Worker> = (1..size).map_while(|_| idle().or_else(spawn)).collect();
        let team = Team::new(workers.len() as u32 + 1);
        for (worker, number) in workers.iter().zip(1..) {
            let sent = worker.send((team.clone(), number));
            sent.expect("a worker never ends");
        }
        if !workers.is_empty() {
            EMPLOYED.fetch_add(team.size, Relaxed);
        }
        Self { team, workers }
    }

    pub(super) fn keep(self) {
        let _ = KEPT.try_with(|kept| {
            let kept = &kept[usize::from(self.workers.is_empty())];
            kept.borrow_mut().push(self);
        });
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        if !self.workers.is_empty() {
            // SAFETY: this is the primary thread, and a crew is borrowed throughout a region.
            unsafe { self.team.announce(None) };
            EMPLOYED.fetch_sub(self.team.size, Relaxed);
            IDLE.lock().extend(self.workers.drain(..).rev());
        }
    }
}

fn spawn() -> Option<Worker> {
    #[cfg(unix)]
    prepare_for_fork();
    let (worker, jobs) = channel();
    let thread = std::thread::Builder::new()
        .name("ompir worker".into())
        .stack_size(settings().stack_size);
    if let Err(error) = thread.spawn(|| work(jobs)) {
        static REPORTED: Once = Once::new();
        REPORTED.call_once(|| warn(format_args!("teams will be smaller than asked: {error}")));
        return None;
    }
    Some(worker)
}

fn work(jobs: Receiver<(Arc<Team>, u32)>) {
    IS_WORKER.set(true);
    for (team, number) in jobs {
        region::serve(&team, number);
        dismiss_kept();
    }
}

/// A child process has none of the workers, so it must hire anew.
#[cfg(unix)]
fn prepare_for_fork() {
    extern "C" fn before() {
        std::mem::forget(IDLE.lock());
    }
    extern "C" fn in_parent() {
        // SAFETY: `before` locked it on this thread.
        unsafe { IDLE.force_unlock() };
    }
    extern "C" fn in_child() {
        in_parent();
        std::mem::forget(std::mem::take(&mut *IDLE.lock()));
        let _ = KEPT.try_with(|kept| std::mem::forget(kept[0].take()));
        EMPLOYED.store(0, Relaxed);
    }
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: the handlers are plain functions that stay loaded.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    });
}
