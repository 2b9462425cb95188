//! One buffer that visits every device, forward and then in reverse, and is added to on each.

use xclhost::{Buffer, Devices, Result, Slot};
use xclhost_base::bail;

use super::check::{Mismatch, compare};
use super::error::WorkloadError;
use super::outcome::{Outcome, Verdict};
use super::settings::{Settings, WorkItems};

pub(super) const KERNELS: [&str; 1] = ["migration_test"];
pub(super) const WORK_ITEMS: WorkItems = WorkItems { count: "num_items", per_item: 1, group: 64 };

pub(super) fn run(devices: &Devices, settings: &Settings) -> Result<Outcome> {
    run_with(devices, settings, |out, slot| out.move_to(slot, "out"))
}

/// The workload, with `hop` taking `out` to the next device's slot. A test leaves the move out.
pub fn run_with(
    devices: &Devices,
    settings: &Settings,
    hop: impl Fn(Buffer<f32>, &Slot) -> Result<Buffer<f32>>,
) -> Result<Outcome> {
    let kernel = devices.kernel(KERNELS[0])?;
    let devices = settings.devices(&kernel)?;
    if let [only] = &devices[..] {
        return Ok(Outcome::Skipped(only.clone(), "needs two devices, and has one"));
    }
    let size = settings.size(&devices[0], 1024);
    let items = size as usize;
    let total = items * devices.len();
    if u32::try_from(total).is_err() {
        bail!(WorkloadError::TooManyItems { items: total });
    }
    // These are exact in any order of multiplying and adding, and never 0, so a device that adds
    // nothing is caught although `out` must start at 0.
    let input = |i: usize| (i % items % 1024 + 1) as f32 / 4.0;

    let mut stops = Vec::new();
    for device in &devices {
        let slot = settings.slot(&kernel, device)?;
        let mut values = slot.input::<f32>("in", total)?;
        values.write()?.iter_mut().enumerate().for_each(|(i, value)| *value = input(i));
        stops.push((slot, values));
    }
    let mut out = stops[0].0.output::<f32>("out", total)?;
    for index in (0..stops.len()).chain((0..stops.len()).rev()) {
        let (slot, values) = &mut stops[index];
        if out.device() != slot.device() {
            out = hop(out, slot)?;
        }
        // This returns on the event of the download, so each hop follows the last.
        slot.run((&*values, &mut out, size, index))?;
    }

    let out = out.read()?;
    let verdicts = devices.into_iter().zip(out.chunks(items)).enumerate().map(|(index, (device, own))| {
        let mismatch = compare("out", own, |i| input(i) * (index + 1) as f32 * 2.0);
        Verdict {
            device,
            size,
            mismatch: mismatch.map(|found| Mismatch { index: index * items + found.index, ..found }),
            figures: Vec::new(),
        }
    });
    Ok(Outcome::Ran(verdicts.collect()))
}
