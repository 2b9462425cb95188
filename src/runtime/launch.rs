//! Work that runs while the host goes on.

use std::sync::Arc;

use super::Timings;
use super::submission::Submission;
use crate::error::Result;

/// Work that has been started, and the arguments `A` that it owns until it is done.
///
/// Dropping it waits if that would free a buffer in use. Forgetting it leaks its buffers, so the
/// device never writes to freed memory.
pub struct Launch<A> {
    pub(super) arguments: A,
    pub(super) submission: Arc<Submission>,
}

impl<A> Launch<A> {
    /// Whether [`Self::wait`] would return at once.
    pub fn is_done(&self) -> bool {
        self.submission.is_over()
    }

    /// Waits for the work, and gives back the arguments.
    pub fn wait(self) -> Result<(A, Timings)> {
        Ok((self.arguments, self.submission.wait()?))
    }
}

impl<A> std::fmt::Debug for Launch<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "launch of {}", self.submission.lane.unit)
    }
}
