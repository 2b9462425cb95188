//! Runs the compute units of one simulator in step, and decides when the clock stops.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::banks::Banks;
use super::channel::Violation;
use super::control_port::Access;
use super::protocol::{Command, Event, Setup};
use super::unit::Unit;
use crate::fabric::{Fabric, Wait};
use crate::simulation::{Settings, UnitFigures};

/// How many clock edges are simulated between checks for commands.
const EDGES: usize = 32;
/// Besides the latency, the cycles that a unit gets to empty its pipeline when no launch is running.
const DRAIN_CYCLES: u64 = 64;
/// The host and C++ kernels are far slower than a cycle. The clock waits for them this long, so
/// that their slowness is not counted as cycles.
const OUTSIDE_WAIT: Duration = Duration::from_millis(50);
/// How often links to C++ kernels are looked at while the clock is stopped.
const MIN_LINK_POLL: Duration = Duration::from_micros(20);
const MAX_LINK_POLL: Duration = Duration::from_millis(20);

/// An `Err` ends the simulation, and is the last event to send to the card.
type Step<T = ()> = Result<T, Event>;

pub(super) struct Testbench<'a> {
    units: Vec<Unit>,
    banks: Banks,
    fabric: Fabric,
    settings: Settings,
    socket: &'a UnixStream,
    /// After this many cycles in which nothing happens, the clock stops to wait for the host or a C++ kernel.
    quiet_before_waiting: u64,
    /// `None` until the clock has waited since anything last happened. Then, whether that wait timed out.
    waited: Option<bool>,
}

impl<'a> Testbench<'a> {
    pub fn new(setup: Setup, settings: Settings, socket: &'a UnixStream, run: &Path) -> io::Result<Self> {
        let (mut units, here) = (Vec::new(), std::env::current_dir());
        for unit in setup.units {
            let scratch = tempfile::tempdir_in(run)?;
            let mut unit = Unit::new(unit, setup.card, &settings, scratch.path())?;
            unit.power_up().map_err(|violation| io::Error::other(format!("{} {}", unit.setup.name, violation.did)))?;
            let _ = here.as_ref().map(std::env::set_current_dir);
            units.push(unit);
        }
        let (banks, fabric) = (Banks::new(setup.banks), Fabric::open(&setup.fabric)?);
        let quiet_before_waiting = DRAIN_CYCLES + u64::from(settings.memory_latency);
        Ok(Self { units, banks, fabric, settings, socket, quiet_before_waiting, waited: None })
    }

    /// Simulates until a fault or a request to end, and returns the event that says which.
    pub fn run(&mut self, commands: &Receiver<Command>) -> Event {
        loop {
            if let Err(last) = self.run_edges(commands) {
                return last;
            }
        }
    }

    pub fn close(self) -> Vec<UnitFigures> {
        self.units.into_iter().map(Unit::close).collect()
    }

    fn run_edges(&mut self, commands: &Receiver<Command>) -> Step {
        while let Ok(command) = commands.try_recv() {
            self.execute(command)?;
        }
        if !self.units.iter().any(Unit::has_work) {
            self.pause_if_quiet(commands)?;
        }
        let stepped = (0..EDGES).try_for_each(|_| self.step());
        self.send_events();
        stepped
    }

    fn step(&mut self) -> Step {
        let time = self.units.iter().map(Unit::next_edge).min().unwrap_or(0);
        for unit in &mut self.units {
            unit.sample(time, &self.banks, &self.fabric).map_err(|violation| unit.fault(&violation))?;
        }
        self.units
            .iter_mut()
            .try_for_each(|unit| unit.tick(time, &self.fabric).map_err(|violation| unit.fault(&violation)))
    }

    fn send_events(&mut self) {
        for event in self.units.iter_mut().flat_map(|unit| unit.events.drain(..)) {
            event.send(self.socket);
        }
    }

    /// Says whether the command needs the clock.
    fn execute(&mut self, command: Command) -> Step<bool> {
        let number = match command {
            Command::End => return Err(Event::Ended),
            Command::Buffer { address, region } => {
                self.banks.set(address, region);
                return Ok(false);
            }
            Command::Write { unit, .. }
            | Command::Read { unit, .. }
            | Command::Start { unit }
            | Command::Describe { unit } => unit,
        };
        let Some(unit) = self.units.iter_mut().find(|unit| unit.setup.number == number) else { return Ok(false) };
        match command {
            Command::Write { offset, value, .. } => unit.ask(Access::Write(offset, value)),
            Command::Read { offset, .. } => unit.ask(Access::Read(offset)),
            Command::Start { .. } => unit.launch(),
            _ => {
                Event::State { unit: number, what: unit.describe(&self.fabric) }.send(self.socket);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Stops the clock if nothing has happened for long enough, until something may.
    fn pause_if_quiet(&mut self, commands: &Receiver<Command>) -> Step {
        let quiet_cycles = self.units.iter().map(Unit::quiet_cycles).min().unwrap_or(0);
        let latency = u64::from(self.settings.memory_latency);
        if quiet_cycles < DRAIN_CYCLES + latency {
            // The wait brought nothing and the kernel then moved by itself, so it was only computing. Allow it
            // longer next time.
            if self.waited.take() == Some(true) {
                self.quiet_before_waiting = self.quiet_before_waiting.saturating_mul(4);
            }
            return Ok(());
        }
        let is_working = self.units.iter().any(|unit| unit.is_launched() || unit.is_free_running());
        if is_working && quiet_cycles < self.settings.stall_limit.saturating_add(latency) {
            if self.waited.is_none() && quiet_cycles >= self.quiet_before_waiting && self.may_wait_for_outside() {
                self.waited = Some(!self.sleep(commands, OUTSIDE_WAIT)?);
            }
            return Ok(());
        }
        if let Some(unit) = self.units.iter().find(|unit| unit.is_launched())
            && !self.may_wait_for_outside()
        {
            let others = self.units.iter().filter(|other| other.setup.number != unit.setup.number);
            let others: String =
                others.map(|other| format!("\n  {} {}", other.setup.name, other.describe(&self.fabric))).collect();
            let remedy = "if it only computes for that long, raise --stall-limit";
            let detail = format!("{}; {remedy}{others}", unit.waits(&self.fabric));
            return Err(unit.fault(&Violation { did: "stopped making progress".to_owned(), detail }));
        }
        // The card's watchdog sees the other kernels too, and decides whether this is a deadlock.
        self.set_wait(Some(Wait::Polling));
        self.sleep(commands, Duration::MAX)?;
        self.set_wait(None);
        self.waited = None;
        if !self.units.iter().any(Unit::has_work) {
            self.units.iter_mut().for_each(Unit::mark_active);
        }
        Ok(())
    }

    /// Whether what the units wait for could be the host, or a kernel that is not simulated here.
    fn may_wait_for_outside(&self) -> bool {
        let is_outside = |number: usize| {
            let peer = self.units.iter().find(|unit| unit.setup.number == number);
            peer.is_none_or(|peer| !peer.is_launched() && !peer.is_free_running())
        };
        let mut blocked = self.units.iter().flat_map(|unit| &unit.streams).filter(|port| port.is_blocked(&self.fabric));
        blocked.any(|port| port.link.peer.as_ref().is_some_and(|&(peer, _)| is_outside(peer)))
            || self.units.iter().any(Unit::is_managed_by_host)
    }

    /// Stops the clock until a command needs it or a link moves, and returns `true`. Returns `false` if `limit`
    /// passes first.
    fn sleep(&mut self, commands: &Receiver<Command>, limit: Duration) -> Step<bool> {
        let (started, before) = (Instant::now(), self.progress());
        let has_links = self.units.iter().any(|unit| !unit.streams.is_empty());
        if self.units.iter().flat_map(|unit| &unit.streams).any(|port| port.has_become_ready(&self.fabric)) {
            return Ok(true);
        }
        while let Some(left) = limit.checked_sub(started.elapsed()) {
            let pause = if has_links { (started.elapsed() / 8).clamp(MIN_LINK_POLL, MAX_LINK_POLL) } else { left };
            let needs_clock = match commands.recv_timeout(pause) {
                Ok(command) => self.execute(command)?,
                Err(_) => false,
            };
            if needs_clock || self.progress() != before {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Changes whenever a link moves or grows.
    fn progress(&self) -> u64 {
        let rings = self.units.iter().flat_map(|unit| &unit.streams).map(|port| port.link.ring);
        rings.map(|ring| ring.progress(&self.fabric) + u64::from(ring.limit(&self.fabric))).sum()
    }

    fn set_wait(&self, wait: Option<Wait>) {
        for unit in &self.units {
            unit.setup.status.set_unit_wait(&self.fabric, wait);
        }
    }
}
