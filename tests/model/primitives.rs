//! Loom's version of the runtime's `primitives.rs`. A mutation weakens one of them.

use std::ops::Deref;
pub(crate) use std::sync::Arc;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{self, Relaxed};

pub(crate) use loom::sync::atomic::AtomicBool;
use loom::sync::{Condvar, MutexGuard, atomic};

pub(crate) const MUTATION: &str = "OMPIR_MUTATION";

fn is_mutated(name: &str) -> bool {
    static CHOSEN: LazyLock<String> = LazyLock::new(|| std::env::var(MUTATION).unwrap_or_default());
    *CHOSEN == name
}

pub(crate) fn fence(ordering: Ordering) {
    if !is_mutated("no fences") {
        atomic::fence(ordering);
    }
}

macro_rules! counter {
    ($name:ident($ty:ty), $method:ident, $mutation:literal) => {
        pub(crate) struct $name(atomic::$name);

        impl $name {
            pub(crate) fn new(value: $ty) -> Self {
                Self(atomic::$name::new(value))
            }

            pub(crate) fn $method(&self, value: $ty, ordering: Ordering) -> $ty {
                (self.0).$method(
                    value,
                    if is_mutated($mutation) {
                        Relaxed
                    } else {
                        ordering
                    },
                )
            }
        }

        impl Deref for $name {
            type Target = atomic::$name;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    };
}

counter!(AtomicU64(u64), fetch_add, "relaxed arrival");
counter!(AtomicUsize(usize), fetch_sub, "relaxed completion");

/// A word that threads can park on.
pub(crate) struct AtomicU32 {
    word: atomic::AtomicU32,
    lock: Mutex<()>,
    sleepers: Condvar,
}

impl AtomicU32 {
    pub(crate) fn new(value: u32) -> Self {
        Self {
            word: atomic::AtomicU32::new(value),
            lock: Mutex::new(()),
            sleepers: Condvar::new(),
        }
    }
}

impl Deref for AtomicU32 {
    type Target = atomic::AtomicU32;

    fn deref(&self) -> &Self::Target {
        &self.word
    }
}

pub(crate) fn park(word: &AtomicU32, expected: u32) {
    let guard = word.lock.lock();
    if word.load(Relaxed) == expected || is_mutated("blind parking") {
        drop(word.sleepers.wait(guard));
    }
}

pub(crate) fn unpark_all(word: &AtomicU32) {
    let _guard = word.lock.lock();
    word.sleepers.notify_all();
}

/// Polling again could only find what a later poll finds too.
#[derive(Default)]
pub(crate) struct Patience {}

impl Patience {
    pub(crate) fn pause(&mut self) -> bool {
        false
    }
}

pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

pub(crate) struct CachePadded<T>(T);

impl<T> CachePadded<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(value)
    }
}

impl<T> Deref for CachePadded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
