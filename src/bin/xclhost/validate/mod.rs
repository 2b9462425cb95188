//! `xclhost validate`.

mod built_in;
mod report;

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::value_parser;
use xclhost::internal::workloads::{self, Settings, Workload};
use xclhost::internal::{self, DEFAULT_PLATFORM, Mode, Plan, Platform};
use xclhost::{DeviceKind, Devices, ErrorKind, Manifest, Result, Target};

use self::report::Row;
use crate::{Status, emulate, output};

/// `migration` needs two.
const EMULATED_CARDS: usize = 2;

#[derive(clap::Args)]
pub struct Args {
    /// The workloads to run [default: all]
    #[arg(value_name = "WORKLOAD", ignore_case = true, value_parser = PossibleValuesParser::new(workloads::ALL.iter().map(|workload| workload.name)))]
    workloads: Vec<String>,
    /// Take the kernels from this manifest, and not the built-in ones
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Use only this kind of device; `card` with no card and no manifest emulates two [default: the first kind that has the kernel]
    #[arg(long, value_enum, ignore_case = true)]
    device: Option<Kind>,
    /// Use only the device with this number in `xclhost devices`
    #[arg(long, value_name = "N")]
    index: Option<usize>,
    /// Elements in each array; for migration, on each device
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    size: Option<u32>,
    /// vector-mult: threads for each device [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=256))]
    threads: Option<u32>,
    /// vector-mult: events for each thread; async-transfer: launches
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    launches: Option<u32>,
    /// async-transfer: the kernel's divisor [default: size / 128]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    divisor: Option<u32>,
    /// Fail a workload that waits longer than this for the device
    #[arg(long, value_name = "SECONDS", value_parser = emulate::seconds, default_value = "600")]
    timeout: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    Card,
    Gpu,
    Cpu,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let manifest = self.manifest.as_ref().map(Manifest::open).transpose()?;
        if let Some(status) = self.run_emulated(manifest.as_ref())? {
            return Ok(status);
        }
        let named = |workload: &&Workload| self.workloads.iter().any(|name| name.eq_ignore_ascii_case(workload.name));
        let chosen: Vec<&Workload> =
            workloads::ALL.iter().filter(|workload| self.workloads.is_empty() || named(workload)).collect();
        let devices = self.devices(manifest.as_ref(), &chosen)?;

        let Self { size, threads, launches, divisor, index, .. } = self;
        let settings = Settings { size, threads, launches, divisor, index, timeout: Some(self.timeout) };
        let mut rows = Vec::new();
        for workload in chosen {
            log::info!("running {}", workload.name);
            let row = Row::new(workload, &devices, &settings, self.workloads.is_empty() && manifest.is_some());
            match row.error() {
                // No workload will do better, so say it once.
                Some(error) if error.kind() == ErrorKind::Environment => return Err(error.clone()),
                _ => rows.push(row),
            }
        }
        if self.json {
            output::print_json(&report::to_json(&rows))?
        } else {
            output::print(&report::to_text(&rows))?
        }
        report::status(&rows)
    }

    fn wants_cards(&self) -> bool {
        self.device.is_none_or(|kind| kind == Kind::Card)
    }

    /// Runs this command again under the emulator, if it needs one and has none.
    fn run_emulated(&self, manifest: Option<&Manifest>) -> Result<Option<Status>> {
        let mode = Target::emulation()?;
        if let Some(manifest) = manifest.filter(|_| self.wants_cards()) {
            return emulate::run_again_for(manifest, EMULATED_CARDS);
        }
        if !self.wants_cards() {
            internal::ignore_emulation()?;
            return Ok(None);
        }
        let for_want_of_cards = mode.is_none() && self.device == Some(Kind::Card) && !internal::has_real_cards();
        let Some(mode) = emulate::needed(mode.or(for_want_of_cards.then_some(Target::SwEmu))) else { return Ok(None) };
        if for_want_of_cards {
            output::note("this machine has no card, so two are emulated");
        }
        emulate::run_again(mode, vec![Platform::named(DEFAULT_PLATFORM)?; EMULATED_CARDS]).map(Some)
    }

    fn devices(&self, manifest: Option<&Manifest>, chosen: &[&Workload]) -> Result<Devices> {
        let devices = match manifest {
            Some(manifest) if self.wants_cards() => {
                let plan = Plan::new(manifest, Mode::Apply)?;
                if self.device == Some(Kind::Card) {
                    plan.require_cards()?;
                }
                let (devices, steps) = plan.apply(None)?;
                for step in steps {
                    output::note(&format!("{} ({}) holds {}", step.card, step.card.name(), step.xclbin().name()));
                }
                devices
            }
            Some(manifest) => Plan::new(manifest, Mode::FallbacksOnly)?.apply(None)?.0,
            None => built_in::devices(chosen, self.wants_cards(), self.device == Some(Kind::Card))?,
        };
        if let Some(kind) = self.device {
            devices.use_only(match kind {
                Kind::Card => DeviceKind::Card,
                Kind::Gpu => DeviceKind::Gpu,
                Kind::Cpu => DeviceKind::Cpu,
            });
        }
        Ok(devices)
    }
}
