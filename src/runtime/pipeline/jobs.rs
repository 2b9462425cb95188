//! Where a pipeline's jobs come from.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use crate::runtime::memory::into_receiver;

/// How often a wait for a channel checks whether the run has ended.
const POLL: Duration = Duration::from_millis(20);

/// Nothing can interrupt an iterator that waits for its next item, and it may borrow from the
/// caller, so a run cannot return before it does. A channel is treated separately, because a wait for
/// it can be given up.
pub(super) enum Jobs<I: Iterator> {
    Iterator(I),
    Channel(Receiver<I::Item>),
}

impl<I: Iterator> Jobs<I> {
    pub fn new<G: IntoIterator<IntoIter = I, Item = I::Item>>(given: G) -> Self {
        match into_receiver(given.into_iter()) {
            Ok(channel) => Self::Channel(channel),
            Err(other) => Self::Iterator(other),
        }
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
