//! Work that runs while the host goes on.

use std::sync::Arc;
use std::time::Duration;

use super::submission::Submission;
use crate::error::Result;

/// Where a launch's time went, by the driver's own event timestamps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timings {
    /// Copying buffers to the device.
    pub upload: Duration,
    /// Running the kernel.
    pub compute: Duration,
    /// Copying buffers back.
    pub download: Duration,
    /// The rest: waiting for earlier work, and the gaps between commands.
    pub wait: Duration,
    /// From enqueueing the first command to the end of the last.
    pub total: Duration,
}

impl std::ops::Add for Timings {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            upload: self.upload + other.upload,
            compute: self.compute + other.compute,
            download: self.download + other.download,
            wait: self.wait + other.wait,
            total: self.total + other.total,
        }
    }
}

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
