//! Streams a sequence of jobs through a kernel, on every compute unit and card at once.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::{Kernel, Slot};
use crate::device::Device;
use crate::error::{Doing, Error, ErrorKind, Result, bail};
use crate::support::lock;

/// One slot uploads while one computes and one downloads.
pub(super) const OVERLAP: usize = 3;
/// By default there is a slot for each core, to fill and read buffers, up to this many.
const MOST_BY_CORES: usize = 16;
const MAX_DEPTH: usize = 1024;

/// Slots with buffers `S` that are made once and reused, each worked by a thread of its own.
///
/// While one job is being uploaded, others are filled, computed, downloaded and read. Results keep
/// their order. At most twice the depth of jobs are under way or undelivered at a time, so memory is
/// bounded, and a slow consumer slows the producer.
///
/// ```
/// # let devices = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/host_tests/fixtures/examples/devices.rs"));
/// let mut pipeline = xclhost::Pipeline::new(&devices.kernel("VectorMul")?, |slot| {
///     Ok((slot.input::<f32>("src", 4096)?, slot.output::<f32>("dst", 4096)?))
/// })?;
/// let mut results = Vec::new();
/// pipeline.run(
///     0..100,
///     |slot, (src, dst), &job| {
///         src.write()?.fill(job as f32);
///         slot.run((&*src, 10f32, &mut *dst, 4096))?;
///         Ok(dst.read()?[0])
///     },
///     |result| Ok(results.push(result)),
/// )?;
/// assert_eq!(results[..3], [0.0, 10.0, 20.0]);
/// # Ok::<(), xclhost::Error>(())
/// ```
pub struct Pipeline<S> {
    workers: Vec<(Slot, S)>,
}

impl<S: Send> Pipeline<S> {
    /// With three slots for each compute unit, or one for each core if that is more, up to 16.
    pub fn new(kernel: &Kernel, setup: impl FnMut(&mut Slot) -> Result<S>) -> Result<Self> {
        Self::with_depth(kernel, default_depth(kernel), setup)
    }

    /// With this many slots, spread over the compute units. `setup` makes each one's buffers.
    /// The slots give no timings, unless it calls [`Slot::set_timed`].
    pub fn with_depth(kernel: &Kernel, depth: usize, mut setup: impl FnMut(&mut Slot) -> Result<S>) -> Result<Self> {
        check_depth(depth)?;
        let worker = |_| {
            let mut slot = kernel.slot_among(None, false)?;
            setup(&mut slot).map(|buffers| (slot, buffers))
        };
        Ok(Self { workers: (0..depth).map(worker).collect::<Result<_>>()? })
    }

    /// Calls `work` on each job from the slots' threads, and `deliver` on each result from this one.
    ///
    /// If a device fails or times out while another is left, that one takes over its jobs, so `work`
    /// may see a job twice. Any other error ends the run, after the results before it are delivered.
    pub fn run<J: Send, R: Send>(
        &mut self,
        jobs: impl IntoIterator<Item = J, IntoIter: Send>,
        work: impl Fn(&mut Slot, &mut S, &J) -> Result<R> + Sync,
        mut deliver: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let mut devices: Vec<Device> = self.workers.iter().map(|(slot, _)| slot.device().clone()).collect();
        devices.sort_by_key(Device::index);
        devices.dedup();
        let flow = Flow {
            jobs: Mutex::new(jobs.into_iter().fuse().enumerate()),
            board: Mutex::new(Board { room: 2 * self.workers.len(), devices, ..Board::new() }),
            for_workers: Condvar::new(),
            for_consumer: Condvar::new(),
        };
        let outcome = std::thread::scope(|scope| {
            let _stop = Stop(&flow, true);
            for (slot, buffers) in &mut self.workers {
                let (flow, work) = (&flow, &work);
                let serve = move || {
                    let _stop = Stop(flow, false);
                    while let Some((number, job)) = flow.take(slot.device()) {
                        let result = work(slot, buffers, &job);
                        flow.give(slot.device(), number, job, result);
                    }
                };
                std::thread::Builder::new().spawn_scoped(scope, serve).doing("start a pipeline's thread")?;
            }
            (0..).map_while(|number| flow.result(number)).try_for_each(|result| deliver(result?))
        });
        self.workers.retain(|(slot, _)| lock(&flow.board).devices.contains(slot.device()));
        outcome
    }
}

impl<S> std::fmt::Debug for Pipeline<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.workers.iter().map(|(slot, _)| slot)).finish()
    }
}

fn default_depth(kernel: &Kernel) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (OVERLAP * kernel.units().len()).max(cores.min(MOST_BY_CORES)).min(MAX_DEPTH)
}

pub(super) fn check_depth(depth: usize) -> Result<()> {
    if !(1..=MAX_DEPTH).contains(&depth) {
        bail!(Input, "a depth of {depth} slots is not from 1 to {MAX_DEPTH}");
    }
    Ok(())
}

struct Flow<I, J, R> {
    /// Apart from the board, so that a producer that blocks does not hold up results.
    jobs: Mutex<I>,
    board: Mutex<Board<J, R>>,
    for_workers: Condvar,
    for_consumer: Condvar,
}

struct Board<J, R> {
    /// How many more jobs may be started before another result is delivered.
    room: usize,
    /// The jobs that have been taken, or are being asked for, and have no result yet.
    open: usize,
    is_exhausted: bool,
    is_stopped: bool,
    /// Those that have not failed.
    devices: Vec<Device>,
    retries: BTreeMap<usize, J>,
    results: BTreeMap<usize, Result<R>>,
}

impl<J, R> Board<J, R> {
    fn new() -> Self {
        let (retries, results) = (BTreeMap::new(), BTreeMap::new());
        Self { room: 0, open: 0, is_exhausted: false, is_stopped: false, devices: Vec::new(), retries, results }
    }
}

fn wait<'a, T>(condition: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condition.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

impl<I: Iterator<Item = (usize, J)>, J, R> Flow<I, J, R> {
    /// The next job for a worker on `device`, or `None` when it is to end.
    fn take(&self, device: &Device) -> Option<(usize, J)> {
        let mut board = lock(&self.board);
        while !board.is_stopped && board.devices.contains(device) {
            if let Some(retry) = board.retries.pop_first() {
                return Some(retry);
            }
            if board.is_exhausted || board.room == 0 {
                board = wait(&self.for_workers, board);
                continue;
            }
            (board.room, board.open) = (board.room - 1, board.open + 1);
            drop(board);
            if let Some(job) = lock(&self.jobs).next() {
                return Some(job);
            }
            board = lock(&self.board);
            (board.is_exhausted, board.open) = (true, board.open - 1);
            self.for_consumer.notify_one();
        }
        // The news that woke this worker may have been meant for any.
        self.for_workers.notify_all();
        None
    }

    fn give(&self, device: &Device, number: usize, job: J, result: Result<R>) {
        let is_the_devices_fault = |cause: &Error| matches!(cause.kind(), ErrorKind::Device | ErrorKind::Timeout);
        let mut board = lock(&self.board);
        match result {
            Err(cause) if is_the_devices_fault(&cause) && board.devices.iter().any(|other| other != device) => {
                if board.devices.contains(device) {
                    log::warn!("{device} has failed, and the others take its work: {cause}");
                    board.devices.retain(|other| other != device);
                }
                board.retries.insert(number, job);
                self.for_workers.notify_all();
            }
            result => {
                board.is_exhausted |= result.is_err();
                board.open -= 1;
                board.results.insert(number, result);
                self.for_consumer.notify_one();
            }
        }
    }

    /// Waits for a result, and gives `None` if there will be no more.
    fn result(&self, number: usize) -> Option<Result<R>> {
        let mut board = lock(&self.board);
        if number > 0 {
            board.room += 1;
            self.for_workers.notify_one();
        }
        loop {
            let result = board.results.remove(&number);
            if result.is_some() || board.is_stopped || (board.is_exhausted && board.open == 0) {
                return result;
            }
            board = wait(&self.for_consumer, board);
        }
    }
}

/// Ends the run when it is dropped: always, or only in a panic, which the scope then passes on.
struct Stop<'a, I, J, R>(&'a Flow<I, J, R>, bool);

impl<I, J, R> Drop for Stop<'_, I, J, R> {
    fn drop(&mut self) {
        if self.1 || std::thread::panicking() {
            lock(&self.0.board).is_stopped = true;
            self.0.for_workers.notify_all();
            self.0.for_consumer.notify_all();
        }
    }
}
