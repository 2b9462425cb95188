//! One simulated compute unit: its model, its clocks, its ports and its launches.
//!
//! As the scheduler in a card's shell does, this polls the control register until a launch is
//! done. So a launch's cycles do not depend on how often the host looks.

use std::io;
use std::ops::RangeInclusive;
use std::path::Path;

use xclhost_xclbin::blueprint::{Control, Port, PortKind, Role};

use super::address_check::AddressCheck;
use super::banks::Banks;
use super::channel::{Checked, Cycle, Violation, Warning, violation};
use super::control_port::{Access, Answer, ControlPort};
use super::control_protocol::ControlProtocol;
use super::memory_port::MemoryPort;
use super::model::{Model, Signal};
use super::protocol::{Event, UnitSetup};
use super::stream_port::StreamPort;
use super::write_order;
use crate::control_bits::START;
use crate::fabric::{Fabric, Side};
use crate::simulation::{Settings, UnitFigures};

/// Reset lasts this many cycles of the slowest clock, and as many pass before the ports are served.
const RESET_CYCLES: u64 = 32;
/// For a free-running unit, a gap in its traffic that is longer than this is not counted as working time.
const PAUSE_CYCLES: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    /// The start is waiting behind other accesses.
    Requested,
    Running,
    /// The kernel is done, and its last writes are on their way.
    Ending,
}

/// What a warning is about. Only the first on each subject is shown.
#[derive(Clone, Copy)]
enum Subject {
    ControlPort,
    ControlProtocol,
    EarlyRead,
    EarlyDone,
    MemoryPort(usize),
}

impl Subject {
    fn number(self) -> u64 {
        match self {
            Self::ControlPort => 0,
            Self::ControlProtocol => 1,
            Self::EarlyRead => 2,
            Self::EarlyDone => 3,
            Self::MemoryPort(number) => 4 + number as u64,
        }
    }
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
    /// The events that the testbench has yet to send.
    pub events: Vec<Event>,
    model: Model,
    waveform_cycles: RangeInclusive<u64>,
    /// Its clocks. All its ports use the first.
    clocks: Vec<Clock>,
    /// Each reset pin, and whether it is active when high.
    resets: Vec<(Signal, bool)>,
    /// The time at which reset ends.
    reset_end: u64,
    time: u64,
    control: Option<ControlPort>,
    protocol: ControlProtocol,
    memories: Vec<MemoryPort>,
    has_read_early: bool,
    now: Cycle,
    phase: Phase,
    /// The last cycle in which data moved, and the last in which anything happened.
    last_move: u64,
    last_event: u64,
    figures: UnitFigures,
}

impl Unit {
    pub fn new(setup: UnitSetup, card: usize, settings: &Settings, scratch: &Path) -> io::Result<Self> {
        let rtl = match &setup.kernel.rtl {
            Some(rtl) if !setup.hertz.is_empty() => rtl,
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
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
                        AddressCheck { unit: setup.name.clone(), port: name.clone(), pointers },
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
            now: Cycle {
                cycle: 0,
                origin: 0,
                seed: settings.seed,
                pressure: settings.back_pressure,
                latency: settings.memory_latency.into(),
            },
            protocol: ControlProtocol::new(setup.kernel.control),
            has_read_early: false,
            setup,
            streams,
            events: Vec::new(),
            model,
            waveform_cycles: settings.waveform_cycles.clone(),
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
        for (pin, is_high) in &self.resets {
            pin.set_high(*is_high);
        }
        self.settle()?;
        self.model.record(0);
        Ok(())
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
    pub fn quiet_cycles(&self) -> u64 {
        self.now.cycle - self.last_event
    }

    pub fn mark_active(&mut self) {
        self.last_event = self.now.cycle;
    }

    /// Queues an access to the control port. Without such a port, reads give 0 and writes are dropped.
    pub fn ask(&mut self, access: Access) {
        if let Access::Write(offset, value) = access {
            for port in &mut self.memories {
                port.addresses.note_register(offset, value);
            }
        }
        match (&mut self.control, access) {
            (Some(control), _) => control.queue.push_back(access),
            (None, Access::Read(_)) => self.events.push(Event::Value { unit: self.setup.number, value: 0 }),
            (None, _) => {}
        }
    }

    pub fn launch(&mut self) {
        self.phase = Phase::Requested;
        self.mark_active();
    }

    pub fn next_edge(&self) -> u64 {
        self.clocks.iter().map(|clock| clock.next_edge).min().unwrap_or(u64::MAX)
    }

    /// Whether the ports are served at this time: at a rising edge of their clock, after reset.
    fn is_served(&self, time: u64) -> bool {
        self.clocks[0].next_edge == time && !self.clocks[0].pin.is_high() && time >= 2 * self.reset_end
    }

    /// Samples the kernel's outputs just before this time, if the ports' clock is about to rise.
    pub fn sample(&mut self, time: u64, banks: &Banks, fabric: &Fabric) -> Checked {
        self.time = time;
        if !self.is_served(time) {
            return Ok(());
        }
        self.now.cycle += 1;
        let (mut moved, now) = (false, self.now);
        for number in 0..self.memories.len() {
            moved |= self.memories[number].sample(banks, &now)?;
            if let Some(warning) = self.memories[number].warning.take() {
                self.warn(Subject::MemoryPort(number), warning);
            }
        }
        if !self.has_read_early
            && let Some(warning) =
                self.memories.iter().find_map(|port| write_order::early_read(port, &self.memories, banks))
        {
            self.has_read_early = true;
            self.warn(Subject::EarlyRead, warning);
        }
        let pause = now.cycle - self.last_move;
        let was_paused = self.is_free_running() && (self.last_move == 0 || pause > PAUSE_CYCLES + now.latency);
        for port in &mut self.streams {
            if was_paused {
                port.starving = 0;
            }
            moved |= port.sample(fabric)?;
        }
        if moved {
            if self.is_free_running() {
                self.figures.cycles += if was_paused { 1 } else { pause };
            }
            (self.last_move, self.last_event) = (now.cycle, now.cycle);
        }
        if let Some(control) = &mut self.control
            && let Some(answer) = control.sample(&now)?
        {
            self.handle_answer(&answer);
        }
        if matches!(self.phase, Phase::Requested | Phase::Ending)
            && self.control.as_ref().is_none_or(ControlPort::is_idle)
        {
            self.advance()?;
        }
        Ok(())
    }

    fn handle_answer(&mut self, answer: &Answer) {
        if let Some(signal) = answer.error_signal {
            let detail = format!("{signal} shows an error for {}; on a card that trips the firewall", answer.access);
            self.warn(Subject::ControlPort, Warning { did: "refused an access", detail });
        }
        match answer.access {
            Access::Read(offset) => {
                if offset == 0 {
                    self.protocol.note_host_read(answer.value);
                }
                self.events.push(Event::Value { unit: self.setup.number, value: answer.value });
            }
            Access::Write(..) if self.is_launched() || self.is_free_running() => self.mark_active(),
            Access::Write(..) => {}
            Access::Poll => self.handle_poll(answer.value),
        }
    }

    fn handle_poll(&mut self, value: u32) {
        let age = self.now.cycle - self.now.origin;
        let outcome = self.protocol.poll(value, age, self.last_move > self.now.origin);
        if let Some(warning) = outcome.warning {
            self.warn(Subject::ControlProtocol, warning);
        }
        if outcome.ends_launch {
            self.phase = Phase::Ending;
            self.figures.add_launch(age);
            if let Some(warning) = write_order::early_done(&self.memories) {
                self.warn(Subject::EarlyDone, warning);
            }
        }
        for access in outcome.accesses {
            self.mark_active();
            self.ask(access);
        }
    }

    /// Begins a launch that was requested, or ends one whose last writes have arrived. Each launch takes the next
    /// seed.
    fn advance(&mut self) -> Checked {
        if self.phase == Phase::Requested {
            (self.phase, self.now.origin) = (Phase::Running, self.now.cycle);
            self.now.seed = self.now.seed.wrapping_add(self.figures.launches.min(1));
            for port in &mut self.streams {
                port.starving = 0;
            }
            self.protocol.start()?;
            self.ask(Access::Write(0, START));
        } else if !self.memories.iter().any(MemoryPort::is_writing) {
            self.phase = Phase::Idle;
            self.events.push(Event::Done { unit: self.setup.number });
        }
        Ok(())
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
            for port in &mut self.memories {
                port.drive(&self.now)?;
            }
            for port in &mut self.streams {
                port.drive(fabric, &self.now);
            }
            if let Some(control) = &mut self.control {
                control.drive(self.phase == Phase::Running, &self.now);
            }
        } else if self.now.cycle == 0 && time >= self.reset_end {
            for (pin, is_high) in &self.resets {
                pin.set_high(!is_high);
            }
        }
        // A waveform should show the new inputs now. Without one, they can wait until the falling edge settles the
        // model.
        if self.is_recording() {
            self.settle()?;
            self.model.record(time);
        }
        Ok(())
    }

    /// Whether the present cycle goes in a waveform. The time between launches counts as cycle 0.
    fn is_recording(&self) -> bool {
        let cycle = || match self.phase {
            Phase::Running | Phase::Ending => self.now.cycle - self.now.origin,
            _ if self.is_free_running() => self.now.cycle,
            Phase::Idle | Phase::Requested => 0,
        };
        self.model.has_waveform() && self.waveform_cycles.contains(&cycle())
    }

    fn settle(&self) -> Checked {
        self.model.settle(self.time).or_else(|did| violation(&did, String::new()))
    }

    fn warn(&mut self, subject: Subject, Warning { did, detail }: Warning) {
        self.events.push(Event::Warning {
            unit: self.setup.number,
            subject: subject.number(),
            what: format!("{did} {}: {detail}", self.when()),
        });
    }

    /// The present cycle in words, with what the user needs to find it again.
    fn when(&self) -> String {
        let mut notes = Vec::new();
        if self.now.pressure > 0 {
            notes.push(format!("seed {}", self.now.seed));
        }
        if self.is_recording() {
            notes.push(format!("{:.3} ns in the waveform", self.time as f64 / 1e3));
        }
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        match self.phase {
            Phase::Running | Phase::Ending => {
                format!("at cycle {} of its launch{notes}", self.now.cycle - self.now.origin)
            }
            Phase::Idle | Phase::Requested => format!("at cycle {} after reset{notes}", self.now.cycle),
        }
    }

    /// Says how long no data has moved, and what its ports are waiting for.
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

    /// What it is doing. This completes the sentence "the unit ...".
    pub fn describe(&self, fabric: &Fabric) -> String {
        match self.phase {
            Phase::Idle if !self.is_free_running() && self.figures.launches == 0 => "has not been launched".to_owned(),
            Phase::Idle if !self.is_free_running() => "has finished, and has not been launched again".to_owned(),
            _ => format!("is {}: {}", self.when(), self.waits(fabric)),
        }
    }

    pub fn fault(&self, Violation { did, detail }: &Violation) -> Event {
        let detail = if detail.is_empty() { String::new() } else { format!(": {detail}") };
        Event::Fault { unit: Some(self.setup.number), what: format!("{did} {}{detail}", self.when()) }
    }

    /// Finishes the waveform.
    pub fn close(mut self) -> UnitFigures {
        if self.phase == Phase::Running {
            self.figures.add_launch(self.now.cycle - self.now.origin);
        }
        // A viewer shows nothing of a change at the very end.
        if self.is_recording() {
            self.model.record(self.time + self.clocks[0].half_period);
        }
        self.model.close();
        let memories = self.memories.into_iter().map(|port| port.figures);
        UnitFigures {
            ports: memories.chain(self.streams.into_iter().map(|port| port.figures)).collect(),
            ..self.figures
        }
    }
}
