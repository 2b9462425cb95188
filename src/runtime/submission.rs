//! Commands that were enqueued together, and how they ended.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::Timings;
use super::lane::Lane;
use crate::error::{Doing, Error, Result, bail, error};
use crate::opencl::{Ending, Event};
use crate::support::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Upload,
    Compute,
    Download,
}

pub(super) struct Submission {
    events: Vec<(Phase, Event)>,
    pub lane: Arc<Lane>,
    /// Where the emulator's fault log ended when this was enqueued.
    fault_mark: u64,
    /// Set if the driver took only some of the commands.
    pub refusal: Option<Error>,
    outcome: OnceLock<Outcome>,
}

#[derive(Clone)]
pub(super) enum Outcome {
    Done(Timings),
    /// The work is over, and what it wrote cannot be trusted.
    Failed(Error),
    /// The work may go on for ever, so what it uses must never be touched or freed.
    Abandoned(Error),
}

impl Submission {
    pub fn new(lane: &Arc<Lane>) -> Result<Self> {
        let fault_mark =
            lane.unit.device.faults().map_or(Ok(0), |log| log.mark()).doing("read the emulator's fault log")?;
        Ok(Self { events: Vec::new(), lane: lane.clone(), fault_mark, refusal: None, outcome: OnceLock::new() })
    }

    pub fn add(&mut self, phase: Phase, event: Event) {
        self.events.push((phase, event));
    }

    /// The queue is in order, so this one ends last.
    pub fn last_event(&self) -> Option<&Event> {
        self.events.last().map(|(_, event)| event)
    }

    /// Whether it runs the kernel, and does not only copy.
    pub fn computes(&self) -> bool {
        self.events.iter().any(|(phase, _)| *phase == Phase::Compute)
    }

    /// Whether [`Self::outcome`] would return at once.
    pub fn is_over(&self) -> bool {
        self.outcome.get().is_some() || self.last_event().is_none_or(|event| event.poll() != Ending::Unfinished)
    }

    /// Waits, the first time, for as long as the slot's timeout allows.
    pub fn outcome(&self) -> &Outcome {
        self.outcome.get_or_init(|| self.conclude())
    }

    pub fn wait(&self) -> Result<Timings> {
        match self.outcome() {
            Outcome::Done(timings) => Ok(*timings),
            Outcome::Failed(cause) | Outcome::Abandoned(cause) => Err(cause.clone()),
        }
    }

    fn conclude(&self) -> Outcome {
        let (lane, unit) = (&self.lane, &self.lane.unit);
        // Work behind a launch that has timed out gets no time of its own.
        let timeout = *lock(&lane.timeout);
        let allowed = if lane.stuck.load(Ordering::Relaxed) { Some(Duration::ZERO) } else { timeout };
        let deadline = allowed.and_then(|allowed| Instant::now().checked_add(allowed));
        // One sleep on the last event is cheaper than one on each.
        self.last_event().map(|event| event.wait(deadline));
        let mut result = self.refusal.clone().map_or(Ok(()), Err);
        for (phase, event) in &self.events {
            let action = match phase {
                Phase::Upload => "copy a buffer to the device",
                Phase::Compute => "run the kernel",
                Phase::Download => "copy a buffer from the device",
            };
            let ending = if event.poll() == Ending::Complete { Ending::Complete } else { event.wait(deadline) };
            result = result.and(ending.into_result(action).map_err(|e| e.about(unit)));
            if ending == Ending::Unfinished {
                lane.stuck.store(true, Ordering::Relaxed);
                let late = |limit| {
                    error!(
                        Timeout,
                        "{unit} did not finish within {limit:?}; look for an endless loop or a wrong size, or allow more time"
                    )
                };
                return Outcome::Abandoned(
                    timeout.map(late).or(result.err()).unwrap_or_else(|| error!(Device, "{unit} is lost")),
                );
            }
        }
        result.and_then(|()| self.check_faults()).map_or_else(Outcome::Failed, |()| Outcome::Done(self.timings()))
    }

    /// The log does not say which launch faulted, so a fault fails all that were pending on its unit.
    fn check_faults(&self) -> Result<()> {
        let unit = &self.lane.unit;
        let Some(log) = unit.device.faults() else { return Ok(()) };
        for fault in log.since(self.fault_mark).doing("read the emulator's fault log")?.0 {
            let concerns_us = fault.unit.is_none() || (self.computes() && fault.unit == unit.name);
            if concerns_us && fault.host == std::process::id() && fault.card == unit.device.index() {
                bail!(Fault, "{}: {}", unit.device, fault.message);
            }
        }
        Ok(())
    }

    fn timings(&self) -> Timings {
        let mut timings = Timings::default();
        let mut end = 0;
        for (phase, event) in &self.events {
            let span = event.span();
            *match phase {
                Phase::Upload => &mut timings.upload,
                Phase::Compute => &mut timings.compute,
                Phase::Download => &mut timings.download,
            } += Duration::from_nanos(span.end.saturating_sub(span.start));
            end = span.end;
        }
        let busy = timings.upload + timings.compute + timings.download;
        timings.total =
            Duration::from_nanos(self.events.first().map_or(0, |(_, first)| end.saturating_sub(first.queued())))
                .max(busy);
        timings.wait = timings.total - busy;
        timings
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        if matches!(self.outcome(), Outcome::Abandoned(_)) {
            // Releasing the queue would block, and the commands still need their kernel.
            std::mem::forget((std::mem::take(&mut self.events), self.lane.clone()));
        }
    }
}
