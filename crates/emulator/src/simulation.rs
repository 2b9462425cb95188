//! How RTL is simulated in one emulation, and the figures that come of it. Both pass between the
//! supervisor and the cards through files in the run's directory.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use xclhost_base::{Cause, ErrorKind, OrCannot, Result, bail, directories, files};
use xclhost_xclbin::blueprint::Description;
use xclhost_xclbin::fidelity;

use crate::estimate::{Estimate, LAUNCHES_LISTED};

/// How the simulated shell behaves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The cycles from a request to memory until its answer.
    pub memory_latency: u32,
    /// The percentage of cycles in which each channel is held up.
    pub back_pressure: u8,
    /// The random seed that chooses those cycles in a compute unit's first launch. Each later launch adds 1 to it.
    pub seed: u64,
    /// A launch that moves no data for this many cycles is reported as stalled.
    pub stall_limit: u64,
    /// Where the waveform goes. In the copy that simulators read, this is a directory for unfinished waveforms.
    pub waveform: Option<PathBuf>,
    /// The cycles of each launch that it records. A free-running unit's count from reset.
    pub waveform_cycles: RangeInclusive<u64>,
    /// Whether to measure the streams inside C++ kernels.
    pub measures_streams: bool,
}

/// What one compute unit did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UnitFigures {
    /// The index of its card.
    pub card: usize,
    /// Its kernel's name.
    pub kernel: String,
    /// The compute unit's name.
    pub unit: String,
    /// `cycle-accurate`, or `functional`, which has only `streams` and `estimate`.
    pub model: String,
    /// The frequency of its ports' clock, if it was simulated.
    pub clock_mhz: Option<f64>,
    /// How often it was started.
    pub launches: u64,
    /// The cycles of all its launches. For a free-running unit, the cycles in which it was working.
    pub cycles: u64,
    /// The cycles of each launch, for the first 1,000.
    pub launch_cycles: Vec<u64>,
    /// Its memory and stream ports.
    pub ports: Vec<PortFigures>,
    /// Its FST file.
    pub waveform: Option<PathBuf>,
    /// The streams inside a C++ kernel.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub streams: Vec<StreamFigures>,
    /// The cycles of a C++ kernel that was built for `hw_emu` or for a rehearsal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
}

/// One stream inside a C++ kernel, over all launches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StreamFigures {
    /// The name of its variable, with any indices.
    pub name: String,
    /// `file:line` of that variable.
    pub declared_at: String,
    /// The depth that the source gives it.
    pub depth: u64,
    /// The most items that it held.
    pub peak: u64,
    /// The depth at which it does not deadlock. That is not known if its stages ran in order.
    pub needed: Option<u64>,
}

/// The traffic on one port of a simulated unit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PortFigures {
    /// Its name in the `kernel.xml`.
    pub name: String,
    /// `memory`, `stream in` or `stream out`.
    pub kind: String,
    /// The bytes that the kernel received.
    pub bytes_read: u64,
    /// The bytes that the kernel sent.
    pub bytes_written: u64,
    /// Its requests to memory.
    pub bursts: u64,
    /// The cycles in which the kernel's VALID waited for READY.
    pub stalled_cycles: u64,
    /// The cycles in which the kernel waited for data.
    pub starved_cycles: u64,
    /// The cycles in which data waited for the kernel's READY.
    pub refused_cycles: u64,
}

impl UnitFigures {
    pub(crate) fn new(card: usize, kernel: &Description, unit: &str) -> Self {
        let model = fidelity::name(kernel.rtl.is_some()).to_owned();
        Self { card, kernel: kernel.name.clone(), unit: unit.to_owned(), model, ..Self::default() }
    }

    /// Whether its RTL is simulated.
    pub fn is_cycle_accurate(&self) -> bool {
        self.model == fidelity::name(true)
    }

    /// The time that its cycles take at its clock.
    pub fn seconds(&self) -> Option<f64> {
        self.clock_mhz.map(|mhz| self.cycles as f64 / (mhz * 1e6))
    }

    pub(crate) fn add_launch(&mut self, cycles: u64) {
        self.launches += 1;
        self.cycles += cycles;
        if self.launch_cycles.len() < LAUNCHES_LISTED {
            self.launch_cycles.push(cycles);
        }
    }

    /// Whether `later` figures of the same unit can be added to these. A unit has several sets, because its
    /// simulation starts again after each load and each fault, and in each host.
    fn is_continued_by(&self, later: &Self) -> bool {
        let has_same_ports = self.ports.iter().map(|port| &port.name).eq(later.ports.iter().map(|port| &port.name));
        has_same_ports && self.clock_mhz == later.clock_mhz && later.waveform.is_none()
    }

    fn add(&mut self, later: &Self) {
        self.launches += later.launches;
        self.cycles += later.cycles;
        self.launch_cycles.extend(&later.launch_cycles);
        self.launch_cycles.truncate(LAUNCHES_LISTED);
        for (port, more) in self.ports.iter_mut().zip(&later.ports) {
            port.bytes_read += more.bytes_read;
            port.bytes_written += more.bytes_written;
            port.bursts += more.bursts;
            port.stalled_cycles += more.stalled_cycles;
            port.starved_cycles += more.starved_cycles;
            port.refused_cycles += more.refused_cycles;
        }
    }

    fn add_streams(&mut self, later: Vec<StreamFigures>) {
        for stream in later {
            let is_same = |known: &&mut StreamFigures| {
                (&known.name, &known.declared_at, known.depth) == (&stream.name, &stream.declared_at, stream.depth)
            };
            match self.streams.iter_mut().find(is_same) {
                Some(known) => {
                    (known.peak, known.needed) = (known.peak.max(stream.peak), known.needed.max(stream.needed))
                }
                None => self.streams.push(stream),
            }
        }
    }

    fn is_same_unit(&self, other: &Self) -> bool {
        (self.card, &self.kernel, &self.unit, &self.model) == (other.card, &other.kernel, &other.unit, &other.model)
    }
}

impl PortFigures {
    pub(crate) fn new(name: &str, kind: &str) -> Self {
        Self { name: name.to_owned(), kind: kind.to_owned(), ..Self::default() }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}: a waveform is written as FST; give the name of a file that ends in .fst", path.display())]
struct NotAnFstPath {
    path: PathBuf,
}

impl Cause for NotAnFstPath {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

/// The files in the run directory: the settings, the figures as lines of JSON, and a file for each worker's estimate.
pub(crate) struct SimulationFiles {
    settings: PathBuf,
    figures: PathBuf,
    estimates: PathBuf,
}

impl SimulationFiles {
    pub fn of(run: &Path) -> Self {
        Self { settings: run.join("simulation.json"), figures: run.join("figures"), estimates: run.join("estimates") }
    }

    /// Writes the settings. If they ask for a waveform, returns the directory for unfinished ones. That is beside
    /// the waveform's path, so that a finished one can be renamed into place.
    pub fn begin(&self, settings: &Settings) -> Result<Option<TempDir>> {
        let drafts = match &settings.waveform {
            Some(waveform) => Some(drafts_for(waveform)?),
            None => None,
        };
        let settings =
            Settings { waveform: drafts.as_ref().map(|drafts| drafts.path().to_owned()), ..settings.clone() };
        let write = || fs::write(&self.settings, serde_json::to_vec(&settings)?);
        write().or_cannot("write in the run directory")?;
        Ok(drafts)
    }

    pub fn settings(&self) -> io::Result<Settings> {
        Ok(serde_json::from_slice(&fs::read(&self.settings)?)?)
    }

    /// Appends a unit's figures. It takes one write, so that the lines of several processes do not mix.
    pub fn add(&self, figures: &UnitFigures) -> io::Result<()> {
        let line = serde_json::to_string(figures)? + "\n";
        OpenOptions::new().append(true).create(true).open(&self.figures)?.write_all(line.as_bytes())
    }

    /// A name for the file of this worker's estimate. The names are in the order in which the workers started.
    pub fn new_estimate(&self) -> io::Result<String> {
        fs::create_dir_all(&self.estimates)?;
        Ok(format!("{:020}-{}", UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos(), std::process::id()))
    }

    /// A worker may be killed at any time, so its file is replaced whole.
    pub fn replace_estimate(&self, name: &str, figures: &UnitFigures) -> io::Result<()> {
        let (draft, file) = (self.estimates.join(format!("{name}.new")), self.estimates.join(format!("{name}.json")));
        fs::write(&draft, serde_json::to_vec(figures)?)?;
        fs::rename(draft, file)
    }

    fn add_estimates(&self, units: &mut [UnitFigures]) {
        let mut paths: Vec<PathBuf> =
            fs::read_dir(&self.estimates).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        paths.sort();
        for later in paths.iter().filter_map(|path| serde_json::from_slice::<UnitFigures>(&fs::read(path).ok()?).ok()) {
            if let (Some(unit), Some(estimate)) =
                (units.iter_mut().find(|unit| unit.is_same_unit(&later)), later.estimate)
            {
                unit.estimate.get_or_insert_default().add(estimate);
            }
        }
    }

    /// Merges the figures into one entry for each unit, or for each of its waveforms, and moves the waveforms into
    /// place. The first gets the name that was asked for. The others have their unit's name added to it.
    pub fn finish(&self, waveform: Option<&Path>) -> Result<Vec<UnitFigures>> {
        let text = fs::read_to_string(&self.figures).unwrap_or_default();
        let mut units: Vec<UnitFigures> = Vec::new();
        for unit in text.lines().filter_map(|line| serde_json::from_str::<UnitFigures>(line).ok()) {
            // An entry with no clock was written at a load, and only says that the unit exists.
            match units.iter_mut().rfind(|earlier| earlier.is_same_unit(&unit)) {
                Some(earlier) if !unit.is_cycle_accurate() => earlier.add_streams(unit.streams),
                Some(earlier) if earlier.clock_mhz.is_none() => *earlier = unit,
                Some(_) if unit.clock_mhz.is_none() => {}
                Some(earlier) if earlier.is_continued_by(&unit) => earlier.add(&unit),
                _ => units.push(unit),
            }
        }
        self.add_estimates(&mut units);
        units.sort_by_key(|unit| unit.card);
        let mut taken = Vec::new();
        for unit in &mut units {
            unit.streams
                .sort_by_cached_key(|stream| (stream.declared_at.clone(), stream.name.len(), stream.name.clone()));
            let (Some(draft), Some(wanted)) = (&unit.waveform, waveform) else { continue };
            let named = |suffix: String| wanted.with_extension(format!("{}{suffix}.fst", unit.unit));
            let mut names = [wanted.to_owned(), named(String::new())]
                .into_iter()
                .chain((2..).map(|count| named(format!(".{count}"))));
            let path = names.find(|name| !taken.contains(name)).unwrap_or_default();
            fs::rename(draft, &path).or_cannot(format_args!("write {}", path.display()))?;
            taken.push(path.clone());
            unit.waveform = Some(path);
        }
        Ok(units)
    }
}

fn drafts_for(waveform: &Path) -> Result<TempDir> {
    if !waveform.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("fst")) || waveform.is_dir() {
        bail!(NotAnFstPath { path: waveform.to_owned() });
    }
    let make = || {
        let directory = std::path::absolute(files::parent(waveform))?;
        fs::create_dir_all(&directory)?;
        directories::temporary(&directory, files::DRAFT_PREFIX)
    };
    make().or_cannot(format_args!("write {}", waveform.display()))
}
