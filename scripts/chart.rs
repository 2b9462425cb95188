//! Draws `xclhost bench --json` as SVG: `cargo run --example chart < bench.json > bench.svg`.

use quick_xml::escape::escape;
use serde::Deserialize;

const LEFT: f64 = 190.0;
const WIDTH: f64 = 430.0;
const TOP: usize = 58;
const ROW: usize = 50;
const OURS: &str = "#1f6fd0";
const EXPERT: &str = "#e08a1e";
const PLAIN: &str = "#a0a6ad";

#[derive(Deserialize)]
struct Report {
    device: Device,
    results: Vec<Row>,
}

#[derive(Deserialize)]
struct Device {
    name: String,
}

#[derive(Deserialize)]
struct Row {
    name: String,
    speedup: f64,
    speedup_over_expert: Option<f64>,
    share_of_limit: Option<f64>,
}

fn text(x: f64, y: usize, anchor: &str, words: &str) {
    println!(r#"<text x="{x:.1}" y="{y}" text-anchor="{anchor}">{}</text>"#, escape(words));
}

fn bar(x: f64, y: usize, width: f64, height: usize, colour: &str) {
    println!(r#"<rect x="{x:.1}" y="{y}" width="{width:.1}" height="{height}" fill="{colour}"/>"#);
}

fn main() -> serde_json::Result<()> {
    let Report { device, results } = serde_json::from_reader(std::io::stdin())?;
    let height = TOP + ROW * results.len();
    println!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="810" height="{height}" font-family="sans-serif" font-size="13">"#
    );
    bar(0.0, 0, 810.0, height, "white");
    text(LEFT, 20, "start", &format!("Speed on {}. Each row has its own scale.", device.name));
    for (x, colour, label) in [
        (0.0, OURS, "xclhost"),
        (90.0, PLAIN, "plain OpenCL"),
        (215.0, EXPERT, "an expert's OpenCL"),
        (375.0, "black", "the limit"),
    ] {
        bar(LEFT + x, 31, if colour == "black" { 2.0 } else { 12.0 }, 12, colour);
        text(LEFT + x + 17.0, 42, "start", label);
    }
    for (row, y) in results.iter().zip((TOP..).step_by(ROW)) {
        let limit = row.share_of_limit.map(|share| row.speedup / share);
        let expert = row.speedup_over_expert.map(|speedup| row.speedup / speedup);
        let scale = WIDTH / limit.into_iter().chain(expert).fold(row.speedup.max(1.0), f64::max);
        text(LEFT - 10.0, y + 17, "end", &row.name);
        bar(LEFT, y, row.speedup * scale, 13, OURS);
        bar(LEFT, y + 14, scale, 13, PLAIN);
        if let Some(expert) = expert {
            bar(LEFT, y + 28, expert * scale, 13, EXPERT);
        }
        if let Some(limit) = limit {
            bar(LEFT + limit * scale - 1.0, y - 3, 2.0, 47, "black");
        }
        let share = row.share_of_limit.map(|share| format!(", {:.0}% of the limit", 100.0 * share));
        text(LEFT + WIDTH + 10.0, y + 17, "start", &format!("{:.1}×{}", row.speedup, share.unwrap_or_default()));
    }
    println!("</svg>");
    Ok(())
}
