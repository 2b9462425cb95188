//! The hosts that use xclhost. Each runs in a process of its own, on the cards of a rehearsal.

use std::time::Instant;

use xclhost::{Buffer, Device, Devices, Kernel, Out, Pipeline, Result, Slot, Xclbin};

pub const KERNEL: &str = "krnl_VectorMult";
/// The threads of the host that coalesces, and the events in each job of the one that batches.
pub const TOGETHER: usize = 64;
/// The words in each buffer of a job that is meant to fill the link.
const LINK_JOB_WORDS: usize = 1 << 19;
const LINK_JOBS_A_CARD: usize = 100;

type Buffers = [Buffer<u32>; 3];

fn kernel() -> Result<Kernel> {
    let (mut devices, image) = (Devices::new(), Xclbin::open("k.xclbin")?);
    for card in Device::all()?.iter().filter(|device| device.kind() == xclhost::DeviceKind::Card) {
        devices.load(card, &image)?;
    }
    devices.declare_elementwise(KERNEL, "size");
    devices.kernel(KERNEL)
}

fn buffers(slot: &Slot, words: usize) -> Result<Buffers> {
    Ok([slot.input("in1", words)?, slot.input("in2", words)?, slot.output("out", words)?])
}

/// Only the two ends of an event are filled and checked, so that the time is the host library's.
fn fill_ends(a: &mut [u32], b: &mut [u32], event: usize) {
    for end in [0, a.len() - 1] {
        (a[end], b[end]) = (event as u32 + 1, event as u32 + 2);
    }
}

fn check_ends(out: &[u32], event: usize) {
    assert_eq!([out[0], out[out.len() - 1]], [(event as u32 + 1).wrapping_mul(event as u32 + 2); 2]);
}

/// Runs as many events as the buffers hold in one launch. `first` is the number of the first.
fn launch(slot: &mut Slot, [a, b, out]: &mut Buffers, words: usize, first: usize) -> Result<()> {
    for ((a, b), event) in a.write()?.chunks_mut(words).zip(b.write()?.chunks_mut(words)).zip(first..) {
        fill_ends(a, b, event);
    }
    slot.run((&*a, &*b, &mut *out, a.len()))?;
    out.read()?.chunks(words).zip(first..).for_each(|(out, event)| check_ends(out, event));
    Ok(())
}

pub fn one_at_a_time(words: usize, events: usize) -> Result<()> {
    let mut slot = kernel()?.slot()?;
    let mut buffers = buffers(&slot, words)?;
    (0..events).try_for_each(|event| launch(&mut slot, &mut buffers, words, event))
}

pub fn pipelined(words: usize, events: usize, in_a_job: usize) -> Result<()> {
    let mut pipeline = Pipeline::new(&kernel()?, |slot| buffers(slot, in_a_job * words))?;
    pipeline.run((0..events).step_by(in_a_job), |slot, buffers, &first| launch(slot, buffers, words, first), Ok)
}

pub fn coalesced(words: usize, events: usize) -> Result<()> {
    let elementwise = &kernel()?.elementwise()?;
    let caller = |first: usize| {
        let [mut a, mut b, mut out] = [(); 3].map(|()| vec![0; words]);
        (first..events).step_by(TOGETHER).try_for_each(|event| {
            fill_ends(&mut a, &mut b, event);
            elementwise.run((&a[..], &b[..], Out(&mut out), words)).map(|()| check_ends(&out, event))
        })
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..TOGETHER).map(|first| scope.spawn(move || caller(first))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("every result is right"))
    })
}

/// The bytes a second that a pipeline uploads to each card, from its start until its last result. Every word is filled
/// and checked. With no `depth` it has the default one.
pub fn upload_rate(depth: Option<usize>) -> Result<f64> {
    let kernel = kernel()?;
    let setup = |slot: &mut Slot| buffers(slot, LINK_JOB_WORDS);
    let mut pipeline = match depth {
        Some(depth) => Pipeline::with_depth(&kernel, depth, setup),
        None => Pipeline::new(&kernel, setup),
    }?;
    let job = |slot: &mut Slot, [a, b, out]: &mut Buffers, &job: &u32| {
        for ((a, b), i) in a.write()?.iter_mut().zip(b.write()?.iter_mut()).zip(0u32..) {
            (*a, *b) = (i + job, i ^ job);
        }
        slot.run((&*a, &*b, &mut *out, LINK_JOB_WORDS))?;
        let difference = |(&product, i): (&u32, u32)| product ^ (i + job).wrapping_mul(i ^ job);
        assert_eq!(out.read()?.iter().zip(0..).map(difference).fold(0, |all, bits| all | bits), 0);
        Ok(())
    };
    let jobs = (LINK_JOBS_A_CARD * kernel.devices().len()) as u32;
    // The first jobs page the buffers in.
    pipeline.run(jobs..jobs + jobs / 10, job, Ok)?;
    let started = Instant::now();
    pipeline.run(0..jobs, job, Ok)?;
    Ok((LINK_JOBS_A_CARD * 2 * 4 * LINK_JOB_WORDS) as f64 / started.elapsed().as_secs_f64())
}
