//! `xclhost run`.

mod report;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use clap::ArgGroup;
use xclhost::{Device, Error, Manifest, Result, Target, Trace, Xclbin};
use xclhost_arrays::Tolerance;
use xclhost_base::Cause;
use xclhost_base::text::list;

use crate::batch::{self, BatchError, MAX_SHARES};
use crate::choice::Kind;
use crate::commands::emulate::{self, Cards};
use crate::job::{self, Call, Range, Report, Request, Source};
use crate::status::{FAILED, SUCCESS, Status};
use crate::{debugging, output, strict};

#[derive(clap::Args)]
#[command(
    group(ArgGroup::new("source").required(true)),
    after_help = "A FILE is .npy, .npz, text (.txt, .csv, .tsv, .dat) or raw binary. It may be a pipe, or compressed as \
    .gz. Where its elements' type or number is unknown, write FILE:TYPE:COUNT, as in a.bin:u32:4096 or \
    b.bin:f64:16x256.\n\n\
    Example: xclhost run fir --xclbin fir.xclbin samples=in.npy n=64 --expect filtered=golden.npy"
)]
pub struct Args {
    /// The kernel's name, or `kernel:{unit}` for one of its compute units
    kernel: String,
    /// The kernel's arguments: a number for each scalar, and a file for each input array
    #[arg(value_name = "NAME=VALUE", value_parser = pair)]
    values: Vec<(String, String)>,
    /// The xclbin that has the kernel. One that was built for emulation gets an emulated card
    #[arg(long, value_name = "FILE", group = "source")]
    xclbin: Option<PathBuf>,
    /// Apply this YAML manifest, and take the kernel from its cards or fallbacks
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
    /// Save an output array or register in a file [default type and count: from --expect, else from the first input]
    #[arg(long, value_name = "NAME=FILE[:TYPE:COUNT]", value_parser = pair)]
    out: Vec<(String, String)>,
    /// Fail unless an output equals this file; for a register, a number will do
    #[arg(long, value_name = "NAME=FILE", value_parser = pair)]
    expect: Vec<(String, String)>,
    /// Let results differ from --expect by this much
    #[arg(long, visible_alias = "tolerance", value_name = "X", default_value_t = 0.0, value_parser = tolerance)]
    atol: f64,
    /// Let them also differ by this fraction of the expected value
    #[arg(long, value_name = "X", default_value_t = 0.0, value_parser = tolerance)]
    rtol: f64,
    /// Let an output replace the same argument's input file
    #[arg(long, conflicts_with = "batch")]
    in_place: bool,
    /// Fail a launch that takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = emulate::seconds)]
    timeout: Option<Duration>,
    /// Wait this long for a card that another process is using
    #[arg(long, value_name = "SECONDS", value_parser = emulate::seconds)]
    wait: Option<Duration>,
    /// Write a timeline of the transfers and launches, for the Perfetto viewer
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Run the kernel once for each row, or event, of the inputs, on every card. If it is stopped, the same command resumes
    #[arg(long)]
    batch: bool,
    /// An input that is the same for every event of the batch
    #[arg(long = "const", value_name = "NAME=FILE", value_parser = pair, requires = "batch")]
    constants: Vec<(String, String)>,
    /// Split the batch into N shares and do share I, counted from 0 [default: this Slurm task's share, else all]
    #[arg(long, value_name = "I/N", value_parser = share, requires = "batch")]
    share: Option<(usize, usize)>,
    /// Forget the batch's saved progress, and begin again; safe to give to every share
    #[arg(long, requires = "batch")]
    restart: bool,
    #[command(flatten)]
    strict: strict::Args,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    debugging: debugging::Args,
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
        self.strict.apply()?;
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
        if let Some(cards) = emulation_for(&request)? {
            return cards.run_again(&self.debugging);
        }
        self.debugging.check_are_in_force()?;
        let report = execute(&request)?;
        if let Some(cards) = &report.start_again_on {
            output::release_stdout()?;
            return Err(start_again(cards));
        }
        if self.json {
            output::print_json(&report::to_json(&request, &report))?;
        } else {
            output::print(&report::to_text(&request, &report))?;
        }
        if report.stopped_by.is_some() {
            output::note("the batch was stopped; run the same command to go on");
        } else if let Some(share) = &report.share
            && !report.is_complete
        {
            // Someone who typed --share expects this. Someone whose share came from Slurm may not.
            let label = if request.share.is_some() { "" } else { "warning: " };
            output::note(&format!("{label}{}", report::describe_incomplete(&report, share)));
        }
        Ok(report.stopped_by.map_or(if report.has_mismatches() { FAILED } else { SUCCESS }, |signal| 128 + signal))
    }
}

/// Finds the kernel, checks the arguments and runs it. A result that differs from its golden file is in the
/// report, and is not an error.
fn execute(request: &Request) -> Result<Report> {
    let (kernel, hashes) = job::load_kernel(request)?;
    let call = Call::new(&kernel, request)?;
    job::check_outputs(&call, request)?;
    if let Some(range) = &request.range {
        range.warn_of_surprises(&kernel, matches!(request.source, Source::Manifest(_)));
    }
    let mut report = Report::new(&kernel, &call);
    let (trace, started) = (request.trace.as_ref().map(|path| (Trace::start(), path)), Instant::now());
    let ran = if request.batch {
        batch::run(&kernel, &hashes, &call, request, &mut report)
    } else {
        job::run_once(&kernel, &call, request, &mut report)
    };
    report.elapsed = started.elapsed();
    // The timeline is saved even if the run failed, since that is when it is most useful.
    let saved = trace
        .map_or(Ok(()), |(trace, path)| trace.save(path).and_then(|()| xclhost_emulator::add_stages_to_trace(path)));
    ran.and(saved).map(|()| report)
}

/// The emulated cards that this command needs, unless it has them already.
fn emulation_for(request: &Request) -> Result<Option<Cards>> {
    match &request.source {
        Source::Manifest(_) if !request.wants_cards() => Device::ignore_emulation().map(|()| None),
        Source::Manifest(path) => Cards::needed_for(&Manifest::open(path)?, 1),
        Source::Xclbin(path) => {
            let xclbin = Xclbin::open(path)?;
            let wanted = Some(Target::emulation()?.unwrap_or(xclbin.target())).filter(|&target| target != Target::Hw);
            emulate::needed(wanted).map(|mode| Cards::for_image(mode, &xclbin)).transpose()
        }
    }
}

/// Becomes this same command on other cards. It returns only if it cannot.
fn start_again(cards: &[Device]) -> Error {
    output::note(&format!("going on with {}", list(cards.iter().map(Device::to_string))));
    let indices: Vec<String> = cards.iter().map(|card| card.index().to_string()).collect();
    let mut command = Command::new("/proc/self/exe");
    command.args(std::env::args_os().skip(1).filter(|argument| argument != "--restart"));
    let cause = command.env(Device::CARDS_VARIABLE, indices.join(",")).exec();
    BatchError::CannotStartAgain { source: cause }.into_error()
}
