//! The same sum by scalar and by vector access, each timed and checked on its own output.

use xclhost::{Devices, Kernel, Result};

use super::check::{compare, fill_random};
use super::outcome::{Figure, Outcome, Verdict};
use super::settings::{Settings, WorkItems};

pub(super) const KERNELS: [&str; 2] = ["vec_add_normal_io", "vec_add_vector_io"];
pub(super) const WORK_ITEMS: WorkItems = WorkItems { count: "N", per_item: 16, group: 128 };

/// For each kernel, the names of its figure and of its output.
const LABELS: [(&str, &str); 2] = [("scalar", "vec_add_normal_io: C"), ("vector", "vec_add_vector_io: C")];

pub(super) fn run(devices: &Devices, settings: &Settings) -> Result<Outcome> {
    run_each(&[devices.kernel(KERNELS[0])?, devices.kernel(KERNELS[1])?], &LABELS, settings)
}

pub(super) fn run_each(
    kernels: &[Kernel],
    labels: &[(&'static str, &'static str)],
    settings: &Settings,
) -> Result<Outcome> {
    let mut verdicts: Vec<Verdict> = Vec::new();
    // A manifest may put the two kernels on different cards, or wire them to different banks.
    for (kernel, &(figure, array)) in kernels.iter().zip(labels) {
        for device in settings.devices(kernel)? {
            let size = settings.size(&device, 1 << 24);
            let mut slot = settings.slot(kernel, &device)?;
            let mut a = slot.input::<f32>("A", size as usize)?;
            let mut b = slot.input::<f32>("B", size as usize)?;
            let mut c = slot.output::<f32>("C", size as usize)?;
            fill_random(&mut a.write()?, 1);
            fill_random(&mut b.write()?, 2);

            // The first launch warms up.
            slot.run((&a, &b, &mut c, size))?;
            c.write()?.fill(f32::NAN);
            let timings = slot.run((&a, &b, &mut c, size))?;
            let (a, b) = (a.read()?, b.read()?);
            let mismatch = compare(array, &c.read()?, |i| a[i] + b[i]);
            let figure = Figure::rate(figure, 12.0 * f64::from(size) / 1e9, "GB/s", timings.compute);
            match verdicts.iter_mut().find(|verdict| verdict.device == device) {
                Some(verdict) => {
                    verdict.figures.push(figure);
                    verdict.mismatch = verdict.mismatch.take().or(mismatch);
                }
                None => verdicts.push(Verdict { device, size, mismatch, figures: vec![figure] }),
            }
        }
    }
    Ok(Outcome::Ran(verdicts))
}
