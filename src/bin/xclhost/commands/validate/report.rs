//! The table, the JSON and the exit status of `xclhost validate`.

use serde_json::{Value, json};
use xclhost::{Device, Devices, Error, ErrorKind, Result};

use crate::output;
use crate::status::{FAILED, SUCCESS, Status, status_of};
use crate::workloads::{Figure, Outcome, Settings, Verdict, Workload};

/// How one workload went.
pub struct Row {
    workload: &'static str,
    /// The devices that it ran on, or was meant to.
    devices: Vec<Device>,
    /// Whether its kernels were cycle-accurate, where that is in question.
    model: Option<&'static str>,
    ending: Ending,
}

enum Ending {
    Ran(Vec<Verdict>),
    Skipped(String),
    /// The manifest lacks the kernel, and nobody asked for the workload by name.
    Absent(Error),
    Error(Error),
}

impl Row {
    /// Runs the workload. If `optional`, its kernels may be missing.
    pub fn new(workload: &Workload, devices: &Devices, settings: &Settings, optional: bool) -> Self {
        let kernels = workload.kernels.iter().map(|name| devices.kernel(name)).collect::<Result<Vec<_>>>();
        let mut holders = kernels.as_ref().map(|kernels| kernels[0].devices()).unwrap_or_default();
        let model = kernels.as_ref().ok().and_then(|kernels| model_of(&kernels[0]));
        holders.retain(|device| settings.index.is_none_or(|index| index == device.index()));
        let (devices, ending) = match kernels.and_then(|_| workload.run(devices, settings)) {
            Ok(Outcome::Ran(verdicts)) => {
                (verdicts.iter().map(|verdict| verdict.device.clone()).collect(), Ending::Ran(verdicts))
            }
            Ok(Outcome::Skipped(device, why)) => (vec![device], Ending::Skipped(why.to_owned())),
            Err(error) if optional && error.kind() == ErrorKind::NoKernel => (holders, Ending::Absent(error)),
            Err(error) => (holders, Ending::Error(error)),
        };
        Self { workload: workload.name, devices, model, ending }
    }

    pub fn error(&self) -> Option<&Error> {
        match &self.ending {
            Ending::Error(error) => Some(error),
            _ => None,
        }
    }

    fn verdicts(&self) -> &[Verdict] {
        match &self.ending {
            Ending::Ran(verdicts) => verdicts,
            _ => &[],
        }
    }

    fn exit_status(&self) -> Status {
        let wrong = self.verdicts().iter().any(|verdict| verdict.mismatch.is_some());
        self.error().map_or(if wrong { FAILED } else { SUCCESS }, |error| status_of(error.kind()))
    }

    fn status(&self) -> &'static str {
        match self.ending {
            Ending::Skipped(_) | Ending::Absent(_) => "skipped",
            _ if self.exit_status() == SUCCESS => "pass",
            _ => "fail",
        }
    }

    /// Why it did not pass.
    fn reason(&self) -> Option<String> {
        match &self.ending {
            Ending::Ran(verdicts) => {
                verdicts.iter().find_map(|verdict| Some(format!("{}: {}", verdict.device, verdict.mismatch.as_ref()?)))
            }
            Ending::Skipped(why) => Some(why.clone()),
            Ending::Absent(_) => Some("the manifest does not provide its kernels".to_owned()),
            Ending::Error(error) => Some(error.to_string()),
        }
    }
}

/// A run in which no workload found its kernels has proved nothing.
pub fn status(rows: &[Row]) -> Result<Status> {
    match rows.first().map(|row| &row.ending) {
        Some(Ending::Absent(error)) if rows.iter().all(|row| matches!(row.ending, Ending::Absent(_))) => {
            Err(error.clone())
        }
        _ => Ok(rows.iter().map(Row::exit_status).filter(|&status| status != SUCCESS).min().unwrap_or(SUCCESS)),
    }
}

pub fn to_json(rows: &[Row]) -> Value {
    let verdict = |verdict: &Verdict| {
        let status = if verdict.mismatch.is_none() { "pass" } else { "fail" };
        json!({ "device": output::device_json(&verdict.device), "status": status, "size": verdict.size, "mismatch": verdict.mismatch, "figures": verdict.figures })
    };
    let result = |row: &Row| {
        json!({
            "workload": row.workload,
            "status": row.status(),
            "device": row.devices.first().map(output::device_json),
            "model": row.model,
            "reason": row.reason(),
            "verdicts": row.verdicts().iter().map(verdict).collect::<Value>(),
        })
    };
    json!({ "results": rows.iter().map(result).collect::<Value>() })
}

pub fn to_text(rows: &[Row]) -> String {
    let lines = |lines: Vec<String>| if lines.is_empty() { "-".to_owned() } else { lines.join("\n") };
    let row = |row: &Row| {
        let result = match &row.ending {
            Ending::Ran(verdicts) => lines(verdicts.iter().map(verdict_text).collect()),
            _ => row.reason().unwrap_or_default(),
        };
        let size = lines(row.verdicts().iter().take(1).map(|verdict| verdict.size.to_string()).collect());
        [
            row.model.map_or_else(|| row.workload.to_owned(), |model| format!("{} ({model})", row.workload)),
            row.status().to_owned(),
            size,
            lines(row.devices.iter().map(Device::to_string).collect()),
            result,
        ]
    };
    let table = output::table(["WORKLOAD", "STATUS", "SIZE", "DEVICE", "RESULT"], rows.iter().map(row));

    let count = |status| rows.iter().filter(|row| row.status() == status).count();
    let mut names: Vec<String> = rows.iter().flat_map(|row| &row.devices).map(|device| format!("{device:?}")).collect();
    names.sort();
    names.dedup();
    let emulated = rows.iter().flat_map(|row| &row.devices).any(|device| device.emulation().is_some());
    let mut text =
        format!("{table}\n\n{} passed, {} failed, {} skipped", count("pass"), count("fail"), count("skipped"));
    if emulated {
        text.push_str(". Emulated figures say nothing of a card's speed.");
    } else if !names.is_empty() {
        text.push_str(&format!(" on {}", names.join(", ")));
    }
    text
}

fn verdict_text(verdict: &Verdict) -> String {
    match &verdict.mismatch {
        Some(mismatch) => mismatch.to_string(),
        None if verdict.figures.is_empty() => "its items are right".to_owned(),
        None => verdict.figures.iter().map(figure_text).collect::<Vec<_>>().join(", "),
    }
}

fn figure_text(Figure { name, value, unit }: &Figure) -> String {
    format!("{name} {} {unit}", output::rounded(*value))
}

/// Whether an emulated card simulates the kernel cycle by cycle, where that is in question.
fn model_of(kernel: &xclhost::Kernel) -> Option<&'static str> {
    let image = kernel.xclbin()?;
    xclhost_xclbin::fidelity::fidelity(image, image.kernel(kernel.name().split(':').next()?)?)
}
