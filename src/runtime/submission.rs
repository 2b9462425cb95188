//! Commands that were enqueued together, and how they ended.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock, PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use xclhost_base::fault::Fault;
use xclhost_base::{About, Error, OrCannot, Result, bail, error, fault, lock};

use super::lane::Lane;
use super::warning::warn_once;
use super::{Few, Timings, trace};
use crate::opencl::{DOWNLOAD, Event, Progress, UPLOAD};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Upload,
    Compute,
    Download,
}

impl Phase {
    /// Completes the sentence "cannot ...".
    fn action(self) -> &'static str {
        match self {
            Self::Upload => UPLOAD,
            Self::Compute => "run the kernel",
            Self::Download => DOWNLOAD,
        }
    }
}

type Events = Few<(Phase, Event)>;

pub(super) struct Submission {
    /// Released once they have ended, since on a card they pin the image.
    events: RwLock<Events>,
    pub lane: Arc<Lane>,
    /// Whether it runs the kernel, and does not only copy.
    pub computes: bool,
    /// Whether it ends in the lane's second queue.
    pub is_aside: bool,
    /// The launch's place among those of its compute unit.
    ticket: Option<u64>,
    /// Where the emulator's fault log ended when this was enqueued.
    fault_mark: u64,
    /// When it was enqueued, if it is to be traced.
    traced: Option<Instant>,
    /// Set if the driver took only some of the commands.
    pub refusal: Option<Error>,
    /// Set if the driver would not say whether the commands had ended.
    lost: OnceLock<Error>,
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
            lane.unit.device.faults().map_or(Ok(0), |log| log.mark()).or_cannot("read the emulator's fault log")?;
        Ok(Self {
            events: RwLock::default(),
            lane: lane.clone(),
            computes: false,
            is_aside: false,
            ticket: None,
            fault_mark,
            traced: (lane.is_timed && trace::is_on()).then(Instant::now),
            refusal: None,
            lost: OnceLock::new(),
            outcome: OnceLock::new(),
        })
    }

    pub fn add(&mut self, phase: Phase, event: Event) {
        if phase == Phase::Compute {
            let unit = &self.lane.unit;
            self.computes = true;
            self.ticket = (unit.is_on_card() && self.lane.is_timed).then(|| unit.usage.begin(&event));
        }
        self.events.get_mut().unwrap_or_else(PoisonError::into_inner).push((phase, event));
    }

    fn events(&self) -> RwLockReadGuard<'_, Events> {
        self.events.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The queue is in order, so this one ends last.
    pub fn last_event(&self) -> Option<Event> {
        self.events().last().map(|(_, event)| event.clone())
    }

    /// Whether [`Self::outcome`] would return at once.
    pub fn is_over(&self) -> bool {
        self.outcome.get().is_some()
            || self.lost.get().is_some()
            || self
                .events()
                .last()
                .is_none_or(|(phase, event)| self.noted(*phase, event.poll()) != Progress::Unfinished)
    }

    /// Notes that nobody can tell whether the commands have ended.
    pub fn lose(&self, cause: Error) {
        self.lane.lost.get_or_init(|| cause.clone());
        self.lost.get_or_init(|| cause);
    }

    /// Passes `progress` on, having noted it if it is unknown.
    fn noted(&self, phase: Phase, progress: Progress) -> Progress {
        if let Progress::Unknown(_) = progress
            && let Err(cause) = progress.into_result(phase.action())
        {
            self.lose(cause.about(&self.lane.unit));
        }
        progress
    }

    /// Waits, the first time, for as long as the slot's timeout allows.
    pub fn outcome(&self) -> &Outcome {
        self.outcome.get_or_init(|| {
            let outcome = self.conclude(&self.events());
            if matches!(outcome, Outcome::Abandoned(_)) {
                self.lane.stuck.store(true, Ordering::Relaxed);
                // Releasing the queue would block, and the commands still need their kernel.
                std::mem::forget((self.events().clone(), self.lane.clone()));
            } else {
                self.events.write().unwrap_or_else(PoisonError::into_inner).clear();
                self.lane.retire(self);
            }
            outcome
        })
    }

    pub fn wait(&self) -> Result<Timings> {
        match self.outcome() {
            Outcome::Done(timings) => Ok(*timings),
            Outcome::Failed(cause) | Outcome::Abandoned(cause) => Err(cause.clone()),
        }
    }

    fn conclude(&self, events: &Events) -> Outcome {
        let (lane, unit) = (&self.lane, &self.lane.unit);
        if let Some(cause) = self.lost.get() {
            return Outcome::Abandoned(self.refusal.as_ref().unwrap_or(cause).clone());
        }
        // Work behind a launch that has timed out gets no time of its own.
        let timeout = *lock(&lane.timeout);
        let allowed = if lane.stuck.load(Ordering::Relaxed) { Some(Duration::ZERO) } else { timeout };
        let deadline = allowed.and_then(|allowed| Instant::now().checked_add(allowed));
        // One sleep on the last event is cheaper than one on each.
        let is_card = unit.is_on_card();
        let last = events
            .last()
            .map(|(_, event)| if is_card || deadline.is_some() { event.wait(deadline) } else { event.finish() });
        let mut result = Ok(());
        // Only XRT goes on after a failed command, and asking costs NVIDIA 1.5 µs an event.
        for (phase, event) in events.iter().filter(|_| is_card || last != Some(Progress::Complete)) {
            let action = phase.action();
            let progress = if event.poll() == Progress::Complete { Progress::Complete } else { event.wait(deadline) };
            if !self.noted(*phase, progress).has_ended() {
                let late = |limit| {
                    let advice = "look for an endless loop or a wrong size, or allow more time";
                    error!(Timeout, "{unit} did not finish within {limit:?}; {advice}{}", self.whereabouts())
                };
                let lost = || error!(Device, "{unit}: cannot {action}: the driver does not say how it ended");
                let cause = self.with_refusal(result).err().or(self.lost.get().cloned()).or_else(|| timeout.map(late));
                return Outcome::Abandoned(cause.unwrap_or_else(lost));
            }
            result = result.and_then(|()| progress.into_result(action).map_err(|e| e.about(unit)));
        }
        let ran = self.ticket.and_then(|ticket| unit.usage.finish(ticket));
        match self.with_refusal(result).and_then(|()| self.check_faults()) {
            Ok(()) => Outcome::Done(if lane.is_timed { self.timings(events, ran) } else { Timings::default() }),
            Err(cause) => Outcome::Failed(cause),
        }
    }

    /// A refusal may be only the echo of a command that failed before it, so that one is told first.
    fn with_refusal(&self, result: Result<()>) -> Result<()> {
        match (result, &self.refusal) {
            (Err(cause), Some(echo)) => Err(Error::new(cause.kind(), format_args!("{cause}\n{echo}"))),
            (Ok(()), Some(refusal)) => Err(refusal.clone()),
            (result, None) => result,
        }
    }

    fn concerns(&self, fault: &Fault) -> bool {
        let unit = &self.lane.unit;
        let card = unit.device.address().and_then(|address| address.emulated());
        let is_our_unit = fault.unit.is_none() || (self.computes && fault.unit == unit.name);
        is_our_unit && fault.host == std::process::id() && Some(fault.card) == card
    }

    /// Where an emulated kernel is now, to end a message with.
    fn whereabouts(&self) -> String {
        let run = fault::run_directory().filter(|_| self.lane.unit.device.faults().is_some());
        let answers = run.into_iter().flat_map(|run| fault::running_launches(&run, Some(std::process::id())));
        answers.filter(|answer| self.concerns(answer)).map(|answer| format!("\n{}", answer.message)).collect()
    }

    /// The log does not say which launch faulted, so a fault fails all that were pending on its unit.
    fn check_faults(&self) -> Result<()> {
        let unit = &self.lane.unit;
        let Some(log) = unit.device.faults().filter(|log| log.mark().ok() != Some(self.fault_mark)) else {
            return Ok(());
        };
        for fault in log.since(self.fault_mark).or_cannot("read the emulator's fault log")?.0 {
            if self.concerns(&fault) {
                bail!(Fault, "{}: {}", unit.device, fault.message);
            }
        }
        Ok(())
    }

    /// `ran` is when the kernel really ran, if that is known better than its event knows it.
    fn timings(&self, events: &Events, ran: Option<Range<u64>>) -> Timings {
        let span = |(phase, event): &(Phase, Event)| match (phase, &ran) {
            (Phase::Compute, Some(ran)) => Some((*phase, ran.clone())),
            _ => Some((*phase, event.span()?)),
        };
        let spans: Option<Few<_>> = events.iter().map(span).collect();
        let Some((spans, queued)) = spans.zip(events.first().map_or(Some(0), |(_, first)| first.queued())) else {
            warn_once(format!(
                "the driver of {} gave no times for some work, so its timings are 0",
                self.lane.unit.device
            ));
            return Timings::default();
        };
        if let Some(at) = self.traced.filter(|_| !spans.is_empty()) {
            trace::record(&self.lane, self.is_aside, at, queued, &spans);
        }
        Timings::of(&spans, queued)
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        self.outcome();
    }
}
