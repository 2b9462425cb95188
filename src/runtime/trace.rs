//! A timeline of launches, in the JSON trace format that Perfetto opens.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use serde_json::json;
use xclhost_base::{Result, files, lock};

use super::timings::Phase;
use super::unit::Unit;

/// Spans beyond this many are left out. Perfetto has trouble with more.
const MAX_SPANS: usize = 1_000_000;

/// Whether `TRACES` has any entry. A launch can read this without taking a lock.
static IS_ON: AtomicBool = AtomicBool::new(false);
static TRACES: Mutex<Vec<Weak<Mutex<Timeline>>>> = Mutex::new(Vec::new());

/// Records every transfer and launch of this process while it lives, with a track for each queue and
/// for each compute unit. Start it before making slots: all that are made meanwhile are timed.
///
/// ```no_run
/// # fn work() -> xclhost::Result<()> { Ok(()) }
/// # fn main() -> xclhost::Result<()> {
/// let trace = xclhost::Trace::start();
/// work()?;
/// trace.save("trace.json")
/// # }
/// ```
#[derive(Debug)]
pub struct Trace(Arc<Mutex<Timeline>>);

#[derive(Debug)]
struct Timeline {
    started: Instant,
    /// The number of each track, by its device, its order within the device, and its name.
    tracks: BTreeMap<(String, usize, String), usize>,
    /// For each device, its clock's reading when the trace started.
    clocks: HashMap<String, i128>,
    spans: Vec<Span>,
}

#[derive(Debug)]
struct Span {
    track: usize,
    phase: Phase,
    /// In nanoseconds since the trace started.
    time: Range<i128>,
}

pub(super) fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// Records the `commands` of one submission to the queue `queue_number`. The first was enqueued at the time `at`,
/// when the device's clock read `queued`. If `is_snapshot`, the last ran in the second command queue.
pub(super) fn record(
    unit: &Unit,
    queue_number: u64,
    is_snapshot: bool,
    at: Instant,
    queued: u64,
    commands: &[(Phase, Range<u64>)],
) {
    let device = format!("{:?}", unit.device);
    for timeline in lock(&TRACES).iter().filter_map(Weak::upgrade) {
        let Timeline { started, tracks, clocks, spans } = &mut *lock(&timeline);
        let since = at.saturating_duration_since(*started).as_nanos().cast_signed();
        let zero = *clocks.entry(device.clone()).or_insert(i128::from(queued) - since);
        for (position, (phase, time)) in commands.iter().enumerate() {
            let side = if is_snapshot && position + 1 == commands.len() { ", second queue" } else { "" };
            let queue = format!("queue {queue_number} ({}){side}", unit.short_name());
            let unit_track = match (&unit.name, phase) {
                (Some(name), Phase::Compute) => Some((0, format!("compute unit {name}"))),
                _ => None,
            };
            let on_tracks = [(queue_number as usize, queue)].into_iter().chain(unit_track);
            for (order, name) in on_tracks.take(MAX_SPANS - spans.len()) {
                let count = tracks.len();
                let track = *tracks.entry((device.clone(), order, name)).or_insert(count);
                spans.push(Span {
                    track,
                    phase: *phase,
                    time: i128::from(time.start) - zero..i128::from(time.end) - zero,
                });
            }
        }
    }
}

impl Trace {
    /// Starts recording.
    pub fn start() -> Self {
        let timeline =
            Timeline { started: Instant::now(), tracks: BTreeMap::new(), clocks: HashMap::new(), spans: Vec::new() };
        let (trace, mut traces) = (Self(Arc::new(timeline.into())), lock(&TRACES));
        traces.push(Arc::downgrade(&trace.0));
        IS_ON.store(true, Ordering::Relaxed);
        trace
    }

    /// Writes the work that has been waited for so far, up to a million spans.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let Timeline { tracks, spans, .. } = &*lock(&self.0);
        let (mut text, mut ids) = (String::from("{\"traceEvents\":["), vec![(0, 0); tracks.len()]);
        let mut add = |event: serde_json::Value| _ = write!(text, "\n{event},");
        let (mut pid, mut last) = (0, None);
        // A device is shown as a process and a track as a thread, which Perfetto sorts by id. Thread ids start above
        // the process ids, because Perfetto treats a thread with its process's id specially.
        for (((device, _, name), &track), tid) in tracks.iter().zip(tracks.len() + 1..) {
            if last.replace(device) != Some(device) {
                pid += 1;
                add(json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": device } }));
            }
            ids[track] = (pid, tid);
            add(json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": name } }));
        }
        for Span { track, phase, time } in spans {
            let name = match phase {
                Phase::Upload => "upload",
                Phase::Compute => "run",
                Phase::Download => "download",
            };
            let (start, length) = (time.start.max(0) as f64 / 1e3, (time.end - time.start.max(0)).max(0) as f64 / 1e3);
            let (pid, tid) = ids[*track];
            add(json!({ "ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start, "dur": length }));
        }
        if spans.len() == MAX_SPANS {
            log::warn!("the trace has only the first {MAX_SPANS} spans");
        }
        files::write_atomically(path.as_ref(), format!("{}\n]}}\n", text.trim_end_matches(',')).as_bytes())
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        let mut traces = lock(&TRACES);
        traces.retain(|other| other.as_ptr() != Arc::as_ptr(&self.0));
        IS_ON.store(!traces.is_empty(), Ordering::Relaxed);
    }
}
