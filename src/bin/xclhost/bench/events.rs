//! Many small events of `krnl_VectorMult`. Every way fills and checks each one, on the clock.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use xclhost::{Buffer, DeviceKind, Kernel, Out, Pipeline, Slot};
use xclhost_base::Result;

use super::limits::Limits;
use super::plain::{Command, PlainHost, Scalar};
use super::rounds::{Bench, Row, check, seconds};
use crate::workloads::in_threads;

pub const KERNEL: &str = "krnl_VectorMult";
pub const WORDS: usize = 4096;
const GROUP: usize = 256;

/// Fills an event with values that no earlier one had, so that a stale result cannot pass.
fn fill(a: &mut [u32], b: &mut [u32]) {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local!(static RNG: std::cell::RefCell<fastrand::Rng> = fastrand::Rng::with_seed(THREADS.fetch_add(1, Ordering::Relaxed)).into());
    let mut rng = RNG.with_borrow_mut(fastrand::Rng::fork);
    for (a, b) in a.iter_mut().zip(b) {
        let bits = rng.u64(..);
        (*a, *b) = (bits as u32, (bits >> 32) as u32);
    }
}

fn verify(a: &[u32], b: &[u32], out: &[u32]) -> Result<()> {
    // This form has no branch, so it is vectorised. The other finds the place.
    let wrong = a.iter().zip(b).zip(out).fold(0, |wrong, ((a, b), out)| wrong | (a.wrapping_mul(*b) ^ out));
    if wrong == 0 { Ok(()) } else { check("out", out, |i| a[i].wrapping_mul(b[i])) }
}

/// The events a second of a thread for each of `states`, which each run `events`.
fn rate<S: Send>(states: &mut [S], events: usize, event: impl Fn(&mut S) -> Result<()> + Sync) -> Result<f64> {
    let total = states.len() * events;
    let spans = in_threads(states, |state| {
        let started = Instant::now();
        (0..events).try_for_each(|_| event(state)).map(|()| started..Instant::now())
    })?;
    let whole = spans.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    Ok(whole.map_or(0.0, |whole| total as f64 / (whole.end - whole.start).as_secs_f64()))
}

/// A kernel object, a queue and three mapped buffers for each thread, spread over the compute units.
pub fn plain_hosts(kernel: &Kernel, threads: usize, words: usize) -> Result<Vec<PlainHost>> {
    let buffers = ["in1", "in2", "out"].map(|name| (name, 4 * words));
    let scalars = [("size", Scalar::Count(words))];
    (0..threads).map(|_| PlainHost::new(kernel.slot()?, &kernel.signature(), &buffers, &scalars)).collect()
}

pub fn plain_launch(host: &mut PlainHost, words: usize) -> Result<()> {
    host.run(&mut [Command::Upload(&[0, 1]), Command::Launch(words, GROUP), Command::Download(2)])
}

fn plain_event(host: &mut PlainHost) -> Result<()> {
    let [a, b] = host.host();
    fill(a, b);
    let words = a.len();
    plain_launch(host, words)?;
    let [a, b, out] = host.host();
    verify(a, b, out)
}

pub type Buffers = [Buffer<u32>; 3];

pub fn buffers(slot: &Slot, words: usize) -> Result<Buffers> {
    Ok([slot.input("in1", words)?, slot.input("in2", words)?, slot.output("out", words)?])
}

/// As many events as the buffers hold, in one launch.
fn our_events(slot: &mut Slot, [a, b, out]: &mut Buffers) -> Result<()> {
    a.write()?.chunks_mut(WORDS).zip(b.write()?.chunks_mut(WORDS)).for_each(|(a, b)| fill(a, b));
    slot.run((&*a, &*b, &mut *out, a.len()))?;
    verify(&a.read()?, &b.read()?, &out.read()?)
}

pub(super) fn streamed(bench: &Bench<'_>) -> Result<Row> {
    let kernel = bench.devices.kernel(KERNEL)?;
    let in_a_job = if bench.device.kind() == DeviceKind::Card { 32 } else { 128 };
    let (jobs, events) = (bench.size(1000, 20), bench.size(2400, 160));
    let mut pipeline = Pipeline::new(&kernel, |slot| buffers(slot, in_a_job * WORDS))?;
    let mut ours = || {
        let time = seconds(|| pipeline.run(0..jobs, |slot, buffers, _| our_events(slot, buffers), Ok))?;
        Ok((jobs * in_a_job) as f64 / time)
    };
    let mut plains = Vec::new();
    for threads in [1, 2, 4, 8, 16] {
        let mut hosts = plain_hosts(&kernel, threads, WORDS)?;
        plains.push(move || rate(&mut hosts, events / threads, plain_event));
    }
    let mut limits = Limits::new(bench, bench.size(32 << 20, 1 << 20))?;
    let plains = &mut plains.iter_mut().map(|plain| plain as _).collect::<Vec<_>>();
    bench.compare("events/s", &mut ours, plains, Some(&mut || Ok(limits.up()? / (8 * WORDS) as f64)))
}

/// Threads that each wait for their event.
fn coalesced(bench: &Bench<'_>, threads: usize, words: usize) -> Result<Row> {
    let kernel = bench.devices.kernel(KERNEL)?;
    let (elementwise, mut hosts) = (kernel.elementwise()?, plain_hosts(&kernel, threads, words)?);
    let mut arrays = vec![[vec![0; words], vec![0; words], vec![0; words]]; threads];
    let event = |[a, b, out]: &mut [Vec<u32>; 3]| {
        fill(a, b);
        elementwise.run((&a[..], &b[..], Out(out), words))?;
        verify(a, b, out)
    };
    let events = bench.size(2400, 320) / threads;
    let mut plain = || rate(&mut hosts, events, plain_event);
    bench.compare("events/s", &mut || rate(&mut arrays, 8 * events, event), &mut [&mut plain], None)
}

pub(super) fn waiting(bench: &Bench<'_>) -> Result<Row> {
    coalesced(bench, 16, WORDS)
}

pub(super) fn small(bench: &Bench<'_>) -> Result<Row> {
    coalesced(bench, 64, 256)
}

pub(super) fn alone(bench: &Bench<'_>) -> Result<Row> {
    let (kernel, events) = (bench.devices.kernel(KERNEL)?, bench.size(2000, 100));
    let mut hosts = plain_hosts(&kernel, 1, WORDS)?;
    let mut slot = kernel.slot()?;
    slot.set_timed(false)?;
    let mut own = [(buffers(&slot, WORDS)?, slot)];
    let mut ours = || rate(&mut own, events, |(buffers, slot)| our_events(slot, buffers));
    bench.compare("events/s", &mut ours, &mut [&mut || rate(&mut hosts, events, plain_event)], None)
}
