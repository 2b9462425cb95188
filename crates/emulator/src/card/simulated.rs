//! The compute units that are RTL. Their registers are the simulation's, but for the control word
//! of one that has launches: the simulator starts those, and says when they are done.

use std::collections::BTreeMap;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use xclhost_xclbin::blueprint::Control;

use super::design::{Design, State};
use super::memory::Memory;
use super::plan::Plan;
use super::wording;
use crate::simulator::{Command, Event, Region, Setup, Simulator, StreamSetup, UnitSetup};

/// What a unit has if it is RTL.
#[derive(Default)]
pub(super) struct Simulated {
    /// Only the first RTL unit of a group has one, for them all.
    pub simulator: Option<Simulator>,
    /// The arguments of a launch that is queued, which the running one must not see.
    held: Vec<(u32, u32)>,
    value: Option<u32>,
    pub doing: Option<String>,
}

/// The buffers that the simulators have been told of, each with its id.
pub(super) type Shown = BTreeMap<u64, (u64, Region)>;

impl Plan {
    /// The unit that holds the simulator of this one.
    fn leader(&self, number: usize) -> usize {
        self.group_of(number).find(|&other| self.units[other].is_rtl()).unwrap_or(number)
    }

    fn simulation(&self, leader: usize, card: usize) -> Setup {
        let unit = |number: usize| {
            let plan = &self.units[number];
            let stream = |(&arg, &link): (&usize, &usize)| {
                let link = &self.links[link];
                let peer = if link.from == (number, arg) { link.to } else { link.from };
                let peer = link.is_connected().then(|| (peer.0, self.port_name(peer)));
                StreamSetup { port: plan.kernel.parameters[arg].port.clone(), ring: link.ring, peer }
            };
            UnitSetup {
                number,
                name: plan.name.clone(),
                kernel: plan.kernel.clone(),
                library: plan.setup.library.clone(),
                status: plan.setup.status,
                hertz: plan.hertz.clone(),
                streams: plan.ports.iter().map(stream).collect(),
            }
        };
        let units = self.group_of(leader).filter(|&number| self.units[number].is_rtl()).map(unit).collect();
        Setup { card, fabric: self.fabric.path(), banks: self.units[leader].banks.to_vec(), units }
    }
}

impl Design {
    /// Tells the simulators what has changed among the card's buffers.
    pub fn show_memory(&self, state: &mut State, memory: &Memory) {
        if !self.plan.units.iter().any(|unit| unit.is_rtl()) {
            return;
        }
        let State { shown, units, .. } = state;
        let tell = |address: u64, region: Option<&Region>| {
            let command = Command::Buffer { address, region: region.cloned() };
            units
                .iter()
                .filter_map(|unit| unit.simulated.simulator.as_ref())
                .for_each(|simulator| simulator.send(&command));
        };
        let freed: Vec<u64> = shown.keys().copied().filter(|address| !memory.buffers().contains_key(address)).collect();
        for address in freed {
            shown.remove(&address);
            tell(address, None);
        }
        for (&address, buffer) in memory.buffers() {
            if shown.get(&address).is_none_or(|(id, region)| (*id, region.size) != (buffer.id, buffer.size())) {
                let region = Region {
                    address,
                    path: buffer.path(),
                    offset: buffer.offset,
                    size: buffer.size(),
                    room: buffer.room,
                };
                tell(address, Some(&region));
                shown.insert(address, (buffer.id, region));
            }
        }
    }

    pub fn write_simulated(self: &Arc<Self>, state: &mut State, number: usize, offset: usize, words: &[u32]) {
        let (plan, unit) = (&self.plan.units[number], &mut state.units[number]);
        let writes = (offset as u32..).step_by(4).zip(words.iter().copied());
        unit.simulated.held.extend(writes.filter(|&(offset, _)| offset != 0 || plan.is_free_running()));
        if plan.kernel.control != Control::Chain || !unit.registers.is_busy() || unit.registers.restarts() {
            self.release_writes(state, number).unwrap_or_else(|what| self.fail(state, number, &what));
        }
    }

    pub fn read_simulated<'a>(
        self: &Arc<Self>,
        mut state: MutexGuard<'a, State>,
        number: usize,
        offset: usize,
    ) -> (u32, MutexGuard<'a, State>) {
        let generation = state.units[number].generation;
        if let Err(what) = self.command(&mut state, number, &Command::Read { unit: number, offset: offset as u32 }) {
            self.fail(&mut state, number, &what);
        }
        let is_awaited = |state: &mut State| {
            state.units[number].simulated.value.is_none() && state.units[number].generation == generation
        };
        state = self.wait_while(state, Duration::MAX, is_awaited);
        (state.units[number].simulated.value.take().unwrap_or(0), state)
    }

    /// Each error completes the sentence "the kernel ...".
    pub fn start_simulated(self: &Arc<Self>, state: &mut State, number: usize) -> Result<(), String> {
        self.release_writes(state, number)?;
        match self.plan.units[number].is_free_running() {
            true => self.simulator(state, number).map(drop),
            false => self.command(state, number, &Command::Start { unit: number }),
        }
    }

    /// Has the unit's simulator fill in [`Simulated::doing`], and says whether it has one.
    pub fn ask_simulated(&self, state: &mut State, number: usize) -> bool {
        state.units[number].simulated.doing = None;
        let simulator = state.units[self.plan.leader(number)].simulated.simulator.as_ref();
        simulator.inspect(|simulator| simulator.send(&Command::Describe { unit: number })).is_some()
    }

    fn release_writes(self: &Arc<Self>, state: &mut State, number: usize) -> Result<(), String> {
        let held = std::mem::take(&mut state.units[number].simulated.held);
        held.into_iter().try_for_each(|(offset, value)| {
            self.command(state, number, &Command::Write { unit: number, offset, value })
        })
    }

    fn command(self: &Arc<Self>, state: &mut State, number: usize, command: &Command) -> Result<(), String> {
        self.simulator(state, number).map(|simulator| simulator.send(command))
    }

    /// It starts when one of its units is first used.
    fn simulator<'a>(self: &Arc<Self>, state: &'a mut State, number: usize) -> Result<&'a Simulator, String> {
        let leader = self.plan.leader(number);
        let (unit, shown) = (&mut state.units[leader], &state.shown);
        let start = |generation: u64| -> std::io::Result<Simulator> {
            let simulator = Simulator::start(&self.plan.simulation(leader, self.reporter.card))?;
            let (design, events) = (self.clone(), simulator.events()?);
            std::thread::Builder::new().spawn(move || design.follow(leader, generation, events))?;
            for (&address, (_, region)) in shown {
                simulator.send(&Command::Buffer { address, region: Some(region.clone()) });
            }
            Ok(simulator)
        };
        let simulator = match unit.simulated.simulator.take() {
            Some(simulator) => simulator,
            None => start(unit.generation).map_err(|cause| format!("could not be started: {cause}"))?,
        };
        Ok(unit.simulated.simulator.insert(simulator))
    }

    fn follow(self: &Arc<Self>, leader: usize, generation: u64, events: impl Iterator<Item = Event>) {
        let current = || Some(self.lock()).filter(|state| state.units[leader].generation == generation);
        for event in events {
            let Some(mut state) = current() else { return };
            match event {
                Event::Value { unit, value } => state.units[unit].simulated.value = Some(value),
                Event::OrCannot { unit, what } => state.units[unit].simulated.doing = Some(what),
                Event::Done { unit } => {
                    // The simulator is there, so this cannot fail.
                    let _ = self.release_writes(&mut state, unit);
                    self.end_round(&mut state, unit);
                }
                Event::Warning { unit, subject, what } => {
                    self.reporter.warn_once((unit, subject, 0), || format!("{} {what}", self.plan.units[unit]))
                }
                Event::Fault { unit, what } => return self.fail(&mut state, unit.unwrap_or(leader), &what),
                Event::Ended => return,
            }
            drop(state);
            self.changed.notify_all();
        }
        let Some(mut state) = current() else { return };
        let ending = state.units[leader].simulated.simulator.as_mut().and_then(|simulator| simulator.end().ok());
        self.fail(&mut state, leader, &ending.map_or_else(|| "was lost".to_owned(), wording::ended));
    }
}
