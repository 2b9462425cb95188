//! The backend for RTL kernels. The RTL units that streams join share one simulator process, which starts when
//! one of them is first used.
//!
//! An RTL unit has registers of its own, so the host's accesses are passed to the simulator. The exception is
//! the control register of a unit that has launches. The model keeps that one: it tells the simulator to start
//! each launch, and the simulator says when the launch is done.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use xclhost_xclbin::blueprint::Control;

use super::inbox::{Inbox, Received};
use super::interface::{Backend, Event, Waker};
use crate::card::fault_messages;
use crate::card::launch::Launch;
use crate::card::memory::Memory;
use crate::card::plan::{Plan, StreamEnd};
use crate::card::registers::Registers;
use crate::card::reporter::{Reporter, WarningKey};
use crate::simulator::{self, Command, Region, Setup, Simulator, StreamSetup, UnitSetup};

pub(super) struct SimulatedKernels {
    plan: Arc<Plan>,
    units: BTreeMap<usize, SimulatedUnit>,
    /// The unit that is blamed when the simulator as a whole fails.
    first_unit: usize,
    reporter: Arc<Reporter>,
    waker: Waker,
    simulator: Option<Simulator>,
    inbox: Option<Inbox<simulator::Event>>,
    /// The buffers that the simulator has been told of, or will be when it starts: by address, each with its id.
    known_buffers: BTreeMap<u64, (u64, Region)>,
}

#[derive(Default)]
struct SimulatedUnit {
    /// Offsets and values that the host wrote for a queued launch, which the running launch must not see.
    deferred_writes: Vec<(u32, u32)>,
    /// The answer to [`Command::Read`].
    register_value: Option<u32>,
    /// The answer to [`Command::Describe`].
    state: Option<String>,
}

impl SimulatedKernels {
    pub fn new(plan: Arc<Plan>, units: &[usize], reporter: Arc<Reporter>, waker: Waker) -> Self {
        Self {
            plan,
            units: units.iter().map(|&unit| (unit, SimulatedUnit::default())).collect(),
            first_unit: units[0],
            reporter,
            waker,
            simulator: None,
            inbox: None,
            known_buffers: BTreeMap::new(),
        }
    }

    fn unit(&mut self, unit: usize) -> &mut SimulatedUnit {
        self.units.get_mut(&unit).expect("the image and the simulator name only this backend's units")
    }

    fn unit_setup(&self, number: usize) -> UnitSetup {
        let unit = &self.plan.units[number];
        let stream = |(&arg, &link): (&usize, &usize)| {
            let link = &self.plan.links[link];
            let peer = if link.from == (StreamEnd { unit: number, arg }) { link.to } else { link.from };
            let peer = link.is_connected().then(|| (peer.unit, self.plan.port_name(peer)));
            StreamSetup { port: unit.kernel.parameters[arg].port.clone(), ring: link.ring, peer }
        };
        UnitSetup {
            number,
            name: unit.name.clone(),
            kernel: unit.kernel.clone(),
            library: unit.library.clone(),
            status: unit.status,
            hertz: unit.hertz.clone(),
            streams: unit.links.iter().map(stream).collect(),
        }
    }

    fn start_simulator(&mut self) -> io::Result<Simulator> {
        let simulator = Simulator::start(&Setup {
            card: self.reporter.card,
            fabric: self.plan.fabric.path(),
            banks: self.plan.units[self.first_unit].banks.to_vec(),
            units: self.units.keys().map(|&unit| self.unit_setup(unit)).collect(),
        })?;
        self.inbox = Some(Inbox::new(simulator.events()?, self.waker.clone())?);
        for (&address, (_, region)) in &self.known_buffers {
            simulator.send(&Command::Buffer { address, region: Some(region.clone()) });
        }
        Ok(simulator)
    }

    /// The simulator, which is started if it is not running.
    fn simulator(&mut self) -> Result<&Simulator, String> {
        let simulator = match self.simulator.take() {
            Some(simulator) => simulator,
            None => self.start_simulator().map_err(|cause| fault_messages::not_started(&cause))?,
        };
        Ok(self.simulator.insert(simulator))
    }

    fn send_if_running(&self, command: &Command) {
        if let Some(simulator) = &self.simulator {
            simulator.send(command);
        }
    }

    fn send_deferred_writes(&mut self, unit: usize) -> Result<(), String> {
        for (offset, value) in std::mem::take(&mut self.unit(unit).deferred_writes) {
            self.simulator()?.send(&Command::Write { unit, offset, value });
        }
        Ok(())
    }
}

impl Backend for SimulatedKernels {
    fn required_buffers(&self, _: usize) -> Vec<usize> {
        Vec::new()
    }

    /// RTL reads its arguments from its own registers, and the simulator checks each address as it is used.
    fn decode_launch(&self, _: usize, _: &Registers, _: &Memory) -> Result<Launch, String> {
        Ok(Launch::default())
    }

    fn start(&mut self, unit: usize, _: &Launch, _: bool) -> Result<(), String> {
        self.send_deferred_writes(unit)?;
        let has_launches = !self.plan.units[unit].is_free_running();
        let simulator = self.simulator()?;
        if has_launches {
            simulator.send(&Command::Start { unit });
        }
        Ok(())
    }

    fn next_event(&mut self) -> Option<Event> {
        while let Received::Message(event) = self.inbox.as_ref()?.take()? {
            match event {
                simulator::Event::Value { unit, value } => self.unit(unit).register_value = Some(value),
                simulator::Event::State { unit, what } => self.unit(unit).state = Some(what),
                simulator::Event::Done { unit } => {
                    // This can fail only to start the simulator, which is running.
                    let _ = self.send_deferred_writes(unit);
                    return Some(Event::Done { unit });
                }
                simulator::Event::Warning { unit, subject, what } => {
                    let key = WarningKey { unit, place: subject, arg: None };
                    self.reporter.warn_once(key, || format!("{} {what}", self.plan.units[unit]));
                }
                simulator::Event::Fault { unit, what } => {
                    return Some(Event::Fault { unit: unit.unwrap_or(self.first_unit), what });
                }
                // It was asked to end, so the closing of its socket is no fault.
                simulator::Event::Ended => self.inbox = None,
            }
        }
        let what = fault_messages::process_ended(self.simulator.as_mut()?.end());
        Some(Event::Fault { unit: self.first_unit, what })
    }

    fn stop(&mut self) {
        self.inbox = None;
        self.simulator = None;
    }

    fn memory_changed(&mut self, memory: &Memory) {
        let buffers = memory.buffers();
        let freed: Vec<u64> = self.known_buffers.keys().copied().filter(|start| !buffers.contains_key(start)).collect();
        for address in freed {
            self.known_buffers.remove(&address);
            self.send_if_running(&Command::Buffer { address, region: None });
        }
        for (&address, buffer) in buffers {
            let (id, size) = (buffer.id, buffer.size());
            if self.known_buffers.get(&address).is_none_or(|(known, region)| (*known, region.size) != (id, size)) {
                let region = Region { address, path: buffer.path(), offset: buffer.offset, size, room: buffer.room };
                self.send_if_running(&Command::Buffer { address, region: Some(region.clone()) });
                self.known_buffers.insert(address, (id, region));
            }
        }
    }

    fn write_registers(&mut self, unit: usize, offset: usize, words: &[u32], before: &Registers) -> Result<(), String> {
        for (at, &word) in (offset..).step_by(4).zip(words) {
            if self.owns_register(unit, at) {
                self.unit(unit).deferred_writes.push((at as u32, word));
            }
        }
        let is_chained = self.plan.units[unit].kernel.control == Control::Chain;
        let is_for_queued_launch = is_chained && before.is_busy() && !before.restarts();
        if is_for_queued_launch { Ok(()) } else { self.send_deferred_writes(unit) }
    }

    fn owns_register(&self, unit: usize, offset: usize) -> bool {
        offset != 0 || self.plan.units[unit].is_free_running()
    }

    fn request_register(&mut self, unit: usize, offset: usize) -> Result<(), String> {
        self.simulator()?.send(&Command::Read { unit, offset: offset as u32 });
        Ok(())
    }

    fn take_register(&mut self, unit: usize) -> Option<u32> {
        self.unit(unit).register_value.take()
    }

    fn request_state(&mut self, unit: usize) {
        self.unit(unit).state = None;
        self.send_if_running(&Command::Describe { unit });
    }

    fn has_state(&self, unit: usize) -> bool {
        self.simulator.is_none() || self.units[&unit].state.is_some()
    }

    fn state(&self, unit: usize) -> Vec<String> {
        self.units[&unit].state.iter().cloned().collect()
    }

    fn thread_count(&self) -> usize {
        0
    }

    fn is_managed_by_host(&self, unit: usize) -> bool {
        let unit = &self.plan.units[unit];
        unit.is_free_running() && unit.links.is_empty()
    }

    fn is_cycle_accurate(&self) -> bool {
        true
    }

    fn maps_buffers(&self) -> bool {
        false
    }
}
