//! One large array there and back, with each leg timed to completion.

use xclhost::{Devices, Result};

use super::check::{compare, fill_random};
use super::outcome::{Figure, Outcome, Verdict};
use super::settings::{Settings, WorkItems};

pub(super) const KERNELS: [&str; 1] = ["VectorMul"];
pub(super) const WORK_ITEMS: WorkItems = WorkItems { count: "n", per_item: 1, group: 256 };

const VALUE: f32 = 10.0;

pub(super) fn run(devices: &Devices, settings: &Settings) -> Result<Outcome> {
    let kernel = devices.kernel(KERNELS[0])?;
    settings.on_each(&kernel, |device| {
        let size = settings.size(device, 1 << 23);
        let mut slot = settings.slot(&kernel, device)?;
        let mut src = slot.input::<f32>("src", size as usize)?;
        let mut dst = slot.output::<f32>("dst", size as usize)?;

        // The poison goes up with a launch of one element, so the timed upload is of `src` alone.
        // That launch leaves 0 in the first element, which is no more right than the poison.
        dst.write()?.fill(f32::NAN);
        slot.run((&src, VALUE, &mut dst, 1))?;

        fill_random(&mut src.write()?, 3);
        let timings = slot.run((&src, VALUE, &mut dst, size))?;
        let src = src.read()?;
        let mismatch = compare("dst", &dst.read()?, |i| src[i] * VALUE);
        let legs = [
            ("upload", timings.upload),
            ("compute", timings.compute),
            ("download", timings.download),
            ("total", timings.total),
        ];
        Ok(Verdict {
            device: device.clone(),
            size,
            mismatch,
            figures: legs.map(|(name, time)| Figure::milliseconds(name, time)).into(),
        })
    })
}
