//! Prints the estimated speed of a kernel.

use xclhost_base::text::printable;

use super::figures::{Figure, LoopRow, Schedule, Speed};
use super::position::Position;
use crate::estimate::Target;

fn file_and_line(position: &Position) -> String {
    format!("{}:{}", position.file.file_name().unwrap_or_default().to_string_lossy(), position.line)
}

impl Speed {
    /// Such as "latency 1030 cycles, or 3.433 us".
    pub fn latency_text(&self, target: &Target) -> String {
        match self.latency() {
            Figure::Unknown(cause) => format!("latency unknown, because {cause}"),
            &Figure::Range(least, greatest) => {
                let most = if least == greatest { "" } else { "at most " };
                format!(
                    "latency {} cycles, or {most}{:.3} us",
                    self.latency(),
                    greatest as f64 * target.period_ns / 1e3
                )
            }
            Figure::None => String::new(),
        }
    }

    pub fn text(&self, target: &Target) -> String {
        let (clock, family) = (target.megahertz(), target.family_name());
        let mut lines =
            vec![format!("{}, estimated at {clock} MHz on {family}: {}", self.kernel, self.latency_text(target))];
        let shown: Vec<&LoopRow> = self.loops.iter().filter(|row| row.schedule != Schedule::Unrolled).collect();
        let mut rows = vec![["LOOP", "AT", "SCHEDULE", "II", "DEPTH", "TRIP COUNT", "LATENCY"].map(str::to_owned)];
        rows.extend(shown.iter().map(|row| {
            let [ii, depth, count, latency] =
                [&row.ii, &row.depth, &row.trip_count, &row.latency].map(Figure::to_string);
            [row.name(), file_and_line(&row.position), row.schedule.name().to_owned(), ii, depth, count, latency]
        }));
        if rows.len() > 1 {
            lines.extend(aligned(&rows));
        }
        for row in &shown {
            let causes =
                [("II", &row.ii), ("depth", &row.depth)].into_iter().filter(|_| row.schedule == Schedule::Pipelined);
            if let Some((what, cause)) = causes.filter_map(|(what, figure)| Some((what, figure.cause()?))).next() {
                lines.push(format!("  {}: its {what} is unknown, because {cause}", file_and_line(&row.position)));
            }
        }
        for row in self.functions.iter().filter(|row| row.ii != Figure::None) {
            lines.push(format!(
                "  {}: `{}` is pipelined, with II {} and latency {}",
                file_and_line(&row.position),
                row.name,
                row.ii,
                row.latency
            ));
        }
        for region in &self.regions {
            if let Some(slowest) = region.bottleneck.map(|stage| &region.stages[stage]) {
                lines.push(format!(
                    "  {}: `{}` is the slowest stage of `{}`",
                    file_and_line(&slowest.position),
                    slowest.name,
                    region.name
                ));
            }
        }
        for row in &self.bursts {
            lines.push(format!(
                "  {}: `{}` is {} {}",
                file_and_line(&row.position),
                row.argument,
                row.verb(),
                row.outcome()
            ));
        }
        lines.dedup();
        lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
    }
}

fn aligned<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; COLUMNS] = std::array::from_fn(width);
    let line = |row: &[String; COLUMNS]| {
        row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}")).collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
}
