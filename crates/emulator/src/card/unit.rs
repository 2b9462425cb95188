//! The state of one compute unit: its registers, the launch that it runs, and those that are queued.

use std::collections::VecDeque;

use xclhost_xclbin::blueprint::{Control, Role};

use super::backend::Backend;
use super::launch::Launch;
use super::memory::Memory;
use super::plan::UnitPlan;
use super::registers::{Effect, Registers};
use crate::fabric::Fabric;

/// A launch, or the fault that its arguments cause when its turn comes.
pub(super) type DecodedLaunch = Result<Launch, String>;

/// A *round* is one run of the kernel. A launch has one, unless the unit restarts itself.
pub(super) struct Unit {
    pub registers: Registers,
    pub running: Option<Launch>,
    pub queued: VecDeque<DecodedLaunch>,
    /// The arguments of the next round, if the unit restarts itself or is free-running.
    pub next_round: Option<DecodedLaunch>,
    /// How many more rounds must end before the outputs reflect the latest inputs.
    pub stale_rounds: u32,
    /// For a free-running unit, its count of rounds at the host's last write. `stale_rounds` count from there.
    pub rounds_at_last_write: u32,
    /// How often the unit has been stopped. A thread that waits for an answer gives up when this changes.
    pub stops: u64,
    /// The buffer arguments that the host must still set before a free-running unit can start.
    unset_buffers: Vec<usize>,
}

impl Unit {
    pub fn new(plan: &UnitPlan, backend: &dyn Backend, memory: &Memory, host_sends_continue: bool) -> Self {
        let mut unit = Self {
            registers: Registers::new(plan.kernel.control == Control::Chain, plan.kernel.extras),
            running: None,
            queued: VecDeque::new(),
            next_round: None,
            stale_rounds: 1,
            rounds_at_last_write: 0,
            stops: 0,
            unset_buffers: backend.required_buffers(plan.number),
        };
        unit.registers.expects_continue = host_sends_continue;
        if plan.is_free_running() && unit.unset_buffers.is_empty() {
            unit.next_round = Some(backend.decode_launch(plan.number, &unit.registers, memory));
        }
        unit
    }

    /// Applies a write to the registers, and queues a launch if it sets the start bit. Returns whether it asks
    /// for the outputs in the mailbox.
    pub fn write(
        &mut self,
        plan: &UnitPlan,
        backend: &dyn Backend,
        fabric: &Fabric,
        memory: &Memory,
        offset: usize,
        words: &[u32],
    ) -> bool {
        let decode = |registers: &Registers| backend.decode_launch(plan.number, registers, memory);
        if plan.is_free_running() {
            self.registers.store(offset, words);
            update_live_arguments(plan, fabric, offset, words);
            // An address counts as set once its upper word has been written.
            let written = offset as u64..(offset + 4 * words.len()) as u64;
            self.unset_buffers.retain(|&arg| !written.contains(&(plan.kernel.parameters[arg].offset + 4)));
            self.next_round = self.unset_buffers.is_empty().then(|| decode(&self.registers));
            // The round in progress may have read the old inputs, so one more must follow it.
            self.stale_rounds = 2;
            self.rounds_at_last_write = plan.status.rounds(fabric);
            return false;
        }
        let Effect { starts, changes_inputs, asks_outputs } = self.registers.write(offset, words);
        if self.running.is_some() && !plan.kernel.extras.input_mailbox && !starts {
            update_live_arguments(plan, fabric, offset, words);
        }
        if starts {
            self.queued.push_back(decode(&self.registers));
            self.stale_rounds = 1;
        } else if changes_inputs {
            self.stale_rounds = 2;
        }
        if (starts || changes_inputs) && self.registers.restarts() {
            self.next_round = Some(decode(&self.registers));
        }
        asks_outputs
    }

    /// Copies what the kernel has written to its reference arguments into their registers.
    pub fn collect_outputs(&mut self, plan: &UnitPlan, fabric: &Fabric) {
        for (arg, parameter) in plan.kernel.parameters.iter().enumerate() {
            if parameter.role == Role::Reference
                && let Some(place) = plan.value_offset(arg)
            {
                let mut bytes = vec![0; parameter.size as usize];
                fabric.read(place, &mut bytes);
                self.registers.set_output(parameter.offset, &bytes);
            }
        }
    }

    /// Ends the unit's process, and abandons the launch that it was running.
    pub fn stop(&mut self, plan: &UnitPlan, backend: &mut dyn Backend, fabric: &Fabric) {
        backend.stop();
        self.stops += 1;
        plan.status.reset(fabric);
        if let Some(launch) = self.running.take() {
            launch.end();
        }
    }
}

/// Passes a register write on to a kernel that is running. Any kernel sees a change to a reference argument.
/// A free-running kernel is called again and again, so it sees a change to a value too.
fn update_live_arguments(plan: &UnitPlan, fabric: &Fabric, offset: usize, words: &[u32]) {
    for (arg, parameter) in plan.kernel.parameters.iter().enumerate() {
        if parameter.role != Role::Reference && !plan.is_free_running() {
            continue;
        }
        let Some(place) = plan.value_offset(arg) else { continue };
        for (at, word) in (offset as u64..).step_by(4).zip(words) {
            if (parameter.offset..parameter.offset + parameter.size).contains(&at) {
                fabric.write(place + (at - parameter.offset) as usize, &word.to_le_bytes());
            }
        }
    }
}
