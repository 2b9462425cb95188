//! `xclhost bench`.

use clap::builder::PossibleValuesParser;
use serde_json::json;
use xclhost::Result;

use crate::bench::{self, BENCHMARKS, Bench, Row};
use crate::choice::Choice;
use crate::output::{self, rounded};
use crate::status::{SUCCESS, Status};

#[derive(clap::Args)]
pub struct Args {
    /// The benchmarks to run [default: all]
    #[arg(value_name = "BENCHMARK", value_parser = PossibleValuesParser::new(BENCHMARKS.map(|benchmark| benchmark.0)))]
    benchmarks: Vec<String>,
    #[command(flatten)]
    choice: Choice,
    /// How often each benchmark runs, after once to warm up
    #[arg(long, value_name = "N", default_value_t = 9, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let manifest = self.choice.manifest()?;
        if let Some(status) = self.choice.run_emulated(manifest.as_ref())? {
            return Ok(status);
        }
        let mut devices = self.choice.devices(manifest.as_ref(), &bench::workloads(), "bench")?;
        let bench = Bench::new(&mut devices, self.rounds.into())?;
        let mut rows = Vec::new();
        for benchmark in BENCHMARKS
            .into_iter()
            .filter(|(name, _)| self.benchmarks.is_empty() || self.benchmarks.iter().any(|given| given == name))
        {
            output::note(&format!("measuring {}", benchmark.0));
            rows.push(bench::run(&bench, benchmark)?);
        }
        let cores = bench::rounds::cores();
        if self.json {
            let device = output::device_json(&bench.device);
            output::print_json(&json!({ "device": device, "cores": cores, "rounds": self.rounds, "results": rows }))?;
            return Ok(SUCCESS);
        }
        let table = output::table(
            ["BENCHMARK", "UNIT", "XCLHOST", "PLAIN", "SPEED-UP", "EXPERT", "OVER EXPERT", "LIMIT", "OF LIMIT"],
            rows.iter().map(row),
        );
        let caveat =
            if bench.device.emulation().is_some() { "\nEmulated figures say nothing of a card's speed." } else { "" };
        output::print(&format!(
            "{table}\n\nOn {:?} with {cores} cores. Medians of {} rounds, with their interquartile range.{caveat}",
            bench.device, self.rounds
        ))?;
        Ok(SUCCESS)
    }
}

fn row(row: &Row) -> [String; 9] {
    let figure = |value, spread: f64| format!("{} ({:.0}%)", rounded(value), 100.0 * spread);
    [
        row.name.to_owned(),
        row.unit.to_owned(),
        figure(row.value, row.spread),
        figure(row.plain, row.plain_spread),
        format!("{}x", rounded(row.speedup)),
        row.expert.map_or_else(|| "-".to_owned(), rounded),
        row.speedup_over_expert.map_or_else(|| "-".to_owned(), |speedup| format!("{}x", rounded(speedup))),
        row.limit.map_or_else(|| "-".to_owned(), rounded),
        row.share_of_limit.map_or_else(|| "-".to_owned(), |share| format!("{:.1}%", 100.0 * share)),
    ]
}
