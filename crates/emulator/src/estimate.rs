//! The estimated cycles of C++ kernels. Each worker keeps its figures in a file of the run's directory.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xclhost_base::{OrCannot, Result, fault, files};

/// The most launches whose cycles are listed one by one.
pub(crate) const LAUNCHES_LISTED: usize = 1000;

/// The estimate for one compute unit, over all its launches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Estimate {
    /// Why there are no figures, if there are none.
    pub unknown_because: Option<String>,
    /// The clock that the kernel was scheduled for.
    pub clock_mhz: f64,
    /// How many launches have ended.
    pub launches: u64,
    /// Their cycles.
    pub cycles: u64,
    /// What those would be if no stream were ever full.
    pub cycles_without_stalls: u64,
    /// The cycles of each launch, for the first 1,000.
    pub launch_cycles: Vec<u64>,
    /// The stages of its dataflow regions.
    pub stages: Vec<StageEstimate>,
    /// The streams whose writers have had to wait.
    pub stalls: Vec<StreamStall>,
}

/// How one stage has spent its cycles.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StageEstimate {
    /// Its function's name, its loop's label, or else its line.
    pub name: String,
    /// The cycles in which it ran, and did not wait for a stream.
    pub busy_cycles: u64,
    /// Those in which it waited for an empty stream.
    pub waiting_to_read_cycles: u64,
    /// Those in which it waited for a full one.
    pub waiting_to_write_cycles: u64,
}

/// A stream that has been full.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StreamStall {
    /// The name of its variable, with any indices.
    pub name: String,
    /// `file:line` of that variable.
    pub declared_at: String,
    /// The depth that the source gives it.
    pub depth: u64,
    /// The cycles that its writer has waited.
    pub stalled_cycles: u64,
    /// The depth at which its writer would never wait, unless that is over a million.
    pub depth_without_stalls: Option<u64>,
}

/// One launch, or one run of a stage, for a timeline.
#[derive(Serialize, Deserialize)]
pub(crate) struct Span {
    /// The compute unit, and 0 for a launch or else one more than the stage's position.
    pub unit: String,
    pub track: usize,
    pub name: String,
    pub start_us: f64,
    pub length_us: f64,
    pub cycles: u64,
}

impl Estimate {
    /// The time that its cycles take.
    pub fn seconds(&self) -> f64 {
        self.cycles as f64 / (self.clock_mhz * 1e6)
    }

    /// The stage that is busy for longest, if there are several.
    pub fn bottleneck(&self) -> Option<&StageEstimate> {
        self.stages.iter().rev().max_by_key(|stage| stage.busy_cycles).filter(|_| self.stages.len() > 1)
    }

    /// Adds the figures of a later worker of the same unit. If that ran another build of the kernel, they replace these.
    pub(crate) fn add(&mut self, later: Self) {
        let has_same_stages =
            self.stages.iter().map(|stage| &stage.name).eq(later.stages.iter().map(|stage| &stage.name));
        if !has_same_stages || later.unknown_because.is_some() || self.clock_mhz != later.clock_mhz {
            *self = later;
            return;
        }
        self.launches += later.launches;
        self.cycles += later.cycles;
        self.cycles_without_stalls += later.cycles_without_stalls;
        self.launch_cycles.extend(later.launch_cycles);
        self.launch_cycles.truncate(LAUNCHES_LISTED);
        for (stage, more) in self.stages.iter_mut().zip(later.stages) {
            stage.busy_cycles += more.busy_cycles;
            stage.waiting_to_read_cycles += more.waiting_to_read_cycles;
            stage.waiting_to_write_cycles += more.waiting_to_write_cycles;
        }
        for stall in later.stalls {
            match self
                .stalls
                .iter_mut()
                .find(|known| (&known.name, &known.declared_at) == (&stall.name, &stall.declared_at))
            {
                Some(known) => {
                    known.stalled_cycles += stall.stalled_cycles;
                    known.depth_without_stalls =
                        known.depth_without_stalls.zip(stall.depth_without_stalls).map(|(one, other)| one.max(other));
                }
                None => self.stalls.push(stall),
            }
        }
    }
}

fn spans_file(run: &Path) -> PathBuf {
    run.join("spans")
}

/// Appends spans as lines of JSON. It takes one write, so that the lines of several workers do not mix.
pub(crate) fn add_spans(run: &Path, spans: impl Iterator<Item = Span>) -> io::Result<()> {
    let lines = spans.map(|span| Ok(serde_json::to_string(&span)? + "\n")).collect::<io::Result<String>>()?;
    OpenOptions::new().append(true).create(true).open(spans_file(run))?.write_all(lines.as_bytes())
}

/// Adds the estimated launches and stages of this emulation to a trace that has been saved. Each compute unit is a process
/// of its own there, whose time is that of its clock and passes only during its launches.
pub fn add_stages_to_trace(path: &Path) -> Result<()> {
    let text = fault::run_directory().and_then(|run| fs::read_to_string(spans_file(&run)).ok()).unwrap_or_default();
    let spans: Vec<Span> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    if spans.is_empty() || !path.is_file() {
        return Ok(());
    }
    let read = || io::Result::Ok(serde_json::from_slice::<Value>(&fs::read(path)?)?);
    let mut trace = read().or_cannot(format_args!("read {}", path.display()))?;
    let Some(events) = trace["traceEvents"].as_array_mut() else { return Ok(()) };
    // Processes and threads share one range of ids.
    let first_id =
        events.iter().flat_map(|event| ["pid", "tid"].map(|key| event[key].as_u64())).flatten().max().unwrap_or(0) + 1;
    let mut known: Vec<(&str, Option<usize>)> = Vec::new();
    for span in &spans {
        let mut id_of = |track| match known.iter().position(|&one| one == (&*span.unit, track)) {
            Some(position) => (first_id + position as u64, false),
            None => {
                known.push((&span.unit, track));
                (first_id + known.len() as u64 - 1, true)
            }
        };
        let ((pid, is_new_unit), (tid, is_new_track)) = (id_of(None), id_of(Some(span.track)));
        if is_new_unit {
            events.push(json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": format!("{}, estimated", span.unit) } }));
        }
        if is_new_track {
            events.push(
                json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": span.name } }),
            );
        }
        let args = json!({ "estimated_cycles": span.cycles });
        events.push(json!({ "ph": "X", "name": span.name, "pid": pid, "tid": tid, "ts": span.start_us, "dur": span.length_us, "args": args }));
    }
    files::write_atomically(path, format!("{trace}\n").as_bytes())
}
