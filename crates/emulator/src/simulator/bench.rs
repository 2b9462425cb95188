//! Runs the compute units of one simulator in step, and decides when the clock stops.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::banks::Banks;
use super::channel::Breach;
use super::control_port::Access;
use super::protocol::{Command, Event, Setup};
use super::unit::Unit;
use crate::fabric::{Fabric, Wait};
use crate::simulation::{Settings, UnitFigures};

/// The clock edges between looks at the commands.
const EDGES: usize = 32;
/// Besides the latency, the cycles that a unit gets to empty its pipeline when no launch is running.
const LINGER: u64 = 64;
/// The host and C++ kernels are far slower than a cycle. The clock waits for them this long, so
/// that their slowness is not counted as cycles.
const COURTESY: Duration = Duration::from_millis(50);
/// How often links to C++ kernels are looked at while the clock is stopped.
const NAPS: (Duration, Duration) = (Duration::from_micros(20), Duration::from_millis(20));

/// The error is the last thing to tell the card.
type Going<T = ()> = Result<T, Event>;

pub(super) struct Bench<'a> {
    units: Vec<Unit>,
    banks: Banks,
    fabric: Fabric,
    settings: Settings,
    socket: &'a UnixStream,
    /// The quiet cycles after which the clock waits for the outside.
    patience: u64,
    /// Set once it has waited in this quiet spell, and whether that was in vain.
    waited: Option<bool>,
}

impl<'a> Bench<'a> {
    pub fn new(setup: Setup, settings: Settings, socket: &'a UnixStream, run: &Path) -> io::Result<Self> {
        let (mut units, here) = (Vec::new(), std::env::current_dir());
        for unit in setup.units {
            let scratch = tempfile::tempdir_in(run)?;
            let mut unit = Unit::new(unit, setup.card, &settings, scratch.path())?;
            unit.power_up().map_err(|breach| io::Error::other(format!("{} {}", unit.setup.name, breach.did)))?;
            let _ = here.as_ref().map(std::env::set_current_dir);
            units.push(unit);
        }
        let (banks, fabric) = (Banks::new(setup.banks), Fabric::open(&setup.fabric)?);
        let patience = LINGER + u64::from(settings.memory_latency);
        Ok(Self { units, banks, fabric, settings, socket, patience, waited: None })
    }

    /// Gives the last thing to tell the card.
    pub fn run(&mut self, commands: &Receiver<Command>) -> Event {
        loop {
            if let Err(last) = self.turn(commands) {
                return last;
            }
        }
    }

    pub fn close(self) -> Vec<UnitFigures> {
        self.units.into_iter().map(Unit::close).collect()
    }

    fn turn(&mut self, commands: &Receiver<Command>) -> Going {
        while let Ok(command) = commands.try_recv() {
            self.obey(command)?;
        }
        if !self.units.iter().any(Unit::has_work) {
            self.rest(commands)?;
        }
        let stepped = (0..EDGES).try_for_each(|_| self.step());
        self.tell();
        stepped
    }

    fn step(&mut self) -> Going {
        let time = self.units.iter().map(Unit::next_edge).min().unwrap_or(0);
        for unit in &mut self.units {
            unit.sample(time, &self.banks, &self.fabric).map_err(|breach| unit.fault(&breach))?;
        }
        self.units.iter_mut().try_for_each(|unit| unit.tick(time, &self.fabric).map_err(|breach| unit.fault(&breach)))
    }

    fn tell(&mut self) {
        self.units.iter_mut().flat_map(|unit| unit.events.drain(..)).for_each(|event| event.send(self.socket));
    }

    /// Says whether the command needs the clock.
    fn obey(&mut self, command: Command) -> Going<bool> {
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
                Event::OrCannot { unit: number, what: unit.doing(&self.fabric) }.send(self.socket);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Stops the clock if nothing has happened for long enough, until something may.
    fn rest(&mut self, commands: &Receiver<Command>) -> Going {
        let quiet = self.units.iter().map(Unit::quiet).min().unwrap_or(0);
        let latency = u64::from(self.settings.memory_latency);
        if quiet < LINGER + latency {
            // The kernel has moved by itself, so it can be quiet for longer than we thought.
            if self.waited.take() == Some(true) {
                self.patience = self.patience.saturating_mul(4);
            }
            return Ok(());
        }
        let is_working = self.units.iter().any(|unit| unit.is_launched() || unit.is_free_running());
        if is_working && quiet < self.settings.stall_limit.saturating_add(latency) {
            if self.waited.is_none() && quiet >= self.patience && self.may_wait_for_outside() {
                self.waited = Some(!self.sleep(commands, COURTESY)?);
            }
            return Ok(());
        }
        if let Some(unit) = self.units.iter().find(|unit| unit.is_launched()).filter(|_| !self.may_wait_for_outside()) {
            let others = self.units.iter().filter(|other| other.setup.number != unit.setup.number);
            let others: String =
                others.map(|other| format!("\n  {} {}", other.setup.name, other.doing(&self.fabric))).collect();
            let remedy = "if it only computes for that long, raise --stall-limit";
            let detail = format!("{}; {remedy}{others}", unit.waits(&self.fabric));
            return Err(unit.fault(&Breach { did: "stopped making progress".to_owned(), detail }));
        }
        // The card's watchdog sees the other kernels too, and decides whether this is a deadlock.
        self.show(Some(Wait::Polling));
        self.sleep(commands, Duration::MAX)?;
        self.show(None);
        self.waited = None;
        if !self.units.iter().any(Unit::has_work) {
            self.units.iter_mut().for_each(Unit::rouse);
        }
        Ok(())
    }

    /// Whether what the units wait for could be the host, or a kernel that is not simulated here.
    fn may_wait_for_outside(&self) -> bool {
        let is_beyond_us = |number: usize| {
            let peer = self.units.iter().find(|unit| unit.setup.number == number);
            peer.is_none_or(|peer| !peer.is_launched() && !peer.is_free_running())
        };
        let mut blocked = self.units.iter().flat_map(|unit| &unit.streams).filter(|port| port.is_blocked(&self.fabric));
        blocked.any(|port| port.link.peer.as_ref().is_some_and(|&(peer, _)| is_beyond_us(peer)))
            || self.units.iter().any(Unit::is_managed_by_host)
    }

    /// Says whether a command or a link ended the sleep, and not the limit.
    fn sleep(&mut self, commands: &Receiver<Command>, limit: Duration) -> Going<bool> {
        let (started, before) = (Instant::now(), self.progress());
        let has_links = self.units.iter().any(|unit| !unit.streams.is_empty());
        if self.units.iter().flat_map(|unit| &unit.streams).any(|port| port.has_news(&self.fabric)) {
            return Ok(true);
        }
        while let Some(left) = limit.checked_sub(started.elapsed()) {
            let nap = if has_links { (started.elapsed() / 8).clamp(NAPS.0, NAPS.1) } else { left };
            if commands.recv_timeout(nap).map_or(Ok(false), |command| self.obey(command))? || self.progress() != before
            {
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

    fn show(&self, wait: Option<Wait>) {
        self.units.iter().for_each(|unit| unit.setup.status.show_alone(&self.fabric, wait));
    }
}
