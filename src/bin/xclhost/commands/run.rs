//! `xclhost run`.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use clap::ArgGroup;
use serde_json::{Value, json};
use xclhost::internal::{self};
use xclhost::{Device, Error, ErrorKind, Manifest, Result, Target, Xclbin};
use xclhost_base::platform::Platform;
use xclhost_base::text;
use xclhost_base::text::{list, printable};

use crate::choice::Kind;
use crate::commands::emulate;
use crate::job::{self, MAX_SHARES, Outcome, Range, Report, Request, ShareOfBatch, Source, Tolerance};
use crate::{FAILED, SUCCESS, Status, output};

#[derive(clap::Args)]
#[command(
    group(ArgGroup::new("source").required(true)),
    after_help = "Files are .npy, .npz, text (.txt, .csv, .tsv, .dat) or raw binary, perhaps with .gz, or pipes. \
    TYPE is such as u32 or f64, and COUNT such as 4096 or 16x256.\n\n\
    Example: xclhost run krnl_VectorMult --xclbin k.xclbin in1=a.npy in2=b.npy size=4096 --out out=c.npy --expect out=golden.npy"
)]
pub struct Args {
    /// The kernel, or `kernel:{unit}`
    kernel: String,
    /// Each scalar's value and each input's file, by name
    #[arg(value_name = "NAME=VALUE", value_parser = pair)]
    values: Vec<(String, String)>,
    /// The image with the kernel; an emulation image starts the emulator
    #[arg(long, value_name = "FILE", group = "source")]
    xclbin: Option<PathBuf>,
    /// Or a manifest, with its cards and fallbacks
    #[arg(long, value_name = "FILE", group = "source")]
    manifest: Option<PathBuf>,
    /// Use only this kind of the manifest's devices
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "xclbin")]
    device: Option<Kind>,
    /// The work-items of an OpenCL C kernel [default: as in the manifest, else 1]
    #[arg(long, value_name = "N[xM[xK]]", value_parser = sides)]
    global: Option<Sides>,
    /// The work-items in each work-group [default: as the kernel requires, else the driver's choice]
    #[arg(long, value_name = "N[xM[xK]]", value_parser = sides, requires = "global")]
    local: Option<Sides>,
    /// Write an array [default type and count: from --expect, else from the first input]
    #[arg(long, value_name = "NAME=FILE[:TYPE:COUNT]", value_parser = pair)]
    out: Vec<(String, String)>,
    /// Compare an array with a golden file
    #[arg(long, value_name = "NAME=FILE", value_parser = pair)]
    expect: Vec<(String, String)>,
    /// Allow results to differ by this much
    #[arg(long, visible_alias = "tolerance", value_name = "X", default_value_t = 0.0, value_parser = tolerance)]
    atol: f64,
    /// And by this share of the golden value
    #[arg(long, value_name = "X", default_value_t = 0.0, value_parser = tolerance)]
    rtol: f64,
    /// Let an output replace the same argument's input file
    #[arg(long, conflicts_with = "batch")]
    in_place: bool,
    /// Fail a launch that takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = emulate::seconds)]
    timeout: Option<Duration>,
    /// Queue this long for a card that another process holds
    #[arg(long, value_name = "SECONDS", value_parser = emulate::seconds)]
    wait: Option<Duration>,
    /// Write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Take the first axis as events, and stream them over every card; the same command resumes
    #[arg(long)]
    batch: bool,
    /// An input that every event of the batch gets whole
    #[arg(long = "const", value_name = "NAME=FILE", value_parser = pair, requires = "batch")]
    constants: Vec<(String, String)>,
    /// Do share I of N of the batch, from 0 [default: as Slurm says, else all]
    #[arg(long, value_name = "I/N", value_parser = share, requires = "batch")]
    share: Option<(usize, usize)>,
    /// Forget the batch's progress, and begin again; every share may be given it
    #[arg(long, requires = "batch")]
    restart: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(name, value)| !name.is_empty() && !value.is_empty());
    parts
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write the argument's name, `=`, and its value or file, with no spaces")
}

/// A size in each of one to three dimensions. The alias keeps clap from taking it for a repeated option.
type Sides = Vec<usize>;

fn sides(text: &str) -> Result<Sides, &'static str> {
    match text.split(['x', 'X']).map(str::parse).collect::<Result<Sides, _>>() {
        Ok(sides) if sides.len() <= 3 && !sides.contains(&0) => Ok(sides),
        _ => Err("give one to three numbers above 0, such as 4096 or 64x64"),
    }
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .ok_or("give a number that is not negative")
}

fn share(text: &str) -> Result<(usize, usize), &'static str> {
    let parts = text.split_once('/').and_then(|(own, all)| own.parse().ok().zip(all.parse().ok()));
    parts
        .filter(|&(own, all)| own < all && all <= MAX_SHARES)
        .ok_or("give two numbers such as 0/4, with the first the smaller")
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let request = Request {
            kernel: self.kernel,
            source: self.xclbin.map_or_else(|| Source::Manifest(self.manifest.unwrap_or_default()), Source::Xclbin),
            device: self.device.map(Into::into),
            range: self.global.map(|global| Range::new(global, self.local)).transpose()?,
            values: self.values,
            constants: self.constants,
            outputs: self.out,
            expected: self.expect,
            tolerance: Tolerance { absolute: self.atol, relative: self.rtol },
            in_place: self.in_place,
            timeout: self.timeout,
            wait: self.wait,
            trace: self.trace,
            batch: self.batch,
            share: self.share,
            restart: self.restart,
        };
        if let Some(status) = run_emulated(&request)? {
            return Ok(status);
        }
        let report = job::run(&request)?;
        if let Some(cards) = &report.start_again_on {
            output::release_stdout()?;
            return Err(start_again(cards));
        }
        let differs =
            report.results.iter().any(|result| result.check.as_ref().is_some_and(|(_, found)| found.count > 0));
        if self.json {
            output::print_json(&to_json(&request, &report, differs))?;
        } else {
            output::print(&to_text(&request, &report))?;
        }
        if report.stopped_by.is_some() {
            output::note("the batch was stopped; run the same command to go on");
        } else if let Some(share) = &report.share
            && !report.is_complete
        {
            // Someone who typed --share expects this. Someone whose share came from Slurm may not.
            let label = if request.share.is_some() { "" } else { "warning: " };
            output::note(&format!("{label}{}", describe_incomplete(&report, share)));
        }
        Ok(report.stopped_by.map_or(if differs { FAILED } else { SUCCESS }, |signal| 128 + signal))
    }
}

/// What a task says when it has done its share of a batch, and the batch is not whole.
fn describe_incomplete(report: &Report, share: &ShareOfBatch) -> String {
    let ShareOfBatch { number, shares, events, total_events } = share;
    let files: Vec<_> = report.results.iter().filter_map(|result| result.file.as_ref()).collect();
    let the_rest = if files.is_empty() {
        "This task has not checked the rest".to_owned()
    } else {
        let files = list(files.iter().map(|file| file.display().to_string()));
        format!("The output ({files}) is incomplete, and appears when the other shares have run on the same files")
    };
    format!(
        "this share is done: it is share {number}/{shares}, with {events} of the {total_events} events. {the_rest}. \
        To have one task do a whole file, pass --share 0/1"
    )
}

/// Runs this command again under the emulator, if it needs one and has none.
fn run_emulated(request: &Request) -> Result<Option<Status>> {
    match &request.source {
        Source::Manifest(_) if !request.wants_cards() => internal::ignore_emulation().map(|()| None),
        Source::Manifest(path) => emulate::run_again_for(&Manifest::open(path)?, 1),
        Source::Xclbin(path) => {
            let xclbin = Xclbin::open(path)?;
            let wanted = Some(Target::emulation()?.unwrap_or(xclbin.target())).filter(|&target| target != Target::Hw);
            emulate::needed(wanted)
                .map(|mode| emulate::run_again(mode, vec![Platform::for_image(xclbin.platform())?]))
                .transpose()
        }
    }
}

/// Becomes this same command on other cards. It returns only if it cannot.
fn start_again(cards: &[Device]) -> Error {
    output::note(&format!("going on with {}", list(cards.iter().map(Device::to_string))));
    let indices: Vec<String> = cards.iter().map(|card| card.index().to_string()).collect();
    let mut command = Command::new("/proc/self/exe");
    command.args(std::env::args_os().skip(1).filter(|argument| argument != "--restart"));
    let cause = command.env(internal::CARDS_VARIABLE, indices.join(",")).exec();
    Error::new(ErrorKind::Environment, format!("cannot start again: {cause}; run the same command to go on"))
}

fn times(report: &Report) -> [(&'static str, f64); 5] {
    let times = &report.timings;
    [
        ("upload", times.upload),
        ("wait", times.wait),
        ("run", times.compute),
        ("download", times.download),
        ("total", times.total),
    ]
    .map(|(name, time)| (name, time.as_secs_f64() * 1e3))
}

fn to_json(request: &Request, report: &Report, differs: bool) -> Value {
    let result = |result: &Outcome| {
        json!({
            "name": result.name,
            "dtype": result.dtype,
            "shape": result.shape,
            "file": result.file.as_ref().map(|path| path.to_string_lossy()),
            "expected": result.check.as_ref().map(|(path, _)| path.to_string_lossy()),
            "mismatches": result.check.as_ref().map(|(_, found)| found),
        })
    };
    json!({
        "kernel": request.kernel,
        "status": if differs { "fail" } else { "pass" },
        "complete": report.is_complete,
        "devices": report.devices.iter().map(output::device_json).collect::<Value>(),
        "events": request.batch.then_some(report.events),
        "share": report.share,
        "seconds": report.elapsed.as_secs_f64(),
        "milliseconds": times(report).into_iter().collect::<Value>(),
        "results": report.results.iter().map(result).collect::<Value>(),
    })
}

fn to_text(request: &Request, report: &Report) -> String {
    let times = list(times(report).map(|(name, time)| format!("{name} {} ms", output::rounded(time))));
    let place = format!("{} on {}", request.kernel, list(report.devices.iter().map(Device::to_string)));
    let mut lines = if request.batch {
        let (seconds, events) = (report.elapsed.as_secs_f64(), text::count(report.events, "event"));
        let rate = output::rounded(report.events as f64 / seconds);
        vec![
            format!("{place}: {events} in {} s, {rate} events/s", output::rounded(seconds)),
            format!("over all slots: {times}"),
        ]
    } else {
        vec![format!("{place}: {times}")]
    };
    for Outcome { name, dtype, shape, file, check } in &report.results {
        let shape = shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ");
        lines.extend(
            file.iter()
                .filter(|_| report.is_complete)
                .map(|path| format!("{name}: wrote {} ({shape} of {dtype})", path.display())),
        );
        let Some((path, found)) = check else { continue };
        lines.push(match found.count {
            0 => format!("{name}: all {} values agree with {}", found.values, path.display()),
            count => format!("{name}: {count} of {} values differ from {}", found.values, path.display()),
        });
        lines.extend(
            found
                .first
                .iter()
                .map(|first| format!("  {name}{} is {}, expected {}", first.index, first.actual, first.expected)),
        );
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
