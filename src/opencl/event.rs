//! The progress of one command.

use std::ffi::c_void;
use std::ops::Range;
use std::time::{Duration, Instant};

use opencl3::event as cl;
use xclhost_base::{Result, bail};

use super::Handle;
use super::status::refusal;

/// A wait with a deadline polls, pausing for a share of the time so far, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_micros(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

pub(crate) struct Event {
    handle: Handle,
}

/// How far a command has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Complete,
    Failed(i32),
    /// The command may still be using its buffers.
    Unfinished,
    /// The driver refused to say, with this code. The command may still be using its buffers.
    Unknown(i32),
}

impl Progress {
    /// Whether the command has certainly let go of its buffers.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Complete | Self::Failed(_))
    }

    pub fn into_result(self, action: &str) -> Result<()> {
        match self {
            Self::Complete => Ok(()),
            Self::Failed(code) => Err(refusal(action, code)),
            Self::Unknown(code) => Err(refusal(format_args!("learn whether the driver could {action}"), code)),
            Self::Unfinished => bail!(Timeout, "cannot {action}: the driver did not finish in the time allowed"),
        }
    }
}

impl Clone for Event {
    fn clone(&self) -> Self {
        // SAFETY: the event is live, and the copy gives the reference back.
        match unsafe { cl::retain_event(self.raw()) } {
            Ok(()) => Self::adopt(self.raw()),
            // The copy has no reference, so it must not release the original's.
            Err(_) => Self { handle: Handle { raw: self.raw(), release: |_| Ok(()) } },
        }
    }
}

impl Event {
    pub(super) fn adopt(raw: *mut c_void) -> Self {
        Self { handle: Handle { raw, release: cl::release_event } }
    }

    pub(super) fn raw(&self) -> *mut c_void {
        self.handle.raw
    }

    /// How things stand now.
    pub fn poll(&self) -> Progress {
        match cl::get_event_info(self.raw(), cl::CL_EVENT_COMMAND_EXECUTION_STATUS).map(i32::from) {
            Ok(cl::CL_COMPLETE) => Progress::Complete,
            Ok(code @ ..0) => Progress::Failed(code),
            Ok(_) => Progress::Unfinished,
            Err(code) => Progress::Unknown(code),
        }
    }

    /// Only the event's status counts: XRT's waits return success for a command that failed.
    pub fn wait(&self, deadline: Option<Instant>) -> Progress {
        let Some(deadline) = deadline else {
            let _ = cl::wait_for_events(&[self.raw()]);
            // Callers rely on it: with no deadline, this never gives `Unfinished`.
            return loop {
                match self.poll() {
                    Progress::Unfinished => std::thread::sleep(LONGEST_PAUSE),
                    progress => break progress,
                }
            };
        };
        let started = Instant::now();
        loop {
            let now = Instant::now();
            match self.poll() {
                Progress::Unfinished if now < deadline => {
                    std::thread::sleep(((now - started) / 16).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
                }
                progress => return progress,
            }
        }
    }

    /// Waits with no limit, on a driver whose waits say whether the command failed.
    pub fn finish(&self) -> Progress {
        cl::wait_for_events(&[self.raw()]).map_or_else(|_| self.wait(None), |()| Progress::Complete)
    }

    /// When the command was enqueued, in nanoseconds on the device's clock.
    pub fn queued(&self) -> Option<u64> {
        self.time(cl::CL_PROFILING_COMMAND_QUEUED)
    }

    /// When a complete command ran.
    pub fn span(&self) -> Option<Range<u64>> {
        Some(self.time(cl::CL_PROFILING_COMMAND_START)?..self.time(cl::CL_PROFILING_COMMAND_END)?)
    }

    fn time(&self, which: u32) -> Option<u64> {
        cl::get_event_profiling_info(self.raw(), which).ok().map(u64::from)
    }
}
