//! The third step of a launch: enqueueing its uploads, its kernel and its downloads, and recording them in its buffers.
//!
//! A download alone is submitted in the same way.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use xclhost_base::{About, Cause, Result, lock};

use super::coherence::{Access, Part, State};
use super::error::WorkError;
use super::queue::{KernelQueue, Objects};
use super::wait::Submission;
use crate::opencl::{Event, Grid, KernelObject, Memory, Queue, Snapshots, Transfer};
use crate::runtime::inline_vec::InlineVec;
use crate::runtime::timings::Phase;

/// A slot's previous submission. If nothing else refers to it any more, the next one reuses its allocation.
pub(in crate::runtime) type SpareSubmission = Option<Arc<Submission>>;

/// A launch whose arguments are all set. Its queue and its buffers stay locked until it is submitted.
pub(in crate::runtime) struct BoundLaunch<'a> {
    pub(super) buffers: InlineVec<LockedBuffer<'a>>,
    pub(super) objects: MutexGuard<'a, Option<Objects>>,
    pub(super) queue: &'a Arc<KernelQueue>,
}

/// One buffer of a submission.
pub(super) struct LockedBuffer<'a> {
    state: MutexGuard<'a, State>,
    access: Access,
    part: Part,
    uploads: bool,
}

/// What comes between a submission's uploads and its downloads.
#[derive(Clone, Copy)]
enum Operation<'a> {
    TransfersOnly,
    /// With no grid, the kernel runs once, as a task. The uploads may go to the queue, if there is one.
    Kernel(&'a KernelObject, Option<&'a Grid>, Option<&'a Queue>),
    /// Takes a snapshot of the only buffer, which this second command queue then downloads.
    Snapshot(&'a Queue),
}

impl<'a> LockedBuffer<'a> {
    pub fn new(state: &'a Mutex<State>, access: Access, part: Part) -> Self {
        Self { state: lock(state), access, part, uploads: false }
    }
}

impl BoundLaunch<'_> {
    /// Enqueues the launch over `grid`, or as a task, and returns without waiting for it.
    pub fn submit(mut self, grid: Option<&Grid>, spare: &mut SpareSubmission) -> Result<Arc<Submission>> {
        let unit = &self.queue.unit;
        let Objects { arguments, commands, upload_commands, .. } =
            self.objects.as_mut().expect("`bind` found the objects");
        let kernel = arguments.kernel(unit).map_err(|e| e.about(unit))?;
        // OpenCL 1.2 refuses an empty range.
        let is_empty = grid.is_some_and(|grid| grid.global.contains(&0));
        // Earlier work is ordered only by the main queue.
        let mut states = self.buffers.iter_mut().map(|buffer| &mut buffer.state);
        let uploads = match upload_commands {
            Some(queue) if states.all(|state| state.is_settled()) => Some(&**queue),
            _ => None,
        };
        let operation = if is_empty { Operation::TransfersOnly } else { Operation::Kernel(kernel, grid, uploads) };
        submit(self.queue, commands, &mut self.buffers, operation, spare)
    }
}

/// Enqueues a download alone. Where snapshots pay, later launches need not wait for it. The buffer must be on the
/// queue's device, and be borrowed exclusively.
pub(super) fn download(queue: &Arc<KernelQueue>, state: &Mutex<State>) -> Result<Arc<Submission>> {
    let mut objects = lock(&queue.objects);
    let Objects { commands, snapshot_commands, .. } = queue.if_open(&mut objects).map_err(|e| e.about(&queue.unit))?;
    let mut buffer = LockedBuffer::new(state, Access::WriteAndDownload, Part::Whole);
    if buffer.state.snapshots.is_none() {
        buffer.state.snapshots = buffer.state.memory.as_ref().and_then(Snapshots::new);
    }
    let operation = match (&buffer.state.snapshots, snapshot_commands) {
        (None, _) => Operation::TransfersOnly,
        (Some(_), Some(second)) => Operation::Snapshot(second),
        (Some(_), none) => Operation::Snapshot(none.insert(queue.unit.device.context()?.queue(queue.is_timed)?)),
    };
    submit(queue, commands, &mut [buffer], operation, &mut None)
}

/// Enqueues a download, of these `bytes` or else of all, if the device's copy is the newer. This works even while
/// the image is closed for a swap. The host must have no access to the buffer.
pub(super) fn download_if_newer(
    queue: &Arc<KernelQueue>,
    state: &Mutex<State>,
    bytes: Option<Range<usize>>,
) -> Result<()> {
    let objects = lock(&queue.objects);
    let mut buffer = LockedBuffer::new(state, Access::WriteAndDownload, Part::Whole);
    if let Some(Range { start, end }) = bytes
        && buffer.state.memory.as_ref().is_some_and(Memory::transfers_ranges)
    {
        buffer.part = Part::Range { start, end };
    }
    if let Some(objects) = &*objects
        && buffer.state.device_is_newer
    {
        submit(queue, &objects.commands, &mut [buffer], Operation::TransfersOnly, &mut None)?;
    }
    Ok(())
}

/// Makes the upload that zero-copy launches have left out, and waits for it.
pub(super) fn upload_if_bypassed(queue: &Arc<KernelQueue>, state: &Mutex<State>) -> Result<()> {
    let objects = lock(&queue.objects);
    let buffer = LockedBuffer::new(state, Access::Read, Part::Whole);
    let (Some(Objects { commands, .. }), true) = (&*objects, buffer.state.was_bypassed) else { return Ok(()) };
    let upload = submit(queue, commands, &mut [buffer], Operation::TransfersOnly, &mut None)?;
    drop(objects);
    upload.wait().map(drop)
}

fn submit(
    queue: &Arc<KernelQueue>,
    commands: &Queue,
    buffers: &mut [LockedBuffer<'_>],
    operation: Operation<'_>,
    spare: &mut SpareSubmission,
) -> Result<Arc<Submission>> {
    if let Some(cause) = queue.lost.get() {
        return Err(cause.clone().about("earlier work in this slot may still be running, so it takes no more"));
    }
    if queue.is_stuck() {
        return Err(WorkError::QueueStuck.into_error().about(&queue.unit));
    }
    let is_snapshot = matches!(operation, Operation::Snapshot(_));
    let mut dependencies = InlineVec::new();
    for buffer in &mut *buffers {
        buffer.state.find_dependencies(queue, buffer.access, is_snapshot, &mut dependencies)?;
        buffer.uploads = buffer.state.needs_upload(buffer.part);
    }
    let mut submission = Submission::new(queue)?;
    if queue.driver_log.is_connected() {
        buffers.iter().flat_map(|buffer| buffer.state.writers()).for_each(|earlier| submission.depend_on(earlier));
    }
    submission.is_snapshot = is_snapshot;
    submission.borrows_arrays = buffers.iter().any(|buffer| matches!(buffer.part, Part::Array { .. }));
    if queue.unit.is_on_card() && matches!(operation, Operation::Kernel(..)) {
        submission.claim_registers();
    }
    let turn = commands.take_turn();
    // SAFETY: the submission is recorded below, even after a refusal, since the commands before that still run.
    let enqueued = unsafe { enqueue(commands, buffers, operation, &dependencies, &mut submission) };
    drop(turn);
    submission.refusal = enqueued.err().map(|e| e.about(&queue.unit));

    let submission = share(submission, spare);
    if queue.unit.is_on_card() {
        queue.add_pending(Arc::<Submission>::downgrade(&submission));
    }
    for buffer in buffers {
        buffer.state.record(&submission, buffer.access, buffer.part, buffer.uploads);
    }
    if submission.refusal.is_some() {
        // A wait with a timeout only polls, and polling need not start the commands that are in the queue.
        let _ = commands.submit();
        submission.wait()?;
    }
    Ok(submission)
}

/// Puts `submission` in an `Arc`, which is that of `spare` if it is free, and keeps that as the next spare.
fn share(submission: Submission, spare: &mut SpareSubmission) -> Arc<Submission> {
    if let Some(shared) = spare
        && let Some(previous) = Arc::get_mut(shared)
    {
        *previous = submission;
        return shared.clone();
    }
    spare.insert(Arc::new(submission)).clone()
}

/// Gives the commands to the driver, and adds their events to `submission`.
///
/// # Safety
/// The caller must record `submission` in each buffer before it unlocks them, whatever this returns (rule 2).
unsafe fn enqueue(
    commands: &Queue,
    buffers: &mut [LockedBuffer<'_>],
    operation: Operation<'_>,
    dependencies: &[Event],
    submission: &mut Submission,
) -> Result<()> {
    let (mut uploads, mut downloads) = (InlineVec::<Transfer<'_>>::new(), InlineVec::<Transfer<'_>>::new());
    for buffer in &*buffers {
        let stale = || submission.unit().stale();
        if buffer.uploads {
            buffer.state.add_uploads(buffer.part, &mut uploads).ok_or_else(stale)?;
        }
        if buffer.access == Access::WriteAndDownload {
            downloads.push(buffer.state.transfer(buffer.part).ok_or_else(stale)?);
        }
    }
    // Events take a GPU's driver time to make, so where possible only the downloads get them.
    if let Operation::Kernel(kernel, Some(grid), upload_commands) = operation
        && dependencies.is_empty()
        && !downloads.is_empty()
        && commands.needs_only_last_event()
    {
        submission.runs_kernel = true;
        // SAFETY: as for the same commands below. The downloads end last, so their events stand for all the commands.
        // After a refusal there may be no such event, so we wait here.
        let started = unsafe {
            start_unobserved(commands, upload_commands, &uploads, kernel, grid).and_then(|()| {
                commands.download(&downloads, dependencies, |event| submission.add(Phase::Download, event))
            })
        };
        if started.is_err()
            && let Err(cause) = upload_commands.into_iter().chain([commands]).try_for_each(Queue::finish)
        {
            submission.set_lost(cause.about(submission.unit()));
        }
        return started.and_then(|()| commands.submit());
    }
    // SAFETY: the host writes or frees a buffer only after its recorded work has ended (rules 3 and 6).
    unsafe { commands.upload(&uploads, dependencies, |event| submission.add(Phase::Upload, event)) }?;
    match operation {
        Operation::TransfersOnly => {}
        Operation::Kernel(kernel, grid, _) => {
            // SAFETY: `bind` has set every argument, and the buffers outlive their recorded work (rule 3).
            submission.add(Phase::Compute, unsafe { commands.launch(kernel, grid, dependencies) }?);
        }
        Operation::Snapshot(second) => {
            drop((uploads, downloads));
            let State { memory: Some(memory), snapshots: Some(snapshots), .. } = &mut *buffers[0].state else {
                return Ok(());
            };
            // SAFETY: the snapshots were made for this memory. The rest is as for the download below.
            return unsafe {
                snapshots
                    .download(memory, [commands, second], dependencies, |event| submission.add(Phase::Download, event))
            };
        }
    }
    // SAFETY: the host has no access to these buffers now (rules 1 and 5), and gets none before their recorded work
    // has ended (rules 3 and 6). A buffer that was not resident has just been uploaded.
    unsafe { commands.download(&downloads, dependencies, |event| submission.add(Phase::Download, event)) }?;
    commands.submit()
}

/// Enqueues the uploads, in `upload_commands` if that is given, and then the kernel, with as few events as can be.
///
/// # Safety
/// As for `upload` and `launch`, until a later command in `commands` has ended or both queues have been finished.
unsafe fn start_unobserved(
    commands: &Queue,
    upload_commands: Option<&Queue>,
    uploads: &[Transfer<'_>],
    kernel: &KernelObject,
    grid: &Grid,
) -> Result<()> {
    let mut uploaded = None;
    // SAFETY: the caller has promised what these need.
    unsafe {
        if let (Some(queue), [others @ .., last]) = (upload_commands, uploads) {
            queue.upload_unobserved(others)?;
            queue.upload(std::slice::from_ref(last), &[], |event| uploaded = Some(event))?;
            queue.submit()?;
        } else {
            commands.upload_unobserved(uploads)?;
        }
        commands.launch_unobserved(kernel, grid, uploaded.as_ref())
    }
}
