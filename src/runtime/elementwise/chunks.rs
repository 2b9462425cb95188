//! Cuts a large call into chunks that overlap.
//!
//! Only the calling thread talks to the driver: NVIDIA's gets slower with each thread that does.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use xclhost_base::Result;

use super::Settings;
use super::crew::{Crew, Job};
use super::operands::Call;
use super::station::{Staging, Station};
use crate::runtime::pipeline::OVERLAP;
use crate::runtime::submission::Submission;

/// The chunks in each station's queue, when they need no staging.
const QUEUED: usize = 8;

/// What large calls keep from one to the next.
#[derive(Default)]
pub(super) struct Chunker {
    stations: Vec<Station>,
    crew: Option<Crew>,
}

/// A chunk on its way through a station.
struct Chunk<T> {
    station: usize,
    items: Range<usize>,
    stage: T,
}

/// The job comes first, so that it is waited for before its staging goes.
type Copying<'a> = (Job<'a>, Staging);

impl Chunker {
    pub fn run(&mut self, settings: &Settings, call: &Call, chunk: usize) -> Result<()> {
        let capacity = call.capacity(chunk);
        let chunks = (0..call.items).step_by(capacity).map(|start| start..call.items.min(start + capacity));
        let is_in_place = settings.timeout.is_none() && is_pinned(settings, call);
        // With nothing to fill or empty, fewer will do, and then the first is back sooner.
        let usual = if is_in_place { OVERLAP * settings.kernel.units().len() } else { settings.depth() };
        let depth = settings.depth.unwrap_or(usual).min(chunks.len());
        while self.stations.len() < depth {
            self.stations.push(Station::new(settings, chunk)?);
        }
        let stations = &mut self.stations[..depth];
        let outcome = if is_in_place {
            in_place(stations, call, chunks)
        } else {
            staged(stations, self.crew.get_or_insert_with(Crew::new), call, chunks)
        };
        // After an error they may be stuck or stale.
        outcome.inspect_err(|_| self.stations.clear())
    }
}

/// Whether the device can reach every array directly. XRT would copy them all the same.
fn is_pinned(settings: &Settings, call: &Call) -> bool {
    let Ok(context) = settings.kernel.units()[0].device.context() else { return false };
    call.arrays()
        .map(|(_, array)| array.window(&(0..call.items)))
        .all(|window| context.has_pinned(window.start, window.size))
}

fn in_place(stations: &mut [Station], call: &Call, chunks: impl Iterator<Item = Range<usize>>) -> Result<()> {
    let mut running = VecDeque::<Arc<Submission>>::new();
    let queued = (0..stations.len()).cycle().zip(chunks).try_for_each(|(station, items)| {
        // A station's queue is in order, so its next chunks can wait there and leave the link no gap.
        if running.len() == QUEUED * stations.len() {
            running.pop_front().map(|oldest| oldest.wait()).transpose()?;
        }
        // SAFETY: chunks do not overlap, and every station is settled below.
        unsafe { stations[station].start_in_place(call, &items) }.map(|started| running.push_back(started))
    });
    let outcome = running.iter().fold(queued, |outcome, submission| outcome.and(submission.wait().map(drop)));
    stations.iter().for_each(Station::settle);
    outcome
}

fn staged(
    stations: &mut [Station],
    crew: &Crew,
    call: &Call,
    chunks: impl Iterator<Item = Range<usize>>,
) -> Result<()> {
    let (mut chunks, mut idle) = (chunks.peekable(), VecDeque::from_iter(0..stations.len()));
    let mut filling = VecDeque::<Chunk<Copying<'_>>>::new();
    let mut running = VecDeque::<Chunk<Arc<Submission>>>::new();
    let mut emptying = VecDeque::<Chunk<Copying<'_>>>::new();
    while idle.len() < stations.len() || chunks.peek().is_some() {
        let can_fill = !idle.is_empty() && chunks.peek().is_some();
        let has_nothing_else = !can_fill && filling.is_empty() && emptying.is_empty();
        if let Some(Chunk { station, items, stage }) = take_if(&mut filling, |(job, _)| job.is_done()) {
            drop(stage);
            running.push_back(Chunk { station, stage: stations[station].start(call, items.len())?, items });
        } else if let Some(Chunk { station, items, stage }) =
            take_if(&mut running, |work| has_nothing_else || work.is_over())
        {
            let staging = stage.wait().and_then(|_| stations[station].outputs(call))?;
            // SAFETY: chunks do not overlap, and the job ends before its staging and before the call.
            let job = unsafe { crew.start(staging.copies_out(call, &items, 0)) };
            emptying.push_back(Chunk { station, items, stage: (job, staging) });
        } else if let Some(done) = take_if(&mut emptying, |(job, _)| job.is_done()) {
            idle.push_back(done.station);
        } else if let Some((station, items)) = can_fill.then(|| idle.pop_front().zip(chunks.next())).flatten() {
            let staging = stations[station].inputs(call)?;
            // SAFETY: as above.
            let job = unsafe { crew.start(staging.copies_in(call, &items, 0)) };
            filling.push_back(Chunk { station, items, stage: (job, staging) });
        } else {
            crew.pause();
        }
    }
    Ok(())
}

fn take_if<T>(queue: &mut VecDeque<Chunk<T>>, is_ready: impl FnOnce(&T) -> bool) -> Option<Chunk<T>> {
    if is_ready(&queue.front()?.stage) { queue.pop_front() } else { None }
}
