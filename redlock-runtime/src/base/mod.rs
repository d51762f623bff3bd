//! What every layer may use.

pub(crate) mod background;
pub(crate) mod backoff;
pub(crate) mod fault;
pub(crate) mod gather;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex even after a panic, since releases run in destructors during unwinding.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
