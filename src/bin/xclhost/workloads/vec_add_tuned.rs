//! The same sum again, by a kernel that suits the device's memory.

use xclhost::{Devices, Result};

use super::outcome::Outcome;
use super::settings::{Settings, WorkItems};
use super::vec_add;

pub(super) const KERNELS: [&str; 1] = ["vec_add_tuned"];
pub(super) const WORK_ITEMS: WorkItems = WorkItems { count: "N", per_item: 4, group: 256 };

pub(super) fn run(devices: &Devices, settings: &Settings) -> Result<Outcome> {
    vec_add::run_each(&[devices.kernel(KERNELS[0])?], &[("tuned", "vec_add_tuned: C")], settings)
}
