//! Counts the slots on a compute unit, across every lookup of its kernel.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Clone, Default)]
pub(crate) struct Users(Arc<AtomicUsize>);

/// Counts as one user until it is dropped.
pub(crate) struct User(Users);

impl Users {
    pub fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    pub fn join(&self) -> User {
        self.0.fetch_add(1, Ordering::Relaxed);
        User(self.clone())
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}
