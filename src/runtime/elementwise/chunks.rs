//! Cuts a large call into chunks, whose copies, transfers and launches overlap.
//!
//! Only the calling thread talks to the driver, because NVIDIA's gets slower with each thread that does.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use xclhost_base::Result;

use super::call::Call;
use super::chunk_slot::ChunkSlot;
use super::cutting::{Cutting, PARAMETERS};
use super::settings::Settings;
use crate::runtime::memory::{
    Arrays, CopyJob, CopyPool, CopyScope, InPlaceLaunches, Inputs, Outputs, SharedQueues, Submission,
};
use crate::runtime::tuner::Tuners;

/// How many chunks may wait in each slot's queue, when they need no copying.
const QUEUED_IN_PLACE: usize = 8;

/// What large calls keep from one to the next.
#[derive(Default)]
pub(super) struct Chunker {
    slots: Vec<ChunkSlot>,
    /// The command queues of those slots.
    queues: SharedQueues,
    copy_pool: Option<CopyPool>,
    tuners: Tuners<PARAMETERS>,
}

impl Chunker {
    /// Runs the call in chunks that have at most `largest_chunk` bytes of each array. One item must fit that.
    pub fn run(&mut self, settings: &Settings, call: Call<'_>, largest_chunk: usize) -> Result<()> {
        let is_in_place = settings.timeout.is_none() && is_pinned(settings, &call);
        let pool = if is_in_place { None } else { Some(self.copy_pool.get_or_insert_with(CopyPool::new)) };
        let threads = pool.as_ref().map(|pool| pool.threads());
        let bytes = call.arrays.contents().map(|(_, bytes)| bytes.len()).sum();
        let tuner = self.tuners.for_size(bytes, Cutting::options(settings, threads));
        let cutting = Cutting::new(settings, threads, largest_chunk, tuner.setting());
        let capacity = call.capacity(cutting.chunk).max(1);
        let depth = cutting.depth.min(call.items().div_ceil(capacity));
        while self.slots.len() < depth {
            self.slots.push(ChunkSlot::sharing(settings, largest_chunk, &mut self.queues)?);
        }
        // The slots and their queues are kept only if the call succeeds.
        let (mut slots, queues) = (std::mem::take(&mut self.slots), std::mem::take(&mut self.queues));
        let (used, started) = (&mut slots[..depth], Instant::now());
        match pool {
            None => run_in_place(used, call, capacity),
            Some(pool) => pool.scope(cutting.threads, |copies| run_with_copies(used, copies, &cutting, call, capacity)),
        }?;
        let time = started.elapsed();
        log::trace!("{bytes} bytes took {time:?} with {cutting:?}");
        tuner.record(time, bytes);
        (self.slots, self.queues) = (slots, queues);
        Ok(())
    }
}

/// Whether the device can reach every array directly. That is never so on XRT, which would copy them all the same.
fn is_pinned(settings: &Settings, call: &Call<'_>) -> bool {
    let Ok(context) = settings.kernel.units()[0].device.context() else { return false };
    call.arrays.contents().all(|(_, bytes)| context.has_pinned(bytes.as_ptr(), bytes.len()))
}

/// Transfers each chunk of `capacity` items straight from and to the caller's arrays.
fn run_in_place(slots: &mut [ChunkSlot], mut call: Call<'_>, capacity: usize) -> Result<()> {
    let outcome = InPlaceLaunches::scope(|launches| {
        for slot in (0..slots.len()).cycle() {
            let Some(chunk) = call.arrays.take_front(capacity) else { break };
            // A slot's queue runs in order, so its next chunks can wait there, and the link is never idle.
            if launches.running() == QUEUED_IN_PLACE * slots.len() {
                launches.wait_for_oldest()?;
            }
            slots[slot].start_in_place(launches, &call.scalars, chunk)?;
        }
        Ok(())
    });
    slots.iter().for_each(ChunkSlot::wait_for_work);
    outcome
}

/// Takes each chunk of `capacity` items through three stages: filling a slot's buffers, running, and emptying them.
fn run_with_copies<'pool, 'a>(
    slots: &mut [ChunkSlot],
    copies: &mut CopyScope<'pool, 'a>,
    cutting: &Cutting,
    mut call: Call<'a>,
    capacity: usize,
) -> Result<()> {
    // These hold indices of slots, oldest first, each with the state of its chunk.
    let mut idle = VecDeque::from_iter(0..slots.len());
    let mut filling = VecDeque::<(usize, CopyJob<'pool, 'a, Inputs>)>::new();
    let mut running = VecDeque::<(usize, (Arc<Submission>, Arrays<'a>))>::new();
    let mut emptying = VecDeque::<(usize, CopyJob<'pool, 'a, Outputs>)>::new();
    while idle.len() < slots.len() || call.items() > 0 {
        let can_fill = !idle.is_empty() && call.items() > 0;
        let has_nothing_else = !can_fill && filling.is_empty() && emptying.is_empty();
        if let Some((slot, job)) = pop_if(&mut filling, CopyJob::is_done) {
            let (inputs, chunk) = job.finish();
            let submission = slots[slot].start(inputs, &call.scalars, &chunk, chunk.items())?;
            running.push_back((slot, (submission, chunk)));
        } else if let Some((slot, (submission, chunk))) =
            pop_if(&mut running, |(submission, _)| has_nothing_else || submission.is_over())
        {
            submission.wait()?;
            emptying.push_back((slot, copies.empty(slots[slot].take_outputs(&chunk)?, chunk, cutting.empty_stores)));
        } else if let Some((slot, job)) = pop_if(&mut emptying, CopyJob::is_done) {
            let (outputs, _) = job.finish();
            slots[slot].put_back(outputs);
            idle.push_back(slot);
        } else if can_fill
            && let Some(slot) = idle.pop_front()
            && let Some(chunk) = call.arrays.take_front(capacity)
        {
            filling.push_back((slot, copies.fill(slots[slot].take_inputs(&chunk)?, chunk, cutting.fill_stores)));
        } else {
            copies.pause();
        }
    }
    Ok(())
}

/// Takes the oldest chunk of a stage, if it is ready to leave.
fn pop_if<T>(stage: &mut VecDeque<(usize, T)>, is_ready: impl FnOnce(&T) -> bool) -> Option<(usize, T)> {
    let (_, oldest) = stage.front()?;
    if is_ready(oldest) { stage.pop_front() } else { None }
}
