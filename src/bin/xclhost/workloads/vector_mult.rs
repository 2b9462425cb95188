//! Many small events from several threads, as a trigger or a reconstruction job sends them.

use std::time::{Duration, Instant};

use fastrand::Rng;
use xclhost::{Devices, Result, Slot};

use super::check::{Mismatch, compare};
use super::outcome::{Figure, Outcome, Verdict};
use super::settings::{Settings, WorkItems, is_simulated};
use super::threads::in_threads;

pub(super) const KERNELS: [&str; 1] = ["krnl_VectorMult"];
pub(super) const WORK_ITEMS: WorkItems = WorkItems { count: "size", per_item: 1, group: 256 };

/// By default a thread runs 64 events, or fewer if they are large.
const WORDS_FOR_A_THREAD: u32 = 64 * 4096;

pub(super) fn run(devices: &Devices, settings: &Settings) -> Result<Outcome> {
    let kernel = devices.kernel(KERNELS[0])?;
    let devices = settings.devices(&kernel)?;
    let size = settings.size(&devices[0], 4096);
    let (threads, events) =
        if is_simulated(&devices[0]) { (2, 1) } else { (4, (WORDS_FOR_A_THREAD / size.max(1)).clamp(1, 64)) };
    let (threads, events) = (settings.threads.unwrap_or(threads), settings.launches.unwrap_or(events));
    let slots = devices
        .iter()
        .flat_map(|device| (0..threads).map(|_| settings.slot(&kernel, device)))
        .collect::<Result<Vec<Slot>>>()?;

    // All the devices work at once.
    let results = in_threads((0..).zip(slots), |(seed, slot)| run_events(slot, size, events, seed))?;

    let verdicts = devices.into_iter().zip(results.chunks(threads as usize)).map(|(device, results)| {
        let time = results.iter().map(|(time, _)| *time).max().unwrap_or_default();
        let figures = vec![Figure::rate("throughput", f64::from(threads) * f64::from(events), "events/s", time)];
        Verdict { device, size, mismatch: results.iter().find_map(|(_, mismatch)| mismatch.clone()), figures }
    });
    Ok(Outcome::Ran(verdicts.collect()))
}

/// One thread's work, and how long it took. It stops at the first wrong event.
fn run_events(mut slot: Slot, size: u32, events: u32, seed: u64) -> Result<(Duration, Option<Mismatch>)> {
    let mut in1 = slot.input::<u32>("in1", size as usize)?;
    let mut in2 = slot.input::<u32>("in2", size as usize)?;
    let mut out = slot.output::<u32>("out", size as usize)?;
    let mut rng = Rng::with_seed(seed);
    let started = Instant::now();
    for _ in 0..events {
        for ((a, b), poison) in in1.write()?.iter_mut().zip(in2.write()?.iter_mut()).zip(out.write()?.iter_mut()) {
            (*a, *b) = (rng.u32(..), rng.u32(..));
            *poison = !a.wrapping_mul(*b);
        }
        slot.run((&in1, &in2, &mut out, size))?;
        let (a, b) = (in1.read()?, in2.read()?);
        if let Some(mismatch) = compare("out", &out.read()?, |i| a[i].wrapping_mul(b[i])) {
            return Ok((started.elapsed(), Some(mismatch)));
        }
    }
    Ok((started.elapsed(), None))
}
