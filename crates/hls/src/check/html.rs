//! A report as one page of HTML, which has no script and needs no other file.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::path::Path;

use xclhost_base::files;

use super::diagram;
use super::figures::{Figure, LoopRow, Schedule, Speed};
use super::markup::{escaped, message};
use super::position::Position;
use super::report::Report;
use super::sources::MAX_BYTES;

const STYLE: &str = include_str!("page.css");
/// Of a longer file, only this many lines on each side of a note are shown.
const WHOLE_FILE_LINES: usize = 2000;
const NEARBY_LINES: u32 = 12;

/// For each file and line, what is shown beside it.
type Notes<'a> = BTreeMap<&'a Path, BTreeMap<u32, Vec<String>>>;

struct Page<'a> {
    report: &'a Report,
    notes: Notes<'a>,
}

impl Report {
    /// The report as a web page: each dataflow region as a graph, and the sources with their loops' figures.
    pub fn html(&self) -> String {
        let mut notes = Notes::new();
        let loops = self.speeds.iter().flat_map(|speed| &speed.loops).map(|row| (&row.position, loop_note(row)));
        let bursts = self.speeds.iter().flat_map(|speed| &speed.bursts);
        let bursts = bursts
            .map(|row| (&row.position, message(&format!("`{}` is {} {}", row.argument, row.verb(), row.outcome()))));
        let functions = self.speeds.iter().flat_map(|speed| &speed.functions).map(|row| {
            let ii = if row.ii == Figure::None { String::new() } else { format!(", II {}", row.ii) };
            (&row.position, format!("estimated latency {}{ii}", row.latency))
        });
        let findings = self.findings.iter().map(|finding| {
            (
                &finding.position,
                format!(r#"<span class="{0}">{0}: {1}</span>"#, finding.severity.name(), message(&finding.message)),
            )
        });
        for (position, note) in functions.chain(loops).chain(bursts).chain(findings) {
            let beside = notes.entry(&position.file).or_default().entry(position.line).or_default();
            if !beside.contains(&note) {
                beside.push(note);
            }
        }
        Page { report: self, notes }.to_string()
    }
}

fn loop_note(row: &LoopRow) -> String {
    let figures = [("II", &row.ii), ("depth", &row.depth), ("trip count", &row.trip_count), ("latency", &row.latency)];
    let shown = figures
        .into_iter()
        .filter(|figure| *figure.1 != Figure::None)
        .map(|(name, figure)| format!(", {name} {figure}"));
    format!("<b>{}</b>{}", row.schedule.name(), shown.collect::<String>())
}

impl Page<'_> {
    fn link(&self, position: &Position) -> String {
        let file = self.notes.keys().position(|&file| file == position.file).unwrap_or(0);
        format!(r##"<a href="#f{file}-{0}">{1}:{0}</a>"##, position.line, escaped(files::name(&position.file)))
    }

    fn findings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "<h2>Findings</h2>")?;
        if self.report.findings.is_empty() {
            return writeln!(f, "<p>There are none.</p>");
        }
        writeln!(f, "<ul>")?;
        for finding in &self.report.findings {
            let (severity, link) = (finding.severity.name(), self.link(&finding.position));
            let (what, remedy) = (message(&finding.message), message(&finding.remedy));
            writeln!(
                f,
                r#"<li>{link} <b class="{severity}">{severity}:</b> {what} [{}]<br>Help: {remedy}</li>"#,
                finding.rule.name()
            )?;
        }
        writeln!(f, "</ul>")
    }

    fn speed(&self, f: &mut Formatter<'_>, speed: &Speed) -> fmt::Result {
        writeln!(
            f,
            "<h2>{}</h2><p>Estimated {}.</p>",
            escaped(&speed.kernel),
            message(&speed.latency_text(&self.report.settings.target))
        )?;
        for region in &speed.regions {
            writeln!(
                f,
                r#"<h3>Dataflow in {}</h3><div class="scroll">{}</div>"#,
                escaped(&region.name),
                diagram::svg(region)
            )?;
        }
        if speed.loops.iter().all(|row| row.schedule == Schedule::Unrolled) {
            return Ok(());
        }
        let titles = ["Loop", "At", "Schedule", "II", "Depth", "Trip count", "Latency", "Reason"]
            .map(|title| format!("<th>{title}</th>"));
        writeln!(f, r#"<h3>Loops</h3><div class="scroll"><table><tr>{}</tr>"#, titles.concat())?;
        for row in speed.loops.iter().filter(|row| row.schedule != Schedule::Unrolled) {
            let figures =
                [&row.ii, &row.depth, &row.trip_count, &row.latency].map(|figure| format!("<td>{figure}</td>"));
            let reason = match (&row.limited_by, row.unknown_cause()) {
                (Some(reason), _) => format!(r#"<span class="warning">{}</span>"#, message(reason)),
                (None, cause) => message(cause.unwrap_or_default()),
            };
            let (name, link) = (escaped(&row.name()), self.link(&row.position));
            writeln!(
                f,
                "<tr><td>{name}</td><td>{link}</td><td>{}</td>{}<td>{reason}</td></tr>",
                row.schedule.name(),
                figures.concat()
            )?;
        }
        writeln!(f, "</table></div>")
    }

    fn source(
        &self,
        f: &mut Formatter<'_>,
        number: usize,
        (path, notes): (&Path, &BTreeMap<u32, Vec<String>>),
    ) -> fmt::Result {
        // A `#line` can name a file that does not exist.
        let Ok(text) = files::read_text(path, MAX_BYTES) else { return Ok(()) };
        writeln!(f, r#"<h2>{}</h2><table class="source">"#, escaped(&path.to_string_lossy()))?;
        let is_short = text.lines().count() <= WHOLE_FILE_LINES;
        for (line, code) in (1u32..).zip(text.lines()) {
            if is_short
                || notes.range(line.saturating_sub(NEARBY_LINES)..=line.saturating_add(NEARBY_LINES)).next().is_some()
            {
                let (class, beside) =
                    notes.get(&line).map_or(("", String::new()), |beside| ("marked", beside.join("<br>")));
                writeln!(
                    f,
                    r#"<tr id="f{number}-{line}" class="{class}"><td class="number">{line}</td><td class="code">{}</td><td class="figures">{beside}</td></tr>"#,
                    escaped(code)
                )?;
            }
        }
        writeln!(f, "</table>")
    }
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (title, target) = (escaped(&self.report.kernels.join(", ")), &self.report.settings.target);
        writeln!(
            f,
            r#"<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">"#
        )?;
        writeln!(
            f,
            r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#
        )?;
        writeln!(
            f,
            "<title>xclhost check: {title}</title><style>{STYLE}</style></head><body><h1>xclhost check: {title}</h1>"
        )?;
        writeln!(
            f,
            "<p>Every figure is estimated without Vitis, for {} MHz on {}. Timing closure, routing, DDR contention and PCIe are left out.</p>",
            target.megahertz(),
            target.family_name()
        )?;
        self.findings(f)?;
        self.report.speeds.iter().try_for_each(|speed| self.speed(f, speed))?;
        self.notes.iter().enumerate().try_for_each(|(number, (&path, notes))| self.source(f, number, (path, notes)))?;
        writeln!(f, "</body></html>")
    }
}
