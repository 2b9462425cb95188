//! `xclhost emulate`, which also supervises our own subcommands when they need emulated cards.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use xclhost::{Manifest, Result, Target, Xclbin};
use xclhost_base::platform::{DEFAULT as DEFAULT_PLATFORM, MAX_EMULATED, Platform};
use xclhost_base::{OrCannot, text};
use xclhost_emulator::{Failure, Options as Emulation, Pace};

use crate::status::{FAILED, SUCCESS, Status};
use crate::{debugging, emulated_cards, output, simulation, strict};

#[derive(clap::Args)]
#[command(after_help = "Example: xclhost emulate -- make run TARGET=sw_emu\n\n\
    The exit status is the command's, except that a kernel fault, a lost card or a timeout is never 0.")]
pub struct Args {
    /// sw_emu, hw_emu, or hw for a rehearsal, in which XRT takes the cards for real ones [default: XCL_EMULATION_MODE, else sw_emu]
    #[arg(long)]
    mode: Option<Target>,
    /// The card to emulate: u50, u55c, u200, u250, u280, or a full platform name [default: as in EMCONFIG_PATH, else u250]
    #[arg(long, value_name = "NAME")]
    platform: Option<String>,
    /// How many cards [default: as in EMCONFIG_PATH, else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=MAX_EMULATED as i64))]
    cards: Option<u8>,
    /// With --mode hw, make something go wrong: KIND[:card=N][:at=N][:times=N|all]. KIND is upload, download, load,
    /// launch-error, launch-refused, launch-hang, not-ready, gone or factory
    #[arg(long, value_name = "WHAT")]
    fail: Vec<Failure>,
    /// With --mode hw, make transfers and launches take as long as on a card with a link of 10 GB/s, or SLOWDOWN times
    /// as long
    #[arg(long, value_name = "SLOWDOWN", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    pace: Option<Pace>,
    /// Kill the command after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Put xclhost's v++, emconfigutil and platforminfo on the path even if Vitis is installed
    #[arg(long)]
    stand_ins: bool,
    #[command(flatten)]
    strict: strict::Args,
    /// The command and its arguments, after `--`
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    simulation: simulation::Args,
    #[command(flatten)]
    debugging: debugging::Args,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.strict.apply()?;
        let mode = match self.mode {
            Some(mode) => mode,
            None => Target::emulation()?.unwrap_or(Target::SwEmu),
        };
        let name = self.platform.as_deref().unwrap_or(DEFAULT_PLATFORM);
        // In the other modes, a project whose card has no profile names it to `emconfigutil`.
        let platform = if mode == Target::Hw { Platform::named_or_like_default(name) } else { Platform::named(name) }?;
        let options = Emulation {
            mode,
            cards: vec![platform; self.cards.unwrap_or(1).into()],
            prefer_emconfig: self.platform.is_none() && self.cards.is_none(),
            has_other_devices: true,
            failures: self.fail,
            pace: self.pace,
            timeout: self.timeout,
            log_faults: true,
            stand_ins: self.stand_ins,
            simulation: self.simulation.settings()?,
            debugger: self.debugging.debugger(),
            coverage: self.debugging.coverage,
        };
        supervise(&options, &self.simulation, Path::new(&self.command[0]), &self.command[1..])
    }
}

/// Parses a positive number of seconds.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above 0")
}

/// The mode to start the emulator in: `wanted`, unless it is running already.
pub fn needed(wanted: Option<Target>) -> Option<Target> {
    if xclhost_emulator::is_supervised() { None } else { wanted }
}

/// The emulation that one of our own commands needs.
pub struct Cards {
    mode: Target,
    platforms: Vec<Platform>,
    has_other_devices: bool,
}

impl Cards {
    /// One card for this image, and no other device.
    pub fn for_image(mode: Target, image: &Xclbin) -> Result<Self> {
        Ok(Self { mode, platforms: vec![Platform::for_image(image.platform())?], has_other_devices: false })
    }

    /// The cards that a manifest needs, beside the devices that its fallbacks may.
    pub fn for_manifest(mode: Target, manifest: &Manifest, at_least: usize) -> Result<Self> {
        Ok(Self { mode, platforms: emulated_cards::for_manifest(manifest, mode, at_least)?, has_other_devices: true })
    }

    /// As [`Self::for_manifest`], if the environment or the manifest's images call for an emulation that is not running.
    pub fn needed_for(manifest: &Manifest, at_least: usize) -> Result<Option<Self>> {
        let target = Target::from_env()?.or_else(|| emulated_cards::implied_mode(manifest));
        let mode = needed(target.filter(|&target| target != Target::Hw));
        mode.map(|mode| Self::for_manifest(mode, manifest, at_least)).transpose()
    }

    /// Runs this same command line with these cards.
    pub fn run_again(self, debugging: &debugging::Args) -> Result<Status> {
        let this = std::env::current_exe().or_cannot("find this executable")?;
        let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
        output::release_stdout()?;
        self.run_host(debugging, &this, &arguments)
    }

    /// Runs a program that reports kernel faults itself.
    pub fn run_host(self, debugging: &debugging::Args, program: &Path, arguments: &[OsString]) -> Result<Status> {
        let given = simulation::Args::from_env();
        let options = Emulation {
            mode: self.mode,
            cards: self.platforms,
            prefer_emconfig: true,
            has_other_devices: self.has_other_devices,
            failures: Vec::new(),
            pace: None,
            timeout: None,
            log_faults: false,
            stand_ins: false,
            simulation: given.settings()?,
            debugger: debugging.debugger(),
            coverage: debugging.coverage.clone(),
        };
        supervise(&options, &given, program, arguments)
    }
}

/// Runs this same command line with cards of these platforms, beside the machine's other devices.
pub fn run_again(mode: Target, platforms: Vec<Platform>) -> Result<Status> {
    Cards { mode, platforms, has_other_devices: true }.run_again(&debugging::Args::default())
}

/// Runs this same command line with the cards that a manifest needs, if it needs any.
pub fn run_again_for(manifest: &Manifest, at_least: usize) -> Result<Option<Status>> {
    Cards::needed_for(manifest, at_least)?.map(|cards| cards.run_again(&debugging::Args::default())).transpose()
}

fn supervise(
    options: &Emulation,
    simulation: &simulation::Args,
    program: &Path,
    arguments: &[OsString],
) -> Result<Status> {
    let outcome = xclhost_emulator::run(options, program, arguments, |units| simulation.report(units))?;
    outcome.pass_on_interrupt();
    if outcome.status == SUCCESS && outcome.faults > 0 {
        output::note(&format!(
            "the command reported success, but there {} {}",
            if outcome.faults == 1 { "was" } else { "were" },
            text::count(outcome.faults, "fault")
        ));
        return Ok(FAILED);
    }
    Ok(outcome.status)
}
