//! The command-line options for simulating RTL, and the report of cycles and stalls that follows a run.

use std::io::Write;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::{Parser, value_parser};
use serde_json::{Value, json};
use xclhost::{ErrorKind, Result};
use xclhost_base::{Cause, bail, files, text};
use xclhost_emulator::{PortFigures, Simulation, UnitFigures};

use crate::{estimates, output};

/// The version of the JSON report's format.
const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
#[error("{path}: this is not an ordinary file; give the report a file's name")]
struct ReportIsNotAFile {
    path: PathBuf,
}

impl Cause for ReportIsNotAFile {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

#[derive(Parser)]
#[command(next_help_heading = "Simulation", about = None, long_about = None)]
#[group(id = "simulation")]
pub struct Args {
    /// Write an FST waveform of RTL kernels, for GTKWave or Surfer
    #[arg(long, value_name = "FILE.fst", env = "XCLHOST_WAVEFORM")]
    waveform: Option<PathBuf>,
    /// Record only these cycles of each launch, numbered as in a fault's message. Either end may be left out
    #[arg(long, value_name = "FIRST..LAST", env = "XCLHOST_WAVEFORM_CYCLES", requires = "waveform", value_parser = cycles)]
    waveform_cycles: Option<RangeInclusive<u64>>,
    /// Write a JSON report: each kernel's cycles and stalls, which are estimated for C++, and the depths that streams need
    #[arg(long, value_name = "FILE.json", env = "XCLHOST_REPORT")]
    report: Option<PathBuf>,
    /// The cycles that memory takes to answer
    #[arg(long, value_name = "CYCLES", env = "XCLHOST_MEMORY_LATENCY", default_value = "64", value_parser = value_parser!(u32).range(0..=1_000_000))]
    memory_latency: u32,
    /// Stall each AXI channel of an RTL kernel in this percentage of the cycles, at random
    #[arg(long, value_name = "PERCENT", env = "XCLHOST_BACK_PRESSURE", default_value = "0", value_parser = value_parser!(u8).range(0..=90))]
    back_pressure: u8,
    /// The back-pressure's seed in a compute unit's first launch; each later launch takes the next
    #[arg(long, value_name = "N", env = "XCLHOST_SEED", default_value = "1")]
    seed: u64,
    /// Fail an RTL launch that moves no data for this many cycles
    #[arg(long, value_name = "CYCLES", env = "XCLHOST_STALL_LIMIT", default_value = "1000000", value_parser = value_parser!(u64).range(1000..))]
    stall_limit: u64,
}

/// Parses `FIRST..LAST`.
fn cycles(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let bound = |text: &str, default| if text.is_empty() { Some(default) } else { text.parse().ok() };
    match text.split_once("..").map(|(first, last)| (bound(first, 0), bound(last, u64::MAX))) {
        Some((Some(first), Some(last))) if first <= last => Ok(first..=last),
        _ => Err("give the first and the last cycle, in that order, such as 1000..2000"),
    }
}

impl Args {
    /// Reads the options from their environment variables alone, for subcommands that start the emulator themselves.
    pub fn from_env() -> Self {
        Self::parse_from(["xclhost emulate"])
    }

    pub fn settings(&self) -> Result<Simulation> {
        // A run can be long, so the report's path is checked before it starts.
        if let Some(path) = &self.report
            && path.exists()
            && !path.is_file()
        {
            bail!(ReportIsNotAFile { path: path.clone() });
        }
        let Self { memory_latency, back_pressure, seed, stall_limit, .. } = *self;
        let (waveform, measures_streams) = (self.waveform.clone(), self.report.is_some());
        let waveform_cycles = self.waveform_cycles.clone().unwrap_or(0..=u64::MAX);
        Ok(Simulation { memory_latency, back_pressure, seed, stall_limit, waveform, waveform_cycles, measures_streams })
    }

    /// Prints the report, and writes it as JSON if that was asked for. The text goes to standard error, because
    /// standard output belongs to the program that was run.
    pub fn report(&self, units: &[UnitFigures]) -> Result<()> {
        if !units.is_empty() {
            let _ = writeln!(std::io::stderr(), "{}", text::printable_lines(&self.to_text(units)));
        }
        if self.waveform.is_some() && units.iter().all(|unit| unit.waveform.is_none()) {
            log::warn!("no RTL was simulated, so there is no waveform");
        }
        let Some(path) = &self.report else { return Ok(()) };
        files::write_atomically(path, format!("{:#}\n", self.to_json(units)).as_bytes())
    }

    fn to_json(&self, units: &[UnitFigures]) -> Value {
        let unit = |unit: &UnitFigures| {
            let mut value = json!({ "card": unit.card, "kernel": unit.kernel, "unit": unit.unit, "model": unit.model });
            if unit.is_cycle_accurate() {
                // JSON must be UTF-8 and a path need not be, so the waveform's path is converted separately.
                value = json!(UnitFigures { waveform: None, ..unit.clone() });
                value["waveform"] = json!(unit.waveform.as_ref().map(|path| path.to_string_lossy()));
                value["seconds"] = json!(unit.seconds().unwrap_or(0.0));
            } else {
                value["streams"] = json!(unit.streams);
                if let (Some(keys), Some(Value::Object(more))) =
                    (value.as_object_mut(), unit.estimate.as_ref().map(estimates::to_json))
                {
                    keys.extend(more);
                }
            }
            value
        };
        json!({
            "version": FORMAT,
            "memory_latency": self.memory_latency,
            "back_pressure": self.back_pressure,
            "seed": self.seed,
            "units": units.iter().map(unit).collect::<Value>(),
        })
    }

    fn to_text(&self, units: &[UnitFigures]) -> String {
        let (simulated, others): (Vec<_>, Vec<_>) = units.iter().partition(|unit| unit.clock_mhz.is_some());
        let mut lines = Vec::new();
        if !simulated.is_empty() {
            let pressure = match self.back_pressure {
                0 => "no back-pressure".to_owned(),
                percent => format!("{percent}% back-pressure from seed {}", self.seed),
            };
            lines.push(format!(
                "xclhost: cycle-accurate, with a memory latency of {} cycles and {pressure}:",
                self.memory_latency
            ));
            lines.extend(simulated.into_iter().flat_map(unit_text).map(|line| format!("  {line}")));
        }
        for (is_rtl, title) in
            [(true, "cycle-accurate, but never used"), (false, "functional models, not cycle-accurate")]
        {
            let mut names: Vec<&str> =
                others.iter().filter(|unit| unit.is_cycle_accurate() == is_rtl).map(|unit| &*unit.unit).collect();
            // An RTL unit is not listed as unused if a unit of the same name was simulated.
            names.retain(|name| units.iter().all(|unit| unit.unit != *name || unit.clock_mhz.is_none() || !is_rtl));
            names.sort_unstable();
            names.dedup();
            if !names.is_empty() {
                lines.push(format!("xclhost: {title}: {}", names.join(", ")));
            }
        }
        let estimated = units.iter().filter_map(|unit| Some(estimates::to_text(unit, unit.estimate.as_ref()?)));
        lines.extend(estimated.flatten().map(|line| format!("  {line}")));
        lines.join("\n")
    }
}

/// The report's lines for one simulated unit: its cycles, and a table of its ports.
fn unit_text(unit: &UnitFigures) -> Vec<String> {
    let launches = match unit.launches {
        0 => "at work".to_owned(),
        1 => "in 1 launch".to_owned(),
        launches => format!("in {launches} launches"),
    };
    let (microseconds, mhz) = (unit.seconds().unwrap_or(0.0) * 1e6, unit.clock_mhz.unwrap_or(0.0));
    let waveform = match &unit.waveform {
        Some(path) => format!("; waveform in {}", path.display()),
        None => String::new(),
    };
    let title = format!(
        "card {}, {}: {} cycles {launches}, {microseconds:.3} us at {mhz} MHz{waveform}",
        unit.card, unit.unit, unit.cycles
    );
    let row = |port: &PortFigures| {
        [
            port.name.clone(),
            port.bytes_read.to_string(),
            port.bytes_written.to_string(),
            port.bursts.to_string(),
            port.stalled_cycles.to_string(),
            port.starved_cycles.to_string(),
            port.refused_cycles.to_string(),
        ]
    };
    let header = ["PORT", "BYTES IN", "BYTES OUT", "BURSTS", "STALLED", "STARVED", "REFUSED"];
    let table = if unit.ports.is_empty() { String::new() } else { output::table(header, unit.ports.iter().map(row)) };
    std::iter::once(title).chain(table.lines().map(|line| format!("  {line}"))).collect()
}
