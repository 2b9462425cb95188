//! Runs the ways of doing one benchmark in turn, and sums up their figures.

use std::time::Instant;

use serde::Serialize;
use xclhost::{Device, DeviceKind, Devices};
use xclhost_base::{Result, bail};

use super::error::BenchError;
use crate::workloads;

/// One comparison. The figures are medians.
#[derive(Debug, Serialize)]
pub struct Row {
    /// What was measured.
    pub name: &'static str,
    /// The unit of the three figures. Only for `ms` and `us` is less better.
    pub unit: &'static str,
    /// Our way.
    pub value: f64,
    /// The best of the plain ways.
    pub plain: f64,
    /// What the link or the memory allows, where that was measured.
    pub limit: Option<f64>,
    /// How many times better than plain ours is.
    pub speedup: f64,
    /// How near the limit ours is, where 1 is at it.
    pub share_of_limit: Option<f64>,
    /// The interquartile range of ours, over its median.
    pub spread: f64,
    /// The same for the plain way.
    pub plain_spread: f64,
}

/// What the benchmarks share.
pub struct Bench<'a> {
    pub devices: &'a Devices,
    rounds: usize,
    /// Whether the device is emulated or a CPU, and so gets less work.
    is_slow: bool,
    /// The device that the plain way runs on.
    pub device: Device,
}

/// One way of doing a benchmark's work once, which gives its figure.
pub type Way<'a> = &'a mut dyn FnMut() -> Result<f64>;

impl<'a> Bench<'a> {
    /// Each way runs once to warm up, and then `rounds` times.
    pub fn new(devices: &'a mut Devices, rounds: usize) -> Result<Self> {
        devices.declare_elementwise("krnl_VectorMult", "size");
        devices.declare_elementwise("VectorMul", "n");
        let device = devices.kernel("krnl_VectorMult")?.devices().swap_remove(0);
        let is_slow = device.emulation().is_some() || device.kind() == DeviceKind::Cpu;
        Ok(Self { devices, rounds, is_slow, device })
    }

    /// `usual` on real hardware, and `small` elsewhere.
    pub fn size(&self, usual: usize, small: usize) -> usize {
        if self.is_slow { small } else { usual }
    }

    /// Runs each way in turn for every round, and sums up their figures.
    pub fn compare(
        &self,
        unit: &'static str,
        ours: Way<'_>,
        plains: &mut [Way<'_>],
        mut limit: Option<Way<'_>>,
    ) -> Result<Row> {
        let (mut own, mut limits, mut others) = (Vec::new(), Vec::new(), vec![Vec::new(); plains.len()]);
        for _ in 0..=self.rounds {
            for (plain, samples) in plains.iter_mut().zip(&mut others) {
                samples.push(plain()?);
            }
            own.push(ours()?);
            if let Some(limit) = &mut limit {
                limits.push(limit()?);
            }
        }
        let better = |a: f64, b: f64| if matches!(unit, "ms" | "us") { b / a } else { a / b };
        let ((value, spread), limit) = (summary(own), limit.map(|_| summary(limits).0));
        let best = others.into_iter().map(summary).max_by(|a, b| better(a.0, b.0).total_cmp(&1.0));
        let (plain, plain_spread) = best.unwrap_or_default();
        let (speedup, share_of_limit) = (better(value, plain), limit.map(|limit| better(value, limit)));
        Ok(Row { name: "", unit, value, plain, limit, speedup, share_of_limit, spread, plain_spread })
    }
}

/// The median and the relative interquartile range of all but the first sample, which is cold.
fn summary(mut samples: Vec<f64>) -> (f64, f64) {
    let warm = &mut samples[1..];
    warm.sort_by(f64::total_cmp);
    let quantile = |share: f64| {
        let at = share * (warm.len() - 1) as f64;
        warm[at as usize] * (1.0 - at.fract()) + warm[at.ceil() as usize] * at.fract()
    };
    (quantile(0.5), (quantile(0.75) - quantile(0.25)) / quantile(0.5))
}

pub fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64())
}

/// It is an error if any element is not as expected.
pub fn check<T: Copy + PartialEq + std::fmt::Debug>(
    array: &'static str,
    actual: &[T],
    expected: impl Fn(usize) -> T,
) -> Result<()> {
    match workloads::compare(array, actual, expected) {
        Some(mismatch) => bail!(BenchError::WrongResult(mismatch)),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_cold_sample_does_not_count() {
        assert_eq!(super::summary(vec![99.0, 5.0, 1.0, 4.0, 2.0, 3.0]), (3.0, 2.0 / 3.0));
        assert_eq!(super::summary(vec![99.0, 1.0, 3.0]).0, 2.0);
    }
}
