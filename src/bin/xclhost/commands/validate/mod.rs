//! `xclhost validate`.

mod report;

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::value_parser;
use xclhost::{ErrorKind, Result, Trace};

use self::report::Row;
use crate::choice::Choice;
use crate::commands::emulate;
use crate::output;
use crate::status::Status;
use crate::workloads::{self, Settings, Workload};

#[derive(clap::Args)]
pub struct Args {
    /// The workloads to run [default: all]
    #[arg(value_name = "WORKLOAD", ignore_case = true, value_parser = PossibleValuesParser::new(workloads::ALL.iter().map(|workload| workload.name)))]
    workloads: Vec<String>,
    #[command(flatten)]
    choice: Choice,
    /// Use only the device with this number in `xclhost devices`
    #[arg(long, value_name = "N")]
    index: Option<usize>,
    /// Elements in each array; for migration, on each device
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    size: Option<u32>,
    /// For vector-mult: the threads for each device [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=256))]
    threads: Option<u32>,
    /// For vector-mult: the launches of each thread. For async-transfer: the launches in all
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    launches: Option<u32>,
    /// For async-transfer: the kernel's divisor [default: size / 128]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    divisor: Option<u32>,
    /// Fail a workload that waits longer than this for the device
    #[arg(long, value_name = "SECONDS", value_parser = emulate::seconds, default_value = "600")]
    timeout: Duration,
    /// Write a timeline of the transfers and launches, for the Perfetto viewer
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let manifest = self.choice.manifest()?;
        if let Some(path) = &self.trace {
            self.choice.check_output(path)?;
        }
        if let Some(status) = self.choice.run_emulated(manifest.as_ref())? {
            return Ok(status);
        }
        let named = |workload: &&Workload| self.workloads.iter().any(|name| name.eq_ignore_ascii_case(workload.name));
        let chosen: Vec<&Workload> =
            workloads::ALL.iter().filter(|workload| self.workloads.is_empty() || named(workload)).collect();
        let devices = self.choice.devices(manifest.as_ref(), &chosen, "workloads")?;

        let Self { size, threads, launches, divisor, index, .. } = self;
        let settings = Settings { size, threads, launches, divisor, index, timeout: Some(self.timeout) };
        let (mut rows, trace) = (Vec::new(), self.trace.as_ref().map(|path| (Trace::start(), path)));
        for workload in chosen {
            log::info!("running {}", workload.name);
            let row = Row::new(workload, &devices, &settings, self.workloads.is_empty() && manifest.is_some());
            match row.error() {
                // Every other workload would fail in the same way.
                Some(error) if error.kind() == ErrorKind::Environment => return Err(error.clone()),
                _ => rows.push(row),
            }
        }
        if self.json {
            output::print_json(&report::to_json(&rows))?
        } else {
            output::print(&report::to_text(&rows))?
        }
        trace.map_or(Ok(()), |(trace, path)| {
            trace.save(path).and_then(|()| xclhost_emulator::add_stages_to_trace(path))
        })?;
        report::status(&rows)
    }
}
