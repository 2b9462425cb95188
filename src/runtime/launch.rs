//! Work that runs while the host goes on.

use std::sync::Arc;

use xclhost_base::Result;

use super::arguments::Arguments;
use super::memory::{self, Submission};
use super::timings::Timings;

/// Work that has been started, and the arguments `A` that it owns until it is done.
///
/// Dropping it waits if that would free a buffer in use. Forgetting it leaks its buffers, so the
/// device never writes to freed memory.
pub struct Launch<A> {
    arguments: A,
    submission: Arc<Submission>,
    /// Tells the buffers among the arguments whether the work succeeded. It is stored so that the methods need no
    /// bound on `A`.
    after_launch: fn(&mut A, bool),
}

impl<A: Arguments> Launch<A> {
    pub(super) fn new(arguments: A, submission: Arc<Submission>) -> Self {
        let after_launch = |arguments: &mut A, succeeded| memory::after_launch(&arguments.values(), succeeded);
        Self { arguments, submission, after_launch }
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
    pub fn finish(mut self) -> (A, Result<Timings>) {
        let outcome = self.submission.wait();
        (self.after_launch)(&mut self.arguments, outcome.is_ok());
        (self.arguments, outcome)
    }
}

impl<A> std::fmt::Debug for Launch<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "launch of {}", self.submission.unit())
    }
}
