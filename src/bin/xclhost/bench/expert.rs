//! The hosts that an expert would write in raw calls, which batch, pin and overlap by hand.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::{cast_slice, cast_slice_mut};
use xclhost::{DeviceKind, Kernel};
use xclhost_base::{Result, lock};

use super::plain::{Command, PlainHost, Scalar};
use super::rounds::Bench;
use crate::workloads::in_threads;

const GROUP: usize = 256;

/// Streams jobs through `krnl_VectorMult`. Each thread has sets of pinned buffers, and fills or checks one while the
/// others are on the device.
pub(super) struct StreamingHost {
    threads: Vec<Vec<PlainHost>>,
    /// Where that is faster than a queue for each set, the owner of two queues that all threads share: one for
    /// uploads, and one for launches and downloads.
    shared: Option<Mutex<PlainHost>>,
    words: usize,
}

impl StreamingHost {
    /// For jobs of this many `words`.
    pub fn new(bench: &Bench<'_>, kernel: &Kernel, [threads, sets]: [usize; 2], words: usize) -> Result<Self> {
        let (buffers, signature) = (["in1", "in2", "out"].map(|name| (name, 4 * words)), kernel.signature());
        let mut shared = None;
        if bench.device.kind() != DeviceKind::Card && kernel.devices().len() == 1 {
            let mut owner = PlainHost::new(kernel.slot()?, &signature, &[("in1", 4)], &[])?;
            owner.add_queue(kernel.slot()?)?;
            shared = Some(owner.into());
        }
        let host = |_| {
            let mut host = PlainHost::new(kernel.slot()?, &signature, &buffers, &[("size", Scalar::Count(words))])?;
            host.takes_events = false;
            Ok(host)
        };
        let threads = (0..threads).map(|_| (0..sets).map(host).collect()).collect::<Result<_>>()?;
        Ok(Self { threads, shared, words })
    }

    pub fn run(
        &mut self,
        jobs: usize,
        fill: impl Fn(&mut [u32], &mut [u32]) + Sync,
        verify: impl Fn(&[u32], &[u32], &[u32]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (taken, shared, words) = (AtomicUsize::new(0), &self.shared, self.words);
        let finish = |host: &mut PlainHost| {
            let had_job = host.wait()?;
            let [a, b, out] = host.host();
            if had_job { verify(a, b, out) } else { Ok(()) }
        };
        let work = |sets: &mut Vec<PlainHost>| {
            while taken.fetch_add(1, Ordering::Relaxed) < jobs {
                let [a, b] = sets[0].host();
                fill(a, b);
                sets[0].start(&[0, 1], Command::Launch(words, GROUP), 2, shared.as_ref().map(spin_lock).as_deref())?;
                sets.rotate_left(1);
                finish(&mut sets[0])?;
            }
            sets.iter_mut().try_for_each(finish)
        };
        in_threads(&mut self.threads, work).map(drop)
    }
}

/// The lock is held for less time than a sleeping thread takes to wake.
fn spin_lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    while !mutex.is_poisoned() {
        if let Ok(guard) = mutex.try_lock() {
            return guard;
        }
        std::thread::yield_now();
    }
    lock(mutex)
}

/// Scales pinned arrays with `VectorMul`, in chunks that go to three queues by turns.
pub(super) struct ScalingHost {
    host: PlainHost,
    /// The floats in a chunk.
    chunk: usize,
    /// The indices of the kernel's two arrays.
    arguments: [usize; 2],
}

impl ScalingHost {
    const QUEUES: usize = 3;

    pub fn new(bench: &Bench<'_>, kernel: &Kernel, chunk: usize, factor: f32) -> Result<Self> {
        let (signature, slot) = (kernel.signature(), || kernel.slot_on(&bench.device));
        let buffers = [("src", 4 * chunk), ("dst", 4 * chunk)].repeat(Self::QUEUES);
        let scalars = [("value", Scalar::Float(factor)), ("n", Scalar::Count(chunk))];
        let mut host = PlainHost::new(slot()?, &signature, &buffers, &scalars)?;
        host.takes_events = false;
        (1..Self::QUEUES).try_for_each(|_| host.add_queue(slot()?))?;
        let index = |name| signature.position(name).map(|position| signature.parameters()[position].index());
        Ok(Self { host, chunk, arguments: [index("src")?, index("dst")?] })
    }

    /// The arrays must consist of whole chunks.
    pub fn run(&mut self, src: &[f32], dst: &mut [f32]) -> Result<()> {
        let mut script = Vec::new();
        for ((src, dst), queue) in src.chunks(self.chunk).zip(dst.chunks_mut(self.chunk)).zip((0..Self::QUEUES).cycle())
        {
            let (input, output) = (2 * queue, 2 * queue + 1);
            script.extend([
                Command::Queue(queue),
                Command::Write(input, cast_slice(src)),
                Command::Bind { argument: self.arguments[0], buffer: input },
                Command::Bind { argument: self.arguments[1], buffer: output },
                Command::Launch(self.chunk, GROUP),
                Command::Read(output, cast_slice_mut(dst)),
            ]);
        }
        self.host.run(&mut script)
    }
}
