//! The part of an emulation's report that gives the estimated cycles of C++ kernels.

use serde_json::{Value, json};
use xclhost_base::text;
use xclhost_emulator::{Estimate, StageEstimate, UnitFigures};

use crate::output;

/// Deeper streams are suggested if they would save at least this share of the cycles.
const WORTHWHILE_GAIN: f64 = 0.02;
/// The most stages and streams that the text shows. The JSON has all.
const MAX_ROWS: usize = 24;

/// The JSON keys that an estimate adds to its unit.
pub fn to_json(estimate: &Estimate) -> Value {
    if let Some(cause) = &estimate.unknown_because {
        return json!({ "estimated_cycles": null, "estimate_unknown_because": cause });
    }
    json!({
        "launches": estimate.launches,
        "clock_mhz": estimate.clock_mhz,
        "estimated_cycles": estimate.cycles,
        "estimated_seconds": estimate.seconds(),
        "estimated_launch_cycles": estimate.launch_cycles,
        "estimated_cycles_without_stalls": estimate.cycles_without_stalls,
        "estimated_stages": estimate.stages,
        "estimated_bottleneck": estimate.bottleneck().map(|stage| &stage.name),
        "estimated_stalls": estimate.stalls,
    })
}

pub fn to_text(unit: &UnitFigures, estimate: &Estimate) -> Vec<String> {
    let subject = format!("card {}, {}", unit.card, unit.unit);
    if let Some(cause) = &estimate.unknown_because {
        return vec![format!("{subject}: cycles not estimated, because {cause}")];
    }
    let (launches, microseconds) = (estimate.launches, estimate.seconds() * 1e6);
    let launches = if launches == 1 { "1 launch".to_owned() } else { format!("{launches} launches") };
    let mut lines = vec![format!(
        "{subject}: an estimated {} cycles in {launches}, {microseconds:.3} us at {} MHz",
        estimate.cycles, estimate.clock_mhz
    )];
    let mut details = Vec::new();
    if let Some(bottleneck) = estimate.bottleneck() {
        let share = |cycles: u64| format!("{:.0}%", (100.0 * cycles as f64 / estimate.cycles.max(1) as f64).min(100.0));
        let row = |stage: &StageEstimate| {
            [
                stage.name.clone(),
                share(stage.busy_cycles),
                share(stage.waiting_to_read_cycles),
                share(stage.waiting_to_write_cycles),
            ]
        };
        let table = output::table(
            ["STAGE", "BUSY", "WAITS TO READ", "WAITS TO WRITE"],
            estimate.stages.iter().take(MAX_ROWS).map(row),
        );
        details.extend(table.lines().map(str::to_owned));
        details.extend(more(estimate.stages.len(), "stage"));
        details.push(format!("The bottleneck is `{}`, which is busy for longest.", bottleneck.name));
    }
    details.extend(deeper_streams(estimate));
    lines.extend(details.into_iter().map(|line| format!("  {line}")));
    lines
}

fn more(count: usize, noun: &str) -> Option<String> {
    (count > MAX_ROWS).then(|| format!("`--report` has {} more.", text::count(count - MAX_ROWS, noun)))
}

fn deeper_streams(estimate: &Estimate) -> Vec<String> {
    if estimate.cycles_without_stalls as f64 > (1.0 - WORTHWHILE_GAIN) * estimate.cycles as f64 {
        let is_stalled = !estimate.stalls.is_empty() && estimate.stages.len() > 1;
        return Vec::from_iter(is_stalled.then(|| "Deeper streams would not make it faster.".to_owned()));
    }
    let mut lines = vec![format!(
        "With these depths no writer would wait, and it would take an estimated {} cycles:",
        estimate.cycles_without_stalls
    )];
    let shallow: Vec<_> = estimate
        .stalls
        .iter()
        .filter(|stall| stall.depth_without_stalls.is_none_or(|depth| depth > stall.depth))
        .collect();
    lines.extend(shallow.iter().take(MAX_ROWS).map(|stall| {
        let depth = stall.depth_without_stalls.map_or("over a million".to_owned(), |depth| depth.to_string());
        format!("  `{}` at {}: {depth}, not {}", stall.name, stall.declared_at, stall.depth)
    }));
    lines.extend(more(shallow.len(), "stream"));
    lines
}
