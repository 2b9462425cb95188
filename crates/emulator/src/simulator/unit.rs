//! One simulated compute unit: its model, its clocks, its ports and its launches.
//!
//! As the scheduler in a card's shell does, this polls the control register until a launch is
//! done. So a launch's cycles do not depend on how often the host looks.

use std::io;
use std::path::Path;

use xclhost_xclbin::blueprint::{Control, Port, PortKind, Role};

use super::banks::Banks;
use super::channel::{Breach, Checked, Moment, breach};
use super::control_port::{Access, Answer, ControlPort};
use super::memory_port::MemoryPort;
use super::model::{Model, Signal};
use super::protocol::{Event, UnitSetup};
use super::reach::Reach;
use super::stream_port::StreamPort;
use crate::control_bits::{CONTINUE, DONE, IDLE, START};
use crate::fabric::{Fabric, Side};
use crate::simulation::{Settings, UnitFigures};

/// Reset lasts this many cycles of the slowest clock, and as many pass before the ports are served.
const RESET_CYCLES: u64 = 32;
/// XRT takes idle for done. It cannot look as soon as we can, before idle has had time to fall.
const IDLE_DELAY: u64 = 256;
/// A unit with no launches is at rest, and not at work, in a pause longer than this.
const REST_CYCLES: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    /// The start is waiting behind other accesses.
    Asked,
    Running,
    /// The kernel is done, and its last writes are on their way.
    Ending,
}

struct Clock {
    pin: Signal,
    /// Both in picoseconds.
    half_period: u64,
    next_edge: u64,
}

pub(super) struct Unit {
    pub setup: UnitSetup,
    pub streams: Vec<StreamPort>,
    /// For the bench to send.
    pub events: Vec<Event>,
    model: Model,
    /// The ports are on the first.
    clocks: Vec<Clock>,
    resets: Vec<(Signal, bool)>,
    /// The time at which reset ends.
    reset_end: u64,
    time: u64,
    control: Option<ControlPort>,
    memories: Vec<MemoryPort>,
    now: Moment,
    phase: Phase,
    /// The last cycle in which data moved, and the last in which anything happened.
    last_move: u64,
    last_event: u64,
    figures: UnitFigures,
}

impl Unit {
    pub fn new(setup: UnitSetup, card: usize, settings: &Settings, scratch: &Path) -> io::Result<Self> {
        let rtl = setup.kernel.rtl.as_ref().filter(|_| !setup.hertz.is_empty()).ok_or(io::ErrorKind::InvalidData)?;
        let waveform = settings
            .waveform
            .as_ref()
            .map(|drafts| drafts.join(format!("{}-{}.fst", std::process::id(), setup.number)));
        let model = Model::open(&setup.library, rtl, &setup.name, waveform.as_deref(), scratch)?;
        let clock = |(pin, &hertz): (&String, &u64)| {
            let half_period = (5e11 / hertz.max(1) as f64).round().max(1.0) as u64;
            Clock { pin: model.pin(pin), half_period, next_edge: half_period }
        };
        let clocks: Vec<Clock> = rtl.clocks.iter().zip(&setup.hertz).map(clock).collect();
        let (mut control, mut memories, mut streams) = (None, Vec::new(), Vec::new());
        for Port { name, kind, .. } in &rtl.ports {
            let link = setup.streams.iter().find(|link| link.port == *name).cloned();
            match kind {
                PortKind::Control(_) => control = Some(ControlPort::new(&model, name)),
                PortKind::Memory => {
                    let own = setup
                        .kernel
                        .parameters
                        .iter()
                        .filter(|found| matches!(found.role, Role::Buffer { .. }) && found.port == *name);
                    let pointers = own.map(|parameter| (parameter.clone(), 0)).collect();
                    memories.push(MemoryPort::new(
                        &model,
                        Reach { unit: setup.name.clone(), port: name.clone(), pointers },
                    ));
                }
                PortKind::StreamIn => streams.extend(link.map(|link| StreamPort::new(&model, link, Side::Reader))),
                PortKind::StreamOut => streams.extend(link.map(|link| StreamPort::new(&model, link, Side::Writer))),
            }
        }
        let clock_mhz = Some(setup.hertz[0] as f64 / 1e6);
        Ok(Self {
            figures: UnitFigures { clock_mhz, waveform, ..UnitFigures::new(card, &setup.kernel, &setup.name) },
            resets: rtl.resets.iter().map(|(pin, is_high)| (model.pin(pin), *is_high)).collect(),
            reset_end: clocks.iter().map(|clock| 2 * clock.half_period * RESET_CYCLES).max().unwrap_or(0),
            now: Moment {
                cycle: 0,
                origin: 0,
                seed: settings.seed,
                pressure: settings.back_pressure,
                latency: settings.memory_latency.into(),
            },
            setup,
            streams,
            events: Vec::new(),
            model,
            clocks,
            time: 0,
            control,
            memories,
            phase: Phase::Idle,
            last_move: 0,
            last_event: 0,
        })
    }

    /// Runs the model's `initial` blocks.
    pub fn power_up(&mut self) -> Checked {
        self.resets.iter().for_each(|(pin, is_high)| pin.set_high(*is_high));
        self.settle().map(|()| self.model.record(0))
    }

    pub fn is_launched(&self) -> bool {
        self.phase != Phase::Idle
    }

    pub fn is_free_running(&self) -> bool {
        self.setup.kernel.control == Control::FreeRunning
    }

    /// Whether the host runs it through its registers.
    pub fn is_managed_by_host(&self) -> bool {
        self.is_free_running() && self.control.is_some()
    }

    /// Whether it must have cycles, even if no data moves.
    pub fn has_work(&self) -> bool {
        self.time < 2 * self.reset_end || self.control.as_ref().is_some_and(|control| control.has_work(&self.now))
    }

    /// The cycles since anything happened.
    pub fn quiet(&self) -> u64 {
        self.now.cycle - self.last_event
    }

    pub fn rouse(&mut self) {
        self.last_event = self.now.cycle;
    }

    pub fn ask(&mut self, access: Access) {
        if let Access::Write(offset, value) = access {
            self.memories.iter_mut().for_each(|port| port.reach.note_register(offset, value));
        }
        match (&mut self.control, access) {
            (Some(control), _) => control.queue.push_back(access),
            (None, Access::Read(_)) => self.events.push(Event::Value { unit: self.setup.number, value: 0 }),
            (None, _) => {}
        }
    }

    pub fn launch(&mut self) {
        self.phase = Phase::Asked;
        self.rouse();
    }

    pub fn next_edge(&self) -> u64 {
        self.clocks.iter().map(|clock| clock.next_edge).min().unwrap_or(u64::MAX)
    }

    /// Whether the ports are served at this time: at a rising edge of their clock, after reset.
    fn is_served(&self, time: u64) -> bool {
        self.clocks[0].next_edge == time && !self.clocks[0].pin.is_high() && time >= 2 * self.reset_end
    }

    /// Takes what the kernel shows just before this time.
    pub fn sample(&mut self, time: u64, banks: &Banks, fabric: &Fabric) -> Checked {
        self.time = time;
        if !self.is_served(time) {
            return Ok(());
        }
        self.now.cycle += 1;
        let (mut moved, now) = (false, self.now);
        for number in 0..self.memories.len() {
            moved |= self.memories[number].sample(banks, &now)?;
            if let Some(what) = self.memories[number].warning.take() {
                self.warn(number as u64 + 1, &what);
            }
        }
        let pause = now.cycle - self.last_move;
        let was_at_rest = self.is_free_running() && (self.last_move == 0 || pause > REST_CYCLES + now.latency);
        for port in &mut self.streams {
            port.starving *= u64::from(!was_at_rest);
            moved |= port.sample(fabric)?;
        }
        if moved {
            if self.is_free_running() {
                self.figures.cycles += if was_at_rest { 1 } else { pause };
            }
            (self.last_move, self.last_event) = (now.cycle, now.cycle);
        }
        if let Some(answer) = self.control.as_mut().map(|control| control.sample(&now)).transpose()?.flatten() {
            self.take(&answer);
        }
        if matches!(self.phase, Phase::Asked | Phase::Ending) && self.control.as_ref().is_none_or(ControlPort::is_idle)
        {
            self.advance();
        }
        Ok(())
    }

    fn take(&mut self, answer: &Answer) {
        if let Some(signal) = answer.refusal {
            self.warn(
                0,
                &format!(
                    "refused an access: {signal} shows an error for {}; on a card that trips the firewall",
                    answer.access
                ),
            );
        }
        let is_idle = answer.value & (START | IDLE) == IDLE && self.now.cycle - self.now.origin > IDLE_DELAY;
        let is_chained = self.setup.kernel.control == Control::Chain;
        match answer.access {
            Access::Read(_) => self.events.push(Event::Value { unit: self.setup.number, value: answer.value }),
            Access::Write(..) if self.is_launched() || self.is_free_running() => self.rouse(),
            Access::Poll if answer.value & DONE != 0 || (is_idle && !is_chained) => {
                self.phase = Phase::Ending;
                self.figures.add_launch(self.now.cycle - self.now.origin);
                if is_chained {
                    self.ask(Access::Write(0, CONTINUE));
                }
            }
            _ => {}
        }
    }

    /// Begins or ends a launch. Each takes the next seed.
    fn advance(&mut self) {
        if self.phase == Phase::Asked {
            (self.phase, self.now.origin) = (Phase::Running, self.now.cycle);
            self.now.seed = self.now.seed.wrapping_add(self.figures.launches.min(1));
            self.streams.iter_mut().for_each(|port| port.starving = 0);
            self.ask(Access::Write(0, START));
        } else if !self.memories.iter().any(MemoryPort::is_writing) {
            self.phase = Phase::Idle;
            self.events.push(Event::Done { unit: self.setup.number });
        }
    }

    /// Moves the clocks that have an edge at this time, and then the kernel's inputs.
    pub fn tick(&mut self, time: u64, fabric: &Fabric) -> Checked {
        let (is_served, mut has_edge) = (self.is_served(time), false);
        for clock in self.clocks.iter_mut().filter(|clock| clock.next_edge == time) {
            clock.pin.set_high(!clock.pin.is_high());
            clock.next_edge += clock.half_period;
            has_edge = true;
        }
        if !has_edge {
            return Ok(());
        }
        self.settle()?;
        if is_served {
            self.memories.iter_mut().try_for_each(|port| port.drive(&self.now))?;
            self.streams.iter_mut().for_each(|port| port.drive(fabric, &self.now));
            self.control.iter_mut().for_each(|control| control.drive(self.phase == Phase::Running, &self.now));
        } else if self.now.cycle == 0 && time >= self.reset_end {
            self.resets.iter().for_each(|(pin, is_high)| pin.set_high(!is_high));
        }
        // Otherwise the new inputs take effect at the falling edge, which is as good.
        if self.model.is_recording() {
            self.settle()?;
            self.model.record(time);
        }
        Ok(())
    }

    fn settle(&self) -> Checked {
        self.model.settle(self.time).or_else(|did| breach(&did, String::new()))
    }

    fn warn(&mut self, subject: u64, what: &str) {
        let (did, detail) = what.split_once(": ").unwrap_or((what, ""));
        self.events.push(Event::Warning {
            unit: self.setup.number,
            subject,
            what: format!("{did} {}: {detail}", self.when()),
        });
    }

    fn when(&self) -> String {
        let mut notes = Vec::new();
        if self.now.pressure > 0 {
            notes.push(format!("seed {}", self.now.seed));
        }
        if self.model.is_recording() {
            notes.push(format!("{:.3} ns in the waveform", self.time as f64 / 1e3));
        }
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        match self.phase {
            Phase::Running | Phase::Ending => {
                format!("at cycle {} of its launch{notes}", self.now.cycle - self.now.origin)
            }
            Phase::Idle | Phase::Asked => format!("at cycle {} after reset{notes}", self.now.cycle),
        }
    }

    /// What is unfinished on its ports.
    pub fn waits(&self, fabric: &Fabric) -> String {
        let mut waits: Vec<String> = self.memories.iter().flat_map(MemoryPort::waits).collect();
        waits.extend(self.streams.iter().filter_map(|port| port.wait(fabric)));
        if waits.is_empty() && self.phase == Phase::Running {
            waits.push("ap_done is low".to_owned());
        }
        let since = self.now.cycle - self.last_move.max(self.now.origin);
        let moves =
            if since > 16 { format!("no data has moved for {since} cycles") } else { "data is moving".to_owned() };
        if waits.is_empty() { moves } else { format!("{moves}, and {}", waits.join(", and ")) }
    }

    /// Completes the sentence "the unit ...".
    pub fn doing(&self, fabric: &Fabric) -> String {
        match self.phase {
            Phase::Idle if !self.is_free_running() && self.figures.launches == 0 => "has not been launched".to_owned(),
            Phase::Idle if !self.is_free_running() => "has finished, and has not been launched again".to_owned(),
            _ => format!("is {}: {}", self.when(), self.waits(fabric)),
        }
    }

    pub fn fault(&self, Breach { did, detail }: &Breach) -> Event {
        let detail = if detail.is_empty() { String::new() } else { format!(": {detail}") };
        Event::Fault { unit: Some(self.setup.number), what: format!("{did} {}{detail}", self.when()) }
    }

    /// Finishes the waveform.
    pub fn close(mut self) -> UnitFigures {
        if self.phase == Phase::Running {
            self.figures.add_launch(self.now.cycle - self.now.origin);
        }
        // A viewer shows nothing of a change at the very end.
        self.model.record(self.time + self.clocks[0].half_period);
        self.model.close();
        let memories = self.memories.into_iter().map(|port| port.figures);
        UnitFigures {
            ports: memories.chain(self.streams.into_iter().map(|port| port.figures)).collect(),
            ..self.figures
        }
    }
}
