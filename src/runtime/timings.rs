//! Where a launch's time went.

use std::ops::Range;
use std::time::Duration;

use crate::opencl::{DOWNLOAD, UPLOAD};

/// What one command of a launch does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Upload,
    Compute,
    Download,
}

impl Phase {
    /// Completes the sentence "cannot ...".
    pub fn action(self) -> &'static str {
        match self {
            Self::Upload => UPLOAD,
            Self::Compute => "run the kernel",
            Self::Download => DOWNLOAD,
        }
    }
}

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

impl Timings {
    /// From when each command ran and when the first was `queued`, in nanoseconds on the device's clock.
    pub(super) fn of(spans: &[(Phase, Range<u64>)], queued: u64) -> Self {
        let sum = |wanted| {
            let chosen = spans.iter().filter(|(phase, _)| *phase == wanted);
            Duration::from_nanos(chosen.map(|(_, span)| span.end.saturating_sub(span.start)).sum())
        };
        let (upload, compute, download) = (sum(Phase::Upload), sum(Phase::Compute), sum(Phase::Download));
        let busy = upload + compute + download;
        let total = Duration::from_nanos(spans.last().map_or(0, |(_, last)| last.end.saturating_sub(queued))).max(busy);
        Self { upload, compute, download, wait: total - busy, total }
    }
}
