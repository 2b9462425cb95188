//! Stand-ins for Vitis's `v++`, `emconfigutil` and `platforminfo`, and placeholders for its other tools.
//!
//! `xclhost emulate` puts this executable on the path under those names, and it acts as the tool that it was started
//! as.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Parser;
use serde_json::{Value, json};
use xclhost::{ErrorKind, Result};
use xclhost_base::installed::vitis;
use xclhost_base::platform::{CLOCK_HERTZ, MAX_EMULATED, Platform};
use xclhost_base::{Cause, OrCannot, bail, files, text};

use crate::output;
use crate::reminder::Reminder;
use crate::status::{SUCCESS, Status};

#[derive(Debug, thiserror::Error)]
enum StandInError {
    #[error("the argument {argument:?} is not UTF-8; rename the file")]
    NotUtf8 { argument: OsString },
    #[error("xclhost's platforminfo does not know `{path}`; --json alone shows all that it does")]
    UnknownJsonPath { path: String },
    #[error(
        "this `{tool}` is only a placeholder, for builds that look for it; running it needs AMD's tools. Without them, \
         `xclhost check` and `xclhost build` take HLS C++, and `xclhost build` takes Verilog with a kernel.xml"
    )]
    Placeholder { tool: String },
}

impl Cause for StandInError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Placeholder { .. } => ErrorKind::Environment,
            _ => ErrorKind::Input,
        }
    }
}

/// The tool that this executable was started as, if any.
pub fn asked_for() -> Option<&'static str> {
    let started_as = PathBuf::from(std::env::args_os().next()?);
    vitis::TOOLS
        .into_iter()
        .chain(vitis::PLACEHOLDERS)
        .chain(vitis::REPORT_TOOLS)
        .find(|&tool| started_as.file_name().is_some_and(|name| name == tool))
}

/// Acts as `tool`, with this process's arguments.
pub fn run(tool: &str) -> Result<Status> {
    let message = match tool {
        "emconfigutil" => Emconfigutil::parse().run()?,
        "platforminfo" => Platforminfo::parse().run()?,
        _ if vitis::REPORT_TOOLS.contains(&tool) => {
            format!("{tool} (xclhost): an emulated card has no profile, so no page was written")
        }
        _ if vitis::PLACEHOLDERS.contains(&tool) => placeholder(tool)?,
        _ => {
            let arguments = std::env::args_os().skip(1).map(|argument| {
                argument.into_string().map_err(|argument| StandInError::NotUtf8 { argument }.into_error())
            });
            let _reminder = Reminder::start(|| "running v++".to_owned());
            xclhost_toolchain::run_as_vpp(&arguments.collect::<Result<Vec<_>>>()?)?
        }
    };
    output::print(&message).map(|()| SUCCESS)
}

/// Gives way to the user's own `tool`, if there is one further along the path. Otherwise it knows only its version.
fn placeholder(tool: &str) -> Result<String> {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if let Some(real) = vitis::tool(tool) {
        return Err(Command::new(&real).args(arguments).exec()).or_cannot(format_args!("run {}", real.display()));
    }
    match &arguments[..] {
        [only] if only == "-version" || only == "--version" => {
            Ok(format!("{tool} v{} (64-bit), a placeholder from xclhost", vitis::RELEASE))
        }
        _ => bail!(StandInError::Placeholder { tool: tool.to_owned() }),
    }
}

/// xclhost's stand-in for emconfigutil, which writes an emconfig.json.
#[derive(Parser)]
#[command(name = "emconfigutil", version, args_override_self = true)]
struct Emconfigutil {
    /// The platform's name, or the path of its .xpfm
    #[arg(short = 'f', long, alias = "xdevice")]
    platform: String,
    /// How many cards
    #[arg(long, default_value = "1", value_parser = clap::value_parser!(u8).range(1..=MAX_EMULATED as i64))]
    nd: u8,
    /// The directory to write it in
    #[arg(long, default_value = ".")]
    od: PathBuf,
    #[arg(short, long, hide = true)]
    save_temps: bool,
    #[arg(long, hide = true)]
    xp: Vec<String>,
}

impl Emconfigutil {
    fn run(self) -> Result<String> {
        let cards = vec![Platform::named_or_like_default(&self.platform)?; self.nd.into()];
        write(&self.od.join("emconfig.json"), &format!("{:#}", xclhost_emulator::emconfig(&cards)?))
    }
}

/// xclhost's stand-in for platforminfo, which describes a platform.
#[derive(Parser)]
#[command(name = "platforminfo", version, args_override_self = true)]
struct Platforminfo {
    /// The platform's name, or the path of its .xpfm
    #[arg(short, long, short_alias = 'd', required_unless_present_any = ["list", "name"])]
    platform: Option<String>,
    #[arg(hide = true)]
    name: Option<String>,
    /// List the platforms
    #[arg(short, long)]
    list: bool,
    /// Print JSON: all of it, or the value at a path such as hardwarePlatform.board.part
    #[arg(short, long, value_name = "PATH", num_args = 0..=1, default_missing_value = "")]
    json: Option<String>,
    /// Write to this file
    #[arg(short, long)]
    output: Option<PathBuf>,
    #[arg(short, long, short_alias = 'f', alias = "force", hide = true)]
    verbose: bool,
}

impl Platforminfo {
    fn run(self) -> Result<String> {
        let name = if self.list { None } else { self.platform.or(self.name) };
        let message = match (name, self.json) {
            (None, _) => format!(
                "{:#}",
                json!({ "platforms": Platform::all().map(|known| json!({ "baseName": known.name })).collect::<Value>() })
            ),
            (Some(name), None) => to_text(&Platform::named_or_like_default(&name)?),
            (Some(name), Some(path)) => select(&to_json(&Platform::named_or_like_default(&name)?), &path)?,
        };
        match self.output {
            Some(path) => write(&path, &message),
            None => Ok(message),
        }
    }
}

/// Describes a platform with the labels that Makefiles search for. There is no `CPU Type` label, and its absence tells
/// them that the host is a PC.
fn to_text(platform: &Platform) -> String {
    let (part, family) = platform.part();
    let facts =
        [("Platform:", platform.name.as_str()), ("Type:", "Vitis"), ("FPGA Family:", family), ("Board Part:", part)];
    let memories =
        platform.memories().map(|(tag, count, size)| format!("Bus SP Tag: {tag} ({count} x {})", text::bytes(size)));
    let clocks =
        clocks().map(|(index, megahertz)| format!("Clock Index:        {index}\n  Frequency:        {megahertz}"));
    let facts =
        facts.into_iter().chain([("Default Clock Index:", " 0")]).map(|(label, value)| format!("{label:<20}{value}"));
    facts.chain(clocks).chain(memories).collect::<Vec<_>>().join("\n")
}

/// The index of each kernel clock, and its frequency in MHz as Vitis prints it.
fn clocks() -> impl Iterator<Item = (usize, String)> {
    CLOCK_HERTZ.into_iter().map(|hertz| format!("{:.6}", hertz as f64 / 1e6)).enumerate()
}

fn to_json(platform: &Platform) -> Value {
    let (part, family) = platform.part();
    let counts: serde_json::Map<_, _> =
        platform.memories().map(|(tag, count, _)| (tag.to_owned(), count.to_string().into())).collect();
    let clock = |(index, megahertz): (usize, String)| json!({ "default": (index == 0).to_string(), "frequency": megahertz, "id": index.to_string(), "status": "scalable" });
    json!({
        "baseName": platform.name,
        "uniqueName": platform.name,
        "hardwarePlatform": {
            "board": { "part": part },
            "devices": [{ "name": "fpga0", "fpgaPart": part, "part": { "name": part, "architecture": family } }],
            "extensions": { "raptor2": { "feature_support": counts } },
            "systemClocks": clocks().map(clock).collect::<Value>(),
        },
    })
}

/// The part of `all` at a path such as `a.b[0].c`.
fn select(all: &Value, path: &str) -> Result<String> {
    let pointer: String =
        path.split(['.', '[', ']']).filter(|step| !step.is_empty()).map(|step| format!("/{step}")).collect();
    match all.pointer(&pointer) {
        Some(Value::String(text)) => Ok(text.clone()),
        Some(other) => Ok(format!("{other:#}")),
        None => bail!(StandInError::UnknownJsonPath { path: path.to_owned() }),
    }
}

/// Writes a file, and returns the line that tells the user so.
fn write(path: &Path, text: &str) -> Result<String> {
    files::write_atomically(path, format!("{text}\n").as_bytes())?;
    Ok(format!("wrote {}", text::printable(&path.display().to_string())))
}
