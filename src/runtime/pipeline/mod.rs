//! Streams a sequence of jobs through a kernel, on every compute unit and card at once. It uses ordinary slots,
//! and starts threads that end before each run returns.

mod jobs;
mod scheduler;

use std::thread::Scope;
use std::time::Duration;

use xclhost_base::{Cause, ErrorKind, Result, bail};

use self::jobs::Jobs;
use self::scheduler::{Scheduler, Stop};
use super::kernel::Kernel;
use super::slot::Slot;
use super::warning::announce;
use crate::device::Device;

/// The slots that keep one compute unit busy: one uploads while one computes and one downloads.
pub(super) const SLOTS_PER_UNIT: usize = 3;
/// By default there is a slot for each core, to fill and read buffers, up to this many.
const MAX_SLOTS_FOR_CORES: usize = 16;
const MAX_DEPTH: usize = 1024;
/// How long a run that has failed waits for its iterator before it warns that it is waiting.
const SILENT_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
enum PipelineError {
    #[error("a depth of {depth} slots is not from 1 to {MAX_DEPTH}")]
    Depth { depth: usize },
    #[error(
        "cannot start a pipeline's thread, for lack of memory or of threads ({source}); use fewer or smaller buffers, or see `ulimit -a`"
    )]
    NoThread { source: std::io::Error },
}

impl Cause for PipelineError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Depth { .. } => ErrorKind::Input,
            Self::NoThread { .. } => ErrorKind::Environment,
        }
    }
}

/// Slots with buffers `S` that are made once and reused. Each slot has a thread of its own.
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
    ///
    /// To feed it from a channel, pass the [`Receiver`](std::sync::mpsc::Receiver) or its `into_iter()` as `jobs`.
    /// An error then ends the run at once, and closes the channel. Any other iterator that is waiting for
    /// an item cannot be interrupted: the error is logged, `deliver` is dropped, and the run returns
    /// when the iterator does.
    ///
    /// A slot's buffers keep what its last job left in them.
    pub fn run<J: Send, R: Send>(
        &mut self,
        jobs: impl IntoIterator<Item = J, IntoIter: Send>,
        work: impl Fn(&mut Slot, &mut S, &J) -> Result<R> + Sync,
        deliver: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let mut devices: Vec<Device> = self.workers.iter().map(|(slot, _)| slot.device().clone()).collect();
        devices.sort_by_key(Device::index);
        devices.dedup();
        let scheduler = Scheduler::new(2 * self.workers.len(), devices);
        let jobs = Jobs::new(jobs);
        let outcome = std::thread::scope(|scope| {
            let stop = Stop::Always(&scheduler);
            for (slot, buffers) in &mut self.workers {
                let (scheduler, work) = (&scheduler, &work);
                let serve = move || {
                    let _stop = Stop::OnPanic(scheduler);
                    while let Some((number, job)) = scheduler.take_job(slot.device()) {
                        let result = work(slot, buffers, &job);
                        scheduler.finish_job(slot.device(), number, job, result);
                    }
                };
                spawn(scope, serve)?;
            }
            spawn(scope, || {
                let _stop = Stop::OnPanic(&scheduler);
                scheduler.feed(jobs);
            })?;
            let outcome = deliver_all(&scheduler, deliver);
            drop(stop);
            if let Err(cause) = &outcome
                && !scheduler.feeder_ends_within(SILENT_WAIT)
            {
                announce(&format!(
                    "a pipeline has failed, and returns once its source of jobs yields or ends: {cause}"
                ));
            }
            outcome
        });
        self.workers.retain(|(slot, _)| !scheduler.has_failed(slot.device()));
        outcome
    }
}

impl<S> std::fmt::Debug for Pipeline<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.workers.iter().map(|(slot, _)| slot)).finish()
    }
}

/// Drops `deliver` at the end, which closes any channel of results that it owns.
fn deliver_all<J, R>(scheduler: &Scheduler<J, R>, mut deliver: impl FnMut(R) -> Result<()>) -> Result<()> {
    (0..).map_while(|number| scheduler.result(number)).try_for_each(|result| deliver(result?))
}

fn spawn<'scope>(scope: &'scope Scope<'scope, '_>, body: impl FnOnce() + Send + 'scope) -> Result<()> {
    match std::thread::Builder::new().spawn_scoped(scope, body) {
        Ok(_) => Ok(()),
        Err(source) => bail!(PipelineError::NoThread { source }),
    }
}

fn default_depth(kernel: &Kernel) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (SLOTS_PER_UNIT * kernel.units().len()).max(cores.min(MAX_SLOTS_FOR_CORES)).min(MAX_DEPTH)
}

pub(super) fn check_depth(depth: usize) -> Result<()> {
    if !(1..=MAX_DEPTH).contains(&depth) {
        bail!(PipelineError::Depth { depth });
    }
    Ok(())
}
