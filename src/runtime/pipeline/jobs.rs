//! Where a pipeline's jobs come from.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

/// How often a wait for a channel looks whether the run has ended.
const POLL: Duration = Duration::from_millis(20);

/// Nothing can interrupt an iterator that waits for its next item, and it may borrow from the
/// caller, so a run cannot return before it does. A channel is kept apart because a wait for it can end.
pub(super) enum Jobs<I: Iterator> {
    Iterator(I),
    Channel(Receiver<I::Item>),
}

impl<I: Iterator> Jobs<I> {
    pub fn new<G: IntoIterator<IntoIter = I, Item = I::Item>>(given: G) -> Self {
        if typeid::of::<G>() != typeid::of::<Receiver<I::Item>>() {
            return Self::Iterator(given.into_iter());
        }
        // SAFETY: the ids show that `G` is a `Receiver`, and its bound that the items are `I::Item`, lifetimes
        // included. The original is never dropped.
        Self::Channel(unsafe { std::mem::transmute_copy::<G, Receiver<I::Item>>(&ManuallyDrop::new(given)) })
    }

    /// The next job. A channel gives `None` once `is_wanted` says no.
    pub fn next(&mut self, is_wanted: impl Fn() -> bool) -> Option<I::Item> {
        match self {
            Self::Iterator(jobs) => jobs.next(),
            Self::Channel(jobs) => loop {
                match jobs.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Timeout) if is_wanted() => {}
                    received => break received.ok(),
                }
            },
        }
    }
}
