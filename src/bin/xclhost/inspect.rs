//! `xclhost inspect`.

use std::path::PathBuf;

use serde_json::{Value, json};
use xclhost::internal::{bytes, list};
use xclhost::xclbin::{Arg, ArgKind, Bank, ComputeUnit, Kernel};
use xclhost::{Result, Xclbin};

use crate::{SUCCESS, Status, output};

#[derive(clap::Args)]
pub struct Args {
    /// The xclbin
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let xclbin = Xclbin::open(&self.file)?;
        let sha256 = xclbin.sha256()?;
        if self.json {
            output::print_json(&to_json(&xclbin, &sha256))?
        } else {
            output::print(&to_text(&xclbin, sha256))?
        }
        Ok(SUCCESS)
    }
}

fn to_json(xclbin: &Xclbin, sha256: &str) -> Value {
    let bank = |(index, bank): (usize, &Bank)| json!({ "index": index, "tag": bank.tag, "kind": bank.kind, "size": bank.size, "base_address": bank.base_address, "used": bank.used });
    let arg = |arg: &Arg| {
        let kind = match arg.kind {
            ArgKind::Scalar => "scalar",
            ArgKind::Buffer => "buffer",
            ArgKind::Stream => "stream",
            _ => "local",
        };
        json!({ "name": arg.name, "index": arg.index, "offset": arg.offset, "size": arg.size, "kind": kind, "type": arg.type_name, "port": arg.port })
    };
    let kernel = |kernel: &Kernel| {
        let unit = |unit: &ComputeUnit| {
            let wired = kernel.args.iter().filter(|arg| !unit.banks(arg.index).is_empty());
            let connections: Vec<Value> =
                wired.map(|arg| json!({ "arg": arg.index, "banks": unit.banks(arg.index) })).collect();
            json!({ "name": unit.name, "base_address": unit.base_address, "control": unit.control, "connections": connections })
        };
        json!({
            "name": kernel.name,
            "language": kernel.language,
            "args": kernel.args.iter().map(arg).collect::<Value>(),
            "compute_units": kernel.compute_units.iter().map(unit).collect::<Value>(),
        })
    };
    json!({
        "uuid": xclbin.uuid(),
        "target": xclbin.target(),
        "platform": xclbin.platform(),
        "sha256": sha256,
        "clocks": xclbin.clocks().iter().map(|clock| json!({ "name": clock.name, "mhz": clock.mhz })).collect::<Value>(),
        "banks": xclbin.banks().iter().enumerate().map(bank).collect::<Value>(),
        "kernels": xclbin.kernels().iter().map(kernel).collect::<Value>(),
        "sections": xclbin.sections().iter().map(|section| json!({ "kind": section.kind, "offset": section.offset, "size": section.size })).collect::<Value>(),
    })
}

fn to_text(xclbin: &Xclbin, sha256: String) -> String {
    let (used, unused): (Vec<&Bank>, Vec<&Bank>) = xclbin.banks().iter().partition(|bank| bank.used);
    let by_size = used.chunk_by(|a, b| a.size == b.size).map(|run| {
        format!("{} ({}{})", ranges(run.iter().copied()), bytes(run[0].size), if run.len() > 1 { " each" } else { "" })
    });
    let facts = [
        ("target", xclbin.target().to_string()),
        ("platform", xclbin.platform().to_owned()),
        ("uuid", xclbin.uuid().to_owned()),
        ("sha256", sha256),
        (
            "clocks",
            xclbin
                .clocks()
                .iter()
                .map(|clock| format!("{} {} MHz", clock.name, clock.mhz))
                .collect::<Vec<_>>()
                .join(", "),
        ),
        ("banks in use", list(by_size)),
        ("other banks", ranges(unused)),
        ("sections", list(xclbin.sections().iter().map(|section| section.kind.as_str()))),
    ];
    let facts = facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| [name.to_owned(), value]);
    let mut parts = vec![output::table(["", ""], facts)];
    parts.extend(xclbin.kernels().iter().map(|kernel| kernel_text(xclbin, kernel)));
    if xclbin.kernels().is_empty() {
        parts.push("no kernels".to_owned());
    }
    parts.join("\n\n")
}

/// The signature, and a line for each compute unit with its arguments grouped by bank.
fn kernel_text(xclbin: &Xclbin, kernel: &Kernel) -> String {
    let row = |unit: &ComputeUnit| {
        let wired: Vec<&Arg> = kernel.args.iter().filter(|arg| !unit.banks(arg.index).is_empty()).collect();
        let groups = wired.chunk_by(|a, b| unit.banks(a.index) == unit.banks(b.index)).map(|group| {
            let banks = unit.banks(group[0].index).iter().map(|&bank| &xclbin.banks()[bank]);
            format!("{} -> {}", list(group.iter().map(|arg| arg.name.as_str())), ranges(banks))
        });
        let address = unit.base_address.map_or_else(|| "-".to_owned(), |address| format!("{address:#09x}"));
        [format!("  {}", unit.name), address, unit.control.to_owned(), groups.collect::<Vec<_>>().join("; ")]
    };
    let units = if kernel.compute_units.is_empty() {
        "  no compute units".to_owned()
    } else {
        output::table([""; 4], kernel.compute_units.iter().map(row))
    };
    format!("{kernel}\n{units}")
}

/// Tags, with consecutive ones joined as in a link config: `HBM[0:3], DDR[1]`.
fn ranges<'a>(banks: impl IntoIterator<Item = &'a Bank>) -> String {
    let split = |tag: &'a str| {
        tag.strip_suffix(']')?.split_once('[').and_then(|(kind, number)| Some((kind, number.parse::<u32>().ok()?)))
    };
    let mut tags: Vec<&str> = banks.into_iter().map(|bank| bank.tag.as_str()).collect();
    tags.sort_by_key(|&tag| split(tag).unwrap_or((tag, 0)));
    tags.dedup();
    let follows = |a: &&'a str, b: &&'a str| {
        split(a).zip(split(b)).is_some_and(|(a, b)| a.0 == b.0 && a.1.checked_add(1) == Some(b.1))
    };
    let runs = tags.chunk_by(follows).map(|run| match (split(run[0]), split(run[run.len() - 1])) {
        (Some((kind, first)), Some((_, last))) if first != last => format!("{kind}[{first}:{last}]"),
        _ => run[0].to_owned(),
    });
    runs.collect::<Vec<_>>().join(", ")
}
