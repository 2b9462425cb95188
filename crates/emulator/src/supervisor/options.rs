//! The choices that the user makes for one emulation.

use std::path::PathBuf;
use std::time::Duration;

use xclhost_base::Target;
use xclhost_base::platform::Platform;

use crate::debugger::Debugger;
use crate::driver::{Failure, Pace};
use crate::simulation::Settings;

/// What to emulate.
#[derive(Clone, Debug)]
pub struct Options {
    /// The mode that the command starts in. It may set `sw_emu` or `hw_emu` itself.
    pub mode: Target,
    /// One platform for each card.
    pub cards: Vec<Platform>,
    /// Whether an `emconfig.json` under `EMCONFIG_PATH` takes the place of `cards`.
    pub prefer_emconfig: bool,
    /// Whether the command sees GPUs and CPUs too. Loading their drivers takes a third of a short run.
    pub has_other_devices: bool,
    /// What is to go wrong, in the mode `hw`.
    pub failures: Vec<Failure>,
    /// In the mode `hw`, how long transfers and launches take. With none they go as fast as they can.
    pub pace: Option<Pace>,
    /// How long the command may run.
    pub timeout: Option<Duration>,
    /// Whether to log kernel faults. xclhost's own subcommands turn this off, since they report faults themselves.
    pub log_faults: bool,
    /// Whether our stand-ins for `v++` and Vitis's other tools go on `PATH` even if the user has the real ones.
    pub stand_ins: bool,
    /// How RTL is simulated.
    pub simulation: Settings,
    /// The compute unit to debug. No timeout applies then.
    pub debugger: Option<Debugger>,
    /// The lcov file to write.
    pub coverage: Option<PathBuf>,
}
