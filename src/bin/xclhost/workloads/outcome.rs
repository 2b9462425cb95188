//! How a workload went.

use std::time::Duration;

use xclhost::Device;

use super::check::Mismatch;

/// How a workload went.
#[derive(Debug)]
pub enum Outcome {
    /// It ran, with a verdict for each device.
    Ran(Vec<Verdict>),
    /// It cannot run on the one device that there is.
    Skipped(Device, &'static str),
}

/// How a workload went on one device.
#[derive(Debug)]
pub struct Verdict {
    /// The device.
    pub device: Device,
    /// The elements in each checked array.
    pub size: u32,
    /// The first wrong element, if there was one.
    pub mismatch: Option<Mismatch>,
    /// What was measured.
    pub figures: Vec<Figure>,
}

/// One measurement.
#[derive(Debug, serde::Serialize)]
pub struct Figure {
    /// What was measured.
    pub name: &'static str,
    /// The amount.
    pub value: f64,
    /// Its unit.
    pub unit: &'static str,
}

impl Figure {
    pub fn milliseconds(name: &'static str, time: Duration) -> Self {
        Self { name, value: time.as_secs_f64() * 1e3, unit: "ms" }
    }

    pub fn rate(name: &'static str, amount: f64, unit: &'static str, time: Duration) -> Self {
        Self { name, value: amount / time.as_secs_f64().max(1e-9), unit }
    }
}
