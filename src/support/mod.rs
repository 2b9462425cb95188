//! What the host side and the emulator's side both rest on.

#[cfg(test)]
pub(crate) mod allocations;
pub mod directories;
pub mod files;
#[cfg(test)]
pub(crate) mod mutation;
pub mod text;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose data stays whole even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
