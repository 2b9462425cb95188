//! Draws a dataflow region as SVG. Each stage is a box, one row below the last stage that feeds it.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::figures::{Channel, Figure, Region, Stage};
use super::markup::escaped;

const BOX_WIDTH: usize = 190;
const BOX_HEIGHT: usize = 58;
const COLUMN: usize = 230;
const ROW: usize = 118;
/// The room for each arrow that goes round the boxes, on their right.
const LANE: usize = 150;
/// The most characters of a name that fit in a box.
const NAME_LENGTH: usize = 24;

fn shortened(name: &str) -> String {
    let end = if name.chars().count() > NAME_LENGTH { "…" } else { "" };
    escaped(&name.chars().take(NAME_LENGTH).chain(end.chars()).collect::<String>())
}

fn label(channels: &[&Channel]) -> String {
    let depth = channels[0].depth.map_or("after its end".to_owned(), |depth| format!("depth {depth}"));
    let others = if channels.len() > 1 { format!(" and {} more", channels.len() - 1) } else { String::new() };
    format!("{}{others}, {depth}", shortened(&channels[0].name))
}

pub fn svg(region: &Region) -> String {
    let mut arrows: BTreeMap<(usize, usize), Vec<&Channel>> = BTreeMap::new();
    region.channels.iter().for_each(|channel| arrows.entry((channel.to, channel.from)).or_default().push(channel));
    let mut rows = vec![0; region.stages.len()];
    for &(to, from) in arrows.keys().filter(|(to, from)| from < to) {
        rows[to] = rows[to].max(rows[from] + 1);
    }
    let mut lengths = vec![0; rows.iter().max().map_or(0, |last| last + 1)];
    let mut columns = Vec::new();
    for &row in &rows {
        columns.push(lengths[row]);
        lengths[row] += 1;
    }
    let width = lengths.iter().max().unwrap_or(&1) * COLUMN;
    // The middle of a box's top edge.
    let top = |stage: usize| {
        ((width - lengths[rows[stage]] * COLUMN + COLUMN) / 2 + columns[stage] * COLUMN, 4 + rows[stage] * ROW)
    };

    let (mut lines, mut labels, mut lanes) = (String::new(), String::new(), 0);
    for (&(to, from), channels) in &arrows {
        let ((x, y), (to_x, to_y)) = (top(from), top(to));
        let (path, middle) = if rows[to] == rows[from] + 1 {
            let (end_x, start_y) =
                ((3 * to_x + x).div_ceil(4).clamp(to_x - BOX_WIDTH / 3, to_x + BOX_WIDTH / 3), y + BOX_HEIGHT);
            (format!("M{x} {start_y} L{end_x} {to_y}"), ((3 * x + end_x) / 4, start_y + 24))
        } else {
            lanes += 1;
            let (lane, start_y, end_y) =
                (width + lanes * LANE - LANE / 2, y + BOX_HEIGHT / 2 + 6, to_y + BOX_HEIGHT / 2 - 6);
            (
                format!("M{} {start_y} H{lane} V{end_y} H{}", x + BOX_WIDTH / 2, to_x + BOX_WIDTH / 2),
                (lane, (start_y + end_y) / 2),
            )
        };
        let class = if channels[0].depth.is_some() { "stream" } else { "array" };
        let _ = write!(lines, r#"<path class="{class}" d="{path}" marker-end="url(#arrow)"/>"#);
        let _ =
            write!(labels, r#"<text class="small label" x="{}" y="{}">{}</text>"#, middle.0, middle.1, label(channels));
    }
    let boxes: String = region
        .stages
        .iter()
        .enumerate()
        .map(|(number, stage)| stage_box(stage, top(number), region.bottleneck == Some(number)))
        .collect();
    format!(
        r#"<svg role="img" aria-label="The stages of {}" width="{}" height="{}"><marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto"><path d="M0 0 L8 4 L0 8 z"/></marker>{lines}{boxes}{labels}</svg>"#,
        escaped(&region.name),
        width + lanes * LANE + 20,
        (lengths.len() * ROW + BOX_HEIGHT + 8).saturating_sub(ROW),
    )
}

fn stage_box(stage: &Stage, (x, y): (usize, usize), is_bottleneck: bool) -> String {
    let latency = matches!(stage.latency, Figure::Range(..)).then(|| format!("{} cycles", stage.latency));
    let figures: Vec<String> = stage.ii.map(|ii| format!("II {ii}")).into_iter().chain(latency).collect();
    let (class, verdict) = if is_bottleneck {
        ("bottleneck", "bottleneck".to_owned())
    } else {
        ("", format!("line {}", stage.position.line))
    };
    format!(
        r#"<g class="{class}"><title>{}</title><rect x="{}" y="{y}" width="{BOX_WIDTH}" height="{BOX_HEIGHT}" rx="6"/><text x="{x}" y="{}">{}</text><text class="small" x="{x}" y="{}">{}</text><text class="small verdict" x="{x}" y="{}">{verdict}</text></g>"#,
        escaped(&stage.name),
        x - BOX_WIDTH / 2,
        y + 19,
        shortened(&stage.name),
        y + 35,
        figures.join(", "),
        y + 50,
    )
}
