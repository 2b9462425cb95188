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
    /// The unit of the figures. Only for `ms` and `us` is less better.
    pub unit: &'static str,
    /// Our way.
    pub value: f64,
    /// The best of the plain ways.
    pub plain: f64,
    /// The best of the expert's ways, where there are any.
    pub expert: Option<f64>,
    /// The lower of the next two, where either was measured.
    pub limit: Option<f64>,
    /// What the link or the device's memory allows.
    pub transfer_limit: Option<f64>,
    /// What the host's cores allow, if they only fill and check.
    pub host_limit: Option<f64>,
    /// How many times better than plain ours is.
    pub speedup: f64,
    /// How many times better than the expert's it is.
    pub speedup_over_expert: Option<f64>,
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
type Way<'a> = Box<dyn FnMut() -> Result<f64> + 'a>;

/// What a way stands for. Where several have one role, the one with the best median counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Ours,
    /// A launch for each piece of work, with nothing overlapped.
    Plain,
    /// Raw calls that batch, pin and overlap by hand.
    Expert,
    TransferLimit,
    HostLimit,
}

/// The ways of doing one benchmark.
#[derive(Default)]
pub struct Ways<'a>(Vec<(Role, Way<'a>)>);

impl<'a> Ways<'a> {
    pub fn add(&mut self, role: Role, way: impl FnMut() -> Result<f64> + 'a) {
        self.0.push((role, Box::new(way)));
    }
}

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
    pub fn compare(&self, unit: &'static str, Ways(mut ways): Ways<'_>) -> Result<Row> {
        let mut samples: Vec<_> = ways.iter().map(|(role, _)| (*role, Vec::new())).collect();
        for _ in 0..=self.rounds {
            for ((_, way), (_, samples)) in ways.iter_mut().zip(&mut samples) {
                samples.push(way()?);
            }
        }
        for (role, samples) in &samples {
            log::debug!("{role:?}: {} {unit}", summary(samples.clone()).0);
        }
        Ok(Row::of(unit, &samples))
    }
}

impl Row {
    fn of(unit: &'static str, samples: &[(Role, Vec<f64>)]) -> Self {
        let better = |a: f64, b: f64| if matches!(unit, "ms" | "us") { b / a } else { a / b };
        let by_merit = |a: &f64, b: &f64| better(*a, *b).total_cmp(&1.0);
        let best = |role: Role| {
            let ways = samples.iter().filter(|(other, _)| *other == role);
            ways.map(|(_, samples)| summary(samples.clone())).max_by(|a, b| by_merit(&a.0, &b.0))
        };
        let [(value, spread), (plain, plain_spread)] =
            [Role::Ours, Role::Plain].map(|role| best(role).unwrap_or_default());
        let [expert, transfer_limit, host_limit] =
            [Role::Expert, Role::TransferLimit, Role::HostLimit].map(|role| best(role).map(|(median, _)| median));
        let limit = transfer_limit.into_iter().chain(host_limit).min_by(by_merit);
        Self {
            name: "",
            unit,
            value,
            plain,
            expert,
            limit,
            transfer_limit,
            host_limit,
            speedup: better(value, plain),
            speedup_over_expert: expert.map(|expert| better(value, expert)),
            share_of_limit: limit.map(|limit| better(value, limit)),
            spread,
            plain_spread,
        }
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

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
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
    use super::Role::{Expert, HostLimit, Ours, Plain, TransferLimit};
    use super::Row;

    #[test]
    fn the_best_way_of_each_role_counts_and_the_lower_limit() {
        let figures = [
            (Ours, 8.0),
            (Plain, 1.0),
            (Plain, 2.0),
            (Expert, 4.0),
            (TransferLimit, 5.0),
            (TransferLimit, 20.0),
            (HostLimit, 10.0),
        ];
        let samples = figures.map(|(role, figure)| (role, vec![figure; 2]));
        let rate = Row::of("GB/s", &samples);
        assert_eq!((rate.speedup, rate.speedup_over_expert), (4.0, Some(2.0)));
        assert_eq!((rate.transfer_limit, rate.limit, rate.share_of_limit), (Some(20.0), Some(10.0), Some(0.8)));
        let time = Row::of("ms", &samples);
        assert_eq!((time.plain, time.transfer_limit, time.limit), (1.0, Some(5.0), Some(10.0)));
    }

    #[test]
    fn the_cold_sample_does_not_count() {
        assert_eq!(super::summary(vec![99.0, 5.0, 1.0, 4.0, 2.0, 3.0]), (3.0, 2.0 / 3.0));
        assert_eq!(super::summary(vec![99.0, 1.0, 3.0]).0, 2.0);
    }
}
