//! What a check gives.

use serde_json::{Value, json};

use super::figures::{BurstRow, Figure, FunctionRow, LoopRow, Speed};
use super::position::Position;
use super::rule::{Rule, Severity};
use super::settings::Settings;

/// The version of the JSON that [`Report::json`] gives.
const VERSION: u32 = 1;

/// The outcome of checking some kernels.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The top functions.
    pub kernels: Vec<String>,
    /// What they were checked against.
    pub settings: Settings,
    /// What was found, in the order of the source.
    pub findings: Vec<Finding>,
    /// How many more findings the source allows.
    pub allowed: usize,
    /// The number of the user's functions that the kernels reach.
    pub functions: usize,
    /// The estimated speed of each, unless the code does not compile.
    pub(super) speeds: Vec<Speed>,
    /// The bits in their arrays and FIFOs.
    pub memory_bits: u64,
}

/// One mistake, or one thing worth knowing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub rule: Rule,
    /// How bad it is.
    pub severity: Severity,
    /// Where it is.
    pub position: Position,
    /// What is wrong, and why.
    pub message: String,
    /// What to do about it.
    pub remedy: String,
    /// Other places that have a part in it, each with what happens there.
    pub related: Vec<(Position, String)>,
}

impl Finding {
    /// Whether it may stop a build for a card or change what that card computes, and is not only about speed.
    pub fn makes_a_card_differ(&self) -> bool {
        self.severity != Severity::Note && !self.rule.is_about_speed()
    }
}

impl Report {
    /// Adds the report of kernels that were read apart.
    pub fn merge(mut self, other: Self) -> Self {
        self.kernels.extend(other.kernels);
        self.findings.extend(other.findings);
        self.speeds.extend(other.speeds);
        self.allowed += other.allowed;
        self.functions += other.functions;
        self.memory_bits = self.memory_bits.saturating_add(other.memory_bits);
        self
    }

    /// The number of findings of one severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// The report as `xclhost check --json` prints it.
    pub fn json(&self) -> Value {
        let findings = self.findings.iter().map(|finding| {
            let related = finding.related.iter().map(|(at, message)| {
                json!({ "file": at.file.to_string_lossy(), "line": at.line, "column": at.column, "message": message })
            });
            json!({
                "severity": finding.severity,
                "rule": finding.rule.name(),
                "file": finding.position.file.to_string_lossy(),
                "line": finding.position.line,
                "column": finding.position.column,
                "message": finding.message,
                "remedy": finding.remedy,
                "related": related.collect::<Value>(),
            })
        });
        let fpga = self.settings.fpga.as_ref();
        json!({
            "version": VERSION,
            "kernels": self.kernels,
            "flow": self.settings.flow.name(),
            "findings": findings.collect::<Value>(),
            "allowed": self.allowed,
            "clock_mhz": self.settings.target.megahertz(),
            "loops": self.speeds.iter().flat_map(|speed| &speed.loops).map(LoopRow::json).collect::<Value>(),
            "bursts": self.speeds.iter().flat_map(|speed| &speed.bursts).map(BurstRow::json).collect::<Value>(),
            "functions": self.speeds.iter().flat_map(|speed| &speed.functions).map(FunctionRow::json).collect::<Value>(),
            "latency": match &self.speeds[..] {
                [only] => only.latency().json(),
                _ => Figure::Unknown("there is not just one kernel".to_owned()).json(),
            },
            "memory": {
                "bytes": self.memory_bits.div_ceil(8),
                "part": fpga.map(|fpga| &fpga.part),
                "available_bytes": fpga.map(|fpga| fpga.memory_bits() / 8),
            },
        })
    }
}

/// A number of bits as a rounded number of bytes, such as `54.0 MiB`.
pub(super) fn size(bits: u64) -> String {
    let bytes = bits.div_ceil(8);
    match [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| bytes >> shift != 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift)),
        None => format!("{bytes} bytes"),
    }
}
