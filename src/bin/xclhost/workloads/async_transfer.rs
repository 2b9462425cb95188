//! Launches that alternate between two buffers while one of them is read back, with no waiting.

use std::time::Instant;

use xclhost::{Devices, Result};

use super::check::compare;
use super::outcome::{Figure, Outcome, Verdict};
use super::settings::{Settings, WorkItems};

pub(super) const KERNELS: [&str; 1] = ["factorial"];
pub(super) const WORK_ITEMS: WorkItems = WorkItems { count: "n", per_item: 1, group: 256 };

/// By default the longest product has this many factors, whatever the size.
const FACTORS: u32 = 128;
const ARRAYS: [&str; 2] = ["buffer 0: out", "buffer 1: out"];

pub(super) fn run(devices: &Devices, settings: &Settings) -> Result<Outcome> {
    let kernel = devices.kernel(KERNELS[0])?;
    settings.on_each(&kernel, |device| {
        let (size, launches) = if device.emulation().is_some() { (10, 1) } else { (1 << 23, 256) };
        let (size, launches) = (settings.size.unwrap_or(size), settings.launches.unwrap_or(launches) as usize);
        let divisor = settings.divisor.unwrap_or(size.div_ceil(FACTORS)).max(1);
        let factorials = factorials(size / divisor);
        let expected = |id: usize| factorials[id / divisor as usize];

        let mut slot = settings.slot(&kernel, device)?;
        let mut buffers = Vec::new();
        for _ in 0..launches.min(2) {
            let mut buffer = slot.output::<u32>("out", size as usize)?;
            buffer.write()?.iter_mut().enumerate().for_each(|(id, poison)| *poison = !expected(id));
            buffers.push(buffer.lend());
        }

        let started = Instant::now();
        let mut last_read = None;
        for launch in 0..launches {
            slot.enqueue((&mut buffers[launch % 2], size, divisor))?;
            if launch % 2 == 1 || launch + 1 == launches {
                last_read = Some(slot.download(&mut buffers[0])?);
            }
        }
        if let Some(read) = last_read {
            read.wait()?;
        }
        let time = started.elapsed();

        let mut mismatch = None;
        for (buffer, array) in buffers.into_iter().zip(ARRAYS) {
            mismatch = mismatch.or(compare(array, &buffer.wait()?.read()?, expected));
        }
        let gigabytes = launches.div_ceil(2) as f64 * 4.0 * f64::from(size) / 1e9;
        let figures = vec![
            Figure { name: "time", value: time.as_secs_f64(), unit: "s" },
            Figure::rate("to host", gigabytes, "GB/s", time),
        ];
        Ok(Verdict { device: device.clone(), size, mismatch, figures })
    })
}

/// For each limit up to `last`, the wrapping product of every `i` with `1 <= i < limit`.
pub fn factorials(last: u32) -> Vec<u32> {
    let step = |product: &mut u32, limit: u32| {
        *product = product.wrapping_mul(limit.saturating_sub(1).max(1));
        Some(*product)
    };
    (0..=last).scan(1, step).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_factorials_wrap() {
        let factorials = super::factorials(40);
        assert_eq!(factorials[..6], [1, 1, 1, 2, 6, 24]);
        assert_eq!([factorials[14], factorials[34], factorials[35]], [1_932_053_504, 1 << 31, 0]);
    }
}
