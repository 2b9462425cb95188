//! An image on a card: takes register traffic, starts workers, and deals with how they end.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use xclhost_base::{Result, Target, bail, lock, text};
use xclhost_xclbin::blueprint::REGISTER_WINDOW;

use super::memory::Memory;
use super::plan::Plan;
use super::reporter::Reporter;
use super::simulated::Shown;
use super::unit::{Start, Unit};
use super::wording;
use crate::worker::{Kind, Note, Worker};

/// XRT polls a running unit without pause. Holding each answer back this long, unless a kernel
/// ends first, leaves the CPU to the kernels and delays other traffic little.
const POLL_DELAY: Duration = Duration::from_micros(250);
/// A host that has done nothing else for a while is held back longer, by a sixteenth of that while.
const MAX_POLL_DELAY: Duration = Duration::from_millis(4);
/// In hardware a unit that runs by itself follows its inputs at once, so a host reads the outputs
/// with no pause. The answer is held back for up to this long.
const SETTLE_LIMIT: Duration = Duration::from_secs(1);

pub(super) struct Design {
    pub plan: Plan,
    pub reporter: Arc<Reporter>,
    state: Mutex<State>,
    /// A round has ended, or a trace has come.
    pub changed: Condvar,
    /// For the watchdog.
    pub attention: Condvar,
}

pub(super) struct State {
    pub units: Vec<Unit>,
    pub is_closing: bool,
    /// Whether the watchdog waits to be told of the next launch.
    pub is_unwatched: bool,
    /// When the host last did more than poll.
    pub last_call: Instant,
    /// When a launch was last seen to be doing something.
    pub last_work: Instant,
    pub has_faulted: bool,
    pub shown: Shown,
    has_news: bool,
}

impl Design {
    pub fn new(plan: Plan, reporter: Arc<Reporter>, memory: &Memory, mode: Target) -> Arc<Self> {
        let units = plan.units.iter().map(|unit| Unit::new(unit, memory, mode)).collect();
        let state = State {
            units,
            is_closing: false,
            is_unwatched: false,
            last_call: Instant::now(),
            last_work: Instant::now(),
            has_faulted: false,
            shown: Shown::new(),
            has_news: false,
        };
        let design = Arc::new(Self {
            plan,
            reporter,
            state: Mutex::new(state),
            changed: Condvar::new(),
            attention: Condvar::new(),
        });
        design.start_free_running(&mut design.lock(), 0..design.plan.units.len());
        design
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn wait_while<'a>(
        &self,
        state: MutexGuard<'a, State>,
        limit: Duration,
        holds: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'a, State> {
        self.changed.wait_timeout_while(state, limit, holds).unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn write(self: &Arc<Self>, address: u64, words: &[u32], memory: &Memory) -> Result<()> {
        let (number, offset) = self.unit_at(address)?;
        let (plan, fabric, mut state) = (&self.plan.units[number], &self.plan.fabric, self.lock());
        if plan.is_rtl() {
            self.show_memory(&mut state, memory);
            self.write_simulated(&mut state, number, offset, words);
        }
        let asks_outputs = state.units[number].write(plan, fabric, memory, offset, words);
        if !state.units[number].waiting.is_empty() || plan.is_free_running() {
            self.start_free_running(&mut state, self.plan.group_of(number));
            self.advance(&mut state, number);
            self.show_activity(&state);
            fabric.ring_doorbell();
            if std::mem::take(&mut state.is_unwatched) {
                self.attention.notify_one();
            }
        }
        if asks_outputs {
            let is_stale =
                |state: &mut State| state.units[number].registers.is_busy() && state.units[number].stale_rounds > 0;
            self.wait_while(state, SETTLE_LIMIT, is_stale).units[number].collect_outputs(plan, fabric);
        }
        Ok(())
    }

    pub fn read(self: &Arc<Self>, address: u64, size: usize) -> Result<Vec<u8>> {
        let (number, offset) = self.unit_at(address)?;
        let (plan, mut state) = (&self.plan.units[number], self.lock());
        let is_simulated = |at: usize| plan.is_rtl() && (at != 0 || plan.is_free_running());
        if offset == 0 && !is_simulated(0) {
            let delay = (state.last_call.elapsed() / 16).clamp(POLL_DELAY, MAX_POLL_DELAY);
            state = self.wait_while(state, delay, |state| state.units[number].registers.is_busy() && !state.has_news);
            state.has_news = false;
        } else if state.units[number].running.is_some() && !plan.kernel.extras.output_mailbox && !plan.is_rtl() {
            state = self.settle(state, number);
            state.units[number].collect_outputs(plan, &self.plan.fabric);
        }
        let mut bytes = Vec::new();
        for at in (offset..offset + size).step_by(4) {
            let word;
            (word, state) = match is_simulated(at) {
                true => self.read_simulated(state, number, at),
                false => (state.units[number].registers.read(at), state),
            };
            bytes.extend(word.to_le_bytes());
        }
        Ok(bytes)
    }

    /// Waits until a unit that runs by itself has seen its inputs, or waits on a stream.
    fn settle<'a>(&self, mut state: MutexGuard<'a, State>, number: usize) -> MutexGuard<'a, State> {
        let (plan, fabric, started) = (&self.plan.units[number], &self.plan.fabric, Instant::now());
        let is_stale = |unit: &Unit| {
            let rounds = plan.setup.status.rounds(fabric).wrapping_sub(unit.rounds_seen);
            let is_blocked =
                plan.setup.status.waits(fabric).iter().any(|(_, wait)| *wait != crate::fabric::Wait::Polling);
            unit.running.is_some()
                && (plan.is_free_running() || unit.registers.restarts())
                && rounds < unit.stale_rounds
                && !is_blocked
        };
        while is_stale(&state.units[number]) {
            if started.elapsed() > SETTLE_LIMIT / 4 {
                state.units[number].stale_rounds = 0;
            }
            state = self.wait_while(state, POLL_DELAY, |_| true);
        }
        state
    }

    fn unit_at(&self, address: u64) -> Result<(usize, usize)> {
        let offsets = self
            .plan
            .units
            .iter()
            .enumerate()
            .filter_map(|(number, unit)| Some((address.checked_sub(unit.base_address?)?, number)));
        match offsets.min() {
            Some((offset, number)) if offset < REGISTER_WINDOW && offset.is_multiple_of(4) => {
                Ok((number, offset as usize))
            }
            _ => bail!(Input, "the host used the register at {address:#x}, where there is no compute unit"),
        }
    }

    /// They start with the image, and after a fault, with the next launch that they are joined to.
    fn start_free_running(self: &Arc<Self>, state: &mut State, units: impl Iterator<Item = usize>) {
        for number in units.filter(|&number| self.plan.units[number].is_free_running()) {
            if let (None, Some(start)) = (&state.units[number].running, state.units[number].again.clone()) {
                self.start(state, number, start, false);
            }
        }
    }

    /// Starts the unit's next launch, if it is free to. Only a lasting thread may start a worker.
    pub fn advance(self: &Arc<Self>, state: &mut State, number: usize) {
        while state.units[number].running.is_none() {
            let Some(start) = state.units[number].waiting.pop_front() else { return };
            self.start(state, number, start, false);
        }
    }

    fn start(self: &Arc<Self>, state: &mut State, number: usize, start: Start, is_restart: bool) {
        let started = start.and_then(|launch| {
            if self.plan.units[number].is_rtl() {
                return self.start_simulated(state, number).map(|()| launch);
            }
            let unit = &mut state.units[number];
            let worker = match unit.worker.take() {
                Some(worker) => worker,
                None => self.hire(number, unit.generation).map_err(|cause| format!("could not be started: {cause}"))?,
            };
            unit.worker.insert(worker).run(&launch.begin(&self.plan.fabric, is_restart));
            Ok(launch)
        });
        match started {
            Ok(launch) => state.units[number].running = Some(launch),
            Err(what) => self.fail(state, number, &what),
        }
    }

    fn hire(self: &Arc<Self>, number: usize, generation: u64) -> std::io::Result<Worker> {
        let plan = &self.plan.units[number];
        let worker = Worker::start(&plan.setup, self.plan.ours, plan.kernel.sanitized)?;
        let (design, notes) = (self.clone(), worker.notes()?);
        std::thread::Builder::new().spawn(move || design.listen(number, generation, notes))?;
        Ok(worker)
    }

    fn listen(self: &Arc<Self>, number: usize, generation: u64, notes: impl Iterator<Item = Note>) {
        let plan = &self.plan.units[number];
        let current = || Some(self.lock()).filter(|state| state.units[number].generation == generation);
        let mut fatal = None;
        for note in notes {
            let Some(mut state) = current() else { return };
            let unit = &mut state.units[number];
            match note.kind() {
                Kind::Done => self.end_round(&mut state, number),
                Kind::Fatal => fatal = Some(note),
                Kind::Trace => unit.traces.push(note),
                Kind::Warning | Kind::ReadOutside => {
                    let (subject, launch) = ((number, note.frames[0], note.arg), unit.running.as_ref());
                    self.reporter.warn_once(subject, || format!("{plan} {}", wording::noted(plan, launch, &note)));
                }
            }
            drop(state);
            self.changed.notify_all();
        }
        let Some(mut state) = current() else { return };
        let unit = &mut state.units[number];
        let what = match (fatal, unit.worker.as_mut().map(Worker::end)) {
            (Some(note), _) => wording::noted(plan, unit.running.as_ref(), &note),
            (None, Some(Ok(status))) => wording::ended(status),
            (None, _) => "was lost".to_owned(),
        };
        self.fail(&mut state, number, &what);
    }

    pub fn end_round(self: &Arc<Self>, state: &mut State, number: usize) {
        let (plan, unit) = (&self.plan.units[number], &mut state.units[number]);
        let Some(launch) = unit.running.take() else { return };
        // The report comes before done, so a host that sees the one finds the other.
        for (arg, (offset, last)) in launch.end() {
            if let Some(what) = wording::rounded_up(plan, &launch, arg, last) {
                self.reporter.warn_once((number, 0, arg as u64 + 1), || format!("{plan} {what}"));
                continue;
            }
            let what = wording::outside(plan, &launch, arg, offset as i64, true, "").unwrap_or_default();
            self.reporter.fault(Some(&plan.name), format!("{plan} {what}"));
            unit.registers.cancel_restarts();
        }
        if !plan.kernel.extras.output_mailbox {
            unit.collect_outputs(plan, &self.plan.fabric);
        }
        unit.stale_rounds = unit.stale_rounds.saturating_sub(1);
        if unit.registers.finish() {
            let again = unit.again.clone().unwrap_or(Ok(launch));
            return self.start(state, number, again, true);
        }
        unit.again = None;
        state.has_news = true;
        self.advance(state, number);
        self.show_activity(state);
    }

    /// Reports a fault, and clears the unit and all that streams join to it: they would wait for
    /// it for ever, and what is left in their links would spoil the next launch.
    pub fn fail(&self, state: &mut State, number: usize, what: &str) {
        let (culprit, fabric) = (&self.plan.units[number], &self.plan.fabric);
        let others = self.plan.group_of(number).filter(|&other| other != number);
        for other in std::iter::once(number).chain(others) {
            let (plan, unit) = (&self.plan.units[other], &mut state.units[other]);
            let was_running = unit.stop(plan, fabric).is_some();
            let is_launch = unit.registers.is_busy() && (was_running || unit.waiting.is_empty() || other == number);
            if other == number {
                self.reporter.fault(Some(&plan.name), format!("{plan} {what}"));
            } else if is_launch {
                self.reporter.fault(Some(&plan.name), format!("{plan} was stopped, because {culprit} {what}"));
            }
            if is_launch {
                unit.registers.cancel_restarts();
                unit.registers.finish();
            }
        }
        for link in self.plan.links.iter().filter(|link| self.plan.units[link.from.0].group == culprit.group) {
            link.ring.reset(fabric);
        }
        (state.has_news, state.has_faulted) = (true, true);
        self.show_activity(state);
        self.changed.notify_all();
        self.attention.notify_one();
    }

    fn show_activity(&self, state: &State) {
        self.plan.fabric.set_awake(state.units.iter().any(|unit| unit.registers.is_busy()));
    }

    /// Ends every worker, and warns of data that was sent and never read.
    pub fn close(&self) {
        let (plan, mut state) = (&self.plan, self.lock());
        state.is_closing = true;
        self.attention.notify_one();
        for (unit, unit_plan) in state.units.iter_mut().zip(&plan.units) {
            unit.stop(unit_plan, &plan.fabric);
        }
        for link in &plan.links {
            // A free-running source fills its link whatever its reader does.
            let is_source =
                plan.units[link.from.0].is_free_running() && plan.links.iter().all(|input| input.to.0 != link.from.0);
            if let (held @ 1.., false) = (link.ring.held(&plan.fabric), is_source) {
                let (from, to) = (plan.port_name(link.from), plan.port_name(link.to));
                self.reporter.warn(&format!(
                    "{} left in the stream from {from} to {to}; on a card the next launch would read them first",
                    text::count(held as usize, "item")
                ));
            }
        }
    }
}
