//! An emulated Alveo card behind the real XRT.
//!
//! Four kinds of process take part, all of them this executable:
//! - the *supervisor* ([`run`]) sets up an environment, runs the user's command in it and cleans up;
//! - XRT starts a *device process* for each card, and sends it memory and register traffic;
//! - the device process starts a *worker* for each compute unit, which runs the kernel's code,
//!   and a *simulator* for those that are RTL.

mod card;
mod connections;
mod control_bits;
mod emconfig;
mod environment;
mod fabric;
mod host_hook;
mod lasting;
mod limits;
mod repair;
mod run_dir;
mod simulation;
mod simulator;
mod supervisor;
mod sys;
mod terminal;
mod vitis_tree;
mod worker;
mod xrt_tree;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use xclhost_base::installed::vitis;
use xclhost_base::platform::Platform;
use xclhost_base::{Result, Target, files};

pub use self::emconfig::{check_named as check_emconfig, generate as emconfig};
use self::run_dir::RunDir;
use self::simulation::Records;
pub use self::simulation::{PortFigures, Settings as Simulation, UnitFigures};
pub use self::supervisor::Outcome;
use self::supervisor::Supervisor;
pub use self::sys::discard_c_output;
pub use self::xrt_tree::has_known_heap_fault;

/// XRT writes this in a `hw_emu` host's directory. It says something only of Vitis's simulator.
const XRT_LOG: &str = "emulation_debug.log";

/// What to emulate.
#[derive(Clone, Debug)]
pub struct Options {
    /// `sw_emu` or `hw_emu`. The command starts in this mode, and may set the other.
    pub mode: Target,
    /// One platform for each card.
    pub cards: Vec<Platform>,
    /// Whether an `emconfig.json` under `EMCONFIG_PATH` takes the place of `cards`.
    pub prefer_emconfig: bool,
    /// How long the command may run.
    pub timeout: Option<Duration>,
    /// Whether to log kernel faults. Our own commands report them as results.
    pub log_faults: bool,
    /// Whether our `v++` and its fellows go on the path even if the user has Vitis's.
    pub stand_ins: bool,
    /// How RTL is simulated.
    pub simulation: Simulation,
}

/// Whether this process already runs under [`run`].
pub fn is_supervised() -> bool {
    xclhost_base::fault::run_directory().is_some()
}

/// Runs a command with emulated cards, and removes every file and process that the run made.
///
/// This takes over the process's signals and children, so it must be all that the process does.
/// However the command ends, `report` first gets the figures of any image for `hw_emu` or with RTL.
pub fn run(
    options: &Options,
    program: &Path,
    arguments: &[OsString],
    report: impl FnOnce(&[UnitFigures]) -> Result<()>,
) -> Result<Outcome> {
    let supervisor = Supervisor::new()?;
    let directory = RunDir::create()?;
    let variables = environment::prepare(options, &directory)?;
    let records = Records::of(directory.path());
    let _drafts = records.begin(&options.simulation)?;
    let had_log = Path::new(XRT_LOG).exists();
    let outcome = supervisor.run(options, &directory, &variables, program, arguments);
    if directory.has_hw_emu_host() && !had_log && vitis::root().is_none() {
        let _ = std::fs::remove_file(XRT_LOG);
    }
    let reported = records.finish(options.simulation.waveform.as_deref()).and_then(|units| report(&units));
    outcome.and_then(|outcome| reported.map(|()| outcome))
}

/// If this executable was started as a device process, a worker or a simulator, does that job.
pub fn serve_if_asked() -> Option<ExitCode> {
    let started_as = std::env::args_os().next()?;
    match files::name(Path::new(&started_as)) {
        name if name == files::name(Path::new(vitis::MODELS[0])) => Some(card::main(Target::SwEmu)),
        xclhost_xclbin::blueprint::HARDWARE_CARD => Some(card::main(Target::HwEmu)),
        simulator::NAME => Some(simulator::main()),
        worker::NAME => Some(worker::main()),
        _ => None,
    }
}
