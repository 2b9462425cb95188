//! The sizes and limits that the workloads run with.

use std::time::Duration;

use xclhost::{Device, Kernel, Result, Slot, Target};
use xclhost_base::bail;

use super::error::WorkloadError;
use super::outcome::{Outcome, Verdict};

/// How a workload's OpenCL C shares out its elements.
pub struct WorkItems {
    /// The argument that counts the elements.
    pub count: &'static str,
    pub per_item: usize,
    pub group: usize,
}

/// The options of `xclhost validate`. Each that is not set has a default, which is smaller in `hw_emu`.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Elements in each array, or for `migration` on each device.
    pub size: Option<u32>,
    /// Threads for each device, in `vector-mult`.
    pub threads: Option<u32>,
    /// Events for each thread in `vector-mult`, and launches in `async-transfer`.
    pub launches: Option<u32>,
    /// The divisor of `async-transfer`.
    pub divisor: Option<u32>,
    /// The index of the one device to use.
    pub index: Option<usize>,
    /// The limit on each wait.
    pub timeout: Option<Duration>,
}

impl Settings {
    pub fn devices(&self, kernel: &Kernel) -> Result<Vec<Device>> {
        let all = kernel.devices();
        let chosen: Vec<Device> =
            all.iter().filter(|device| self.index.is_none_or(|index| index == device.index())).cloned().collect();
        if chosen.is_empty() {
            bail!(WorkloadError::NotOnChosenDevice {
                kernel: kernel.name().to_owned(),
                holders: all.iter().map(Device::to_string).collect()
            });
        }
        Ok(chosen)
    }

    pub fn slot(&self, kernel: &Kernel, device: &Device) -> Result<Slot> {
        let mut slot = kernel.slot_on(device)?;
        slot.set_timeout(self.timeout);
        Ok(slot)
    }

    pub fn size(&self, device: &Device, usual: u32) -> u32 {
        self.size.unwrap_or(if is_simulated(device) { 100 } else { usual })
    }

    /// Runs `check` on one device after another.
    pub fn on_each(&self, kernel: &Kernel, check: impl Fn(&Device) -> Result<Verdict>) -> Result<Outcome> {
        self.devices(kernel)?.iter().map(check).collect::<Result<_>>().map(Outcome::Ran)
    }
}

/// Whether the device simulates RTL, which under Vitis takes seconds a launch.
pub fn is_simulated(device: &Device) -> bool {
    device.emulation() == Some(Target::HwEmu)
}
