//! A compute unit: registers in front, and a worker process behind them. Each unit has its own
//! worker, so units run side by side and keep their own statics.

use std::collections::VecDeque;

use xclhost_base::Target;
use xclhost_xclbin::blueprint::{Control, Role};

use super::launch::Launch;
use super::memory::Memory;
use super::plan::UnitPlan;
use super::registers::{Effect, Registers};
use super::simulated::Simulated;
use crate::fabric::Fabric;
use crate::worker::{Note, Worker};

/// A launch, or why the arguments make none.
pub(super) type Start = Result<Launch, String>;

pub(super) struct Unit {
    pub registers: Registers,
    pub worker: Option<Worker>,
    /// Counts the workers, so that the notes of one that was ended are passed over.
    pub generation: u64,
    pub running: Option<Launch>,
    pub waiting: VecDeque<Start>,
    /// What the next round gets, if the unit restarts itself or is free-running.
    pub again: Option<Start>,
    /// How many more rounds must end before the outputs follow from the inputs.
    pub stale_rounds: u32,
    /// For a free-running unit, the count of rounds from which those are counted.
    pub rounds_seen: u32,
    /// The buffer arguments of a free-running unit that the host has yet to set.
    unset: Vec<usize>,
    /// The answers to [`Worker::ask_where`].
    pub traces: Vec<Note>,
    pub simulated: Simulated,
}

impl Unit {
    pub fn new(plan: &UnitPlan, memory: &Memory, mode: Target) -> Self {
        let parameters = plan.kernel.parameters.iter().enumerate();
        let buffers = parameters.filter(|(_, parameter)| matches!(parameter.role, Role::Buffer { .. }));
        let mut unit = Self {
            registers: Registers::new(plan.kernel.control == Control::Chain, plan.kernel.extras),
            worker: None,
            generation: 0,
            running: None,
            waiting: VecDeque::new(),
            again: None,
            stale_rounds: 1,
            rounds_seen: 0,
            unset: buffers.map(|(arg, _)| arg).filter(|_| !plan.is_rtl()).collect(),
            traces: Vec::new(),
            simulated: Simulated::default(),
        };
        unit.registers.expects_continue = mode == Target::HwEmu;
        if plan.is_free_running() && unit.unset.is_empty() {
            unit.again = Some(Launch::decode(plan, &unit.registers, memory));
        }
        unit
    }

    /// Says whether the write asks for the outputs in the mailbox.
    pub fn write(&mut self, plan: &UnitPlan, fabric: &Fabric, memory: &Memory, offset: usize, words: &[u32]) -> bool {
        if plan.is_free_running() {
            self.registers.store(offset, words);
            self.write_through(plan, fabric, offset, words);
            let written = offset as u64..(offset + 4 * words.len()) as u64;
            let last_word = |arg: usize| plan.kernel.parameters[arg].offset + 4;
            self.unset.retain(|&arg| !written.contains(&last_word(arg)));
            self.again = self.unset.is_empty().then(|| Launch::decode(plan, &self.registers, memory));
            (self.stale_rounds, self.rounds_seen) = (2, plan.setup.status.rounds(fabric));
            return false;
        }
        let Effect { starts, changes_inputs, asks_outputs } = self.registers.write(offset, words);
        if self.running.is_some() && !plan.kernel.extras.input_mailbox && !starts {
            self.write_through(plan, fabric, offset, words);
        }
        if starts {
            self.waiting.push_back(Launch::decode(plan, &self.registers, memory));
            self.stale_rounds = 1;
        } else if changes_inputs {
            self.stale_rounds = 2;
        }
        if (starts || changes_inputs) && self.registers.restarts() {
            self.again = Some(Launch::decode(plan, &self.registers, memory));
        }
        asks_outputs
    }

    /// A kernel that is running sees a change to a reference. A free-running one is called again
    /// and again, so it sees a change to a value too.
    fn write_through(&self, plan: &UnitPlan, fabric: &Fabric, offset: usize, words: &[u32]) {
        for (arg, parameter) in plan.kernel.parameters.iter().enumerate() {
            let Some(place) = plan.cell(arg).filter(|_| parameter.role == Role::Reference || plan.is_free_running())
            else {
                continue;
            };
            for (at, word) in (offset as u64..).step_by(4).zip(words) {
                if let Some(within) = at.checked_sub(parameter.offset).filter(|&within| within < parameter.size) {
                    fabric.write(place + within as usize, &word.to_le_bytes());
                }
            }
        }
    }

    /// Copies what the kernel has written to its references into their registers.
    pub fn collect_outputs(&mut self, plan: &UnitPlan, fabric: &Fabric) {
        for (arg, parameter) in plan.kernel.parameters.iter().enumerate() {
            if let Some(place) = plan.cell(arg).filter(|_| parameter.role == Role::Reference) {
                let mut bytes = vec![0; parameter.size as usize];
                fabric.read(place, &mut bytes);
                self.registers.set_output(parameter.offset, &bytes);
            }
        }
    }

    /// Ends the worker, and gives the launch that it was running.
    pub fn stop(&mut self, plan: &UnitPlan, fabric: &Fabric) -> Option<Launch> {
        (self.worker, self.simulated.simulator) = (None, None);
        self.generation += 1;
        plan.setup.status.reset(fabric);
        self.running.take().inspect(|launch| drop(launch.end()))
    }
}
