//! The same sum again, by a kernel that suits the device's memory.

use super::{Outcome, Settings, vec_add};
use crate::{Devices, Result};

pub(super) const KERNELS: [&str; 1] = ["vec_add_tuned"];
pub(super) const RANGE: (&str, usize, usize) = ("N", 4, 256);

pub(super) fn run(devices: &Devices, settings: &Settings) -> Result<Outcome> {
    vec_add::run_each(&[devices.kernel(KERNELS[0])?], &[("tuned", "vec_add_tuned: C")], settings)
}
