//! Work that runs while the host goes on.

use std::sync::Arc;

use xclhost_base::Result;

use super::submission::Submission;
use super::value::{Access, Value};
use super::{Arguments, Timings};

/// Work that has been started, and the arguments `A` that it owns until it is done.
///
/// Dropping it waits if that would free a buffer in use. Forgetting it leaks its buffers, so the
/// device never writes to freed memory.
pub struct Launch<A> {
    arguments: A,
    submission: Arc<Submission>,
    /// Tells the buffers among the arguments whether the work failed.
    conclude: fn(&A, &Result<Timings>),
}

impl<A: Arguments> Launch<A> {
    pub(super) fn new(arguments: A, submission: Arc<Submission>) -> Self {
        Self { arguments, submission, conclude: |arguments, outcome| conclude(&arguments.values(), outcome) }
    }
}

/// Updates a launch's buffers, once its caller is about to be given the outcome.
pub(super) fn conclude(values: &[Value<'_>], outcome: &Result<Timings>) {
    for (storage, access, _) in values.iter().filter_map(Value::buffer) {
        match (outcome, access) {
            (Ok(_), Access::Read) if storage.unit().device.emulation().is_some() => {
                storage.look_for_lost_writes(&mut storage.state());
            }
            // The caller is told of the failure, so the buffer need not refuse the next launch.
            (Err(_), Access::WriteAndDownload) => drop(storage.state().settle()),
            _ => {}
        }
    }
}

impl<A> Launch<A> {
    /// Whether [`Self::wait`] would return at once.
    pub fn is_done(&self) -> bool {
        self.submission.is_over()
    }

    /// Waits for the work, and gives back the arguments. After an error they are gone; [`Self::finish`] keeps them.
    pub fn wait(self) -> Result<(A, Timings)> {
        let (arguments, outcome) = self.finish();
        Ok((arguments, outcome?))
    }

    /// As [`Self::wait`], but gives back the arguments after an error too. The inputs are then as they
    /// were, and the outputs can be written again, unless the work timed out.
    pub fn finish(self) -> (A, Result<Timings>) {
        let outcome = self.submission.wait();
        (self.conclude)(&self.arguments, &outcome);
        (self.arguments, outcome)
    }
}

impl<A> std::fmt::Debug for Launch<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "launch of {}", self.submission.lane.unit)
    }
}
