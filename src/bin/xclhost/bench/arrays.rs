//! Large arrays. Outputs are poisoned before each run and checked after it, off the clock.

use bytemuck::{cast_slice, cast_slice_mut};
use xclhost::{DeviceKind, Out};
use xclhost_base::Result;

use super::limits::{Limits, REPEATS};
use super::plain::{Command, PlainHost, Scalar};
use super::rounds::{Bench, Row, check, seconds};
use crate::workloads::{factorials, fill_random};

const FACTOR: f32 = 10.0;

fn scale_size(bench: &Bench<'_>) -> usize {
    bench.size(1 << 23, 1 << 21)
}

/// How many arrays a sample scales. On a GPU the first transfer after a pause costs some 0.1 ms more,
/// so a sample has as many as one of the link's. A card's bank might not hold them.
fn burst(bench: &Bench<'_>) -> usize {
    if bench.device.kind() == DeviceKind::Gpu { REPEATS } else { 1 }
}

/// The milliseconds that `work` takes to scale `src` into each array of `dst`.
fn scaled(src: &[f32], dst: &mut [f32], work: impl FnMut(&mut [f32]) -> Result<()>) -> Result<f64> {
    dst.fill(f32::NAN);
    let time = seconds(|| dst.chunks_mut(src.len()).try_for_each(work))?;
    dst.chunks(src.len()).try_for_each(|dst| check("dst", dst, |i| src[i] * FACTOR))?;
    Ok(time * 1e3 / (dst.len() / src.len()) as f64)
}

/// Ours runs on the given arrays. The plain way writes, launches and reads with arrays of its own.
fn scale(bench: &Bench<'_>, src: &mut [f32], dst: &mut [f32]) -> Result<Row> {
    let (kernel, n) = (bench.devices.kernel("VectorMul")?, src.len());
    fill_random(src, 3);
    let (from, mut to) = (src.to_vec(), dst.to_vec());
    let (src, elementwise) = (&*src, kernel.elementwise()?);
    let mut ours = || scaled(src, dst, |dst| elementwise.run((src, FACTOR, Out(dst), n)));

    let scalars = [("value", Scalar::Float(FACTOR)), ("n", Scalar::Count(n))];
    let mut host = PlainHost::new(
        kernel.slot_on(&bench.device)?,
        &kernel.signature(),
        &[("src", 4 * n), ("dst", 4 * n)],
        &scalars,
    )?;
    let mut plain = || {
        scaled(&from, &mut to, |to| {
            host.run(&mut [
                Command::Write(0, cast_slice(&from)),
                Command::Launch(n, 256),
                Command::Read(1, cast_slice_mut(to)),
            ])
        })
    };
    let mut limits = Limits::new(bench, 4 * n)?;
    bench.compare("ms", &mut ours, &mut [&mut plain], Some(&mut || Ok(4e3 * n as f64 / limits.both_ways()?)))
}

pub(super) fn scale_pinned(bench: &Bench<'_>) -> Result<Row> {
    let (slot, n) = (bench.devices.kernel("VectorMul")?.slot_on(&bench.device)?, scale_size(bench));
    let (mut src, mut dst) = (slot.input::<f32>("src", n)?, slot.output::<f32>("dst", burst(bench) * n)?);
    scale(bench, &mut src.write()?, &mut dst.write()?)
}

pub(super) fn scale_ordinary(bench: &Bench<'_>) -> Result<Row> {
    scale(bench, &mut vec![0.0; scale_size(bench)], &mut vec![0.0; burst(bench) * scale_size(bench)])
}

pub(super) fn async_transfer(bench: &Bench<'_>) -> Result<Row> {
    let (n, pairs) = (bench.size(1 << 23, 1 << 18), bench.size(128, 4));
    let divisor = n / 128;
    let products = factorials(128);
    let expected = |id: usize| products[id / divisor];
    let poison = |out: &mut [u32]| out.iter_mut().enumerate().for_each(|(id, value)| *value = !expected(id));
    let gigabytes = (pairs * 4 * n) as f64 / 1e9;

    let kernel = bench.devices.kernel("factorial")?;
    let mut slot = kernel.slot_on(&bench.device)?;
    let scalars = [("n", Scalar::Count(n)), ("divisor", Scalar::Count(divisor))];
    let mut host = PlainHost::new(kernel.slot_on(&bench.device)?, &kernel.signature(), &[("out", 4 * n); 2], &scalars)?;
    let mut plain = || {
        poison(host.host::<1, _>()[0]);
        host.run(&mut [Command::Upload(&[0])])?;
        let launch = |buffer| [Command::Bind { argument: 0, buffer }, Command::Launch(n, 256)];
        let pair = |_| launch(0).into_iter().chain(launch(1)).chain([Command::Download(0)]);
        let mut script: Vec<_> = (0..pairs).flat_map(pair).collect();
        let time = seconds(|| host.run(&mut script))?;
        check("out", host.host::<1, u32>()[0], expected).map(|()| gigabytes / time)
    };

    let (mut kept, mut other) = (Some(slot.output::<u32>("out", n)?), slot.output::<u32>("out", n)?.lend());
    let mut ours = || {
        let mut first = kept.take().map_or_else(|| slot.output("out", n), Ok)?;
        poison(&mut first.write()?);
        // As for the plain way, the poison goes up off the clock.
        slot.run((&mut first, 0, divisor))?;
        let mut first = first.lend();
        let mut pair = || {
            slot.enqueue((&mut first, n, divisor))?;
            slot.enqueue((&mut other, n, divisor))?;
            slot.download(&mut first)
        };
        let time = seconds(|| (1..pairs).try_fold(pair()?, |_, _| pair())?.wait().map(drop))?;
        check("out", &kept.insert(first.wait()?).read()?, expected).map(|()| gigabytes / time)
    };
    let mut limits = Limits::new(bench, 4 * n)?;
    bench.compare("GB/s", &mut ours, &mut [&mut plain], Some(&mut || Ok(limits.down()? / 1e9)))
}

/// Here the kernels are compared, and all run through our API on arrays that stay on the device.
pub(super) fn tuned_add(bench: &Bench<'_>) -> Result<Row> {
    const LAUNCHES: usize = 8;
    let is_gpu = bench.device.kind() == DeviceKind::Gpu;
    let largest = bench.device.largest_buffer().unwrap_or(u64::MAX) as usize;
    let n = if is_gpu { (1 << 28).min(largest / 8) } else { bench.size(1 << 24, 1 << 21) };
    let slot = |name| bench.devices.kernel(name)?.slot_on(&bench.device);
    let maker = slot("vec_add_tuned")?;
    let (mut a, mut b) = (maker.input::<f32>("A", n)?, maker.input::<f32>("B", n)?);
    fill_random(&mut a.write()?, 1);
    fill_random(&mut b.write()?, 2);
    let sums: Vec<f32> = a.read()?.iter().zip(b.read()?.iter()).map(|(a, b)| a + b).collect();
    let (a, b, kept) = (a.lend(), b.lend(), std::cell::Cell::new(Some(maker.output::<f32>("C", n)?)));

    let measure = |slot: &mut xclhost::Slot| {
        let mut c = kept.take().map_or_else(|| slot.output("C", n), Ok)?;
        c.write()?.fill(f32::NAN);
        let mut c = c.lend();
        slot.enqueue((&a, &b, &mut c, 0))?.wait()?;
        let mut launch = || slot.enqueue((&a, &b, &mut c, n));
        let time = seconds(|| (1..LAUNCHES).try_fold(launch()?, |_, _| launch())?.wait().map(drop))?;
        let c = c.wait()?;
        check("C", &c.read()?, |i| sums[i])?;
        kept.set(Some(c));
        Ok((LAUNCHES * 12 * n) as f64 / 1e9 / time)
    };
    let [mut tuned, mut scalar, mut vector] =
        [slot("vec_add_tuned")?, slot("vec_add_normal_io")?, slot("vec_add_vector_io")?];
    // On a card a copy may go through the host, and says nothing of the memory.
    let mut limits = (bench.device.kind() != DeviceKind::Card).then(|| Limits::new(bench, 4 * n)).transpose()?;
    let mut limit = limits.as_mut().map(|limits| || Ok(limits.memory()? / 1e9));
    let plains: &mut [super::rounds::Way<'_>] = &mut [&mut || measure(&mut scalar), &mut || measure(&mut vector)];
    bench.compare("GB/s", &mut || measure(&mut tuned), plains, limit.as_mut().map(|limit| limit as _))
}
